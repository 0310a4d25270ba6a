"""The Responses API's events. A whole body is read as a terminal event before which nothing was streamed."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import ClassVar

from blockfold._accumulate import closing
from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.captions import Captions
from blockfold._accumulate.delta_shape import DeltaShape, labels
from blockfold._accumulate.reader import FAILURES, Options, Reader
from blockfold._accumulate.sequence import Sequence
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.marks import CARRIED
from blockfold._chunks.usage import UsageFormat, openai_usage
from blockfold._dialects.openai.recognising import is_of_realtime
from blockfold._dialects.openai.responses import blocks, event_types, tools
from blockfold._dialects.openai.responses.blocks import CONTENT, FIRST, SUMMARY
from blockfold._dialects.openai.responses.item_reader import ItemReader
from blockfold._dialects.openai.responses.items import Item, Items
from blockfold._errors import TruncatedStreamError, second_response
from blockfold._errors.reports import reported
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_REASONS: dict[str, FinishReason] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "max_tokens": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "content_filter",
}
# The request's tools and instructions come back in every response, and can be larger than the answer.
_NOT_METADATA = {"id", "object", "model", "output", "output_text", "usage", "status", "error", "tools", "instructions"}
_PART_KINDS = {"output_text": "text", "refusal": "refusal", "summary_text": "reasoning", "reasoning_text": "reasoning"}
_NO_LANE_YET = object()
AUDIO_INDEX = 2**52  # Audio belongs to no item, and goes last.


def _usage(raw: JSON) -> UsageMetadata | None:
    return openai_usage(raw, "input_tokens", "output_tokens")


_USAGE_FORMAT = UsageFormat(_usage, ("input_tokens",), ("output_tokens",))


# A delta's log probabilities are read from the item.
_LABELS = labels("type stream_id item_id output_index content_index summary_index command_index logprobs")
_NUMBER = ("sequence_number",)


@cache
def _delta_shape(has_idle_id: bool, may_be_object: bool) -> DeltaShape:
    noise = [_NUMBER, ("obfuscation",)]
    if has_idle_id:
        noise.append(("item_id",))
    return DeltaShape(("delta",), _LABELS, tuple(noise), number=_NUMBER, may_be_object=may_be_object)


class OpenAIResponses(Reader):
    """Reads one response. `_handlers` says which `on_` method takes which event."""

    reasons = _REASONS
    interruptions: ClassVar[tuple[str, ...]] = ("steered",)  # The reasons which say that the user has cut in.
    usage_format = _USAGE_FORMAT

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._items = Items()
        self._item_reader = ItemReader(out, self._items)
        self._audio: Block | None = None
        self._captions = Captions(out)
        self._was_created = False
        self._lane: object = _NO_LANE_YET
        out.pending.sequence = Sequence()

    @staticmethod
    def is_event(event: JSON) -> bool:
        kind = event.get("type")
        if kind == "error":
            return "sequence_number" in event
        return isinstance(kind, str) and kind.startswith("response.") and not is_of_realtime(event)

    @staticmethod
    def is_body(body: JSON) -> bool:
        is_named = body.get("object") in ("response", "response.compaction")
        return "output" in body and (is_named or (isinstance(body["output"], list) and "id" in body))

    def read_event(self, event: JSON) -> None:
        kind = get.text(event, "type")
        if event.get("stream_id") != self._lane and kind in _EVENTS:
            self._enter_lane(event)
        if self._is_repeat(kind, event):
            return
        if handler := _EVENTS.get(kind):
            handler(self, event)
        elif not event_types.is_silent(kind):
            self.answer.warn_of_unknown("event type", kind)

    def _enter_lane(self, event: JSON) -> None:
        """A WebSocket carries several lanes, each named by `stream_id`, and a response keeps to one."""
        if self._lane is not _NO_LANE_YET:
            raise second_response()
        self._lane = event.get("stream_id")

    def _is_repeat(self, kind: str, event: JSON) -> bool:
        """A client that resumes a background response may get some events again."""
        pending = self.out.pending
        if pending.sequence is None:
            return False
        if "response" in event:
            subject: object = kind, get.optional_obj(event, "response").get("id")
        else:
            subject = kind, event.get("output_index"), event.get("content_index"), event.get("summary_index")
        if pending.sequence.is_repeat(event.get("sequence_number"), subject):
            return True
        if not pending.sequence.is_reliable:
            pending.sequence = None
        return False

    def read_body(self, body: JSON) -> None:
        status = get.text(body, "status") or "completed"
        if status in ("queued", "in_progress"):
            self.on_begin({"response": body})
            raise TruncatedStreamError(f"the response is still {status}: fetch it again later")
        self.on_terminal({"response": body}, status)

    # The response

    def on_created(self, event: JSON) -> None:
        is_renamed = get.obj(event, "response").get("id") != self.answer.id
        if self.out.ended or (self._was_created and (is_renamed or self.out.pending.fold.drafts)):
            raise second_response()
        self._was_created = True
        self.on_begin(event)

    def on_begin(self, event: JSON) -> None:
        self.take_id_and_model(get.obj(event, "response"))

    def on_terminal(self, event: JSON, status: str) -> None:
        response = get.obj(event, "response")
        if self.out.ended and response.get("output") and response.get("id") != self.answer.id:
            raise second_response()
        self.on_begin(event)
        self.take_id_and_model(get.optional_obj(response, CARRIED))
        stated = get.text(response, "status").lower()
        if stated == "incomplete" or stated in FAILURES:
            status = stated
        if not self.out.ended:
            self._item_reader.read_output(get.objs(response, "output"), completed=status == "completed")
        self.answer.read_usage(response, "usage", self.usage_format)
        self.answer.add_metadata(response, _NOT_METADATA)
        if response.get("error"):
            raise reported(response["error"])
        if status in FAILURES:
            raise reported({"code": status, "message": f"the response ended with the status {status!r}"})
        word = get.text(get.optional_obj(response, "incomplete_details"), "reason") or status
        if word in self.interruptions:
            self.end_interrupted(word)
        else:
            self.stop(word)
            self.end()

    # Items

    def on_item_added(self, event: JSON) -> None:
        self._item_reader.read_added(event)

    def on_item_done(self, event: JSON) -> None:
        self._item_reader.read_done(event)

    def _shape(self, event: JSON, may_be_object: bool = False) -> DeltaShape:
        """Copilot gives every event a new item id. An id that names no item is not read, if there is an index."""
        has_idle_id = event.get("output_index") is not None and not self._items.get(get.text(event, "item_id"))
        return _delta_shape(has_idle_id and "item_id" in event, may_be_object)

    # Text

    def _part(self, part_type: str, event: JSON) -> Block:
        """The block that an event about a part speaks of, whose own opening event may be missing."""
        item = self._item_reader.item_of("message" if part_type in ("output_text", "refusal") else "reasoning", event)
        slot = self._slot(item, part_type, event)
        block = item.blocks.get(slot)
        if block and block.kind == _PART_KINDS[part_type]:
            return block
        blank = blocks.blank_part(part_type, item.native)
        if block is None:
            return item.open(self.out, slot, blank)
        if not block.finished:
            closing.settle(self.out, block, blank)
        return block

    def _slot(self, item: Item, part_type: str, event: JSON) -> blocks.Slot:
        side, index_key = (SUMMARY, "summary_index") if part_type == "summary_text" else (CONTENT, "content_index")
        label, action = get.count(event, index_key), event["type"].rpartition(".")[2]
        opens = event["type"].endswith("part.added")
        latest = None if opens else item.continued_part(side, label)
        if latest and latest[1].kind == _PART_KINDS[part_type] and _continues(item, *latest, event):
            slot = latest[0]
        else:
            slot = item.slot(side, label)
        if opens:
            item.announced.add(slot)
        elif action == "done":
            item.stated.add(slot)
        return slot

    def on_part_event(self, event: JSON) -> None:
        part = get.obj(event, "part")
        part_type = "summary_text" if "summary" in event["type"] else get.text(part, "type")
        if part_type in ("output_text", "refusal", "summary_text", "reasoning_text"):
            block = self._part(part_type, event)
            if event["type"].endswith(".done"):
                closing.settle_text(self.out, block, get.text(part, "refusal" if part_type == "refusal" else "text"))
        else:  # Keep its place; it comes whole with the item.
            self._item_reader.item_of("message", event).slot(CONTENT, get.count(event, "content_index"))

    def on_text_delta(self, event: JSON, part_type: str) -> None:
        sink = self._part(part_type, event)
        self.out.read_piece(event, self._shape(event), sink)

    def on_text_done(self, event: JSON, part_type: str) -> None:
        closing.settle_text(
            self.out, self._part(part_type, event), get.text(event, "refusal" if part_type == "refusal" else "text")
        )

    def on_annotation(self, event: JSON) -> None:
        self.answer.read_optional(self._annotate, self._part("output_text", event), event)

    def _annotate(self, block: Block, event: JSON) -> None:
        if (native := get.obj(event, "annotation")) and block.kind == "text":
            self.out.update(block, annotations=[blocks.annotation(native)])

    # Calls

    def on_arguments_delta(self, event: JSON, kind: str) -> None:
        item = self._item_reader.item_of(kind, event)
        call = item.blocks[FIRST]
        if not tools.tool_of(item.native).streamed:
            self.out.read_arguments(event, self._shape(event, may_be_object=True), call)
        elif event.get("delta"):
            self._lead_in(item, event)
            self.out.read_piece(event, self._shape(event), partial(self.out.append_escaped, call))

    def _lead_in(self, item: Item, event: JSON) -> None:
        """Write the JSON that stands before the streamed text."""
        call = item.blocks[FIRST]
        if not len(call.streamed):
            self.out.append(call, tools.opening(item.native, tools.tool_of(item.native)))
        if item.command != (command := get.count(event, "command_index")):
            item.command = command
            self.out.append(call, '","')

    def on_arguments_done(self, event: JSON, kind: str, field: str) -> None:
        item, text = self._item_reader.item_of(kind, event), make.arguments(event.get(field))
        call, tool = item.blocks[FIRST], tools.tool_of(item.native)
        if not tool.streamed:
            closing.settle_text(self.out, call, text)
        elif text and not call.finished:
            closing.settle_text(self.out, call, tools.opening(item.native, tool) + exact_json.escape(text))

    # Media

    def on_image_preview(self, event: JSON) -> None:
        item = self._item_reader.item_of("image_generation_call", event)
        extras = {"partial_image_index": get.count(event, "partial_image_index")}
        preview = blocks.image(event, get.text(item.native, "id"), get.text(event, "partial_image_b64"), extras)
        if FIRST not in item.blocks:
            item.open(self.out, FIRST, preview)
        elif not item.done:
            self.out.replace(item.blocks[FIRST], preview)

    def on_audio_delta(self, event: JSON) -> None:
        self._audio = self._audio or self.out.open(AUDIO_INDEX, make.block("audio"))
        if "transcript" in event["type"]:
            self._captions.add(self._audio, get.text(event, "delta"))
        else:
            self.out.append_bytes(self._audio, get.text(event, "delta"))

    def flush(self) -> None:
        if self._audio:
            self._captions.send(self._audio)
        sequence = self.out.pending.sequence
        if sequence and sequence.last >= 0 and self.reason is None:  # From where the response can be resumed.
            self.answer.add_metadata({"sequence_number": sequence.last})


def _continues(item: Item, slot: blocks.Slot, part: Block, event: JSON) -> bool:
    """Whether an event at an index that was never opened speaks of this part, which is the item's latest."""
    if event["type"].endswith(".done"):
        whole = get.optional_obj(event, "part") or event
        stated = get.text(whole, "text") or get.text(whole, "refusal")
        return stated.startswith(str(part.streamed))
    if event["type"].endswith(".delta") and slot in item.stated:
        return False
    # Summaries have several parts as a rule, so where a server opens none, a new index is all that tells the next.
    return slot in item.announced or slot[0] == CONTENT


def _handlers() -> Iterator[tuple[str, Callable[[OpenAIResponses, JSON], None]]]:
    """Each event's name, without its `response.`, and the method that takes it."""
    reader = OpenAIResponses
    yield "created", reader.on_created
    for name in ("queued", "in_progress"):
        yield name, reader.on_begin
    for name, status in event_types.TERMINAL_EVENTS.items():
        yield name, partial(reader.on_terminal, status=status)
    yield "output_item.added", reader.on_item_added
    yield "output_item.done", reader.on_item_done
    for name in event_types.PART_EVENTS:
        yield f"{name}.added", reader.on_part_event
        yield f"{name}.done", reader.on_part_event
    for name, part_type in event_types.TEXT_EVENTS.items():
        yield f"{name}.delta", partial(reader.on_text_delta, part_type=part_type)
        yield f"{name}.done", partial(reader.on_text_done, part_type=part_type)
    for name, (kind, field) in event_types.ARGUMENT_EVENTS.items():
        yield f"{name}.delta", partial(reader.on_arguments_delta, kind=kind)
        yield f"{name}.done", partial(reader.on_arguments_done, kind=kind, field=field)
    yield "shell_call_command.delta", partial(reader.on_arguments_delta, kind="shell_call")
    yield "output_text.annotation.added", reader.on_annotation
    yield "image_generation_call.partial_image", reader.on_image_preview
    yield "audio.delta", reader.on_audio_delta
    yield "audio.transcript.delta", reader.on_audio_delta


_EVENTS = {f"response.{name}": handler for name, handler in _handlers()}
