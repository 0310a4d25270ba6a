"""What lives in an SDK's iterator keeps working, and an SDK's exceptions say what the bare response would."""

import asyncio
import json
import subprocess
import sys

import anthropic
import httpx
import openai
import pytest
from huggingface_hub import InferenceClient
from mistralai.client import Mistral

from blockfold import (
    BlockfoldError,
    IdleTimeoutError,
    ProviderError,
    TruncatedStreamError,
    normalize,
    stream,
    stream_sync,
)
from tests import made_up
from tests.helpers import DONE, ROOT, SAMPLES, chat, sse, whole
from tests.integration.test_sdks import JSON_TYPE, call, client_for, read
from tests.made_up.parts import OUTPUT_TOKENS, Call, Text
from tests.server import RESET, STALL

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*experimental:UserWarning")
QUESTION = [{"role": "user", "content": "When?"}]


def words(dialect, text="At noon, or a little later."):
    return made_up.write(dialect, [Text(text)])


@pytest.mark.parametrize("entrance", ["sync", "async"])
@pytest.mark.parametrize(
    ("tracer", "dialect"),
    [("sentry", "openai-chat"), ("sentry", "anthropic"), ("langfuse", "openai-chat"), ("opentelemetry", "anthropic")],
)
def test_tracing_sees_the_usage(server, tracer, dialect, entrance):
    server.answer(*words(dialect).reads)
    command = [sys.executable, "-m", "tests.integration.traced", tracer, dialect, entrance, server.url]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, timeout=120, check=True)
    assert json.loads(done.stdout) == ["At noon, or a little later.", OUTPUT_TOKENS]


@pytest.mark.parametrize("dialect", made_up.DIALECTS[:3])
async def test_a_plain_stream_that_nothing_watches_is_read_as_bytes(server, dialect):
    server.answer(b"data: ping\n\n", *words(dialect).reads)  # The SDK's own parser fails on this, or skips it.
    with client_for(dialect, server.url, False) as client:
        source = await call(client, dialect, False, "stream")
        assert stream_sync(source).collect().complete
    assert "_iterator" not in vars(source)
    async with client_for(dialect, server.url, True) as client:
        assert (await stream(await call(client, dialect, True, "stream")).collect()).complete


def test_anthropics_tool_runner_goes_on(server):
    @anthropic.beta_tool
    def tide(day: str) -> str:
        """The tide."""
        return f"noon on {day}"

    server.answer_in_turn(made_up.write("anthropic", [Call("tide", {"day": "Monday"})]).reads, words("anthropic").reads)
    with client_for("anthropic", server.url, False) as client:
        runner = client.beta.messages.tool_runner(model="m", max_tokens=9, messages=QUESTION, tools=[tide], stream=True)
        assert [stream_sync(turn).collect().finish_reason for turn in runner] == ["tool_call", "stop"]
    assert b"noon on Monday" in server.requests[1]


def test_a_resumed_response_starts_after_its_event(server):
    answer = words("openai-responses")
    deltas = [event for event in answer.events if event["type"] == "response.output_text.delta"]
    server.answer(*answer.reads)
    with (
        client_for("openai-responses", server.url, False) as client,
        client.responses.stream(response_id="r", starting_after=deltas[0]["sequence_number"]) as source,
    ):
        live = stream_sync(source)
        assert next(chunk.text for chunk in live if chunk.text) == deltas[1]["delta"]
        assert live.collect().text == "At noon, or a little later."


async def test_keep_alives_under_a_helper_count_as_life_but_silence_does_not(server):
    reads = words("anthropic").reads
    server.answer_in_turn([*[b": ping\n\n", 0.1] * 15, *reads], [reads[0], STALL])
    async with client_for("anthropic", server.url, True) as client:
        async with await call(client, "anthropic", True, "helper") as source:
            assert (await stream(source, idle_timeout=0.8).collect()).complete
        async with await call(client, "anthropic", True, "helper") as source:
            with pytest.raises(IdleTimeoutError):
                await stream(source, idle_timeout=0.1).collect()


def hop(name, text, **ending):
    usage = {"total_input_tokens": 3, "total_output_tokens": 2}
    events = [
        {"event_type": "interaction.created", "interaction": {"id": name, "status": "in_progress"}},
        {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": text}},
        {"event_type": "step.stop", "index": 0},
        {"event_type": "interaction.completed", "interaction": {"id": name, "usage": usage, **ending}},
    ]
    return made_up.framed("gemini-interactions", events)


@pytest.mark.parametrize("is_async", [False, True])
async def test_geminis_continuations_are_one_answer(server, is_async):
    first, second = (
        hop("i1", "One, ", status="requires_continuation", continuation_token="t"),
        hop("i2", "two.", status="completed"),
    )
    server.answer_in_turn(first, [2.3, *second], first, [*second[:3], 0.1, RESET])
    message = await read("gemini-interactions", server, is_async, "stream")
    assert (message.text, message.usage["total_tokens"], message.finish_reason) == ("One, two.", 10, "stop")
    assert message.warnings == []
    with pytest.raises(TruncatedStreamError) as caught:
        await read("gemini-interactions", server, is_async, "stream")
    assert (caught.value.partial.text, caught.value.retryable) == ("One, two.", True)


@pytest.mark.parametrize("in_chat", [False, True])
def test_a_call_that_google_genai_has_run_is_not_offered_again(server, in_chat):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "ok"

    def response(name, part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {"responseId": name, "candidates": [candidate]}

    last = response("r2", {"text": "Paid."})
    server.answer_in_turn([sse(response("r1", {"functionCall": {"name": "pay", "args": {"amount": 5}}}))], [sse(last)])
    with client_for("gemini", server.url, False) as client:
        if in_chat:
            source = client.chats.create(model="m", config={"tools": [pay]}).send_message_stream("Pay.")
        else:
            source = client.models.generate_content_stream(model="m", contents="Pay.", config={"tools": [pay]})
        assert (stream_sync(source).collect(), paid) == (normalize(last), [5])


@pytest.mark.parametrize("failure", [RESET, sse({"error": {"code": 503, "message": "Busy"}})], ids=["reset", "error"])
def test_a_call_that_google_genai_has_run_is_not_runnable_when_its_next_request_fails(server, failure):
    def pay(amount: int) -> str:
        server.answer(failure, status=503)
        return "ok"

    parts = [{"functionCall": {"name": "pay", "args": {"amount": 5}}}]
    server.answer(sse({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}))
    with client_for("gemini", server.url, False) as client, pytest.raises(BlockfoldError) as caught:
        stream_sync(client.models.generate_content_stream(model="m", contents="a", config={"tools": [pay]})).collect()
    assert (caught.value.partial.tool_calls, len(caught.value.partial.invalid_tool_calls)) == ([], 1)


@pytest.mark.parametrize("dialect", ["gemini", "ollama", "cohere"])
@pytest.mark.parametrize(
    ("status", "body"), [(429, b'{"error": "Slow", "message": "Slow"}'), (401, b""), (502, b"<html>Bad gateway</html>")]
)
async def test_an_error_status_under_an_sdk_equals_the_bare_responses(server, dialect, status, body):
    def facts(error):
        return error.status, error.retryable, error.retry_after, error.request_id, error.message

    server.answer(body, status=status, headers=JSON_TYPE | {"retry-after": "7", "x-request-id": "r1"})
    with pytest.raises(ProviderError) as bare, httpx.stream("POST", server.url) as response:
        stream_sync(response).collect()
    with pytest.raises(ProviderError) as caught:
        await read(dialect, server, False, "stream")
    assert facts(caught.value) == facts(bare.value)
    assert facts(bare.value)[:4] == (status, status != 401, 7, "r1")


def test_an_sdks_status_error_inside_a_generator_keeps_its_headers(server):
    def source():
        with openai.OpenAI(base_url=server.url, api_key="dummy", max_retries=0) as client:
            yield from client.chat.completions.create(model="m", messages=QUESTION, stream=True)

    server.answer(b'{"error": {"message": "Slow"}}', status=429, headers=JSON_TYPE | {"retry-after-ms": "1500"})
    with pytest.raises(ProviderError) as caught:
        stream_sync(source()).collect()
    assert (caught.value.message, caught.value.retry_after) == ("Slow", 1.5)


def from_hugging_face(url):
    return InferenceClient(base_url=url, api_key="dummy").chat_completion(QUESTION, stream=True)


def from_litellm(url):
    import litellm

    return litellm.completion("openai/m", QUESTION, api_base=url, api_key="dummy", stream=True, max_retries=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ask", [from_hugging_face, from_litellm])
def test_a_wrapped_error_event_is_the_providers_and_a_wrapped_break_is_not(server, ask):
    start = sse(chat(role="assistant", content="a") | {"created": 1, "object": "chat.completion.chunk"})
    server.answer_in_turn([start, sse({"error": "Too long", "error_type": "validation"})], [start, 0.2, RESET])
    with pytest.raises(ProviderError, match="Too long") as caught:
        stream_sync(ask(server.url)).collect()
    assert (caught.value.retryable, caught.value.partial.text) == (False, "a")
    with pytest.raises(TruncatedStreamError) as broken:
        stream_sync(ask(server.url)).collect()
    assert broken.value.retryable


async def test_mistralais_streams(server):
    answer = words("openai-chat")
    server.answer(*answer.reads)
    async with Mistral(api_key="dummy", server_url=server.url) as client:
        with client:
            assert stream_sync(client.chat.stream(model="m", messages=QUESTION)).collect() == normalize(answer.body)
            source = await client.chat.stream_async(model="m", messages=QUESTION)
            assert await stream(source).collect() == normalize(answer.body)


async def test_boto3_is_read_in_a_thread_and_can_be_interrupted(server):
    answer, client = words("bedrock-converse"), client_for("bedrock-converse", server.url, False)
    server.answer_in_turn(answer.reads, [*answer.reads[:2], STALL])
    assert await stream(await call(client, "bedrock-converse", False, "stream")).collect() == normalize(answer.body)
    with pytest.raises(IdleTimeoutError):
        await stream(await call(client, "bedrock-converse", False, "stream"), idle_timeout=0.2).collect()
    assert await asyncio.to_thread(server.client_left.wait, 10)
    client.close()


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("dialect", "data"),
    [
        ("openai-chat", sse(chat(role="assistant", content="a") | {"object": "chat.completion.chunk"}) + DONE),
        ("anthropic", (SAMPLES / "quirks/anthropic/two-calls-start-at-one-index.sse").read_bytes()),
    ],
    ids=["no finish reason", "the helper fails"],
)
async def test_a_helper_gives_what_its_bytes_give(server, dialect, data, is_async):
    server.answer(*(step for event in data.splitlines(keepends=True) for step in (event, 0.002)))
    assert await read(dialect, server, is_async, "helper") == whole(data).message
