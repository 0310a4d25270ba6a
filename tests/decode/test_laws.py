"""The laws, for every dialect, on generated answers."""

import copy
import json
from functools import reduce
from itertools import pairwise
from operator import add

import pytest
from hypothesis import given
from hypothesis import strategies as st

import blockfold
from blockfold import Chunk
from tests import made_up
from tests.decode.test_fast_path import assert_both_paths_agree
from tests.helpers import decode, through_json, whole
from tests.made_up.parts import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    TURN,
    Call,
    Search,
    Text,
    Thought,
    essence,
    has_call,
)

pytestmark = pytest.mark.parametrize("dialect", made_up.DIALECTS)


def draw_cuts(data, length):
    return pairwise([0, *sorted(data.draw(st.lists(st.integers(0, length), max_size=12))), length])


@given(st.data())
def test_stream_and_body_both_say_what_was_generated(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    message = whole(*answer.reads).message
    assert essence(message) == answer.parts
    assert (
        message == blockfold.normalize(answer.body) == blockfold.normalize(json.dumps(answer.body, indent=1), dialect)
    )
    assert (message.dialect, message.complete, message.warnings) == (dialect, True, [])
    assert message.finish_reason == ("tool_call" if has_call(answer.parts) else "stop")
    cached = {} if dialect == "ollama" else {"input_token_details": {"cache_read": CACHED_TOKENS}}
    counts = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    assert message.usage == counts | cached


@given(st.data())
def test_chunks_are_the_same_wherever_the_bytes_are_cut(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    wire, expected = answer.data, whole(*answer.reads).chunks
    assert whole(*(wire[start:end] for start, end in draw_cuts(data, len(wire)))).chunks == expected


@given(st.data())
def test_parsed_events_give_the_same_message_and_stay_unchanged(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    before = copy.deepcopy(answer)
    assert whole(*answer.events).message == whole(answer.data).message
    assert answer == before


@given(st.data())
def test_chunks_add_up_in_any_grouping_and_stay_unchanged(dialect, data):
    message, chunks, _ = whole(data.draw(made_up.answers(dialect)).data)
    before = copy.deepcopy(chunks)
    groups = [reduce(add, chunks[start:end], Chunk()) for start, end in draw_cuts(data, len(chunks))]
    assert sum(groups) == sum(chunks) == reduce(lambda later, earlier: earlier + later, reversed(groups))
    assert blockfold.merge(groups) == blockfold.merge(map(through_json, chunks)) == through_json(message) == message
    assert chunks == before
    assert [chunk.complete for chunk in chunks] == [False] * (len(chunks) - 1) + [True]


@given(st.data())
def test_every_block_finishes_once_with_its_final_text(dialect, data):
    outcome = whole(data.draw(made_up.answers(dialect)).data)

    def final(block):
        return {key: block.get(key) for key in ("type", "text", "reasoning", "refusal", "args", "base64")}

    assert [final(block) for block in sorted(outcome.finished, key=lambda b: b["index"])] == list(
        map(final, outcome.blocks)
    )


@given(st.data())
def test_the_fast_path_agrees_with_the_general_path(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    assert_both_paths_agree(answer.reads)


def test_plain_deltas_take_the_fast_path(dialect):
    parts = [Text("word " * 60), Call("save", {"text": "word " * 60})]
    reads = made_up.write(dialect, parts).reads
    assert assert_both_paths_agree(reads) >= len(reads) // 3  # Gemini's first three deltas never do.


def test_a_piece_comes_out_of_the_read_that_completes_its_event(dialect):
    answer = made_up.write(dialect, [Thought("x" * 30, "c2ln"), Text("y" * 30)], seed=5)
    decoder, seen = blockfold.Decoder(), 0
    for read in answer.reads:
        assert not list(decoder.feed(read[:-2]))
        chunk = sum(decoder.feed(read[-2:]), Chunk())
        if b".done" not in read and b".completed" not in read and b"yy" in read:
            assert f'"{chunk.text}"'.encode() in read
            seen += len(chunk.text) > 1
    assert seen


def test_cut_at_any_byte_it_is_never_falsely_complete(dialect):
    answer = made_up.write(dialect, TURN)
    wire, full = answer.data, whole(answer.data).message
    for size in range(len(wire)):
        message, chunks, error = decode(wire[:size])
        if error is None:
            assert essence(message) == answer.parts
        else:
            assert isinstance(error, blockfold.TruncatedStreamError)
            assert not message.complete
            assert full.text.startswith(message.text)
            assert all(call in full.tool_calls for call in message.tool_calls)
        if size % 16 == 0:
            assert blockfold.merge(chunks) == through_json(message)


def test_the_same_turn_gives_the_same_blocks(dialect):
    """Citations and search results also keep what only some providers send, such as offsets and excerpts."""
    answer = made_up.write(dialect, TURN)
    url = "https://example.com/tides"
    expected = [
        {"type": "reasoning", "reasoning": "The tide decides it."},
        {"type": "server_tool_call", "name": "web_search", "args": {"query": "low tide Saint-Malo"}},
        {"type": "server_tool_result", "status": "success"},
        {"type": "text", "text": TURN[2].text, "annotations": [{"type": "citation", "url": url, "title": "Page"}]},
        {"type": "tool_call", "name": "add_event", "args": {"title": "Grand Bé", "minutes": 90}},
        {"type": "tool_call", "name": "set_alarm", "args": {"at": "12:30", "days": ["sat"]}},
    ]
    if dialect == "ollama":
        del expected[3]["annotations"]
    if Search not in made_up.WRITERS[dialect].kinds:
        del expected[1:3]

    def shared(value):
        if isinstance(value, list):
            return list(map(shared, value))
        own = ("id", "tool_call_id", "extras", "output", "start_index", "end_index", "cited_text")
        return {key: shared(item) if key == "annotations" else item for key, item in value.items() if key not in own}

    message = whole(answer.data).message
    assert shared(message.content_blocks) == expected
    assert essence(message) == answer.parts  # This checks the result's URLs and the cited span.


def test_an_unknown_event_type_adds_one_warning(dialect):
    answer = made_up.write(dialect, TURN)
    novel = {"bedrock-converse": {"novelty": {}}, "gemini-interactions": {"event_type": "novelty"}}.get(
        dialect, {"type": "novelty"}
    )
    message = whole(*made_up.framed(dialect, [novel, *answer.events[:2], novel, *answer.events[2:]])).message
    assert essence(message) == answer.parts
    assert [warning for warning in message.warnings if "novelty" in warning] == message.warnings
    assert len(message.warnings) == 1
