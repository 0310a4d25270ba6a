"""Walks chunks as the steps that browser protocols have in common: parts that start, grow and end."""

from abc import abstractmethod
from binascii import crc32
from collections.abc import Iterator
from os import urandom

from blockfold._chunks.fragments import FINISHED_CALL, WITHDRAWN, Draft, Rope
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.turns import MEDIA_TYPES
from blockfold._messages.chunk import Chunk, Fold
from blockfold._messages.errors import BlockfoldError
from blockfold.ui._response import Protocol, frames

Events = Iterator[JSON]
_PROSE = {"text": "text", "refusal": "text", "reasoning": "reasoning"}
_WHOLE_CALLS = ("tool_call", "server_tool_call", "invalid_tool_call")


class Call:
    def __init__(self, call_id: str, name: str, on_server: bool) -> None:
        self.id = call_id
        self.name = name
        self.on_server = on_server
        self.is_stale = False  # The arguments that were sent have been replaced since.


class Parts(Protocol):
    def __init__(self, run_id: str | None) -> None:
        self._unique = f"{crc32(run_id.encode(errors='replace')):08x}" if run_id else urandom(4).hex()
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
            if index in self._ended or not draft.fields:
                continue
            if draft.fields["type"] in FINISHED_CALL:
                yield from self._call(index, draft, is_last_chance=True)
            elif self.fold.fields["complete"]:
                yield from self._other(index, draft.block())

    def _catch_up(self, index: int, draft: Draft) -> Events:
        kind = draft.fields.get("type")
        if index in self._calls:
            yield from self._take_back(index, draft)
        if kind in _PROSE:
            yield from self._prose(index, draft, kind)
        elif index in self._ended:
            return
        elif kind in FINISHED_CALL:
            yield from self._call(index, draft)
        elif kind in _WHOLE_CALLS:
            yield from self._whole_call(index, draft.block())
        elif draft.finished:
            yield from self._other(index, draft.block())

    def _other(self, index: int, block: JSON) -> Events:
        self._ended.add(index)
        if block["type"] in MEDIA_TYPES:
            yield from self._moving_on()
            yield from self.file(block)
        elif block["type"] == "server_tool_result":
            yield from self._moving_on()
            if call := self._calls_by_id.get(block.get("tool_call_id", "")):
                yield from self.result(call, block)

    def _whole_call(self, index: int, block: JSON) -> Events:
        """A stored message's call, which is no fragment."""
        draft = Draft()
        kind = "server_tool_call_chunk" if block["type"] == "server_tool_call" else "tool_call_chunk"
        draft.add(block | {"type": kind, "args": make.arguments(block.get("args"))})
        draft.finished = block["type"] != "invalid_tool_call"
        yield from self._call(index, draft, is_last_chance=True)

    def _take_back(self, index: int, draft: Draft) -> Events:
        """A call that has gone out must not be run after all, if the provider has withdrawn or dropped it."""
        call = self._calls[index]
        is_dropped = draft.fields["type"] == "text"
        if is_dropped or WITHDRAWN in draft.fields.get("extras", {}):
            del self._calls[index]
            error = "the provider left this call out of the answer" if is_dropped else draft.block()["error"]
            if index in self._ended:
                yield from self.result(call, {"status": "error", "output": error})
            else:
                yield from self.call_end(call, {"args": "", "error": error})
            self._ended.add(index)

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
            if make.is_derived(own_id) and "id" not in self.fold.fields:  # An equal call in another turn has it too.
                own_id = f"{own_id}_{self._unique}"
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
