"""What a reader that is behind gets, and how a cursor says where it is.

It gets one sum for each step. A result or `Data` that came in the middle of a step then follows that sum. Take a log
with these items at the positions 1 to 3:

    chunk, Data, chunk

A late reader gets the sum of both chunks, and then the Data. If it reconnects between the two, it has had the chunks up
to position 3, but the other items only up to position 1. So a cursor holds two positions in one number: the earlier
one, plus 10**12 times the lead of the later. Mostly there is no lead, and a cursor is just a position.
"""

from collections.abc import Iterable
from itertools import groupby

from blockfold._chunks.chunk import Chunk, total
from blockfold._runs.items import RunItem, nested_step, nested_total

Placed = tuple[RunItem, int]  # An item, and the position or cursor after it.

_SECOND_POSITION = 10**12  # No log grows this long.
_MAX_DIGITS = 24


def parse(cursor: int | str | None) -> int:
    text = str(cursor or 0).strip() or "0"
    if not text.isdecimal() or len(text) > _MAX_DIGITS:
        raise ValueError(f"{cursor!r:.40} is not a cursor")
    return int(text)


def split(cursor: int) -> tuple[int, int]:
    """Up to where the reader has had everything, and up to where it has had the chunks."""
    lead, start = divmod(cursor, _SECOND_POSITION)
    return start, start + lead


def catch_up(passed: Iterable[Placed], summed_to: int, later: Iterable[Placed]) -> list[Placed]:
    """What the reader gets next, with the cursor after each item.

    It has had the chunks up to `summed_to`, and `later` are the items after that. `passed` are those from its earlier
    position on, of which it still lacks all but the chunks.
    """
    owed: list[Placed] = [(item, end) for item, end in passed if end <= summed_to and not isinstance(item, Chunk)]
    batch = _after_sum(owed, summed_to)
    chunks: list[Chunk] = []
    others: list[Placed] = []  # Since the first of those chunks.
    for item, end in later:
        if not isinstance(item, Chunk):
            others.append((item, end))
            continue
        if not chunks or item.step != chunks[0].step:
            batch += _summed(chunks, summed_to, others)
            chunks, others = [], []
        chunks.append(item)
        summed_to = end
    return _with_nested_summed(batch + _summed(chunks, summed_to, others))


def _with_nested_summed(batch: list[Placed]) -> list[Placed]:
    """A tool's chunks add up only where they stand together, so that each cursor still has all before it."""
    if len(batch) < 2:
        return batch
    summed: list[Placed] = []
    for step, group in groupby(batch, lambda placed: nested_step(placed[0])):
        items = list(group)
        summed += [(nested_total(item for item, _ in items), items[-1][1])] if step else items
    return summed


def _summed(chunks: list[Chunk], summed_to: int, others: list[Placed]) -> list[Placed]:
    if not chunks:
        return others
    chunk = chunks[0] if len(chunks) == 1 else total(chunks)
    return _after_sum([(chunk, 0), *others], summed_to) if others else [(chunk, summed_to)]


def _after_sum(items: list[Placed], summed_to: int) -> list[Placed]:
    """Each item with a cursor that leads to the next, for a reader that has had the chunks up to `summed_to`."""
    placed = []
    for at, (item, end) in enumerate(items):
        is_last = at + 1 == len(items)
        next_start = summed_to if is_last else items[at + 1][1] - 1  # Any item but a chunk takes one position.
        lead = summed_to - next_start
        if lead > 0:  # The next item stands before the end of the sum.
            placed.append((item, next_start + lead * _SECOND_POSITION))
        else:
            placed.append((item, max(end, summed_to)))
    return placed
