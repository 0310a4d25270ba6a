"""`stream`, on asyncio and trio."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from math import inf
from time import monotonic
from types import AsyncGeneratorType
from typing import Any, Self

import anyio

from blockfold._chunks.chunk import Chunk
from blockfold._decode.engine import DEFAULT_MAX_BYTES
from blockfold._decode.engines import AnyEngine, SourceDialect, Transforms, engine_for
from blockfold._errors import BlockfoldError, IdleTimeoutError
from blockfold._io import unsent
from blockfold._io.backends import CLOSE_DEADLINE, Watchdog, shielded
from blockfold._io.closing import Closing, close_generator
from blockfold._io.intake import GRACE, Intake, NewText, Reading
from blockfold._io.unsent import log_failure_on_leaving
from blockfold._messages.message import Message

_STEPS_BETWEEN_CHECKPOINTS = 128  # A source that never waits must still let other tasks run.


def stream(
    source: Any,
    dialect: SourceDialect | None = None,
    *,
    choice: int = 0,
    think_tags: tuple[str, str] | None = None,
    transforms: Transforms = (),
    max_bytes: int | None = DEFAULT_MAX_BYTES,
    idle_timeout: float | None = None,
) -> "Stream":
    """Read a model's answer as chunks.

    `source` is a request that has not been made, such as an SDK's call without its `await`: an awaitable, a context
    manager or a function with no arguments. The first read makes it, and its failure is a `BlockfoldError` too.
    `source` may also be a response: an HTTP client's, an SDK's stream, a binary file, or an iterable of bytes, text,
    parsed events or `Chunk`s. Whatever blocks is read in a thread.

    If nothing arrives for `idle_timeout` seconds, `IdleTimeoutError` is raised. The other arguments are those of
    `Decoder`.

    blockfold reads an SDK's stream through the SDK's own iterator, so that tracing, tool runners and resumed responses
    keep working. If nothing watches a plain OpenAI or Anthropic stream, it reads the bytes under it instead, which is
    faster. Nothing can interrupt a blocking request, so after Stop its thread closes the response when it comes.

    After the end marker, a stream waits up to 2 seconds for the body to end, so that the connection returns to its
    pool. Closing a source may take up to 5 seconds. Keep-alives count as life for `idle_timeout`, and your own time
    between chunks does not count.

    ```python
    async with stream(response) as answer:
        async for chunk in answer:
            print(chunk.text, end="")
    assert answer.message == normalize(body)
    ```
    """
    check_idle_timeout(idle_timeout)
    return stream_through(source, engine_for(dialect, choice, think_tags, max_bytes, transforms), idle_timeout or inf)


def stream_through(source: Any, engine: AnyEngine, idle_timeout: float = inf) -> "Stream":
    """The stream that feeds this source to this engine."""
    return Stream(_Pump(Intake(source, engine, is_async=True), idle_timeout))


def check_idle_timeout(seconds: float | None) -> None:
    """Raise ValueError for a value that `idle_timeout` does not take."""
    if seconds is not None and not seconds > 0:
        raise ValueError("idle_timeout is a number of seconds above 0, or None")


class Stream(Reading):
    """An async iterator of `Chunk` and an async context manager, made by `stream`.

    It owns its source, and closes it at the end, on an error, on cancellation, and when it is closed itself.
    """

    __module__ = "blockfold"

    def __init__(self, pump: "_Pump") -> None:
        self._pump = pump
        self._progress = pump.intake
        # The generator does not refer back to the stream, so a stream that is dropped closes at once.
        self._chunks: Any = pump.chunks()

    def __aiter__(self) -> AsyncIterator[Chunk]:
        # Iterating the generator itself saves a coroutine for each chunk.
        return self if self._pump.closing.has_begun or self._chunks.ag_running else self._chunks

    async def __anext__(self) -> Chunk:
        if self._chunks.ag_running:
            raise RuntimeError("another task is reading this stream: use Broadcast for several readers")
        chunk: Chunk | None = await anext(self._chunks, None)
        if chunk is None:
            self._progress.raise_error()
            raise StopAsyncIteration
        return chunk

    async def texts(self) -> AsyncGenerator[str, None]:
        """The answer's text, piece by piece. It closes the stream."""
        new_text = NewText()
        async with self:
            async for chunk in self:
                if text := new_text.of(chunk):
                    yield text

    async def collect(self) -> Message:
        """Read the rest, and return the message."""
        async for _ in self:
            pass
        return self.message

    async def aclose(self) -> None:
        """Stop reading and close the source, from any task. `message` keeps what has arrived."""
        pump, chunks = self._pump, self._chunks
        try:
            self._progress.stop()  # A user's transform may raise here.
        finally:
            pump.interrupt()
            if await pump.closing.wait_for_reader(lambda: chunks.ag_running):
                await pump.close()
            if pump.closing.is_done and not chunks.ag_running:
                await chunks.aclose()  # Nothing is left in it to wait for.
        if error := self._pump.closing_error:
            self._pump.closing_error = None
            raise error

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class _Pump:
    """Moves reads from the source into the decoder, keeps the time limits, and closes the source."""

    def __init__(self, intake: Intake, idle_timeout: float) -> None:
        self.intake = intake
        self.closing = Closing()
        self.closing_error: BlockfoldError | None = None  # From the application's generator.
        self._idle_timeout = idle_timeout
        self._watchdog: Watchdog | None = None
        # A generator that stays inside the request's context managers until it is closed.
        self._request_context: AsyncGenerator[Any, None] | None = None

    async def _open(self, watchdog: Watchdog) -> AsyncIterator[Any]:
        """Make the request if it is unsent, start the idle timeout, and return the source's interruptible iterator."""
        intake = self.intake
        watchdog.set_timeout(self._idle_timeout)
        if (request := intake.start()) is not None:
            self._request_context = unsent.make(request, before_entering=self.closing.bind_to_current_task)
            intake.attach(await anext(watchdog.interruptible(self._request_context, may_hold_scope=True)))
            self.closing.update_holds_scope()
            if watchdog.has_fired:  # The client has swallowed the interruption.
                raise IdleTimeoutError("the response came too late")
            watchdog.set_timeout(self._idle_timeout)
        source = intake.source
        if intake.has_error_status:  # An error's body is not worth a long wait.
            watchdog.set_timeout(min(self._idle_timeout, CLOSE_DEADLINE))
        if source.progress and self._idle_timeout < inf:
            watchdog.watch_progress(source.progress)
        if source.may_hold_scope:
            self.closing.bind_to_current_task()
        return watchdog.interruptible(source.reads, source.may_hold_scope)

    async def chunks(self) -> AsyncGenerator[Chunk, None]:
        """Read the source to its end, yield the decoded chunks, close the source, and raise the stream's error.

        This is the hot path, so it is flat, with its state in locals. `watchdog.reading_task` is set only while a
        read is under way. That is when the watchdog may interrupt, and it also tells the source's exceptions from
        those that are thrown in at a `yield`.
        """
        intake = self.intake
        engine = intake.engine
        if self.closing.has_begun:  # It was stopped before its first read.
            return
        watchdog = self._watchdog = Watchdog.start()
        current_task, loop = watchdog.current_task, watchdog.loop
        drained_by = inf  # After the end marker: the time at which to stop waiting for the body to end.
        steps = _STEPS_BETWEEN_CHECKPOINTS
        is_first = awaits_token = True
        failure: Exception | None = None
        try:
            watchdog.reading_task = current_task(loop)
            reads = await self._open(watchdog)
            is_timed = watchdog.timeout < inf
            async for data in reads:
                watchdog.reading_task = None
                if awaits_token:
                    if is_first:
                        is_first = False
                        self.closing.update_holds_scope()
                    awaits_token = intake.timing.first_token is None
                    feed = intake.feed_and_time if awaits_token else intake.feed
                for chunk in feed(data) or (None,):  # A read with no chunk counts towards a checkpoint too.
                    if chunk is not None:
                        yield chunk
                    steps -= 1
                    if not steps:
                        steps = _STEPS_BETWEEN_CHECKPOINTS
                        await anyio.sleep(0)
                if engine.fast_path is None:  # On the fast path, none of the following can have changed.
                    if engine.is_over:
                        break
                    if not chunk and monotonic() > drained_by:
                        failure = IdleTimeoutError("only keep-alives have followed the end marker")
                        break
                    is_draining = drained_by < inf
                    if engine.has_ended != is_draining:  # It has ended, or a second message has begun.
                        intake.timing.mark_end(engine.has_ended)
                        grace = GRACE if engine.has_ended else inf
                        is_timed, drained_by = True, monotonic() + grace
                        watchdog.set_timeout(min(grace, self._idle_timeout))
                watchdog.reading_task = current_task(loop)
                if is_timed:
                    watchdog.last_activity = monotonic()
        except BaseException as error:
            if watchdog.reading_task is not None and isinstance(error, Exception):
                failure = error
            elif not watchdog.absorb_cancellation(error):
                intake.abort(error)
                raise
        finally:
            watchdog.stop()
            # What the application's generator raises as it is interrupted says more than the timeout does.
            if watchdog.has_fired and (failure is None or not intake.source.is_applications):
                failure = IdleTimeoutError(f"nothing arrived for {watchdog.timeout:g} seconds")
            try:
                last = intake.end(failure)
            finally:
                await self.close()
        for chunk in last:
            yield chunk
        self.closing_error = None
        intake.raise_error()

    def interrupt(self) -> None:
        """End the read that another task is waiting in, if there is one."""
        if self._watchdog:
            self._watchdog.interrupt()

    async def close(self) -> None:
        """Close the source, or wait for the task that is closing it already."""
        await self.closing.run_once(self._close_source)

    async def _close_source(self) -> None:
        """Close all that the source owns, in order, and then leave the request's context managers."""
        owned = self.intake.source.owned
        try:
            # Generators close in this task, where their cancel scopes and context variables belong.
            while owned and isinstance(owned[0], AsyncGeneratorType):
                with self.closing.shield():
                    try:
                        await close_generator(owned.pop(0))
                    except Exception as failure:
                        self.closing_error = self.intake.record_close_error(failure)
        finally:
            try:
                if owned:
                    await shielded(self._close_remaining)
            finally:
                await self._leave_request()

    async def _leave_request(self) -> None:
        """Exit the async context managers that were entered to make the request. A failure is logged."""
        if self._request_context:
            with self.closing.shield():
                try:
                    await close_generator(self._request_context)
                except Exception as failure:  # The answer, or the first error, matters more.
                    log_failure_on_leaving(failure)

    async def _close_remaining(self) -> None:
        """Close each remaining object of the source by its `aclose`, `release` or `close`, and ignore failures."""
        owned = self.intake.source.owned
        while owned:
            thing = owned.pop(0)
            close = getattr(thing, "aclose", None) or getattr(thing, "release", None) or getattr(thing, "close", None)
            with suppress(Exception):  # The answer, or the first error, matters more.
                if close and hasattr(closing := close(), "__await__"):
                    await closing
