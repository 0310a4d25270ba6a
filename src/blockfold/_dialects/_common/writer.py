"""Turns a dialect's steps (open, append, finish, stop) into chunks, and keeps their running sum."""

from collections.abc import Callable, Container, Mapping
from typing import Any

from blockfold import _get, _json
from blockfold._chunk import Chunk, Fold
from blockfold._dialects._common import make
from blockfold._dialects._common.lane import Lane, Take
from blockfold._dialects._common.usage import Counter, ReadUsage
from blockfold._fragments import FINISHED_CALL, STREAMED_KEY, Draft, Rope, delta_fragment, is_blank
from blockfold._json import JSON
from blockfold._shapes import FinishReason


class Block(Draft):
    """A block that is being written."""

    __slots__ = ("half", "has_deltas", "index", "spare_bytes")

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index
        self.has_deltas = False
        self.half = ""  # A high surrogate that waits for the rest of its emoji.
        self.spare_bytes = b""  # Media bytes that wait for a whole group of three.

    @property
    def kind(self) -> str:
        kind: str = self.fields["type"]
        return kind

    @property
    def is_call(self) -> bool:
        return self.kind in FINISHED_CALL

    @property
    def streamed(self) -> Rope:
        """The text, reasoning, arguments or base64 so far."""
        rope = self.fields.get(STREAMED_KEY.get(self.kind, ""))
        return rope if isinstance(rope, Rope) else Rope()

    def extra(self, key: str) -> Any:
        return self.fields.get("extras", {}).get(key)

    def blank(self) -> JSON:
        """A fragment for this block that says nothing but what its type requires."""
        if self.kind in ("text", "refusal", "tool_call_chunk"):
            return delta_fragment(self.index, self.kind, "")
        return _get.only(self.fields, "type", "index", "tool_call_id", "status")


class Writer:
    def __init__(self) -> None:
        self.fold = Fold()
        self.reason: FinishReason | None = None
        self.ended = False  # The end marker has come.
        self.suspect = False  # The input may hold lone surrogates or NaN.
        self._counter = Counter()
        self._open: dict[int, Block] = {}
        self._new_calls: list[Block] = []  # Since the last finish reason, which some servers repeat in every event.
        self._empty_calls: list[Block] = []
        self._signatures: dict[Block, list[str]] = {}
        self._gathered: JSON = {}
        self._warned: set[str] = set()
        self._last_index = -1
        self._has_call = False
        self._start_chunk()

    def _start_chunk(self) -> None:
        self._fragments: list[JSON] = []
        self._fields: JSON = {}
        self._offer: tuple[Block, str, Take] | None = None
        self._repeatable = True

    def not_repeatable(self) -> None:
        """The event left something behind that no chunk shows, so one like it may not take the short lane."""
        self._repeatable = False

    @property
    def is_clean(self) -> bool:
        """Nothing says that the model was cut short."""
        return self.reason in (None, "stop", "tool_call")

    # Blocks

    def open(self, index: int, fragment: JSON) -> Block:
        if self.ended:
            self.warn("content came after the end marker, perhaps from a second response, and was joined to the first")
        if index > self._last_index:
            self._last_index = index
            self.finish_empty_calls()
        block = self.fold.drafts[index] = self._open[index] = Block(index)
        self._notice_call(block, fragment)
        key = STREAMED_KEY.get(fragment["type"], "")
        if self.suspect and key in fragment:
            fragment = fragment | {key: self._whole_characters(block, fragment[key])}
        self._emit(block, fragment)
        return block

    def _notice_call(self, block: Block, fragment: JSON) -> None:
        self._has_call |= fragment["type"] == "tool_call_chunk"
        if fragment["type"] in FINISHED_CALL:
            self._new_calls.append(block)

    def put(self, index: int, fragment: JSON) -> Block:
        """A block that arrived whole."""
        block = self.open(index, fragment)
        self.finish(block)
        return block

    def append(self, block: Block, piece: str, take: Take | None = None) -> None:
        """Add a piece. With `take`, later events that differ from this one only in the piece use the short lane."""
        if self.suspect:
            piece = self._whole_characters(block, piece)
        if not piece:
            return
        if block.finished:
            self.warn("a fragment came for a block that had finished, and was dropped")
            return
        self._emit(block, delta_fragment(block.index, block.kind, piece))
        if take and not block.half:
            self._offer = block, piece, take

    def append_arguments(self, call: Block, piece: str, take: Take | None = None) -> None:
        """Add a piece of arguments. If the opening event held whole ones, the deltas take their place."""
        if piece.strip() and not call.has_deltas and not call.finished:
            call.has_deltas = True
            if _json.arguments_or_none(str(call.streamed)) is not None:
                self.rewrite(call, "")
        self.append(call, piece, take if call.has_deltas else None)

    def append_bytes(self, block: Block, base64: str) -> None:
        """Add base64 that may be padded, which only a block's last piece can be."""
        data = block.spare_bytes + make.decoded(base64)
        whole = len(data) - len(data) % 3
        block.spare_bytes = data[whole:]
        self.append(block, _json.to_base64(data[:whole]))

    def update(self, block: Block, **fields: Any) -> None:
        """Send those of the fields that hold something new. Annotations are added to the ones so far."""
        known = block.fields.get("extras", {})
        fields["extras"] = {
            key: value for key, value in (fields.get("extras") or {}).items() if known.get(key) != value
        }
        news = {k: v for k, v in _get.rest(fields).items() if k == "annotations" or block.fields.get(k) != v}
        if news:
            self._emit(block, block.blank() | news)

    def sign(self, block: Block, piece: str) -> None:
        """Add a piece of a signature, which goes out whole when the block ends."""
        pieces = self._signatures.setdefault(block, [])
        if piece and pieces != [piece]:
            pieces.append(piece)
        self.not_repeatable()
        if block.finished:
            self._send_held(block)

    def replace(self, block: Block, fragment: JSON) -> None:
        block.half = ""
        self._notice_call(block, fragment)
        self._emit(block, fragment | {"replace": True})

    def settle(self, block: Block, whole: JSON) -> None:
        """Bring a block in line with a closing event: send the rest, or replace what the event contradicts."""
        if self.suspect:
            whole = _json.clean(whole)
        key = STREAMED_KEY.get(whole["type"], "")
        others = {name: value for name, value in whole.items() if name not in ("type", key, "annotations")}
        sent, closing = block.fields.get("annotations", []), whole.get("annotations", [])
        same_kind = whole["type"] == block.kind
        if same_kind:
            self.settle_text(block, whole.get(key) or "")
        if same_kind and sent[: len(closing)] == closing[: len(sent)]:
            self.update(block, **others, annotations=closing[len(sent) :])
        elif same_kind:
            self.warn("a closing event contradicts the annotations that were streamed")
            self.replace(block, block.fragment() | {"annotations": closing})
            self.update(block, **others)
        elif not block.finished:
            self.warn("a closing event changes the type of a block")
            self.replace(block, whole)

    def settle_text(self, block: Block, text: str) -> None:
        """The same for the streamed text or arguments alone. An empty closing value erases nothing."""
        if not text:
            return
        text = _json.mend(text) if self.suspect else text
        sent = str(block.streamed)
        if text.startswith(sent) and (not block.finished or len(text) == len(sent)):
            block.half = ""
            self.append(block, text[len(sent) :])
        elif (
            block.is_call
            and (value := _json.arguments_or_none(sent)) is not None
            and value == _json.arguments_or_none(text)
        ):
            return
        elif block.finished:
            self.warn("a closing event contradicts a block that had finished, which was kept")
        else:
            self.warn("a closing event contradicts what was streamed, which was replaced")
            self.rewrite(block, text)

    def rewrite(self, block: Block, text: str) -> None:
        """Replace the streamed text or arguments, and keep the block's other fields."""
        self.replace(block, block.fragment() | {STREAMED_KEY[block.kind]: text})

    def finish(self, block: Block) -> None:
        """End a block. A call with no arguments may have been cut, so it waits for a later block or a clean stop."""
        if self._open.pop(block.index, None) is None:
            return
        self._send_held(block)
        if not block.is_call or str(block.streamed).strip():
            self._announce(block)
        else:
            self._empty_calls.append(block)
            if block.index < self._last_index:
                self.finish_empty_calls()

    def abandon(self, block: Block) -> None:
        """Give up on a block. If it is a call, it never finishes, which makes it invalid."""
        if not block.is_call:
            self.finish(block)
        elif self._open.pop(block.index, None):
            self._send_held(block)

    def finish_empty_calls(self) -> None:
        calls, self._empty_calls = self._empty_calls, []
        for call in calls:
            if not str(call.streamed).strip():
                self.append(call, "{}")
            self._announce(call)

    def _announce(self, block: Block) -> None:
        block.finished = True
        if not is_blank(snapshot := block.block()):
            self._fields.setdefault("finished", []).append(snapshot | {"index": block.index})

    def _send_held(self, block: Block) -> None:
        if block.half or block.spare_bytes:
            piece = _json.mend(block.half) or _json.to_base64(block.spare_bytes)
            block.half, block.spare_bytes = "", b""
            self._emit(block, delta_fragment(block.index, block.kind, piece))
        if pieces := self._signatures.pop(block, None):
            self.update(block, extras={"signature": "".join(pieces)})

    def _whole_characters(self, block: Block, piece: str) -> str:
        piece = block.half + piece
        block.half = piece[-1] if "\ud800" <= piece[-1:] <= "\udbff" else ""
        return _json.mend(piece.removesuffix(block.half))

    def _emit(self, block: Block, fragment: JSON) -> None:
        fragment = (_json.clean(fragment) if self.suspect else fragment) | {"index": block.index}
        block.add(fragment)
        self._fragments.append(fragment)

    # The answer as a whole

    def set(self, name: str, value: str | None) -> None:
        """Set the id, model, dialect or finish reason."""
        if value and value != self.fold.fields.get(name):
            self.fold.fields[name] = self._fields[name] = _json.mend(value)

    def note(self, metadata: JSON) -> None:
        for key, value in (_json.clean(metadata) if self.suspect else metadata).items():
            if value not in _get.EMPTY and self.fold.metadata.get(key) != value:
                self.fold.metadata[key] = self._fields.setdefault("metadata", {})[key] = value

    def gather(self, key: str, items: list[Any]) -> None:
        """Collect metadata that comes bit by bit, to send once at the end."""
        if items:
            self._gathered.setdefault(key, []).extend(items)
            self.not_repeatable()

    def warn(self, warning: str) -> None:
        if (warning := _json.mend(warning)) not in self._warned:
            self._warned.add(warning)
            self.fold.warnings.append(warning)
            self._fields.setdefault("warnings", []).append(warning)

    def unknown(self, what: str, name: str) -> None:
        self.warn(f"unknown {what} {name!r:.100} was skipped")

    def count(self, raw: JSON, read: ReadUsage, event_key: str | None = None) -> None:
        """Take in the provider's usage. `event_key` names its place in the event if every delta may carry it."""
        if raw and (usage := self._counter.update(raw, read, event_key)):
            self.fold.fields["usage"] = self._fields["usage"] = usage

    def dispatch(
        self, handlers: Mapping[str, Callable[..., None]], silent: Container[str], kind: str, *args: Any
    ) -> None:
        if handler := handlers.get(kind):
            handler(*args)
        elif kind not in silent:
            self.unknown("event type", kind)

    def stop(self, word: str, reasons: Mapping[str, FinishReason]) -> None:
        """The provider's finish reason, in its own word."""
        self.reason = reasons.get(word.lower(), "other")
        self.note({"finish_reason": word})
        calls, self._new_calls = self._new_calls, []
        self._finish_all(calls)

    def restart(self) -> None:
        """A second answer begins in the same stream."""
        for block in list(self._open.values()):
            self.abandon(block)
        self._empty_calls.clear()
        self.reason, self.ended = None, False

    def end(self) -> None:
        self.ended = True
        self._finish_all(list(self._open.values()))

    def _finish_all(self, blocks: list[Block]) -> None:
        for block in blocks:
            self.finish(block)
        if self.is_clean:
            self.finish_empty_calls()
            self.set("finish_reason", "tool_call" if self._has_call else "stop")
        else:
            self._empty_calls.clear()
            self.set("finish_reason", self.reason)

    def close(self, complete: bool) -> None:
        """The input is over, so send all that is still held."""
        for block in self._open.values():
            self._send_held(block)
        self.note(self._gathered | {"usage": self._counter.raw})
        if complete:
            self.fold.fields["complete"] = self._fields["complete"] = True

    def take_chunk(self, payload: bytes = b"") -> tuple[Chunk | None, Lane | None]:
        """What the last event gave, and the short lane if that was one piece and nothing else."""
        lane = None
        if self._offer and self._repeatable and len(self._fragments) == 1 and self._fields.keys() <= {"usage"}:
            lane = Lane.like(payload, *self._offer, self._counter if self._fields else None, self.fold)
        chunk = Chunk(self._fragments, **self._fields) if self._fragments or self._fields else None
        self._start_chunk()
        return chunk, lane
