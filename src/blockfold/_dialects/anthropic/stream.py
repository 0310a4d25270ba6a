"""Anthropic's events: a message starts, each block starts, grows and stops at its index, and the message ends.

A whole body is read as a `message_start` that holds everything, which is also how some bridges stream.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.order import BlocksByIndex
from blockfold._accumulate.reader import Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._chunks.marks import CARRIED
from blockfold._chunks.usage import UsageFormat, group, tokens, usage
from blockfold._dialects.anthropic import blocks
from blockfold._errors import second_response
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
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
_READ = {"type", "id", "role", "model", "content", "delta", "usage", "stop_reason", CARRIED}
# All but the first are the convenience events of the SDK's stream helper, which repeat the deltas.
_SILENT = ("ping", "text", "citation", "thinking", "signature", "input_json", "compaction")
_EMPTY_TEXT = {"type": "text", "text": ""}


class _Usage:
    """Reads usage objects. The top-level counts leave out a compaction, which is billed as a request of its own."""

    def __init__(self) -> None:
        # A list of iterations stays in the usage until another comes, and is added up only once.
        self._iterations: object = None
        self._compaction = 0, 0

    def read(self, raw: JSON) -> UsageMetadata:
        compaction_in, compaction_out = self._of_compactions(raw) if "iterations" in raw else (0, 0)
        cache_read, cache_creation = tokens(raw, "cache_read_input_tokens"), tokens(raw, "cache_creation_input_tokens")
        details = group(raw, "output_tokens_details") if "output_tokens_details" in raw else None
        return usage(
            tokens(raw, "input_tokens") + cache_read + cache_creation + compaction_in,
            tokens(raw, "output_tokens") + compaction_out,
            cache_read=cache_read,
            cache_creation=cache_creation,
            reasoning=tokens(details, "thinking_tokens") if details else 0,
            compaction_in=compaction_in,
            compaction_out=compaction_out,
        )

    def _of_compactions(self, raw: JSON) -> tuple[int, int]:
        if raw["iterations"] is not None and raw["iterations"] is not self._iterations:
            entries = [entry for entry in get.optional_objs(raw, "iterations") if entry.get("type") == "compaction"]
            self._compaction = sum(map(_all_input, entries)), sum(tokens(entry, "output_tokens") for entry in entries)
            self._iterations = raw["iterations"]
        return self._compaction


def _all_input(raw: JSON) -> int:
    cached = tokens(raw, "cache_read_input_tokens") + tokens(raw, "cache_creation_input_tokens")
    return tokens(raw, "input_tokens") + cached


_TEXT_DELTA, _THINKING_DELTA, _INPUT_DELTA = (
    DeltaShape(("delta", key), labels("type index"), general_event_count=12)
    for key in ("text", "thinking", "partial_json")
)


class Anthropic(Reader):
    """Reads one message. Each `on_` method takes one type of event."""

    reasons = _REASONS

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._blocks = BlocksByIndex(out)
        # The strings that came for each block of a type that has no standard form, by field.
        self._opaque_pieces: dict[Block, dict[str, list[str]]] = {}
        self._usage_format = UsageFormat(_Usage().read, ("input_tokens",), ("output_tokens",))
        self._has_started = False
        self._may_start_over = False
        self._refused = False
        self._is_resumable = False  # The request asked for the resumption beta.

    @staticmethod
    def is_event(event: JSON) -> bool:
        kind = event.get("type")
        return (isinstance(kind, str) and kind in _EVENTS) or (kind == "error" and "request_id" in event)

    @staticmethod
    def is_body(body: JSON) -> bool:
        return "content" in body and ("stop_reason" in body or (body.get("type") == "message" and "usage" in body))

    def read_event(self, event: JSON) -> None:
        kind = event.get("type")
        if type(kind) is str and kind in _EVENTS:
            _EVENTS[kind](self, event)
        elif kind not in _SILENT:
            self.answer.warn_of_unknown("event type", get.text(event, "type"))

    def read_body(self, body: JSON) -> None:
        self.on_message_start({"message": body})

    def on_message_start(self, event: JSON) -> None:
        message = get.obj(event, "message")
        message_id, earlier_id = get.text(message, "id"), self.answer.id
        if self._has_started:
            if message_id != (earlier_id or "") or self.out.ended:
                raise second_response()
            self._may_start_over = True  # A relay has repeated this event, or begins the whole answer again.
            return
        self._has_started = True
        self.answer.set_id_and_model(message_id, message.get("model"))
        self._is_resumable = isinstance(message.get("incomplete_content"), list)
        if message.get("content") and (content := get.objs(message, "content")):
            # A gateway that is built on blockfold says so if the limit came after its last call.
            hit_limit = self.is_token_limit(get.text(message, "stop_reason")) and CARRIED not in message
            self._read_content(content, hit_limit)
        self._outcome(message, message)

    def _read_content(self, content: list[JSON], hit_limit: bool) -> None:
        for native in content[:-1]:
            self._blocks.put(self._fragment(native))
        self._blocks.put_last(self._fragment(content[-1]), hit_limit)

    def _fragment(self, native: JSON) -> Fragment:
        fragment = self.ensure_call_id(blocks.fragment(native))
        if native.get("type") == "fallback":
            self._fall_back(native)
        return fragment

    def _fall_back(self, native: JSON) -> None:
        """The model has declined, and another takes over."""
        self.answer.set_fact("model", get.text(get.obj(native, "to"), "model"))
        if self._is_resumable:  # Anthropic's own tool runner skips the earlier calls with this beta, and only then.
            self.out.calls.withdraw(
                list(self.out.calls.for_client), "the model that made it was replaced by a fallback"
            )

    def on_block_start(self, event: JSON) -> None:
        label, native = get.integer(event, "index"), get.obj(event, "content_block")
        if self._may_start_over and (earlier := self._blocks.get(label)) and len(earlier.streamed):
            raise second_response()
        if native == _EMPTY_TEXT:  # By far the most common start.
            self._blocks.open(label, make.text())
            return
        if native.get("id") and self._blocks.has_call(label, native["id"]):
            return  # A relay has repeated the event.
        if native.get("type") == "fallback" and (interrupted := self._blocks.get(label)):
            self.out.abandon(interrupted)
        self._blocks.start(label, self._fragment(native))

    def on_block_delta(self, event: JSON) -> None:
        label, delta = get.integer(event, "index"), get.obj(event, "delta")
        kind, block = get.text(delta, "type"), self._blocks.get(label)
        if block and block.kind == "non_standard" and not block.finished:
            self._hold_opaque(block, delta)
        elif kind == "text_delta":
            self.out.read_piece(delta, _TEXT_DELTA, self._blocks.of_kind(label, "text"))
        elif kind == "thinking_delta":
            self.out.read_piece(delta, _THINKING_DELTA, self._blocks.of_kind(label, "reasoning"))
        elif kind == "input_json_delta":
            self.out.read_arguments(delta, _INPUT_DELTA, self._blocks.call(label))
        elif kind == "signature_delta":
            self._sign(label, get.text(delta, "signature"))
        elif kind == "citations_delta":
            self.answer.read_optional(self._cite, self._blocks.text(label), delta)
        else:
            self.answer.warn_of_unknown("delta type", kind)

    def _hold_opaque(self, block: Block, delta: JSON) -> None:
        pieces = self._opaque_pieces.setdefault(block, {})
        for key, piece in delta.items():
            if key != "type" and isinstance(piece, str):
                pieces.setdefault(key, []).append(piece)

    def _sign(self, label: int | None, signature: str) -> None:
        block = self._blocks.get(label)
        # Bridges reuse an index, and two signed blocks must never merge.
        is_another = block and block.finished and signature and block.extra("signature") not in (None, signature)
        if block is None or is_another:
            block = self._blocks.open(label, make.reasoning())
        self.out.sign(block, signature)

    def _cite(self, block: Block, delta: JSON) -> None:
        self.out.update(block, annotations=[blocks.annotation(get.obj(delta, "citation"))])

    def on_block_stop(self, event: JSON) -> None:
        block = self._blocks.closed_by(get.integer(event, "index"))
        if block is None:
            return
        if block in self._opaque_pieces:
            self._fill_opaque(block)
        if event.get("incomplete") is True:  # A whole body has such a block in this field, and not in its content.
            self.answer.collect_metadata("incomplete_content", [block.block()])
            self.out.discard([block])
        else:
            self.out.finish(block)

    def _fill_opaque(self, block: Block) -> None:
        """A compaction, or a block of an unknown type, gets the strings that its deltas brought."""
        fields: JSON = {key: "".join(pieces) for key, pieces in self._opaque_pieces.pop(block, {}).items()}
        if text := fields.pop("partial_json", ""):
            parsed = exact_json.arguments_or_none(text)
            fields["input"] = text if parsed is None else parsed
        if fields:
            self.out.update(block, value=block.fields["value"] | get.non_empty(fields))

    def flush(self) -> None:
        for block in list(self._opaque_pieces):
            self._fill_opaque(block)

    def on_message_delta(self, event: JSON) -> None:
        self._outcome(get.obj(event, "delta"), event)

    def _outcome(self, fields: JSON, parent: JSON) -> None:
        """`fields` has the stop reason, and `parent` the usage. In a body they are the same object."""
        self.answer.add_metadata(parent if parent is fields else parent | fields, _READ)
        self.answer.read_usage(parent, "usage", self._usage_format)
        word = (CARRIED in fields and get.text(fields, CARRIED)) or get.text(fields, "stop_reason")
        if not word:
            return
        if word == "pause_turn":  # The model has finished every block of an answer that is only paused.
            self.out.calls.a_later_block_starts()
        if word == "schema_enforcement_failed":
            self.out.calls.withdraw(list(self.out.calls.for_client), "the answer does not match its schema")
        self.stop(word)
        if word == "refusal":
            self.answer.read_optional(self._explain_refusal, fields)

    def _explain_refusal(self, fields: JSON) -> None:
        details = get.obj(fields, "stop_details")
        if details.get("explanation") and not self._refused:
            self._refused = True
            self._blocks.put(make.refusal(get.text(details, "explanation"), extras=get.only(details, "category")))

    def on_message_stop(self, event: JSON) -> None:
        if len(event) > 1:  # Bedrock adds its metrics.
            self.answer.add_metadata(event, ("type", "message"))
        self.end()


_EVENTS = {
    "message_start": Anthropic.on_message_start,
    "content_block_start": Anthropic.on_block_start,
    "content_block_delta": Anthropic.on_block_delta,
    "content_block_stop": Anthropic.on_block_stop,
    "message_delta": Anthropic.on_message_delta,
    "message_stop": Anthropic.on_message_stop,
}
