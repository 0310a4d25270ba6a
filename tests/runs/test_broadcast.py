import tracemalloc
from itertools import pairwise

import anyio
import pytest
import trio.testing

import blockfold
from blockfold import Broadcast, ProviderError, frames, merge
from tests import made_up
from tests.helpers import DEMO, DONE, Upstream, chat, on_both_backends, replay, sse, text_stream, whole
from tests.made_up.parts import TURN

A, B = sse(chat(content="a")), sse(chat(content="b"))


async def everything(chunks):
    return [chunk async for chunk in chunks]


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
@on_both_backends
async def test_every_cursor_resumes_with_exactly_what_was_missed(dialect):
    reads = made_up.write(dialect, TURN, wild=True).reads
    broadcast = Broadcast(replay(reads, pause=0.001))
    reader, total, stops = broadcast.subscribe(), blockfold.Chunk(), []
    async for chunk in reader:
        total += chunk
        stops.append((total, reader.cursor))
    assert total == sum(whole(*reads).chunks)
    for so_far, cursor in stops[:-1]:
        (missed,) = await everything(broadcast.subscribe(str(cursor)))
        assert so_far + missed == total
    assert await everything(broadcast.subscribe(reader.cursor)) == []


@on_both_backends
async def test_many_readers_at_any_pace_end_with_the_same_message():
    broadcast, messages = Broadcast(replay(DEMO.splitlines(keepends=True), pause=0)), []

    async def read(delay):
        await anyio.sleep(delay)
        messages.append(merge(await everything(broadcast.subscribe(interval=delay))))

    async with anyio.create_task_group() as tasks:
        for number in range(50):
            tasks.start_soon(read, number / 1000)
    assert messages == [await broadcast.wait()] * 50 == [whole(DEMO).message] * 50


def test_frames_keep_their_interval_and_a_stall_holds_nothing_back():
    async def source():
        for _ in range(10):
            yield A
            await anyio.sleep(0.3)
        await anyio.sleep(60)
        yield DONE

    async def main():
        return [(round(anyio.current_time(), 3), chunk.text) async for chunk in frames(source(), 1)]

    got = trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    assert got == [(0, "a"), (1, "aaa"), (2, "aaa"), (3, "aaa"), (63, "")]
    assert all(later - earlier >= 1 for (earlier, _), (later, _) in pairwise(got))


@on_both_backends
async def test_every_reader_gets_the_chunks_and_then_the_error():
    broadcast = Broadcast([A, sse({"error": "boom"})])
    for reader in (broadcast.subscribe(), broadcast.subscribe(interval=0.01)):
        assert (await anext(reader)).text == "a"
        with pytest.raises(ProviderError) as caught:
            await everything(reader)
        assert caught.value.partial == broadcast.message
    with pytest.raises(ProviderError):
        await broadcast.wait()


@on_both_backends
async def test_a_reader_may_leave_but_stop_closes_the_upstream():
    source = Upstream(A)
    broadcast = Broadcast(source)
    with anyio.move_on_after(0.02):
        async with broadcast.subscribe() as leaving:
            await everything(leaving)
    source.send(B)
    await anyio.wait_all_tasks_blocked()
    assert source.closes == 0
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(broadcast.stop)
        chunks = await everything(broadcast.subscribe())
    assert (merge(chunks), source.closes) == (await broadcast.stop(), 1)
    assert (broadcast.message.text, broadcast.message.complete) == ("ab", False)


@on_both_backends
async def test_stop_works_before_the_first_read():
    source = Upstream(A)
    assert ((await Broadcast(source).stop()).text, source.closes) == ("", 1)


@on_both_backends
async def test_leaving_frames_closes_the_source():
    left, cancelled = Upstream(A), Upstream(A)
    async with frames(left) as batches:
        await anext(batches)
    with anyio.move_on_after(0.02):
        await everything(frames(cancelled))
    assert (left.closes, cancelled.closes) == (1, 1)


@pytest.mark.parametrize("cursor", ["abc", -1, 10**9])
async def test_a_cursor_that_was_never_given_out_is_refused(cursor):
    async with Broadcast(text_stream("a")) as broadcast:
        with pytest.raises(ValueError, match="cursor"):
            broadcast.subscribe(cursor)


async def test_a_reader_that_is_behind_costs_no_memory_for_each_chunk():
    whole(A, DONE)
    tracemalloc.start()
    try:
        broadcast = Broadcast([A] * 20_000 + [DONE])
        behind = broadcast.subscribe()
        await broadcast.wait()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 20_000 * 15  # One object for each chunk would be over 50 bytes.
    assert len((await anext(behind)).text) == 20_000


@pytest.mark.parametrize("ending", [b"", sse(chat("stop")) + DONE])
@on_both_backends
async def test_stop_keeps_what_the_decoder_was_holding_back(ending):
    broadcast = Broadcast(Upstream(sse(chat(content="a [1]") | {"citations": ["https://a.example"]}) + ending))
    await anext(broadcast.subscribe())
    message = await broadcast.stop()
    assert (message.content_blocks[0]["annotations"][0]["url"], message.complete) == ("https://a.example", bool(ending))
