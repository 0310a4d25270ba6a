"""Anthropic's events."""

from typing import Any

from blockfold import _get, _json
from blockfold._dialects._common import make
from blockfold._dialects._common.dialect import Options, Reader
from blockfold._dialects._common.order import Labelled
from blockfold._dialects._common.usage import usage
from blockfold._dialects._common.writer import Block, Writer
from blockfold._dialects.anthropic import blocks
from blockfold._json import JSON
from blockfold._shapes import FinishReason
from blockfold.blocks import UsageMetadata

_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_call",
    "max_tokens": "length",
    "refusal": "refusal",
    "model_context_window_exceeded": "context_exceeded",
    "schema_enforcement_failed": "error",
}
# All but the first are the convenience events of the SDK's stream helper, which repeat the deltas.
_SILENT = ("ping", "text", "citation", "thinking", "signature", "input_json", "compaction")


def _usage(raw: JSON) -> UsageMetadata:
    read, created = _get.count(raw, "cache_read_input_tokens"), _get.count(raw, "cache_creation_input_tokens")
    return usage(
        _get.count(raw, "input_tokens") + read + created,
        _get.count(raw, "output_tokens"),
        cache_read=read,
        cache_creation=created,
        reasoning=_get.count(_get.obj(raw, "output_tokens_details"), "thinking_tokens"),
    )


def _take_text(event: Any) -> Any:
    return event["delta"].pop("text")


def _take_thinking(event: Any) -> Any:
    return event["delta"].pop("thinking")


def _take_input(event: Any) -> Any:
    return event["delta"].pop("partial_json")


class Anthropic(Reader):
    def __init__(self, out: Writer, options: Options) -> None:
        super().__init__(out, options)
        self._blocks = Labelled(out)
        self._opaque_pieces: dict[Block, dict[str, list[str]]] = {}
        self._refused = False

    @staticmethod
    def is_event(event: JSON) -> bool:
        kind = event.get("type")
        return (isinstance(kind, str) and kind in _EVENTS) or (kind == "error" and "request_id" in event)

    @staticmethod
    def is_body(body: JSON) -> bool:
        return "content" in body and ("stop_reason" in body or (body.get("type") == "message" and "usage" in body))

    def read_event(self, event: JSON) -> None:
        self.out.dispatch(_EVENTS, _SILENT, _get.text(event, "type"), self, event)

    def read_body(self, body: JSON) -> None:
        self._message_start({"message": body})

    def _message_start(self, event: JSON) -> None:
        message = _get.obj(event, "message")
        message_id, earlier_id = _get.text(message, "id"), self.out.fold.fields.get("id")
        if earlier_id and message_id == earlier_id:
            return
        if earlier_id:
            self.out.warn("a second message began in the same stream, and was joined to the first")
            self.flush()
            self.out.restart()
        self.out.set("id", message_id)
        self.out.set("model", _get.text(message, "model"))
        for native in _get.objs(message, "content"):
            self._blocks.put(self._fragment(native))
        self._outcome(message, message)

    def _fragment(self, native: JSON) -> JSON:
        fragment = blocks.fragment(native)
        if fragment["type"].endswith("_chunk"):
            fragment["id"] = self.next_call_id(fragment.get("id"), fragment.get("name"))
        if native.get("type") == "fallback":
            self.out.set("model", _get.text(_get.obj(native, "to"), "model"))
        return fragment

    def _block_start(self, event: JSON) -> None:
        label, native = _get.integer(event, "index"), _get.obj(event, "content_block")
        earlier = self._blocks.get(label)
        if earlier and earlier.is_call and native.get("id") == earlier.fields.get("id"):
            return
        self._blocks.open(label, self._fragment(native))

    def _block_delta(self, event: JSON) -> None:
        label, delta = _get.integer(event, "index"), _get.obj(event, "delta")
        kind, block = _get.text(delta, "type"), self._blocks.get(label)
        if block and block.kind == "non_standard" and not block.finished:
            pieces = self._opaque_pieces.setdefault(block, {})
            for key, piece in delta.items():
                if key != "type" and isinstance(piece, str):
                    pieces.setdefault(key, []).append(piece)
        elif kind == "text_delta":
            self.out.append(self._blocks.of_kind(label, make.text()), _get.text(delta, "text"), _take_text)
        elif kind == "thinking_delta":
            self.out.append(self._blocks.of_kind(label, make.reasoning()), _get.text(delta, "thinking"), _take_thinking)
        elif kind == "input_json_delta":
            call = self._blocks.of_kind(label, make.call())
            self.out.append_arguments(call, _get.text(delta, "partial_json"), _take_input)
        elif kind == "signature_delta":
            signature = _get.text(delta, "signature")
            if block is None or (signature and block.finished and block.extra("signature") not in (None, signature)):
                block = self._blocks.open(label, make.reasoning())
            self.out.sign(block, signature)
        elif kind == "citations_delta":
            block = block if block and block.kind == "text" else self._blocks.open(label, make.text())
            self.out.update(block, annotations=[blocks.annotation(_get.obj(delta, "citation"))])
        else:
            self.out.unknown("delta type", kind)

    def _block_stop(self, event: JSON) -> None:
        if block := self._blocks.get(_get.integer(event, "index")):
            self._fill_opaque(block)
            self.out.finish(block)

    def _fill_opaque(self, block: Block) -> None:
        """A compaction, or a block of an unknown type, gets the strings that its deltas brought."""
        fields: JSON = {key: "".join(pieces) for key, pieces in self._opaque_pieces.pop(block, {}).items()}
        if text := fields.pop("partial_json", ""):
            fields["input"] = text if (parsed := _json.arguments_or_none(text)) is None else parsed
        if fields:
            self.out.update(block, value=block.fields["value"] | _get.rest(fields))

    def flush(self) -> None:
        for block in list(self._opaque_pieces):
            self._fill_opaque(block)

    def _message_delta(self, event: JSON) -> None:
        self._outcome(_get.obj(event, "delta"), event)

    def _outcome(self, fields: JSON, parent: JSON) -> None:
        read = ("type", "id", "role", "model", "content", "delta", "usage", "stop_reason")
        self.out.note(_get.rest(parent | fields, read))
        self.out.count(_get.obj(parent, "usage"), _usage)
        if word := _get.text(fields, "stop_reason"):
            if word == "pause_turn":  # The model has finished every block of a turn that is only paused.
                self.out.finish_empty_calls()
            self.out.stop(word, _REASONS)
        details = _get.obj(fields, "stop_details")
        if word == "refusal" and details.get("explanation") and not self._refused:
            self._refused = True
            self._blocks.put(make.refusal(_get.text(details, "explanation"), extras=_get.only(details, "category")))

    def _message_stop(self, event: JSON) -> None:
        self.out.note(_get.rest(event, ("type", "message")))
        self.end()


_EVENTS = {
    "message_start": Anthropic._message_start,
    "content_block_start": Anthropic._block_start,
    "content_block_delta": Anthropic._block_delta,
    "content_block_stop": Anthropic._block_stop,
    "message_delta": Anthropic._message_delta,
    "message_stop": Anthropic._message_stop,
}
