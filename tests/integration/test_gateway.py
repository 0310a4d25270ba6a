"""The example gateway, with the official SDKs, the AI SDK's providers and llm-comply as its clients."""

import json

import anthropic
import httpx
import openai
import pytest
from google import genai

from blockfold import Message, fake_stream
from tests.integration.gateways import COMPLY_FORMATS, comply, gateway
from tests.integration.processes import node
from tests.server import STALL, Server

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
QUESTION = {"role": "user", "content": "When?"}
THOUGHT = {"type": "reasoning", "reasoning": "Look it up.", "extras": {"signature": "c2lnbmVk"}}
CALL = {"type": "tool_call", "id": "toolu_1", "name": "tide", "args": {"port": "Brest"}}
STEPS = [[fake_stream(answer, "anthropic")] for answer in (Message([THOUGHT, "Let me see.", CALL]), "At noon.")]
REQUESTS = {
    "/v1/chat/completions": {"model": "m", "messages": [QUESTION]},
    "/v1/responses": {"model": "m", "input": "When?"},
    "/v1/messages": {"model": "m", "messages": [QUESTION]},
    "/v1beta/models/m:generateContent": {"contents": [{"parts": [{"text": "When?"}]}]},
}


@pytest.fixture(scope="module")
def upstream():
    with Server() as server, gateway("--base-url", server.url, "--model", "m", "--dialect", "anthropic") as url:
        server.gateway = url
        yield server


def chat_loop(url, streams):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:
        history = [QUESTION]
        options = {
            "model": "m",
            "max_tokens": 50,
            "tools": [{"type": "function", "function": {"name": "tide", "parameters": SCHEMA}}],
        }
        while True:
            if streams:
                with client.chat.completions.stream(messages=history, **options) as events:
                    said = events.get_final_completion().choices[0].message
            else:
                said = client.chat.completions.create(messages=history, **options).choices[0].message
            if not said.tool_calls:
                return said.content
            history += [said, {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "Noon in Brest."}]


def responses_loop(url, streams):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as client:
        history = [QUESTION]
        options = {
            "model": "m",
            "max_output_tokens": 50,
            "tools": [{"type": "function", "name": "tide", "parameters": SCHEMA}],
        }
        while True:
            if streams:
                with client.responses.stream(input=history, **options) as events:
                    answer = events.get_final_response()
            else:
                answer = client.responses.create(input=history, **options)
            if answer.output[-1].type != "function_call":
                return answer.output_text
            result = {"type": "function_call_output", "call_id": answer.output[-1].call_id, "output": "Noon in Brest."}
            history += [*answer.output, result]


def anthropic_loop(url, streams):
    with anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0) as client:
        history = [QUESTION]
        options = {"model": "m", "max_tokens": 50, "tools": [{"name": "tide", "input_schema": SCHEMA}]}
        while True:
            if streams:
                with client.messages.stream(messages=history, **options) as events:
                    content = events.get_final_message().content
            else:
                content = client.messages.create(messages=history, **options).content
            if content[-1].type != "tool_use":
                return content[-1].text
            result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": "Noon in Brest."}
            history += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]


def gemini_loop(url, streams):
    config = {"max_output_tokens": 50, "tools": [{"function_declarations": [{"name": "tide", "parameters": SCHEMA}]}]}
    with genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url}) as client:
        chat, prompt = client.chats.create(model="m", config=config), "When?"
        while True:
            events = list(chat.send_message_stream(prompt)) if streams else [chat.send_message(prompt)]
            if not any(event.function_calls for event in events):
                return "".join(event.text or "" for event in events)
            prompt = genai.types.Part.from_function_response(name="tide", response={"output": "Noon in Brest."})


def check_second_request(upstream):
    sent = json.loads(upstream.requests[-1])
    thinking, text, call = sent["messages"][1]["content"]
    assert thinking == {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnbmVk"}
    assert (text["text"], call["id"], call["input"]) == ("Let me see.", "toolu_1", {"port": "Brest"})
    (result,) = sent["messages"][2]["content"]
    assert (result["tool_use_id"], result["content"][0]["text"]) == ("toolu_1", "Noon in Brest.")
    assert (sent["max_tokens"], sent["tools"][0]["input_schema"]["properties"]) == (50, SCHEMA["properties"])


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("loop", [chat_loop, responses_loop, anthropic_loop, gemini_loop])
def test_an_official_sdk_makes_a_tool_loop_and_the_signature_survives(upstream, loop, streams):
    upstream.answer_in_turn(*STEPS)
    assert loop(upstream.gateway, streams) == "At noon."
    check_second_request(upstream)


@pytest.mark.parametrize("mode", ["stream", "whole"])
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
def test_the_ai_sdks_providers_do_too(upstream, dialect, mode):
    upstream.answer_in_turn(*STEPS)
    assert node("providers.js", dialect, upstream.gateway, mode) == "At noon."
    check_second_request(upstream)


@pytest.mark.parametrize("mode", ["stream", "whole"])
def test_the_stricter_anthropic_provider_of_ai_sdk_6_does_too(upstream, mode):
    upstream.answer_in_turn(*STEPS)
    assert node("providers.js", "anthropic", upstream.gateway, mode, "ai6") == "At noon."
    check_second_request(upstream)


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("path", REQUESTS)
def test_statuses(upstream, path, streams):
    upstream.answer(b'{"error": {"message": "Slow down"}}', status=429, headers={"retry-after": "7"})
    reply = httpx.post(upstream.gateway + path, json=REQUESTS[path] | {"stream": streams})
    assert (reply.status_code, reply.headers["retry-after"]) == (429, "7")
    said = reply.json()["error"]["message"]
    assert ("Slow down" in said, said.endswith("Please try again in 7s.")) == (False, True)
    for body, status in [(b"{", 400), (b"[" * 100_000, 413), (json.dumps(REQUESTS[path] | {"tools": [1]}), 400)]:
        reply = httpx.post(upstream.gateway + path, content=body, headers={"content-type": "application/json"})
        assert reply.status_code == status


@pytest.mark.parametrize(("streams", "deltas"), [(True, 1), (True, 0), (False, 1)])
def test_a_client_that_leaves_closes_the_upstream(upstream, streams, deltas):
    upstream.client_left.clear()
    upstream.answer(fake_stream("At noon.", "anthropic", after=deltas) or b": wait\n\n", STALL)
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(f"{upstream.gateway}/v1/messages", json=REQUESTS["/v1/messages"] | {"stream": streams}, timeout=0.5)
    assert upstream.client_left.wait(10)


@pytest.mark.parametrize("api", COMPLY_FORMATS)
def test_llm_comply_on_the_replay(api):
    with gateway() as url:
        errors = comply(url, api)
    assert len(errors) > 4
    # It does not know the names that OpenAI gives the events of a reasoning summary.
    assert [error for found in errors.values() for error in found if "reasoning_summary_text" not in error] == []
