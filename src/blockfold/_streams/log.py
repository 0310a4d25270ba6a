"""A stream's chunks so far, from which any reader can take what it has missed."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Protocol

import anyio

from blockfold._chunks.rope import Rope
from blockfold._messages.chunk import Chunk, Delta, as_delta, delta, total


class Feed(Protocol):
    """What a `Subscription` reads from. Both methods are safe to cancel."""

    async def wait(self, cursor: int) -> bool:
        """Wait until there is something after the cursor. False at a clean end; raises at a failed one."""

    async def read(self, cursor: int) -> tuple[Chunk, int]:
        """The sum of all that is after the cursor, and the new cursor."""


class _Run:
    """Deltas in a row for one block, kept as their text alone."""

    __slots__ = ("block", "text", "usage")

    def __init__(self, first: Delta) -> None:
        self.block = first.place
        self.usage = first.usage
        self.text = Rope()


class Log:
    """A cursor counts a run's characters, and one for any other chunk, so that no delta costs memory of its own."""

    def __init__(self) -> None:
        self.end = 0
        self.is_over = False
        self._error: Exception | None = None
        self._entries: list[Chunk | _Run] = []
        self._starts: list[int] = []
        self._grown: anyio.Event | None = None
        self._last_read: tuple[int, int, Chunk] | None = None  # Readers that keep up all ask for the same.

    def append(self, chunk: Chunk) -> None:
        plain, run = as_delta(chunk), self._entries[-1] if self._entries else None
        if plain is None:
            self._add(chunk)
            self.end += 1
        else:
            if not isinstance(run, _Run) or run.block != plain.place or (run.usage is None) != (plain.usage is None):
                self._add(run := _Run(plain))
            run.text.append(plain.piece)
            run.usage = plain.usage
            self.end += len(plain.piece)
        self._wake()

    def _add(self, entry: Chunk | _Run) -> None:
        self._entries.append(entry)
        self._starts.append(self.end)

    def close(self, error: Exception | None) -> None:
        self.is_over, self._error = True, error
        self._wake()

    def _wake(self) -> None:
        if self._grown:
            self._grown.set()
            self._grown = None

    def since(self, cursor: int) -> Iterator[Chunk]:
        for at in range(max(bisect_right(self._starts, cursor) - 1, 0), len(self._entries)):
            entry = self._entries[at]
            if isinstance(entry, _Run):
                yield delta(entry.block, entry.text.since(max(cursor - self._starts[at], 0)), entry.usage)
            else:
                yield entry

    async def wait(self, cursor: int) -> bool:
        while cursor == self.end and not self.is_over:
            self._grown = self._grown or anyio.Event()
            await self._grown.wait()
        if cursor == self.end and self._error:
            raise self._error.with_traceback(None)
        return cursor < self.end

    async def read(self, cursor: int) -> tuple[Chunk, int]:
        if self._last_read is None or self._last_read[:2] != (cursor, self.end):
            missed = list(self.since(cursor))
            self._last_read = cursor, self.end, missed[0] if len(missed) == 1 else total(missed)
        return self._last_read[2], self.end
