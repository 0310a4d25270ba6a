"""A request that has not been made: an awaitable, a context manager that has not been entered, or a function.

The user's client makes it when the stream is first read. Each kind may give another, as when a function returns a
coroutine, so they are unwrapped until a source comes out.
"""

import inspect
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import Any

from blockfold._io.sources import Source, async_source_error, is_readable, open_source
from blockfold._io.threads import WorkerThread, close_all


def is_unsent(source: Any) -> bool:
    """Whether the source is a request that must be awaited, entered or called before it can be read."""
    if hasattr(source, "__await__"):
        return True
    may_give_a_source = hasattr(source, "__aenter__") or hasattr(source, "__enter__") or callable(source)
    return may_give_a_source and not is_readable(source) and not hasattr(source, "__fspath__")


def _is_async(request: Any) -> bool:
    return hasattr(request, "__await__") or hasattr(request, "__aenter__")


def _is_async_function(request: Any) -> bool:
    """Whether this is an async function or async generator function, even under an SDK's plain wrapper."""
    function = inspect.unwrap(request.func if isinstance(request, partial) else request)
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def reject_async(request: Any) -> None:
    """Raise TypeError for a request that only an event loop can make, which `stream_sync` cannot read."""
    if _is_async(request) and not hasattr(request, "__enter__"):
        abandon(request)
        raise async_source_error(request)


def make_blocking(request: Any) -> Source:
    """Make the request in the current thread. The returned source owns the context managers that were entered."""
    with ExitStack() as stack:
        while is_unsent(request):
            reject_async(request)
            request = _unwrap(request, stack)
        source = open_source(request, is_async=False)
        source.owned.append(_logging_failures(stack.pop_all()))
    return source


def _unwrap(request: Any, stack: ExitStack) -> Any:
    """Enter a plain context manager on the stack, or call a plain function, and return what that gives."""
    return stack.enter_context(request) if hasattr(request, "__enter__") else request()


async def make(request: Any, before_entering: Callable[[], None]) -> AsyncGenerator[Source, None]:
    """Make the request, and yield the response's source once.

    Closing this generator leaves the context managers that it has entered. `before_entering` is called before each
    async one.
    """
    blocking = _BlockingSteps()
    async with AsyncExitStack() as stack:
        try:
            while is_unsent(request):
                if hasattr(request, "__await__"):
                    request = await request
                elif hasattr(request, "__aenter__"):
                    before_entering()
                    request = await stack.enter_async_context(request)
                elif _is_async_function(request):
                    request = request()
                else:
                    request = await blocking.unwrap(request)
            source = open_source(
                request, is_async=True, thread=blocking.thread, entered=_logging_failures(blocking.stack)
            )
        except BaseException:
            blocking.give_up()
            raise
        with suppress(GeneratorExit):  # The stream's end is no failure, which a manager might record or act on.
            yield source


class _BlockingSteps:
    """Calls a plain function, or enters a plain context manager, in the thread that will then read the response."""

    def __init__(self) -> None:
        self.thread = WorkerThread()
        self.stack = ExitStack()
        self._given: Any = None

    async def unwrap(self, request: Any) -> Any:
        """Call or enter the request in the worker thread, and return what that gives."""
        await self.thread.run(partial(self._unwrap, request))
        given, self._given = self._given, None
        return given

    def _unwrap(self, request: Any) -> None:
        self._given = _unwrap(request, self.stack)

    def give_up(self) -> None:
        """Have the thread close the response when it comes, since nothing can interrupt a blocking request."""
        self.thread.finish_later(self._close)

    def _close(self) -> None:
        given = self._given
        if isinstance(given, dict):  # boto3's response.
            given = given.get("stream") or given.get("body")
        abandon(given)
        close_all([given, self.stack])


def log_failure_on_leaving(failure: Exception) -> None:
    """Log an exception from a request's context manager as it exits."""
    import logging  # Rarely needed, and slow to import.

    logging.getLogger("blockfold").error("leaving a request's context manager failed", exc_info=failure)


def _leave(stack: ExitStack) -> None:
    try:
        stack.close()
    except Exception as failure:
        log_failure_on_leaving(failure)


def _logging_failures(stack: ExitStack) -> ExitStack:
    """Wrap an exit stack in one that logs its exceptions, which a closing stream would otherwise drop in silence."""
    outer = ExitStack()
    outer.callback(_leave, stack)
    return outer


def abandon(request: Any) -> None:
    """Give up a request that was never made, so that Python does not warn of a coroutine that was never awaited."""
    if isinstance(request, Coroutine):
        request.close()
    elif hasattr(request, "__await__") and hasattr(request, "cancel"):  # A task, which has begun already.
        request.cancel()
    elif hasattr(request, "__aenter__"):  # The SDKs' managers hold their request as a coroutine.
        for held in getattr(request, "__dict__", {}).values():
            if inspect.iscoroutine(held):
                held.close()
