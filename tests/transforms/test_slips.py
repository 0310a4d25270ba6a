"""A model's slip gives the call that was meant, or an invalid one, and never another call."""

import random
import re

import pytest

import blockfold
from blockfold.transforms import Markup
from tests.helpers import chat, cut, decode
from tests.transforms.reading import TOOLS, at_once, calls_of, facts_of, read, streamed
from tests.transforms.writers import WRITERS

OBAN = ("tide", {"port": "Oban", "days": 2})
CALLS = [("tide", {"port": "Oban", "days": 2, "memo": "low water"}), ("save", {"port": "Ayr"})]
MARKER = re.compile(r"(?:\]<\]minimax\[>\[)?<[^<>]+>|\[[A-Z_/]+\]")
NAME_OR_KEY = re.compile(r"tide|save|port|days|memo|>\Z|\]\Z")
QWEN = "<tool_call>\n<function=tide>\n%s</function>\n</tool_call>"


def garbled(marker, pick):
    """The marker with a character lost, added or changed. A name or a key in it stays."""
    at = pick.randrange(1, max(NAME_OR_KEY.search(marker).start(), 2))
    return marker[:at] + pick.choice(["", "x", "1" + marker[at]]) + marker[at + 1 :]


@pytest.mark.parametrize("family", [family for family in WRITERS if family not in ("llama3", "pythonic")])
@pytest.mark.parametrize("slip", ["drop", "double", "garble"])
def test_a_slip_in_one_marker_gives_that_call_or_an_invalid_one(family, slip):
    pick, writer, markup = random.Random(family + slip), WRITERS[family], Markup(family, tools=TOOLS)
    good = writer.calls(*CALLS)
    for found in MARKER.finditer(good):
        wrong = {"drop": "", "double": found[0] * 2, "garble": garbled(found[0], pick)}[slip]
        text = pick.choice(["", writer.said % "So.\n"]) + good[: found.start()] + wrong + good[found.end() :]
        message = at_once(text, markup)
        runnable = calls_of(message)
        assert runnable in (CALLS, CALLS[:1], CALLS[1:], []), text
        assert runnable == CALLS or message.invalid_tool_calls, text
        assert streamed(cut(text, pick.randint(1, 9)), markup).message == message, text


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("qwen3-coder", QWEN % "<parameter=port>\nOban\n</parameter1>\n<parameter=days>\n2\n</parameter>\n"),
        ("qwen3-coder", QWEN % "<parameter=port>\nOban\n<parameter=days>\n2\n</parameter>\n"),
        ("qwen3-coder", QWEN % "<parameter=days>\n2\n</parameter>\n<parameter=port>\nOban\n"),
        ("qwen3-coder", QWEN % "<parameter=port=Oban</parameter>\n<parameter=days>2</parameter>\n"),
        ("qwen3-coder", QWEN % '<parameter="port">Oban</parameter><parameter=days>2</parameter>'),
        ("qwen3-coder", WRITERS["qwen3-coder"].calls(OBAN).replace("<function=", "<functon=")),
        ("glm", WRITERS["glm"].calls(OBAN).replace("<arg_key>", "", 1)),
        ("glm", WRITERS["glm"].calls(OBAN).replace("<arg_value>", "", 1)),
        ("glm", WRITERS["glm"].calls(OBAN).replace("tide", "tide</arg_value>")),
        ("gemma4", '<|tool_call>call:tide{port:<|"|>Oban<|"|>days:2}<tool_call|>'),
        ("hermes", '<tool_call>{"name": "tide", "arguments": {"port": "Oban", "days": 2}</tool_call>'),
        ("mistral", '[TOOL_CALLS]tidea1B2c3D4e[ARGS]{"port": "Oban", "days": 2}'),
    ],
)
def test_a_closed_call_with_one_reading_is_read(family, text):
    assert facts_of(read(family, text)) == ("", "", [OBAN], 0)


def test_a_slip_in_a_call_that_was_cut_off_is_not_mended():
    text = "<tool_call>\n<function=tide>\n<parameter=port>\nOban\n</function>"
    assert facts_of(read("qwen3-coder", text, "length")) == ("", "", [], 1)


def test_a_value_whose_key_is_lost_makes_the_call_invalid_with_that_reason():
    (call,) = read("qwen3-coder", QWEN % "<parameter=port>\nOban\n</parameter>\n2\n</parameter>\n").invalid_tool_calls
    assert "where the value of 'port' ends" in call["error"]


def test_a_call_that_has_lost_its_whole_head_is_invalid_and_no_text():
    message = read("functionary", 'So {"a": 1} it is. {"port": {"name": "Oban"}} </function> Done.')
    assert facts_of(message) == ("", 'So {"a": 1} it is.Done.', [], 1)
    assert message.invalid_tool_calls[0]["args"] == '{"port":{"name":"Oban"}}'
    assert "its head is missing" in message.invalid_tool_calls[0]["error"]


@pytest.mark.parametrize(
    "text",
    [
        "It ends in </function>.",
        'Write `{"a": 1}</function>` there.',
        '<function name="f">function f() {}</function> is empty.',
        "```xml\n" + "<function name='f'>x</function>\n" * 150 + "```",
    ],
    ids=["prose", "code", "xml", "much xml"],
)
def test_a_tail_that_ends_no_call_is_text(text):
    assert facts_of(read("functionary", text)) == ("", text, [], 0)


def test_a_brace_that_an_inner_object_may_have_lost_is_not_added():
    text = '<tool_call>{"name": "tide", "arguments": {"memo": {"a": 1, "days": 2}}</tool_call>'
    assert facts_of(read("hermes", text)) == ("", "", [], 1)


def test_the_end_of_a_longer_name_is_not_an_offered_tool():
    assert calls_of(read("mistral", 'riptide[ARGS]{"port": "Oban"}')) == []


ARGUMENTS = '{"port": "Oban", "days": 2}'
GEMMA = WRITERS["gemma4"].calls(OBAN)
K2 = WRITERS["k2-horizon"].calls(OBAN)
LFM = WRITERS["pythonic"].calls(OBAN)


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("granite3", WRITERS["granite3"].calls(OBAN).replace("<|tool_call|>", "<tool_call>")),
        ("hunyuan3", WRITERS["hunyuan3"].calls(OBAN).replace(":opensource", "")),
        ("mistral", f"[TOOL_CALLS]tide{ARGUMENTS}"),
        ("gemma4", GEMMA.replace("call:", ":")),
        ("gemma4", GEMMA.replace("call:", "")),
        ("gemma4", GEMMA + "<|tool_response><turn|>"),
        ("k2-horizon", K2.replace("days</ifm|arg_key>", "days</ifm|arg_key><ifm|arg_type>integer</ifm|arg_type>")),
        ("k2-horizon", f'<ifm|tool_calls><ifm|tool_call>{{"name": "tide", "arguments": {ARGUMENTS}}}</ifm|tool_call>'),
        ("kimi-k2", WRITERS["kimi-k2"].calls(OBAN).replace("calls_section", "call_section")),
        ("pythonic", f"<|tool_call_start|>{LFM}<|tool_call_end|>{LFM}<|tool_call_end|>"),
    ],
)
def test_a_familys_other_spellings_are_read(family, text):
    assert facts_of(read(family, text)) == ("", "", [OBAN], 0)


def test_a_garbled_header_with_no_message_is_no_text():
    text = "<|channel|>commentary?commentary?<|end|><|start|>assistant<|channel|>final<|message|>Noon."
    assert read("harmony", text).text == "Noon."


@pytest.mark.parametrize("unit", ["<tool_call>", "<tool_call>{", "<think>", "<tool_call>{'</tool_call>"])
def test_a_model_that_loops_on_a_marker_meets_a_limit(unit):
    assert (
        type(decode(chat("length", content=unit * 2000), transforms=[Markup("hermes")]).error) is blockfold.LimitError
    )


def test_a_gateway_keeps_the_words_round_a_call_apart():
    message = read("hermes", f"I will look it up {WRITERS['hermes'].calls(OBAN)} and tell you.")
    answer = blockfold.to_response(message, "openai-chat")["choices"][0]["message"]
    assert answer["content"] == "I will look it up\n\nand tell you."


@pytest.mark.parametrize("arguments", ['{"port": "Oban",}', "{port: Oban}"])
def test_a_gateway_does_not_blame_the_token_limit_for_a_slip(arguments):
    message = read("hermes", f'<tool_call>{{"name": "tide", "arguments": {arguments}}}</tool_call>')
    with pytest.raises(blockfold.BlockfoldError, match="wrote a tool call wrongly"):
        blockfold.to_response(message, "openai-chat")
