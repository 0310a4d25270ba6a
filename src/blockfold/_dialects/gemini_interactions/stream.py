"""The Interactions API's events. A whole body is read as steps that each start whole and stop."""

from typing import Any

from blockfold._chunks.shapes import FinishReason
from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import closing, make
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.dialect import FAILURES, Options, Reader
from blockfold._dialects._common.offsets import Utf8View
from blockfold._dialects._common.order import Order
from blockfold._dialects._common.outbox import Take
from blockfold._dialects._common.usage import Counting, tokens, usage
from blockfold._dialects._common.writer import Writer
from blockfold._dialects.gemini_interactions import blocks
from blockfold._messages.errors import TruncatedStreamError, provider_error
from blockfold.blocks import UsageMetadata

_STEP = 10**7  # The indexes that one step's blocks may take.
_REASONS: dict[str, FinishReason] = {
    "completed": "stop",
    "requires_action": "tool_call",
    "incomplete": "length",
    "budget_exceeded": "length",
    "requires_continuation": "length",
}
_PROSE_STEPS = ("model_output", "thought")
_STEP_OF_DELTA = {"thought_summary": "thought", "thought_signature": "thought", "arguments_delta": "function_call"}


def _usage(raw: JSON) -> UsageMetadata:
    tool_use, thoughts = tokens(raw, "total_tool_use_tokens"), tokens(raw, "total_thought_tokens")
    return usage(
        tokens(raw, "total_input_tokens") + tool_use,
        tokens(raw, "total_output_tokens") + thoughts,
        cache_read=tokens(raw, "total_cached_tokens"),
        tool_use=tool_use,
        reasoning=thoughts,
    )


_COUNTING = Counting(_usage, ("total_input_tokens",), ("total_output_tokens",))


def _take_text(event: Any) -> Any:
    event["event_id"] = None
    return event["delta"].pop("text")


def _take_summary(event: Any) -> Any:
    event["event_id"] = None
    return event["delta"]["content"].pop("text")


def _take_arguments(event: Any) -> Any:
    event["event_id"] = None
    return event["delta"].pop("arguments")


class _Step:
    """One step's blocks. Adjacent text joins, because a stream does not show where one content item ends."""

    def __init__(self, out: Writer, first_index: int, native: JSON) -> None:
        self._out = out
        self._next_index = first_index
        self.native = native
        self.kind = get.text(native, "type")
        self.stopped = False
        self._current: Block | None = None
        self._text: tuple[Block, Utf8View] | None = None
        self._thought: Block | None = None

    def start(self) -> None:
        if self.kind not in _PROSE_STEPS:
            self._open(blocks.tool_step(self.native))
            return
        for content in get.objs(self.native, "content") + get.objs(self.native, "summary"):
            self.content(content)
        if self.kind == "thought":
            self._out.update(self._reasoning(), extras=get.rest(self.native, ("type", "summary", "signature")))
            self._out.sign(self._reasoning(), get.text(self.native, "signature"))

    def delta(self, delta: JSON) -> None:
        kind = get.text(delta, "type")
        if self.kind not in _PROSE_STEPS:
            self._tool_delta(kind, delta)
        elif kind == "thought_signature":
            self._out.sign(self._reasoning(), get.text(delta, "signature"))
        elif kind == "thought_summary":
            self.content(get.obj(delta, "content"), _take_summary)
        elif kind == "text_annotation_delta":
            self._out.answer.aside(self._annotate, delta, 0)
        elif kind == "text" or kind in blocks.MEDIA_KINDS:
            self.content(delta, _take_text)
        else:
            self._out.answer.unknown("delta type", kind)

    def content(self, content: JSON, take: Take | None = None) -> None:
        kind = get.text(content, "type")
        if kind == "text" and self.kind == "thought":
            self._out.append(self._reasoning(), get.text(content, "text"), take)
        elif kind == "text":
            block, view = self._open_text()
            shift = len(view.data) if content.get("annotations") else 0
            self._out.append(block, get.text(content, "text"), take)
            self._out.answer.aside(self._annotate, content, shift)
        elif kind == "audio" and content.get("data"):  # Speech streams in pieces.
            fields = get.rest(blocks.media(content), ("base64",))
            is_same = self._current and self._current.kind == "audio" and "url" not in self._current.fields
            self._out.append_bytes(
                self._current if self._current and is_same else self._open(fields), get.text(content, "data")
            )
        elif content:
            self._out.finish(
                self._open(blocks.media(content) if kind in blocks.MEDIA_KINDS else make.non_standard(content))
            )

    def _annotate(self, content: JSON, shift: int) -> None:
        for annotation in map(blocks.annotation, get.objs(content, "annotations")):
            block, view = self._text or self._open_text()
            if "end_index" in annotation:
                annotation.setdefault("start_index", 0)  # Google leaves out zeros.
            offsets = {
                key: view.characters(annotation[key] + shift)
                for key in ("start_index", "end_index")
                if key in annotation
            }
            self._out.update(block, annotations=[annotation | offsets])

    def _tool_delta(self, kind: str, delta: JSON) -> None:
        block = self._current
        if block and block.is_call and kind == "arguments_delta":
            self._out.append_arguments(block, make.arguments(delta.get("arguments")), _take_arguments)
        elif block is None or block.finished:
            self._out.answer.warn("a delta came for a step that had stopped, and was dropped")
        else:
            self.native = self.native | get.rest(delta, ("type",))
            closing.settle(self._out, block, blocks.tool_step(self.native))

    def _reasoning(self) -> Block:
        if self._thought is None:
            self._thought = self._out.open(self._next_index, make.reasoning())
            self._next_index += 1
        return self._thought

    def _open_text(self) -> tuple[Block, Utf8View]:
        if not self._text or self._text[0] is not self._current:
            block = self._open(make.text())
            self._text = block, Utf8View(block.streamed)
        return self._text

    def _open(self, fragment: JSON) -> Block:
        if self.kind == "thought":
            self._reasoning()  # It comes first, wherever an image stands in the summary.
        if self._current:
            self._out.finish(self._current)
        self._current = self._out.open(self._next_index, fragment)
        self._next_index += 1
        return self._current

    @property
    def awaits_header(self) -> bool:
        """Whether this is a call whose arguments came before its opening event."""
        return self.kind == "function_call" and not self.native.get("name") and not self.stopped

    def fill_in(self, header: JSON) -> None:
        self.native = header
        if self._current:
            self._out.update(self._current, **get.only(blocks.tool_step(header), "id", "name", "extras"))

    def stop(self) -> None:
        self.stopped = True
        for block in filter(None, (self._thought, self._current)):
            self._out.finish(block)

    def make_way(self) -> None:
        """Another step starts at this index. A call with no arguments yet is left to the end of the message."""
        if not (self._current and self._current.is_call and self._current.has_no_arguments):
            self.stop()


class GeminiInteractions(Reader):
    reasons = _REASONS

    def __init__(self, out: Writer, options: Options) -> None:
        super().__init__(out, options)
        self._order = Order()
        self._steps: dict[int | None, _Step] = {}

    @staticmethod
    def is_event(event: JSON) -> bool:
        return str(event.get("event_type")).startswith(("interaction.", "step."))

    @staticmethod
    def is_body(body: JSON) -> bool:
        return body.get("object") == "interaction" or (isinstance(body.get("steps"), list) and "status" in body)

    def read_event(self, event: JSON) -> None:
        if event.get("is_unknown"):  # The SDK's wrapper for an event that it does not know.
            event = get.obj(event, "raw")
        kind = get.text(event, "event_type")
        if self.more_is_due and kind in _EVENTS:
            self._next_request()
        self.dispatch(_EVENTS, (), kind, event)

    def _next_request(self) -> None:
        """google-genai goes on with a long answer in further requests, and yields them all as one stream."""
        self.restart()
        self.more_is_due = False
        self._steps.clear()
        self.answer.counter.next_request()

    def read_body(self, body: JSON) -> None:
        if body.get("status") in ("queued", "in_progress"):
            self._created({"interaction": body})
            raise TruncatedStreamError(f"the interaction is still {body['status']}: fetch it again later")
        self._completed({"interaction": body})

    def _created(self, event: JSON) -> None:
        self.answer.name(get.obj(event, "interaction"))

    def _status(self, event: JSON) -> None:
        self.answer.count(event, "usage", _COUNTING)
        _raise_if_failed(event)

    def _completed(self, event: JSON) -> None:
        self._created(event)
        interaction = get.obj(event, "interaction")
        if not self._steps:
            for position, native in enumerate(get.objs(interaction, "steps")):
                self._start(position, native).stop()
        self.answer.count(interaction, "usage", _COUNTING)
        self.answer.note(get.rest(interaction, ("id", "model", "object", "status", "usage", "steps", "input", "tools")))
        _raise_if_failed(interaction)
        status = get.text(interaction, "status") or "completed"
        self.stop(status)
        self.more_is_due = status == "requires_continuation"
        if not self.more_is_due:
            self.end()

    def _start(self, label: int | None, native: JSON) -> _Step:
        if earlier := self._steps.get(label):
            earlier.make_way()
        if native.get("is_unknown"):
            native = get.obj(native, "raw")
        if get.text(native, "type").endswith("_call"):
            native = native | {"id": self.next_call_id(native.get("id"), get.text(native, "name"))}
        step = self._steps[label] = _Step(self.out, self._order.place(label) * _STEP, native)
        step.start()
        return step

    def _step_start(self, event: JSON) -> None:
        label, native = get.integer(event, "index"), get.obj(event, "step")
        earlier = self._steps.get(label)
        if earlier and earlier.awaits_header and native.get("type") == earlier.kind:
            earlier.fill_in(native)
        elif not (earlier and native.get("id") and earlier.native.get("id") == native["id"]):
            self._start(label, native)

    def _step_delta(self, event: JSON) -> None:
        label, delta = get.integer(event, "index"), get.obj(event, "delta")
        kind, step = get.text(delta, "type"), self._steps.get(label)
        implied = _STEP_OF_DELTA.get(kind, kind if kind.endswith(("_call", "_result")) else "model_output")
        if step is None and kind == "arguments_delta" and (call := self.out.calls.continuable):
            self.out.append_arguments(call, make.arguments(delta.get("arguments")))
            return
        if step is None or (step.stopped and kind == "text"):
            step = self._start(label, {"type": implied})
        step.delta(delta)

    def _step_stop(self, event: JSON) -> None:
        self.answer.count(event, "usage", _COUNTING)
        if step := self._steps.get(get.integer(event, "index")):
            step.stop()


def _raise_if_failed(interaction: JSON) -> None:
    status = get.text(interaction, "status")
    if status.lower() in FAILURES:
        detail = interaction.get("error") or interaction.get("errors")
        raise provider_error(detail or {"code": status, "message": f"the interaction ended with the status {status!r}"})


_EVENTS = {
    "interaction.created": GeminiInteractions._created,
    "interaction.status_update": GeminiInteractions._status,
    "interaction.completed": GeminiInteractions._completed,
    "step.start": GeminiInteractions._step_start,
    "step.delta": GeminiInteractions._step_delta,
    "step.stop": GeminiInteractions._step_stop,
}
