"""The pieces make no difference, and hostile text costs linear work or meets a limit."""

import json
import random
import re
from contextlib import suppress

import pytest

from blockfold import Decoder, LimitError, merge, normalize
from blockfold._transforms.markup.scanner import Scanner
from blockfold.transforms import Markup, Regroup, Replace
from tests.helpers import ROOT, chat, cut, decode, through_json
from tests.transforms.reading import CASES, TOOLS, at_once, streamed
from tests.transforms.writers import WRITERS

CALLS = [("tide", {"port": 'O"ban\n', "days": 2}), ("save", {"days": [1, {"a": None}]})]
STRAYS = ["`", "```", "\n", "\r\n", " ", "~~~", '"', "\\", "{", "}", "[", "]", ",", "<", "é", "word "]
every_family = pytest.mark.parametrize("family", WRITERS)


def in_pieces(text, pick):
    cuts = sorted(pick.sample(range(len(text) + 1), pick.randint(0, len(text))))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def sample_of(family):
    writer = WRITERS[family]
    return (writer.thought or "%s") % "Hm." + writer.said % "So." + writer.calls(*CALLS)


def damaged(text, pick):
    """With parts lost, repeated and put in."""
    for _ in range(pick.randint(1, 4)):
        at, start = pick.randint(0, len(text)), pick.randint(0, len(text))
        new = pick.choice(["", pick.choice(STRAYS), text[start : start + pick.randint(1, 90)]])
        text = text[:at] + new + text[at + pick.choice([0, 0, 1, 20]) :]
    return text


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_a_sample_gives_its_facts_in_any_pieces(case):
    markup = Markup(case["family"], tools=case["tools"], starts_in_reasoning=case["starts_in_reasoning"])
    reason = case.get("finish_reason", "stop")
    message = at_once(case["output"], markup, reason=reason)
    assert (message.reasoning.strip(), message.text.strip()) == (case["reasoning"], case["text"])
    calls = [
        {key: call[key] for key in wanted} for call, wanted in zip(message.tool_calls, case["tool_calls"], strict=True)
    ]
    assert json.dumps(calls, sort_keys=True) == json.dumps(case["tool_calls"], sort_keys=True)
    assert len(message.invalid_tool_calls) == case.get("invalid_calls", 0)
    assert streamed(in_pieces(case["output"], random.Random(1)), markup, reason=reason).message == message


@every_family
def test_damaged_markup_gives_one_message_in_any_pieces(family):
    pick = random.Random(family)
    for _ in range(25):
        text, reason = damaged(sample_of(family), pick), pick.choice(["stop", "length"])
        markup = Markup(family, tools=pick.choice([TOOLS, ()]), starts_in_reasoning=pick.choice([True, False, None]))
        message = at_once(text, markup, reason=reason)
        assert streamed(in_pieces(text, pick), markup, reason=reason).message == message == through_json(message), text


CODE = ["a[0] = {b: 1}\n", '{"id": "a{b", ', '{"name": "x"}', '{"', "[ ", "[tide ", "tide {", "{{", "</think>", "`"]
BARE_CALLS = ['{"id": "{", "name": "t\\u0069de", "arguments": {}}', '{ "tide": {"days": 2}}', "[ tide (days=2)]"]


def among_code(family, pick):
    """Calls, whole or damaged, between stretches of code with many brackets."""
    calls = WRITERS[family].calls(*CALLS)
    parts = [pick.choice(CODE) * pick.randint(1, 12) for _ in range(8)]
    parts += [pick.choice(BARE_CALLS), calls[pick.randint(0, 30) :], damaged(calls, pick)]
    return "".join(pick.sample(parts, len(parts)))


@every_family
def test_skipping_the_brackets_of_a_long_piece_changes_no_message(family):
    pick, markup = random.Random(family), Markup(family, tools=TOOLS)
    for _ in range(6):
        text = among_code(family, pick)
        message = streamed(cut(text, 8), markup).message  # Such pieces are too short to be skipped.
        assert at_once(text, markup) == message == streamed(cut(text, pick.randint(40, 200)), markup).message, text


@every_family
@pytest.mark.parametrize("unit", ["a[0] = {b: 1}\n", '{"', '{"name":', "[ "])
def test_the_brackets_of_code_are_not_each_tried_as_a_call(family, unit, reread):
    assert at_once(unit * 2000, Markup(family, tools=TOOLS), reason="length").content_blocks
    assert len(reread) < 400


@pytest.mark.parametrize(
    ("pattern", "longest"),
    [
        *(("ab", 2), ("a{1,3}", 3), ("a|ab|abb", 3), (r"\bab?\b", 2), ("(?<=a)b", 1), ("a(?=bb)", 3), ("a(?!b)", 2)),
        *(("^a", 1), ("(?m)^a", 1), ("b$", 2), ("(?m)b$", 2), (r"b\Z", 1), ("b{0,2}", 2), ("(?i)AB", 2), (r"\b", 1)),
        *(("(?i:A)b", 2), (r"(a|b)\1", 2), ("(?s)a.{1,2}?b", 4), ("[^a]{2}", 2), ("|a", 1), (r"a\s{1,2}b", 4)),
    ],
)
def test_replace_is_re_sub_in_any_pieces(pattern, longest):
    pick, replace = random.Random(pattern), Replace(pattern, r"<\g<0>>", longest=longest)
    for _ in range(60):
        text = "".join(pick.choices("aabb \n", k=pick.randint(1, 30)))
        assert streamed(in_pieces(text, pick), replace).message.text == re.sub(pattern, r"<\g<0>>", text), text


def test_matches_that_are_too_long_are_cut_alike_in_any_pieces():
    pick, replace = random.Random(1), Replace("a+b?", "#", longest=3)
    for _ in range(100):
        text = "".join(pick.choices("aaaab ", k=30))
        assert streamed(in_pieces(text, pick), replace).message == at_once(text, replace), text


@pytest.mark.parametrize("by", ["word", "line", "sentence", r"[,.]+\s*"])
def test_regroup_changes_no_message_and_cuts_only_between_units(by):
    pick = random.Random(by)
    for _ in range(40):
        text = "".join(pick.choices(["a", "Dr", "1", ".", ",", " ", " ", "\n", "。", "x" * 70], k=30))
        finest = streamed(cut(text, 1), Regroup(by))
        outcome = streamed(in_pieces(text, pick), Regroup(by))
        assert outcome.message == finest.message == at_once(text)
        assert ends_of(outcome) <= ends_of(finest), text


def ends_of(outcome):
    return {len(merge(outcome.chunks[:count]).text) for count in range(1, len(outcome.chunks) + 1)} - {0}


@pytest.mark.parametrize("family", [family for family in WRITERS if family != "llama3"])
def test_prose_and_a_long_argument_come_out_while_they_are_written(family):
    writer, long = WRITERS[family], "Q < z. " * 50
    text = (writer.thought or "%s") % long + writer.said % long + writer.calls(("save", {"memo": long}))
    decoder, owed = Decoder("text", transforms=[Markup(family, tools=TOOLS)]), 0
    for piece in cut(text, 4):
        fragments = [block for chunk in decoder.feed(piece) for block in chunk.content_blocks]
        owed += piece.count("Q") - str(fragments).count("Q")
        assert owed <= 1


@pytest.fixture
def reread(monkeypatch):
    """How many characters the scanner has gone back over, each time."""
    distances, go_to = [], Scanner.go_to
    monkeypatch.setattr(Scanner, "go_to", lambda self, to: (distances.append(self.offset - to), go_to(self, to)))
    return distances


@every_family
@pytest.mark.parametrize("start", ["", "```\n", "` "])
def test_markup_that_never_closes_is_not_read_again_and_again(family, start, reread):
    sample, markup = WRITERS[family].calls(*CALLS), Markup(family, tools=TOOLS, starts_in_reasoning=bool(start))
    for size in (sample.index(">") + 1 if ">" in sample else 1, sample.index("tide"), sample.index("ban")):
        text = start + sample[:size] * 300
        reread.clear()
        with suppress(LimitError):
            at_once(text, markup)
        assert sum(reread) < 20 * len(text) + 70_000


def test_a_very_long_fence_costs_no_more_than_its_text():
    text = "<think>" + "`" * 1_000_000 + "\n</think>Noon."
    assert at_once(text, Markup("hermes")).text == "Noon."


@every_family
@pytest.mark.parametrize("closing", ["", "]" * 2000])
def test_deep_nesting_is_no_runnable_list(family, closing):
    text = WRITERS[family].calls(("save", {"days": 77})).replace("77", "[" * 2000 + closing)
    message = at_once(text, Markup(family, tools=TOOLS))
    (call,) = message.tool_calls + message.invalid_tool_calls
    assert call["type"] == "invalid_tool_call" or isinstance(call["args"]["days"], str)


def test_too_many_blocks_meet_a_limit_that_keeps_what_came():
    outcome = decode('b<tool_call>{"name":"a"}</tool_call>' * 5001, dialect="text", transforms=[Markup("hermes")])
    assert (type(outcome.error), len(outcome.blocks), outcome.message.complete) == (LimitError, 10_000, False)


def test_endless_repeats_of_the_servers_reasoning_meet_that_limit_too():
    events = chat(reasoning_content="a"), chat("stop", content="<think>a</think>" * 11_000)
    assert type(decode(*events, transforms=[Markup("hermes")]).error) is LimitError


@pytest.mark.parametrize("value", ["__import__('os').getcwd()", "1 + 1", "[x for x in 'a']", "NaN", "1e999"])
def test_nothing_is_evaluated(value):
    text = WRITERS["glm"].calls(("save", {"days": value}))
    assert normalize(text, "text", transforms=[Markup("glm", tools=TOOLS)]).tool_calls[0]["args"] == {"days": value}


def test_the_manual_lists_every_family():
    manual = (ROOT / "docs/transforms.md").read_text(encoding="utf-8")
    assert [family for family in WRITERS if f"\n| `{family}` | " not in manual] == []
