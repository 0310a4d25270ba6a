"""Ollama's lines. A whole body is the last line with everything in it."""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.order import BAND
from blockfold._accumulate.prose import Prose
from blockfold._accumulate.reader import Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.usage import UsageFormat, tokens, usage
from blockfold._errors import second_response
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_CONTENT, _IMAGES, _CALLS = range(BAND, 4 * BAND, BAND)  # Thinking comes first.
_REASONS: dict[str, FinishReason] = {"stop": "stop", "length": "length"}
_COUNTS = ("prompt_eval_count", "eval_count")
_READ = ("model", "message", "response", "thinking", "image", "done", "done_reason", "logprobs", *_COUNTS)


def _usage(raw: JSON) -> UsageMetadata:
    return usage(tokens(raw, "prompt_eval_count"), tokens(raw, "eval_count"))


_USAGE_FORMAT = UsageFormat(_usage, ("prompt_eval_count",), ("eval_count",))


_LABELS, _NOISE = labels("model role done"), (("created_at",),)
# The shapes of the thinking and the content. `/api/chat` has them inside `message`, and `/api/generate` beside it.
_CHAT = DeltaShape(("message", "thinking"), _LABELS, _NOISE), DeltaShape(("message", "content"), _LABELS, _NOISE)
_GENERATE = DeltaShape(("thinking",), _LABELS, _NOISE), DeltaShape(("response",), _LABELS, _NOISE)


class Ollama(Reader):
    """Reads one answer of either endpoint."""

    reasons = _REASONS
    reads_think_tags = True

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._thinking: Block | None = None
        self._prose = Prose(out, _CONTENT, options.think_tags)
        self._images = 0

    @staticmethod
    def is_event(event: JSON) -> bool:
        has_answer = isinstance(event.get("message"), dict) or isinstance(event.get("response"), str)
        return isinstance(event.get("done"), bool) and (has_answer or "model" in event)

    @staticmethod
    def is_body(body: JSON) -> bool:
        return Ollama.is_event(body) and body["done"]

    def read_event(self, event: JSON) -> None:
        if "type" in event and not self.is_event(event):
            self.answer.warn_of_unknown("event type", get.text(event, "type"))
            return
        message = get.obj(event, "message")
        if self.out.ended and get.only(message or event, "content", "response", "thinking", "tool_calls"):
            raise second_response()
        self.take_id_and_model(event)
        self._read_prose(message or event, *(_CHAT if message else _GENERATE))
        for data in filter(None, [*get.texts(message, "images"), get.text(event, "image")]):
            self.out.put(_IMAGES + self._images, make.media("image", mime_type=make.image_type(data), base64=data))
            self._images += 1
        for call in get.objs(message, "tool_calls"):
            self._read_call(call)
        self.answer.collect_metadata("logprobs", get.listed(event, "logprobs"))
        if event.get("done") is True:
            self.answer.add_metadata(event, _READ)
            self.answer.read_usage({"usage": get.only(event, *_COUNTS)}, "usage", _USAGE_FORMAT)
            self.stop(get.text(event, "done_reason") or "stop")
            self.end()

    def _read_prose(self, fields: JSON, thinking_shape: DeltaShape, content_shape: DeltaShape) -> None:
        if thinking := get.text(fields, "thinking"):
            self._thinking = self._thinking or self.out.open(0, make.reasoning())
            self.out.read_piece(fields, thinking_shape, self._thinking)
        if fields.get("content") not in get.EMPTY or fields.get("response") not in get.EMPTY:
            if thinking:
                self._prose.mirror(thinking)
            self.out.read_piece(fields, content_shape, self._prose.content)

    def _read_call(self, call: JSON) -> None:
        """Calls arrive whole."""
        function = get.obj(call, "function")
        name, args = get.text(function, "name"), make.arguments(function.get("arguments")) or "{}"
        call_id = self.next_call_id(get.text(call, "id"), name)
        self.out.put(
            _CALLS + self.call_count, make.call(call_id, name, args, get.non_empty(call, ("id", "type", "function")))
        )

    def flush(self) -> None:
        self._prose.flush()
