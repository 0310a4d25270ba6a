"""What a browser and a gateway's client get of an error, and what comes back through them."""

import json

import pytest

from blockfold import (
    Message,
    ProviderError,
    encode,
    fake_stream,
    from_request,
    normalize,
    stream,
    to_error,
    to_request,
    to_response,
    ui,
)
from tests.helpers import chat_body
from tests.ui.test_responses import body_of

WORDS = "Key sk-proj-abcd of org-123."


@pytest.mark.parametrize(
    ("status", "is_told"), [(400, True), (413, True), (401, False), (404, False), (429, False), (500, False)]
)
def test_a_gateways_client_gets_the_words_only_of_its_own_fault(status, is_told, caplog):
    error = ProviderError(WORDS, status=status)
    assert (WORDS in json.dumps(to_error(error, "anthropic"))) == is_told == (WORDS not in caplog.text)
    assert WORDS in json.dumps(to_error(error, "anthropic", error_text=str))


def test_a_wrong_key_is_not_the_clients_fault_whatever_its_status():
    assert "xai-12" not in json.dumps(
        to_error(ProviderError("Incorrect API key provided: xai-12", status=400), "gemini")
    )


@pytest.mark.parametrize(
    "respond", [ui.vercel, ui.chunks, lambda source, **options: encode(source, "gemini", **options)]
)
async def test_an_error_in_mid_answer_goes_to_the_log_and_not_to_the_reader(respond, caplog):
    data = fake_stream("At noon.", "anthropic", after=1, error=ProviderError(WORDS, status=529))
    body = await body_of(respond(stream(data)))
    assert "overloaded" in body and WORDS not in body and WORDS in caplog.text
    assert WORDS in await body_of(respond(stream(data), error_text=str))


def test_an_anthropic_client_never_gets_one_call_id_in_two_answers():
    made = [{"id": "call_0", "function": {"name": "tide", "arguments": "{}"}}]
    answers = [normalize(chat_body("tool_calls", tool_calls=made) | {"id": name}) for name in "ab"]
    assert len({to_response(answer, "anthropic")["content"][-1]["id"] for answer in answers}) == 2


def through_browser(answer):
    return ui.from_vercel(ui.to_vercel([answer]))


def through_gateway(answer):
    return from_request({"messages": [to_response(answer, "openai-chat")["choices"][0]["message"]]}, "openai-chat")


@pytest.mark.parametrize("way", [through_browser, through_gateway])
def test_a_provider_gets_back_the_fields_that_blockfold_does_not_know(way):
    content = [
        {"type": "redacted_thinking", "data": "QUJD", "novel": "x"},
        {"type": "tool_use", "id": "c", "name": "tide", "input": {}, "novel": {"n": 1}},
    ]
    answer = normalize({"type": "message", "content": content, "stop_reason": "tool_use"})
    assert to_response(answer, "anthropic")["content"][0] == content[0]
    assert to_request(way(answer), "anthropic")["messages"][0]["content"] == content
    assert "novel" not in json.dumps(to_request(way(answer), "gemini"))


def test_a_paused_answer_stays_paused_through_a_gateway():
    paused = Message("Searching.", paused=True, dialect="anthropic", metadata={"finish_reason": "pause_turn"})
    assert normalize(to_response(paused, "anthropic")).paused


def test_an_anthropic_text_has_no_null_citations():
    """The Anthropic provider of AI SDK 6 refuses a body that has them."""
    assert to_response(Message("At noon."), "anthropic")["content"][0]["citations"] == []
