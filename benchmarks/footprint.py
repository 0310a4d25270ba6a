"""Memory, and the time to import."""

import asyncio
import gc
import os
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import contextmanager

import blockfold
from benchmarks import workloads
from benchmarks.report import Figure, Table, milliseconds
from benchmarks.timing import answer_of, replay

IDLE_STREAMS = 1000
IMPORT = """
import time, anyio, orjson
start = time.process_time()
import blockfold
middle = time.process_time()
blockfold.stream, blockfold.Decoder("anthropic")
print(middle - start, time.process_time() - middle)
"""


@contextmanager
def _tracing():
    gc.collect()
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


async def _stall_after(reads):
    for data in reads:
        yield data
    await asyncio.Event().wait()


async def _held_by(read, reads):
    """Bytes for each task that waits in the middle of an answer."""
    with _tracing():
        tasks = [asyncio.create_task(read(_stall_after(reads))) for _ in range(IDLE_STREAMS)]
        await asyncio.sleep(0.1)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    if any(task.done() for task in tasks):
        raise AssertionError("a stream that should be idle has ended")
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    return held / IDLE_STREAMS


async def _idle(dialect):
    async def bare(source):
        async for _ in source:
            pass

    async def ours(source):
        await blockfold.stream(source, idle_timeout=600).collect()

    reads = workloads.text(dialect, 100).events[:18]  # The most deltas that a block holds unjoined.
    await _held_by(ours, reads)  # The dialects load on first use.
    return await _held_by(ours, reads) - await _held_by(bare, reads)


async def _peak(workload):
    """The most that reading ever held, over what the message alone holds."""
    reads = workload.reads(16384)
    with _tracing():
        message = await blockfold.stream(replay(reads)).collect()
        await asyncio.sleep(0)
        gc.collect()
        final, peak = tracemalloc.get_traced_memory()
    if answer_of(message, workload.kind) != workload.answer:
        raise AssertionError("blockfold got the wrong answer")
    return peak / final


def memory():
    columns = "Idle stream (target ≤ 10 KB)", "Peak on 200,000 text deltas (≤ 5×)", "Peak on 1 MB of arguments (≤ 5×)"
    table = Table("Memory", "Dialect", *columns)
    for dialect in workloads.BUILDERS:
        idle = Figure(asyncio.run(_idle(dialect)) / 1000, " KB", at_most=10)
        text = Figure(asyncio.run(_peak(workloads.text(dialect, 200_000))), at_most=5)
        arguments = "calls arrive whole"
        if dialect not in workloads.WHOLE_CALLS_ONLY:
            arguments = Figure(asyncio.run(_peak(workloads.arguments(dialect, 10**6))), at_most=5)
        table.add(dialect, idle, text, arguments)
    return table


def import_time():
    table = Table("Import", "`import blockfold` (target ≤ 25 ms)", "Loading the reader and the dialects, on first use")
    with tempfile.TemporaryDirectory() as bytecode:  # An installed package has its bytecode.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        runs = [subprocess.check_output([sys.executable, "-c", IMPORT], env=env).split() for _ in range(15)]
    imported, first_use = (min(map(float, times)) for times in zip(*runs, strict=True))
    table.add(milliseconds(imported, at_most=25), milliseconds(first_use))
    return table
