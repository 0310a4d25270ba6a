"""What a run costs, on its way to the browser and back."""

import asyncio
import json
import tracemalloc
from functools import partial

from pydantic_ai import Agent
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

import blockfold
from benchmarks import workloads
from benchmarks.peers import QUESTION, URL, Contestants
from benchmarks.report import Figure, Table, milliseconds
from benchmarks.timing import race, replay
from blockfold import Message, Run, Tools, ui

CALL_ID = "toolu_01A09q90qw90lq917835lq9"
POST = {
    "trigger": "submit-message",
    "id": "c",
    "messages": [{"id": "1", "role": "user", "parts": [{"type": "text", "text": "When?"}]}],
}


async def _turn(reads, steps):
    for _ in range(steps):
        stream = blockfold.stream(replay(reads))
        yield stream
        for call in stream.message.tool_calls:
            yield Message("Written.", "tool", tool_call_id=call["id"])


async def _alone(reads, steps):
    messages = []
    async for item in _turn(reads, steps):
        messages.append(item if isinstance(item, Message) else await item.collect())
    return len(messages)


async def _as_run(reads, steps):
    return len(await Run(_turn(reads, steps)).collect())


def overhead():
    table = Table("A run against its streams read alone", "Steps", "Deltas in each", "Alone", "As a run", "Ratio")
    for steps, deltas in ((2, 10_000), (100, 50)):
        reads = workloads.arguments("anthropic", deltas * workloads.ARGUMENT_DELTA).events
        alone, run = race({way: (partial(way, reads, steps), 2 * steps) for way in (_alone, _as_run)}).values()
        table.add(steps, deltas, milliseconds(alone), milliseconds(run), Figure(run / alone, at_most=1.2))
    return table


def _text_of(body):
    events = (json.loads(line[6:]) for line in body.splitlines() if line.startswith("data: {"))
    return "".join(event["delta"] for event in events if event["type"] == "text-delta")


class _Page:
    """Equal to the text that it shows. `race` compares after it has stopped the clock."""

    def __init__(self, body):
        self.body = body

    def __eq__(self, text):
        return _text_of(self.body) == text


async def _waiting(reads):
    """As on a network, each read waits, so that the writer cannot sum them."""
    async for data in reads:
        await asyncio.sleep(0)
        yield data


async def _our_page(each):
    async def turn():
        yield blockfold.stream(await each.http.send(each.http.build_request("POST", URL, json=QUESTION), stream=True))

    return _Page(b"".join([data async for data in ui.vercel(Run(turn()))]).decode())


async def _pydantic_ais_page(each):
    adapter = VercelAIAdapter(Agent(each.model), VercelAIAdapter.build_run_input(json.dumps(POST).encode()))
    return _Page("".join([text async for text in adapter.encode_stream(adapter.run_stream())]))


def against_pydantic_ai():
    table = Table("`ui.vercel` over a run", "Dialect", "Reads", "blockfold", "pydantic-ai", "Share")
    for dialect in workloads.MAIN_DIALECTS:
        workload = workloads.text(dialect, 3000)
        for label, pace in (("at once", None), ("each waits", _waiting)):
            each = Contestants(workload, None, pace)
            pages = {page: (partial(page, each), workload.answer) for page in (_our_page, _pydantic_ais_page)}
            ours, theirs = race(pages, rounds=5).values()
            table.add(
                dialect, label, milliseconds(ours), milliseconds(theirs), Figure(ours / theirs, "", at_most=1 / 3)
            )
    return table


async def _bytes_of(protocol, reads, pace, is_nested):
    async def turn():
        answer = blockfold.stream(pace(replay(reads)))
        if is_nested:
            yield Message([{"type": "tool_call", "id": CALL_ID, "name": "research", "args": {}}])
        yield Tools({CALL_ID: answer}) if is_nested else answer

    return sum([len(data) async for data in protocol(Run(turn()))])


def sub_answers():
    """A sub-answer's bytes include its call, and its result, which has the text once more."""
    table = Table("A sub-answer over the same text as a step", "Protocol", "Text", "Reads at once", "Each read waits")
    protocols = {"vercel": ui.vercel, "ag_ui": partial(ui.ag_ui, thread_id="t", run_id="r"), "chunks": ui.chunks}
    for name, protocol in protocols.items():
        for size in (2000, 200_000):
            reads = blockfold.fake_stream("Low " * (size // 4), "anthropic", size=4).split(b"\n\n")
            reads = [read + b"\n\n" for read in reads]
            ratios = []
            for pace in (aiter, _waiting):
                nested, step = (asyncio.run(_bytes_of(protocol, reads, pace, is_nested)) for is_nested in (True, False))
                ratios.append(Figure(nested / step, at_most=2))
            table.add(f"`ui.{name}`", f"{size // 1000} kB", *ratios)
    return table


def _serving(protocol, steps):
    reads = workloads.arguments("anthropic", 80).events

    async def serve():
        run = Run(_turn(reads, steps))
        async for _ in protocol(run):
            pass
        return len(run.messages)

    return serve, 2 * steps


def _posting(there, back, count):
    call = {"type": "tool_call", "id": "1", "name": "look", "args": {"n": 1}}
    turn = [Message("When?", "user"), Message(["Hm.", call]), Message("Noon.", "tool", tool_call_id="1")]
    posted = there(turn * (count // len(there(turn))))

    async def read():
        return len(back(posted))

    return read, 3 * (count // len(there(turn)))


def peak(runner):
    tracemalloc.start()
    try:
        asyncio.run(runner())
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def ten_times():
    cases = [
        ("1,000 steps to `ui.vercel`", partial(_serving, ui.vercel), 1000),
        ("1,000 steps to `ui.ag_ui`", partial(_serving, partial(ui.ag_ui, thread_id="t", run_id="r")), 1000),
        ("10,000 messages to `ui.from_vercel`", partial(_posting, ui.to_vercel, ui.from_vercel), 10_000),
        ("10,000 messages to `ui.from_ag_ui`", partial(_posting, ui.to_ag_ui, ui.from_ag_ui), 10_000),
    ]
    return growth("Ten times the steps or the messages", cases)


def growth(title, cases):
    """Each case is a label, a function that makes a runner and its answer for a size, and the full size."""
    table = Table(title, "Input", "All", "Time", "Memory")
    for label, make, size in cases:
        runners = {count: make(count) for count in (size // 10, size)}
        small, large = race(runners, rounds=5).values()
        less, more = (peak(runner) for runner, _ in runners.values())
        table.add(label, milliseconds(large), Figure(large / small, at_most=12), Figure(more / less, at_most=12))
    return table
