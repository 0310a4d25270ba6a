"""Collects what one event changes, until the decoder takes it as a chunk. It keeps the running sum up to date."""

from typing import NamedTuple

from blockfold._chunks.fold import Fold, one_for_each_index
from blockfold._chunks.fragments import delta_fragment, is_blank
from blockfold._chunks.types import Facts, Fragment
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.plain import Plain
from blockfold._dialects._common.usage import Counting

# A chunk's fragments, finished blocks, facts, metadata and warnings.
News = tuple[list[Fragment], list[Fragment], Facts, JSON, list[str]]


class Offer(NamedTuple):
    """A plain delta that the event held."""

    block: Block
    piece: str
    plain: Plain


class Outbox:
    __slots__ = (
        "counted",
        "facts",
        "finished",
        "fold",
        "fragments",
        "is_repeatable",
        "metadata",
        "offer",
        "suspect",
        "warnings",
    )

    def __init__(self) -> None:
        self.fold = Fold()  # The sum of all that has gone out, and of what is about to.
        self.suspect = False  # The input may hold lone surrogates or NaN.
        self._clear()

    def _clear(self) -> None:
        self.fragments: list[Fragment] = []
        self.finished: list[Fragment] = []
        self.facts: Facts = {}
        self.metadata: JSON = {}
        self.warnings: list[str] = []
        # For the short lane.
        self.offer: Offer | None = None
        self.counted: tuple[str, Counting] | None = None  # Under which key the usage was, and how it is read.
        self.is_repeatable = True  # False if the event has left a trace that no chunk shows.

    def take(self) -> News | None:
        if not (self.fragments or self.finished or self.facts or self.metadata or self.warnings):
            self.is_repeatable = True
            return None
        news = one_for_each_index(self.fragments), self.finished, self.facts, self.metadata, self.warnings
        self._clear()
        return news

    def holds_only_a_piece(self) -> bool:
        """Whether the event gave one fragment and at most the usage."""
        has_more = self.finished or self.metadata or self.warnings or not self.facts.keys() <= {"usage"}
        return self.is_repeatable and len(self.fragments) == 1 and not has_more

    def send(self, block: Block, fragment: Fragment) -> None:
        if self.suspect:
            fragment = exact_json.clean(fragment)
        fragment = fragment | {"index": block.index}
        block.add(fragment)
        self.fragments.append(fragment)

    def send_piece(self, block: Block, piece: str) -> None:
        """The same for a piece of text, which needs no cleaning."""
        self.fold.add_piece(block.index, block.kind, piece)
        self.fragments.append(delta_fragment(block.index, block.kind, piece))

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
