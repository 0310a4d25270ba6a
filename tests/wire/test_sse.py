"""The framing alone, with the exact payloads that it gives."""

import pytest

from blockfold._errors import ProviderError
from blockfold._wire.sse import ServerSentEvents
from tests.helpers import cut


def payloads(*reads):
    framing = ServerSentEvents()
    return [bytes(payload) for read in reads for payload in framing.feed(read)], framing.end()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_two_data_lines_are_one_event_wherever_a_line_end_is_cut(line_end):
    data = b'event: a\ndata: {"a":\ndata:1}\n\n: hi\n\nid: 2\ndata: {"b": "data: "}\n\n'.replace(b"\n", line_end)
    expected = [b'{"a":\n1}', b'{"b": "data: "}'], ([], b"")
    for at in range(len(data)):
        assert payloads(data[:at], b"", data[at:]) == expected
    assert payloads(*cut(data, 1)) == expected


def test_a_plain_head_does_not_hide_a_second_line_or_an_error():
    plain = b"event: a\ndata: 1\n\n"
    assert payloads(plain, plain, b"event: a\ndata: 1\ndata: 2\n\n", plain * 2)[0] == [b"1", b"1", b"1\n2", b"1", b"1"]
    framing = ServerSentEvents()
    for data in (b"event: error\ndata: no\n\n", b"EVENT: Error\ndata: no\n\n", b"error: no\n\n"):
        assert [(type(fault), fault.message) for fault in framing.feed(data)] == [(ProviderError, "no")]


@pytest.mark.parametrize("rest", [b"", b"\ndata: 2"])
def test_a_large_event_is_the_same_as_a_small_one(rest):
    large = b'{"a": "' + b"x" * 20_000 + b'"}'
    data = b"event: a\ndata: " + large + rest + b"\n\ndata: 3\n\ndata: 4"
    expected = [large, b"2", b"3"] if rest else [large, b"3"]
    assert payloads(*cut(data, 15_000)) == payloads(data) == (expected, ([], b"4"))


@pytest.mark.parametrize(
    ("line", "stray"), [(b" Not found ", b"Not found"), (b"ret", b""), (b":a", b""), (b"ID: 1", b"")]
)
def test_only_what_is_no_part_of_the_format_is_stray(line, stray):
    framing = ServerSentEvents()
    framing.feed(line + b"\n\n")
    assert framing.stray == stray
