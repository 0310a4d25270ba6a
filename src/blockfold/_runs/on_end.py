"""Calls a run's `on_end` once, whichever task sees the end first."""

import logging
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any

import anyio

from blockfold._io.backends import shielded

DEADLINE = 10.0  # Seconds.


class OnEnd:
    """The application's callback, which no cancellation reaches."""

    def __init__(self, callback: Callable[[], Awaitable[object]]) -> None:
        self._callback = callback
        self._done: anyio.Event | None = None
        self._task: int | None = None
        self._failure: Exception | None = None

    async def run(self, may_raise: bool) -> None:
        """Later callers wait for the first. A failure that nobody is there to catch is logged."""
        if self._done is not None:
            if self._task != anyio.get_current_task().id:  # The callback may close the run itself.
                with anyio.move_on_after(DEADLINE, shield=True):
                    await self._done.wait()
            return
        self._done = anyio.Event()
        try:
            await shielded(self._call, DEADLINE)
            if self._failure and may_raise:
                failure, self._failure = self._failure, None
                raise failure
        finally:
            self._done.set()
            if self._failure:
                logging.getLogger("blockfold").error("a run's on_end failed", exc_info=self._failure)

    async def _call(self) -> None:
        self._task = anyio.get_current_task().id
        self._failure = TimeoutError(f"on_end was cancelled after {DEADLINE:g} seconds")  # Unless it gets further.
        try:
            await self._callback()
        except Exception as failure:
            self._failure = failure
        else:
            self._failure = None


async def call_back(callback: Callable[[Any], object], argument: Any) -> None:
    """Call the application's function, and await its result if it is an async one."""
    if isawaitable(result := callback(argument)):
        await result
