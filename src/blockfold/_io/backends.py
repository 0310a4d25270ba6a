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


def _backend() -> Any:
    """The running library. Importing asyncio takes longer than importing blockfold, so it waits until now."""
    return import_module(anyio.get_cancelled_exc_class().__module__.partition(".")[0])


def is_trio() -> bool:
    return bool(_backend().__name__ == "trio")


def innermost_scope() -> object:
    """A token for the cancel scope that this task is in. Neither library has a public way to ask.

    If the private attribute is ever gone, no two tokens are equal, which callers take as the unsafe case.
    """
    unknown = object()
    if is_trio():
        return [getattr(_backend().lowlevel.current_task(), "_cancel_status", unknown)]
    with anyio.CancelScope() as probe:
        parent = getattr(probe, "_parent_scope", unknown)
    return [parent]


def spawn(run: Callable[[], Awaitable[None]]) -> Any:
    """Start a task that belongs to no task group. It must raise nothing but its cancellation."""
    backend = _backend()
    if backend.__name__ == "trio":
        return backend.lowlevel.spawn_system_task(run, context=copy_context())
    task = backend.create_task(run())
    _detached.add(task)
    task.add_done_callback(_detached.discard)
    return task


def scheduler_for_threads() -> Callable[[Callable[[], object]], object]:
    """A function with which any thread has a callback run in this event loop. It raises RuntimeError after the loop."""
    backend = _backend()
    if backend.__name__ == "trio":
        return partial(backend.lowlevel.current_trio_token().run_sync_soon)
    return partial(backend.get_running_loop().call_soon_threadsafe)


async def shielded(run: Callable[[], Awaitable[None]], deadline: float = CLOSE_DEADLINE) -> None:
    """Finish clean-up even when cancelled, within a deadline. anyio's shield does not hold off `Task.cancel()`."""

    async def bounded() -> None:
        with anyio.move_on_after(deadline, shield=True):
            await run()

    backend = _backend()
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
    """Interrupts a read that waits too long, or when asked to.

    The reading loop sets `reader = current(loop)` and `since` before a read, and `reader = None` after it.
    """

    __slots__ = ("_looking", "current", "fired", "limit", "loop", "reader", "since")
    current: Callable[[Any], Any]

    def __init__(self) -> None:
        self.loop: Any = None
        self.reader: Any = None
        self.since = monotonic()
        self.limit = inf
        self.fired = False
        self._looking: anyio.CancelScope | None = None

    @staticmethod
    def start() -> "Watchdog":
        backend = _backend()
        return _TrioWatchdog(backend) if backend.__name__ == "trio" else _AsyncioWatchdog(backend)

    def set_limit(self, seconds: float) -> None:
        self.limit, self.since = seconds, monotonic()

    def watch(self, progress: Callable[[], int]) -> None:
        """Count it as life whenever this number changes, although no read has returned."""
        scope = self._looking = anyio.CancelScope()

        async def look() -> None:
            seen = progress()
            with scope:
                while True:
                    await anyio.sleep(self.limit / 8)
                    earlier, seen = seen, progress()
                    if seen != earlier:
                        self._note_life()

        spawn(look)

    def _note_life(self) -> None:
        self.since = monotonic()

    def guard(self, reads: AsyncIterator[Any], may_hold_scope: bool) -> AsyncIterator[Any]:
        """The same reads, in a form that can be interrupted."""
        return reads

    def interrupt(self) -> None:
        raise NotImplementedError

    def absorbs(self, error: BaseException | None) -> bool:
        """Whether this exception from a read is only the watchdog's own doing."""
        return False

    def stop(self) -> None:
        self.reader = None
        if self._looking:
            self._looking.cancel()


class _AsyncioWatchdog(Watchdog):
    """One timer for the whole stream, since a cancel scope for each read would cost ten times the decoding."""

    __slots__ = ("_cancelled", "_timer")

    def __init__(self, asyncio: Any) -> None:
        super().__init__()
        self.current = asyncio.current_task
        self.loop = asyncio.get_running_loop()
        self._timer: Any = None
        self._cancelled: Any = None

    def set_limit(self, seconds: float) -> None:
        super().set_limit(seconds)
        self._check_in(seconds)

    def _check_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, self._check) if seconds < inf else None

    def _check(self) -> None:
        left = self.limit if self.reader is None else self.since + self.limit - monotonic()
        if left > 0:
            self._check_in(left)
        else:
            self.interrupt()

    def interrupt(self) -> None:
        if self.reader is not None and not self.fired:
            self.fired, self._cancelled = True, self.reader
            self.reader.cancel()

    def absorbs(self, error: BaseException | None) -> bool:
        task, self._cancelled = self._cancelled, None
        is_only_ours = task is not None and task.uncancel() == 0
        return is_only_ours and isinstance(error, anyio.get_cancelled_exc_class())

    def stop(self) -> None:
        super().stop()
        self.absorbs(None)
        self._check_in(inf)


class _TrioWatchdog(Watchdog):
    """trio cancels only through scopes, so each read gets one."""

    __slots__ = ("_is_interrupted", "_may_hold_scope", "_reads", "_scope", "_trio")

    def __init__(self, trio: Any) -> None:
        super().__init__()
        self.current = id  # Any mark that is not None will do.
        self._trio = trio
        self._scope: Any = trio.CancelScope()
        self._is_interrupted = False

    def guard(self, reads: AsyncIterator[Any], may_hold_scope: bool) -> AsyncIterator[Any]:
        self._reads, self._may_hold_scope = reads, may_hold_scope
        return self

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    def __anext__(self) -> Awaitable[Any]:
        return self._read_with_a_scope_for_each_wait() if self._may_hold_scope else self._read_in_one_scope()

    def _new_scope(self) -> Any:
        scope = self._scope = self._trio.CancelScope()
        if self.limit < inf:
            scope.deadline = self._trio.current_time() + self.since + self.limit - monotonic()
        if self._is_interrupted:
            scope.cancel()
        return scope

    async def _read_in_one_scope(self) -> Any:
        with self._new_scope():
            return await anext(self._reads)
        self.fired = True
        raise StopAsyncIteration

    @coroutine
    def _read_with_a_scope_for_each_wait(self) -> Generator[Any, Any, Any]:
        """For a generator that may enter a scope and yield from inside it, which a scope around the read would cross.

        The read is stepped by hand, and a scope is open only while it is suspended. As on asyncio, the cancellation
        is delivered once, so that the generator's clean-up can wait.
        """
        steps = anext(self._reads).__await__()
        outcome = None  # What trio resumes a task with: a value or an exception, boxed.
        try:
            while True:
                wait = steps.send(outcome)
                with nullcontext() if self.fired else self._new_scope():
                    outcome = yield wait
                is_cancellation = isinstance(getattr(outcome, "error", None), self._trio.Cancelled)
                self.fired |= is_cancellation and self._scope.cancel_called
        except StopIteration as done:
            return done.value

    def absorbs(self, error: BaseException | None) -> bool:
        is_cancelled_from_outside = anyio.current_effective_deadline() == -inf
        if isinstance(error, BaseExceptionGroup):  # From a nursery in the generator.
            is_cancellation = error.split(self._trio.Cancelled)[1] is None
        else:
            is_cancellation = isinstance(error, self._trio.Cancelled)
        return self.fired and is_cancellation and not is_cancelled_from_outside

    def interrupt(self) -> None:
        if self.reader is not None:
            self._is_interrupted = True
            self._scope.cancel()

    def _note_life(self) -> None:
        super()._note_life()
        if self.reader is not None:
            self._scope.deadline = self._trio.current_time() + self.limit
