"""Each quirk, in every family that it applies to."""

import re
from types import SimpleNamespace

import pytest

from blockfold._transforms.markup.families import FAMILIES
from blockfold.transforms import Markup
from tests.helpers import chat, chat_call, cut, whole
from tests.transforms.reading import TOOLS, at_once, calls_of, facts_of, read
from tests.transforms.writers import WRITERS

OBAN, AYR = ("tide", {"port": "Oban", "days": 2}), ("tide", {"port": "Ayr"})
UNMARKED = ("llama3", "pythonic")
MARKER = re.compile(r"(?:\]<\]minimax\[>\[)?<[^<>]+>|\[[A-Z_/]+\]")


def families(applies=lambda name, writer: True):
    chosen = {name: writer for name, writer in WRITERS.items() if applies(name, writer)}
    return pytest.mark.parametrize(("family", "writer"), chosen.items(), ids=list(chosen))


every_family = families()
with_reasoning = families(lambda name, writer: writer.thought)
with_json = families(lambda name, writer: writer.has_json)
with_markers = families(lambda name, writer: name not in UNMARKED)


def test_every_family_has_a_writer():
    assert WRITERS.keys() == FAMILIES.keys()


@every_family
def test_equal_calls_are_two_and_text_on_both_sides_is_kept(family, writer):
    message = read(family, writer.said % "Before. " + writer.calls(OBAN, OBAN, ("save", {})) + writer.said % "\nAfter.")
    texts = [block["text"] for block in message.content_blocks if block["type"] == "text"]
    assert (texts, calls_of(message)) == (["Before.", "After."], [OBAN, OBAN, ("save", {})])
    assert (len({call["id"] for call in message.tool_calls}), message.finish_reason) == (3, "tool_call")


@every_family
def test_any_marker_inside_an_argument_is_data(family, writer):
    for marker in set(MARKER.findall((writer.thought or "") + writer.said + writer.calls(OBAN, AYR))):
        for value in (f'END = "{marker}"\nprint(END)', f"It ends at {marker} and no sooner."):
            call = ("save", {"memo": value, "port": "Ayr"})
            assert facts_of(read(family, writer.calls(call, AYR))) == ("", "", [call, AYR], 0)


@every_family
@pytest.mark.parametrize("value", ["\n\n", " ", "", "4930901820", '{"urgent": true}', "a\r\nb\r\n", "a\r", "\\n", "`"])
def test_a_string_is_kept_as_it_was_written(family, writer, value):
    call = ("save", {"memo": value, "days": 2, "port": value})
    assert calls_of(read(family, writer.calls(call))) == [call]


@every_family
@pytest.mark.parametrize("tag", ["parameter", "param", "invoke"])
def test_a_value_that_is_xml_with_tags_like_the_familys_is_kept(family, writer, tag):
    call = ("save", {"memo": f"<{tag}>x</{tag}>, <{tag}>y</{tag}>."})
    assert calls_of(read(family, writer.calls(call))) == [call]


@every_family
def test_a_value_of_the_wrong_type_stays_a_string(family, writer):
    call = ("tide", {"days": "about 3"})
    assert calls_of(read(family, writer.calls(call))) == [call]


@every_family
def test_crlf_between_markers_is_framing(family, writer):
    text = (writer.thought or "%.0s") % "\nHm.\n" + writer.said % "\nSo.\n" + writer.calls(OBAN, AYR) + "\n"
    expected = ("Hm." if writer.thought else "", "So.", [OBAN, AYR], 0)
    assert facts_of(read(family, text.replace("\n", "\r\n"))) == expected


@with_reasoning
def test_a_call_that_ends_unclosed_reasoning_is_real(family, writer):
    text = "The table will tell.\n\n" + writer.calls(OBAN, AYR).removeprefix(" to=tide<|message|>")
    assert facts_of(read(family, text, starts_in_reasoning=True)) == ("The table will tell.", "", [OBAN, AYR], 0)


@families(lambda name, writer: writer.thought and name != "inkling")  # There a header ends the reasoning.
@pytest.mark.parametrize("after", ["\nbut that is misspelt.", ""])
def test_a_draft_in_reasoning_that_closes_is_reasoning(family, writer, after):
    thought = "I could send\n" + writer.calls(AYR).removeprefix(" to=tide<|message|>") + after
    assert facts_of(read(family, writer.thought % thought + writer.calls(OBAN))) == (thought, "", [OBAN], 0)


@families(lambda name, writer: writer.thought and name not in ("harmony", "inkling"))
def test_half_a_draft_does_not_swallow_the_real_call(family, writer):
    draft = writer.calls(AYR).removeprefix(" to=tide<|message|>")
    for size in range(1, len(draft)):
        thought = f"I could send {draft[:size]} or so."
        message = at_once(writer.thought % thought + writer.calls(OBAN), Markup(family, tools=TOOLS))
        assert facts_of(message) == (thought, "", [OBAN], 0)


@every_family
@pytest.mark.parametrize("fence", ["````", "~~~"])
def test_an_example_in_a_fence_is_text(family, writer, fence):
    text = (
        f"Like this:\n\n{fence}xml\n{(writer.thought or '%s') % 'Hm.'}{writer.calls(AYR)}\n{fence}\n\nNow the real one."
    )
    assert facts_of(read(family, writer.said % text + "\n\n" + writer.calls(OBAN))) == ("", text, [OBAN], 0)
    assert facts_of(read(family, writer.said % text)) == ("", text, [], 0)


@every_family
def test_an_example_in_a_span_is_text(family, writer):
    text = f"Write ``{writer.calls(AYR).replace(chr(10), '')}`` to call."
    assert facts_of(read(family, writer.said % text + writer.calls(OBAN))) == ("", text, [OBAN], 0)


@every_family
@pytest.mark.parametrize("text", ["A stray ` tick.", "Open:\n```py\nx = 1"])
def test_code_that_never_closes_hides_no_call(family, writer, text):
    assert facts_of(read(family, writer.said % text + writer.calls(OBAN))) == ("", text, [OBAN], 0)


@families(lambda name, writer: name not in (*UNMARKED, "inkling", "muse"))  # Their calls open with a header.
@pytest.mark.parametrize(
    "sentence", ["It opens with `%s`. A bare %s with no call after it does nothing.", "Use %s, or %s.", "%s tag is %s."]
)
def test_a_marker_that_no_call_follows_is_text(family, writer, sentence):
    text = sentence.replace("%s", MARKER.search(writer.calls(AYR))[0].replace("tide", "..."))
    assert facts_of(read(family, writer.said % text)) == ("", text, [], 0)
    text += " So."
    assert facts_of(read(family, writer.said % text + "\n" + writer.calls(OBAN))) == ("", text, [OBAN], 0)


@every_family
@pytest.mark.parametrize("ending", ["<", "[", "{", "]", "<|", "<t", "[tide", "`", "to", '{"'])
def test_text_that_ends_like_a_marker_is_text(family, writer, ending):
    text = f"The sign is {ending}"
    assert facts_of(read(family, writer.said.partition("%s")[0] + text)) == ("", text, [], 0)


@every_family
@pytest.mark.parametrize("reason", ["length", "stop"])
def test_a_cut_at_any_character_gives_no_false_call(family, writer, reason):
    calls = [OBAN, ("save", {"days": 120, "memo": "Low water"})]
    markup = Markup(family, tools=TOOLS, starts_in_reasoning=False)
    text = writer.said % "Both." + writer.calls(*calls)
    for size in range(len(text) + 1):
        message = at_once(text[:size], markup, reason=reason)
        assert calls_of(message) == calls[: len(message.tool_calls)]
        assert message.finish_reason == ("tool_call" if reason == "stop" and message.tool_calls else reason)
        if "120" in text[:size]:
            assert len(message.tool_calls + message.invalid_tool_calls) == 2
        if "Oban" in text[:size] and reason == "length":
            assert not MARKER.search(message.text)
            assert message.text == "Both." or family in ("harmony", "inkling", "llama3")


@with_json
@pytest.mark.parametrize(
    "broken",
    [
        '{"memo": "the "spring" tide"}',
        '{"memo": "5" tall"}',
        '{"memo": "x",}',
        "{'memo': 'x'}",
        '{memo: "x"}',
        '{"memo": "x" "days": 2}',
        '{"memo": "x"',
        '{"memo": "x}',
        '{"memo": [1, 2}',
        '{"days": 2 + 2}',
    ],
)
def test_broken_json_is_invalid_and_the_calls_round_it_are_unharmed(family, writer, broken):
    text = writer.calls(OBAN, ("save", {"memo": "x"}), AYR).replace('{"memo": "x"}', broken)
    if (family, broken) == ("hermes", '{"memo": "x"'):  # Its end tag leaves one reading.
        text = text.replace('"memo"', '"undeclared"')
    assert facts_of(read(family, text)) == ("", "", [OBAN, AYR], 1)


@families(lambda name, writer: not writer.has_json)
def test_a_call_with_a_broken_argument_is_invalid_and_the_calls_round_it_are_unharmed(family, writer):
    good = writer.call("save", {"days": 2})
    start = good.index("save") + len("save")
    broken = good[:start] + good[start:].replace("days", "\n<\n", 1)
    text = writer.calls(OBAN, ("save", {"days": 2}), AYR).replace(good, broken)
    assert facts_of(read(family, text)) == ("", "", [OBAN, AYR], 1)


@families(lambda name, writer: not writer.has_json and name not in ("pythonic", "gemma4", "functiongemma"))
def test_a_call_that_never_closes_does_not_swallow_the_next(family, writer):
    good = writer.call("save", {"memo": "x"})
    end_of_argument = MARKER.search(good, good.rindex(">x" if ">x" in good else "\nx")).end()
    unclosed = good[: good.index("<|close|>call")] if family == "kimi-k3" else good[:end_of_argument]
    text = writer.calls(("save", {"memo": "x"}), AYR).replace(good, unclosed)
    assert facts_of(read(family, text)) == ("", "", [AYR], 1)


@with_markers
def test_a_marked_call_need_not_name_an_offered_tool(family, writer):
    call = ("other.tool-2", {"port": "Ayr"})
    assert facts_of(read(family, writer.calls(call))) == ("", "", [call], 0)


@families(lambda name, writer: name in UNMARKED)
def test_an_unmarked_call_must_name_an_offered_tool(family, writer):
    text = writer.calls(("Ingrid", {"height": 171})) + " is the record."
    assert facts_of(read(family, text)) == ("", text, [], 0)


@families(lambda name, writer: name in ("hermes", "qwen3-coder", "seed-oss", "minimax-m2", "kimi-k2", "deepseek-dsml"))
def test_a_forgotten_opening_makes_a_call_only_of_an_offered_tool(family, writer):
    def unopened(call):
        return "I will check.\n\n" + MARKER.sub("", writer.calls(call), count=1).strip()

    assert facts_of(read(family, unopened(OBAN))) == ("", "I will check.", [OBAN], 0)
    assert facts_of(read(family, unopened(("other", {})))) == ("", unopened(("other", {})), [], 0)


@every_family
@pytest.mark.parametrize("is_first", [True, False])
def test_a_call_that_the_server_has_parsed_too_is_not_doubled(family, writer, is_first):
    parsed = [chat_call('{"days":2,"port":"Oban"}', "tide", index=0, id="call_1")]
    written = [chat(content=piece) for piece in cut(writer.calls(OBAN, AYR), 5)]
    events = parsed + written if is_first else written + parsed
    outcome = whole(*events, chat("tool_calls"), transforms=[Markup(family, tools=TOOLS)])
    assert (sorted(calls_of(outcome.message), key=len), outcome.message.text) in (([OBAN, AYR], ""), ([AYR, OBAN], ""))
    assert [block["type"] for block in outcome.finished] == ["tool_call"] * 2


@with_reasoning
@pytest.mark.parametrize("starts_in_reasoning", [True, False])
@pytest.mark.parametrize("left", ["nothing", "the end tag", "all"])
def test_reasoning_that_the_server_has_parsed_is_not_doubled(family, writer, starts_in_reasoning, left):
    opening, _, closing = writer.thought.partition("%s")
    rest = {"nothing": "", "the end tag": closing, "all": opening * (not starts_in_reasoning) + "Hm, so." + closing}
    text = rest[left] + writer.said % "Noon." + writer.calls(OBAN)
    markup = Markup(family, tools=TOOLS, starts_in_reasoning=starts_in_reasoning)
    events = [chat(reasoning_content="Hm, so."), *(chat(content=piece) for piece in cut(text, 3)), chat("stop")]
    assert facts_of(whole(*events, transforms=[markup]).message) == ("Hm, so.", "Noon.", [OBAN], 0)


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("glm", '<tool_call>save{"memo": "x"}</tool_call>'),
        ("hermes", '<tool_call>{name: "save", arguments: {}}</tool_call>'),
        ("functionary", "<function=save>[1]</function>"),
        ("gemma4", "<|tool_call>call:save(days=2)<tool_call|>"),
        ("mistral", "[TOOL_CALLS]save[ARGS]days=2"),
    ],
)
def test_arguments_in_another_syntax_make_an_invalid_call(family, text):
    assert facts_of(read(family, text + WRITERS[family].calls(AYR))) == ("", "", [AYR], 1)


@families(lambda name, writer: name in ("hermes", "llama3", "granite3", "apertus"))
def test_a_call_that_is_quoted_in_broken_json_does_not_run(family, writer):
    quoted = writer.call(*OBAN).removeprefix("<tool_call>").removesuffix("</tool_call>").strip()
    text = writer.calls(("save", {"memo": "send QUOTED now"}), AYR).replace("QUOTED", quoted)
    assert facts_of(read(family, text)) == ("", "", [AYR], 1)


@families(lambda name, writer: name in ("hermes", "qwen3-coder", "harmony", "kimi-k2"))
def test_many_drafts_in_a_row_meet_no_limit(family, writer):
    thought = f"Perhaps {writer.calls(*[OBAN] * 200)} or not."
    assert facts_of(at_once(writer.thought % thought, Markup(family, tools=TOOLS))) == (thought, "", [], 0)


@families(lambda name, writer: name != "deepseek-v3")  # Its calls hold backticks of their own.
def test_a_stray_backtick_hides_no_call_that_text_follows(family, writer):
    text = writer.said % "A stray ` tick." + writer.calls(OBAN) + writer.said % "\nDone."
    assert facts_of(read(family, text)) == ("", "A stray ` tick.Done.", [OBAN], 0)


def test_deepseeks_tags_are_read_with_their_special_token_stripped():
    text = WRITERS["deepseek-dsml"].calls(OBAN).replace("｜DSML｜", "")
    assert facts_of(read("deepseek-dsml", text)) == ("", "", [OBAN], 0)


def test_tools_may_be_none_or_an_sdks_objects():
    text, tool = WRITERS["glm"].calls(OBAN), SimpleNamespace(model_dump=lambda **options: TOOLS[0])
    assert calls_of(read("glm", text, tools=[tool])) == [OBAN]
    message = read("glm", text, tools=None)
    assert (message.tool_calls[0]["args"]["days"], len(message.warnings)) == ("2", 2)


@pytest.mark.parametrize("members", ['"port":"Oban"', '"input":{"port":"Oban"}', '"params":{"port":"Oban"}'])
def test_a_call_whose_arguments_have_no_known_place_does_not_run_without_them(members):
    wrong = f'{{"name":"tide",{members}}}'
    message = read("hermes", f"<tool_call>{wrong}</tool_call>" + WRITERS["hermes"].calls(AYR))
    assert calls_of(message)[-1:] == [AYR]
    assert [(block["type"], block["args"]) for block in message.content_blocks[:-1]] == [("invalid_tool_call", wrong)]
