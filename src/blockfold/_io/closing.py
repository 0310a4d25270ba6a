"""Closing a stream or a run, which any task may ask for at any moment.

The reader iterates an async generator. Python raises RuntimeError if one task resumes a generator while another waits
inside its `aclose()`. So the slow work of closing happens outside the generator, once, and other tasks wait for it.
"""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import anyio

from blockfold._io.backends import CLOSE_DEADLINE, innermost_scope

# Seconds that Stop gives a reader that is busy with an item to come back and close the application's generator itself.
# That generator's cancel scopes and context variables belong to the reader's task.
_HANDOVER = 0.25


class Closing:
    """Runs the clean-up once, and lets other tasks wait for it."""

    __slots__ = ("_done", "_reader_task", "_scope_at_start", "has_begun", "holds_scope", "is_done")

    def __init__(self) -> None:
        self.has_begun = False
        self.is_done = False
        self._done: anyio.Event | None = None  # Made only if a task waits.
        self.holds_scope = False  # The application's generator has yielded from inside a cancel scope.
        self._reader_task: int | None = None
        self._scope_at_start: object = None

    def prefer_this_task(self) -> None:
        """The current task is about to run the application's generator, so it should also be the one to close it."""
        if self._reader_task is None:
            self._reader_task = anyio.get_current_task().id
            self._scope_at_start = innermost_scope()

    def generator_has_yielded(self) -> None:
        self.holds_scope = self._scope_at_start is not None and innermost_scope() != self._scope_at_start

    def shield(self) -> AbstractContextManager[object]:
        """Scopes must be left in the reverse order of entry, so none goes around a generator that is inside one."""
        if self._is_in_readers_task:
            self.generator_has_yielded()
        return nullcontext() if self.holds_scope else anyio.move_on_after(CLOSE_DEADLINE, shield=True)

    @property
    def _is_in_readers_task(self) -> bool:
        return self._reader_task in (None, anyio.get_current_task().id)

    async def run(self, clean_up: Callable[[], Awaitable[None]]) -> None:
        if self.has_begun:
            await self._wait(CLOSE_DEADLINE)
            return
        self.has_begun = True
        try:
            await clean_up()
        finally:
            self.is_done = True
            if self._done:
                self._done.set()

    async def wait_for_reader(self, is_reading: Callable[[], bool]) -> bool:
        """After Stop, let the reader do the closing. Returns whether the caller has to do it after all."""
        if is_reading() or not self._is_in_readers_task:
            await self._wait(_HANDOVER)
        if not is_reading():
            return not self._is_bound_to_reader()
        await self._wait(CLOSE_DEADLINE - _HANDOVER)
        return not is_reading()

    def _is_bound_to_reader(self) -> bool:
        """No other task can leave a scope. So the reader closes such a generator when it comes back, however late."""
        if self.has_begun or not self.holds_scope or self._is_in_readers_task:
            return False
        return any(task.id == self._reader_task for task in anyio.get_running_tasks())

    async def _wait(self, seconds: float) -> None:
        if self.is_done:
            return
        self._done = self._done or anyio.Event()
        with anyio.move_on_after(seconds, shield=True):
            await self._done.wait()


async def close_generator(generator: AsyncGenerator[Any, None]) -> None:
    try:
        await generator.aclose()
    except BaseExceptionGroup as group:  # A task group that spans the `yield` wraps GeneratorExit.
        _, others = group.split(GeneratorExit)
        if others:
            raise others from None


def close_when_dropped(closers: list[Callable[[], Awaitable[object]]]) -> AsyncGenerator[None, None]:
    """A guard for the caller to hold. If it is dropped, the event loop awaits whatever is still in the list.

    An object has no async finalizer, but the event loop closes any async generator that was started and then dropped.
    """
    guard = _closing(closers)
    if sys.get_asyncgen_hooks().finalizer:
        with suppress(StopIteration):
            guard.asend(None).send(None)
    return guard


async def _closing(closers: list[Callable[[], Awaitable[object]]]) -> AsyncGenerator[None, None]:
    try:
        yield
    finally:
        for close in closers:
            await close()
