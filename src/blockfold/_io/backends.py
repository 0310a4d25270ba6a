"""The things that anyio cannot do here, each once for asyncio and once for trio.

A stream works under a bare `async for`, so it has no task group, and no cancel scope may span its `yield`.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import nullcontext
from contextvars import copy_context
from functools import partial
from importlib import import_module
from math import inf
from time import monotonic
from types import coroutine
from typing import Any

import anyio

CLOSE_DEADLINE = 5.0
_detached: set[Any] = set()  # asyncio holds its tasks only weakly.


def _async_library() -> Any:
    """The `asyncio` or `trio` module, whichever runs this task.

    It is looked up late, because importing asyncio takes longer than importing blockfold.
    """
    return import_module(anyio.get_cancelled_exc_class().__module__.partition(".")[0])


def is_trio() -> bool:
    """Whether the current task runs on trio, and not on asyncio."""
    return bool(_async_library().__name__ == "trio")


def cancel_scope_token() -> object:
    """A value that compares equal for as long as the current task is in the same innermost cancel scope.

    Neither anyio nor trio has a public way to ask, so this reads a private attribute. If that is ever gone, no two
    tokens are equal, and callers assume the unsafe case: that a scope has been entered.
    """
    unknown = object()
    if is_trio():
        return [getattr(_async_library().lowlevel.current_task(), "_cancel_status", unknown)]
    with anyio.CancelScope() as probe:
        parent = getattr(probe, "_parent_scope", unknown)
    return [parent]


def spawn(run: Callable[[], Awaitable[None]]) -> Any:
    """Start `run` in a background task that belongs to no task group. `run` may raise only its cancellation."""
    backend = _async_library()
    if backend.__name__ == "trio":
        return backend.lowlevel.spawn_system_task(run, context=copy_context())
    task = backend.create_task(run())
    _detached.add(task)
    task.add_done_callback(_detached.discard)
    return task


def scheduler_for_threads() -> Callable[[Callable[[], object]], object]:
    """Return a function with which any thread can schedule a callback in the current event loop.

    That function does not wait for the callback, and raises RuntimeError once the event loop has ended.
    """
    backend = _async_library()
    if backend.__name__ == "trio":
        return partial(backend.lowlevel.current_trio_token().run_sync_soon)
    return partial(backend.get_running_loop().call_soon_threadsafe)


async def shielded(run: Callable[[], Awaitable[None]], deadline: float = CLOSE_DEADLINE) -> None:
    """Await the clean-up `run` for up to `deadline` seconds, even if the current task is cancelled meanwhile.

    anyio's shield does not hold off asyncio's `Task.cancel()`. So on asyncio `run` gets a task of its own, and a
    cancellation is raised once that task has ended.
    """

    async def bounded() -> None:
        with anyio.move_on_after(deadline, shield=True):
            await run()

    backend = _async_library()
    if backend.__name__ == "trio":
        return await bounded()
    task, cancelled = spawn(bounded), None
    with anyio.CancelScope(shield=True):
        while not task.done():
            try:
                await backend.wait([task])
            except backend.CancelledError as error:
                cancelled = error
    if cancelled:
        raise cancelled
    return None


class Watchdog:
    """Cancels a pending read when the idle timeout passes, or when another task calls `interrupt`.

    For speed, the reading loop sets the fields itself: `reading_task = current_task(loop)` and `last_activity` before a
    read, and `reading_task = None` after it.
    """

    __slots__ = ("_polling_scope", "current_task", "has_fired", "last_activity", "loop", "reading_task", "timeout")
    current_task: Callable[[Any], Any]

    def __init__(self) -> None:
        self.loop: Any = None
        self.reading_task: Any = None
        self.last_activity = monotonic()
        self.timeout = inf
        self.has_fired = False  # The watchdog has cancelled a read.
        self._polling_scope: anyio.CancelScope | None = None

    @staticmethod
    def start() -> "Watchdog":
        """Make a watchdog for the running async library. It has no timeout yet."""
        backend = _async_library()
        return _TrioWatchdog(backend) if backend.__name__ == "trio" else _AsyncioWatchdog(backend)

    def set_timeout(self, seconds: float) -> None:
        """Set the idle timeout, and count it from now. `inf` turns it off."""
        self.timeout, self.last_activity = seconds, monotonic()

    def watch_progress(self, progress: Callable[[], int]) -> None:
        """Poll a count of bytes in the background, and restart the idle timeout whenever the count changes.

        An SDK's iterator swallows keep-alives, so data may arrive although no read returns.
        """
        scope = self._polling_scope = anyio.CancelScope()

        async def poll() -> None:
            seen = progress()
            with scope:
                while True:
                    await anyio.sleep(self.timeout / 8)
                    earlier, seen = seen, progress()
                    if seen != earlier:
                        self._record_activity()

        spawn(poll)

    def _record_activity(self) -> None:
        """Restart the idle timeout."""
        self.last_activity = monotonic()

    def interruptible(self, reads: AsyncIterator[Any], may_hold_scope: bool) -> AsyncIterator[Any]:
        """Wrap an iterator so that the watchdog can cancel its reads. On asyncio it needs no wrapper.

        `may_hold_scope` says that the iterator is a generator that may yield from inside a cancel scope.
        """
        return reads

    def interrupt(self) -> None:
        """Cancel the pending read, from any task. Between reads this does nothing."""
        raise NotImplementedError

    def absorb_cancellation(self, error: BaseException | None) -> bool:
        """Whether a read raised `error` only because the watchdog cancelled it, so that the caller may swallow it.

        On asyncio this also withdraws the watchdog's cancellation of the task. Pass None to do only that.
        """
        return False

    def stop(self) -> None:
        """Stop timing and polling, once the last read is over."""
        self.reading_task = None
        if self._polling_scope:
            self._polling_scope.cancel()


class _AsyncioWatchdog(Watchdog):
    """Interrupts a read with `Task.cancel()`.

    One timer serves the whole stream, since a cancel scope for each read would cost ten times the decoding.
    """

    __slots__ = ("_cancelled_task", "_timer")

    def __init__(self, asyncio: Any) -> None:
        super().__init__()
        self.current_task = asyncio.current_task
        self.loop = asyncio.get_running_loop()
        self._timer: Any = None
        self._cancelled_task: Any = None  # The task that this watchdog has cancelled, until that is withdrawn.

    def set_timeout(self, seconds: float) -> None:
        super().set_timeout(seconds)
        self._schedule_check(seconds)

    def _schedule_check(self, seconds: float) -> None:
        """Replace the timer with one that checks the timeout in `seconds`, or with none for `inf`."""
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, self._check_timeout) if seconds < inf else None

    def _check_timeout(self) -> None:
        """Interrupt a read that has timed out. Otherwise set the timer for the earliest moment that one could."""
        left = self.timeout if self.reading_task is None else self.last_activity + self.timeout - monotonic()
        if left > 0:
            self._schedule_check(left)
        else:
            self.interrupt()

    def interrupt(self) -> None:
        if self.reading_task is not None and not self.has_fired:
            self.has_fired, self._cancelled_task = True, self.reading_task
            self.reading_task.cancel()

    def absorb_cancellation(self, error: BaseException | None) -> bool:
        task, self._cancelled_task = self._cancelled_task, None
        is_only_ours = task is not None and task.uncancel() == 0
        return is_only_ours and isinstance(error, anyio.get_cancelled_exc_class())

    def stop(self) -> None:
        super().stop()
        self.absorb_cancellation(None)
        self._schedule_check(inf)


class _TrioWatchdog(Watchdog):
    """Interrupts a read by cancelling a scope around it, which is the only way that trio has."""

    __slots__ = ("_is_interrupted", "_may_hold_scope", "_reads", "_scope", "_trio")

    def __init__(self, trio: Any) -> None:
        super().__init__()
        self.current_task = id  # Any mark that is not None will do.
        self._trio = trio
        self._scope: Any = trio.CancelScope()
        self._is_interrupted = False

    def interruptible(self, reads: AsyncIterator[Any], may_hold_scope: bool) -> AsyncIterator[Any]:
        self._reads, self._may_hold_scope = reads, may_hold_scope
        return self

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    def __anext__(self) -> Awaitable[Any]:
        return self._read_with_a_scope_for_each_wait() if self._may_hold_scope else self._read_in_one_scope()

    def _new_scope(self) -> Any:
        """Make the cancel scope for the next wait, with the idle timeout as its deadline."""
        scope = self._scope = self._trio.CancelScope()
        if self.timeout < inf:
            scope.deadline = self._trio.current_time() + self.last_activity + self.timeout - monotonic()
        if self._is_interrupted:
            scope.cancel()
        return scope

    async def _read_in_one_scope(self) -> Any:
        """Read the next item inside a cancel scope. A timeout or an interruption ends the iteration."""
        with self._new_scope():
            return await anext(self._reads)
        self.has_fired = True
        raise StopAsyncIteration

    @coroutine
    def _read_with_a_scope_for_each_wait(self) -> Generator[Any, Any, Any]:
        """Read the next item of a generator that may yield from inside a cancel scope of its own.

        Scopes must nest, so none can go around that whole read. The read is stepped by hand, and a scope is open only
        while it is suspended. As on asyncio, the cancellation is delivered once, so that the generator's clean-up can
        wait.
        """
        steps = anext(self._reads).__await__()
        outcome = None  # What trio resumes a task with: a value or an exception, boxed.
        try:
            while True:
                wait = steps.send(outcome)
                with nullcontext() if self.has_fired else self._new_scope():
                    outcome = yield wait
                is_cancellation = isinstance(getattr(outcome, "error", None), self._trio.Cancelled)
                self.has_fired |= is_cancellation and self._scope.cancel_called
        except StopIteration as done:
            return done.value

    def absorb_cancellation(self, error: BaseException | None) -> bool:
        is_cancelled_from_outside = anyio.current_effective_deadline() == -inf
        if isinstance(error, BaseExceptionGroup):  # From a nursery in the generator.
            is_cancellation = error.split(self._trio.Cancelled)[1] is None
        else:
            is_cancellation = isinstance(error, self._trio.Cancelled)
        return self.has_fired and is_cancellation and not is_cancelled_from_outside

    def interrupt(self) -> None:
        if self.reading_task is not None:
            self._is_interrupted = True
            self._scope.cancel()

    def _record_activity(self) -> None:
        super()._record_activity()
        if self.reading_task is not None:
            self._scope.deadline = self._trio.current_time() + self.timeout
