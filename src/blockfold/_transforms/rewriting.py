"""Text in, other text out: what `Replace`, `Regroup` and users' own transforms share."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

from blockfold._chunks.fragment_types import Fragment, Note
from blockfold._chunks.fragments import as_fragment
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.block import Block
from blockfold._transforms.routes import Passage, ProseRoute, Route
from blockfold._transforms.stage import Stage

# Where annotations, extras and metadata may quote the answer.
_QUOTING_KEYS = frozenset({"cited_text", "title", "text", "output_text", "transcript"})


class Edit(NamedTuple):
    """A stretch of a block's text that has changed: where it was, and where its replacement is."""

    start: int
    end: int
    new_start: int
    new_end: int


class Rewriter(ABC):
    """Rewrites one block's text as it comes, and keeps a list of its changes."""

    def __init__(self) -> None:
        self.edits: list[Edit] = []

    @abstractmethod
    def feed(self, piece: str) -> str:
        """Returns the text that is now certain."""

    @abstractmethod
    def end(self) -> str:
        """Returns the rest."""

    def note_change(self, start: int, old: str, new: str) -> None:
        if new != old:
            growth = self.edits[-1].new_end - self.edits[-1].end if self.edits else 0
            self.edits.append(Edit(start, start + len(old), start + growth, start + growth + len(new)))

    def moved(self, offset: int, is_end: bool) -> int:
        """A citation that ends or starts inside a change covers all of its replacement."""
        position = bisect_right(self.edits, offset, key=attrgetter("start")) - 1
        if position < 0:
            return offset
        edit = self.edits[position]
        if offset >= edit.end:
            return offset + edit.new_end - edit.end
        if edit.end - edit.start == edit.new_end - edit.new_start:
            return offset + edit.new_start - edit.start
        return edit.new_end if is_end and offset > edit.start else edit.new_start


class RewritingStage(Stage):
    """Gives each block of these types a rewriter of its own."""

    def __init__(self, kinds: Container[str], new_rewriter: Callable[[], Rewriter]) -> None:
        super().__init__()
        self._rewritten = kinds
        self.new_rewriter = new_rewriter

    def route(self, index: int, kind: str) -> Route:
        if kind in self._rewritten:
            return _Rewriting(self, index, kind)
        if kind == "audio" and "text" in self._rewritten:
            return _Speech(self, index)
        return Passage(self.outbox, index, kind)

    def scrubbed(self, metadata: JSON) -> JSON:
        return {key: self._scrubbed_value(key, value) for key, value in metadata.items()}

    def _scrubbed_value(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return self.scrubbed(value)
        if isinstance(value, list):
            return [self._scrubbed_value(key, item) for item in value]
        if isinstance(value, str) and key in _QUOTING_KEYS:
            rewriter = self.new_rewriter()
            return rewriter.feed(value) + rewriter.end()
        return value


class _Speech(Passage):
    """Audio, whose transcript is the answer's text."""

    def __init__(self, stage: RewritingStage, index: int) -> None:
        super().__init__(stage.outbox, index, "audio")
        self._stage = stage

    def add(self, fragment: Fragment) -> None:
        super().add(as_fragment(self._stage.scrubbed(dict(fragment))))


class _Rewriting(ProseRoute):
    """Sends one prose block's text through a rewriter of its own."""

    def __init__(self, stage: RewritingStage, index: int, kind: str) -> None:
        super().__init__(stage.outbox)
        self._stage = stage
        self._rewriter = stage.new_rewriter()
        self._block = self.open(index, kind)
        self._has_unread_text = False

    def blocks(self) -> Iterable[Block]:
        return [self._block]

    def write(self, piece: str) -> None:
        self._has_unread_text = True
        if text := self._rewriter.feed(piece):
            self.append(self._block, text)

    def send_fields(self, fields: Fragment) -> None:
        if fields.keys() - {"type"} or not self._block.fields:
            scrubbed = as_fragment(self._stage.scrubbed(dict(fields)))
            self.outbox.send(self._block, self._block.blank() | scrubbed)

    def send_note(self, note: Note) -> None:
        moved = note.copy()
        if "start_index" in note:
            moved["start_index"] = self._rewriter.moved(note["start_index"], is_end=False)
        if "end_index" in note:
            moved["end_index"] = self._rewriter.moved(note["end_index"], is_end=True)
        self.send_fields({"annotations": [moved]})

    def end(self, is_finished: bool, is_cut: bool) -> None:
        if self._has_unread_text and (text := self._rewriter.end()):
            self.append(self._block, text)
        self._has_unread_text = False
        self.has_changed = bool(self._rewriter.edits)
        self._stage.has_hidden_text |= self.has_changed
        self.send_held()
        if is_finished:
            self.outbox.announce(self._block)
