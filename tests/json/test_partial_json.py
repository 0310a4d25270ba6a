import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import blockfold
from blockfold import LimitError, MalformedStreamError, PartialJSON
from tests.helpers import cut
from tests.made_up.parts import values


def parsed(*pieces):
    parser = PartialJSON()
    for piece in pieces:
        parser.feed(piece)
    return parser


@settings(max_examples=300)
@given(values, st.booleans(), st.sampled_from([None, 1]), st.integers(1, 9))
def test_it_agrees_with_json_loads_and_its_growth_adds_up(value, ascii_only, indent, size):
    text, parser, strings = json.dumps(value, ensure_ascii=ascii_only, indent=indent), PartialJSON(), {}
    for piece in cut(text, size):
        for path, grown in parser.feed(piece):
            strings[path] = strings.get(path, "") + grown
        json.dumps(parser.value, ensure_ascii=False).encode()  # Half an emoji would raise.
    assert (json.dumps(parser.value), parser.complete) == (json.dumps(value), True)
    for path, string in strings.items():
        node = value
        for step in path:
            node = node[step]
        assert node == string


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ('{"ke', {}),
        ('{"key": ', {}),
        ('{"key": "', {"key": ""}),
        ('{"key": "a\\', {"key": "a"}),
        ('{"key": "a\\u00e', {"key": "a"}),
        ('["a\\ud83c', ["a"]),
        ('["a\\ud83c\\udf0', ["a"]),
        ('["a\\ud83c\\udf0a', ["a🌊"]),
        ("[1, 23", [1]),
        ("[tru", []),
        ('[true, {"a": [null', [True, {"a": [None]}]),
        ('["raw\nnewline', ["raw\nnewline"]),
    ],
)
def test_the_value_shows_nothing_half_written(text, value):
    assert parsed(text).value == parsed(*text).value == value
    assert not parsed(text).complete


def test_feed_tells_what_grew_and_the_value_is_updated_in_place():
    parser = parsed('{"files": [{"body": "li')
    view = parser.value
    assert parser.feed('ne"}, "n') == [(("files", 0, "body"), "ne"), (("files", 1), "n")]
    assert view == {"files": [{"body": "line"}, "n"]}


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ('{"a" 1}', 5),
        ("[1,]", 3),
        ("[1}", 2),
        ('["a\\x"]', 3),
        ("[01]", 1),
        ("[NaN]", 1),
        ("{} x", 3),
        ("[truex]", 5),
        ("[1.]", 1),
    ],
)
def test_invalid_json_is_reported_with_its_position_however_it_is_cut(text, position):
    for pieces in ([text], text):
        with pytest.raises(ValueError, match=f"position {position}:") as caught:
            parsed(*pieces)
        assert caught.value.position == position


def test_an_error_stays_and_keeps_what_came_before_it():
    parser = PartialJSON()
    for text in ('{"a": 1, "b": "x\\q', '"}'):
        with pytest.raises(MalformedStreamError, match="position 16"):
            parser.feed(text)
    assert parser.value == {"a": 1, "b": "x"}


def test_nesting_has_a_limit():
    assert parsed("[" * 400, "]" * 400).complete
    with pytest.raises(LimitError):
        parsed("[" * 401)


@pytest.mark.parametrize(("text", "value"), [("66e", 66), ("-1.", -1), ("1.5e-", 1.5), ("-", None)])
def test_a_document_that_is_half_a_number_shows_the_same_however_it_is_cut(text, value):
    assert parsed(text).value == parsed(*text).value == value
    assert not parsed(text).complete


@pytest.mark.parametrize("prose", ["3 ports:", '"Brest" is best:', "[1] says:", "null and void:"])
def test_fenced_json_follows_prose_that_begins_as_a_value_does(prose):
    accumulator = blockfold.Accumulator()
    for letter in prose + '\n```json\n{"a": 1}\n```':
        accumulator.add(blockfold.Chunk([{"type": "text", "index": 0, "text": letter}]))
        value = accumulator.partial_args(0)
    assert value == {"a": 1}
