"""The real HTTP libraries, against a loopback server."""

import asyncio
import gzip
import threading
import urllib.request
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial

import aiohttp
import anyio
import httpx
import httpx2
import pytest
import requests

from blockfold import (
    IdleTimeoutError,
    MalformedStreamError,
    ProviderError,
    TruncatedStreamError,
    normalize,
    stream,
    stream_sync,
)
from tests import made_up
from tests.helpers import DEMO, DEMO_BODY, DONE, chat, cut, on_both_backends, sse
from tests.made_up.parts import Text
from tests.server import RESET, STALL

A = sse(chat(content="a"))
EXPECTED = normalize(DEMO_BODY)


class Blocking:
    """A SyncStream behind the async stream's methods."""

    def __init__(self, response):
        self.stream = stream_sync(response)

    async def collect(self):
        return self.stream.collect()

    async def __anext__(self):
        return next(self.stream)

    async def aclose(self):
        self.stream.close()


@asynccontextmanager
async def connected(name, url):
    """Yields a function that makes a request through one connection pool."""
    library = httpx2 if name.startswith("httpx2") else httpx
    if name == "aiohttp":
        async with aiohttp.ClientSession() as session:

            async def ask():
                return stream(await session.get(url))

            yield ask
    elif name.endswith("async"):
        async with library.AsyncClient() as client:

            async def ask(**options):
                return stream(await client.send(client.build_request("GET", url), stream=True), **options)

            yield ask
    else:
        with requests.Session() if name == "requests" else library.Client() as client:

            async def ask():
                if name == "requests":
                    return Blocking(client.get(url, stream=True, timeout=10))
                return Blocking(client.send(client.build_request("GET", url), stream=True))

            yield ask


@pytest.fixture(params=["httpx async", "httpx2 async", "aiohttp", "httpx", "httpx2", "requests"])
async def ask(request, server):
    async with connected(request.param, server.url) as function:
        yield function


async def test_a_finished_stream_gives_its_connection_back(ask, server):
    server.answer(*cut(DEMO, 999))
    assert [await (await ask()).collect() for _ in range(3)] == [EXPECTED] * 3
    assert server.connections == 1


@pytest.mark.parametrize("chunked", [True, False])
async def test_a_chunk_comes_before_the_body_ends(ask, server, chunked):
    seen = threading.Event()
    server.answer(A, seen, DONE, chunked=chunked)
    live = await ask()
    assert (await anext(live)).text == "a"
    seen.set()
    assert (await live.collect()).complete


async def test_a_compressed_body_is_decoded_by_the_client(ask, server):
    server.answer(gzip.compress(DEMO), headers={"content-encoding": "gzip"}, chunked=False)
    assert await (await ask()).collect() == EXPECTED


@pytest.mark.parametrize(
    ("status", "body", "words", "retryable"),
    [
        (429, b'{"error": {"message": "Slow down", "code": "rate_limit"}}', "Slow down (HTTP 429, rate_limit)", True),
        (401, b"Unauthorized", "Unauthorized (HTTP 401)", False),
        (502, b"<html>Bad gateway</html>", "HTML", True),
    ],
)
async def test_an_error_status_is_a_provider_error(ask, server, status, body, words, retryable):
    server.answer(body, status=status, headers={"retry-after": "7"})
    with pytest.raises(ProviderError) as caught:
        await (await ask()).collect()
    error = caught.value
    assert (error.status, error.retryable, error.retry_after, error.partial.content_blocks) == (
        status,
        retryable,
        7,
        [],
    )
    assert words in str(error)


async def test_a_page_with_status_200_is_named(ask, server):
    server.answer(b"<!doctype html><p>Sign in</p>")
    with pytest.raises(MalformedStreamError, match="HTML"):
        await (await ask()).collect()


async def test_a_reset_truncates_the_answer_unless_it_had_ended(ask, server):
    for rest in (A[:20], DONE):
        seen = threading.Event()
        server.answer(A + rest, seen, RESET)
        live = await ask()
        await anext(live)
        seen.set()
        if rest == DONE:
            assert (await live.collect()).complete
            continue
        with pytest.raises(TruncatedStreamError) as caught:
            await live.collect()
        assert (caught.value.partial.text, caught.value.__cause__ is None) == ("a", False)


async def test_closing_early_drops_the_connection(ask, server):
    server.answer(A, STALL)
    live = await ask()
    await anext(live)
    await live.aclose()
    assert await asyncio.to_thread(server.client_left.wait, 10)


@pytest.mark.parametrize("client", ["httpx async", "httpx2 async"])
@pytest.mark.parametrize("fault", ["reset", "stall", "cancel", "break", "raise", "two readers"])
@on_both_backends
async def test_after_any_fault_on_a_real_socket_the_connection_is_closed_and_the_message_kept(server, client, fault):
    server.answer(A + A[:9], *([0.1, RESET] if fault == "reset" else [STALL]))
    expected = {
        "reset": TruncatedStreamError,
        "stall": IdleTimeoutError,
        "raise": ZeroDivisionError,
        "two readers": RuntimeError,
    }
    async with connected(client, server.url) as ask:
        with pytest.raises(expected[fault]) if fault in expected else nullcontext(), anyio.CancelScope() as scope:
            async with await ask(idle_timeout=0.3 if fault == "stall" else None) as live:
                async for _ in live:
                    if fault == "cancel":
                        scope.deadline = anyio.current_time() + 0.02
                    elif fault == "break":
                        break
                    elif fault == "raise":
                        raise ZeroDivisionError
                    elif fault == "two readers":
                        await read_twice(live)
        assert (live.message.text, live.message.complete) == ("a", False)
        assert fault == "reset" or await anyio.to_thread.run_sync(server.client_left.wait, 10)


async def read_twice(live):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(live.collect)
        await anyio.sleep(0.02)
        with pytest.raises(RuntimeError) as caught:
            await anext(live)
        await live.aclose()
    raise caught.value


async def test_a_thousand_connections_with_a_tenth_reset():
    async def serve(reader, writer):
        number = int((await reader.readuntil(b"\r\n\r\n")).split()[1][1:])
        body = sse(*(chat(content=digit) for digit in f"{number:06}")) + DONE
        writer.write(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: %d\r\n\r\n" % len(body))
        writer.write(body[: len(body) // 2] if number % 10 == 0 else body)
        await writer.drain()
        writer.close()

    async def one(number):
        with suppress(TruncatedStreamError):
            return (await stream(await session.get(f"http://127.0.0.1:{port}/{number}")).collect()).text

    async with (
        await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024) as listener,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        port = listener.sockets[0].getsockname()[1]
        texts = await asyncio.wait_for(asyncio.gather(*map(one, range(1000))), 60)
    assert texts == [f"{number:06}" if number % 10 else None for number in range(1000)]


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_lines_and_responses_that_were_read_already_work_too(server, library):
    server.answer(DEMO)
    async with library.AsyncClient() as client:
        async with client.stream("GET", server.url) as response:
            assert await stream(response.aiter_lines()).collect() == EXPECTED
        assert await stream(await client.get(server.url)).collect() == EXPECTED
    with library.stream("GET", server.url) as response:
        assert stream_sync(response.iter_lines()).collect() == EXPECTED


@pytest.mark.parametrize("library", [httpx, httpx2, requests])
@on_both_backends
async def test_a_blocking_response_is_read_in_a_thread_and_can_be_interrupted(server, library):
    server.answer_in_turn([DEMO], [A, STALL])
    get = partial(requests.get, stream=True, timeout=30) if library is requests else partial(library.stream, "GET")
    with get(server.url) as response:
        assert await stream(response).collect() == EXPECTED
    with get(server.url) as response:
        with pytest.raises(IdleTimeoutError):
            await stream(response, idle_timeout=0.1).collect()
        assert await anyio.to_thread.run_sync(server.client_left.wait, 10)


async def test_a_second_response_in_one_body_raises_with_the_first(ask, server):
    first, second = (made_up.write("anthropic", [Text(text)]) for text in ("One.", "Two."))
    server.answer(*first.reads, *(read.replace(first.body["id"].encode(), b"another") for read in second.reads))
    with pytest.raises(MalformedStreamError, match="second") as caught:
        await (await ask()).collect()
    assert caught.value.partial.text == "One."


def test_requests_lines_and_urllib_work_too(server):
    server.answer(DEMO)
    with requests.get(server.url, stream=True, timeout=10) as response:
        assert stream_sync(response.iter_lines()).collect() == EXPECTED
    assert stream_sync(requests.get(server.url, timeout=10)).collect() == EXPECTED
    assert stream_sync(urllib.request.urlopen(server.url, timeout=10)).collect() == EXPECTED


def test_a_response_that_was_closed_unread_is_the_callers_mistake(server):
    server.answer(DEMO)
    with httpx.stream("GET", server.url) as response:
        pass
    with pytest.raises(ValueError, match="closed"):
        stream_sync(response)


def test_a_redirect_is_named(server):
    server.answer(status=307, headers={"location": "/elsewhere"})
    with httpx.stream("GET", server.url) as response, pytest.raises(ProviderError, match="redirect"):
        stream_sync(response).collect()
