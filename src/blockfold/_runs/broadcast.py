"""One stream or run for many readers, and frame batching for one."""

# The functions at the end would be public if they were methods.
# ruff: noqa: SLF001

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar, cast, overload

import anyio

from blockfold._chunks.chunk import Chunk
from blockfold._errors import BlockfoldError, TruncatedStreamError, cause_of
from blockfold._io.asynchronous import Stream, stream
from blockfold._io.backends import CLOSE_DEADLINE, spawn
from blockfold._io.hand_over import Progress, Readable, items_of, replay_of
from blockfold._messages.message import Message
from blockfold._runs import cursors
from blockfold._runs.enclosing import is_inside
from blockfold._runs.items import RunItem
from blockfold._runs.log import Feed, Log
from blockfold._runs.run import Run, state_of
from blockfold._runs.run_state import RunState
from blockfold._runs.transcript import Transcript

if TYPE_CHECKING:  # Python 3.11 has no default for a type variable.
    import typing_extensions

    _ItemT = typing_extensions.TypeVar("_ItemT", default=Chunk)
else:
    _ItemT = TypeVar("_ItemT")


class Broadcast(Generic[_ItemT]):
    """Reads a stream or a run in a task of its own, from the moment it is made, for any number of readers.

    `source` is a `Run`, a `Stream`, or anything that `stream` takes. No reader holds it back, and it runs to its end
    with or without readers. Leaving `async with` stops it. Since it may have no reader, a failure also goes to the
    logger `blockfold`.

    ```python
    async with Broadcast(response) as broadcast:
        chunks = [chunk async for chunk in broadcast.subscribe()]
    assert merge(chunks) == broadcast.message
    ```
    """

    __module__ = "blockfold"

    @overload
    def __init__(self: Broadcast[RunItem], source: Run) -> None: ...
    @overload
    def __init__(self: Broadcast[Chunk], source: Any) -> None: ...
    def __init__(self, source: Any) -> None:
        self._source = source if isinstance(source, (Stream, Run)) else stream(source)
        replay_of(self._source)  # It refuses a source that was read in part.
        self._is_private = False  # It has one reader, which closes it.
        self._response_count = 0  # How many responses to a browser have been made of it.
        self._log = Log(may_be_run=isinstance(source, Run))
        self._done = anyio.Event()
        spawn(self._produce)

    async def _produce(self) -> None:
        error: Exception | None = None
        try:
            async for item in items_of(self._source):
                self._log.append(item)
        except Exception as failure:
            error = failure
        except BaseException:
            error = TruncatedStreamError("the broadcast's task was cancelled")
            error.partial = self.message
            raise
        finally:
            self._log.close(error, isinstance(self._source, Run) and state_of(self._source).was_stopped)
            self._done.set()
            if not self._is_private:
                self._log_failure()

    def _log_failure(self) -> None:
        error, self._log.unreported = self._log.unreported, None
        if isinstance(error, BlockfoldError):
            logging.getLogger("blockfold").warning("a broadcast failed: %r", cause_of(error))
        elif error:
            logging.getLogger("blockfold").error("a broadcast failed", exc_info=error)

    def _transcript(self) -> Transcript:
        if isinstance(self._source, Run):
            return state_of(self._source).transcript
        transcript = Transcript()
        for item, _ in self._log.since(0):
            transcript.add(item)
        return transcript

    @property
    def message(self) -> Message:
        """The message so far. Of a run, it is the last step's."""
        return self._transcript().last_answer

    @property
    def messages(self) -> list[Message]:
        """The messages so far, as `Run.messages` has them."""
        return self._transcript().messages

    def subscribe(self, cursor: int | str | None = None, *, interval: float = 0) -> Subscription[_ItemT]:
        """A reader that starts at the beginning, or after an earlier reader's `cursor`.

        With an `interval` it gets what is new at most once in that many seconds. A cursor that this broadcast cannot
        have given out raises `ValueError`.
        """
        subscription: Subscription[_ItemT] = Subscription(self._log, cursor, interval, self)
        if max(cursors.split(subscription.cursor)) > self._log.end:
            raise ValueError(f"the cursor {cursor} is past the end of this broadcast")
        return subscription

    async def wait(self) -> Message:
        """Wait for the end, and return the message. A failed stream raises its error."""
        await self._done.wait()
        await self._log.wait(self._log.end)
        return self.message

    async def stop(self) -> Message:
        """Close the upstream, from any task, and return the message so far. Readers end without an error."""
        await self._source.aclose()
        if not (isinstance(self._source, Run) and is_inside(state_of(self._source))):  # The end would wait for it.
            with anyio.move_on_after(CLOSE_DEADLINE, shield=True):
                await self._done.wait()
        self._log_failure()
        return self.message

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()


class _Position(Progress):
    """Where a subscription has got to."""

    def __init__(self, cursor: int) -> None:
        self.cursor = cursor

    @property
    def has_been_read(self) -> bool:
        return self.cursor != 0

    def replay(self) -> Iterator[Any] | None:
        return None


class Subscription(Readable, Generic[_ItemT]):
    """An async iterator in which each chunk is the sum of all that this reader has not had yet of one step.

    `cursor` is where it has got to. Give it to `subscribe` to resume from there.
    """

    __module__ = "blockfold"

    def __init__(
        self, feed: Feed, cursor: int | str | None, interval: float, broadcast: Broadcast[Any] | None = None
    ) -> None:
        self.cursor = cursors.parse(cursor)
        self._batch: list[cursors.Placed] = []  # What it has fetched and not given out, last first.
        self._feed = feed
        self._interval = interval
        self._broadcast = broadcast  # If that is in this process.
        self._owned: Broadcast[Any] | None = None
        self._next_frame = float("-inf")

    @property
    def _progress(self) -> Progress:  # type: ignore[override]
        return _Position(self.cursor)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> _ItemT:
        if not self._batch:
            await self._fetch()
        item, self.cursor = self._batch.pop()
        return cast(_ItemT, item)

    async def _fetch(self) -> None:
        try:
            if not await self._feed.wait(self.cursor):
                raise StopAsyncIteration
            await anyio.sleep_until(self._next_frame)
            self._batch = (await self._feed.read(self.cursor))[::-1]
        except anyio.get_cancelled_exc_class():
            await self.aclose()
            raise
        if not self._batch:
            raise ValueError(f"the cursor {self.cursor} is not one of this broadcast's")
        self._next_frame = anyio.current_time() + self._interval

    async def aclose(self) -> None:
        """Close the source, if this came from `frames`. A broadcast goes on without its reader."""
        if self._owned:
            await self._owned.stop()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


@overload
def frames(source: Run, interval: float = 0.03) -> Subscription[RunItem]: ...
@overload
def frames(source: Any, interval: float = 0.03) -> Subscription[Chunk]: ...
def frames(source: Any, interval: float = 0.03) -> Subscription[Any]:
    """A stream or a run as at most one summed chunk every `interval` seconds. Text never waits longer than that.

    Use it in `async with` if the loop may end early, so that the source is closed.

    ```python
    async with frames(response, interval=0.03) as batches:
        async for chunk in batches:
            print(chunk.text, end="")
    ```
    """
    broadcast = private_broadcast(source)
    subscription = broadcast.subscribe(interval=interval)
    subscription._owned = broadcast
    return subscription


def private_broadcast(source: Any) -> Broadcast[Any]:
    """A broadcast for one reader, which stops it. A failure is logged only if that reader has not had it."""
    broadcast: Broadcast[Any] = Broadcast(source)
    broadcast._is_private = True
    return broadcast


class Audience(NamedTuple):
    """What a response to a browser can learn of the other responses to the same source."""

    name: str | None  # Of the broadcast, if the source is one.
    has_been_served: bool  # An earlier response has read it, so this one is for a page that has come back.


def join_audience(source: object) -> Audience:
    broadcast = _broadcast_of(source)
    if broadcast is None:
        return Audience(feed_of(source).name if isinstance(source, Subscription) else None, False)
    broadcast._response_count += 1
    return Audience(broadcast._log.name, broadcast._response_count > 1)


def run_behind(source: object) -> RunState | None:
    """The run that this source is or reads, if that is in this process."""
    if broadcast := _broadcast_of(source):
        source = broadcast._source
    return state_of(source) if isinstance(source, Run) else None


def _broadcast_of(source: object) -> Broadcast[Any] | None:
    if isinstance(source, Subscription):
        return source._broadcast
    return source if isinstance(source, Broadcast) else None


def may_be_run(source: object) -> bool:
    if isinstance(source, Broadcast):
        source = source.subscribe()
    return feed_of(source).may_be_run if isinstance(source, Subscription) else isinstance(source, Run)


def was_stopped(subscription: Subscription[Any]) -> bool:
    return feed_of(subscription).was_stopped


def feed_of(subscription: Subscription[Any]) -> Feed:
    return subscription._feed


def take_ownership(subscription: Subscription[Any]) -> Broadcast[Any] | None:
    """The broadcast that this reader would stop if it were cancelled. From now on, the caller has to."""
    owned, subscription._owned = subscription._owned, None
    return owned
