"""Indexes that cannot be trusted, and reasoning that comes in two ways. The streams are made up."""

import json

import pytest

from blockfold import TruncatedStreamError, normalize
from tests.helpers import DONE, chat, chat_body, sse, whole

STARTS_INSIDE = {"think_tags": ("", "</think>")}


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def test_a_known_item_id_beats_the_index_of_a_calls_events():
    item = {"type": "function_call", "id": "fc", "call_id": "c", "name": "tide", "arguments": '{"a": 1}'}
    events = [
        event("output_item.added", output_index=0, item=item | {"arguments": ""}),
        event("function_call_arguments.delta", output_index=0, item_id="fc", delta=item["arguments"]),
        event("function_call_arguments.done", output_index=1, item_id="fc", arguments=item["arguments"]),
        event("output_item.done", output_index=1, item=item),
        event("completed", response={"output": [item]}),
    ]
    assert [block["args"] for block in whole(*events).blocks] == [{"a": 1}]


def test_calls_that_share_an_item_id_go_by_their_indexes():
    items = [{"type": "function_call", "id": "fc", "call_id": f"c{at}", "name": "f"} for at in range(2)]
    events = [event("output_item.added", output_index=at, item=item) for at, item in enumerate(items)]
    for at in range(2):
        events.append(event("function_call_arguments.delta", output_index=at, item_id="fc", delta=f'{{"a": {at}}}'))
    events += [event("output_item.done", output_index=at, item=item) for at, item in enumerate(items)]
    assert [(call["id"], call["args"]) for call in whole(*events, event("completed")).blocks] == [
        ("c0", {"a": 0}),
        ("c1", {"a": 1}),
    ]


@pytest.mark.parametrize("is_opened", [True, False])
def test_an_index_that_was_never_opened_continues_the_open_part(is_opened):
    about = {"output_index": 0, "item_id": "m"}
    opening = event("content_part.added", **about, content_index=0, part={"type": "output_text"})
    deltas = [event("output_text.delta", **about, content_index=at, delta=piece) for at, piece in enumerate("abc", 1)]
    done = event("output_text.done", **about, content_index=4, text="abc")
    assert [block["text"] for block in whole(*[opening] * is_opened, *deltas, done, event("completed")).blocks] == [
        "abc"
    ]


def test_an_anthropic_call_finishes_at_a_stop_whose_index_never_started():
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "c", "name": "f"}}
    delta = {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{}"}}
    chunks = whole(start, delta, {"type": "content_block_stop", "index": 1}, {"type": "message_stop"}).chunks
    assert [(len(chunk.finished), chunk.finish_reason) for chunk in chunks[2:4]] == [(1, None), (0, "tool_call")]


@pytest.mark.parametrize("field", ["reasoning_details", "thinking_blocks"])
def test_reasoning_that_any_field_mirrors_comes_once(field):
    def both(content, thought):
        key = "text" if field == "reasoning_details" else "thinking"
        return chat(content=content, **{field: [{"type": "reasoning.text", key: thought}]})

    events = both("<think>Pl", "Pl"), both("an.", "an."), chat("stop", content="</think>Noon.")
    message = whole(sse(*events), DONE, think_tags=("<think>", "</think>")).message
    assert (message.reasoning, message.text) == ("Plan.", "Noon.")


@pytest.mark.parametrize(
    ("apart", "content"),
    [
        ("Plan.", "Noon."),
        ("Plan.", "Plan.</think>Noon."),
        ("Plan.", "</think>Noon."),
        ("", "\n<think>Plan.</think>Noon."),
    ],
)
def test_an_answer_that_should_start_in_reasoning_is_not_swallowed(apart, content):
    events = chat(reasoning_content=apart), *(chat(content=letter) for letter in content), chat("stop")
    message = whole(*events, **STARTS_INSIDE).message
    assert (message.reasoning, message.text) == ("Plan.", "Noon.")
    assert message == normalize(chat_body(reasoning_content=apart, content=content), **STARTS_INSIDE)


def test_a_closing_tag_that_never_comes_is_a_warning():
    assert "never came" in normalize(chat_body(content="Noon."), **STARTS_INSIDE).warnings[0]


def gemini(text, **fields):
    return {"candidates": [{"content": {"parts": [{"text": text}]}, **fields}]}


@pytest.mark.parametrize("saved", [list, json.dumps, lambda events: sse(*events)])
def test_normalize_reads_a_saved_stream_as_a_stream(saved):
    assert normalize(saved([gemini("Do "), gemini("not.", finishReason="STOP")])).text == "Do not."
    with pytest.raises(TruncatedStreamError):
        normalize(saved([gemini("Do ")]))


def test_chunks_that_are_read_again_end_as_their_bytes_did():
    first = whole(gemini("A", finishReason="MALFORMED_RESPONSE"))
    assert whole(*first.chunks).message == first.message
