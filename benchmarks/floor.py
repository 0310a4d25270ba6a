"""The least that any reader must do: split frames, `orjson.loads`, append, through one async generator."""

from struct import unpack_from
from zlib import crc32

import orjson

# Where each dialect keeps a text piece and an argument piece. Other events raise LookupError.
PICKERS = {
    "openai-chat": (
        lambda e: e["choices"][0]["delta"]["content"],
        lambda e: e["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"],
    ),
    "openai-responses": (lambda e: e["delta"], lambda e: e["delta"]),
    "anthropic": (lambda e: e["delta"]["text"], lambda e: e["delta"]["partial_json"]),
    "gemini": (lambda e: e["candidates"][0]["content"]["parts"][0]["text"], None),
    "gemini-interactions": (lambda e: e["delta"]["text"], lambda e: e["delta"]["arguments"]),
    "bedrock-converse": (lambda e: e["delta"]["text"], lambda e: e["delta"]["toolUse"]["input"]),
    "ollama": (lambda e: e["message"]["content"], None),
    "cohere": (
        lambda e: e["delta"]["message"]["content"]["text"],
        lambda e: e["delta"]["message"]["tool_calls"]["function"]["arguments"],
    ),
}
SEPARATORS = {"gemini": b"\r\n\r\n", "ollama": b"\n"}


async def _text_frames(source, separator, pick, pieces):
    rest = b""
    async for data in source:
        frames = (rest + data).split(separator)
        rest = frames.pop()
        for frame in frames:
            try:
                piece = pick(orjson.loads(frame[frame.index(b"{") :]))
            except (LookupError, ValueError):
                continue
            pieces.append(piece)
            yield piece


async def _aws_frames(source, separator, pick, pieces):
    rest = b""
    async for data in source:
        data, at = rest + data, 0
        while len(data) - at >= 12:
            length, headers, checksum = unpack_from(">III", data, at)
            end = at + length - 4
            if end + 4 > len(data):
                break
            if crc32(data[at : at + 8]) != checksum or crc32(data[at:end]) != unpack_from(">I", data, end)[0]:
                raise ValueError("bad CRC")
            body, at = data[at + 12 + headers : end], end + 4
            try:
                piece = pick(orjson.loads(body))
            except LookupError:
                continue
            pieces.append(piece)
            yield piece
        rest = data[at:]


async def read(source, dialect, kind):
    frames = _aws_frames if dialect == "bedrock-converse" else _text_frames
    pieces = []
    async for _ in frames(source, SEPARATORS.get(dialect, b"\n\n"), PICKERS[dialect][kind == "args"], pieces):
        pass
    return orjson.loads("".join(pieces)) if kind == "args" else "".join(pieces)
