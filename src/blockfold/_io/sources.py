"""Finds the data in what a user passes, by its shape, so that no HTTP library or SDK is imported."""

import io
import os
import stat
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from typing import Any, NamedTuple

import anyio

from blockfold._io import sdks
from blockfold._io.hand_over import replay_of
from blockfold._io.tap import Tap
from blockfold._io.threads import ReadsInThread, WorkerThread

_READ_SIZE = 1 << 16
_LINE_ITERATORS = ("iter_lines", "aiter_lines")
_READY_ITERATORS = set(map(type, map(iter, ([0], (0,), deque([0]), "a", "\xe9"))))  # ASCII text has its own.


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
    is_lazy: bool = False  # It is an SDK's generator, which makes its request at the first read.


def no_source() -> Source:
    """The empty `Source` that a stream has until its request has been answered."""
    return Source(None, [], None, {}, False, False, False, False, None)


def is_readable(source: Any) -> bool:
    """Whether the object can be read as it is, with no need to call, await or enter it first."""
    has_reads = any(hasattr(source, name) for name in ("__iter__", "__aiter__", "aiter_bytes", "http_response"))
    return has_reads or hasattr(source, "model_dump") or hasattr(getattr(source, "content", None), "iter_any")


def open_source(
    source: Any, is_async: bool, thread: WorkerThread | None = None, entered: ExitStack | None = None
) -> Source:
    """Turn a response, an SDK's stream, a file or an iterable into a `Source`.

    There are three steps: find the object that has the data, iterate it, and fit that iterator to the caller. For an
    SDK's stream, that object is the HTTP response under it wherever `sdks.py` allows. `thread` has made the request,
    and `entered` holds the blocking context managers that it has entered for that.
    """
    if (replay := replay_of(source)) is not None:  # One of blockfold's own that has ended.
        replayed = open_source(replay, is_async, thread, entered)
        replayed.owned.append(source)
        return replayed
    headers = {}
    if isinstance(source, dict) and "ResponseMetadata" in source:  # boto3 returns its stream inside a dict.
        headers = source["ResponseMetadata"].get("HTTPHeaders", {})
        source = source.get("stream") or source.get("body") or source
    under = sdks.response_under(source)
    reads_async = is_async and (under is None or under.is_closed or hasattr(under.stream, "__aiter__"))
    if under is not None and not under.is_closed and not hasattr(under.stream, _iter_method(reads_async)):
        raise async_source_error(source)
    is_bypassed = under is not None and sdks.can_be_bypassed(source, under)
    is_under_iterator = under is not None and not is_bypassed
    holder = under if is_bypassed else source

    reads, owned = _iterate(holder, source, reads_async)
    if is_under_iterator and sdks.can_be_tapped(source, under, reads_async):
        tap = Tap(under, reads_async)
        reads = tap.async_reads(reads) if reads_async else tap.reads(reads)
        owned = [reads, *owned, _closer_of(tap.body, under)]
    if is_bypassed:
        owned.append(under)  # mistralai's async stream has nothing to close it with.
    if entered:
        owned.append(entered)
    reads, owned = _with_line_ends(reads, owned)
    if is_async and not hasattr(reads, "__anext__"):
        reads, owned = _as_async(reads, owned, holder if under is None else under, thread)

    status = getattr(holder, "status_code", None) or getattr(holder, "status", None)
    is_response = isinstance(status, int) and hasattr(holder, "headers")
    if under is not None:
        headers = under.headers
    elif is_response:
        headers = holder.headers
    is_sdks = sdks.is_sdk_stream(source)
    is_generator = isinstance(source, (GeneratorType, AsyncGeneratorType))
    progress = partial(_bytes_so_far, source) if is_under_iterator else None
    return Source(
        reads,
        owned,
        status if is_response else None,
        headers,
        is_response,
        is_applications=is_generator and not is_sdks,
        is_sdks=is_sdks,
        may_hold_scope=isinstance(reads, AsyncGeneratorType) and not is_response and not is_sdks,
        progress=progress,
        is_lazy=is_generator and is_sdks,
    )


def _iter_method(is_async: bool) -> str:
    return "__aiter__" if is_async else "__iter__"


def _iterate(holder: Any, source: Any, is_async: bool) -> tuple[Any, list[Any]]:
    """Start iterating the holder's data. Returns the iterator, and the objects to close afterwards."""
    iterable = _reads(holder, is_async)
    reads = aiter(iterable) if is_async and hasattr(iterable, "__aiter__") else iter(iterable)
    closer = _closer_of(reads, holder)
    return reads, [closer] if reads is source else [closer, source]


def _closer_of(reads: Any, holder: Any) -> Any:
    """What to close in order to end an iterator over the holder's data."""
    is_from_socket = "network_stream" in getattr(holder, "extensions", ())
    return _NestedGenerators(reads) if is_from_socket and hasattr(reads, "aclose") else reads


def _with_line_ends(reads: Any, owned: list[Any]) -> tuple[Any, list[Any]]:
    """Put back the newlines that `iter_lines` and `aiter_lines` strip. Other iterators pass unchanged."""
    if getattr(reads, "__name__", None) not in _LINE_ITERATORS:
        return reads, owned
    lines = _async_lines(reads) if hasattr(reads, "__anext__") else map(_with_line_end, reads)
    return lines, [lines, *owned]


def _as_async(reads: Any, owned: list[Any], holder: Any, thread: WorkerThread | None) -> tuple[Any, list[Any]]:
    """Make a blocking iterator async, in a thread if it may block. Returns it with the objects to close."""
    if not _may_wait(reads, holder):
        return _AsAsync(reads), owned
    in_thread = ReadsInThread(reads, holder, owned, thread or WorkerThread())
    return in_thread, [in_thread]


def _bytes_so_far(source: Any) -> int:
    """How many bytes of the HTTP response under an SDK's stream have been downloaded."""
    count: int = sdks.response_under(source).num_bytes_downloaded
    return count


def _may_wait(reads: Any, holder: Any) -> bool:
    """Whether a blocking iterator may wait. Only those of Python's own containers and of files on disk cannot."""
    if isinstance(holder, (io.BytesIO, io.StringIO)) or type(reads) in _READY_ITERATORS:
        return False
    if isinstance(holder, io.IOBase):
        with suppress(OSError, ValueError):  # It has no file descriptor.
            return not stat.S_ISREG(os.fstat(holder.fileno()).st_mode)
    return True


def _reads(source: Any, is_async: bool) -> Any:
    """An iterable of the source's data, by whichever of its methods gives each piece as soon as it arrives."""
    if isinstance(source, (bytes, bytearray, memoryview, str, dict)) or hasattr(source, "model_dump"):
        return [source]
    if hasattr(source, "aiter_bytes") and hasattr(source, "is_closed"):  # httpx and httpx2
        if source.is_closed:
            try:
                return [source.content]
            except RuntimeError:
                raise ValueError("this response was closed or read before: pass it while it is still open") from None
        if is_async and hasattr(source.stream, "__aiter__"):
            return source.aiter_bytes()
        if not hasattr(source.stream, "__iter__"):
            raise async_source_error(source)
        return source.iter_bytes()
    if hasattr(source, "iter_content"):  # requests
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
        raise async_source_error(source)
    raise _unreadable_source_error(source)


def async_source_error(source: Any) -> TypeError:
    """The error for an async source or request that was passed to `stream_sync`."""
    return TypeError(f"this {type(source).__name__} is asynchronous: pass it to blockfold.stream()")


def _unreadable_source_error(source: Any) -> TypeError:
    """The error for an object that cannot be streamed from, with advice on what to pass."""
    if hasattr(source, "__fspath__"):
        advice = 'open it with open(path, "rb"), and pass the file'
    else:
        advice = "pass a request, its response, a binary file, or an iterable of bytes, text or events"
    return TypeError(f"cannot stream from a {type(source).__name__}: {advice}")


def _with_line_end(line: Any) -> Any:
    return line + ("\n" if isinstance(line, str) else b"\n")


async def _async_lines(lines: AsyncIterator[Any]) -> AsyncIterator[Any]:
    async for line in lines:
        yield _with_line_end(line)


class _NestedGenerators:
    """Closes httpx's async byte iterator, which is made of generators inside generators.

    Closing the outer one leaves the rest to the garbage collector, with a warning on trio. So they are unwound from the
    inside, by a read that is cancelled.
    """

    def __init__(self, reads: Any) -> None:
        self._reads = reads

    async def aclose(self) -> None:
        with anyio.CancelScope() as scope:
            scope.cancel()
            async for _ in self._reads:  # What the client had buffered.
                pass


class _AsAsync:
    """An async view of a plain iterator that never blocks, such as a list's."""

    def __init__(self, reads: Iterator[Any]) -> None:
        self._reads = reads

    def __aiter__(self) -> "_AsAsync":
        return self

    async def __anext__(self) -> Any:
        for data in self._reads:
            return data
        raise StopAsyncIteration
