"""A stream's or a run's items so far, from which any reader can take what it has missed."""

from bisect import bisect_right
from collections.abc import Iterator
from os import urandom
from typing import Protocol

import anyio

from blockfold._chunks.chunk import Chunk, Delta, as_delta, delta
from blockfold._chunks.rope import Rope
from blockfold._runs.cursors import Placed, catch_up, split
from blockfold._runs.items import RunItem


class Feed(Protocol):
    """What a `Subscription` reads from. Both methods are safe to cancel."""

    name: str  # Identifies the broadcast: all its readers have this name, and no other readers do.
    may_be_run: bool
    was_stopped: bool  # Known at the end, and only of a run: a stream's last chunk says it.

    async def wait(self, cursor: int) -> bool:
        """Wait until there is something after the cursor. False at a clean end; raises at a failed one."""

    async def read(self, cursor: int) -> list[Placed]:
        """All that is after the cursor, with one sum for each step, and the cursor after each item."""


class _Pieces:
    """Deltas in a row for one block, kept as their text alone."""

    __slots__ = ("block", "step", "text", "usage")

    def __init__(self, first: Delta) -> None:
        self.block = first.place
        self.step = first.step
        self.usage = first.usage
        self.text = Rope()

    def can_take(self, more: Delta) -> bool:
        return self.block == more.place and self.step == more.step and (self.usage is None) == (more.usage is None)


class Log:
    """A position counts a delta's characters, and one for any other item, so that no delta costs memory of its own."""

    def __init__(self, may_be_run: bool) -> None:
        self.name = urandom(8).hex()
        self.may_be_run = may_be_run
        self.end = 0
        self.is_over = False
        self.was_stopped = False
        self.unreported: Exception | None = None  # The error, until a reader has had it.
        self._error: Exception | None = None
        self._entries: list[RunItem | _Pieces] = []
        self._starts: list[int] = []
        self._grown: anyio.Event | None = None
        self._last_read: tuple[int, int, list[Placed]] | None = None  # Readers that keep up all ask for the same.

    def append(self, item: RunItem) -> None:
        plain = as_delta(item) if isinstance(item, Chunk) else None
        if plain is None:
            self._add(item)
            self.end += 1
        else:
            pieces = self._entries[-1] if self._entries else None
            if not isinstance(pieces, _Pieces) or not pieces.can_take(plain):
                self._add(pieces := _Pieces(plain))
            pieces.text.append(plain.piece)
            pieces.usage = plain.usage
            self.end += len(plain.piece)
        self._wake()

    def _add(self, entry: RunItem | _Pieces) -> None:
        self._entries.append(entry)
        self._starts.append(self.end)

    def close(self, error: Exception | None, was_stopped: bool) -> None:
        self.is_over, self.was_stopped = True, was_stopped
        self._error = self.unreported = error
        self._wake()

    def _wake(self) -> None:
        if self._grown:
            self._grown.set()
            self._grown = None

    def since(self, position: int) -> Iterator[Placed]:
        """Each item that ends after the position, and where it ends."""
        for at in range(max(bisect_right(self._starts, position) - 1, 0), len(self._entries)):
            entry, start = self._entries[at], self._starts[at]
            if not isinstance(entry, _Pieces):
                item, end = entry, start + 1
            else:
                text = entry.text.since(max(position - start, 0))
                item, end = delta(entry.block, text, entry.usage, entry.step), start + len(entry.text)
            if end > position:
                yield item, end

    async def wait(self, cursor: int) -> bool:
        while cursor == self.end and not self.is_over:
            self._grown = self._grown or anyio.Event()
            await self._grown.wait()
        if cursor == self.end and self._error:
            self.unreported = None
            raise self._error.with_traceback(None)
        return cursor != self.end

    async def read(self, cursor: int) -> list[Placed]:
        if self._last_read is None or self._last_read[:2] != (cursor, self.end):
            start, summed_to = split(cursor)
            passed = self.since(start) if start < summed_to else ()
            self._last_read = cursor, self.end, catch_up(passed, summed_to, self.since(summed_to))
        return self._last_read[2]
