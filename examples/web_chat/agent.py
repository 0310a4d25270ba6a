"""The chat's turn: it asks the model, runs the calendar tool, and asks again."""

import asyncio
import re
from argparse import Namespace
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

import httpx

import blockfold
from blockfold import Chunk, Data, Message, Stream
from blockfold.blocks import ToolCall
from examples import provider

MAX_STEPS = 6
DEMO = Path(__file__).parent / "../../src/blockfold/_cli/demo.sse"
CALENDAR = {
    "name": "add_event",
    "description": "Add an entry to the user's calendar.",
    "parameters": {
        "type": "object",
        "properties": {name: {"type": "string"} for name in ("title", "day", "start", "end", "notes")},
        "required": ["title", "day"],
    },
}
CALENDARS = ("work", "family", "club")
MADE_UP_ENDING = """**It is in your calendar.** To check the tide again on the day:

```python
tides = get_tides("Saint-Malo", day="Saturday")
print(tides.low)
```

- Leave the island by the end of the entry.
- Wear shoes with a grip."""


async def turn(
    client: httpx.AsyncClient, options: Namespace, history: list[Message]
) -> AsyncIterator[Stream | Message | Data]:
    messages = list(history)
    for _ in range(MAX_STEPS):
        stream = ask(client, options, messages)
        yield stream
        messages.append(stream.message)
        if not stream.message.tool_calls:
            return
        for call in stream.message.tool_calls:
            async for item in use_tool(call, options.pause):
                yield item
                if isinstance(item, Message):
                    messages.append(item)


async def use_tool(call: ToolCall, pause: float) -> AsyncIterator[Message | Data]:
    """Yields its progress, and last its result. The calendars are made up."""
    if call["name"] != CALENDAR["name"] or "title" not in call["args"]:
        yield Message("There is only add_event, and it needs a title.", "tool", tool_call_id=call["id"], is_error=True)
        return
    for number, name in enumerate(CALENDARS, 1):
        progress = f"Looking for clashes in “{name}”, {number} of {len(CALENDARS)}"
        yield Data("progress", {"call": call["id"], "text": progress}, id=call["id"], transient=True)
        await asyncio.sleep(pause * 10)
    yield Message(f"Added “{call['args']['title']}”, with no clash.", "tool", tool_call_id=call["id"])


def ask(client: httpx.AsyncClient, options: Namespace, messages: list[Message]) -> Stream:
    if options.base_url:
        return provider.ask(client, options, messages, [CALENDAR])
    if messages[-1].role == "user":
        events = options.sample.read_bytes().splitlines(keepends=True)
        return blockfold.stream(paced(events, options.pause / 3))
    words = [Chunk([{"type": "text", "index": 0, "text": word}]) for word in re.findall(r"\S+\s*", MADE_UP_ENDING)]
    return blockfold.stream(paced([*words, Chunk(finish_reason="stop", complete=True)], options.pause))


async def paced(items: Iterable[bytes | Chunk], pause: float) -> AsyncIterator[bytes | Chunk]:
    for item in items:
        yield item
        await asyncio.sleep(pause)
