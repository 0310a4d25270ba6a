"""Every row of the tables that say which errors are retryable."""

import pytest

from blockfold._errors.reports import reported

PASSING = """overloaded_error over_capacity UNAVAILABLE insufficient_system_resource ModelNotReadyException
rate_limit_exceeded too_many_requests ThrottlingException RESOURCE_EXHAUSTED server_error api_error INTERNAL
modelStreamErrorException timeout_error DEADLINE_EXCEEDED network_error"""


def test_exactly_these_statuses_are_retryable():
    assert [status for status in range(300, 600) if reported("no", status).retryable] == [
        408,
        409,
        424,
        429,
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
