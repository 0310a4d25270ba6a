"""Finds the data in what a user passes, by its shape, so that no HTTP library or SDK is imported."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any, NamedTuple

import anyio

_READ_SIZE = 1 << 16
_SDK_PACKAGES = ("openai.", "anthropic.", "google.genai.")
_LINE_ITERATORS = ("iter_lines", "aiter_lines")


class Source(NamedTuple):
    reads: Any  # An iterator, async for stream().
    owned: list[Any]  # What to close, in order.
    status: int | None = None
    retry_after: str | None = None


def open_source(source: Any, is_async: bool) -> Source:
    if isinstance(source, dict) and "ResponseMetadata" in source:  # boto3 returns its stream inside a dict.
        source = source.get("stream") or source.get("body") or source
    response = _unread_response(source) or source
    iterable = _reads(response, is_async)
    reads = aiter(iterable) if is_async and hasattr(iterable, "__aiter__") else iter(iterable)
    owned = [reads, source] if reads is not source else [source]
    if hasattr(reads, "aclose") and "network_stream" in getattr(response, "extensions", ()):
        owned[0] = _NestedGenerators(reads)
    if getattr(reads, "__name__", None) in _LINE_ITERATORS:
        reads = _async_lines(reads) if hasattr(reads, "__anext__") else map(_with_line_end, reads)
        owned.insert(0, reads)
    if is_async and not hasattr(reads, "__anext__"):
        reads = _AsAsync(reads)
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    if not isinstance(status, int) or not hasattr(response, "headers"):
        return Source(reads, owned)
    return Source(reads, owned, status, response.headers.get("retry-after"))


def _unread_response(source: Any) -> Any:
    """The HTTP response under an SDK's stream. Its bytes are exact, and far cheaper than the SDK's objects."""
    if not f"{type(source).__module__}.".startswith(_SDK_PACKAGES) or hasattr(source, "model_dump"):
        return None
    if hasattr(source, "http_response"):
        return source.http_response
    response = getattr(source, "response", None) or getattr(source, "_response", None)
    return response if getattr(response, "is_stream_consumed", True) is False else None


def _reads(source: Any, is_async: bool) -> Any:
    if isinstance(source, (bytes, bytearray, memoryview, str, dict)) or hasattr(source, "model_dump"):
        return [source]
    if hasattr(source, "aiter_bytes") and hasattr(source, "is_closed"):  # httpx and httpx2
        if source.is_closed:
            try:
                return [source.content]
            except RuntimeError:
                raise ValueError("this response was closed or read before: pass it while it is still open") from None
        if not hasattr(source.stream, "__aiter__" if is_async else "__iter__"):
            raise _wrong_entrance(source, is_async)
        return source.aiter_bytes() if is_async else source.iter_bytes()
    if hasattr(source, "iter_content"):  # requests
        if is_async:
            raise _wrong_entrance(source, is_async)
        # Unless the body is chunked, iter_content() waits for all of it.
        is_open = not getattr(source.raw, "closed", True) and hasattr(source.raw, "read1")
        if is_open and not getattr(source.raw, "chunked", True):
            return iter(partial(source.raw.read1, _READ_SIZE, decode_content=True), b"")
        return source.iter_content(None)
    body = source if hasattr(source, "iter_any") else getattr(source, "content", None)
    if hasattr(body, "iter_any"):  # aiohttp
        source = body.iter_any()  # type: ignore[union-attr]
    if is_async and hasattr(source, "__aiter__"):
        return source
    if hasattr(source, "read1") and hasattr(source, "__iter__"):
        return iter(partial(source.read1, _READ_SIZE), b"")
    if hasattr(source, "__iter__"):
        return source
    if hasattr(source, "__aiter__"):
        raise _wrong_entrance(source, is_async)
    raise _not_a_source(source)


def _wrong_entrance(source: Any, is_async: bool) -> TypeError:
    nature, entrance = ("blocks", "stream_sync()") if is_async else ("is asynchronous", "stream()")
    return TypeError(f"this {type(source).__name__} {nature}: pass it to blockfold.{entrance}")


def _not_a_source(source: Any) -> TypeError:
    if hasattr(source, "__fspath__"):
        advice = 'open it with open(path, "rb"), and pass the file'
    elif hasattr(source, "__await__"):
        advice = "await it, and pass the result"
    elif hasattr(source, "__aenter__") or hasattr(source, "__enter__"):
        advice = "enter it in a with statement, and pass what that gives"
    else:
        advice = "pass an HTTP response, an SDK's stream, a binary file, or an iterable of bytes, text or events"
    return TypeError(f"cannot stream from a {type(source).__name__}: {advice}")


def _with_line_end(line: Any) -> Any:
    return line + ("\n" if isinstance(line, str) else b"\n")


async def _async_lines(lines: AsyncIterator[Any]) -> AsyncIterator[Any]:
    async for line in lines:
        yield _with_line_end(line)


class _NestedGenerators:
    """httpx reads through generators inside generators. Closing the outer one leaves the rest to the garbage
    collector, with a warning on trio, so they are unwound from the inside by a read that is cancelled."""

    def __init__(self, reads: Any) -> None:
        self._reads = reads

    async def aclose(self) -> None:
        with anyio.CancelScope() as scope:
            scope.cancel()
            async for _ in self._reads:  # What the client had buffered.
                pass


class _AsAsync:
    def __init__(self, reads: Iterator[Any]) -> None:
        self._reads = reads

    def __aiter__(self) -> "_AsAsync":
        return self

    async def __anext__(self) -> Any:
        for data in self._reads:
            return data
        raise StopAsyncIteration
