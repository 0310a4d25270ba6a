"""Finds the data in what a user passes, by its shape, so that no HTTP library or SDK is imported."""

import io
import os
import stat
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from threading import Lock
from types import AsyncGeneratorType, GeneratorType
from typing import Any, NamedTuple

import anyio

from blockfold._streams import sdks
from blockfold._streams.tap import Tap

_READ_SIZE = 1 << 16
_LINE_ITERATORS = ("iter_lines", "aiter_lines")


class Source(NamedTuple):
    """What a stream reads, and what it knows of where that comes from."""

    reads: Any  # An iterator, async for stream().
    owned: list[Any]  # What to close, in order.
    status: int | None
    headers: Mapping[str, str]
    is_response: bool  # Only an HTTP client's code runs in a read.
    is_applications: bool  # It is a generator that the application wrote.
    is_sdks: bool  # It is an SDK's own stream.
    may_hold_scope: bool  # A read may return from inside a cancel scope that a generator has entered.
    # The bytes so far under an SDK's iterator, which swallows keep-alives.
    progress: Callable[[], int] | None


def open_source(source: Any, is_async: bool) -> Source:
    """There are three steps: find the object that has the data, iterate it, and fit that iterator to the caller.

    For an SDK's stream, that object is the HTTP response under it wherever `sdks.py` allows.
    """
    headers = {}
    if isinstance(source, dict) and "ResponseMetadata" in source:  # boto3 returns its stream inside a dict.
        headers = source["ResponseMetadata"].get("HTTPHeaders", {})
        source = source.get("stream") or source.get("body") or source
    under = sdks.response_under(source)
    if under is not None and not under.is_closed and not hasattr(under.stream, _iter_method(is_async)):
        raise _wrong_entrance(source, is_async)
    is_bypassed = under is not None and sdks.can_be_bypassed(source, under)
    is_under_iterator = under is not None and not is_bypassed
    holder = under if is_bypassed else source

    reads, owned = _iterate(holder, source, is_async)
    if is_under_iterator and sdks.can_be_tapped(source, under, is_async):
        tap = Tap(under, is_async)
        reads = tap.async_reads(reads) if is_async else tap.reads(reads)
        owned = [reads, *owned, tap.body]
    if is_bypassed:
        owned.append(under)  # mistralai's async stream has nothing to close it with.
    reads, owned = _fitted(reads, owned, source, is_async)

    status = getattr(holder, "status_code", None) or getattr(holder, "status", None)
    is_response = isinstance(status, int) and hasattr(holder, "headers")
    if under is not None:
        headers = under.headers
    elif is_response:
        headers = holder.headers
    is_sdks = sdks.is_sdks(source)
    progress = partial(_bytes_so_far, source) if is_under_iterator else None
    return Source(
        reads,
        owned,
        status if is_response else None,
        headers,
        is_response,
        is_applications=isinstance(source, (GeneratorType, AsyncGeneratorType)) and not is_sdks,
        is_sdks=is_sdks,
        may_hold_scope=isinstance(reads, AsyncGeneratorType) and not is_response and not is_sdks,
        progress=progress,
    )


def _iter_method(is_async: bool) -> str:
    return "__aiter__" if is_async else "__iter__"


def _iterate(holder: Any, source: Any, is_async: bool) -> tuple[Any, list[Any]]:
    """The iterator of reads, and what to close afterwards."""
    iterable = _reads(holder, is_async)
    reads = aiter(iterable) if is_async and hasattr(iterable, "__aiter__") else iter(iterable)
    owned = [source] if reads is source else [reads, source]
    is_from_socket = "network_stream" in getattr(holder, "extensions", ())
    if is_from_socket and hasattr(reads, "aclose"):
        owned[0] = _NestedGenerators(reads)
    return reads, owned


def _fitted(reads: Any, owned: list[Any], source: Any, is_async: bool) -> tuple[Any, list[Any]]:
    """Lines get their ends back, and a blocking iterator becomes an async one if the caller needs that."""
    if getattr(reads, "__name__", None) in _LINE_ITERATORS:
        reads = _async_lines(reads) if hasattr(reads, "__anext__") else map(_with_line_end, reads)
        owned = [reads, *owned]
    if not is_async or hasattr(reads, "__anext__"):
        return reads, owned
    if _waits(source):
        in_thread = _InThread(reads, source, owned)
        return in_thread, [in_thread]
    return _AsAsync(reads), owned


def _bytes_so_far(source: Any) -> int:
    count: int = sdks.response_under(source).num_bytes_downloaded
    return count


def _waits(source: Any) -> bool:
    """Whether a blocking source waits for the network. An application's own generator may be tied to its thread."""
    if isinstance(source, io.IOBase):
        with suppress(OSError, ValueError):  # It has no file descriptor.
            return not stat.S_ISREG(os.fstat(source.fileno()).st_mode)
    return sdks.is_sdks(source) and not hasattr(source, "model_dump")


def _reads(source: Any, is_async: bool) -> Any:
    if isinstance(source, (bytes, bytearray, memoryview, str, dict)) or hasattr(source, "model_dump"):
        return [source]
    if hasattr(source, "aiter_bytes") and hasattr(source, "is_closed"):  # httpx and httpx2
        if source.is_closed:
            try:
                return [source.content]
            except RuntimeError:
                raise ValueError("this response was closed or read before: pass it while it is still open") from None
        if not hasattr(source.stream, _iter_method(is_async)):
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
    """A blocking iterator that never waits, such as a list's."""

    def __init__(self, reads: Iterator[Any]) -> None:
        self._reads = reads

    def __aiter__(self) -> "_AsAsync":
        return self

    async def __anext__(self) -> Any:
        for data in self._reads:
            return data
        raise StopAsyncIteration


class _InThread:
    """Reads a blocking SDK's stream, a pipe or a socket in a worker thread, so that the event loop goes on."""

    def __init__(self, reads: Iterator[Any], source: Any, owned: list[Any]) -> None:
        self._reads = reads
        self._source = source
        self._owned = owned
        self._limiter = anyio.CapacityLimiter(2)  # The shared one would hold up the 41st silent stream.
        self._lock = Lock()
        self._is_closed = False

    def __aiter__(self) -> "_InThread":
        return self

    async def __anext__(self) -> Any:
        data = await anyio.to_thread.run_sync(self._read, abandon_on_cancel=True, limiter=self._limiter)
        if data is None:
            raise StopAsyncIteration
        return data

    def _read(self) -> Any:
        try:
            with self._lock:
                return next(self._reads, None)
        finally:
            if self._is_closed:
                self._close_unless_reading()

    async def aclose(self) -> None:
        """A read that still waits cannot be closed under it, so it closes the source itself when it returns."""
        self._is_closed = True
        if self._lock.locked():
            with suppress(Exception):  # Under boto3, urllib3 can wake that read up.
                getattr(self._source, "_raw_stream", self._source).shutdown()
        self._close_unless_reading()

    def _close_unless_reading(self) -> None:
        if self._lock.acquire(blocking=False):
            while self._owned:
                with suppress(Exception):
                    self._owned.pop(0).close()
            self._lock.release()
