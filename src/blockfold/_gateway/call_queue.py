"""Finished calls that wait for their turn to go to a gateway's client."""

from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush

from blockfold._chunks.fragment_types import Fragment


class CallQueue:
    """Gives calls back in the order of their blocks, whatever order they finished in."""

    def __init__(self) -> None:
        self._calls: dict[int, Fragment] = {}
        self._indexes: list[int] = []  # A heap. A call that was removed leaves it lazily.
        self._by_id: dict[str | None, deque[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._calls)

    def add(self, index: int, call: Fragment) -> None:
        self._calls[index] = call
        heappush(self._indexes, index)
        self._by_id.setdefault(call.get("id"), deque()).append(index)

    def remove(self, index: int) -> bool:
        """Drop the call at a block's index, and return whether that call was still queued."""
        return self._calls.pop(index, None) is not None

    def remove_answered(self, call_id: str | None) -> None:
        if indexes := self._by_id.get(call_id):
            self.remove(indexes.popleft())

    def take_before(self, limit: float) -> Iterator[tuple[int, Fragment]]:
        while self._indexes and self._indexes[0] < limit:
            index = heappop(self._indexes)
            if index in self._calls:
                yield index, self._calls.pop(index)
