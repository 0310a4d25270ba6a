import copy
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockfold import Accumulator, Chunk, merge
from tests.helpers import DEMO, text_stream, whole

short = st.text("ab", max_size=2)
fragments = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "reasoning", "tool_call_chunk"]), "index": st.integers(0, 2)},
    optional={
        **dict.fromkeys(("text", "args", "id", "name"), st.none() | short),
        "replace": st.booleans(),
        "extras": st.dictionaries(short, st.none() | short, max_size=2),
        "annotations": st.lists(st.just({"type": "citation"}), max_size=2),
    },
)
chunks = st.builds(
    Chunk,
    st.lists(fragments, max_size=3),
    finished=st.lists(fragments, max_size=1),
    id=st.none() | short,
    metadata=st.dictionaries(short, short, max_size=2),
    warnings=st.lists(short, max_size=1),
)


def text(piece, index=0, **fields):
    return Chunk([{"type": "text", "text": piece, "index": index, **fields}])


def call(args, **fields):
    return Chunk([{"type": "tool_call_chunk", "id": None, "name": None, "args": args, "index": 0, **fields}])


FINISH = Chunk(finished=[{"type": "tool_call", "id": "x", "name": "other", "args": {"not": "read"}, "index": 0}])


@given(chunks, chunks, chunks, st.booleans())
def test_addition_is_associative_has_an_identity_and_changes_nothing(a, b, c, is_complete):
    c += Chunk(complete=is_complete)
    before = copy.deepcopy([a, b, c])
    assert (a + b) + c == a + (b + c) == sum([a, b, c])
    assert a + Chunk() == Chunk() + a == a
    assert merge([a, b, c]) == merge([a + b + c])
    assert [a, b, c] == before


def test_each_key_follows_its_rule():
    first = text("a", id="1", annotations=[{"type": "citation", "url": "u"}], extras={"x": 1, "y": 1})
    second = text("b", id=None, annotations=[{"type": "citation", "url": "v"}], extras={"y": 2})
    notes = [{"type": "citation", "url": "u"}, {"type": "citation", "url": "v"}]
    assert first + second == text("ab", id="1", annotations=notes, extras={"x": 1, "y": 2})


def test_replace_takes_the_place_of_the_block_and_stays_marked():
    assert text("a", id="1") + text("b", replace=True) + text("c") == text("bc", replace=True)
    assert merge([text("a"), text("b", replace=True)]).content_blocks == [{"type": "text", "text": "b"}]


def test_blocks_are_ordered_by_index_and_empty_ones_left_out():
    signed = text("", 5, extras={"signature": "s"})
    assert merge([text("b", 2**50), text("", 3), signed, text("a", 1)]).content_blocks == [
        {"type": "text", "text": "a"},
        {"type": "text", "text": "", "extras": {"signature": "s"}},
        {"type": "text", "text": "b"},
    ]


def test_a_call_is_built_from_its_fragments_and_never_from_the_snapshot():
    pieces = [call('{"a":', id="1", name="f"), call("1}")]
    assert merge([*pieces, FINISH]).tool_calls == [{"type": "tool_call", "id": "1", "name": "f", "args": {"a": 1}}]
    (unfinished,) = merge(pieces).invalid_tool_calls
    assert (unfinished["args"], unfinished["error"]) == ('{"a":1}', "the end of the call has not arrived")
    assert "cut off" in merge([*pieces, Chunk(finish_reason="length")]).invalid_tool_calls[0]["error"]


@pytest.mark.parametrize("args", ['{"a": NaN}', '{"a": 1e999}', '{"a": "b', "[1]", "null", '{"a":1}{'])
def test_arguments_that_are_no_json_object_make_the_call_invalid(args):
    assert [bad["args"] for bad in merge([call(args, name="f"), FINISH]).invalid_tool_calls] == [args]


def test_arguments_keep_raw_newlines_and_every_digit_but_no_lone_surrogate():
    message = merge([call('{"a": "x\n\ty", "n": 123456789012345678901234567890, "s": "\\ud83e"}', name="f"), FINISH])
    assert message.tool_calls[0]["args"] == {"a": "x\n\ty", "n": 123456789012345678901234567890, "s": "\ufffd"}


def test_a_message_is_not_changed_by_later_chunks():
    accumulator = Accumulator()
    accumulator.add(text("a", annotations=[{"type": "citation"}], extras={"x": 1}))
    early = accumulator.message
    accumulator.add(text("b", annotations=[{"type": "citation"}], extras={"x": 2}))
    assert early.content_blocks == [
        {"type": "text", "text": "a", "annotations": [{"type": "citation"}], "extras": {"x": 1}}
    ]


def test_a_tool_that_changes_its_arguments_does_not_change_the_message():
    outcome = whole(DEMO)
    outcome.finished[-1]["args"].clear()
    assert merge(outcome.chunks).tool_calls[0]["args"] == outcome.message.tool_calls[0]["args"] != {}


def test_partial_args_is_a_live_view_that_starts_over_on_replace():
    accumulator = Accumulator()
    accumulator.add(call("", name="f"))
    assert (accumulator.partial_args(0), accumulator.partial_args(9)) == ({}, None)
    accumulator.add(call('{"a": "x'))
    view = accumulator.partial_args(0)
    accumulator.add(call('y", oops'))
    assert accumulator.partial_args(0) is view
    assert view == {"a": "xy"}
    accumulator.add(call('{"b": [', replace=True))
    assert accumulator.partial_args(0) == {"b": []}


def test_partial_args_reads_structured_output_in_a_text_block():
    accumulator = Accumulator()
    accumulator.add(text('{"items": ["a", "b'))
    assert accumulator.partial_args(0) == {"items": ["a", "b"]}


def test_every_chunk_can_be_pickled_and_shown():
    for chunk in whole(*text_stream("a", "b", "c", "d")).chunks:
        assert pickle.loads(pickle.dumps(chunk)) == chunk == eval(repr(chunk))


def test_a_fragment_needs_an_index():
    with pytest.raises(ValueError, match="index"):
        Chunk([{"type": "text", "text": "a"}])


@pytest.mark.parametrize("size", [1, 2, 3, 7, 99])
@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"a": ["b```"]}\n```',
        '```\r\n{"a": ["b```"]}',
        'Here it is:\n\n```JSON\n{"a": ["b```"]}\n```\nDone.',
        'Not ```py\n{1}\n``` but ~~~json {"a": ["b```"]}',
        '\ufeff {"a": ["b```"]}',
    ],
)
def test_partial_args_reads_json_in_a_code_fence(text, size):
    accumulator = Accumulator()
    for start in range(0, len(text), size):
        accumulator.add(Chunk([{"type": "text", "index": 0, "text": text[start : start + size]}]))
        value = accumulator.partial_args(0)
    assert value == {"a": ["b```"]}
