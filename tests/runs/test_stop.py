"""Stop and cancellation at awkward moments. test_run.py has Stop at every await of a run."""

import threading
from itertools import count

import anyio
import pytest

from blockfold import Broadcast, IdleTimeoutError, Message, Run, stream
from blockfold._io import closing
from tests.helpers import Upstream, on_both_backends
from tests.runs.made_up import result, step, text

CALLING = Message([{"type": "tool_call", "id": "1", "name": "pay", "args": {}}])


class SlowToClose(Upstream):
    async def aclose(self):
        for _ in range(9):
            await anyio.sleep(0)
        await super().aclose()


@on_both_backends
async def test_a_reader_that_waits_between_chunks_just_ends_wherever_stop_comes():
    async def read(answer):
        async for _ in answer:
            await anyio.sleep(0)
            await anyio.sleep(0)

    for awaits in count():
        upstream = SlowToClose(*step("abc"), None)
        answer = stream(upstream)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read, answer)
            for _ in range(awaits):
                await anyio.sleep(0)
            await answer.aclose()
            assert upstream.closes == 1
        if answer.message.complete:
            break
    assert awaits > 5


@pytest.mark.parametrize("as_run", [False, True])
@on_both_backends
async def test_stop_does_not_wait_for_a_reader_that_stays_away(as_run):
    upstream, has_item, stopped = Upstream(text("a")), anyio.Event(), anyio.Event()
    source = Run([stream(upstream)]) if as_run else stream(upstream)

    async def read():
        async for _ in source:
            has_item.set()
            await stopped.wait()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        await has_item.wait()
        await source.aclose()
        assert upstream.closes == 1
        stopped.set()


@pytest.mark.parametrize("way_out", ["break", "cancel in the loop", "stop in a read", "stop in the loop", "timeout"])
@on_both_backends
async def test_a_generator_may_yield_from_inside_a_cancel_scope(way_out):
    closed = []

    async def upstream():
        try:
            with anyio.fail_after(30):
                yield text("a")
                await anyio.sleep_forever()
        finally:
            closed.append(True)

    async def read(answer):
        async with answer:
            async for _ in answer:
                if way_out == "break":
                    break
                if way_out == "cancel in the loop":
                    tasks.cancel_scope.cancel()
                if way_out.endswith("in the loop"):
                    await anyio.sleep(0.02)

    answer = stream(upstream(), idle_timeout=0.02 if way_out == "timeout" else None)
    if way_out == "timeout":
        with pytest.raises(IdleTimeoutError):
            await read(answer)
    else:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read, answer)
            await anyio.wait_all_tasks_blocked()
            if way_out.startswith("stop"):
                await answer.aclose()
    assert (closed, answer.message.text) == ([True], "a")


@pytest.mark.parametrize("wrap", [stream, Run])
@on_both_backends
async def test_a_generator_inside_a_task_group_is_left_to_a_reader_that_stays_away(wrap):
    has_item, stopped, closed = anyio.Event(), anyio.Event(), []

    async def upstream():
        try:
            async with anyio.create_task_group() as tools:
                tools.start_soon(anyio.sleep_forever)
                yield text("a")
        finally:
            closed.append(True)

    async def read():
        async for _ in source:
            has_item.set()
            await stopped.wait()

    source = wrap(upstream())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        await has_item.wait()
        await source.aclose()
        stopped.set()
    assert closed == [True]


def test_a_tool_that_outlives_stop_has_one_result_before_and_after_it_ends(monkeypatch):
    monkeypatch.setattr(closing, "CLOSE_DEADLINE", 0.26)
    may_end = threading.Event()

    async def turn():
        yield CALLING
        await anyio.to_thread.run_sync(may_end.wait)
        yield result("1", "Paid.")

    async def main():
        broadcast = Broadcast(run := Run(turn()))
        await anyio.wait_all_tasks_blocked()
        await run.aclose()
        assert [message.is_error for message in run.messages[1:]] == [True]
        may_end.set()
        await broadcast.wait()
        assert [message.text for message in run.messages[1:]] == ["Paid."]

    anyio.run(main, backend="trio")


@pytest.mark.parametrize("yields_a_stream", [False, True])
@on_both_backends
async def test_what_is_yielded_as_the_reader_is_cancelled_belongs_to_the_run(yields_a_stream):
    upstream = Upstream()

    async def turn():
        yield CALLING
        scope.cancel()
        yield stream(upstream) if yields_a_stream else result("1", "Paid.")

    with anyio.CancelScope() as scope:
        async with Run(turn()) as run:
            await run.collect()
    assert (upstream.closes, run.messages[1].is_error) == (int(yields_a_stream), yields_a_stream)
    await upstream.aclose()
