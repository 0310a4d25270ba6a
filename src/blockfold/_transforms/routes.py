"""What becomes of one block on its way through a transform: it passes, is dropped, or has its text rewritten."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from blockfold._accumulate.block import Block
from blockfold._accumulate.pending import PendingChunk
from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import extras_of, streamed_text, without
from blockfold._json.exact_json import JSON

# The proof that a provider checks against the text. Encrypted reasoning stands by itself, whatever its summary says.
_SIGNATURE = "signature"


class Route(ABC):
    """Takes one block's fragments, and writes the result to the stage's pending."""

    def __init__(self, pending: PendingChunk) -> None:
        self.pending = pending

    @abstractmethod
    def add(self, fragment: Fragment) -> None: ...

    @abstractmethod
    def write(self, piece: str) -> None:
        """Take the next piece of the block's text, arguments or base64."""

    @abstractmethod
    def end(self, is_finished: bool, is_cut: bool) -> None:
        """Send all that is held. `is_cut` says that the model would have gone on."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """All that it has opened."""

    def open(self, index: int, kind: str) -> Block:
        drafts = self.pending.fold.drafts
        block = drafts[index] = Block(index, kind)
        return block

    def append(self, block: Block, piece: str) -> None:
        block.rope(block.key).append(piece)
        self.pending.pieces.append((block.place, piece))

    def take_back(self, blocks: Iterable[Block]) -> None:
        """An empty text takes the place of each, which no message keeps."""
        taken = list(blocks)
        self.pending.unannounce(taken)
        for block in taken:
            self.pending.send(block, make.text() | {"replace": True})


class Passage(Route):
    """A block that the transform leaves alone."""

    def __init__(self, pending: PendingChunk, index: int, kind: str) -> None:
        super().__init__(pending)
        self.block = self.open(index, kind)

    def add(self, fragment: Fragment) -> None:
        self.pending.send(self.block, fragment)

    def write(self, piece: str) -> None:
        self.append(self.block, piece)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        if is_finished:
            self.pending.announce(self.block)

    def blocks(self) -> Iterable[Block]:
        return [self.block]


class DeadEnd(Route):
    """A block that is left out."""

    def add(self, fragment: Fragment) -> None:
        pass

    def write(self, piece: str) -> None:
        pass

    def end(self, is_finished: bool, is_cut: bool) -> None:
        pass

    def blocks(self) -> Iterable[Block]:
        return []


class ProseRoute(Route):
    """A block whose text may change. Its citations and its signature wait until it is known how."""

    def __init__(self, pending: PendingChunk) -> None:
        super().__init__(pending)
        self.has_changed = False
        self._notes: list[AnyAnnotation] = []
        self._proof: JSON = {}

    @abstractmethod
    def send_fields(self, fields: Fragment) -> None:
        """Pass on what a fragment says beside its text."""

    @abstractmethod
    def send_note(self, note: AnyAnnotation) -> None:
        """Pass on an annotation, moved to where its text has gone."""

    def add(self, fragment: Fragment) -> None:
        self._notes += fragment.get("annotations") or ()
        fields = without(fragment, fragment["type"], "annotations", "index", "replace", "extras")
        extras = dict(extras_of(fragment))
        if _SIGNATURE in extras:
            self._proof = {_SIGNATURE: extras.pop(_SIGNATURE)}
        if extras:
            fields["extras"] = extras
        self.send_fields(fields)
        if text := streamed_text(fragment):
            self.write(text)

    def send_held(self) -> None:
        notes, self._notes = self._notes, []
        for note in notes:
            self.send_note(note)
        proof, self._proof = self._proof, {}
        if proof and not self.has_changed:
            self.send_fields({"extras": proof})
