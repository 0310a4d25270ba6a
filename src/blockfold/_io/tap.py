"""Reads an SDK's stream through its own iterator, and still decodes the bytes that the iterator takes in.

The iterator keeps tracing and the SDK's state right. The bytes keep what it drops: `[DONE]`, flags that its types do
not know, and the rest of an answer on which a helper's own bookkeeping fails.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any, Self


def _bytes_method(is_async: bool) -> str:
    """The name of the method that iterates an httpx response's bytes."""
    return "aiter_bytes" if is_async else "iter_bytes"


class Tap:
    """Stands in for a response's byte iterator, and keeps each read until it has been decoded."""

    def __init__(self, response: Any, is_async: bool) -> None:
        method = _bytes_method(is_async)
        self.body = getattr(response, method)()
        self._response = response
        self._reads: list[bytes] = []
        self._is_used = False  # An SDK that reads the response in some other way gives its events instead.
        self._is_reading = False  # Still true after a read has raised.
        setattr(response, method, lambda *_, **__: self)

    @staticmethod
    def fits(response: Any, is_async: bool) -> bool:
        """Whether the response can be tapped: it has httpx's byte iterator, and no other code has replaced that."""
        method = _bytes_method(is_async)
        return hasattr(type(response), method) and hasattr(response, "__dict__") and method not in vars(response)

    def __iter__(self) -> Self:
        return self

    __aiter__ = __iter__

    def __next__(self) -> bytes:
        self._is_used = self._is_reading = True
        return self._keep(next(self.body))

    async def __anext__(self) -> bytes:
        self._is_used = self._is_reading = True
        return self._keep(await anext(self.body))

    def _keep(self, data: bytes) -> bytes:
        """Buffer a read for the decoder, and return it for the SDK."""
        self._is_reading = False
        self._reads.append(data)
        return data

    def _take(self, event: Any = None) -> list[Any]:
        """Take the buffered reads. If the SDK got `event` without reading through the tap, give that event instead."""
        if event is not None and not self._is_used:
            return [event]
        reads, self._reads = self._reads, []
        return reads

    @property
    def _is_response_readable(self) -> bool:
        """Whether the response is still readable after the SDK's iterator has raised, by a fault of its own."""
        return self._is_used and not self._is_reading and not self._response.is_closed

    def reads(self, events: Iterator[Any]) -> Iterator[Any]:
        """Run the SDK's iterator, and yield the bytes that it reads. If only the SDK fails, read on without it."""
        try:
            for event in events:
                yield from self._take(event)
        except Exception:
            yield from self._take()
            if not self._is_response_readable:
                raise
            yield from self.body
        yield from self._take()

    async def async_reads(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        """Run the SDK's async iterator, and yield the bytes that it reads. If only the SDK fails, read on alone."""
        try:
            async for event in events:
                for data in self._take(event):
                    yield data
        except Exception:
            for data in self._take():
                yield data
            if not self._is_response_readable:
                raise
            async for data in self.body:
                yield data
        for data in self._take():
            yield data
