"""Where a block stands in the message, and which block an event speaks of."""

from collections.abc import Hashable

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment

# Where a body has separate fields for reasoning, text and calls, each gets a band of indexes, in the body's order.
BAND = 10**9
_MAX_LABEL = 10**6


class Order:
    """Positions follow the provider's indexes for as long as those make sense, and arrival after that."""

    def __init__(self) -> None:
        self._follows_labels = True
        self._taken: set[int] = set()
        self._next = 0

    def place(self, label: int | None) -> int:
        """The position in the message of a new block, to which the provider gave this index."""
        if self._follows_labels and label is not None and 0 <= label < _MAX_LABEL and label not in self._taken:
            self._taken.add(label)
            if label >= self._next:
                self._next = label + 1
            return label
        self._follows_labels = False
        self._next += 1
        return self._next - 1


class BlocksByIndex:
    """The blocks of a stream whose events name them by index. An index is a label: it may skip or repeat."""

    def __init__(self, out: Builder, first_index: int = 0) -> None:
        self._out = out
        self._first_index = first_index
        self._order = Order()
        self._current: dict[Hashable, Block] = {}
        self._continued: dict[Hashable, Block] = {}  # Calls whose arguments came at an index that was never opened.

    def get(self, label: int | None) -> Block | None:
        return self._current.get(label)

    def open(self, label: int | None, fragment: Fragment) -> Block:
        """Open a block at this index. An earlier block there is finished, unless it is a call with no arguments yet."""
        earlier = self._current.get(label)
        # Bridges start a block at an index that is still open.
        if earlier and earlier.is_call and earlier.has_no_arguments:
            self._out.calls.displace(earlier)
        elif earlier:
            self._out.finish(earlier)
        self._continued.pop(label, None)
        block = self._current[label] = self._out.open(self._first_index + self._order.place(label), fragment)
        return block

    def has_call(self, label: int | None, call_id: str | None) -> bool:
        """Whether this call has been opened here already. Relays repeat opening events."""
        block = self._current.get(label)
        return block is not None and block.is_call and block.fields.get("id") == call_id

    def start(self, label: int | None, header: Fragment) -> None:
        """An opening event. If a call's arguments came first, it only fills in the block that they opened."""
        block = self._current.get(label)
        if block and block.kind == header["type"] == "tool_call_chunk" and not block.fields.get("id"):
            self._out.fill_in(block, header)
        else:
            self.open(label, header)

    def put(self, fragment: Fragment) -> Block:
        """A whole block, after all those so far."""
        return self._out.put(self._first_index + self._order.place(None), fragment)

    def put_last(self, fragment: Fragment, hit_limit: bool) -> None:
        """The last block of a whole body. If it is a call and a token limit ended the answer, it never finishes.

        Such a body has the arguments as an object, which the provider has closed for the model.
        """
        if hit_limit and fragment["type"] == "tool_call_chunk":
            self._out.abandon(self._out.open(self._first_index + self._order.place(None), fragment))
        else:
            self.put(fragment)

    def of_kind(self, label: int | None, kind: str) -> Block:
        """The open block for a delta. The opening event may be missing, as from llama.cpp."""
        block = self._current.get(label)
        if block and block.kind == kind and not block.finished:
            return block
        return self.open(label, make.text() if kind == "text" else make.block(kind))

    def text(self, label: int | None) -> Block:
        """The text block for a citation, which may come before its text or after its block's stop."""
        block = self._current.get(label)
        if block and block.kind == "text":
            return block
        return self.open(label, make.text())

    def call(self, label: int | None) -> Block:
        """The call for a fragment of arguments."""
        block = self._current.get(label)
        if block and block.is_call:
            return block
        if call := self._out.calls.continuable:
            self._continued[label] = call
            return call
        return self.open(label, make.call())

    def closed_by(self, label: int | None) -> Block | None:
        """The block that a closing event at this index speaks of."""
        return self._continued.pop(label, None) or self._current.get(label)

    def finish(self, label: int | None) -> None:
        if block := self.closed_by(label):
            self._out.finish(block)
