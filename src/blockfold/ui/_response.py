"""The body of a server-sent event response."""

import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import suppress
from typing import Any, ClassVar

import anyio

from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._messages.chunk import Chunk
from blockfold._messages.errors import BlockfoldError
from blockfold._streams.asynchronous import Stream, stream
from blockfold._streams.broadcast import Broadcast, Subscription, take_ownership

# JSON escapes CR and LF. Some clients also end a line at these.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def frame(data: JSON, head: str = "") -> bytes:
    text = exact_json.dumps(data)
    return f"{head}data: {text if text.isascii() else exact_json.mend(text).translate(_LINE_BREAKS)}\n\n".encode()


def frames(events: Iterable[JSON]) -> bytes:
    return b"".join(map(frame, events))


class Protocol(ABC):
    headers: ClassVar[dict[str, str]] = {}

    @abstractmethod
    def start(self) -> bytes: ...

    @abstractmethod
    def write(self, chunk: Chunk, cursor: int) -> bytes: ...

    @abstractmethod
    def end(self, error: BlockfoldError | None, error_text: str) -> bytes: ...


async def _closing(unread: list[Any]) -> AsyncGenerator[None, None]:
    try:
        yield
    finally:
        for source in unread:
            await source.aclose()


class EventStream:
    """An async iterable of a response's bytes, to be read once. `headers` are the ones to send with it."""

    __module__ = "blockfold.ui"

    def __init__(
        self, source: Any, protocol: Protocol, keepalive: float, error_text: Callable[[BlockfoldError], str]
    ) -> None:
        if not keepalive > 0:
            raise ValueError("keepalive is a number of seconds above 0")
        self.headers = {
            "content-type": "text/event-stream",
            "cache-control": "no-cache, no-transform",
            "x-accel-buffering": "no",
            **protocol.headers,
        }
        self._source = source if isinstance(source, (Subscription, Broadcast, Stream)) else stream(source)
        self._unread = [] if isinstance(source, Broadcast) else [self._source]
        # If the browser has already left, a framework drops the body unread, and the clean-up in __aiter__ never runs.
        # But the event loop closes any async generator that was started and then dropped.
        self._guard = _closing(self._unread)
        if sys.get_asyncgen_hooks().finalizer:
            with suppress(StopIteration):
                self._guard.asend(None).send(None)
        self._protocol = protocol
        self._keepalive = keepalive
        self._error_text = error_text

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._unread.clear()
        await self._guard.aclose()
        # Keep-alives need a read that can time out and be tried again, which only a broadcast's reader can.
        source = self._source
        if isinstance(source, Subscription):
            subscription, owned = source, take_ownership(source)
        else:
            broadcast = source if isinstance(source, Broadcast) else Broadcast(source)
            subscription, owned = broadcast.subscribe(), None if broadcast is source else broadcast
        try:
            yield self._protocol.start()
            due = anyio.current_time() + self._keepalive
            while True:
                data = b": keep-alive\n\n"
                with anyio.CancelScope(deadline=due):
                    if (chunk := await anext(subscription, None)) is None:
                        break
                    data = self._protocol.write(chunk, subscription.cursor)
                if data:
                    yield data
                    due = anyio.current_time() + self._keepalive
        except BlockfoldError as error:
            yield self._protocol.end(error, self._error_text(error))
        else:
            yield self._protocol.end(None, "")
        finally:
            if owned:
                await owned.stop()
