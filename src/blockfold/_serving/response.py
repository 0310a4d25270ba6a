"""The body of a server-sent event response."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, ClassVar

import anyio

from blockfold._chunks.chunk import Chunk
from blockfold._errors import BlockfoldError
from blockfold._io.asynchronous import Stream, stream
from blockfold._io.closing import close_when_dropped
from blockfold._io.hand_over import replay_of
from blockfold._messages.message import Message
from blockfold._runs.broadcast import Broadcast, Subscription, private_broadcast, take_ownership, was_stopped
from blockfold._runs.items import RunItem
from blockfold._runs.run import Run
from blockfold._wire.writing import KEEP_ALIVE

_APPLICATION_FAILED = "The run failed."


class EventProtocol(ABC):
    """Spells a stream's or a run's items as the bytes of one protocol."""

    headers: ClassVar[dict[str, str]] = {}
    has_cursors: ClassVar[bool] = False  # Its client can go on from the middle of an answer.

    @abstractmethod
    def start(self) -> bytes: ...

    @abstractmethod
    def write(self, item: RunItem, cursor: int) -> bytes: ...

    @abstractmethod
    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes: ...

    def keep_alive(self) -> bytes:
        return KEEP_ALIVE


class EventStream:
    """An async iterable of a response's bytes, to be read once. `headers` are the ones to send with it."""

    __module__ = "blockfold.ui"

    def __init__(
        self, source: Any, protocol: EventProtocol, keepalive: float, error_text: Callable[[BlockfoldError], str]
    ) -> None:
        if not keepalive > 0:
            raise ValueError("keepalive is a number of seconds above 0")
        self.headers = {
            "content-type": "text/event-stream",
            "cache-control": "no-cache, no-transform",
            "x-accel-buffering": "no",
            **protocol.headers,
        }
        if isinstance(source, Message):
            source = Run([source])
        if not (protocol.has_cursors and isinstance(source, Subscription)):
            replay_of(source)  # It refuses a source that was read in part.
        self._source = source if isinstance(source, (Subscription, Broadcast, Stream, Run)) else stream(source)
        self._unread: list[Callable[[], Awaitable[object]]] = []
        if not isinstance(self._source, Broadcast):
            self._unread.append(self._source.aclose)
        # If the browser has already left, a framework drops the body unread, and the clean-up in __aiter__ never runs.
        self._guard = close_when_dropped(self._unread)
        self._protocol = protocol
        self._keepalive = keepalive
        self._error_text = error_text
        self._subscription: Subscription[RunItem] | None = None
        self._owned: Broadcast[Any] | None = None
        self._early: list[tuple[RunItem, int]] = []  # What `ready` has read.
        self._is_closed = False
        self._reading: anyio.CancelScope | None = None

    def _subscribe(self) -> Subscription[RunItem]:
        """Keep-alives need a read that can time out and be tried again, which only a broadcast's reader can."""
        if self._subscription is None:
            source: Any = self._source
            if isinstance(source, Subscription):
                self._subscription, self._owned = source, take_ownership(source)
            elif isinstance(source, Broadcast):
                self._subscription = source.subscribe()
            else:
                self._owned = private_broadcast(source)
                self._subscription = self._owned.subscribe()
            self._unread[:] = [self._owned.stop] if self._owned else []
        return self._subscription

    async def ready(self) -> None:
        """Wait until the answer begins, and raise a failure that comes first, so that it can become an HTTP status."""
        subscription = self._subscribe()
        try:
            while not (self._early and _has_begun(self._early[-1][0])):
                if (item := await anext(subscription, None)) is None:
                    return
                self._early.append((item, subscription.cursor))
        except BaseException:
            await self._stop()
            raise

    async def __aiter__(self) -> AsyncIterator[bytes]:
        subscription, protocol = self._subscribe(), self._protocol
        self._unread.clear()
        try:
            await self._guard.aclose()
            if opening := protocol.start() + b"".join([protocol.write(*early) for early in self._early]):
                yield opening
            due = anyio.current_time() + self._keepalive
            while self._owned or not self._is_closed:  # A source of its own ends by itself once it is closed.
                data = None
                with anyio.CancelScope(deadline=due) as self._reading:
                    if (item := await anext(subscription, None)) is None:
                        break
                    data = protocol.write(item, subscription.cursor)
                if data is None:
                    data = protocol.keep_alive()
                if data:
                    yield data
                    due = anyio.current_time() + self._keepalive
            ending = protocol.end(None, "", self._is_closed or was_stopped(subscription))
        except BlockfoldError as error:
            yield protocol.end(error, self._error_text(error), False)
        except Exception:  # The application's own, whose text may hold anything.
            yield protocol.end(BlockfoldError(_APPLICATION_FAILED), _APPLICATION_FAILED, False)
            raise
        else:
            yield ending
        finally:
            await self._stop()

    async def aclose(self) -> None:
        """End the response, from any task, read or not. A broadcast goes on, and any other source is closed."""
        self._is_closed = True
        if self._reading and not self._owned:
            self._reading.cancel()
        unread, self._unread[:] = list(self._unread), []
        for close in unread:
            await close()
        await self._stop()

    async def _stop(self) -> None:
        if self._owned:
            await self._owned.stop()


def _has_begun(item: RunItem) -> bool:
    """An error event comes as a chunk with a finish reason alone, and then as an exception."""
    return not isinstance(item, Chunk) or bool(item.content_blocks) or item.complete
