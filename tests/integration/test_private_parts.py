"""Each private part of an SDK or an HTTP client that `_io` rests on.

Where one is missing, blockfold falls back in silence to a slower or less exact way. These tests fail instead.
"""

import inspect
from contextlib import AsyncExitStack, closing, suppress
from time import monotonic

import anthropic
import httpx
import openai
import pytest
import requests
from mistralai.client import Mistral

from blockfold._io import failures, sdks, unsent
from blockfold._io.sources import open_source
from blockfold._io.threads import _wake_reader
from tests import made_up
from tests.integration.clients import CHAT, entered
from tests.integration.test_sdks import JSON_TYPE, call, client_for
from tests.made_up.parts import Text
from tests.server import STALL

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
every_sdk_dialect = pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
sync_and_async = pytest.mark.parametrize("is_async", [False, True])


def reads_of(dialect):
    return made_up.write(dialect, [Text("At noon.")]).reads


async def open_stream(stack, server, dialect, is_async, how):
    server.answer(*reads_of(dialect))
    client = await entered(stack, client_for(dialect, server.url, is_async), is_async)
    return await entered(stack, await call(client, dialect, is_async, how), is_async)


@every_sdk_dialect
@sync_and_async
async def test_a_plain_stream_is_bypassed_until_its_iterator_is_replaced(server, dialect, is_async):
    async with AsyncExitStack() as stack:
        source = await open_stream(stack, server, dialect, is_async, "stream")
        response = sdks.response_under(source)
        assert sdks.can_be_bypassed(source, response)

        async def events():
            yield "traced"

        source._iterator = events() if is_async else iter(["traced"])  # As Sentry does.
        assert not sdks.can_be_bypassed(source, response)
        assert ([event async for event in source] if is_async else list(source)) == ["traced"]


@pytest.mark.parametrize("kind", [openai.Stream, openai.AsyncStream, anthropic.Stream, anthropic.AsyncStream])
def test_every_method_that_a_tracer_could_patch_is_known(kind):
    methods = {name for name, member in vars(kind).items() if inspect.isfunction(member) or hasattr(member, "func")}
    not_iteration = {"__init__", "__enter__", "__exit__", "__aenter__", "__aexit__", "close", "aclose", "_observer"}
    assert {"__stream__", "_iter_events"} <= methods - not_iteration <= set(sdks._ITERATION)


@sync_and_async
async def test_anthropics_stream_shows_its_own_tracing_as_an_observer(server, is_async):
    async with AsyncExitStack() as stack:
        source = await open_stream(stack, server, "anthropic", is_async, "stream")
        assert source._observer is None


@every_sdk_dialect
@sync_and_async
async def test_a_helper_reads_its_bytes_through_the_tap(server, dialect, is_async):
    async with AsyncExitStack() as stack:
        source = open_source(await open_stream(stack, server, dialect, is_async, "helper"), is_async)
        reads = [data async for data in source.reads] if is_async else list(source.reads)
        assert b"".join(reads) == b"".join(reads_of(dialect))
        assert source.progress() == sum(map(len, reads))


@sync_and_async
async def test_a_resumed_response_is_not_tapped(server, is_async):
    server.answer(*reads_of("openai-responses"))
    async with AsyncExitStack() as stack:
        client = await entered(stack, client_for("openai-responses", server.url, is_async), is_async)
        source = await entered(stack, client.responses.stream(response_id="r", starting_after=2), is_async)
        assert not sdks.can_be_tapped(source, sdks.response_under(source), is_async)


def test_mistralais_stream_is_bypassed(server):
    server.answer(*reads_of("openai-chat"))
    with Mistral(api_key="dummy", server_url=server.url) as client, client.chat.stream(**CHAT) as source:
        assert sdks.can_be_bypassed(source, sdks.response_under(source))


@every_sdk_dialect
async def test_a_manager_that_is_never_entered_holds_its_request_where_it_can_be_closed(server, dialect):
    async with client_for(dialect, server.url, True) as client:
        manager = await call(client, dialect, True, "helper")
        (request,) = filter(inspect.iscoroutine, vars(manager).values())
        unsent.abandon(manager)
        assert inspect.getcoroutinestate(request) == inspect.CORO_CLOSED


def test_an_sdk_that_fails_on_a_response_holds_it_in_a_frame(server):
    server.answer(b"{", headers=JSON_TYPE)
    with client_for("openai-chat", server.url, False) as client, pytest.raises(ValueError) as caught:
        client.chat.completions.create(**CHAT)
    assert failures._is_about_the_response(caught.value)


def assert_a_read_ends_at_once(holder, reads):
    """The server has stalled, so the read would block until the server gives up."""
    _wake_reader(holder)
    start = monotonic()
    with suppress(Exception):  # Each client has its own error for a body that is cut short.
        list(reads)
    assert monotonic() - start < 10


async def test_boto3s_socket_can_be_shut_down_through_its_raw_stream(server):
    server.answer(STALL)
    with closing(client_for("bedrock-converse", server.url, False)) as client:
        response = await call(client, "bedrock-converse", False, "stream")
        with closing(response["stream"]) as events:
            assert_a_read_ends_at_once(events, events)


def test_the_socket_of_requests_can_be_shut_down(server):
    server.answer(STALL)
    with requests.get(server.url, stream=True) as response:
        assert_a_read_ends_at_once(response, response.iter_content(None))


def test_the_socket_of_httpx_can_be_shut_down(server):
    server.answer(STALL)
    with httpx.stream("GET", server.url) as response:
        assert_a_read_ends_at_once(response, response.iter_bytes())
