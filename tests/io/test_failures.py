"""Whose fault an exception is, and what an error status advises."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import anyio
import pytest

from blockfold import ProviderError, TruncatedStreamError, normalize, stream, stream_sync, ui
from tests.helpers import DONE, chat, on_both_backends, sse

A = sse(chat(content="a"))


class DatabaseError(Exception):
    details = "password"


def then_raising(reads, failure):
    yield from reads
    raise failure


OWN = [KeyError("password"), DatabaseError("password"), PermissionError("password"), OSError(28, "password")]


@pytest.mark.parametrize("failure", OWN)
@pytest.mark.parametrize("reads", [[A], [A, sse(chat("stop"))], [A, DONE]], ids=["early", "finished", "ended"])
async def test_the_applications_exception_is_never_swallowed_retryable_or_quoted(reads, failure):
    with pytest.raises(TruncatedStreamError) as caught:
        stream_sync(then_raising(reads, failure)).collect()
    assert (caught.value.__cause__, caught.value.retryable, caught.value.partial.text) == (failure, False, "a")
    body = b"".join([data async for data in ui.vercel(then_raising(reads, failure))])
    assert b'"error"' in body and b"password" not in body


def test_a_broken_connection_is_retryable_and_forgiven_after_the_end():
    with pytest.raises(TruncatedStreamError) as caught:
        stream_sync(then_raising([A], ConnectionResetError("password"))).collect()
    assert (caught.value.retryable, "password" in str(caught.value)) == (True, False)
    message = stream_sync(then_raising([A, DONE], ConnectionResetError())).collect()
    assert (message.complete, len(message.warnings)) == (True, 1)


@pytest.mark.parametrize("failure", [ConnectionRefusedError(), TimeoutError()])
def test_another_connections_failure_after_the_end_is_the_applications(failure):
    with pytest.raises(TruncatedStreamError) as caught:
        stream_sync(then_raising([A, DONE], failure)).collect()
    assert not caught.value.retryable


@on_both_backends
async def test_an_exception_from_closing_the_generator_reaches_the_caller():
    def blocking():
        try:
            yield A
        finally:
            raise DatabaseError

    async def source():
        try:
            yield A
        finally:
            raise DatabaseError

    with pytest.raises(TruncatedStreamError, match="DatabaseError"):
        async with stream(source()) as live:
            await anext(live)
    with pytest.raises(TruncatedStreamError, match="DatabaseError"), stream_sync(blocking()) as live:
        next(live)


@on_both_backends
async def test_work_that_is_cancelled_after_the_end_marker_adds_a_warning():
    async def source():
        yield A + DONE
        await anyio.sleep_forever()

    message = await stream(source(), idle_timeout=0.02).collect()
    assert message.complete and "was cancelled" in message.warnings[0]


class Response(SimpleNamespace):
    def __iter__(self):
        yield b'{"error": {"message": "No"}}'


@pytest.mark.parametrize(
    ("status", "headers", "retryable", "retry_after"),
    [
        (500, {"X-Should-Retry": "false"}, False, None),
        (400, {"x-should-retry": "true"}, True, None),
        (429, {"retry-after-ms": "1500", "retry-after": "2"}, True, 1.5),
        (429, {"retry-after": "2.5"}, True, 2.5),
        (429, {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, True, 0),
        (429, {"retry-after": "nan", "retry-after-ms": "-1"}, True, None),
    ],
)
def test_headers_advise_on_retrying(status, headers, retryable, retry_after):
    with pytest.raises(ProviderError) as caught:
        stream_sync(Response(status=status, headers=headers | {"request-id": "r1"})).collect()
    assert (caught.value.retryable, caught.value.retry_after, caught.value.request_id) == (retryable, retry_after, "r1")


def test_retry_after_may_be_a_date():
    with pytest.raises(ProviderError) as caught:
        stream_sync(Response(status=503, headers={"retry-after": formatdate(time.time() + 3600)})).collect()
    assert 3000 < caught.value.retry_after <= 3600


def test_anthropics_spend_limit_is_not_retryable():
    detail = {"type": "rate_limit_error", "message": "No", "details": {"error_code": "enforced_spend_limit_reached"}}
    with pytest.raises(ProviderError) as caught:
        normalize({"type": "error", "error": detail, "request_id": "r1"})
    assert (caught.value.retryable, caught.value.request_id) == (False, "r1")
