"""CPU time in interleaved rounds, with every answer checked."""

import asyncio
import gc
import time
from contextlib import nullcontext

import blockfold

ROUNDS = 9


async def replay(reads):
    for data in reads:
        yield data


def answer_of(message, kind):
    return message.tool_calls[0]["args"] if kind == "args" else message.text


async def with_blockfold(source, kind, **options):
    """Bytes in, every chunk iterated, message out."""
    async with blockfold.stream(source, **options) as stream:
        async for _ in stream:
            pass
    return answer_of(stream.message, kind)


def race(runners, rounds=ROUNDS, run=lambda main: asyncio.run(main()), around=nullcontext):
    """The least CPU seconds of each runner, given as {name: (coroutine function, right answer)}.

    Each round runs them all in turn, so that a change in the machine's speed meets them alike. `around(name)` is
    entered for each, outside the time.
    """
    best = dict.fromkeys(runners, float("inf"))

    async def main():
        gc.freeze()  # The peers' many objects would slow every collection.
        for _ in range(rounds):
            for name, (runner, expected) in runners.items():
                gc.collect()
                with around(name):
                    start = time.process_time()
                    answer = await runner()
                    best[name] = min(best[name], time.process_time() - start)
                if answer != expected:
                    raise AssertionError(f"{name} got the wrong answer")
                del answer

    run(main)
    return best
