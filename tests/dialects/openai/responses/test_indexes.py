"""Responses servers whose indexes cannot be trusted. The streams are made up."""

import pytest

from tests.helpers import whole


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
