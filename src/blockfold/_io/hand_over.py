"""The one rule for a stream, a run or a subscription that is handed to something else to read.

Its new reader must get the whole answer. So one that is unread is read, one that has ended is given again from its
messages, and one that has been read in part is refused.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from typing import Any


class Progress(ABC):
    """How far a stream, a run or a subscription has been read."""

    @property
    @abstractmethod
    def has_been_read(self) -> bool:
        """Whether a reader has begun."""

    @abstractmethod
    def replay(self) -> Iterator[Any] | None:
        """An iterator that gives the whole answer again, and then raises its error. None until the source has ended."""


class Readable:
    """The base class of streams, runs and subscriptions, by which `replay_of` finds their `Progress`."""

    _progress: Progress


def replay_of(source: object) -> Iterator[Any] | None:
    """What to read in the place of a source that has ended, or None for any other. Raises if it was read in part."""
    if not isinstance(source, Readable):
        return None
    progress = source._progress  # noqa: SLF001 - a property would be public.
    replay = progress.replay()
    if replay is None and progress.has_been_read:
        raise read_in_part(source)
    return replay


def read_in_part(source: object) -> ValueError:
    """The error for a source that is handed to a new reader after some of it has been read."""
    return ValueError(
        f"this {type(source).__name__} has been read in part, so its next reader would miss the start: "
        "hand it on unread, or share it with a Broadcast"
    )


def items_of(source: Any) -> AsyncIterator[Any]:
    """All the items of an async source, from its start."""
    replay = replay_of(source)
    return aiter(source) if replay is None else _replayed(replay, source)


async def _replayed(replay: Iterator[Any], source: Any) -> AsyncIterator[Any]:
    """Close a source that has ended, and yield its replay."""
    await source.aclose()
    for item in replay:
        yield item
