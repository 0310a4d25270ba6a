"""`Session`: many responses on one connection, on asyncio and trio."""

import inspect
import logging
from collections.abc import AsyncIterator, Callable
from functools import partial
from math import inf
from types import AsyncGeneratorType
from typing import Any, Self

import anyio

from blockfold._chunks.names import SessionDialectName
from blockfold._decode.connection import READ_SIZE, Connection, error_event
from blockfold._decode.engine import DEFAULT_MAX_BYTES
from blockfold._decode.engines import Transforms
from blockfold._decode.response import FRAME_OVERHEAD, Response
from blockfold._errors import IdleTimeoutError, ProviderError, cause_of
from blockfold._io import failures
from blockfold._io.asynchronous import Stream, check_idle_timeout, stream_through
from blockfold._io.backends import CLOSE_DEADLINE, spawn
from blockfold._io.sockets import as_bytes, frames_of
from blockfold._messages.message import Message
from blockfold._wire.framing import Frames

_BATCH = READ_SIZE // 2  # Bytes, after which other tasks get a turn even if the source never waits.
_BACKLOG_BYTES, _BACKLOG_RESPONSES = 1 << 18, 64  # Past either, quick readers get time to catch up.
_QUICK_READ = 0.002  # Seconds.
_log = logging.getLogger("blockfold")


class Session:
    """Reads a WebSocket connection, and gives each response on it as a `Stream`, in the order in which they began.

    `source` is a connection of `websockets`, aiohttp, or the openai or google-genai SDK, or any async iterable of
    frames. You open it, send on it and close it. `dialect` is recognised if it is None.

    `on_event` is called, and awaited if need be, with each frame that belongs to no response. `max_bytes` bounds each
    response, and all that waits unread. `idle_timeout` counts only inside a response.

    ```python
    async def connection():
        yield {"serverContent": {"outputTranscription": {"text": "At noon."}, "turnComplete": True}}


    async with Session(connection()) as session:
        assert (await session.next().collect()).text == "At noon."
    ```
    """

    __module__ = "blockfold"

    def __init__(
        self,
        source: Any,
        dialect: SessionDialectName | None = None,
        *,
        transforms: Transforms = (),
        on_event: Callable[[dict[str, Any]], object] | None = None,
        max_bytes: int | None = DEFAULT_MAX_BYTES,
        idle_timeout: float | None = None,
    ) -> None:
        check_idle_timeout(idle_timeout)
        self._connection = Connection(dialect, transforms, max_bytes)
        self._receiver = _Receiver(source, self._connection, on_event)
        self._idle_timeout = idle_timeout or inf

    def next(self, lane: str | None = None) -> Stream:
        """The stream of the lane's next response, at once. `lane` is the `stream_id` that you sent, if any.

        The stream stands for that response: if you close it or cancel its read, the response is dropped.
        """
        if lane is not None and not isinstance(lane, str):
            raise TypeError(f"a lane is a string or None, not {type(lane).__name__}")
        return self._stream_of(self._connection.next_of_lane(lane or None))

    @property
    def messages(self) -> list[Message]:
        """The conversation so far, with no sound: the answers, the user's spoken words, and what the server echoes."""
        return self._connection.conversation.messages

    def add(self, message: Message) -> None:
        """Put in `messages` what you are about to send and the server does not echo, such as a result for Gemini."""
        if not isinstance(message, Message):
            raise TypeError(f"expected a Message, not {type(message).__name__}")
        self._connection.conversation.add(message)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Stream:
        connection = self._connection
        while (response := connection.next_begun()) is None:
            if connection.is_over:
                self._receiver.raise_failure()
                raise connection.error or StopAsyncIteration
            await self._receiver.news()
        return self._stream_of(response)

    def _stream_of(self, response: Response) -> Stream:
        assert response.engine is not None
        source = _ResponseSource(response, self._connection, self._receiver, self._idle_timeout)
        return stream_through(source, response.engine)

    async def aclose(self) -> None:
        """Stop reading the connection, which stays open. Responses that have not ended are truncated."""
        await self._receiver.stop()
        self._receiver.raise_failure()

    async def __aenter__(self) -> Self:
        self._receiver.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class _Receiver:
    """Reads the connection in a task of its own, so that a reader's cancellation never costs a frame."""

    def __init__(
        self, source: Any, connection: Connection, on_event: Callable[[dict[str, Any]], object] | None
    ) -> None:
        self._source = source
        self._frames: AsyncIterator[Any] = frames_of(source)
        self._connection = connection
        self._on_event = on_event
        self._scope: anyio.CancelScope | None = None
        self._task_id: int | None = None
        self._has_stopped: anyio.Event | None = None
        self._has_news: anyio.Event | None = None
        self._failure: Exception | None = None  # From the application's own code, until it has been raised.

    def start(self) -> None:
        """Begin to read, unless that has been done."""
        if self._scope is None and not self._connection.is_over:
            self._scope, self._has_stopped = anyio.CancelScope(), anyio.Event()
            spawn(partial(self._run, self._scope, self._has_stopped))

    async def stop(self) -> None:
        """End the session, and wait until the task has let go of the connection."""
        self._connection.close()
        self._announce()
        is_in_on_event = self._task_id == anyio.get_current_task().id  # The task ends when that returns.
        if self._scope and self._has_stopped and not is_in_on_event:
            self._scope.cancel()
            with anyio.move_on_after(CLOSE_DEADLINE, shield=True):
                await self._has_stopped.wait()

    async def news(self) -> None:
        """Wait until a response has begun that nobody has asked for, or the session has ended."""
        self.start()
        self._has_news = self._has_news or anyio.Event()
        await self._has_news.wait()

    def raise_failure(self) -> None:
        """Raise, once, what `on_event`, a transform or the application's own source has raised."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _announce(self) -> None:
        if self._has_news:
            self._has_news.set()
            self._has_news = None

    async def _run(self, scope: anyio.CancelScope, has_stopped: anyio.Event) -> None:
        self._task_id = anyio.get_current_task().id
        try:
            with scope:
                try:
                    await self._receive()
                finally:  # An iterator that was made for this session is ours to close. The source is not.
                    if isinstance(self._frames, AsyncGeneratorType) and self._frames is not self._source:
                        await self._frames.aclose()
        except Exception as failure:
            self._failure = failure
            self._connection.close(partial(failures.explain, failure, is_response=False, has_ended=False))
        finally:
            self._task_id = None
            self._connection.close()
            self._announce()
            has_stopped.set()

    async def _receive(self) -> None:
        """Sort frames until the connection ends. Only the application's own errors are raised."""
        # The hot path.
        connection, batch, is_receiving = self._connection, 0, True
        try:
            async for frame in self._frames:
                data = frame.encode("utf-8", "surrogatepass") if type(frame) is str else as_bytes(frame)
                is_receiving = False
                if connection.feed(data):
                    if connection.unclaimed:
                        self._announce()
                    await self._pass_on_events()
                    if connection.is_over:
                        return
                batch += len(data) + FRAME_OVERHEAD
                if batch > _BATCH:
                    batch = 0
                    await self._let_readers_run()
                is_receiving = True
        except Exception as failure:
            if not is_receiving or not await self._end_by_connection_error(failure):
                raise

    async def _end_by_connection_error(self, failure: Exception) -> bool:
        """End the session if the source has failed as connections do. Returns False for any other exception."""
        explain = partial(failures.explain, failure, is_response=False, has_ended=False)
        error, connection = explain(), self._connection
        if not (error.retryable or isinstance(error, ProviderError)):
            return False
        if not connection.is_awaited:
            connection.notify(error_event("connection_lost", f"{cause_of(error)} ({failure})"))
        connection.close(explain)
        await self._pass_on_events()
        return True

    async def _pass_on_events(self) -> None:
        events = self._connection.events
        while events:
            event = events.popleft()
            if self._on_event is not None:
                if inspect.isawaitable(result := self._on_event(event)):
                    await result
            elif event.get("error"):
                _log.warning("the session has had an error, and no on_event: %.500r", event["error"])

    async def _let_readers_run(self) -> None:
        """Wait for readers who are behind, but only while they are quick.

        One who plays sound as it reads is always behind, and must still hear at once that the user has cut in.
        """
        connection = self._connection
        await anyio.sleep(0)
        while connection.unread > _BACKLOG_BYTES or len(connection.unclaimed) > _BACKLOG_RESPONSES:
            before = connection.unread
            await anyio.sleep(_QUICK_READ)
            if connection.unread >= before:
                break


class _ResponseSource:
    """The source of one response's stream."""

    def __init__(self, response: Response, connection: Connection, receiver: _Receiver, idle_timeout: float) -> None:
        self._response = response
        self._connection = connection
        self._receiver = receiver
        self._idle_timeout = idle_timeout

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Frames:
        response = self._response
        response.is_being_read = True
        while not response.frames:
            if response.is_over:
                raise response.error or StopAsyncIteration
            await self._wait()
        return self._connection.take_frames(response)

    async def _wait(self) -> None:
        self._receiver.start()
        response, has_news = self._response, anyio.Event()
        response.wake = has_news.set
        try:
            if not response.has_begun or self._idle_timeout == inf:
                await has_news.wait()
                return
            with anyio.move_on_after(self._idle_timeout):
                await has_news.wait()
            if not has_news.is_set():
                raise IdleTimeoutError(f"nothing arrived for {self._idle_timeout:g} seconds")
        finally:
            response.wake = None

    async def aclose(self) -> None:
        self._connection.leave(self._response)

    def __del__(self) -> None:
        if self._response.engine is not None:
            self._connection.abandon(self._response)
