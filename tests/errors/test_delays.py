"""The wait that a provider asks for, wherever it puts it."""

import time

import pytest

from blockfold._errors.reports import reported
from blockfold._io.http_errors import http_error


def retry_info(delay):
    return {"details": [{"reason": "SLOW"}, {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]}


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        (retry_info("17s"), 17),
        (retry_info("0.5s"), 0.5),
        (retry_info("0s"), 0),
        (retry_info({"seconds": "2", "nanos": 500_000_000}), 2.5),
        (retry_info("17s") | {"message": "Please retry in 17.9s."}, 17),
        ({"retry_after": 3}, 3),
        ({"retry_after_ms": 250}, 0.25),
        ({"resets_in_seconds": 90, "resets_at": 1}, 90),
        ({"estimated_time": 20.5}, 20.5),
        ({"metadata": {"retry_after_seconds": 4}}, 4),
        ({"metadata": {"headers": {"Retry-After": "6"}}}, 6),
        ({"message": "Please try again in 250ms."}, 0.25),
        ({"message": "Please try again in 1m26.5s. Need more tokens?"}, 86.5),
        ({"message": "Please retry after 20 seconds."}, 20),
        ({"message": "Please wait 45 seconds before retrying."}, 45),
        ({"message": "Try again in a moment."}, None),
        ({"message": "Try again in 2 months."}, None),
    ],
)
def test_a_wait_is_read_from_the_body(fields, seconds):
    assert reported({"error": fields}).retry_after == seconds


def test_a_moment_becomes_the_seconds_until_then():
    assert 50 < reported({"error": {"resets_at": time.time() + 60}}).retry_after <= 60
    headers = {"X-RateLimit-Reset": str(int(1000 * (time.time() + 60)))}
    assert 50 < reported({"error": {"metadata": {"headers": headers}}}).retry_after <= 60


@pytest.mark.parametrize("delay", ["-1s", "infs", "nans", "s", "soon", True, [], {}, {"seconds": []}, 10**400])
def test_an_unreadable_wait_is_none(delay):
    assert reported({"error": retry_info(delay)}).retry_after is None


@pytest.mark.parametrize(("header", "seconds"), [("5", 5), ("0", 0), ("soon", 17)])
def test_a_readable_header_outranks_the_body(header, seconds):
    assert http_error(429, {"error": retry_info("17s")}, {"Retry-After": header}).retry_after == seconds
