import asyncio
import gc
import io
import json
import tracemalloc
from contextlib import nullcontext, suppress
from unittest import mock

import anyio
import pytest

import blockfold
from blockfold import Chunk, IdleTimeoutError, ProviderError, TruncatedStreamError, stream, stream_sync
from tests.helpers import DEMO, DEMO_BODY, DONE, Upstream, chat, cut, on_both_backends, replay, sse, text_stream, whole

EXPECTED = blockfold.normalize(DEMO_BODY)
SOURCES = {
    "bytes": lambda: DEMO,
    "byte pieces": lambda: iter(cut(bytearray(DEMO), 7)),
    "text pieces": lambda: cut(DEMO.decode(), 7),
    "events": lambda: [json.loads(line[6:]) for line in DEMO.splitlines() if line.startswith(b"data")],
    "chunks": lambda: whole(DEMO).chunks,
    "binary file": lambda: io.BytesIO(DEMO),
    "text file": lambda: io.StringIO(DEMO.decode()),
    "whole body": lambda: DEMO_BODY,
}
A, B = sse(chat(content="a")), sse(chat(content="b"))


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
@on_both_backends
async def test_every_kind_of_source_gives_the_message(make):
    assert blockfold.merge([chunk async for chunk in stream(make())]) == EXPECTED
    assert await stream(make()).collect() == stream_sync(make()).collect() == EXPECTED


def test_what_is_no_source_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"blockfold\.stream\(\)"):
        stream_sync(replay([]))
    with pytest.raises(TypeError, match="cannot stream from a NoneType"):
        stream_sync(nullcontext()).collect()
    with pytest.raises(TypeError, match="not int"):
        stream_sync([1]).collect()


def test_chunks_that_never_complete_are_a_truncated_stream():
    with pytest.raises(TruncatedStreamError) as caught:
        stream_sync([Chunk([{"type": "text", "text": "a", "index": 0}])]).collect()
    assert caught.value.partial.text == "a"


@on_both_backends
async def test_the_message_and_arguments_are_there_at_any_time():
    seen = []
    async with stream(DEMO.splitlines(keepends=True)) as live:
        async for chunk in live:
            seen += [
                live.partial_args(b["index"]).get("title")
                for b in chunk.content_blocks
                if b["type"] == "tool_call_chunk"
            ]
            assert EXPECTED.text.startswith(live.message.text)
    assert seen[:4] == [None, None, "Walk to t", "Walk to the Grand B"]


@pytest.mark.parametrize(
    ("ending", "error"),
    [(None, TruncatedStreamError), (OSError("reset"), TruncatedStreamError), (sse({"error": "boom"}), ProviderError)],
)
@on_both_backends
async def test_a_failure_closes_the_source_once_and_stays(ending, error):
    source = Upstream(A, ending)
    live = stream(source)
    for _ in range(2):
        with pytest.raises(error) as caught:
            await live.collect()
        assert (caught.value.partial.text, source.closes) == ("a", 1)
    assert caught.value.__cause__ is (ending if isinstance(ending, Exception) else None)
    await live.aclose()
    assert source.closes == 1


@pytest.mark.parametrize("ending", [[None], [OSError("reset")], []], ids=["closed", "reset", "left open"])
@on_both_backends
async def test_whatever_follows_the_end_marker_the_answer_is_complete(ending):
    source = Upstream(A, DONE, *ending)
    live = stream(source, idle_timeout=0.05)
    message = await live.collect()
    assert (message.complete, message.warnings, source.closes, [chunk async for chunk in live]) == (True, [], 1, [])


async def test_a_body_that_stays_open_after_the_end_marker_does_not_hang(monkeypatch):
    monkeypatch.setattr("blockfold._io.asynchronous.GRACE", 0.01)
    assert (await asyncio.wait_for(stream(Upstream(A, DONE)).collect(), 30)).complete


@on_both_backends
async def test_a_stall_times_out():
    source = Upstream(A)
    with pytest.raises(IdleTimeoutError) as caught:
        await stream(source, idle_timeout=0.02).collect()
    await anyio.sleep(0.01)  # No cancellation is left behind.
    assert (caught.value.partial.text, caught.value.retryable, source.closes) == ("a", True, 1)


@on_both_backends
async def test_keep_alives_count_as_life_and_a_slow_consumer_is_no_stall():
    live = stream(replay([A, *[b": ping\n\n"] * 40, B, DONE], pause=0.01), idle_timeout=0.3)
    await anext(live)
    await anyio.sleep(0.4)
    assert (await live.collect()).text == "ab"


@on_both_backends
async def test_leaving_early_closes_the_source_once():
    for leave in ("break", "raise", "unread"):
        source = Upstream(A, B)
        with suppress(ZeroDivisionError):
            async with stream(source) as live:
                if leave != "unread":
                    async for _ in live:
                        if leave == "break":
                            break
                        raise ZeroDivisionError
        assert (source.closes, live.message.text, live.message.complete) == (1, "" if leave == "unread" else "a", False)


@on_both_backends
async def test_a_second_loop_goes_on_where_the_first_left_off():
    async with stream(text_stream("a", "b", "c")) as live:
        async for _ in live:
            break
        assert "".join([chunk.text async for chunk in live]) == "bc"


async def test_a_stream_that_is_dropped_after_a_break_closes_its_source():
    source = Upstream(A, B)
    async for _ in stream(source):
        break
    for _ in range(20):
        await asyncio.sleep(0)
    assert source.closes == 1


@on_both_backends
async def test_a_second_reader_is_refused_and_aclose_ends_the_first():
    source = Upstream(A)
    live = stream(source)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(live.collect)
        await anyio.wait_all_tasks_blocked()
        with pytest.raises(RuntimeError, match="Broadcast"):
            await live.collect()
        await live.aclose()
        assert source.closes == 1
    assert (live.message.text, live.message.complete) == ("a", False)


@pytest.mark.parametrize("idle_timeout", [None, 30])
@on_both_backends
async def test_a_cancel_scope_at_every_await(idle_timeout):
    for steps in range(25):
        source = Upstream(*text_stream("a", "b", "c"), None)
        live = stream(source, idle_timeout=idle_timeout)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(live.collect)
            for _ in range(steps):
                await anyio.sleep(0)
            tasks.cancel_scope.cancel()
        assert source.closes == 1
        assert "abc".startswith(live.message.text)
    assert live.message.complete


@pytest.mark.parametrize("idle_timeout", [None, 30])
async def test_task_cancel_at_every_await(idle_timeout):
    for steps in range(1, 25):
        source = Upstream(*text_stream("a", "b", "c"), None)
        live = stream(source, idle_timeout=idle_timeout)
        task = asyncio.create_task(live.collect())
        for _ in range(steps):
            await asyncio.sleep(0)
        was_running = task.cancel()
        await asyncio.wait([task])
        assert (task.cancelled(), source.closes, asyncio.all_tasks()) == (was_running, 1, {asyncio.current_task()})
    assert live.message.complete


@on_both_backends
async def test_reading_on_after_a_cancelled_read_is_no_clean_end():
    live = stream(Upstream(A))
    with anyio.move_on_after(0.02):
        await live.collect()
    with pytest.raises(TruncatedStreamError):
        await live.collect()


@pytest.mark.parametrize("reads", [[A] * 2000, [A * 2000], [b":\n\n"] * 2000], ids=["events", "one read", "comments"])
@on_both_backends
async def test_a_source_that_never_waits_lets_other_tasks_run(reads):
    turns = []

    async def count():
        while True:
            turns.append(await anyio.sleep(0))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(count)
        await stream([A, *reads, DONE]).collect()
        tasks.cancel_scope.cancel()
    assert len(turns) >= 10


def test_the_blocking_stream_closes_its_source_and_keeps_its_error():
    file = io.BytesIO(A)
    live = stream_sync(file)
    for _ in range(2):
        with pytest.raises(TruncatedStreamError):
            live.collect()
    assert (file.closed, live.message.text) == (True, "a")
    with stream_sync(unread := io.BytesIO(A)):
        pass
    assert unread.closed


async def test_a_thousand_streams_stay_apart_and_leave_nothing_behind():
    async def one(number):
        reads = text_stream(*f"{number:06}")
        try:
            return (
                await stream(replay(reads[:3] if number % 10 == 0 else reads, pause=0), idle_timeout=60).collect()
            ).text
        except TruncatedStreamError as error:
            return error.partial.text

    async def thousand():
        texts = await asyncio.gather(*map(one, range(1000)))
        assert texts == [f"{number:06}"[: 3 if number % 10 == 0 else 6] for number in range(1000)]
        del texts
        await asyncio.sleep(0.01)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = await thousand()
        assert await thousand() - before < 200_000  # Keeping the streams would take megabytes.
    finally:
        tracemalloc.stop()
    assert asyncio.all_tasks() == {asyncio.current_task()}


def test_keep_alives_after_the_end_marker_do_not_hold_a_blocking_stream(monkeypatch):
    monkeypatch.setattr("blockfold._io.blocking.GRACE", -1)
    reads = iter([A, DONE, *[b": ping\n\n"] * 9])
    assert stream_sync(reads).collect().complete
    assert list(reads)


@on_both_backends
async def test_an_sdks_next_request_lifts_the_wait_for_the_body_to_end():
    def completed(status):
        return {"event_type": "interaction.completed", "interaction": {"id": "a", "status": status}}

    async def two_requests():
        yield completed("requires_continuation")
        await anyio.sleep(0.3)
        yield completed("completed")

    with mock.patch("blockfold._io.asynchronous.GRACE", 0.1):
        assert (await stream(two_requests()).collect()).finish_reason == "stop"


def test_a_path_is_refused_with_advice(tmp_path):
    with pytest.raises(TypeError, match="open it"):
        stream_sync(tmp_path)
