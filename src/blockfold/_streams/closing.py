"""Closing a stream or a run, which any task may ask for at any moment.

The reader iterates an async generator. Python raises RuntimeError if one task resumes a generator while another waits
inside its `aclose()`. So the slow work of closing happens outside the generator, once, and other tasks wait for it.
"""

from collections.abc import Awaitable, Callable

import anyio

from blockfold._streams.backends import CLOSE_DEADLINE

# Seconds that Stop gives a reader that is busy with an item to come back and close the application's generator itself.
# That generator's cancel scopes and context variables belong to the reader's task.
_HANDOVER = 0.25


class Closing:
    """Runs the clean-up once, and lets other tasks wait for it."""

    __slots__ = ("_done", "_reader_task", "has_begun", "is_done")

    def __init__(self) -> None:
        self.has_begun = False
        self.is_done = False
        self._done: anyio.Event | None = None  # Made only if a task waits.
        self._reader_task: int | None = None

    def prefer_this_task(self) -> None:
        """The current task is about to run the application's generator, so it should also be the one to close it."""
        self._reader_task = anyio.get_current_task().id

    @property
    def is_in_readers_task(self) -> bool:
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
        if is_reading() or not self.is_in_readers_task:
            await self._wait(_HANDOVER)
        if not is_reading():
            return True
        await self._wait(CLOSE_DEADLINE - _HANDOVER)
        return not is_reading()

    async def _wait(self, seconds: float) -> None:
        if self.is_done:
            return
        self._done = self._done or anyio.Event()
        with anyio.move_on_after(seconds, shield=True):
            await self._done.wait()
