"""A stream that makes its own request, through each real client, against a loopback server."""

import gc
import json
import random
import socket
from contextlib import asynccontextmanager
from functools import partial

import anyio
import pytest

from blockfold import (
    BlockfoldError,
    IdleTimeoutError,
    MalformedStreamError,
    ProviderError,
    Request,
    SyncStream,
    normalize,
    stream,
    stream_sync,
)
from tests import made_up
from tests.helpers import sse
from tests.integration.clients import ASYNC, CLIENTS, with_clients
from tests.made_up.parts import Call, Text
from tests.server import STALL

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*experimental:UserWarning")
every_client = with_clients()
on_an_event_loop = with_clients(lambda name, mode: mode != "blocking")
# These give a context manager, which sends nothing until it is entered.
MANAGERS = ("stream", "helper", "raw")


@pytest.fixture(autouse=True)
def _nothing_warns_when_it_is_collected():
    gc.freeze()  # The SDKs' classes are too many to go through after each test.
    yield
    gc.collect()
    gc.unfreeze()


@asynccontextmanager
async def asking(name, mode, url, idle_timeout=None, **more):
    """Yields the stream of a request that has not been made, written as a user of that client would."""
    client = CLIENTS[name]
    async with client.method(url, mode) as method:
        request = partial(method, **client.arguments, **more)
        if not more and (mode in ASYNC or name.endswith(MANAGERS)):  # A wrong keyword would raise here.
            request = request()
        yield stream_sync(request) if mode == "blocking" else stream(request, idle_timeout=idle_timeout)


async def collect(answer):
    return answer.collect() if isinstance(answer, SyncStream) else await answer.collect()


async def until(condition):
    with anyio.fail_after(10):
        while not condition():
            await anyio.sleep(0.002)


def words(name):
    return made_up.write(CLIENTS[name].dialect, [Text("At noon.")])


def hold_back_the_headers(server, name, mode):
    if mode in ASYNC:
        server.stall_before_headers()
    else:
        server.before_headers.clear()
        server.answer(words(name).reads[0], STALL)


async def see_the_client_leave(server):
    """Nothing can interrupt a blocking client before the headers, so it leaves once they have come."""
    server.before_headers.set()
    await until(server.client_left.is_set)


@every_client
async def test_the_first_read_makes_the_request(server, name, mode):
    server.answer(*words(name).reads)
    async with asking(name, mode, server.url) as answer:
        assert server.requests == []
        message = await collect(answer)
    assert (message.text, message.finish_reason, message.warnings, len(server.requests)) == ("At noon.", "stop", [], 1)
    assert name == "litellm" or message == normalize(words(name).body)  # litellm rewrites the events.


@every_client
async def test_a_refused_request_is_a_provider_error(server, name, mode):
    bodies = {"ollama": {"error": "Slow down"}, "cohere": {"message": "Slow down"}, "boto3": {"message": "Slow down"}}
    body = json.dumps(bodies.get(name, {"error": {"message": "Slow down"}})).encode()
    server.answer(body, status=429, headers={"content-type": "application/json", "retry-after": "7"})
    async with asking(name, mode, server.url) as answer:
        with pytest.raises(ProviderError) as caught:
            await collect(answer)
    error = caught.value
    assert (error.kind, error.status, error.retryable, error.retry_after) == ("rate_limit", 429, True, 7)
    assert (error.message, error.partial.content_blocks, len(server.requests)) == ("Slow down", [], 1)
    assert (error.__cause__ is not None) == CLIENTS[name].is_sdk


@every_client
async def test_a_refused_connection_is_retryable(monkeypatch, name, mode):
    monkeypatch.setattr(random, "randint", min)  # google-genai always tries again, after up to ten seconds.
    with socket.socket() as closed:  # It is bound, so that nothing else can listen on its port.
        closed.bind(("127.0.0.1", 0))
        async with asking(name, mode, f"http://127.0.0.1:{closed.getsockname()[1]}") as answer:
            with pytest.raises(BlockfoldError, match="the request failed") as caught:
                await collect(answer)
    error = caught.value
    assert (error.retryable, isinstance(error, ProviderError), error.__cause__ is None) == (True, False, False)


@on_an_event_loop
async def test_stop_does_not_wait_for_the_headers(server, name, mode):
    hold_back_the_headers(server, name, mode)
    async with asking(name, mode, server.url) as answer:
        with anyio.fail_after(20):  # Sooner than the server gives up.
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(answer.collect)
                await until(lambda: server.requests)
                await answer.aclose()
        assert (answer.message.content_blocks, answer.message.complete) == ([], False)
        await see_the_client_leave(server)


@on_an_event_loop
async def test_the_idle_timeout_covers_the_wait_for_the_headers(server, name, mode):
    hold_back_the_headers(server, name, mode)
    async with asking(name, mode, server.url, idle_timeout=0.05) as answer:
        with pytest.raises(IdleTimeoutError) as caught:
            await answer.collect()
        assert caught.value.retryable
        if server.requests or mode not in ASYNC:  # On a slow machine, the time may be up before it has been sent.
            await see_the_client_leave(server)


@every_client
async def test_a_stream_that_is_closed_unread_sends_nothing(server, name, mode):
    async with asking(name, mode, server.url) as answer:
        answer.close() if mode == "blocking" else await answer.aclose()
        assert not (await collect(answer)).complete
    assert server.connections == 0


@with_clients(lambda name, mode: name != "litellm")  # litellm sends on any keyword that it does not know.
async def test_a_wrong_keyword_is_raised_as_it_is(server, name, mode):
    async with asking(name, mode, server.url, temperatur=1) as answer:
        with pytest.raises(Exception, match="temperatur") as caught:
            await collect(answer)
    assert type(caught.value).__name__ == ("ParamValidationError" if name == "boto3" else "TypeError")
    assert server.connections == 0


@with_clients(lambda name, mode: name == "genai")
async def test_a_wrong_setting_that_shows_at_the_first_read_is_raised_as_it_is(server, name, mode):
    async with asking(name, mode, server.url, config={"temperatur": 1}) as answer:
        with pytest.raises(ValueError, match="temperatur") as caught:
            await collect(answer)
    assert not isinstance(caught.value, BlockfoldError)


# When ollama fails, it leaves httpx's generators open, of which trio warns.
@with_clients(lambda name, mode: name in ("genai", "ollama") and mode != "trio")
async def test_a_first_event_on_which_the_sdk_fails_is_not_the_callers_mistake(server, name, mode):
    server.answer(sse({"candidates": 3}) if name == "genai" else b'{"message": 3}\n')
    async with asking(name, mode, server.url) as answer:
        with pytest.raises(MalformedStreamError) as caught:
            await collect(answer)
    assert isinstance(caught.value.__cause__, (TypeError, ValueError))


@with_clients(lambda name, mode: not CLIENTS[name].is_sdk)
async def test_a_request_is_sent_through_a_function_that_posts_it(server, name, mode):
    server.answer(*words(name).reads)
    request = Request(["When?"], model="m")
    send = request.send_sync if mode == "blocking" else request.send
    async with CLIENTS[name].method(server.url, mode) as post:
        message = await collect(send(lambda **body: post(json=body), "openai-chat", sdk=False))
    assert (message.text, json.loads(server.requests[0])["stream"]) == ("At noon.", True)


@with_clients(lambda name, mode: CLIENTS[name].is_sdk)
async def test_a_request_is_sent_through_an_sdks_method_with_no_further_arguments(server, name, mode):
    client = CLIENTS[name]
    port = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
    hour = {"type": "object", "properties": {"hour": {"type": "integer"}}, "required": ["hour"]}
    tools = [{"name": "tide", "description": "The tide.", "parameters": port}]
    request = Request(["When?"], system="Be brief.", model="m", tools=tools, schema=hour, seed=7)
    server.answer(*made_up.write(client.dialect, [Text('{"hour": 12}'), Call("tide", {"port": "Brest"})]).reads)
    async with client.method(server.url, mode) as method:
        message = await collect((request.send_sync if mode == "blocking" else request.send)(method, client.dialect))
    assert (message.text, message.complete) == ('{"hour": 12}', True)
    assert [(call["name"], call["args"]) for call in message.tool_calls] == [("tide", {"port": "Brest"})]
    (sent,) = server.requests
    assert [word for word in (b"When?", b"Be brief.", b"tide", b"port", b"hour") if word not in sent] == []
    assert client.dialect in ("gemini", "bedrock-converse") or json.loads(sent)["stream"] is True


@with_clients(lambda name, mode: name == "genai")
async def test_an_error_page_that_google_genai_wraps_is_not_quoted(server, name, mode):
    page = b"<html><p>Ask your administrator.</p></html>"
    server.answer(page, status=403, headers={"content-type": "text/html"})
    async with asking(name, mode, server.url) as answer:
        with pytest.raises(ProviderError, match="HTML or XML page") as caught:
            await collect(answer)
    assert (caught.value.body, caught.value.code, caught.value.status) == (page.decode(), None, 403)
