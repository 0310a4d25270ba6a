"""Whole requests against the official SDKs: their types, and their clients over a mock transport."""

import json

import anthropic
import boto3
import cohere
import httpx
import httpx2
import ollama
import openai
import pydantic
import pytest
from google import genai
from google.genai import interactions

from blockfold import Request
from tests.integration.corpus import CORPUS, needs_corpus
from tests.integration.sdk_types import faults
from tests.requests.whole import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    COHERE,
    FULL,
    GEMINI,
    HISTORIES,
    INTERACTIONS,
    OLLAMA,
    RESPONSES,
    SERVED,
    TARGETS,
    TIDE,
    asked,
    posted,
)

URL = "http://mock.invalid"


class Port(pydantic.BaseModel):
    """A port, and those near it."""

    name: str = pydantic.Field(min_length=1)
    near: list["Port"] = []


class Caught(BaseException):
    """Carries what an SDK was about to send past its retries."""


def catch(request, **_):
    raise Caught(json.loads(request.body if hasattr(request, "body") else request.read()))


def mocked(library):
    return library.Client(transport=library.MockTransport(catch))


def google():
    options = {"base_url": URL, "httpx_client": mocked(httpx)}
    return genai.Client(api_key="dummy", vertexai=False, http_options=options)


def method_of(target):
    access = {"api_key": "dummy", "base_url": URL}
    if target == BEDROCK:
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        client = boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=URL, **keys)
        client.meta.events.register("before-send", catch)
        return client, client.converse
    make, path = {
        CHAT: (lambda: openai.OpenAI(**access, http_client=mocked(httpx2)), lambda c: c.chat.completions.create),
        RESPONSES: (lambda: openai.OpenAI(**access, http_client=mocked(httpx2)), lambda c: c.responses.create),
        ANTHROPIC: (lambda: anthropic.Anthropic(**access, http_client=mocked(httpx2)), lambda c: c.messages.create),
        GEMINI: (google, lambda c: c.models.generate_content),
        INTERACTIONS: (google, lambda c: c.interactions.create),
        OLLAMA: (lambda: ollama.Client(URL, transport=httpx.MockTransport(catch)), lambda c: c.chat),
        COHERE: (lambda: cohere.ClientV2(**access, httpx_client=mocked(httpx)), lambda c: c.chat),
    }[target]
    client = make()
    return client, path(client)


def through_the_sdk(request, target):
    _client, send = method_of(target)  # Google's client closes when it is collected.
    with pytest.raises(Caught) as caught:
        next(iter(send(**request.translate(target, sdk=True).body)))  # Ollama's sends a stream only when it is read.
    return caught.value.args[0]


def requests():
    for dialect in SERVED:
        settings = {key: value for key, value in FULL[dialect].items() if (dialect, key) != (GEMINI, "novelty")}
        yield posted(dialect, **settings).replace(model="claude-sonnet-4-5")
    yield asked(tools=[TIDE, Port], tool_choice="Port", temperature=0.5, top_k=3, seed=1, stop=["END"])
    yield asked(schema=Port, reasoning="max", presence_penalty=0.5)


@pytest.mark.parametrize("target", TARGETS)
def test_each_sdk_takes_the_body_and_sends_every_field(target):
    for request in requests():
        wanted, sent = request.translate(target).body, through_the_sdk(request, target)
        if target == COHERE:  # The method says whether it streams.
            wanted["stream"] = False
        if target == GEMINI:  # Its SDK respells the fields, and Ollama's its schemas.
            assert len(sent) >= len(wanted)
        elif target == OLLAMA:
            assert wanted.keys() <= sent.keys()
        else:
            assert sent == wanted


def test_a_pydantic_model_is_a_tool_or_the_answers_schema():
    body = asked(tools=[Port], schema=Port).translate(RESPONSES).body
    assert (body["tools"][0]["name"], body["text"]["format"]["name"]) == ("Port", "Port")
    assert body["text"]["format"]["schema"] == openai.pydantic_function_tool(Port)["function"]["parameters"]
    assert body["tools"][0]["parameters"]["type"] == "object"


def test_an_sdks_object_is_a_tool():
    declaration = genai.types.FunctionDeclaration(**TIDE)
    for tool in (declaration, genai.types.Tool(function_declarations=[declaration])):
        assert asked(tools=[tool]).translate(CHAT) == asked(tools=[TIDE]).translate(CHAT)


def real_requests():
    """The settings alone, since the histories have tests of their own."""
    left_out = ("system", "instructions", "previous_response_id", "conversation", "cachedContent")
    for path in sorted(CORPUS.glob("whole-requests/*.jsonl")):
        for line in path.read_text().splitlines():
            body = {key: value for key, value in json.loads(line)["request"].items() if key not in left_out}
            yield Request.from_body(body | HISTORIES[path.stem], path.stem).replace(model="m")


@needs_corpus
def test_real_requests_fit_the_types_of_interactions():
    shape = interactions.CreateModelInteractionParam
    bodies = [request.translate(INTERACTIONS).body for request in (*requests(), *real_requests())]
    assert {fault for body in bodies for fault in faults(body, shape) if not fault.startswith(".model:")} == set()


@needs_corpus
def test_real_requests_fit_the_types_of_cohere():
    shapes = {
        "tools": list[cohere.ToolV2],
        "response_format": cohere.ResponseFormatV2,
        "thinking": cohere.Thinking,
    }
    adapters = {key: pydantic.TypeAdapter(shape) for key, shape in shapes.items()}
    _client, send = method_of(COHERE)
    for request in real_requests():
        body = request.translate(COHERE, sdk=True).body
        for key in adapters.keys() & body.keys():
            adapters[key].validate_python(body[key])
        assert body.get("tool_choice") in (None, "REQUIRED", "NONE")
        with pytest.raises(Caught):
            send(**body)
