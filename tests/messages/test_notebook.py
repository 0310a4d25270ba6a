"""A message as a notebook shows it."""

from html.parser import HTMLParser

import pytest

from blockfold import Message, stream_sync
from tests.helpers import DEMO

MARKUP = "</pre><img src=x onerror='alert(1)'>\"&amp;"
USAGE = {"input_tokens": 12, "output_tokens": 34, "total_tokens": 46}


class Page(HTMLParser):
    """What a browser makes of a message."""

    def __init__(self, message):
        super().__init__()
        self.tags, self.attributes, self.lines = set(), set(), []
        self.feed(message._repr_html_())
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.lines.append(data)


def call(args, **fields):
    return {"type": "tool_call", "id": "c1", "name": "low_tide", "args": args} | fields


def test_an_answer_shows_its_role_reasoning_text_calls_and_usage_in_order():
    reasoning = {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "opaque"}}
    blocks = [reasoning, "One\nmoment.", call({"port": "Brest"})]
    assert Page(Message(blocks, model="m", finish_reason="tool_call", usage=USAGE)).lines == [
        "assistant · m · tool_call",
        *("reasoning", "Hm."),
        "One\nmoment.",
        *("tool_call · low_tide · c1", '{"port":"Brest"}'),
        "12 tokens in, 34 out",
    ]


def test_a_streamed_answer_shows_itself():
    message = stream_sync(DEMO).collect()
    assert message.reasoning in Page(message).lines


@pytest.mark.parametrize(
    ("message", "lines"),
    [
        (Message([]), ["assistant"]),
        (Message("At", complete=False, warnings=["odd"]), ["assistant · incomplete", "At", "warning: odd"]),
        (Message("At", paused=True), ["assistant · paused", "At"]),
        (Message("No port.", "tool", tool_call_id="c1", is_error=True), ["tool · c1 · error", "No port."]),
        (Message([{"type": "refusal", "refusal": "No."}]), ["assistant", "refusal", "No."]),
        (
            Message([call('{"po', type="invalid_tool_call", error="cut off")]),
            ["assistant", "invalid_tool_call · low_tide · c1 · cut off", '{"po'],
        ),
    ],
)
def test_what_is_not_a_plain_answer_says_so(message, lines):
    assert Page(message).lines == lines


@pytest.mark.parametrize(
    "message",
    [
        Message(MARKUP),
        Message("", model=MARKUP),
        Message("", warnings=[MARKUP]),
        Message("", usage=USAGE | {"input_tokens": MARKUP}),
        Message("", "tool", tool_call_id=MARKUP),
        Message([{"type": "reasoning", "reasoning": MARKUP}]),
        Message([{"type": "refusal", "refusal": MARKUP}]),
        Message([call({MARKUP: MARKUP}, name=MARKUP, id=MARKUP)]),
        Message([call(MARKUP, type="invalid_tool_call", error=MARKUP)]),
        Message([{"type": "server_tool_result", "tool_call_id": "s", "status": "success", "output": MARKUP}]),
        Message([{"type": "image", "url": f"https://example.com/{MARKUP}"}]),
        Message([{"type": MARKUP}]),
    ],
)
def test_markup_stays_text_and_nothing_is_fetched(message):
    page = Page(message)
    assert "</pre><img src=x" in "".join(page.lines)
    assert page.tags <= {"div", "pre", "details", "summary"}
    assert page.attributes <= Page(Message([{"type": "reasoning", "reasoning": "Hm."}, call({})])).attributes


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a" * 1_000_000, "(1,000,000 characters)"),
        ([{"type": "image", "mime_type": "image/png", "base64": "QUJD" * 250_000}], "(1,000,000 characters)"),
        ([call({"rows": [0] * 100_000})], "(200,010 characters)"),
        ([call({}, name="n" * 100_000)], "(100,000 characters)"),
        ([call({})] * 5_000, "(5,000 blocks)"),
    ],
    ids=["text", "image", "arguments", "name", "blocks"],
)
def test_long_data_is_shortened_and_says_how_long_it_was(content, note):
    html = Message(content)._repr_html_()
    assert note in html
    assert len(html) < 40_000


def test_half_an_emoji_and_an_object_that_is_no_json_can_be_shown():
    message = Message([call({})], model="\ud83c")
    message.tool_calls[0]["args"]["connection"] = object()
    assert b"(not JSON)" in message._repr_html_().encode()
