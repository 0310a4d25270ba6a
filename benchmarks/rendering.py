"""`PartialJSON` and `Broadcast`."""

import asyncio
import json
import time
from functools import partial

import jiter

import blockfold
from benchmarks import workloads
from benchmarks.report import Figure, Table, milliseconds
from benchmarks.timing import race

READERS = 1000


def _long_string(size):
    return {"content": "".join(workloads.WORDS) * (size // len(json.dumps("".join(workloads.WORDS))))}


def _small_objects(size):
    return [{"id": 100_000 + number, "name": "tide", "ok": True} for number in range(size // 44)]


async def _incremental(pieces):
    parser = blockfold.PartialJSON()
    for piece in pieces:
        parser.feed(piece)
        value = parser.value
    return value


async def _reparsing(pieces):
    text = b""
    for piece in pieces:
        text += piece.encode()
        value = jiter.from_json(text, partial_mode="trailing-strings")
    return value


def _runner(parse, value):
    return partial(parse, workloads.in_deltas(json.dumps(value))), value


def partial_json():
    table = Table("`PartialJSON`", "8-character deltas, reading the value after each", "Times", "Ratio", "Target")
    for label, make in (("One long string", _long_string), ("Many small objects", _small_objects)):
        small, large = race({size: _runner(_incremental, make(size)) for size in (10**5, 10**6)}).values()
        times = f"{milliseconds(small)}, {milliseconds(large)}"
        table.add(f"{label}: 100 KB, 1 MB", times, Figure(large / small, at_most=12), "≤ 12×")
    runners = {parse: _runner(parse, _small_objects(10**5)) for parse in (_incremental, _reparsing)}
    ours, theirs = race(runners, rounds=3).values()
    times = f"{milliseconds(ours)}, {milliseconds(theirs)}"
    table.add("100 KB of objects: blockfold, jiter", times, Figure(theirs / ours, at_least=50), "≥ 50×")
    return table


async def _fan_out(workload, interval):
    async def paced():
        for data in workload.events:
            yield data
            await asyncio.sleep(0.001)

    async def read(delay):
        await asyncio.sleep(delay)
        return blockfold.merge([chunk async for chunk in broadcast.subscribe(interval=interval)])

    start = time.process_time()
    async with blockfold.Broadcast(paced()) as broadcast:
        messages = await asyncio.gather(*(read(number / READERS) for number in range(READERS)))
    seconds = time.process_time() - start
    if broadcast.message.text != workload.answer or any(message != broadcast.message for message in messages):
        raise AssertionError("a reader got another message")
    return len(messages), seconds


def broadcast():
    table = Table("`Broadcast`", "1,000 deltas, 1 ms apart", "Readers with the same message", "CPU for each reader")
    for label, interval in (("No interval", 0), ("30 ms frames", 0.03)):
        right, seconds = asyncio.run(_fan_out(workloads.text("anthropic", 1000), interval))
        table.add(label, f"{right:,} of {READERS:,}", milliseconds(seconds / READERS))
    return table
