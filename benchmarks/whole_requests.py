"""A coding agent's whole request, from one format to another, against llm-rosetta. Each result is checked."""

import json
import tracemalloc
import warnings
from functools import partial
from itertools import permutations

from llm_rosetta import ConversionPipeline
from llm_rosetta.converters.base.helpers.cache import clear_all_caches

from benchmarks.report import Figure, Table
from benchmarks.timing import race
from blockfold import Message, Request

TOOLS, MESSAGES = 40, 200
ROSETTAS_NAMES = {
    "openai-chat": "openai_chat",
    "openai-responses": "openai_responses",
    "anthropic": "anthropic",
    "gemini": "google",
}
_SOURCE_FILE = "def low_water(port):\n    return TABLE[port].low  # In metres.\n" * 20


def _tool(number):
    properties = {
        "path": {"type": "string", "description": "The file's absolute path."},
        "mode": {"type": "string", "enum": ["read", "write", "append"]},
        "lines": {"type": "array", "items": {"type": "integer"}, "description": "The lines to work on."},
        "options": {"type": "object", "properties": {"force": {"type": "boolean"}, "depth": {"type": "integer"}}},
    }
    schema = {"type": "object", "properties": properties, "required": ["path"]}
    return {"name": f"tool_{number}", "description": "Works on a file of the project. " * 12, "parameters": schema}


def agents_request(dialect, tools=TOOLS, messages=MESSAGES):
    """A system prompt, a task, and then calls with their results, as a gateway has them once it has parsed the body."""
    history = [Message("You are a coding agent. " * 200, "system"), Message("Mend the tide table.", "user")]
    for step in range(messages // 2 - 1):
        args = {"path": f"/project/file_{step}.py", "mode": "read", "lines": [1, 40]}
        call = {"type": "tool_call", "id": f"call_{step}", "name": f"tool_{step % TOOLS}", "args": args}
        history += [
            Message(["I will read the next file.", call]),
            Message(f"{_SOURCE_FILE}# End of {step}.", "tool", tool_call_id=call["id"]),
        ]
    request = Request(history, model="m", tools=list(map(_tool, range(tools))), max_tokens=8000, stream=True)
    return json.loads(json.dumps(request.translate(dialect).body))


class Sent:
    """Equal to the sizes if the last tool and the last result have arrived. `race` compares after the clock stops."""

    def __init__(self, body):
        self.body = body

    def __eq__(self, sizes):
        tools, messages = sizes
        text = json.dumps(self.body)
        return f'"tool_{tools - 1}"' in text and f"# End of {messages // 2 - 2}." in text


def _translated(body, source, target):
    return Request.from_body(body, source).replace(model="m").translate(target).body


async def ours(body, source, target):
    return Sent(_translated(body, source, target))


async def rosetta(body, source, target):
    return Sent(
        ConversionPipeline(ROSETTAS_NAMES[source], ROSETTAS_NAMES[target]).convert_request({"model": "m", **body})
    )


async def rosetta_with_no_cache(body, source, target):
    """As on the first request that it sees with these tools and messages. This fills the cache again."""
    clear_all_caches()
    return await rosetta(body, source, target)


def _peak(body, source, target):
    tracemalloc.start()
    try:
        _translated(body, source, target)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _row(source, target):
    usual, *larger = sizes = (TOOLS, MESSAGES), (10 * TOOLS, MESSAGES), (TOOLS, 10 * MESSAGES)
    bodies = {size: agents_request(source, *size) for size in sizes}
    runners = {size: (partial(ours, body, source, target), size) for size, body in bodies.items()}
    peers = {peer: (partial(peer, bodies[usual], source, target), usual) for peer in (rosetta_with_no_cache, rosetta)}
    times = race(runners | peers, rounds=15)
    peaks = {size: _peak(body, source, target) for size, body in bodies.items()}
    yield f"{times[usual] * 1000:.1f} ms"
    yield f"{times[rosetta] * 1000:.1f} ms"
    yield Figure(times[usual] / times[rosetta], at_most=1)
    yield Figure(times[usual] / times[rosetta_with_no_cache], at_most=0.5)
    for size in larger:
        yield Figure(times[size] / times[usual], at_most=12)
        yield Figure(peaks[size] / peaks[usual], at_most=12)


def pairs():
    warnings.filterwarnings("ignore", module="llm_rosetta")
    growth = [f"Ten times the {what}: {cost}" for what in ("tools", "messages") for cost in ("time", "memory")]
    shares = "Share of its CPU", "The same with its cache empty"
    table = Table("Whole requests", "From", "To", "blockfold", "llm-rosetta", *shares, *growth)
    for source, target in permutations(ROSETTAS_NAMES, 2):
        table.add(source, target, *_row(source, target))
    return table
