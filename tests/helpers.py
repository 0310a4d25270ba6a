"""Small event makers, and ways to run a stream."""

import inspect
import json
import struct
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import anyio
import pytest

import blockfold

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
DEMO = (ROOT / "src/blockfold/_cli/demo.sse").read_bytes()
DEMO_BODY = json.loads((ROOT / "src/blockfold/_cli/demo.json").read_bytes())
DONE = b"data: [DONE]\n\n"


class Outcome(NamedTuple):
    message: blockfold.Message
    chunks: list
    error: blockfold.BlockfoldError | None

    @property
    def blocks(self):
        return self.message.content_blocks

    @property
    def finished(self):
        return [block for chunk in self.chunks for block in chunk.finished]


def decode(*reads, **options):
    decoder, chunks = blockfold.Decoder(**options), []
    try:
        for read in reads:
            chunks.extend(decoder.feed(read))
        chunks.extend(decoder.end())
    except blockfold.BlockfoldError as error:
        return Outcome(error.partial, chunks, error)
    return Outcome(decoder.message, chunks, None)


def whole(*reads, **options):
    """Decode a stream that must succeed, and whose chunks must add up."""
    outcome = decode(*reads, **options)
    assert outcome.error is None
    assert blockfold.merge(outcome.chunks) == outcome.message
    return outcome


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def through_json(value):
    return type(value).from_dict(json.loads(json.dumps(value.to_dict(), allow_nan=False, ensure_ascii=False).encode()))


def without_ids(message):
    """For two separate requests."""
    blocks = [{k: v for k, v in block.items() if k not in ("id", "extras")} for block in message.content_blocks]
    return blocks, message.model, message.dialect, message.usage, message.finish_reason, message.complete


def sse(*events, name_key="type"):
    names = (f"event: {event[name_key]}\n" if isinstance(event.get(name_key), str) else "" for event in events)
    return "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)).encode()


def aws_frame(headers, body):
    packed = b"".join(
        bytes([len(name)]) + name.encode() + b"\7" + struct.pack(">H", len(value)) + value.encode()
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(packed) + len(body), len(packed))
    start = prelude + struct.pack(">I", crc32(prelude)) + packed + body
    return start + struct.pack(">I", crc32(start))


def aws(*events):
    return b"".join(
        aws_frame(
            {":event-type": kind, ":content-type": "application/json", ":message-type": "event"},
            json.dumps(payload).encode(),
        )
        for event in events
        for kind, payload in event.items()
    )


def chat(finish=None, **delta):
    return {"id": "c1", "model": "m", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat_call(arguments="", name=None, **entry):
    return chat(tool_calls=[{**entry, "function": {"name": name, "arguments": arguments}}])


def chat_body(finish="stop", **message):
    return {"id": "c1", "model": "m", "choices": [{"index": 0, "message": message, "finish_reason": finish}]}


def text_stream(*pieces):
    """One event a read."""
    return [*(sse(chat(content=piece)) for piece in pieces), sse(chat("stop")), DONE]


async def replay(reads, pause=None):
    for data in reads:
        if pause is not None:
            await anyio.sleep(pause)
        yield data


class Upstream:
    """An async source that the test feeds by hand, and that counts how often it is closed."""

    def __init__(self, *reads):
        self._send, self._receive = anyio.create_memory_object_stream(float("inf"))
        self.closes = 0
        self.send(*reads)

    def send(self, *reads):
        """None ends the source, and an exception is raised from it."""
        for read in reads:
            self._send.send_nowait(read)

    def __aiter__(self):
        return self

    async def __anext__(self):
        read = await self._receive.receive()
        if isinstance(read, Exception):
            raise read
        if read is None:
            raise StopAsyncIteration
        return read

    async def aclose(self):
        await anyio.sleep(0)
        self.closes += 1
        self._send.close()
        self._receive.close()


def on_both_backends(test):
    """Run an async test on asyncio and on trio, with a deadline."""

    def run(backend, **arguments):
        async def bounded():
            with anyio.fail_after(60):
                await test(**arguments)

        anyio.run(bounded, backend=backend)

    backend = inspect.Parameter("backend", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    run.__signature__ = inspect.Signature([backend, *inspect.signature(test).parameters.values()])
    return pytest.mark.parametrize("backend", ["asyncio", "trio"])(run)
