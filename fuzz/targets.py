"""What must hold for any bytes, for each parser that blockfold has of its own, and inputs to start from."""

import json
import struct
from zlib import crc32

import blockfold
from blockfold.transforms import Markup
from tests import made_up
from tests.helpers import SAMPLES, aws_frame, cut, decode, through_json
from tests.made_up.parts import TURN
from tests.transforms.reading import TOOLS
from tests.transforms.writers import WRITERS

ANSWERS = [made_up.write(dialect, [part]) for dialect in made_up.DIALECTS for part in TURN]  # Short ones run faster.
MARKUPS = [Markup(family, tools=TOOLS, starts_in_reasoning=opened) for family in WRITERS for opened in (None, True)]


def check_decoder(data):
    """Only a BlockfoldError escapes, the chunks add up, the message can be stored, and the cuts make no difference."""
    at_once = decode(data)
    assert blockfold.merge(map(through_json, at_once.chunks)) == through_json(at_once.message) == at_once.message
    in_pieces = decode(*cut(data, 1 + sum(data[-2:]) % 61))
    assert (in_pieces.message, repr(in_pieces.error)) == (at_once.message, repr(at_once.error))


def check_aws(data):
    """A fuzzer cannot guess a CRC, so the bytes also go in under right ones: as one frame, and as a frame a line."""
    check_decoder(b"\0" + data)
    prelude = struct.pack(">II", len(data) + 16, len(data) and data[0])
    frame = prelude + struct.pack(">I", crc32(prelude)) + data[1:] + b" "
    check_decoder(frame + struct.pack(">I", crc32(frame)))
    lines = [line.partition(b" ") for line in data.split(b"\n")]
    frames = (aws_frame({":event-type": kind.decode("ascii", "ignore")}, body) for kind, _, body in lines)
    check_decoder(b"".join(frames))


def _reject(constant):
    raise ValueError(constant)


def _parse(pieces):
    parser = blockfold.PartialJSON()
    try:
        for piece in pieces:
            parser.feed(piece)
    except blockfold.BlockfoldError as error:
        return False, str(error)
    return parser.complete, parser.value


def check_partial_json(data):
    """It agrees with json.loads, however the text is cut."""
    text = data.decode(errors="replace")
    is_complete, value = _parse([text])
    assert _parse(cut(text, 1 + len(text) % 7)) == (is_complete, value)
    try:
        expected = json.loads(text, strict=False, parse_constant=_reject)
    except (ValueError, RecursionError):
        assert not is_complete
    else:
        assert (is_complete, value) == (True, expected) or "levels deep" in value or "at most" in value


def check_markup(data):
    """The first byte picks the family. The pieces make no difference, and the message can be stored."""
    options = {"dialect": "text", "transforms": [MARKUPS[sum(data[:1]) % len(MARKUPS)]]}
    text = data[1:].decode(errors="replace")
    at_once = decode(text, **options)
    in_pieces = decode(*cut(text, 1 + len(text) % 5), **options)
    assert (in_pieces.message, repr(in_pieces.error)) == (at_once.message, repr(at_once.error))
    assert blockfold.merge(map(through_json, in_pieces.chunks)) == through_json(at_once.message) == at_once.message


def _markup_seeds():
    calls = [("tide", {"port": 'O"ban\n', "days": 2}), ("save", {"days": [1, {"a": None}]})]
    for number, writer in enumerate(WRITERS.values()):
        text = (writer.thought or "%s") % "Hm." + writer.said % "So `x`.\n```\ny\n```\n" + writer.calls(*calls)
        yield bytes([2 * number]) + text.encode()


def _sse_seeds():
    streams = [answer.data for answer in ANSWERS if answer.data.startswith((b"data", b"event"))]
    streams.append(
        b'\xef\xbb\xbf: hi\r\nid: 1\revent: a\ndata: {"done": false,\ndata: "response": "a"}\n\nerror: b\n\n'
    )
    return streams + [path.read_bytes() for path in SAMPLES.glob("quirks/*/*.sse")]


def _json_seeds():
    yield rb'[{"done": false, "response": "a\"{\\"}, {"done": true, "response": ""}]'
    for answer in ANSWERS:
        yield from map(str.encode, (json.dumps(answer.events), "\n".join(map(json.dumps, answer.events))))
        yield json.dumps(answer.body, indent=1).encode()


def _aws_seeds():
    yield b'chunk {"bytes": "eyJ0eXBlIjogIm1lc3NhZ2Vfc3RvcCJ9"}'
    for answer in (answer for answer in ANSWERS if answer.data.startswith(b"\0")):
        lines = (f"{kind} {json.dumps(payload)}" for event in answer.events for kind, payload in event.items())
        yield from (answer.data[1:], "\n".join(lines).encode())


TARGETS = {
    "sse": (check_decoder, _sse_seeds),
    "json": (check_decoder, _json_seeds),
    "aws": (check_aws, _aws_seeds),
    "markup": (check_markup, _markup_seeds),
    "partial-json": (check_partial_json, lambda: [rb'{"a": [1, -2.5e3, true, null, {}], "b\n": "\ud83d\ude00 \"x"}']),
}
