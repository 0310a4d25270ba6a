"""Cohere's events. Content and calls each have indexes of their own.

Each handler gets the event and its `delta.message`. A whole body is read by handing its parts to the same handlers.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.order import BAND, BlocksByIndex
from blockfold._accumulate.reader import Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.usage import UsageFormat, group, tokens, usage
from blockfold._dialects.cohere import blocks
from blockfold._errors import second_response
from blockfold._errors.reports import reported
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_CONTENT, _CALLS = BAND, 2 * BAND  # The tool plan comes first.
_REASONS: dict[str, FinishReason] = {
    "complete": "stop",
    "stop_sequence": "stop",
    "tool_call": "tool_call",
    "max_tokens": "length",
}


def _usage(raw: JSON) -> UsageMetadata:
    # `billed_units` leaves out the tokens of Cohere's own prompt, so it is only the second choice.
    counts = group(raw, "tokens") or group(raw, "billed_units")
    return usage(
        tokens(counts, "input_tokens"),
        tokens(counts, "output_tokens"),
        cache_read=tokens(raw, "cached_tokens"),
        reasoning=tokens(counts, "reasoning_tokens"),
    )


_USAGE_FORMAT = UsageFormat(_usage)


_MESSAGE = ("delta", "message")
_LABELS = labels("type index")
_TEXT_DELTA = DeltaShape((*_MESSAGE, "content", "text"), _LABELS)
_THINKING_DELTA = DeltaShape((*_MESSAGE, "content", "thinking"), _LABELS)
_PLAN_DELTA = DeltaShape((*_MESSAGE, "tool_plan"), _LABELS)
_ARGUMENTS_DELTA = DeltaShape((*_MESSAGE, "tool_calls", "function", "arguments"), _LABELS)


class Cohere(Reader):
    """Reads one answer, in which the tool plan, the content and the calls stand in that order."""

    reasons = _REASONS

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._content = BlocksByIndex(out, _CONTENT)
        self._calls = BlocksByIndex(out, _CALLS)
        self._plan: Block | None = None
        self._last_text: Block | None = None

    @staticmethod
    def is_event(event: JSON) -> bool:
        return isinstance(event.get("type"), str) and event["type"] in _EVENTS

    @staticmethod
    def is_body(body: JSON) -> bool:
        return isinstance(body.get("message"), dict) and "finish_reason" in body and "done" not in body

    def read_event(self, event: JSON) -> None:
        kind = get.text(event, "type")
        if logprobs := event.get("logprobs"):
            self.answer.collect_metadata("logprobs", [logprobs])
        message = get.obj(get.obj(event, "delta"), "message") if kind in _EVENTS else {}
        self.dispatch(_EVENTS, ("citation-end", "debug"), kind, event, message)

    def read_body(self, body: JSON) -> None:
        message = get.obj(body, "message")
        self.on_message_start(body, message)
        self.on_plan_delta(body, message)
        for index, native in enumerate(get.objs(message, "content")):
            self.on_content_start({"index": index}, {"content": native})
        for index, native in enumerate(get.objs(message, "tool_calls")):
            self.on_call_start({"index": index}, {"tool_calls": native})
            self._calls.finish(index)
        for native in get.objs(message, "citations"):
            self.on_citation(body, {"citations": native})
        self.answer.collect_metadata("logprobs", get.listed(body, "logprobs"))
        self.on_message_end({"delta": body}, message)

    def on_message_start(self, event: JSON, message: JSON) -> None:
        if self.answer.id and (self.reason or self.out.pending.fold.drafts):
            raise second_response()
        self.answer.set_fact("id", get.text(event, "id"))

    def on_plan_delta(self, event: JSON, message: JSON) -> None:
        if get.text(message, "tool_plan"):
            self._plan = self._plan or self.out.open(0, make.reasoning())
            self.answer.add_metadata({"reasoning_field": "tool_plan"})
            self.out.read_piece(message, _PLAN_DELTA, self._plan)

    def on_content_start(self, event: JSON, message: JSON) -> None:
        block = self._content.open(get.integer(event, "index"), blocks.content(get.obj(message, "content")))
        if block.kind == "text":
            self._last_text = block

    def on_content_delta(self, event: JSON, message: JSON) -> None:
        label, content = get.integer(event, "index"), get.obj(message, "content")
        if get.text(content, "thinking"):
            self.out.read_piece(content, _THINKING_DELTA, self._content.of_kind(label, "reasoning"))
        if get.text(content, "text"):
            self._last_text = self._content.of_kind(label, "text")
            self.out.read_piece(content, _TEXT_DELTA, self._last_text)

    def on_content_end(self, event: JSON, message: JSON) -> None:
        self._content.finish(get.integer(event, "index"))

    def on_call_start(self, event: JSON, message: JSON) -> None:
        label, call = get.integer(event, "index"), blocks.call(get.obj(message, "tool_calls"))
        if call["id"] and self._calls.has_call(label, call["id"]):
            return  # A relay has repeated the event.
        self._calls.start(label, self.ensure_call_id(call))

    def on_call_delta(self, event: JSON, message: JSON) -> None:
        function = get.obj(get.obj(message, "tool_calls"), "function")
        self.out.read_arguments(function, _ARGUMENTS_DELTA, self._calls.call(get.integer(event, "index")))

    def on_call_end(self, event: JSON, message: JSON) -> None:
        self._calls.finish(get.integer(event, "index"))

    def on_citation(self, event: JSON, message: JSON) -> None:
        self.answer.read_optional(self._cite, message)

    def _cite(self, message: JSON) -> None:
        native = get.obj(message, "citations")
        named = self._content.get(get.integer(native, "content_index"))
        block = named if named and named.kind == "text" else self._last_text
        if block and native.get("type") not in ("PLAN", "THINKING_CONTENT"):
            self.out.update(block, annotations=blocks.citations(native))
        elif native:  # Reasoning blocks have no annotations.
            self.answer.collect_metadata("citations", [native])

    def on_message_end(self, event: JSON, message: JSON) -> None:
        outcome = get.obj(event, "delta")
        word = get.text(outcome, "finish_reason") or "COMPLETE"
        self.answer.read_usage(outcome, "usage", _USAGE_FORMAT)
        if word.upper() == "TIMEOUT" or outcome.get("error"):
            raise reported({"code": word, "error": outcome.get("error") or f"the answer ended with {word}"})
        self.stop(word)
        self.end()


_EVENTS = {
    "message-start": Cohere.on_message_start,
    "tool-plan-delta": Cohere.on_plan_delta,
    "content-start": Cohere.on_content_start,
    "content-delta": Cohere.on_content_delta,
    "content-end": Cohere.on_content_end,
    "tool-call-start": Cohere.on_call_start,
    "tool-call-delta": Cohere.on_call_delta,
    "tool-call-end": Cohere.on_call_end,
    "citation-start": Cohere.on_citation,
    "message-end": Cohere.on_message_end,
}
