"""Walks chunks as the steps that browser protocols have in common: parts that start, grow and end."""

from abc import abstractmethod
from collections.abc import Iterator

from blockfold._chunk import Chunk, Fold
from blockfold._dialects._common.turns import MEDIA_TYPES
from blockfold._errors import BlockfoldError
from blockfold._fragments import FINISHED_CALL, Draft, Rope
from blockfold._json import JSON
from blockfold.ui._response import Protocol, frames

Events = Iterator[JSON]
_PROSE = {"text": "text", "refusal": "text", "reasoning": "reasoning"}


class Call:
    def __init__(self, call_id: str, name: str, on_server: bool) -> None:
        self.id = call_id
        self.name = name
        self.on_server = on_server
        self.is_stale = False  # The arguments that were sent have been replaced since.


class Parts(Protocol):
    def __init__(self) -> None:
        self.fold = Fold()
        self._sent: dict[int, tuple[Rope, int]] = {}
        self._ended: set[int] = set()
        self._parts: dict[int, tuple[str, int]] = {}  # The kind and number of each block's open part.
        self._part_count = 0
        self._joinable: int | None = None  # A finished text block whose part the next one may go on with.
        self._calls: dict[int, Call] = {}
        self._calls_by_id: dict[str, Call] = {}
        self._annotations_sent: dict[int, int] = {}

    @abstractmethod
    def prose(self, kind: str, step: str, number: int, piece: str = "") -> Events:
        """`kind` is text or reasoning, and `step` is start, delta or end."""

    @abstractmethod
    def call_start(self, call: Call) -> Events: ...

    @abstractmethod
    def call_delta(self, call: Call, piece: str) -> Events: ...

    @abstractmethod
    def call_end(self, call: Call, block: JSON) -> Events: ...

    @abstractmethod
    def result(self, call: Call, block: JSON) -> Events: ...

    @abstractmethod
    def citation(self, citation: JSON) -> Events: ...

    @abstractmethod
    def file(self, block: JSON) -> Events: ...

    @abstractmethod
    def finish(self, error: BlockfoldError | None, error_text: str) -> bytes: ...

    def write(self, chunk: Chunk, cursor: int) -> bytes:
        self.fold.add(chunk)
        indexes = sorted({block["index"] for block in (*chunk.content_blocks, *chunk.finished)})
        return frames(event for index in indexes for event in self._catch_up(index, self.fold.drafts[index]))

    def end(self, error: BlockfoldError | None, error_text: str) -> bytes:
        return frames(self._wind_up()) + self.finish(error, error_text)

    def _wind_up(self) -> Events:
        for index in list(self._parts):
            yield from self._end_part(index)
        for index, draft in sorted(self.fold.drafts.items()):
            if index not in self._ended and draft.fields.get("type") in FINISHED_CALL:
                yield from self._call(index, draft, is_last_chance=True)

    def _catch_up(self, index: int, draft: Draft) -> Events:
        kind = draft.fields.get("type")
        if kind in _PROSE:
            yield from self._prose(index, draft, kind)
        elif index in self._ended:
            return
        elif kind in FINISHED_CALL:
            yield from self._call(index, draft)
        elif draft.finished and kind in (*MEDIA_TYPES, "server_tool_result"):
            self._ended.add(index)
            block = draft.block()
            yield from self._moving_on()
            if kind != "server_tool_result":
                yield from self.file(block)
            elif call := self._calls_by_id.get(block.get("tool_call_id", "")):
                yield from self.result(call, block)

    def _news(self, index: int, text: Rope) -> tuple[str, bool]:
        """The text that has not been sent, and whether it starts over because what was sent has been replaced."""
        earlier, length = self._sent.get(index, (text, 0))
        self._sent[index] = text, len(text)
        starts_over = earlier is not text and not str(text).startswith(str(earlier)[:length])
        return text.since(0 if starts_over else length), starts_over

    def _prose(self, index: int, draft: Draft, key: str) -> Events:
        kind = _PROSE[key]
        piece, starts_over = self._news(index, draft.rope(key))
        if starts_over:  # Neither protocol can take text back, so the corrected text follows as a new part.
            yield from self._end_part(index)
        if piece and index not in self._parts:
            if kind == "text" and self._joinable in self._parts:
                # Providers split text at citations, even inside a sentence.
                self._parts[index] = self._parts.pop(self._joinable)
            else:
                yield from self._moving_on()
                self._part_count += 1
                self._parts[index] = kind, self._part_count
                yield from self.prose(kind, "start", self._part_count)
        if piece:
            yield from self.prose(kind, "delta", self._parts[index][1], piece)
        annotations = draft.fields.get("annotations") or []
        for annotation in annotations[self._annotations_sent.get(index, 0) :]:
            if annotation.get("type") == "citation":
                yield from self.citation(annotation)
        self._annotations_sent[index] = len(annotations)
        if draft.finished and index in self._parts and index != self._joinable:
            yield from self._end_part(index if kind == "reasoning" else self._joinable)
            self._joinable = index if kind == "text" else self._joinable

    def _moving_on(self) -> Events:
        """Something else begins. Some dialects finish reasoning only at the end, but a UI folds it away now."""
        for index in [
            index for index, (kind, _) in self._parts.items() if kind == "reasoning" or index == self._joinable
        ]:
            yield from self._end_part(index)

    def _end_part(self, index: int | None) -> Events:
        if index is not None and (part := self._parts.pop(index, None)):
            yield from self.prose(part[0], "end", part[1])

    def _call(self, index: int, draft: Draft, is_last_chance: bool = False) -> Events:
        fields, call = draft.fields, self._calls.get(index)
        is_over, on_server = draft.finished or is_last_chance, fields["type"] == "server_tool_call_chunk"
        if call is None:
            # A client call's id and name may change until its arguments begin.
            if not is_over and not (fields.get("name") and (on_server or len(draft.rope("args")))):
                return
            own_id = fields.get("id") or "call"
            call_id = f"{own_id}_{index}" if own_id in self._calls_by_id else own_id
            call = self._calls[index] = self._calls_by_id[call_id] = Call(
                call_id, fields.get("name") or "unknown", on_server
            )
            yield from self._moving_on()
            yield from self.call_start(call)
        call.name = fields.get("name") or call.name
        self._calls_by_id.setdefault(fields.get("id") or call.id, call)
        piece, starts_over = self._news(index, draft.rope("args"))
        call.is_stale |= starts_over
        if piece and not call.is_stale:
            yield from self.call_delta(call, piece)
        if is_over:
            self._ended.add(index)
            yield from self.call_end(call, draft.block())
