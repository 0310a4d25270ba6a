"""The blocks of one output item while it streams, and which item an event speaks of."""

from collections import deque
from collections.abc import Iterator
from itertools import count

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.order import Order
from blockfold._chunks.fragment_types import Fragment
from blockfold._dialects.openai.responses.blocks import Slot
from blockfold._json import get
from blockfold._json.exact_json import JSON

# An item's indexes are split in three: its summary parts, its content parts, and the items after it that were
# never streamed.
_SIDE = 10**7
_ITEM = 3 * _SIDE
_LONGEST_KEPT = 20_000  # Characters.


class Item:
    """One item of the output, and its blocks by their place in it."""

    def __init__(self, native: JSON, label: int | None, first_index: int, fallback_id: str) -> None:
        self.native = native
        self.kind = get.text(native, "type")
        self.label = label
        self.fallback_id = fallback_id
        self.blocks: dict[Slot, Block] = {}
        self.announced: set[Slot] = set()  # The parts that have had an opening event.
        self.stated: set[Slot] = set()  # Those that a closing event has stated whole.
        self.done = False
        self.closed_as: JSON | None = None
        self.awaits_header = False  # A delta opened it, and its opening event may still come.
        self.command = 0  # The shell command that is streaming.
        self._first_index = first_index
        self._positions: tuple[dict[int, int], dict[int, int]] = ({}, {})

    def slot(self, side: int, label: int) -> Slot:
        """A part's index is a label too, so parts are numbered by arrival."""
        positions = self._positions[side]
        return side, positions.setdefault(label, len(positions))

    def continued_part(self, side: int, label: int) -> tuple[Slot, Block] | None:
        """The latest part, if this index was never opened. vLLM counts the index up with every event of one part."""
        positions = self._positions[side]
        latest = side, len(positions) - 1
        if label in positions or latest not in self.blocks:
            return None
        return latest, self.blocks[latest]

    def open(self, out: Builder, slot: Slot, fragment: Fragment) -> Block:
        block = self.blocks[slot] = out.open(self._first_index + slot[0] * _SIDE + slot[1], fragment)
        return block

    def close(self, native: JSON) -> None:
        """A short item is kept, to tell quickly that the terminal event only repeats it. A long one would double."""
        self.done = True
        is_short = all(len(block.streamed) < _LONGEST_KEPT for block in self.blocks.values())
        self.closed_as = native if is_short else None

    def indexes_after(self) -> Iterator[int]:
        return count(self._first_index + 2 * _SIDE)


class Items:
    """All the items of a response, by index and by id, since either may be unreliable."""

    def __init__(self) -> None:
        self.all: list[Item] = []
        self._order = Order()
        self._by_label: dict[int | None, Item] = {}
        self._by_id: dict[str, Item] = {}
        self._last_of_kind: dict[str, Item] = {}

    def add(self, native: JSON, label: int | None, fallback_id: str) -> Item:
        item = Item(native, label, (self._order.place(label) + 1) * _ITEM, fallback_id)
        self.all.append(item)
        self._by_label[label] = self._last_of_kind[item.kind] = item
        self.remember(item, native)
        return item

    def remember(self, item: Item, native: JSON) -> None:
        for item_id in _ids(native):
            self._by_id[item_id] = item

    def with_id(self, native: JSON, kind: str) -> Item | None:
        for item_id in _ids(native):
            item = self._by_id.get(item_id)
            if item and item.kind == kind:
                return item
        return None

    def get(self, item_id: str) -> Item | None:
        return self._by_id.get(item_id)

    def last_of_kind(self, kind: str) -> Item | None:
        return self._last_of_kind.get(kind)

    def find(self, kind: str, label: int | None, native: JSON, is_closing: bool = False) -> Item | None:
        """A known id beats the index, since vLLM closes an item under the next one.

        But Copilot changes ids on every event, llama.cpp sends no index, and Ollama gives two items the same one.
        """
        named, labelled = self.with_id(native, kind), self._by_label.get(label)
        if labelled and labelled.kind != kind:
            labelled = None
        if named and (label is None or named.label == label):
            return named
        if named and labelled and set(_ids(native)) <= set(_ids(labelled.native)):  # A bridge gives all items one id.
            return labelled
        if named and (not named.done or (is_closing and native.keys() <= {"type", "id"})):
            return named
        if label is None or (labelled is None and is_closing and not _ids(native)):
            last = self._last_of_kind.get(kind)
            return last if last and not last.done else None
        if labelled is None and (label in self._by_label or (named and named.closed_as == native)):
            return named
        return labelled

    def match(self, output: list[JSON]) -> list[Item | None]:
        """Pair by id, and then, since Copilot changes ids, by type in order."""
        matches: list[Item | None] = []
        taken: set[Item] = set()
        for native in output:
            item = self.with_id(native, get.text(native, "type"))
            if item is None or item in taken:
                matches.append(None)
            else:
                matches.append(item)
                taken.add(item)
        unmatched: dict[str, deque[Item]] = {}
        for item in sorted(self.all, key=lambda item: item.label or 0):
            if item not in taken:
                unmatched.setdefault(item.kind, deque()).append(item)
        for position, native in enumerate(output):
            if not matches[position] and (waiting := unmatched.get(get.text(native, "type"))):
                matches[position] = waiting.popleft()
        return matches


def _ids(native: JSON) -> list[str]:
    """The ids by which an item is known: its own, and that of its call."""
    ids = []
    if item_id := get.text(native, "id"):
        ids.append(item_id)
    if "call_id" in native and (call_id := get.text(native, "call_id")):
        ids.append(call_id)
    return ids
