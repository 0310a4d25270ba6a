"""Text in, other text out: what `Replace`, `Regroup` and users' own transforms share."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import NamedTuple

from blockfold._accumulate.block import Block
from blockfold._chunks.fragment_types import OFFSET_KEYS, AnyAnnotation, Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, extras_of, trimmed, without
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold._transforms import hiding
from blockfold._transforms.routes import Passage, ProseRoute, Route
from blockfold._transforms.stage import Stage


class Edit(NamedTuple):
    """A stretch of a block's text that has changed: where it was, and where its replacement is."""

    start: int
    end: int
    new_start: int
    new_end: int


class Rewriter(ABC):
    """Rewrites a text as it comes, and keeps a list of its changes."""

    def __init__(self) -> None:
        self.edits: list[Edit] = []

    @property
    def settled(self) -> int:
        """How much of the text has been rewritten for good. Only a rewriter that spans blocks needs to know."""
        return 0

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

    def is_inside_change(self, offset: int) -> bool:
        position = bisect_right(self.edits, offset - 1, key=attrgetter("start")) - 1
        return position >= 0 and offset < self.edits[position].end

    def has_changed(self, start: int, end: int) -> bool:
        """Whether the text between these offsets has changed."""
        position = bisect_right(self.edits, end, key=attrgetter("start"))
        last = self.edits[max(position - 2, 0) : position]  # The very last may only begin at the end.
        return any((edit.start < end and edit.end > start) or start <= edit.start == edit.end for edit in last)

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
    """Sends each block of these types through a rewriter.

    With `is_search`, the rewriter looks for something to hide. Then adjacent text blocks share one, since the reader
    sees them as one text, and data beside the text is searched too.
    """

    def __init__(
        self, kinds: Container[str], new_rewriter: Callable[[], Rewriter], may_hide_text: bool, is_search: bool = False
    ) -> None:
        super().__init__(may_hide_text)
        self._rewritten = kinds
        self.new_rewriter = new_rewriter
        self._is_search = is_search
        self._open_text: _JoinedText | None = None  # The next text block may continue it.
        self._last_text_index = -1

    def route(self, index: int, kind: str) -> Route:
        is_later = index > self._last_text_index
        if self._is_search and kind == "text" and kind in self._rewritten:
            if not (self._open_text and is_later):
                self.flush()
                self._open_text = _JoinedText(self.new_rewriter(), is_closed=False)
            self._last_text_index = index
            return _Rewriting(self, index, kind, self._open_text)
        if is_later:
            self.flush()
        if kind in self._rewritten:
            return _Rewriting(self, index, kind, _JoinedText(self.new_rewriter(), is_closed=True))
        if kind == "audio" and "text" in self._rewritten and self.may_hide_text:
            return _Speech(self, index)
        if kind in CLIENT_CALLS and self._is_search:
            return _SearchedCall(self, index, kind)
        if kind == "non_standard" and self._is_search and "text" in self._rewritten:
            return _SearchedValue(self, index)
        return Passage(self.pending, index, kind)

    def flush(self) -> None:
        text, self._open_text = self._open_text, None
        if text:
            text.close()

    def rewritten(self, text: str) -> str:
        rewriter = self.new_rewriter()
        return rewriter.feed(text) + rewriter.end()

    def would_hide(self, value: object) -> bool:
        return self._is_search and any(self.rewritten(text) != text for text in hiding.strings_in(value))

    def without_hidden_text(self, words: str) -> str | None:
        return self.rewritten(words) if self._is_search else None


class _SearchedCall(Passage):
    """A call, whose arguments are left alone. A field beside them goes only if it holds nothing to hide."""

    def __init__(self, stage: RewritingStage, index: int, kind: str) -> None:
        super().__init__(stage.pending, index, kind)
        self._stage = stage

    def add(self, fragment: Fragment) -> None:
        _, doubtful = hiding.split_extras(extras_of(fragment))
        if quoting := [key for key, value in doubtful.items() if self._stage.would_hide(value)]:
            fragment = fragment | {"extras": get.non_empty(extras_of(fragment), quoting)}
        super().add(fragment)


class _SearchedValue(Passage):
    """A block with no standard form. Its words, such as a compaction's summary, may go on as text, and are searched."""

    def __init__(self, stage: RewritingStage, index: int) -> None:
        super().__init__(stage.pending, index, "non_standard")
        self._stage = stage

    def add(self, fragment: Fragment) -> None:
        if words := get.only(fragment.get("value", {}), "text", "content", "summary"):
            rewritten = hiding.with_strings_changed(words, self._stage.rewritten)
            self._stage.has_hidden_text |= rewritten != words
            fragment = fragment | {"value": fragment["value"] | rewritten}
        super().add(fragment)


class _Speech(Passage):
    """Audio, whose transcript is the answer's text. It waits for the block's end, as half a secret matches nothing."""

    def __init__(self, stage: RewritingStage, index: int) -> None:
        super().__init__(stage.pending, index, "audio")
        self._stage = stage
        self._held: JSON = {}

    def add(self, fragment: Fragment) -> None:
        safe, doubtful = hiding.split_extras(extras_of(fragment))
        self._held |= doubtful
        super().add(without(fragment, "extras") | trimmed({"extras": safe}))

    def end(self, is_finished: bool, is_cut: bool) -> None:
        held, self._held = self._held, {}
        if held:
            extras = hiding.with_strings_changed(held, self._stage.rewritten)
            self._stage.has_hidden_text |= extras != held
            super().add({"type": "audio", "extras": extras})
        super().end(is_finished, is_cut)


class _JoinedText:
    """The text of adjacent blocks on its way through one rewriter. A replacement goes to the block where it starts."""

    def __init__(self, rewriter: Rewriter, is_closed: bool) -> None:
        self.rewriter = rewriter
        self.reading: _Rewriting | None = None  # The block whose pieces go to the rewriter.
        self._is_closed = is_closed  # No more blocks will join.
        self._later: deque[_Rewriting] = deque()  # Those that wait for it to end.
        self._unsettled: deque[_Rewriting] = deque()  # Those that have been read, or are, and lack some of their text.
        self._read = 0
        self._written = 0
        self._has_unread_text = False

    def join(self, block: "_Rewriting") -> None:
        self._later.append(block)
        self.advance()

    def close(self) -> None:
        self._is_closed = True
        self.advance()

    def write(self, piece: str) -> None:
        self._read += len(piece)
        self._has_unread_text = True
        text = self.rewriter.feed(piece)
        if len(self._unsettled) > 1:
            self._distribute(text, self.rewriter.settled)
        elif text:  # The hot path.
            self._written += len(text)
            self._unsettled[0].send_text(text)

    def advance(self) -> None:
        """Go on to the next block if this one has ended, and settle what is certain."""
        while self.reading is None or self.reading.has_ended:
            if self.reading:
                self.reading.end_offset = self._read
            self.reading = self._later.popleft() if self._later else None
            if self.reading is None:
                break
            self.reading.start_offset = self._read
            self._unsettled.append(self.reading)
            if backlog := self.reading.take_backlog():
                self.write(backlog)
        if self.reading is None and self._is_closed:
            has_unread_text, self._has_unread_text = self._has_unread_text, False
            self._distribute(self.rewriter.end() if has_unread_text else "", self._read, is_last=True)
        else:
            self._distribute("", self.rewriter.settled)

    def _distribute(self, text: str, settled: int, is_last: bool = False) -> None:
        unsettled = self._unsettled
        while unsettled and (end := unsettled[0].end_offset) is not None and end <= settled:
            block = unsettled.popleft()
            takes_the_rest = is_last and not unsettled
            length = len(text) if takes_the_rest else max(self.rewriter.moved(end, is_end=True) - self._written, 0)
            own, text = text[:length], text[length:]
            self._written += len(own)
            block.send_text(own)
            block.settle(self._written, self.rewriter.has_changed(block.start_offset, end))
        if unsettled:
            self._written += len(text)
            unsettled[0].send_text(text)


class _Rewriting(ProseRoute):
    """One prose block, whose text goes through a rewriter."""

    def __init__(self, stage: RewritingStage, index: int, kind: str, text: _JoinedText) -> None:
        super().__init__(stage.pending)
        self.has_ended = False
        self.start_offset = 0  # In the joined text as it came.
        self.end_offset: int | None = None
        self._stage = stage
        self._text = text
        self._block = self.open(index, kind)
        self._backlog: list[str] = []  # What has come while an earlier block was still being read.
        self._doubtful_extras: JSON = {}
        self._new_start: int | None = None  # In the joined text as it goes out, once this block is settled.
        self._is_finished = False
        self._is_taken_back = False
        text.join(self)

    def blocks(self) -> Iterable[Block]:
        return [self._block]

    def write(self, piece: str) -> None:
        if self._text.reading is self:
            self._text.write(piece)
        elif self.has_ended:  # A source of chunks has added to a block that it had finished.
            self.send_text(self._stage.rewritten(piece))
        else:
            self._backlog.append(piece)

    def take_backlog(self) -> str:
        backlog, self._backlog = self._backlog, []
        return "".join(backlog)

    def send_text(self, text: str) -> None:
        if text and not self._is_taken_back:
            self.append(self._block, text)

    def send_fields(self, fields: Fragment) -> None:
        if "extras" in fields and self._stage.may_hide_text:
            safe, doubtful = hiding.split_extras(fields["extras"])
            self._doubtful_extras |= doubtful
            fields = without(fields, "extras") | trimmed({"extras": safe})
        if fields.keys() - {"type"} or not self._block.fields:
            self.pending.send(self._block, self._block.blank() | fields)

    def send_note(self, note: AnyAnnotation) -> None:
        rewriter, moved = self._text.rewriter, note.copy()
        offsets = {key: self.start_offset + note[key] for key in OFFSET_KEYS if key in note}
        for key, offset in offsets.items() if self.has_changed else ():
            in_block = rewriter.moved(offset, is_end=key == "end_index") - (self._new_start or 0)
            moved[key] = min(max(in_block, 0), len(self._block.streamed))
        if self._stage.may_hide_text:
            moved = hiding.with_strings_changed(moved, self._stage.rewritten)
        if any(map(rewriter.is_inside_change, offsets.values())):  # Its quotation has half of what was hidden.
            moved.pop("cited_text", None)
        self.send_fields({"annotations": [moved]})

    def take_back(self, blocks: Iterable[Block]) -> None:
        self._is_taken_back = True
        self.end(is_finished=False, is_cut=False)
        super().take_back(blocks)

    def end(self, is_finished: bool, is_cut: bool) -> None:
        self._is_finished |= is_finished
        if not self.has_ended:
            self.has_ended = True
            self._text.advance()
        elif self._new_start is not None:
            self._send_the_rest()

    def settle(self, new_end: int, has_changed: bool) -> None:
        """All of the block's text has gone out."""
        self._new_start, self.has_changed = new_end - len(self._block.streamed), has_changed
        self._stage.has_hidden_text |= has_changed
        self._send_the_rest()

    def _send_the_rest(self) -> None:
        if self._is_taken_back:
            return
        held, self._doubtful_extras = self._doubtful_extras, {}
        extras = {key: value for key, value in held.items() if not self._stage.would_hide(value)}
        if extras and not self.has_changed:
            self.pending.send(self._block, self._block.blank() | {"extras": extras})
        self.send_held()
        if self._is_finished:
            self._is_finished = False
            self.pending.announce(self._block)
