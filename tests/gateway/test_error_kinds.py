"""An error means to a gateway's client what it meant upstream. The bodies are made up after the providers' own."""

import json

import pytest

from blockfold import Encoder, ProviderError, normalize, to_error
from tests.gateway.test_encoder import every_target
from tests.helpers import decode
from tests.runs.made_up import text


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


KINDS = [
    ("context_overflow", 400, error(code="context_length_exceeded", type="invalid_request_error")),
    ("context_overflow", 400, error("prompt is too long: 9 tokens > 8 maximum", type="invalid_request_error")),
    ("context_overflow", 400, error("The input token count (9) exceeds the maximum number of tokens allowed (8).")),
    ("context_overflow", 500, error("the request exceeds the available context size, try increasing it")),
    ("context_overflow", None, error("Input is too long for requested model.", code="validationException")),
    ("quota", 429, error(code="insufficient_quota")),
    ("quota", 400, error("Your credit balance is too low.", type="invalid_request_error")),
    ("quota", 429, error(status="RESOURCE_EXHAUSTED", details=[{"violations": [{"quotaId": "RequestsPerDay"}]}])),
    ("rate_limit", 429, error("You exceeded your current quota.", status="RESOURCE_EXHAUSTED")),
    ("rate_limit", None, error("Too many tokens, please wait.", code="throttlingException")),
    ("overloaded", None, error(type="overloaded_error")),
    ("overloaded", 503, error()),
    ("content_filter", 400, error(code="content_filter")),
    ("authentication", 401, error(type="invalid_request_error")),
    ("permission", None, error(type="permission_error")),
    ("not_found", 404, error()),
    ("too_large", 413, error()),
    ("timeout", 504, error()),
    ("bad_request", None, error(code="invalid_prompt")),
    ("server_error", 500, error()),
    ("context_overflow", 400, error("Provider returned error", metadata={"raw": '{"error": "prompt is too long"}'})),
    ("authentication", 400, error(details=[{"reason": "API_KEY_INVALID"}])),
    ("too_large", 413, error("Request too large for tokens per minute.", code="rate_limit_exceeded")),
    ("bad_request", 400, error(code="unavailable_model")),
]
every_kind = pytest.mark.parametrize(("kind", "status", "body"), KINDS)


def read(status, body):
    with pytest.raises(ProviderError) as caught:
        normalize(body)
    caught.value.status = status or caught.value.status
    return caught.value


@every_target
@every_kind
def test_a_kind_survives_before_the_first_byte(target, kind, status, body):
    upstream = read(status, body)
    assert (upstream.kind, read(*to_error(upstream, target)).kind) == (kind, kind)


@every_target
@every_kind
def test_inside_a_stream_a_client_retries_only_what_passes(target, kind, status, body):
    encoder = Encoder(target)
    seen = decode(encoder.feed(text("At")), encoder.end(read(status, body))).error
    assert seen.retryable == (kind in ("rate_limit", "overloaded", "timeout", "server_error"))
    assert seen.kind == kind or (kind in ("not_found", "too_large") and seen.kind == "bad_request")


def test_an_overflow_has_the_words_and_the_code_that_agents_compact_on():
    overflow = read(*KINDS[3][1:])
    assert to_error(overflow, "anthropic")[1]["error"]["message"].startswith("prompt is too long")
    failed = json.loads(Encoder("openai-responses").end(overflow).rpartition(b"data: ")[2])
    assert (failed["type"], failed["response"]["error"]["code"]) == ("response.failed", "context_length_exceeded")


def test_each_format_has_its_own_status_for_an_overload():
    overload = ProviderError("Busy", status=529)
    assert [to_error(overload, target)[0] for target in ("anthropic", "gemini", "openai-chat")] == [529, 503, 503]


def test_an_unknown_error_has_no_special_kind():
    assert (ProviderError("Hm").kind, to_error(ProviderError("Hm"), "gemini")[0]) == ("other", 502)
