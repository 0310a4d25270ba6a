"""Collects what one event changes, until the decoder takes it as a chunk.

A dialect may touch several blocks and the answer's facts while it reads one event, and all that makes one chunk. Each
change also goes into the running sum at once, so that the dialect can ask what a block holds so far.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.delta_shape import DeltaShape, Sink
from blockfold._accumulate.sequence import Sequence
from blockfold._chunks.chunk import Chunk, delta, trusted_chunk
from blockfold._chunks.fold import Fold, one_for_each_index
from blockfold._chunks.fragment_types import Facts, Fragment
from blockfold._chunks.fragments import delta_fragment, is_blank
from blockfold._chunks.usage import UsageFormat
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON

Offer = tuple[DeltaShape, Sink]  # A plain delta that the event held, and what was done with its piece.
_ONLY_USAGE = {"usage"}


class PendingChunk:
    """What the event at hand has changed. Each change is in `fold` at once, and here until the decoder takes it."""

    __slots__ = (
        "counted",
        "facts",
        "finished",
        "fold",
        "fragments",
        "metadata",
        "needs_cleaning",
        "offer",
        "opened",
        "pieces",
        "sequence",
        "warnings",
    )

    def __init__(self) -> None:
        self.fold = Fold()
        self.needs_cleaning = False  # The input may hold lone surrogates or NaN.
        self.fragments: list[Fragment] = []
        # Pieces of text that follow those fragments, each with its block's index and type. Most events give just one.
        self.pieces: list[tuple[tuple[int, str], str]] = []
        self.opened: Block | None = None  # The last block that began in this event.
        self.finished: list[Fragment] = []
        self.facts: Facts = {}
        self.metadata: JSON = {}
        self.warnings: list[str] = []
        # For the fast path.
        self.offer: Offer | None = None
        self.counted: tuple[str, UsageFormat] | None = None  # Under which key the usage was, and how it is read.
        self.sequence: Sequence | None = None  # While the events are numbered reliably.

    def take(self, step: int) -> list[Chunk]:
        """What has been collected as one chunk of this step, or no chunk if nothing has."""
        pieces, facts, fragments = self.pieces, self.facts, self.fragments
        if not (fragments or self.finished or self.metadata or self.warnings):
            if not (pieces or facts):
                return []
            if len(pieces) == 1 and (not facts or facts.keys() == _ONLY_USAGE):
                place, piece = pieces.pop()
                return [delta(place, piece, facts.pop("usage", None), step)]
        if pieces or len(fragments) > 1:
            fragments = self._summed()
        chunk = trusted_chunk(fragments, self.finished, facts, self.metadata, self.warnings, step)
        self.fragments, self.finished, self.facts, self.metadata, self.warnings = [], [], {}, {}, []
        self.opened = None
        return [chunk]

    def _summed(self) -> list[Fragment]:
        """The fragments and pieces, added up to one fragment for each block."""
        opened = self.opened
        if not self.fragments and len(self.pieces) == 1:
            (index, kind), piece = self.pieces.pop()
            return [delta_fragment(index, kind, piece)]
        if opened and self._touches_only(opened):  # A new block has added them up already.
            self.pieces.clear()
            return [opened.fragment()]
        self._spell_pieces()
        return one_for_each_index(self.fragments)

    def _touches_only(self, block: Block) -> bool:
        for fragment in self.fragments:
            if fragment["index"] != block.index:
                return False
        for place, _ in self.pieces:  # noqa: SIM110 - a generator takes twice as long.
            if place != block.place:
                return False
        return True

    def _spell_pieces(self) -> None:
        """Turn the pieces into fragments."""
        for (index, kind), piece in self.pieces:
            self.fragments.append(delta_fragment(index, kind, piece))
        self.pieces.clear()

    def send(self, block: Block, fragment: Fragment) -> None:
        """Add a fragment to its block and to the chunk."""
        if self.pieces:
            self._spell_pieces()
        if self.needs_cleaning:
            fragment = exact_json.clean(fragment)
        fragment = fragment | {"index": block.index}
        block.add(fragment)
        self.fragments.append(fragment)

    def announce(self, block: Block) -> None:
        """Mark a block as finished, and name it in the chunk's `finished`."""
        block.finished = True
        snapshot = block.block()
        if not is_blank(snapshot):
            snapshot["index"] = block.index
            self.finished.append(snapshot)

    def unannounce(self, blocks: list[Block]) -> None:
        """Remove these blocks from the `finished` of the chunk that is being collected."""
        indexes = {block.index for block in blocks}
        self.finished = [snapshot for snapshot in self.finished if snapshot["index"] not in indexes]
