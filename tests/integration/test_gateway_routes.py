"""The example gateway's flags, its side routes, and what it does with a bad request."""

import json
import subprocess
import sys

import anthropic
import httpx
import openai
import pytest
from google import genai

from blockfold import Message, fake_stream
from tests.helpers import ROOT
from tests.integration.gateways import gateway
from tests.integration.processes import free_port
from tests.integration.test_gateway import QUESTION, REQUESTS
from tests.integration.upstreams import behind_a_gateway
from tests.server import Server

COUNTS = {
    "/v1/responses/input_tokens": REQUESTS["/v1/responses"],
    "/v1/messages/count_tokens": REQUESTS["/v1/messages"],
    "/v1beta/models/m:countTokens": REQUESTS["/v1beta/models/m:generateContent"],
}
POSTS = REQUESTS | COUNTS
DAMAGE = [
    "NaN",
    "1e999",
    '"\\ud800"',
    "null",
    "true",
    "-1",
    '"x"',
    "[]",
    "[null]",
    "[[]]",
    "{}",
    '{"type": []}',
    "[{}]",
]
FIELDS = [
    *("model", "stream", "messages", "input", "contents", "system", "tools", "tool_choice", "toolConfig", "thinking"),
    *("temperature", "max_tokens", "response_format", "text", "generationConfig", "generateContentRequest"),
]


@pytest.fixture(scope="module")
def claude():
    with behind_a_gateway("anthropic") as upstream:
        yield upstream


def test_each_sdk_finds_the_model_and_counts_tokens(claude):
    url, text = claude.gateway, "When is low tide? " * 100
    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy") as client:
        assert [model.id for model in client.models.list()] == [client.models.retrieve("m").id] == ["m"]
        counts = [client.responses.input_tokens.count(model="m", input=text).input_tokens]
    with anthropic.Anthropic(base_url=url, api_key="dummy") as client:
        assert [model.display_name for model in client.models.list()] == [client.models.retrieve("m").id] == ["m"]
        counts.append(client.messages.count_tokens(model="m", messages=[QUESTION | {"content": text}]).input_tokens)
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        assert [model.name for model in client.models.list()] == [client.models.get(model="m").name] == ["models/m"]
        counts.append(client.models.count_tokens(model="m", contents=text).total_tokens)
    assert counts == [pytest.approx(len(text) / 4, rel=0.1)] * 3


@pytest.mark.parametrize("path", COUNTS)
def test_a_count_says_that_it_is_an_estimate(claude, path):
    assert httpx.post(claude.gateway + path, json=COUNTS[path]).json()["estimated"] is True


def test_a_count_has_the_tools_and_does_not_take_an_image_for_text(claude):
    image = {"inlineData": {"mimeType": "image/png", "data": "AAAA" * 100_000}}
    tool = {"functionDeclarations": [{"name": "tide", "description": "x" * 4000}]}
    body = {"generateContentRequest": {"contents": [{"parts": [image]}], "tools": [tool]}}
    reply = httpx.post(f"{claude.gateway}/v1beta/models/m:countTokens", json=body)
    assert reply.json()["totalTokens"] == pytest.approx(2500, rel=0.1)


@pytest.mark.parametrize("path", POSTS)
def test_a_damaged_request_is_never_the_gateways_failure(claude, path):
    valid = json.dumps(POSTS[path])
    with httpx.Client(base_url=claude.gateway, headers={"content-type": "application/json"}) as client:
        for body in (b"", b"[]", b"null", b"\xff", b"{}", valid[:-1]):
            assert client.post(path, content=body).status_code == 400, body
        assert client.post(path, content=valid, headers={"content-type": "text/plain"}).status_code == 400
        bodies = [f'{valid[:-1]}, "{field}": {value}}}' for field in FIELDS for value in DAMAGE]
        assert [body for body in bodies if client.post(path, content=body).status_code not in (200, 400)] == []


def test_a_damaged_setting_is_named(claude):
    reply = httpx.post(f"{claude.gateway}/v1/responses", json=REQUESTS["/v1/responses"] | {"temperature": "warm"})
    assert (reply.status_code, "'temperature'" in reply.json()["error"]["message"]) == (400, True)


def test_only_the_beta_header_of_a_client_goes_upstream(claude):
    def post(beta):
        headers = {"anthropic-beta": beta, "authorization": "Bearer the-clients", "x-api-key": "the-clients"}
        return httpx.post(f"{claude.gateway}/v1/messages", json=REQUESTS["/v1/messages"], headers=headers)

    assert post("one,two").status_code == 200
    assert claude.seen[-1].headers["anthropic-beta"] == "one,two"
    assert "the-clients" not in str(claude.seen[-1].headers)
    assert post(b"\xff").status_code == 400


def test_a_client_of_the_upstreams_own_format_gets_the_answer_verbatim():
    with Server() as server, gateway("--base-url", server.url, "--model", "m", "--dialect", "anthropic") as url:
        server.answer(fake_stream(Message("So far."), "anthropic").replace(b"end_turn", b"pause_turn"))
        for streams in (True, False):
            reply = httpx.post(f"{url}/v1/messages", json=REQUESTS["/v1/messages"] | {"stream": streams})
            assert '"stop_reason":"pause_turn"' in reply.text


def test_a_named_server_gets_its_own_spelling_and_what_is_lost_is_logged(tmp_path):
    body = REQUESTS["/v1/messages"] | {"max_tokens": 3000, "thinking": {"type": "enabled", "budget_tokens": 2000}}
    with (tmp_path / "log").open("w") as log, behind_a_gateway("openai-chat", "--server", "qwen", stderr=log) as qwen:
        httpx.post(f"{qwen.gateway}/v1/messages", json=body | {"container": "c"}).raise_for_status()
    assert {"max_tokens": 3000, "enable_thinking": True, "thinking_budget": 2000}.items() <= qwen.seen[0].body.items()
    assert "'container' was dropped" in (tmp_path / "log").read_text()


def test_markup_is_read_by_the_tool_as_it_was_sent_and_comes_back_as_it_was_declared():
    schema = {"type": "object", "properties": {"port": {"type": "string"}, "days": {"type": "integer"}}}
    namespace = {
        "type": "namespace",
        "name": "sea",
        "tools": [{"type": "function", "name": "tide", "parameters": schema}],
    }
    values = "<parameter=port>\n29\n</parameter>\n<parameter=days>\n2\n</parameter>"
    with behind_a_gateway("ollama", "--markup", "qwen3-coder") as upstream:
        upstream.plan(text=f"<tool_call>\n<function=sea__tide>\n{values}\n</function>\n</tool_call>")
        reply = httpx.post(f"{upstream.gateway}/v1/responses", json=REQUESTS["/v1/responses"] | {"tools": [namespace]})
    (call,) = reply.json()["output"]
    assert (call["namespace"], call["name"], json.loads(call["arguments"])) == (
        "sea",
        "tide",
        {"port": "29", "days": 2},
    )


def test_an_unknown_markup_family_is_refused_at_the_start():
    command = sys.executable, "-m", "examples.gateway", "--markup", "morse"
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "choose one of" in done.stderr) == (2, True)


def test_an_upstream_that_is_down_gives_502():
    with gateway("--base-url", f"http://127.0.0.1:{free_port()}", "--model", "m") as url:
        assert httpx.post(f"{url}/v1/responses", json=REQUESTS["/v1/responses"]).status_code == 502
