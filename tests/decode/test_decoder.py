import json
import pickle

import pytest

import blockfold
from blockfold import Decoder, MalformedStreamError, ProviderError, TruncatedStreamError, normalize
from tests import made_up
from tests.helpers import DEMO, DONE, chat, chat_body, chat_call, decode, sse, through_json, whole
from tests.made_up.parts import TURN, Call


def test_feed_works_at_once_and_an_error_comes_after_the_chunks_and_stays():
    decoder = Decoder()
    pending = decoder.feed(sse(chat(content="a"), {"error": "boom"}))
    assert decoder.message.text == "a"
    assert next(pending).text == "a"
    for later in (pending, decoder.feed(DONE), decoder.end()):
        with pytest.raises(ProviderError, match="boom") as caught:
            list(later)
        assert caught.value.partial == decoder.message
    assert (decoder.message.finish_reason, decoder.message.complete) == ("error", False)


def test_feeding_after_the_end_is_a_mistake():
    decoder = Decoder()
    list(decoder.feed(DEMO))
    assert (list(decoder.end())[-1].complete, list(decoder.end())) == (True, [])
    with pytest.raises(RuntimeError, match="after end"):
        decoder.feed(b"")


def test_an_error_wins_over_an_earlier_finish_reason_and_end_marker():
    assert type(decode(sse(chat("stop", content="a")), DONE, sse({"error": "late"})).error) is ProviderError


def test_a_cut_after_the_finish_reason_is_complete_with_a_warning():
    message = whole(sse(chat("stop", content="a")), b'data: {"usage": {"pro').message
    assert "usage may be missing" in message.warnings[0]


@pytest.mark.parametrize(
    ("body", "message", "code", "status", "retryable"),
    [
        (
            {"error": {"message": "m", "type": "invalid_request_error", "code": "bad_value"}},
            "m",
            "bad_value",
            None,
            False,
        ),
        ({"error": {"message": "m", "type": "insufficient_quota", "code": 429}}, "m", "insufficient_quota", 429, False),
        ({"type": "error", "error": {"type": "overloaded_error", "message": "m"}}, "m", "overloaded_error", None, True),
        (
            {"type": "error", "code": "rate_limit_exceeded", "message": "m", "sequence_number": 1},
            "m",
            "rate_limit_exceeded",
            None,
            True,
        ),
        ({"error": {"code": 503, "message": "m", "status": "UNAVAILABLE"}}, "m", "UNAVAILABLE", 503, True),
        ({"error": {"code": 502, "message": "m"}}, "m", 502, 502, True),
        (
            {"object": "error", "message": "m", "type": "BadRequestError", "code": 400},
            "m",
            "BadRequestError",
            400,
            False,
        ),
        ({"error": "m"}, "m", None, None, False),
        ({"message": "m"}, "m", None, None, False),
        ({"detail": [{"msg": "m"}]}, "[{'msg': 'm'}]", None, None, False),
    ],
)
def test_an_error_body_gives_its_message_code_status_and_advice(body, message, code, status, retryable):
    for dialect in (None, "openai-chat"):
        with pytest.raises(ProviderError) as caught:
            normalize(body, dialect)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.message, error.code, error.status, error.retryable, error.body) == (
            message,
            code,
            status,
            retryable,
            body,
        )
        assert isinstance(error.partial, blockfold.Message)


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
def test_the_wrong_dialect_is_named(dialect):
    answer = made_up.write(dialect, TURN)
    for other in set(made_up.DIALECTS) - {dialect}:
        for data in (answer.data, answer.body):
            error = decode(data, dialect=other).error
            assert type(error) is MalformedStreamError
            assert f"this looks like {dialect}, not {other}" in str(error)


@pytest.mark.parametrize(
    "data",
    [
        sse({"token": "a"}, {"token": "b"}),
        b'{"answer": "a"}',
        sse({"event_type": "text-generation"}),
        sse({"choices": [], "candidates": []}),
    ],
)
def test_what_tells_no_one_dialect_asks_for_it(data):
    error = decode(data).error
    assert type(error) is MalformedStreamError
    assert "pass dialect=" in str(error)


def test_a_body_without_the_answer_field_is_a_provider_error():
    assert type(decode(b'{"answer": "a"}', dialect="Gemini").error) is ProviderError


def test_one_event_is_not_a_whole_body():
    with pytest.raises(TruncatedStreamError):
        normalize(chat(content="a"))


@pytest.mark.parametrize(
    "options", [{"dialect": "openai"}, {"think_tags": "<think>"}, {"think_tags": ("a", "")}, {"choice": -1}]
)
def test_a_wrong_option_is_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Decoder(**options)


def test_no_lone_surrogate_or_nan_reaches_a_chunk():
    first = chat(content="a\ud83e") | {"note": ["\udd89", float("-inf")], "model": "m\ud83e"}
    outcome = whole(sse(first, chat(content="b\ud83e"), chat("stop")))
    assert (outcome.message.text, outcome.message.metadata["note"]) == ("a\ufffdb\ufffd", ["\ufffd", None])
    json.dumps(
        [[c.content_blocks, c.metadata, c.model] for c in outcome.chunks], ensure_ascii=False, allow_nan=False
    ).encode()


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
def test_arguments_keep_every_digit(dialect):
    args = {"big": 2**64 + 1, "low": -(2**63) - 1}
    answer = made_up.write(dialect, [Call("f", args)])
    for message in (whole(answer.data).message, normalize(answer.body), normalize(json.dumps(answer.body))):
        assert json.dumps(through_json(message).tool_calls[0]["args"]) == json.dumps(args)


def test_nan_in_an_arguments_object_makes_the_call_invalid():
    assert whole(chat_call({"a": float("nan")}, "f", id="1"), chat("stop")).message.invalid_tool_calls


def test_a_derived_id_is_the_same_on_both_entrances():
    streamed = whole(chat_call("", "lo"), chat_call("{}", "ok"), chat("stop")).message
    assert streamed == normalize(chat_body(tool_calls=[{"function": {"name": "look", "arguments": "{}"}}]))
    assert streamed.tool_calls[0]["id"]


def test_think_tags_warn_where_they_have_no_effect():
    assert whole(DEMO, think_tags=("<t>", "</t>")).message.warnings == ["think_tags has no effect on anthropic"]


def test_a_parsed_event_that_is_no_json_is_malformed():
    message, _, error = decode(chat(content="a"), chat(count=10**5000))
    assert isinstance(error, MalformedStreamError) and message.text == "a"


def test_a_source_of_chunks_that_fails_after_a_finish_reason_has_failed():
    def failing():
        yield blockfold.Chunk(finish_reason="stop")
        raise ConnectionResetError

    with pytest.raises(TruncatedStreamError):
        blockfold.stream_sync(failing()).collect()
