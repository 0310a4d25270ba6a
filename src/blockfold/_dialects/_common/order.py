"""Where a block stands in the message, and which block an event speaks of."""

from collections.abc import Hashable

from blockfold._dialects._common.writer import Block, Writer
from blockfold._json import JSON

# Where a body has separate fields for reasoning, text and calls, each gets a band of indexes, in the body's order.
BAND = 10**9
_MAX_LABEL = 10**6


class Order:
    """Positions follow the provider's indexes for as long as those make sense, and arrival after that."""

    def __init__(self) -> None:
        self._taken: set[int] | None = set()
        self._next = 0

    def place(self, label: int | None) -> int:
        if self._taken is not None and label is not None and 0 <= label < _MAX_LABEL and label not in self._taken:
            self._taken.add(label)
        else:
            self._taken, label = None, self._next
        self._next = max(self._next, label + 1)
        return label


class Labelled:
    """The blocks of a stream whose events name them by index. An index is a label: it may skip or repeat."""

    def __init__(self, out: Writer, first_index: int = 0) -> None:
        self._out = out
        self._first_index = first_index
        self._order = Order()
        self._current: dict[Hashable, Block] = {}

    def get(self, label: int | None) -> Block | None:
        return self._current.get(label)

    def open(self, label: int | None, fragment: JSON) -> Block:
        if earlier := self._current.get(label):
            self._out.abandon(earlier)
        block = self._current[label] = self._out.open(self._first_index + self._order.place(label), fragment)
        return block

    def put(self, fragment: JSON) -> Block:
        """A whole block, after all those so far."""
        return self._out.put(self._first_index + self._order.place(None), fragment)

    def of_kind(self, label: int | None, blank: JSON) -> Block:
        """The open block for a delta. The opening event may be missing, as from llama.cpp."""
        block = self._current.get(label)
        if block and (block.is_call if "args" in blank else block.kind == blank["type"] and not block.finished):
            return block
        return self.open(label, blank)

    def finish(self, label: int | None) -> None:
        if block := self._current.get(label):
            self._out.finish(block)
