"""Each real client's streaming methods as a table, with dummy keys and no retries."""

import ssl
from collections.abc import Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from inspect import signature
from operator import attrgetter
from typing import NamedTuple

import aiohttp
import anyio
import httpx
import httpx2
import pytest
import requests
from google import genai
from mistralai.client import Mistral

from tests.integration.test_sdks import client_for

# A blocking client is read by `stream_sync`, or by `stream` in a thread.
ASYNC = ("asyncio", "trio")
BLOCKING = ("blocking", "asyncio thread", "trio thread")


async def entered(stack, client, is_async):
    return await stack.enter_async_context(client) if is_async else stack.enter_context(client)


def from_httpx(library, in_two_steps=False):
    async def connect(stack, url, is_async):
        client = await entered(stack, library.AsyncClient() if is_async else library.Client(), is_async)
        if in_two_steps:
            return lambda json, **options: client.send(
                client.build_request("POST", url, json=json), stream=True, **options
            )
        return partial(client.stream, "POST", url)

    return connect


async def from_aiohttp(stack, url, is_async):
    return partial((await stack.enter_async_context(aiohttp.ClientSession())).post, url)


async def from_requests(stack, url, is_async):
    return partial(stack.enter_context(requests.Session()).post, url, stream=True, timeout=30)


def from_sdk(dialect, path):
    async def connect(stack, url, is_async):
        client = client_for(dialect, url, is_async)
        if dialect == "bedrock-converse":
            stack.callback(client.close)
        elif dialect.startswith("gemini"):
            stack.enter_context(client)
            client = await stack.enter_async_context(client.aio) if is_async else client
        else:
            await entered(stack, client, is_async)
        return attrgetter(path)(client)

    return connect


async def from_genai_over_httpx(stack, url, is_async):
    options = {"base_url": url, "httpx_async_client": await stack.enter_async_context(httpx.AsyncClient())}
    client = stack.enter_context(genai.Client(api_key="dummy", http_options=options))
    return (await stack.enter_async_context(client.aio)).models.generate_content_stream


async def from_mistral(stack, url, is_async):
    client = stack.enter_context(await stack.enter_async_context(Mistral(api_key="dummy", server_url=url)))
    return client.chat.stream_async if is_async else client.chat.stream


async def from_litellm(stack, url, is_async):
    import litellm  # It takes seconds.

    # litellm would keep a client of its own open until the process ends.
    client = await entered(stack, client_for("openai-chat", url, is_async), is_async)
    options = {"api_base": url, "api_key": "dummy", "max_retries": 0, "custom_llm_provider": "openai"}
    return partial(litellm.acompletion if is_async else litellm.completion, client=client, **options)


class Client(NamedTuple):
    """One way to ask for a stream."""

    dialect: str
    connect: Callable  # Gives the method.
    arguments: dict
    modes: tuple = (*ASYNC, *BLOCKING)
    is_sdk: bool = True

    @asynccontextmanager
    async def method(self, url, mode):
        async with AsyncExitStack() as stack:
            yield await self.connect(stack, url, mode in ASYNC)


def http(connect, modes=(*ASYNC, *BLOCKING)):
    return Client("openai-chat", connect, {"json": CHAT}, modes, is_sdk=False)


def sdk(dialect, path, arguments, modes=(*ASYNC, *BLOCKING[:2])):
    return Client(dialect, from_sdk(dialect, path), arguments, modes)


CHAT = {"model": "m", "messages": [{"role": "user", "content": "When?"}]}
INPUT = {"model": "m", "input": "When?"}
CONTENTS = {"model": "m", "contents": "When?"}
MESSAGES = CHAT | {"max_tokens": 9}
CONVERSE = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "When?"}]}]}
STREAM = {"stream": True}
NO_TRIO = ("asyncio", *BLOCKING[:2])
CLIENTS = {
    "httpx stream": http(from_httpx(httpx)),
    "httpx send": http(from_httpx(httpx, in_two_steps=True)),
    "httpx2 stream": http(from_httpx(httpx2)),
    "aiohttp": http(from_aiohttp, ("asyncio",)),
    "requests": http(from_requests, BLOCKING),
    "chat create": sdk("openai-chat", "chat.completions.create", CHAT | STREAM),
    "chat helper": sdk("openai-chat", "chat.completions.stream", CHAT),
    "chat raw": sdk("openai-chat", "chat.completions.with_streaming_response.create", CHAT | STREAM),
    "responses create": sdk("openai-responses", "responses.create", INPUT | STREAM),
    "responses helper": sdk("openai-responses", "responses.stream", INPUT),
    "responses raw": sdk("openai-responses", "responses.with_streaming_response.create", INPUT | STREAM),
    "anthropic create": sdk("anthropic", "messages.create", MESSAGES | STREAM),
    "anthropic helper": sdk("anthropic", "messages.stream", MESSAGES),
    # google-genai sends through aiohttp by default, and litellm calls asyncio itself.
    "genai": sdk("gemini", "models.generate_content_stream", CONTENTS, NO_TRIO),
    "genai over httpx": Client("gemini", from_genai_over_httpx, CONTENTS, ASYNC),
    "litellm": Client("openai-chat", from_litellm, CHAT | STREAM, NO_TRIO),
    "boto3": sdk("bedrock-converse", "converse_stream", CONVERSE, BLOCKING),
    "ollama": sdk("ollama", "chat", CHAT | STREAM),
    "cohere": sdk("cohere", "chat_stream", CHAT),
    "mistral": Client("openai-chat", from_mistral, CHAT, NO_TRIO),  # It calls asyncio.to_thread.
}


def with_clients(wanted=lambda name, mode: True):
    """Run an async test, with a deadline, for each `name` in the table and each `mode` that the client has."""
    cases = [(name, mode) for name, client in CLIENTS.items() for mode in client.modes if wanted(name, mode)]

    def decorate(test):
        def run(**arguments):
            async def bounded():
                with anyio.fail_after(60):
                    await test(**arguments)

            with pytest.MonkeyPatch.context() as patch:
                # No test speaks TLS, and loading the certificates for each new client would take most of the time.
                patch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
                anyio.run(bounded, backend="trio" if "trio" in arguments["mode"] else "asyncio")

        run.__signature__ = signature(test)
        return pytest.mark.parametrize(("name", "mode"), cases)(run)

    return decorate
