"""A source holds one response, and each of its events counts once."""

import json

import pytest

from blockfold import LimitError, MalformedStreamError, Message, fake_stream, normalize, to_response
from tests import made_up
from tests.helpers import DONE, chat, chat_body, decode, sse, whole

TARGETS = ["openai-chat", "openai-responses", "anthropic", "gemini"]
CALL = {"type": "tool_call", "id": "c", "name": "tide", "args": {"port": "Brest"}}


def events_of(data):
    return [event + b"\n\n" for event in data.replace(b"\r\n", b"\n").split(b"\n\n") if event]


@pytest.mark.parametrize("dialect", TARGETS)
def test_a_second_response_raises_with_the_first_in_partial(dialect):
    first, second = (fake_stream(Message(f"Answer {name}.", id=name), dialect) for name in "ab")
    outcome = decode(first + second)
    assert isinstance(outcome.error, MalformedStreamError) and "second response" in str(outcome.error)
    assert (outcome.message.text, outcome.message.id) == ("Answer a.", "a")


@pytest.mark.parametrize("dialect", TARGETS)
def test_an_answer_that_a_relay_starts_again_is_never_doubled(dialect):
    first, second = (
        fake_stream(Message("At noon, or later.", id="a"), dialect, after=3),
        fake_stream(Message("At noon.", id="b"), dialect),
    )
    assert "second response" in str(decode(first + second).error)


@pytest.mark.parametrize("dialect", TARGETS[:3])
def test_a_second_whole_body_raises(dialect):
    bodies = [to_response(Message(name, id=name, dialect=dialect), dialect) for name in "ab"]
    assert "second response" in str(decode("\n".join(map(json.dumps, bodies))).error)


@pytest.mark.parametrize("dialect", ["bedrock-converse", "cohere", "ollama", "gemini-interactions"])
def test_a_stream_that_comes_twice_raises_in_the_other_dialects(dialect):
    twice = made_up.framed(dialect, TWICE[dialect] * 2)
    outcome = decode(*twice)
    assert "second response" in str(outcome.error) and outcome.message.text == "Noon."


TWICE = {
    "bedrock-converse": [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Noon."}}},
        {"messageStop": {"stopReason": "end_turn"}},
    ],
    "cohere": [
        {"type": "message-start", "id": "a"},
        {"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": "Noon."}}}},
        {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}},
    ],
    "ollama": [{"model": "m", "message": {"content": "Noon."}, "done": False}, {"model": "m", "done": True}],
    "gemini-interactions": [
        {"event_type": "interaction.created", "interaction": {"id": "a"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": "Noon."}},
        {"event_type": "interaction.completed", "interaction": {"id": "a", "status": "completed"}},
    ],
}


def test_a_chat_server_may_change_its_ids_within_one_answer():
    each_new = [chat(role="assistant", content=word) | {"id": word} for word in ("At ", "no", "on.")]
    assert whole(sse(*each_new, chat("stop")), DONE).message.text == "At noon."
    usage = chat(role="assistant") | {"id": "other", "usage": {"prompt_tokens": 1, "completion_tokens": 2}}
    assert whole(sse(chat(content="Noon."), chat("stop"), usage), DONE).message.usage["total_tokens"] == 3


@pytest.mark.parametrize(("cut", "overlap"), [(6, 2), (9, 9), (30, 1), (30, 12), (5000, 3)])
def test_a_responses_stream_can_be_resumed_with_nothing_doubled(cut, overlap):
    text = "Low tide is at noon. " * (cut // 4 + 3)
    events = events_of(fake_stream(text, "openai-responses"))
    assert decode(*events[:cut]).error.partial.metadata["sequence_number"] == cut - 1
    resumed = whole(*events[:cut], *events[cut - overlap :])
    assert "".join(chunk.text for chunk in resumed.chunks) == text and resumed.message.warnings == []


@pytest.mark.parametrize("renumber", [lambda number: 0, lambda number: number % 7, lambda number: 99 - number])
def test_a_bridge_that_numbers_its_events_badly_loses_none(renumber):
    answer = Message(["At noon, or later in the day.", CALL])
    events = [
        json.loads(event.partition(b"data: ")[2])
        for event in events_of(fake_stream(answer, "openai-responses"))
        if b"{" in event
    ]
    outcome = whole(*(sse(event | {"sequence_number": renumber(at)}) for at, event in enumerate(events)))
    assert "".join(chunk.text for chunk in outcome.chunks) == answer.text and outcome.message.tool_calls


def test_the_last_call_of_a_body_at_the_token_limit_is_not_runnable_unless_our_own_gateway_wrote_it():
    uses = [{"toolUse": {"toolUseId": name, "name": "write", "input": {}}} for name in "ab"]
    bedrock = normalize({"output": {"message": {"content": uses}}, "stopReason": "max_tokens"})
    calls = [{"type": "tool_use", "id": name, "name": "write", "input": {"path": name}} for name in "ab"]
    anthropic = normalize({"type": "message", "content": calls, "stop_reason": "max_tokens"})
    for message in (bedrock, anthropic):
        assert [block["type"] for block in message.content_blocks] == ["tool_call", "invalid_tool_call"]
    assert len(normalize(to_response(Message([CALL], finish_reason="length"), "anthropic")).tool_calls) == 1


def test_an_event_of_too_many_values_is_refused_and_commas_in_text_do_not_count():
    many = b'data: {"choices":[],"x":[' + b"0," * 1_000_000 + b"0]}"
    for data in (many + b"\n\n", many):
        assert isinstance(decode(sse(chat(content="At")), data).error, LimitError)
    assert whole(many + b"\n\n", DONE, max_bytes=None).message.complete
    assert len(whole(sse(chat("stop", content='",' * 1_100_000))).message.text) == 2_200_000
    arguments = '{"rows":[' + "0," * 1_000_000 + "0]}"
    body = chat_body("tool_calls", tool_calls=[{"id": "1", "function": {"name": "f", "arguments": arguments}}])
    assert "1,000,000 values" in normalize(body).invalid_tool_calls[0]["error"]


def test_a_spoken_answers_transcript_is_live():
    outcome = whole(*(chat(audio={"id": "a", "transcript": word}) for word in ("At ", "noon.")), chat("stop"))
    live = [block["extras"]["transcript"] for chunk in outcome.chunks for block in chunk.content_blocks]
    assert live == ["At ", "At noon."]
