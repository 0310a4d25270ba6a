"""Drives the application's generator of a run, so that any task can interrupt it wherever it waits."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from types import AsyncGeneratorType
from typing import Any

import anyio

from blockfold._io.backends import Watchdog, is_trio, spawn
from blockfold._io.closing import close_generator
from blockfold._io.hand_over import items_of
from blockfold._runs.enclosing import ENCLOSURE, Enclosure

END: Any = object()  # The generator has returned, or was interrupted.


class GeneratorDriver(ABC):
    """Advances the application's generator one item at a time, and lets any task interrupt it."""

    is_in_readers_task = False

    def __init__(self, generator: AsyncGenerator[Any, None], enclosure: Enclosure) -> None:
        self._generator = generator
        self._enclosure = enclosure
        self.has_started = False

    @staticmethod
    def start(source: Any, enclosure: Enclosure) -> "GeneratorDriver":
        """Make a driver that suits the running async library, for any iterable or async iterable of a run's items."""
        generator = source if isinstance(source, AsyncGeneratorType) else _as_generator(source)
        return (_BackgroundDriver if is_trio() else _InlineDriver)(generator, enclosure)

    @abstractmethod
    async def next(self, error: BaseException | None) -> Any:
        """Resume the generator, and return its next item or `END`. An `error` is raised at the generator's `yield`."""

    @abstractmethod
    def interrupt(self) -> None:
        """Cancel what the generator is awaiting, from any task."""

    @abstractmethod
    async def close(self) -> None:
        """Close the generator, and wait for its clean-up."""

    def take_undelivered(self) -> Any:
        """Take the item that the generator has yielded and `next` has not returned, or `END` if there is none.

        An item is left over when the generator yields it just as the reader is cancelled.
        """
        return END

    async def _advance(self, error: BaseException | None) -> Any:
        """Run the generator to its next `yield`, with `ENCLOSURE` telling its code which run it is part of."""
        self.has_started = True
        outer = ENCLOSURE.get()
        ENCLOSURE.set(self._enclosure)
        try:
            return await (anext(self._generator) if error is None else self._generator.athrow(error))
        except StopAsyncIteration:
            return END
        finally:
            ENCLOSURE.set(outer)


async def _as_generator(source: Any) -> AsyncGenerator[Any, None]:
    """Wrap any iterable or async iterable in an async generator, which closes the source at its end."""
    try:
        if hasattr(source, "__aiter__"):
            async for item in items_of(source):
                yield item
        else:
            for item in source:
                yield item
    finally:
        await close_unread(source)


async def close_unread(source: Any) -> None:
    """Call the source's `aclose` or `close`, if it has either."""
    if hasattr(source, "aclose"):
        await source.aclose()
    elif hasattr(source, "close"):
        source.close()


class _InlineDriver(GeneratorDriver):
    """Runs the generator in the task that reads the run. For asyncio, which can cancel a task without a scope."""

    is_in_readers_task = True

    def __init__(self, generator: AsyncGenerator[Any, None], enclosure: Enclosure) -> None:
        super().__init__(generator, enclosure)
        self._watchdog = Watchdog.start()

    async def next(self, error: BaseException | None) -> Any:
        watchdog = self._watchdog
        watchdog.reading_task = watchdog.current_task(watchdog.loop)
        try:
            return await self._advance(error)
        except BaseException as failure:
            if watchdog.absorb_cancellation(failure):
                return END
            raise
        finally:
            watchdog.reading_task = None
            watchdog.absorb_cancellation(None)  # The generator may have swallowed the interruption.

    def interrupt(self) -> None:
        self._watchdog.interrupt()

    async def close(self) -> None:
        await close_generator(self._generator)


class _BackgroundDriver(GeneratorDriver):
    """Runs the generator in a background task, inside one cancel scope.

    This is for trio, which cancels only through scopes. A scope for each item would not nest with the generator's own.
    """

    def __init__(self, generator: AsyncGenerator[Any, None], enclosure: Enclosure) -> None:
        super().__init__(generator, enclosure)
        self._scope = anyio.CancelScope()
        self._item_wanted, self._item_ready = anyio.Event(), anyio.Event()
        self._done = anyio.Event()
        self._is_closing = False
        self._error: BaseException | None = None  # To raise in the generator.
        self._item: Any = END
        self._failure: BaseException | None = None  # What the generator has raised.
        spawn(self._run_in_background)

    async def _run_in_background(self) -> None:
        """The body of the background task. It keeps the generator's exception for the reader to raise."""
        try:
            with self._scope:
                await self._advance_on_demand()
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as failure:
            self._failure = failure
        finally:
            self._done.set()
            self._item_ready.set()

    async def _advance_on_demand(self) -> None:
        """Advance the generator once for each call of `next`, and close it when it ends or is interrupted."""
        try:
            while True:
                with anyio.CancelScope(shield=True):  # A task of the generator's that fails must not cancel this wait.
                    await self._item_wanted.wait()
                if self._is_closing:
                    return
                self._item_wanted = anyio.Event()
                self._item = await self._advance(self._error)
                if self._item is END:
                    return
                self._item_ready.set()
        finally:
            await close_generator(self._generator)

    async def next(self, error: BaseException | None) -> Any:
        self._error, self._item, self._item_ready = error, END, anyio.Event()
        self._item_wanted.set()
        await self._item_ready.wait()
        self._raise_failure()
        return self.take_undelivered()

    def take_undelivered(self) -> Any:
        item, self._item = self._item, END
        return item

    def _raise_failure(self) -> None:
        """Raise the exception that the generator has ended with, if any. It is raised only once."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def interrupt(self) -> None:
        self._is_closing = True
        if self._generator.ag_running:  # type: ignore[attr-defined]
            self._scope.cancel()  # At a `yield` there is nothing to cancel, and its clean-up may still wait.
        self._item_wanted.set()

    async def close(self) -> None:
        self.interrupt()
        with anyio.CancelScope(shield=True):
            await self._done.wait()
        self._raise_failure()
