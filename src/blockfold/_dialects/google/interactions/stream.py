"""The Interactions API's events. A whole body is read as steps that each start whole and stop."""

from blockfold._accumulate.builder import Builder
from blockfold._accumulate.order import Order
from blockfold._accumulate.reader import FAILURES, Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.usage import UsageFormat, tokens, usage
from blockfold._dialects.google.interactions.step import Step
from blockfold._errors import TruncatedStreamError, second_response
from blockfold._errors.reports import reported
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_STEP = 10**7  # The indexes that one step's blocks may take.
_REASONS: dict[str, FinishReason] = {
    "completed": "stop",
    "requires_action": "tool_call",
    "incomplete": "length",
    "budget_exceeded": "length",
    "requires_continuation": "length",
}
# A step's error is a google.rpc.Status, which has only the number of its code.
_RPC_CODES = {
    3: "INVALID_ARGUMENT",
    4: "DEADLINE_EXCEEDED",
    5: "NOT_FOUND",
    7: "PERMISSION_DENIED",
    8: "RESOURCE_EXHAUSTED",
    9: "FAILED_PRECONDITION",
    11: "OUT_OF_RANGE",
    13: "INTERNAL",
    14: "UNAVAILABLE",
    16: "UNAUTHENTICATED",
}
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


_USAGE_FORMAT = UsageFormat(_usage, ("total_input_tokens",), ("total_output_tokens",))


class GeminiInteractions(Reader):
    """Reads one interaction, and hands each step's events to its `Step`."""

    reasons = _REASONS

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._order = Order()
        self._steps: dict[int | None, Step] = {}
        self._output_error: JSON = {}  # That of the last output step. It fails the answer unless another follows.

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
        elif _EVENTS.get(kind) is GeminiInteractions.on_created and (self.out.ended or self._is_renamed(event)):
            raise second_response()
        self.dispatch(_EVENTS, (), kind, event)

    def _is_renamed(self, opening: JSON) -> bool:
        return bool(self._steps) and get.obj(opening, "interaction").get("id") != self.answer.id

    def _next_request(self) -> None:
        """google-genai goes on with a long answer in further requests, and yields them all as one stream."""
        self.restart()
        self.more_is_due = False
        self._steps.clear()
        self.answer.restart_usage(adds_up=True)

    def read_body(self, body: JSON) -> None:
        if body.get("status") in ("queued", "in_progress"):
            self.on_created({"interaction": body})
            raise TruncatedStreamError(f"the interaction is still {body['status']}: fetch it again later")
        self.on_completed({"interaction": body})

    def on_created(self, event: JSON) -> None:
        self.take_id_and_model(get.obj(event, "interaction"))

    def on_status(self, event: JSON) -> None:
        self.answer.read_usage(event, "usage", _USAGE_FORMAT)
        _raise_if_failed(event, self._output_error)

    def on_completed(self, event: JSON) -> None:
        self.on_created(event)
        interaction = get.obj(event, "interaction")
        if not self._steps:
            for position, native in enumerate(get.objs(interaction, "steps")):
                self._start(position, native).stop()
        elif not self._output_error:  # A step that fails while it streams has no event of its own to say so.
            outputs = [step for step in get.optional_objs(interaction, "steps") if step.get("type") == "model_output"]
            self._output_error = _error_of(outputs[-1]) if outputs else {}
        self.answer.read_usage(interaction, "usage", _USAGE_FORMAT)
        self.answer.add_metadata(interaction, ("id", "model", "object", "status", "usage", "steps", "input", "tools"))
        _raise_if_failed(interaction, self._output_error)
        if self._output_error:
            raise reported(self._output_error)
        status = get.text(interaction, "status") or "completed"
        self.stop(status)
        self.more_is_due = status == "requires_continuation"
        if not self.more_is_due:
            self.end()

    def _start(self, label: int | None, native: JSON) -> Step:
        if earlier := self._steps.get(label):
            earlier.make_way()
        if native.get("is_unknown"):
            native = get.obj(native, "raw")
        if get.text(native, "type").endswith("_call"):
            native = native | {"id": self.next_call_id(native.get("id"), get.text(native, "name"))}
        if native.get("type") == "model_output":
            self._begin_output(native)
        step = self._steps[label] = Step(self.out, self._order.place(label) * _STEP, native)
        step.start()
        return step

    def _begin_output(self, native: JSON) -> None:
        """Keep an output step's error. That of an earlier step, which the model has got past, goes to the metadata."""
        if self._output_error:
            self.answer.warn("an output step failed and the model went on: see 'step_errors' in the metadata")
            self.answer.collect_metadata("step_errors", [self._output_error])
        self._output_error = _error_of(native)

    def on_step_start(self, event: JSON) -> None:
        label, native = get.integer(event, "index"), get.obj(event, "step")
        earlier = self._steps.get(label)
        if earlier and earlier.awaits_header and native.get("type") == earlier.kind:
            earlier.fill_in(native)
        elif not (earlier and native.get("id") and earlier.native.get("id") == native["id"]):
            self._start(label, native)

    def on_step_delta(self, event: JSON) -> None:
        label, delta = get.integer(event, "index"), get.obj(event, "delta")
        kind, step = get.text(delta, "type"), self._steps.get(label)
        if step is None and kind == "arguments_delta" and (call := self.out.calls.continuable):
            self.out.append_arguments(call, make.arguments(delta.get("arguments")))
            return
        if step is None or (step.stopped and kind == "text"):
            step = self._start(label, {"type": _step_implied_by(kind)})
        step.delta(delta)

    def on_step_stop(self, event: JSON) -> None:
        self.answer.read_usage(event, "usage", _USAGE_FORMAT)
        if step := self._steps.get(get.integer(event, "index")):
            step.stop()

    def flush(self) -> None:
        for step in self._steps.values():
            step.flush()


def _step_implied_by(delta_type: str) -> str:
    """For a delta whose step has had no opening event."""
    if delta_type.endswith(("_call", "_result")):
        return delta_type
    return _STEP_OF_DELTA.get(delta_type, "model_output")


def _error_of(step: JSON) -> JSON:
    """A step's error with the name of its code, or an empty object if the step has not failed."""
    error = get.optional_obj(step, "error")
    code = error.get("code")
    if not code and not error.get("message"):  # The code 0 is OK.
        return {}
    if type(code) is int and code in _RPC_CODES:
        return {"status": _RPC_CODES[code], **error}
    return error


def _raise_if_failed(interaction: JSON, output_error: JSON) -> None:
    status = get.text(interaction, "status")
    if status.lower() in FAILURES:
        detail = interaction.get("error") or interaction.get("errors") or output_error
        raise reported(detail or {"code": status, "message": f"the interaction ended with the status {status!r}"})


_EVENTS = {
    "interaction.created": GeminiInteractions.on_created,
    "interaction.status_update": GeminiInteractions.on_status,
    "interaction.completed": GeminiInteractions.on_completed,
    "step.start": GeminiInteractions.on_step_start,
    "step.delta": GeminiInteractions.on_step_delta,
    "step.stop": GeminiInteractions.on_step_stop,
}
