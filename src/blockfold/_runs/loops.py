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


class Loop(ABC):
    """The application's generator, which is asked for one item at a time."""

    is_in_readers_task = False

    def __init__(self, generator: AsyncGenerator[Any, None], enclosure: Enclosure) -> None:
        self._generator = generator
        self._enclosure = enclosure
        self.has_started = False

    @staticmethod
    def start(source: Any, enclosure: Enclosure) -> "Loop":
        generator = source if isinstance(source, AsyncGeneratorType) else _as_generator(source)
        return (_InOwnTask if is_trio() else _InReadersTask)(generator, enclosure)

    @abstractmethod
    async def next(self, error: BaseException | None) -> Any:
        """The next item, after raising `error` at the last `yield`."""

    @abstractmethod
    def interrupt(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    def unclaimed(self) -> Any:
        """After `close`: an item that the generator yielded just as its reader was cancelled, or END."""
        return END

    async def _advance(self, error: BaseException | None) -> Any:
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
    if hasattr(source, "aclose"):
        await source.aclose()
    elif hasattr(source, "close"):
        source.close()


class _InReadersTask(Loop):
    """asyncio can cancel a task without a scope, so the generator needs no task of its own."""

    is_in_readers_task = True

    def __init__(self, generator: AsyncGenerator[Any, None], enclosure: Enclosure) -> None:
        super().__init__(generator, enclosure)
        self._watchdog = Watchdog.start()

    async def next(self, error: BaseException | None) -> Any:
        watchdog = self._watchdog
        watchdog.reader = watchdog.current(watchdog.loop)
        try:
            return await self._advance(error)
        except BaseException as failure:
            if watchdog.absorbs(failure):
                return END
            raise
        finally:
            watchdog.reader = None
            watchdog.absorbs(None)  # The generator may have swallowed the interruption.

    def interrupt(self) -> None:
        self._watchdog.interrupt()

    async def close(self) -> None:
        await close_generator(self._generator)


class _InOwnTask(Loop):
    """trio cancels only through scopes, and a scope for each item would cross the generator's own."""

    def __init__(self, generator: AsyncGenerator[Any, None], enclosure: Enclosure) -> None:
        super().__init__(generator, enclosure)
        self._scope = anyio.CancelScope()
        self._asked, self._answered = anyio.Event(), anyio.Event()
        self._done = anyio.Event()
        self._is_closing = False
        self._error: BaseException | None = None  # For the generator.
        self._item: Any = END
        self._failure: BaseException | None = None  # From it.
        spawn(self._serve)

    async def _serve(self) -> None:
        try:
            with self._scope:
                await self._answer_until_closed()
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as failure:
            self._failure = failure
        finally:
            self._done.set()
            self._answered.set()

    async def _answer_until_closed(self) -> None:
        try:
            while True:
                with anyio.CancelScope(shield=True):  # A task of the generator's that fails must not cancel this wait.
                    await self._asked.wait()
                if self._is_closing:
                    return
                self._asked = anyio.Event()
                self._item = await self._advance(self._error)
                if self._item is END:
                    return
                self._answered.set()
        finally:
            await close_generator(self._generator)

    async def next(self, error: BaseException | None) -> Any:
        self._error, self._item, self._answered = error, END, anyio.Event()
        self._asked.set()
        await self._answered.wait()
        self._raise_failure()
        return self.unclaimed()

    def unclaimed(self) -> Any:
        item, self._item = self._item, END
        return item

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def interrupt(self) -> None:
        self._is_closing = True
        if self._generator.ag_running:  # type: ignore[attr-defined]
            self._scope.cancel()  # At a `yield` there is nothing to cancel, and its clean-up may still wait.
        self._asked.set()

    async def close(self) -> None:
        self.interrupt()
        with anyio.CancelScope(shield=True):
            await self._done.wait()
        self._raise_failure()
