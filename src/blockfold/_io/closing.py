"""Closing a stream or a run, which any task may ask for at any moment.

The reader iterates an async generator. Python raises RuntimeError if one task resumes a generator while another waits
inside its `aclose()`. So the slow work of closing happens outside the generator, once, and other tasks wait for it.
"""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import anyio

from blockfold._io.backends import CLOSE_DEADLINE, cancel_scope_token

# Seconds that `aclose()` gives a busy reader to come back and close the application's generator itself.
# That generator's cancel scopes and context variables belong to the reader's task.
_READER_GRACE = 0.25


class Closing:
    """Runs the clean-up of a stream or a run once, in the right task, and lets other tasks wait for it."""

    __slots__ = ("_done", "_reader_task", "_scope_at_start", "has_begun", "holds_scope", "is_done")

    def __init__(self) -> None:
        self.has_begun = False
        self.is_done = False
        self._done: anyio.Event | None = None  # Made only if a task waits.
        self.holds_scope = False  # The application's generator has yielded from inside a cancel scope.
        self._reader_task: int | None = None
        self._scope_at_start: object = None

    def bind_to_current_task(self) -> None:
        """Record the current task as the reader, along with its cancel scope. Only the first call counts.

        The reader is about to run the application's generator, so it should also be the task that closes it.
        """
        if self._reader_task is None:
            self._reader_task = anyio.get_current_task().id
            self._scope_at_start = cancel_scope_token()

    def update_holds_scope(self) -> None:
        """Set `holds_scope` to whether the application's generator has left a cancel scope open in this task."""
        self.holds_scope = self._scope_at_start is not None and cancel_scope_token() != self._scope_at_start

    def shield(self) -> AbstractContextManager[object]:
        """A context manager that holds off cancellation for up to `CLOSE_DEADLINE` while a generator is closed.

        It does nothing if the generator is inside a cancel scope, since scopes must be left in reverse order of entry.
        """
        if self._is_in_readers_task:
            self.update_holds_scope()
        return nullcontext() if self.holds_scope else anyio.move_on_after(CLOSE_DEADLINE, shield=True)

    @property
    def _is_in_readers_task(self) -> bool:
        """Whether the current task is the reader, or no reader has been recorded."""
        return self._reader_task in (None, anyio.get_current_task().id)

    async def run_once(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        """Await `clean_up` on the first call. Later calls wait up to `CLOSE_DEADLINE` for that one to finish."""
        if self.has_begun:
            await self._wait_until_done(CLOSE_DEADLINE)
            return
        self.has_begun = True
        try:
            await clean_up()
        finally:
            self.is_done = True
            if self._done:
                self._done.set()

    async def wait_for_reader(self, is_reading: Callable[[], bool]) -> bool:
        """After `aclose()`, give the reader's task time to run the clean-up. Returns True if the caller must run it."""
        if is_reading() or not self._is_in_readers_task:
            await self._wait_until_done(_READER_GRACE)
        if not is_reading():
            return not self._only_reader_can_close()
        await self._wait_until_done(CLOSE_DEADLINE - _READER_GRACE)
        return not is_reading()

    def _only_reader_can_close(self) -> bool:
        """Whether the generator is inside a cancel scope of another task, the reader, which is still alive.

        Only the task that entered a scope can leave it. So the reader closes such a generator, however late.
        """
        if self.has_begun or not self.holds_scope or self._is_in_readers_task:
            return False
        return any(task.id == self._reader_task for task in anyio.get_running_tasks())

    async def _wait_until_done(self, seconds: float) -> None:
        """Wait up to `seconds` for the clean-up to finish, shielded from cancellation."""
        if self.is_done:
            return
        self._done = self._done or anyio.Event()
        with anyio.move_on_after(seconds, shield=True):
            await self._done.wait()


async def close_generator(generator: AsyncGenerator[Any, None]) -> None:
    """Close an async generator, and ignore a `GeneratorExit` that comes back inside an exception group."""
    try:
        await generator.aclose()
    except BaseExceptionGroup as group:  # A task group that spans the `yield` wraps GeneratorExit.
        _, others = group.split(GeneratorExit)
        if others:
            raise others from None


def close_when_dropped(closers: list[Callable[[], Awaitable[object]]]) -> AsyncGenerator[None, None]:
    """Return a guard object. When the guard is garbage-collected, the event loop awaits what is left in `closers`.

    An object has no async finalizer, but the event loop closes any async generator that was started and then dropped.
    """
    guard = _run_closers_on_close(closers)
    if sys.get_asyncgen_hooks().finalizer:
        with suppress(StopIteration):
            guard.asend(None).send(None)
    return guard


async def _run_closers_on_close(closers: list[Callable[[], Awaitable[object]]]) -> AsyncGenerator[None, None]:
    """A generator that awaits each of `closers` when it is closed."""
    try:
        yield
    finally:
        for close in closers:
            await close()
