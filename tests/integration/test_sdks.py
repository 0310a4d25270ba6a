"""Each official SDK, against a loopback server, gives the same message as the raw bytes."""

import base64
import inspect
import json
from contextlib import AsyncExitStack

import anthropic
import boto3
import botocore.config
import cohere
import ollama
import openai
import pytest
from google import genai

from blockfold import Message, ProviderError, TruncatedStreamError, normalize, stream, stream_sync, to_request
from tests import made_up
from tests.helpers import aws, aws_frame, sse
from tests.made_up.parts import TURN, Call, Code, Image, Redacted
from tests.server import RESET

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*experimental:UserWarning")
PARTS = [
    Redacted("+/+/"),
    *TURN[:2],
    Code("print(1)", "1"),
    *TURN[2:],
    Image("+/+/QQ=="),
    Call("big", {"n": 2**70, "none": None}),
]
HISTORY = [
    Message("Be brief.", "system"),
    Message(["When?", {"type": "image", "mime_type": "image/png", "base64": "+/+/"}], "user"),
]
JSON_TYPE = {"content-type": "application/json"}


def client_for(dialect, url, is_async):
    match dialect:
        case "openai-chat" | "openai-responses":
            return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=url, api_key="dummy", max_retries=0)
        case "anthropic":
            return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
                base_url=url, api_key="dummy", max_retries=0
            )
        case "ollama":
            return (ollama.AsyncClient if is_async else ollama.Client)(host=url)
        case "cohere":
            return (cohere.AsyncClientV2 if is_async else cohere.ClientV2)(api_key="dummy", base_url=url)
        case "bedrock-converse":
            keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
            return boto3.client(
                "bedrock-runtime", endpoint_url=url, config=botocore.config.Config(retries={"max_attempts": 0}), **keys
            )
    return genai.Client(api_key="dummy", http_options={"base_url": url})


async def call(client, dialect, is_async, how):
    """`how` is whole, stream or helper."""
    fields, streams = {"model": "m", **to_request(HISTORY, dialect, sdk=True)}, how != "whole"
    flag = {"stream": True} if how == "stream" else {}
    method = "stream" if how == "helper" else "create"
    if dialect.startswith("gemini") and is_async:
        client = client.aio
    match dialect:
        case "openai-chat":
            result = getattr(client.chat.completions, method)(**fields, **flag)
        case "openai-responses":
            result = getattr(client.responses, method)(**fields, **flag)
        case "anthropic":
            result = getattr(client.messages, method)(max_tokens=9, **fields, **flag)
        case "gemini":
            result = (client.models.generate_content_stream if streams else client.models.generate_content)(**fields)
        case "gemini-interactions":
            result = client.interactions.create(**fields, **flag)
        case "bedrock-converse":
            result = (client.converse_stream if streams else client.converse)(modelId=fields.pop("model"), **fields)
        case "ollama":
            result = client.chat(**fields, **flag)
        case "cohere":
            result = (client.chat_stream if streams else client.chat)(**fields)
    return await result if inspect.isawaitable(result) else result


async def read(dialect, server, is_async, how, as_objects=False):
    async with AsyncExitStack() as stack:
        client = client_for(dialect, server.url, is_async)
        if is_async and dialect.startswith("gemini"):
            stack.push_async_callback(client.aio.aclose)
        elif dialect == "bedrock-converse":
            stack.callback(client.close)
        else:
            await stack.enter_async_context(client) if is_async else stack.enter_context(client)
        source = await call(client, dialect, is_async, how)
        if how == "whole":
            return normalize(source)
        if how == "helper":
            source = await stack.enter_async_context(source) if is_async else stack.enter_context(source)
        if as_objects and dialect != "bedrock-converse":  # Hide the HTTP response, as an instrumented stream does.
            source = (event async for event in source) if is_async else (event for event in source)
        return await stream(source).collect() if is_async else stream_sync(source).collect()


CLIENTS = [
    (d, is_async) for d in made_up.DIALECTS for is_async in (False, True) if not (is_async and d == "bedrock-converse")
]
every_client = pytest.mark.parametrize(("dialect", "is_async"), CLIENTS)


def answer_for(dialect):
    # The chat helper joins no lists, and the Interactions and Ollama models drop what Google and Ollama never send.
    left_out = {
        "openai-chat": ("Redacted", "Thought", "Search", "Code", "Image"),
        "gemini-interactions": ("Search",),
        "ollama": ("Image",),
    }
    return made_up.write(dialect, [part for part in PARTS if type(part).__name__ not in left_out.get(dialect, ())])


@every_client
@pytest.mark.parametrize("as_objects", [False, True])
async def test_a_stream(server, dialect, is_async, as_objects):
    answer = answer_for(dialect)
    server.answer(*answer.reads)
    for how in ("stream", "helper") if dialect in made_up.DIALECTS[:3] else ("stream",):
        message = await read(dialect, server, is_async, how, as_objects)
        assert (message, message.warnings) == (normalize(answer.body), [])
    assert b"+/+/" in server.requests[0] or b"-_-_" in server.requests[0]


@every_client
async def test_a_whole_body(server, dialect, is_async):
    answer = answer_for(dialect)
    server.answer(json.dumps(answer.body).encode(), headers=JSON_TYPE)
    assert await read(dialect, server, is_async, "whole") == normalize(answer.body)


@every_client
@pytest.mark.parametrize("as_objects", [False, True])
async def test_an_error_mid_stream(server, dialect, is_async, as_objects):
    detail = {"message": "boom", "code": 503}
    failure = {
        "bedrock-converse": aws_frame(
            {":message-type": "exception", ":exception-type": "throttlingException"}, b'{"message":"boom"}'
        ),
        "ollama": b'{"error": "boom"}\n',
        "cohere": sse({"type": "message-end", "delta": {"finish_reason": "ERROR", "error": "boom"}}),
        "anthropic": sse({"type": "error", "error": detail}),
        "gemini-interactions": sse({"event_type": "error", "error": {"message": "boom"}}, name_key="event_type"),
    }.get(dialect, sse({"error": detail}))
    server.answer(*answer_for(dialect).reads[:-3], failure)
    with pytest.raises(ProviderError, match="boom") as caught:
        await read(dialect, server, is_async, "stream", as_objects)
    assert (caught.value.partial.text, caught.value.message) == (TURN[2].text, "boom")


@every_client
async def test_a_dropped_connection(server, dialect, is_async):
    server.answer(*answer_for(dialect).reads[:-3], 0.3, RESET)
    with pytest.raises(TruncatedStreamError) as caught:
        await read(dialect, server, is_async, "stream")
    assert (caught.value.partial.text, caught.value.__cause__ is None) == (TURN[2].text, False)


@pytest.mark.parametrize("dialect", ["gemini", "ollama", "cohere"])
async def test_an_error_status_from_an_sdk_that_asks_on_the_first_read(server, dialect):
    body = {
        "gemini": {"error": {"code": 401, "message": "No key"}},
        "ollama": {"error": "No key"},
        "cohere": {"message": "No key"},
    }
    server.answer(json.dumps(body[dialect]).encode(), status=401, headers=JSON_TYPE)
    with pytest.raises(ProviderError) as caught:
        await read(dialect, server, False, "stream")
    assert (caught.value.message, caught.value.status, caught.value.retryable) == ("No key", 401, False)


def test_boto3_invoke_model(server):
    answer, client = answer_for("anthropic"), client_for("bedrock-converse", server.url, False)
    server.answer(
        *(aws({"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}}) for event in answer.events)
    )
    streamed = stream_sync(client.invoke_model_with_response_stream(modelId="m", body=b"{}")).collect()
    server.answer(json.dumps(answer.body).encode(), headers=JSON_TYPE)
    assert streamed == normalize(client.invoke_model(modelId="m", body=b"{}")) == normalize(answer.body)
    client.close()


@pytest.mark.parametrize("dialect", made_up.DIALECTS[:3])
async def test_a_blocking_sdks_stream_is_read_in_a_thread(server, dialect):
    answer = answer_for(dialect)
    server.answer(*answer.reads)
    with client_for(dialect, server.url, False) as client:
        assert await stream(await call(client, dialect, False, "stream")).collect() == normalize(answer.body)


@pytest.mark.parametrize("dialect", made_up.DIALECTS[:3])
async def test_keep_alives_that_an_sdk_would_swallow_count_as_life(server, dialect):
    server.answer(*[b": ping\n\n", 0.1] * 15, *answer_for(dialect).reads)
    async with client_for(dialect, server.url, True) as client:
        assert (await stream(await call(client, dialect, True, "stream"), idle_timeout=1).collect()).complete
