"""Made-up runs."""

import anyio

import blockfold
from blockfold import Chunk, Message
from tests.helpers import replay

QUESTION = Message("When?", "user")
USAGE = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}


def text(piece, index=0):
    return Chunk([{"type": "text", "index": index, "text": piece}])


def call(call_id, index, name="look"):
    named = {"index": index, "id": call_id, "name": name}
    fragment = {"type": "tool_call_chunk", "args": '{"n": 1}', **named}
    return Chunk([fragment], finished=[{"type": "tool_call", "args": {"n": 1}, **named}])


def step(words, *call_ids):
    calls = [call(call_id, index) for index, call_id in enumerate(call_ids, 1)]
    reason = "tool_call" if calls else "stop"
    return [*map(text, words), *calls, Chunk(usage=USAGE, finish_reason=reason, complete=True)]


def result(call_id, content="Seen.", **fields):
    return Message(content, "tool", tool_call_id=call_id, **fields)


async def turn(*sources):
    """Each source is a step, and each of its calls gets a result."""
    for source in sources:
        stream = blockfold.stream(replay(source, pause=0))
        yield stream
        for made in stream.message.tool_calls:
            await anyio.sleep(0)
            yield result(made["id"])
