"""Bedrock's events, each a `{type: payload}` pair.

Only calls and results have an opening event. The `metadata` event follows the stop reason, and is the end marker.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.order import BlocksByIndex
from blockfold._accumulate.reader import Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._chunks.usage import UsageFormat, tokens, usage
from blockfold._dialects.bedrock import blocks
from blockfold._errors import second_response
from blockfold._errors.reports import reported
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_call",
    "max_tokens": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "refusal": "refusal",
    "malformed_model_output": "error",
    "malformed_tool_use": "error",
    "model_context_window_exceeded": "context_exceeded",
}
_NOT_METADATA = ("p", "output", "usage", "stopReason", "ResponseMetadata")  # `p` is padding of random length.


def _usage(raw: JSON) -> UsageMetadata:
    read, written = tokens(raw, "cacheReadInputTokens"), tokens(raw, "cacheWriteInputTokens")
    return usage(
        tokens(raw, "inputTokens") + read + written,
        tokens(raw, "outputTokens"),
        cache_read=read,
        cache_creation=written,
    )


_USAGE_FORMAT = UsageFormat(_usage, ("inputTokens",), ("outputTokens",))


_DELTA = ("contentBlockDelta", "delta")
_LABELS = labels("contentBlockIndex")
_PADDING = (("contentBlockDelta", "p"),)
_TEXT_DELTA = DeltaShape((*_DELTA, "text"), _LABELS, _PADDING)
_REASONING_DELTA = DeltaShape((*_DELTA, "reasoningContent", "text"), _LABELS, _PADDING)
_INPUT_DELTA = DeltaShape((*_DELTA, "toolUse", "input"), _LABELS, _PADDING, may_be_object=True)


class BedrockConverse(Reader):
    """Reads one answer. Each `on_` method takes the payload of one type of event."""

    reasons = _REASONS

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._blocks = BlocksByIndex(out)
        self._has_started = False
        # A result's output and redacted reasoning come in pieces, and go out whole at their block's stop.
        self._outputs: dict[Block, list[JSON]] = {}
        self._redacted: dict[Block, list[str]] = {}

    @staticmethod
    def is_event(event: JSON) -> bool:
        # Any provider's body may have `metadata`, so that event tells nothing.
        return not _TELLING_EVENTS.isdisjoint(event) or (len(event) == 1 and next(iter(event)).endswith("Exception"))

    @staticmethod
    def is_body(body: JSON) -> bool:
        return isinstance(body.get("output"), dict) and ("message" in body["output"] or "stopReason" in body)

    def read_event(self, event: JSON) -> None:
        for kind in event:
            if kind.endswith("Exception"):
                raise reported({"code": kind, "error": event[kind]})
            payload = get.obj(event, kind) if kind in _EVENTS else {}
            self.dispatch(_EVENTS, (), kind, payload)

    def read_body(self, body: JSON) -> None:
        content = get.objs(get.obj(get.obj(body, "output"), "message"), "content")
        for native in content[:-1]:
            self._blocks.put(self.ensure_call_id(blocks.fragment(native)))
        if content:
            hit_limit = self.is_token_limit(get.text(body, "stopReason"))
            self._blocks.put_last(self.ensure_call_id(blocks.fragment(content[-1])), hit_limit)
        self.on_metadata(body)
        self.on_message_stop(body)

    def on_message_start(self, payload: JSON) -> None:
        """It holds only the role."""
        if self._has_started and (self.reason or self.out.pending.fold.drafts):
            raise second_response()
        self._has_started = True

    def on_block_start(self, payload: JSON) -> None:
        label, start = get.integer(payload, "contentBlockIndex"), get.obj(payload, "start")
        if start:
            fragment = self.ensure_call_id(blocks.fragment(start))
            if not (fragment.get("id") and self._blocks.has_call(label, fragment["id"])):
                self._blocks.start(label, fragment)

    def on_block_delta(self, payload: JSON) -> None:
        label, delta = get.integer(payload, "contentBlockIndex"), get.obj(payload, "delta")
        block = self._blocks.get(label)
        for kind in delta:
            if kind == "text":
                self.out.read_piece(delta, _TEXT_DELTA, self._blocks.of_kind(label, "text"))
            elif kind == "toolUse":
                self.out.read_piece(get.obj(delta, kind), _INPUT_DELTA, self._blocks.call(label))
            elif kind == "reasoningContent":
                self._reasoning(label, get.obj(delta, kind))
            elif kind == "citation":  # It may come before its text, or have a block of its own.
                self.answer.read_optional(self._cite, self._blocks.text(label), delta)
            elif kind == "toolResult" and block and block.kind == "server_tool_result":
                self._outputs.setdefault(block, []).extend(get.objs(delta, kind))
            elif kind == "image":
                self._image(label, blocks.media(kind, get.obj(delta, kind)))
            elif block is None:
                self._blocks.open(label, make.non_standard({kind: delta[kind]}))
            else:
                self.answer.warn_of_unknown("delta type", kind)

    def _image(self, label: int | None, piece: Fragment) -> None:
        image = self._blocks.of_kind(label, "image")
        self.out.append_bytes(image, piece.get("base64", ""))
        self.out.update(image, url=piece.get("url", ""), extras=extras_of(piece))

    def _cite(self, block: Block, delta: JSON) -> None:
        self.out.update(block, annotations=[blocks.citation(get.obj(delta, "citation"))])

    def _reasoning(self, label: int | None, delta: JSON) -> None:
        block = self._blocks.of_kind(label, "reasoning")
        self.out.read_piece(delta, _REASONING_DELTA, block)
        if signature := get.text(delta, "signature"):
            self.out.sign(block, signature)
        if redacted := blocks.redacted(delta):
            self._redacted.setdefault(block, []).append(redacted)

    def on_block_stop(self, payload: JSON) -> None:
        if block := self._blocks.closed_by(get.integer(payload, "contentBlockIndex")):
            self._send_held(block)
            self.out.finish(block)

    def _send_held(self, block: Block) -> None:
        if pieces := self._redacted.pop(block, None):
            self.out.update(block, extras={"redacted_content": make.joined_base64(pieces)})
        if output := self._outputs.pop(block, None):
            self.out.update(block, output=output)

    def flush(self) -> None:
        for block in [*self._redacted, *self._outputs]:
            self._send_held(block)

    def on_message_stop(self, payload: JSON) -> None:
        self.answer.add_metadata(payload, _NOT_METADATA)
        word = get.text(payload, "stopReason") or "end_turn"
        if word in ("malformed_tool_use", "malformed_model_output"):
            self.out.calls.withdraw(list(self.out.calls.for_client), "the provider reports it as malformed")
        self.stop(word)

    def on_metadata(self, payload: JSON) -> None:
        self.answer.add_metadata(payload, _NOT_METADATA)
        self.answer.read_usage(payload, "usage", _USAGE_FORMAT)
        if self.reason:
            self.end()


_EVENTS = {
    "messageStart": BedrockConverse.on_message_start,
    "contentBlockStart": BedrockConverse.on_block_start,
    "contentBlockDelta": BedrockConverse.on_block_delta,
    "contentBlockStop": BedrockConverse.on_block_stop,
    "messageStop": BedrockConverse.on_message_stop,
    "metadata": BedrockConverse.on_metadata,
}
_TELLING_EVENTS = _EVENTS.keys() - {"metadata"}
