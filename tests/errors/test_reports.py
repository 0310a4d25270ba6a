"""Every row of the tables that say which errors are retryable."""

import pytest

from blockfold import ProviderError
from blockfold._errors.reports import reported
from blockfold._io.http_errors import http_error

PASSING = """overloaded_error over_capacity UNAVAILABLE insufficient_system_resource ModelNotReadyException
rate_limit_exceeded too_many_requests ThrottlingException RESOURCE_EXHAUSTED server_error api_error INTERNAL
modelStreamErrorException timeout_error DEADLINE_EXCEEDED network_error"""


def test_exactly_these_statuses_are_retryable():
    assert [status for status in range(300, 600) if reported("no", status).retryable] == [
        408,
        409,
        424,
        429,
        498,
        *range(500, 600),
    ]


@pytest.mark.parametrize("field", ["code", "status", "type", "error_type", "__type"])
@pytest.mark.parametrize("code", PASSING.split())
def test_a_code_that_names_a_passing_fault_is_retryable(field, code):
    report = reported({"error": {field: code, "message": "no"}})
    assert (report.code, report.retryable, report.message) == (code, True, "no")


@pytest.mark.parametrize(("code", "status"), [("invalid_request_error", None), ("insufficient_quota", 429)])
def test_other_codes_are_not(code, status):
    assert not reported({"error": {"code": code}}, status).retryable


@pytest.mark.parametrize(("number", "status"), [(399, None), (400, 400), (599, 599), (600, None)])
def test_a_number_in_the_range_of_statuses_is_one(number, status):
    assert (reported({"code": number}).status, reported({"code": number}).code) == (status, number)


@pytest.mark.parametrize("code", ["api_error", "server_error", "internal_error", "timeout", "model_unavailable"])
@pytest.mark.parametrize(
    ("status", "kind"),
    [(400, "bad_request"), (401, "authentication"), (403, "permission"), (404, "not_found"), (422, "bad_request")],
)
def test_the_status_outranks_a_vague_type(status, kind, code):
    report = reported({"error": {"type": code}}, status)
    assert (report.kind, report.retryable) == (kind, False)


@pytest.mark.parametrize(
    ("status", "fields", "kind", "retryable"),
    [
        (498, {"code": "capacity_exceeded"}, "overloaded", True),
        (400, {"__type": "ThrottlingException"}, "rate_limit", True),
        (403, {"__type": "MPAgreementBeingCreated"}, "overloaded", True),
        (403, {"__type": "ExpiredTokenException"}, "authentication", False),
        (400, {"__type": "ServiceQuotaExceededException"}, "quota", False),
        (400, {"type": "too_many_prompt_tokens", "code": 400}, "context_overflow", False),
        (400, {"innererror": {"code": "ResponsibleAIPolicyViolation"}}, "content_filter", False),
        (429, {"code": "credit_balance_exhausted"}, "quota", False),
        (429, {"code": "1113"}, "quota", False),
        (429, {"code": "1302"}, "rate_limit", True),
        (None, {"code": "429"}, "rate_limit", True),
        (None, {"metadata": {"error_type": "rate_limit_exceeded"}}, "rate_limit", True),
        (None, {"code": "bio_policy"}, "content_filter", False),
        (None, {"code": "cyber_policy"}, "content_filter", False),
        (None, {"code": "misalignment_policy_violation"}, "content_filter", False),
        (None, {"code": "image_too_small"}, "bad_request", False),
    ],
)
def test_an_exact_code_decides(status, fields, kind, retryable):
    report = reported({"error": {"message": "No.", **fields}}, status)
    assert (report.kind, report.retryable) == (kind, retryable)


@pytest.mark.parametrize("spelling", ["{}", "{}:http://example.org/", "com.amazon.coral#{}:http://example.org/"])
def test_a_code_is_read_from_awss_header(spelling):
    error = http_error(403, {"message": "No."}, {"X-Amzn-ErrorType": spelling.format("UnrecognizedClientException")})
    assert (error.code, error.kind) == ("UnrecognizedClientException", "authentication")


def test_an_error_made_by_hand_is_retryable_by_its_kind_unless_told():
    assert ProviderError("Busy.", status=529).retryable
    assert not ProviderError("Busy.", status=529, retryable=False).retryable
    assert not ProviderError("No credit.", status=429, code="insufficient_quota").retryable


def test_a_page_inside_an_error_object_is_not_quoted():
    error = http_error(502, {"message": "\n<!DOCTYPE html><p>Bad gateway</p>"}, {})
    assert "<p>" not in str(error) + repr(error)


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [
        (429, "Rate limit reached on tokens per day (TPD).", "quota"),
        (429, "Rate limit exceeded: free-models-per-day", "quota"),
        (429, "Rate limit: 30 per minute, 1000 per day.", "rate_limit"),
        (400, "Invalid schema: 'price_per_day' is not valid.", "bad_request"),
        (400, "Invalid description: 'the price per day'.", "bad_request"),
        (400, "This organization has been disabled.", "permission"),
        (400, "Project acme-prod is not allowed to use this model.", "permission"),
    ],
)
def test_words_decide_the_kind_only_where_they_are_about_the_account(status, words, kind):
    assert reported({"error": {"message": words}}, status).kind == kind
