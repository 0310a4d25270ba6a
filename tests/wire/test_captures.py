"""Captures as people save them."""

import gzip
import json

import pytest

from blockfold import MalformedStreamError, ProviderError, TruncatedStreamError, normalize
from tests import made_up
from tests.helpers import DEMO, DONE, chat, cut, decode, sse, whole
from tests.made_up.parts import TURN

TEXT_DIALECTS = [dialect for dialect in made_up.DIALECTS if dialect != "bedrock-converse"]
BOM = b"\xef\xbb\xbf"
SAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: BOM + data,
    "blank lines around": lambda data: BOM + b"\r\n" * 20 + data + b"\n \n\n",
    "double spaced": lambda data: data.replace(b"\n\n", b"\n\n\n").replace(b"}\n{", b"}\n\n{"),
    "no final newline": bytes.rstrip,
    "as text": bytes.decode,
}


def same_however_cut(data, expected):
    for size in (1, 7, len(data)):
        assert whole(*cut(data, size)).message == expected


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("dialect", TEXT_DIALECTS)
def test_a_saved_stream_or_body_gives_the_same_message(dialect, save):
    answer = made_up.write(dialect, TURN)
    expected, body = normalize(answer.body), save(json.dumps(answer.body, indent=2).encode() + b"\n")
    same_however_cut(save(answer.data), expected)
    same_however_cut(body, expected)
    assert normalize(body) == expected


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
def test_events_may_come_one_a_line_as_an_array_or_pretty_printed(dialect):
    answer = made_up.write(dialect, TURN)
    lines, pretty = map(json.dumps, answer.events), (json.dumps(event, indent=1) for event in answer.events)
    for text in ("\n".join(lines), "\n".join(pretty), json.dumps(answer.events, indent=2), json.dumps(answer.events)):
        same_however_cut(text.encode(), normalize(answer.body))


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"data: ", b"Data:").replace(b"event: ", b"EVENT: "),
        lambda data: data.replace(b',"index"', b'\ndata: ,"index"'),
        lambda data: data.replace(b"event: ", b": comment\nid: 7\nretry: 1\nevent: "),
        lambda data: b"".join(line for line in data.splitlines(True) if line.startswith(b"data")),
    ],
    ids=["cr", "letter case", "several data lines", "other fields", "data lines alone"],
)
def test_any_spelling_of_an_event_stream_gives_the_same_message(rewrite):
    same_however_cut(rewrite(DEMO), whole(DEMO).message)


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (b"HTTP/2 200\r\ncontent-type: text/event-stream\r\n\r\n" + DEMO, MalformedStreamError, "HTTP headers"),
        (gzip.compress(DEMO), MalformedStreamError, "gzip"),
        (DEMO.decode().encode("utf-16"), MalformedStreamError, "UTF-16"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", MalformedStreamError, "HTML"),
        (b"upstream connect error", MalformedStreamError, "upstream connect error"),
        (DEMO.replace(b"\n", b""), MalformedStreamError, "pass the response itself"),
        (sse(chat(content="a"), chat("stop")).replace(b"\n", b""), MalformedStreamError, "pass the response itself"),
        (b" \n", TruncatedStreamError, "empty"),
        (b'{"detail": "Not Found"}', ProviderError, "Not Found"),
        (b'[{"error": {"code": 429, "message": "Slow down"}}]', ProviderError, "Slow down"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_an_error_that_names_the_cause(data, kind, cause):
    errors = [decode(*cut(data, size)).error for size in (1, len(data))]
    assert [type(error) for error in errors] == [kind, kind]
    assert cause in str(errors[0]) == str(errors[1])
    assert errors[0].partial.content_blocks == []


@pytest.mark.parametrize(
    "failure",
    [
        b'error: {"code":500,"message":"no slot"}\n\n',
        b"event: error\ndata: no slot\n\n",
        b'{\n "error": {"message": "no slot"}\n}\n',
    ],
)
def test_a_failure_outside_the_data_field_is_a_provider_error(failure):
    message, _, error = decode(sse(chat(content="a")) + failure)
    assert (type(error), error.message, message.text) == (ProviderError, "no slot", "a")


def test_invalid_utf8_names_its_event_and_keeps_the_ones_before():
    message, _, error = decode(sse(chat(content="a"), chat(content="b")).replace(b'"b"', b'"\xff"') + DONE)
    assert (type(error), message.text) == (MalformedStreamError, "a")
    assert str(error).startswith("event 2: it is not valid UTF-8")


@pytest.mark.parametrize("head", [b"data: ", b"event: delta\ndata: ", b"id: 7\ndata:", b"data: \ndata: "])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_large_event_gives_the_same_message_however_it_is_cut(head, line_end):
    large = "é" * 20_000
    data = (head + json.dumps(chat(content=large)).encode() + b"\n\n") * 2 + sse(chat("stop", content="!")) + DONE
    for size in (999, 4096, 200_000, len(data) * 2):
        assert whole(*cut(data.replace(b"\n", line_end), size)).message.text == large * 2 + "!"


@pytest.mark.parametrize("head", [b"event: Error\ndata: ", b"data: "])
def test_a_large_bad_event_gives_the_same_error_however_it_is_cut(head):
    data = sse(chat(content="a")) + head + b'{"message": "' + b"x" * 50_000 + b'"]\n\n'
    in_pieces, at_once = decode(*cut(data, 4096)).error, decode(data).error
    assert (type(in_pieces), str(in_pieces), in_pieces.partial.text) == (type(at_once), str(at_once), "a")
    assert '{"message": "xxx' in str(at_once)


def test_a_stray_backslash_before_a_brace_is_malformed_however_it_is_cut():
    data = b'{"done": false, "response": "a"\\}\n{"done": true, "response": ""}\n'
    errors = [decode(data[:at], data[at:]).error for at in range(len(data))]
    assert {(type(error), str(error)[:29]) for error in errors} == {
        (MalformedStreamError, "event 1: it is not valid JSON")
    }
