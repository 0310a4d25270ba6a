"""A stream that makes its own request, and blocking sources under `stream`."""

import inspect
import sqlite3
import threading
from contextlib import asynccontextmanager, contextmanager

import anyio
import pytest

from blockfold import (
    Broadcast,
    Chunk,
    IdleTimeoutError,
    Message,
    Run,
    TruncatedStreamError,
    fake_stream,
    stream,
    stream_sync,
)
from tests.helpers import on_both_backends
from tests.runs.made_up import text

NOON = fake_stream("At noon.", "anthropic")


async def answered(log):
    log.append("sent")
    return NOON


@asynccontextmanager
async def entered(log):
    log.append("sent")
    async with anyio.create_task_group():
        yield NOON
    log.append("left")


@contextmanager
def entered_blocking(log):
    log.append("sent")
    yield iter(lambda data=[b"", NOON]: data.pop(), b"")
    log.append("left")


REQUESTS = {
    "a coroutine": answered,
    "a manager": entered,
    "a blocking manager": entered_blocking,
    "a function": lambda log: lambda: log.append("sent") or NOON,
    "a function that gives a manager": lambda log: lambda: entered(log),
}
every_request = pytest.mark.parametrize("kind", REQUESTS)


@every_request
@on_both_backends
async def test_the_first_read_makes_the_request_and_the_end_leaves_it(kind):
    log = []
    answer = stream(REQUESTS[kind](log))
    await anyio.sleep(0)
    assert log == []
    assert "".join([piece async for piece in answer.texts()]) == "At noon."
    assert log == (["sent", "left"] if "manager" in kind else ["sent"])


@every_request
@on_both_backends
async def test_a_stream_that_is_closed_unread_sends_nothing(kind):
    log = []
    await stream(REQUESTS[kind](log)).aclose()
    await Run([stream(REQUESTS[kind](log))]).aclose()
    assert log == []


@on_both_backends
async def test_stop_and_the_idle_timeout_cancel_a_request_that_waits():
    async with Broadcast(anyio.sleep_forever()) as broadcast:
        await anyio.wait_all_tasks_blocked()
    assert not (await broadcast.wait()).complete
    with pytest.raises(IdleTimeoutError):
        await stream(anyio.sleep_forever(), idle_timeout=0.01).collect()


@on_both_backends
async def test_a_response_that_comes_after_stop_is_closed():
    may_answer, closed = threading.Event(), threading.Event()

    class Response(list):
        close = closed.set

    with pytest.raises(IdleTimeoutError):
        await stream(lambda: may_answer.wait(30) and Response(), idle_timeout=0.01).collect()
    may_answer.set()
    assert await anyio.to_thread.run_sync(closed.wait, 30)


@pytest.mark.parametrize(
    ("failure", "raised"), [(ConnectionRefusedError(), TruncatedStreamError), (KeyError(), KeyError)]
)
async def test_a_failed_request_is_our_error_and_a_mistake_is_raised_as_it_is_also_at_a_runs_yield(failure, raised):
    def request():
        raise failure

    async def turn():
        with pytest.raises(raised) as caught:
            yield stream(request)
        assert failure in (caught.value, caught.value.__cause__)
        yield Message("Noon.")

    assert await Run(turn()).collect() == [Message("Noon.")]
    with pytest.raises(raised):
        stream_sync(request).collect()


def test_a_blocking_stream_refuses_an_async_request():
    with pytest.raises(TypeError, match=r"blockfold\.stream\(\)"):
        stream_sync(answered([]))


@on_both_backends
async def test_a_blocking_generator_stays_in_one_thread_of_its_own():
    threads = set()

    def model():
        database = sqlite3.connect(":memory:")  # It refuses any other thread.
        try:
            for word in ("At ", "noon."):
                threads.add(threading.get_ident())
                yield database.execute("select ?", [word]).fetchone()[0]
        finally:
            database.close()

    assert (await stream(model(), "text").collect()).text == "At noon."
    assert len(threads - {threading.get_ident()}) == 1


def test_texts_is_a_generator_that_shows_replaced_text_once_and_closes_the_stream():
    corrected = Chunk([{"type": "text", "index": 0, "text": "At noon.", "replace": True}], complete=True)
    texts = stream_sync([text("At "), corrected]).texts()
    assert inspect.isgenerator(texts) and list(texts) == ["At ", "noon."]
    log = []
    texts = stream_sync(entered_blocking(log)).texts()
    next(texts)
    texts.close()
    assert log == ["sent", "left"]


def test_partial_calls_grow_and_leave_out_the_servers():
    search = {"type": "server_tool_call", "id": "s", "name": "web_search", "args": {"query": "tide"}}
    call = {"type": "tool_call", "id": "c", "name": "tide", "args": {"port": "Saint-Malo"}}
    with stream_sync(fake_stream(Message([search, call]), "anthropic").splitlines(keepends=True)) as answer:
        seen = [(each["id"], each["args"].get("port")) for _ in answer for each in answer.partial_calls]
    assert (seen[0], seen[-1]) == (("c", None), ("c", "Saint-Malo")) and len(set(seen)) > 2


async def test_a_failure_on_leaving_the_request_is_logged_and_costs_no_answer(caplog):
    @contextmanager
    def blocking():
        yield NOON
        raise OSError("the commit failed")

    @asynccontextmanager
    async def asynchronous():
        with blocking() as data:
            yield data

    answers = [
        stream_sync(blocking()).collect(),
        await stream(blocking()).collect(),
        await stream(asynchronous()).collect(),
    ]
    assert [answer.text for answer in answers] == ["At noon."] * 3 and len(caplog.records) == 3
