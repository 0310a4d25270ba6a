"""Collects what one event changes, until the decoder takes it as a chunk."""

from collections.abc import Callable
from typing import Any

from blockfold._chunks.fragments import is_blank
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.usage import Counting
from blockfold._messages.chunk import Fold

Take = Callable[[Any], Any]


class Outbox:
    __slots__ = ("counted", "fields", "finished", "fold", "fragments", "is_repeatable", "offer", "suspect")

    def __init__(self) -> None:
        self.fold = Fold()  # The sum of all that has gone out, and of what is about to.
        self.suspect = False  # The input may hold lone surrogates or NaN.
        self.clear()

    def clear(self) -> None:
        self.fragments: list[JSON] = []
        self.finished: list[JSON] = []
        self.fields: JSON = {}
        # For the short lane: the event's plain delta, where its usage was, and whether it left no other trace.
        self.offer: tuple[Block, str, Take] | None = None
        self.counted: tuple[str, Counting] | None = None
        self.is_repeatable = True

    def send(self, block: Block, fragment: JSON) -> None:
        if self.suspect:
            fragment = exact_json.clean(fragment)
        fragment = fragment | {"index": block.index}
        block.add(fragment)
        self.fragments.append(fragment)

    def announce(self, block: Block) -> None:
        block.finished = True
        snapshot = block.block()
        if not is_blank(snapshot):
            snapshot["index"] = block.index
            self.finished.append(snapshot)

    def unannounce(self, blocks: list[Block]) -> None:
        """Take back snapshots, as far as they have not gone out yet."""
        indexes = {block.index for block in blocks}
        self.finished = [snapshot for snapshot in self.finished if snapshot["index"] not in indexes]
