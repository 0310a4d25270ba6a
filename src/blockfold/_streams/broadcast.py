"""One stream for many readers, and frame batching for one."""

from __future__ import annotations

from typing import Any, Self

import anyio

from blockfold._messages.accumulator import merge
from blockfold._messages.chunk import Chunk
from blockfold._messages.errors import TruncatedStreamError
from blockfold._messages.message import Message
from blockfold._streams.asynchronous import Stream, stream
from blockfold._streams.backends import CLOSE_DEADLINE, spawn
from blockfold._streams.log import Feed, Log


class Broadcast:
    """Reads a stream in a task of its own, from the moment it is made, for any number of readers.

    `source` is a `Stream`, or anything that `stream` takes. No reader holds it back, and it runs to its end with or
    without readers. Leaving `async with` stops it.

    ```python
    async with Broadcast(response) as broadcast:
        chunks = [chunk async for chunk in broadcast.subscribe()]
    assert merge(chunks) == broadcast.message
    ```
    """

    __module__ = "blockfold"

    def __init__(self, source: Any) -> None:
        self._stream = source if isinstance(source, Stream) else stream(source)
        self._log = Log()
        self._done = anyio.Event()
        spawn(self._produce)

    async def _produce(self) -> None:
        error: Exception | None = None
        try:
            async for chunk in self._stream:
                self._log.append(chunk)
        except Exception as failure:
            error = failure
        except BaseException:
            error = TruncatedStreamError("the broadcast's task was cancelled; what arrived is in .partial")
            error.partial = self.message
            raise
        finally:
            self._log.close(error)
            self._done.set()

    @property
    def message(self) -> Message:
        """The message so far."""
        return merge(self._log.since(0))

    def subscribe(self, cursor: int | str | None = None, *, interval: float = 0) -> Subscription:
        """A reader that starts at the beginning, or after an earlier reader's `cursor`.

        With an `interval` it gets at most one chunk in that many seconds. A cursor that this broadcast cannot have
        given out raises `ValueError`.
        """
        subscription = Subscription(self._log, cursor, interval)
        if subscription.cursor > self._log.end:
            raise ValueError(f"the cursor {cursor} is past the end of this broadcast")
        return subscription

    async def wait(self) -> Message:
        """Wait for the end, and return the message. A failed stream raises its error."""
        await self._done.wait()
        await self._log.wait(self._log.end)
        return self.message

    async def stop(self) -> Message:
        """Close the upstream, from any task, and return the message so far. Readers end without an error."""
        await self._stream.aclose()
        with anyio.move_on_after(CLOSE_DEADLINE, shield=True):
            await self._done.wait()
        return self.message

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()


class Subscription:
    """An async iterator in which each chunk is the sum of all that this reader has not had yet.

    `cursor` is where it has got to. Give it to `subscribe` to resume from there.
    """

    __module__ = "blockfold"

    def __init__(self, feed: Feed, cursor: int | str | None, interval: float, owned: Broadcast | None = None) -> None:
        text = str(cursor or 0).strip() or "0"
        if not text.isdecimal() or len(text) > 18:
            raise ValueError(f"{cursor!r:.40} is not a cursor")
        self.cursor = int(text)
        self._feed = feed
        self._interval = interval
        self._owned = owned
        self._next_frame = float("-inf")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        try:
            if not await self._feed.wait(self.cursor):
                raise StopAsyncIteration
            await anyio.sleep_until(self._next_frame)
            chunk, self.cursor = await self._feed.read(self.cursor)
        except anyio.get_cancelled_exc_class():
            await self.aclose()
            raise
        self._next_frame = anyio.current_time() + self._interval
        return chunk

    async def aclose(self) -> None:
        """Close the source, if this came from `frames`. A broadcast goes on without its reader."""
        if self._owned:
            await self._owned.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def frames(source: Any, interval: float = 0.03) -> Subscription:
    """The stream as at most one summed chunk every `interval` seconds. Text never waits longer than that.

    Use it in `async with` if the loop may end early, so that the source is closed.

    ```python
    async with frames(response, interval=0.03) as batches:
        async for chunk in batches:
            print(chunk.text, end="")
    ```
    """
    broadcast = Broadcast(source)
    return Subscription(broadcast._log, None, interval, owned=broadcast)  # noqa: SLF001 - the two share this module.


def take_ownership(subscription: Subscription) -> Broadcast | None:
    """The broadcast that this reader would stop if it were cancelled. From now on, the caller has to."""
    owned, subscription._owned = subscription._owned, None  # noqa: SLF001 - a method would be public.
    return owned
