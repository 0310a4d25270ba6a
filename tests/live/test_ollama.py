"""A real model server: `make live`. At temperature 0, the same request gives the same answer streamed and whole."""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import blockfold
from blockfold import Message, Request
from blockfold.transforms import Markup
from examples import provider
from tests.helpers import ROOT, without_ids
from tests.integration.gateways import COMPLY_FORMATS, comply, gateway
from tests.integration.processes import free_port, listening
from tests.transforms.reading import calls_of

LIVE = ROOT / ".cache" / "live"
ENDPOINTS = ["openai-chat", "openai-responses", "anthropic", "ollama"]
CLIENTS = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/x:generateContent",
}
every_endpoint = pytest.mark.parametrize("dialect", ENDPOINTS)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    port, ollama = free_port(), LIVE / "ollama/bin/ollama"
    settings = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "HOME": str(tmp_path_factory.mktemp("home")),
    }
    env = os.environ | settings
    shutil.copy(Path(__file__).with_name("Modelfile"), LIVE)
    with listening(port, ollama, "serve", env=env, stderr=subprocess.DEVNULL):
        subprocess.run(
            [ollama, "create", "smol", "-f", "Modelfile"], cwd=LIVE, env=env, check=True, capture_output=True
        )
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def agent_loop(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return __import__("agent_loop")


def options_for(url, dialect):
    base_url = url if dialect == "ollama" else f"{url}/v1"
    return SimpleNamespace(base_url=base_url, dialect=dialect, model="smol", server="other", markup=None)


def limits(tokens):
    return {"max_tokens": tokens, "temperature": 0}


def primed():
    """A model this small calls a tool only after two examples."""
    history = []
    for city in ("Rome", "Oslo"):
        call = {"type": "tool_call", "id": f"call_{city}", "name": "get_weather", "args": {"city": city}}
        history += [Message(f"Weather in {city}?", "user"), Message([call])]
        history += [Message(f"Sunny in {city}.", "tool", tool_call_id=call["id"]), Message(f"It is sunny in {city}.")]
    return [*history, Message("Weather in Paris?", "user")]


@every_endpoint
@pytest.mark.parametrize("case", ["text", "token limit", "tool call"])
async def test_streamed_equals_whole(url, agent_loop, dialect, case):
    history, tools = (
        ([Message("What is the capital of France?", "user")], [])
        if case != "tool call"
        else (primed(), [agent_loop.WEATHER])
    )
    settings, options = limits(3 if case == "token limit" else 60), options_for(url, dialect)
    request = Request(history, tools=tools, model="smol", stream=False, **settings)
    async with httpx.AsyncClient(timeout=120) as client:
        chunks = [chunk async for chunk in provider.ask(client, options, history, tools, **settings)]
        sent = request.translate(dialect, server="other")
        response = await provider.poster(client, options, "smol")(**sent.body)
        whole = await response.aread()
    streamed = blockfold.merge(chunks)
    assert without_ids(streamed) == without_ids(blockfold.normalize(whole))
    assert (streamed.dialect, streamed.warnings, len(chunks) > 1) == (dialect, sent.warnings, True)
    assert [call["args"] for call in streamed.tool_calls] == [{"city": "Paris"}] if tools else streamed.text


async def test_markup_finds_in_the_raw_text_the_call_that_the_servers_parser_finds(url, agent_loop):
    options, settings = options_for(url, "ollama"), limits(60)
    async with httpx.AsyncClient(timeout=120) as client:
        parsed = await provider.ask(client, options, primed(), [agent_loop.WEATHER], **settings).collect()
        # With no tools in the request, the server does not look for calls.
        raw = provider.ask(client, options, primed(), [], **settings)
        read = await blockfold.stream(raw, transforms=[Markup("hermes")]).collect()
    assert ("<tool_call>" in raw.message.text, raw.message.tool_calls) == (True, [])
    assert calls_of(read) == calls_of(parsed) == [("get_weather", {"city": "Paris"})]
    assert (read.text, read.finish_reason) == (parsed.text, parsed.finish_reason)


@every_endpoint
async def test_a_run_of_two_steps_uses_a_real_tool(url, agent_loop, dialect):
    history = primed()
    asked = len(history)
    async with httpx.AsyncClient(timeout=120) as client:
        await agent_loop.converse(client, options_for(url, dialect), history, **limits(60))
    call, result, answer = history[asked : asked + 3]
    assert (result.tool_call_id, result.text) == (call.tool_calls[0]["id"], "Sunny in Paris.")
    assert "Paris" in answer.text


@pytest.fixture(scope="module", params=ENDPOINTS)
def served(request, url):
    """The URL of a gateway in front of one endpoint."""
    options = options_for(url, request.param)
    with gateway("--base-url", options.base_url, "--dialect", request.param, "--model", "smol") as at:
        yield at


def through(address, client, request):
    body = request.replace(model="x", temperature=0).translate(client).body
    reply = httpx.post(address + CLIENTS[client], json=body, timeout=120)
    assert reply.status_code == 200, reply.text
    return blockfold.normalize(reply.content)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_translated_request_gets_its_call_and_keeps_its_token_limit(served, agent_loop, client):
    answer = through(served, client, Request(primed(), tools=[agent_loop.WEATHER], max_tokens=60))
    assert [(call["name"], call["args"]) for call in answer.tool_calls] == [("get_weather", {"city": "Paris"})]
    answer = through(served, client, Request([Message("Tell a long story.", "user")], max_tokens=16))
    assert answer.usage["output_tokens"] == 16


@pytest.mark.parametrize("client", CLIENTS)
def test_a_translated_schema_is_accepted(served, client):
    """Ollama holds this model to no schema, even in a direct request, so only the mock upstreams can check more."""
    city = {"type": "string", "enum": ["Paris", "Rome"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"], "additionalProperties": False}
    request = Request([Message("What is the capital of France?", "user")], schema=schema, max_tokens=16)
    assert "Paris" in through(served, client, request).text


@pytest.mark.parametrize("api", COMPLY_FORMATS)
def test_llm_comply_through_the_gateway(url, api):
    """The model is too small to call a tool unprompted, and cannot see. tests/integration runs those tests."""
    with gateway("--base-url", f"{url}/v1", "--model", "smol") as address:
        errors = comply(address, api)
    errors = {name: found for name, found in errors.items() if "tool" not in name and "image" not in name}
    assert len(errors) > 3
    assert {name: found for name, found in errors.items() if found} == {}


def test_a_responses_clients_developer_message_reaches_the_model_with_no_server_named(served):
    """Ollama drops that role. The count of input tokens shows what the model got, since it is too small to obey."""

    def input_tokens(*instructions):
        items = [{"role": "developer", "content": text} for text in instructions]
        body = {"model": "x", "input": [*items, {"role": "user", "content": "Hello."}], "max_output_tokens": 16}
        reply = httpx.post(served + CLIENTS["openai-responses"], json=body, timeout=120)
        assert reply.status_code == 200, reply.text
        return reply.json()["usage"]["input_tokens"]

    assert input_tokens("Be brief.", "Never delete a file. " * 40) > input_tokens("Be brief.") + 150
