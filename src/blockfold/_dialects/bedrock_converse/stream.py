"""Bedrock's events, each a `{type: payload}` pair."""

from typing import Any

from blockfold._chunks.shapes import FinishReason
from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.dialect import Options, Reader
from blockfold._dialects._common.order import Labelled
from blockfold._dialects._common.usage import Counting, tokens, usage
from blockfold._dialects._common.writer import Writer
from blockfold._dialects.bedrock_converse import blocks
from blockfold._messages.errors import provider_error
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


_COUNTING = Counting(_usage, ("inputTokens",), ("outputTokens",))


def _take_text(event: Any) -> Any:
    payload = event["contentBlockDelta"]
    payload["p"] = None
    return payload["delta"].pop("text")


def _take_reasoning(event: Any) -> Any:
    payload = event["contentBlockDelta"]
    payload["p"] = None
    return payload["delta"]["reasoningContent"].pop("text")


def _take_input(event: Any) -> Any:
    payload = event["contentBlockDelta"]
    payload["p"] = None
    return payload["delta"]["toolUse"].pop("input")


class BedrockConverse(Reader):
    reasons = _REASONS

    def __init__(self, out: Writer, options: Options) -> None:
        super().__init__(out, options)
        self._blocks = Labelled(out)
        self._outputs: dict[Block, list[JSON]] = {}
        self._redacted: dict[Block, list[str]] = {}

    @staticmethod
    def is_event(event: JSON) -> bool:
        # Any provider's body may have `metadata`, so that event tells nothing.
        return any(key in _EVENTS or key.endswith("Exception") for key in event if key != "metadata")

    @staticmethod
    def is_body(body: JSON) -> bool:
        return isinstance(body.get("output"), dict) and ("message" in body["output"] or "stopReason" in body)

    def read_event(self, event: JSON) -> None:
        for kind in event:
            if kind.endswith("Exception"):
                raise provider_error({"code": kind, "error": event[kind]})
            self.dispatch(_EVENTS, (), kind, get.obj(event, kind) if kind in _EVENTS else {})

    def read_body(self, body: JSON) -> None:
        for native in get.objs(get.obj(get.obj(body, "output"), "message"), "content"):
            self._blocks.put(self._with_id(blocks.fragment(native)))
        self._metadata(body)
        self._message_stop(body)

    def _with_id(self, fragment: JSON) -> JSON:
        if fragment["type"].endswith("_chunk"):
            fragment["id"] = self.next_call_id(fragment.get("id"), fragment.get("name"))
        return fragment

    def _message_start(self, payload: JSON) -> None:
        """It holds only the role."""

    def _block_start(self, payload: JSON) -> None:
        label, start = get.integer(payload, "contentBlockIndex"), get.obj(payload, "start")
        if start:
            fragment = self._with_id(blocks.fragment(start))
            if not (fragment.get("id") and self._blocks.has_call(label, fragment["id"])):
                self._blocks.start(label, fragment)

    def _block_delta(self, payload: JSON) -> None:
        label, delta = get.integer(payload, "contentBlockIndex"), get.obj(payload, "delta")
        block = self._blocks.get(label)
        for kind in delta:
            if kind == "text":
                self.out.append(self._blocks.of_kind(label, make.text()), get.text(delta, kind), _take_text)
            elif kind == "toolUse":
                piece = make.arguments(get.obj(delta, kind).get("input"))
                self.out.append(self._blocks.call(label), piece, _take_input)
            elif kind == "reasoningContent":
                self._reasoning(label, get.obj(delta, kind))
            elif kind == "citation":  # It may come before its text, or have a block of its own.
                cited = block if block and block.kind == "text" else self._blocks.open(label, make.text())
                self.answer.aside(self._cite, cited, delta)
            elif kind == "toolResult" and block and block.kind == "server_tool_result":
                self._outputs.setdefault(block, []).extend(get.objs(delta, kind))
            elif kind == "image":
                image, fields = (
                    self._blocks.of_kind(label, make.block("image")),
                    blocks.media(kind, get.obj(delta, kind)),
                )
                self.out.append_bytes(image, fields.get("base64", ""))
                self.out.update(image, **get.only(fields, "url", "extras"))
            elif block is None:
                self._blocks.open(label, make.non_standard({kind: delta[kind]}))
            else:
                self.answer.unknown("delta type", kind)

    def _cite(self, block: Block, delta: JSON) -> None:
        self.out.update(block, annotations=[blocks.citation(get.obj(delta, "citation"))])

    def _reasoning(self, label: int | None, delta: JSON) -> None:
        block = self._blocks.of_kind(label, make.reasoning())
        self.out.append(block, get.text(delta, "text"), _take_reasoning)
        if signature := get.text(delta, "signature"):
            self.out.sign(block, signature)
        if redacted := get.text(delta, "redactedContent"):
            self._redacted.setdefault(block, []).append(redacted)
            self.out.outbox.is_repeatable = False

    def _block_stop(self, payload: JSON) -> None:
        if block := self._blocks.get(get.integer(payload, "contentBlockIndex")):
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

    def _message_stop(self, payload: JSON) -> None:
        self.answer.note(get.rest(payload, _NOT_METADATA))
        word = get.text(payload, "stopReason") or "end_turn"
        if word == "malformed_tool_use":
            self.out.calls.withdraw(list(self.out.calls.for_client), "the provider reports it as malformed")
        self.stop(word)

    def _metadata(self, payload: JSON) -> None:
        self.answer.note(get.rest(payload, _NOT_METADATA))
        self.answer.count(payload, "usage", _COUNTING)
        if self.reason:
            self.end()


_EVENTS = {
    "messageStart": BedrockConverse._message_start,
    "contentBlockStart": BedrockConverse._block_start,
    "contentBlockDelta": BedrockConverse._block_delta,
    "contentBlockStop": BedrockConverse._block_stop,
    "messageStop": BedrockConverse._message_stop,
    "metadata": BedrockConverse._metadata,
}
