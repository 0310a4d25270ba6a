"""Whatever arrives, the caller gets a message or a BlockfoldError with what came before it."""

import copy
import json
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blockfold
from tests import made_up
from tests.helpers import DEMO, chat, cut, decode, sse, through_json
from tests.made_up.parts import TURN

OTHER_VALUES = [None, True, -1, 10**12, 1.5, float("nan"), "", "\ud83e", [], [1], [{}], {}, {"a": 1}]
every_dialect = pytest.mark.parametrize("dialect", made_up.DIALECTS)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def check(*reads):
    outcome = message, chunks, error = decode(*reads)
    assert blockfold.merge(chunks) == through_json(message) == message
    assert message.complete == (error is None)
    last_types = {block["index"]: block["type"] for block in outcome.finished}  # A call may be taken back.
    announced = [b["args"] for b in outcome.finished if b["type"] == last_types[b["index"]] == "tool_call"]
    assert sorted(map(json.dumps, announced)) == sorted(json.dumps(call["args"]) for call in message.tool_calls)
    with suppress(blockfold.UnsupportedContentError):
        json.dumps(blockfold.to_request([message], message.dialect or "anthropic"), allow_nan=False)
    return outcome


@every_dialect
@given(st.data())
def test_dropped_repeated_and_reordered_events(dialect, data):
    reads = data.draw(made_up.answers(dialect)).reads
    for _ in range(3):
        read = reads.pop(data.draw(st.integers(0, len(reads) - 1))) if len(reads) > 1 else reads[0]
        for _ in range(data.draw(st.integers(0, 2))):
            reads.insert(data.draw(st.integers(0, len(reads))), read)
    check(*reads)


@every_dialect
@given(st.data())
def test_any_field_of_another_type(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    for _ in range(5):
        events = json.loads(json.dumps(data.draw(st.sampled_from([answer.events, [answer.body]]))))
        parent, key = data.draw(st.sampled_from([place for event in events for place in places(event)]))
        parent[key] = copy.deepcopy(data.draw(st.sampled_from(OTHER_VALUES)))
        check(*events)


@every_dialect
@pytest.mark.parametrize("framing", ["native", "lines", "array"])
@given(st.data())
def test_damaged_bytes_give_the_same_outcome_however_they_are_cut(dialect, framing, data):
    answer = made_up.write(dialect, TURN)
    text = "\n".join(map(json.dumps, answer.events)) if framing == "lines" else json.dumps(answer.events)
    wire = bytearray(answer.data if framing == "native" else text.encode())
    start = data.draw(st.integers(0, len(wire)))
    wire[start : start + data.draw(st.sampled_from([0, 1, 9, 10**6]))] = data.draw(
        st.sampled_from([b"", b"\xff", b'"', b"\\", b"}", b"\r", b"\n"])
    )
    first, second = check(bytes(wire)), decode(*cut(bytes(wire), data.draw(st.integers(3, 99))))
    assert (first.message, repr(first.error)) == (second.message, repr(second.error))


def test_a_malformed_event_is_named_with_the_reason():
    message, _, error = decode(sse(chat(content="a"), chat(content="b"), chat(content={"a": 7})))
    assert str(error) == "event 3: 'content' is an object, not a string; what arrived is in .partial"
    assert message.text == "ab"


@pytest.mark.parametrize("bug", [KeyError, TypeError, ValueError])
def test_a_bug_in_the_library_is_not_disguised_as_bad_input(bug):
    with mock.patch("blockfold._dialects.anthropic.blocks.fragment", side_effect=bug), pytest.raises(bug) as caught:
        blockfold.stream_sync([DEMO]).collect()
    assert type(caught.value) is bug
