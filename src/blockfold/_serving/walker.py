"""Walks one answer's chunks as the steps that every written protocol has: parts and calls that start, grow and end.

It keeps the sum of the chunks, and after each one tells its `Listener` what that has not had yet. So the steps are
right for any grouping of the chunks.
"""

from collections.abc import Iterable
from heapq import heappop, heappush
from math import inf

from blockfold._chunks import make
from blockfold._chunks.chunk import Chunk, Delta, add_chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import (
    FINISHED_CALL,
    PROSE_TYPES,
    WITHDRAWN,
    Draft,
    extras_of,
    is_blank,
    is_malformed,
    is_signed,
    without,
)
from blockfold._chunks.rope import Rope
from blockfold._serving.listener import Listener, Part, ShownCall

_WHOLE_CALLS = ("tool_call", "server_tool_call", "invalid_tool_call")


class Progress:
    """How much of one block the listener has had."""

    __slots__ = ("annotations", "call", "has_ended", "length", "part", "text")

    def __init__(self) -> None:
        self.text: Rope | None = None
        self.length = 0
        self.annotations = 0
        self.part: Part | None = None  # While it is open.
        self.call: ShownCall | None = None
        self.has_ended = False

    def news(self, text: Rope) -> tuple[str, bool]:
        """The text that is new, and whether it starts over because a `replace` fragment has changed what went out."""
        earlier, sent = self.text, self.length
        self.text, self.length = text, len(text)
        if earlier is None or earlier is text or str(text).startswith(str(earlier)[:sent]):
            return text.since(sent), False
        return str(text), True


class Walker:
    """Compares the sum of the chunks with what its listener has had."""

    def __init__(self, listener: Listener) -> None:
        self.fold = Fold()
        self._listener = listener
        self._progress: dict[int, Progress] = {}
        self._open_parts: set[Part] = set()
        self._open_reasoning: Part | None = None
        self._calls: list[int] = []  # A heap of the indexes of client calls. Those that have ended leave it lazily.
        self._part_count = 0
        self._bare: list[int] = []  # Open blocks that have a signature and no text.
        self._joinable: Part | None = None  # For a UI: text whose block has finished, and that the next may continue.
        self._growing: tuple[int, str] | None = None  # The block that the last chunk grew, while it can take more.

    def add(self, chunk: Chunk) -> None:
        if type(chunk) is Delta and (progress := self.grow(chunk)):
            if progress.part:
                self._listener.part_grows(progress.part, chunk.piece)
                progress.part.length += len(chunk.piece)
            elif progress.call:
                self._listener.call_grows(progress.call, chunk.piece)
            return
        add_chunk(self.fold, chunk)
        if chunk.complete:
            self._growing = None
        indexes = sorted({block["index"] for block in (*chunk.content_blocks, *chunk.finished)})
        for index in indexes:
            self._growing = None
            self._catch_up(index, self.fold.drafts[index])

    def grow(self, delta: Delta) -> Progress | None:
        """The hot path: add a delta of the block that grew last, without telling the listener. Any other gives None."""
        if delta.place != self._growing or delta.step != self.fold.step:
            return None
        progress = self._progress[delta.place[0]]
        progress.text.append(delta.piece)  # type: ignore[union-attr]
        progress.length += len(delta.piece)
        if delta.usage is not None:
            self.fold.facts["usage"] = delta.usage
        return progress

    @property
    def first_open_call(self) -> float:
        """The lowest index of a client call that has not ended, or infinity."""
        while self._calls:
            index = self._calls[0]
            if not self._progress[index].has_ended and self.fold.drafts[index].fields["type"] == "tool_call_chunk":
                return index
            heappop(self._calls)
        return inf

    def end(self) -> None:
        """No more chunks will come. A call that has not finished ends as an invalid one."""
        self._growing = None
        self._end_parts(self._open_parts)
        for index, draft in sorted(self.fold.drafts.items()):
            progress = self._progress[index]
            kind = draft.fields.get("type")
            if progress.has_ended or kind is None:
                continue
            if kind in PROSE_TYPES:
                self._prose_without_text(index, draft, progress)
            elif kind in FINISHED_CALL:
                self._call(index, draft, progress, is_over=True)
            elif self.fold.facts["complete"]:  # Hand-made chunks need not name their media as finished.
                self._whole_block(index, draft, progress)

    def _catch_up(self, index: int, draft: Draft) -> None:
        kind = draft.fields.get("type")
        progress = self._progress.get(index)
        if progress is None:
            progress = self._progress[index] = Progress()
            if kind == "tool_call_chunk":
                heappush(self._calls, index)
        if progress.call:
            self._notice_withdrawal(progress.call, draft, progress)
        if kind in PROSE_TYPES:
            self._prose(index, draft, progress)
        elif progress.has_ended or kind is None:
            return
        elif kind in FINISHED_CALL:
            self._call(index, draft, progress, is_over=draft.finished)
        elif kind in _WHOLE_CALLS:
            self._call(index, _as_fragments(draft.block()), progress, is_over=True)
        elif draft.finished:
            self._whole_block(index, draft, progress)

    # Prose

    def _prose(self, index: int, draft: Draft, progress: Progress) -> None:
        kind, sent = draft.fields["type"], progress.length
        piece, starts_over = progress.news(draft.rope(kind))
        if starts_over and self._listener.is_ui:  # It cannot take text back, so the correction is a new part.
            self._end_part(progress.part)
        elif starts_over:
            piece = piece[sent:]
        if piece:
            part = progress.part or self._start_part(index, kind, progress)
            self._listener.part_grows(part, piece)
            part.length += len(piece)
        annotations = draft.fields.get("annotations") or []
        for annotation in annotations[progress.annotations :]:
            self._listener.annotation(index, annotation)
        progress.annotations = len(annotations)
        if progress.part and draft.finished:
            self._prose_has_finished(progress.part)
        elif progress.part:
            self._growing = index, kind
        elif draft.finished:
            self._prose_without_text(index, draft, progress)
        elif is_signed(draft.fields):
            self._bare.append(index)

    def _prose_without_text(self, index: int, draft: Draft, progress: Progress) -> None:
        """A provider's client needs a block that holds only a signature, and a UI does not."""
        is_unsent = not progress.length and not progress.has_ended
        if is_unsent and not self._listener.is_ui and not is_blank(draft.block()):
            self._whole_block(index, draft, progress)

    def _start_part(self, index: int, kind: str, progress: Progress) -> Part:
        if not self._listener.is_ui:
            self._send_bare_signatures(before=index)
        part = self._joinable
        if part and kind != "reasoning":  # Providers split text at citations, even inside a sentence.
            self._progress[part.index].part, self._joinable = None, None
            part.index = index
            progress.part = part
            return part
        self._make_way()
        self._part_count += 1
        part = progress.part = Part(kind, self._part_count, index)
        self._open_parts.add(part)
        if kind == "reasoning":
            self._open_reasoning = part
        self._listener.part_starts(part)
        return part

    def _send_bare_signatures(self, before: int) -> None:
        """Send open blocks that hold only a signature, to keep their place. Some dialects finish them last."""
        bare, self._bare = self._bare, []
        for index in bare:
            if index != before:
                self._prose_without_text(index, self.fold.drafts[index], self._progress[index])

    def _prose_has_finished(self, part: Part) -> None:
        if part.kind == "reasoning" or not self._listener.is_ui:
            self._end_part(part)
        elif part is not self._joinable:
            self._end_part(self._joinable)
            self._joinable = part

    def _make_way(self) -> None:
        """End the parts that a new block displaces. A UI folds reasoning away now, even if its block is still open."""
        if self._listener.is_ui:
            self._end_parts(filter(None, (self._joinable, self._open_reasoning)))
        else:
            self._end_parts(self._open_parts)

    def _end_parts(self, parts: Iterable[Part]) -> None:
        for part in sorted(parts, key=lambda part: part.number):
            self._end_part(part)

    def _end_part(self, part: Part | None) -> None:
        if part is None:
            return
        self._open_parts.remove(part)
        self._progress[part.index].part = None
        if part is self._joinable:
            self._joinable = None
        if part is self._open_reasoning:
            self._open_reasoning = None
        self._listener.part_ends(part)

    # Calls, and blocks that come whole

    def _call(self, index: int, draft: Draft, progress: Progress, is_over: bool) -> None:
        fields, call = draft.fields, progress.call
        if call is None:
            on_server = fields["type"] == "server_tool_call_chunk"
            # A client call's id and name may change until its arguments begin.
            is_settled = fields.get("name") and (on_server or len(draft.rope("args")))
            if not is_settled and not is_over:
                return
            self._make_way()
            call = progress.call = ShownCall(
                index, fields.get("id") or "call", fields.get("name") or "unknown", on_server
            )
            self._listener.call_starts(call)
        call.name = fields.get("name") or call.name
        piece, starts_over = progress.news(draft.rope("args"))
        call.is_stale |= starts_over
        if piece and not call.is_stale:
            self._listener.call_grows(call, piece)
        if is_over:
            progress.has_ended = True
            if not self._listener.is_ui:
                self._make_way()
            block = draft.block()
            if block["type"] == "invalid_tool_call":
                progress.call = None  # There is nothing left to withdraw.
            self._listener.call_ends(call, block)
        elif not call.is_stale:
            self._growing = index, fields["type"]

    def _notice_withdrawal(self, call: ShownCall, draft: Draft, progress: Progress) -> None:
        if draft.fields["type"] in PROSE_TYPES:
            reason = "the provider left this call out of the answer"
        elif WITHDRAWN in extras_of(draft.fields):
            reason = str(extras_of(draft.fields)[WITHDRAWN])
        else:
            return
        if progress.has_ended:
            self._listener.call_is_withdrawn(call, reason)
        else:
            self._listener.call_ends(call, {"type": "invalid_tool_call", "args": "", "error": reason})
        progress.call, progress.has_ended = None, True

    def _whole_block(self, index: int, draft: Draft, progress: Progress) -> None:
        progress.has_ended = True
        if draft.fields["type"] != "non_standard" or not self._listener.is_ui:
            self._make_way()
        self._listener.whole_block(index, draft.block())


def _as_fragments(call: Fragment) -> Draft:
    """A stored message's call, which is no fragment, as if it had been streamed."""
    draft = Draft()
    kind = "server_tool_call_chunk" if call["type"] == "server_tool_call" else "tool_call_chunk"
    draft.add(without(call, "error") | {"type": kind, "args": make.arguments(call.get("args"))})
    draft.finished = call["type"] != "invalid_tool_call" or is_malformed(call)
    return draft
