"""The Responses API's events. A whole body is read as a terminal event before which nothing was streamed."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._data.faults import Truncated
from blockfold._data.reports import reported
from blockfold._dialects._common import closing, ids, make
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.builder import Builder
from blockfold._dialects._common.delta_shape import DeltaShape, labels
from blockfold._dialects._common.marks import CARRIED
from blockfold._dialects._common.reader import FAILURES, Options, Reader
from blockfold._dialects._common.usage import Counting, openai_usage
from blockfold._dialects.openai_responses import blocks, event_types, tools
from blockfold._dialects.openai_responses.blocks import CONTENT, FIRST, SUMMARY
from blockfold._dialects.openai_responses.items import Item, Items
from blockfold.blocks import UsageMetadata

_REASONS: dict[str, FinishReason] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "max_tokens": "length",
    "content_filter": "content_filter",
}
# The request's tools and instructions come back in every response, and can be larger than the answer.
_NOT_METADATA = {"id", "object", "model", "output", "output_text", "usage", "status", "error", "tools", "instructions"}
# What an opening event says for good. Its other fields, `encrypted_content` above all, change later.
_EARLY_EXTRAS = ("block_type", "phase", "namespace", "name", "tool_name", "server_label")
_PART_KINDS = {"output_text": "text", "refusal": "refusal", "summary_text": "reasoning", "reasoning_text": "reasoning"}
_AUDIO_INDEX = 2**52  # Audio belongs to no item, and goes last.


def _usage(raw: JSON) -> UsageMetadata | None:
    return openai_usage(raw, "input_tokens", "output_tokens")


_COUNTING = Counting(_usage, ("input_tokens",), ("output_tokens",))


_LABELS = labels("type item_id output_index content_index summary_index command_index")
_NOISE = (("sequence_number",), ("obfuscation",))
_DELTA = DeltaShape(("delta",), _LABELS | {"logprobs"}, _NOISE)  # Its log probabilities are read from the item.
_COPILOTS_DELTA = _DELTA._replace(noise=(*_NOISE, ("item_id",)))


class OpenAIResponses(Reader):
    """Reads one response. `_handlers` says which `on_` method takes which event."""

    reasons = _REASONS

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._items = Items()
        self._idless_calls = 0
        self._last_call_id = ""
        self._audio: Block | None = None
        self._transcript: list[str] = []

    @staticmethod
    def is_event(event: JSON) -> bool:
        kind = event.get("type")
        return isinstance(kind, str) and (
            kind.startswith("response.") or (kind == "error" and "sequence_number" in event)
        )

    @staticmethod
    def is_body(body: JSON) -> bool:
        is_named = body.get("object") in ("response", "response.compaction")
        return "output" in body and (is_named or (isinstance(body["output"], list) and "id" in body))

    def read_event(self, event: JSON) -> None:
        kind = get.text(event, "type")
        if handler := _EVENTS.get(kind):
            handler(self, event)
        elif not event_types.is_silent(kind):
            self.answer.unknown("event type", kind)

    def read_body(self, body: JSON) -> None:
        status = get.text(body, "status") or "completed"
        if status in ("queued", "in_progress"):
            self.on_begin({"response": body})
            raise Truncated(f"the response is still {status}: fetch it again later")
        self.on_terminal({"response": body}, status)

    # The response

    def on_begin(self, event: JSON) -> None:
        self.name_after(get.obj(event, "response"))

    def on_terminal(self, event: JSON, status: str) -> None:
        self.on_begin(event)
        response = get.obj(event, "response")
        self.name_after(get.side_obj(response, CARRIED))
        stated = get.text(response, "status").lower()
        if stated == "incomplete" or stated in FAILURES:
            status = stated
        if not self.out.ended:
            self._read_output(get.objs(response, "output"), completed=status == "completed")
        self.answer.count(response, "usage", _COUNTING)
        self.answer.note(response, _NOT_METADATA)
        if response.get("error"):
            raise reported(response["error"])
        if status in FAILURES:
            raise reported({"code": status, "message": f"the response ended with the status {status!r}"})
        self.stop(get.text(get.side_obj(response, "incomplete_details"), "reason") or status)
        self.end()

    def _read_output(self, output: list[JSON], completed: bool) -> None:
        """The terminal list patches the items that were streamed and adds the others. It erases nothing."""
        matches = self._match(output)
        spare: Iterator[int] = count()  # The indexes for items that were never streamed.
        for native, item in zip(output, matches, strict=True):
            has_ended = item.done if item else native is not output[-1]
            cut = _is_cut(native, has_ended, completed or bool(item and item.done))
            if item:
                if cut or native != item.closed_as or item.kind in tools.RESULTS:  # Most come again unchanged.
                    self._close(item, native, cut)
                spare = item.indexes_after()
                continue
            self._gather_logprobs(native)
            for fragment in self._fragments(native, self._fallback_id(native), cut).values():
                self._leave(self.out.open(next(spare), fragment), cut)
        for item in self._items.all:
            if not item.done:
                self._close_unlisted(item, completed)

    def _match(self, output: list[JSON]) -> list[Item | None]:
        """Pair by id, and then, since Copilot changes ids, by type in order."""
        matches: list[Item | None] = []
        taken: set[Item] = set()
        for native in output:
            item = self._items.with_id(native, get.text(native, "type"))
            if item is None or item in taken:
                matches.append(None)
            else:
                matches.append(item)
                taken.add(item)
        unmatched: dict[str, deque[Item]] = {}
        for item in sorted(self._items.all, key=lambda item: item.label or 0):
            if item not in taken:
                unmatched.setdefault(item.kind, deque()).append(item)
        for position, native in enumerate(output):
            if not matches[position] and (waiting := unmatched.get(get.text(native, "type"))):
                matches[position] = waiting.popleft()
        return matches

    # Items

    def _fallback_id(self, native: JSON) -> str:
        if get.text(native, "type") in tools.RESULTS:
            return self._last_call_id  # A tool search's output follows its call and has no call id.
        if get.text(native, "type") not in tools.TOOLS or native.get("id") or native.get("call_id"):
            return ""
        self._idless_calls += 1
        return ids.derived(self.answer.id, self._idless_calls, get.text(native, "name"))

    def _fragments(self, native: JSON, fallback_id: str, cut: bool = False) -> dict[blocks.Slot, Fragment]:
        fragments = blocks.fragments(native, fallback_id, cut)
        if fragments.get(FIRST, {}).get("type") == "server_tool_call_chunk":
            self._last_call_id = fragments[FIRST].get("id") or ""
        return fragments

    def _add(self, native: JSON, label: int | None) -> Item:
        item = self._items.add(native, label, self._fallback_id(native))
        if item.kind in tools.TOOLS:  # Announce a call at once, so that a UI can show "searching".
            item.open(self.out, FIRST, self._header(item))
        return item

    def _header(self, item: Item) -> Fragment:
        """A call as far as its opening event can be trusted."""
        call = self._fragments(item.native, item.fallback_id)[FIRST]
        early = get.only(call.get("extras", {}), *_EARLY_EXTRAS)
        args = item.native["arguments"] if isinstance(item.native.get("arguments"), str) else ""
        maker = make.call if call["type"] == "tool_call_chunk" else make.server_call
        return maker(call.get("id") or "", call.get("name") or "", args, early)

    def on_item_added(self, event: JSON) -> None:
        native, label = get.obj(event, "item"), get.integer(event, "output_index")
        known = self._items.with_id(native, get.text(native, "type"))
        if known and known.label == label and known.native == native:
            return  # A relay has repeated the event.
        early = self._items.find(get.text(native, "type"), label, native)
        if early and early.awaits_header and not early.done:
            self._fill_in(early, native)
        else:
            self._add(native, label)

    def _fill_in(self, item: Item, native: JSON) -> None:
        """The item's deltas came before its opening event."""
        item.native, item.awaits_header = native, False
        self._items.remember(item, native)
        if item.kind in tools.TOOLS:
            self.out.fill_in(item.blocks[FIRST], self._header(item))

    def on_item_done(self, event: JSON) -> None:
        native, label = get.obj(event, "item"), get.integer(event, "output_index")
        item = self._items.find(get.text(native, "type"), label, native, is_closing=True)
        if item and item.done and not self._items.with_id(native, item.kind):
            item = None  # Another item under the same index.
        item = item or self._add(native, label)
        if native.get("status") == "in_progress" and tools.is_free_text(native) and not item.done:
            # The terminal event decides whether it is whole.
            closing.settle(self.out, item.blocks[FIRST], self._fragments(native, item.fallback_id, cut=True)[FIRST])
        else:
            self._close(item, native, cut=native.get("status") == "incomplete")

    def _close(self, item: Item, native: JSON, cut: bool) -> None:
        self._items.remember(item, native)
        if not item.done:
            self._gather_logprobs(native)
        fallback_id = item.fallback_id
        if item.kind in tools.RESULTS and item.done:  # The terminal event may have given its call another id.
            fallback_id = self._last_call_id
        fragments = self._fragments(native, fallback_id, cut)
        if item.kind == "reasoning" and item.blocks and not (native.get("summary") or native.get("content")):
            fragments = {min(item.blocks): fragments[FIRST]}  # The text came in the deltas alone.
        for slot, fragment in fragments.items():
            block = item.blocks.get(slot)
            if block is None:
                item.open(self.out, slot, fragment)
            elif block.extra("partial_image_index") is not None:
                self.out.replace(block, fragment)
            else:
                closing.settle(self.out, block, fragment)
        for slot in sorted(item.blocks):
            self._leave(item.blocks[slot], cut)
        item.close(native)

    def _leave(self, block: Block, cut: bool) -> None:
        if cut and block.finished and block in self.out.calls.for_client:
            self.out.calls.withdraw([block], "the provider reports it as incomplete")
        elif cut:
            self.out.abandon(block)
        else:
            self.out.finish(block)

    def _close_unlisted(self, item: Item, completed: bool) -> None:
        """An item that was never done and is not in the terminal list has only what its own events gave."""
        call = item.blocks.get(FIRST) if item.kind in tools.TOOLS else None
        if call is None:
            return
        tool = tools.tool_of(item.native)
        if not completed:
            self.out.abandon(call)
        elif not len(call.streamed):
            self.out.append(call, tools.arguments(item.native, tool))
        elif tool.streamed and exact_json.arguments_or_none(str(call.streamed)) is None:
            self.out.append(call, '"]}' if tool.streamed == "commands" else '"}')

    def _gather_logprobs(self, native: JSON) -> None:
        if native.get("type") == "message" and isinstance(native.get("content"), list):
            for part in get.objs(native, "content"):
                self.answer.gather("logprobs", get.listed(part, "logprobs"))

    def _item(self, kind: str, event: JSON) -> Item:
        """The item of a delta or part event, whose opening event may be missing."""
        label, named = get.integer(event, "output_index"), {"type": kind, "id": get.text(event, "item_id")}
        item = self._items.find(kind, label, named, event["type"].endswith(".done")) or self._continued_call(named)
        if item is None:
            item = self._add(named, label)
            item.awaits_header = True
        return item

    def _shape(self, event: JSON) -> DeltaShape:
        """Copilot gives every event a new item id. An id that names no item is not read, if there is an index."""
        has_idle_id = event.get("output_index") is not None and not self._items.knows(get.text(event, "item_id"))
        return _COPILOTS_DELTA if has_idle_id and "item_id" in event else _DELTA

    def _continued_call(self, named: JSON) -> Item | None:
        """Some servers count the index up with every fragment of one call."""
        item = self._items.with_id(named, named["type"]) if named["id"] else self._items.last_of_kind(named["type"])
        if item and item.kind in tools.TOOLS and item.blocks[FIRST] is self.out.calls.continuable:
            return item
        return None

    # Text

    def _part(self, part_type: str, event: JSON) -> Block:
        """The block that an event about a part speaks of, whose own opening event may be missing."""
        item = self._item("message" if part_type in ("output_text", "refusal") else "reasoning", event)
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
            self._item("message", event).slot(CONTENT, get.count(event, "content_index"))

    def on_text_delta(self, event: JSON, part_type: str) -> None:
        sink = self._part(part_type, event)
        self.out.read_piece(event, self._shape(event), sink)

    def on_text_done(self, event: JSON, part_type: str) -> None:
        closing.settle_text(
            self.out, self._part(part_type, event), get.text(event, "refusal" if part_type == "refusal" else "text")
        )

    def on_annotation(self, event: JSON) -> None:
        self.answer.aside(self._annotate, self._part("output_text", event), event)

    def _annotate(self, block: Block, event: JSON) -> None:
        if (native := get.obj(event, "annotation")) and block.kind == "text":
            self.out.update(block, annotations=[blocks.annotation(native)])

    # Calls

    def on_arguments_delta(self, event: JSON, kind: str) -> None:
        item = self._item(kind, event)
        call = item.blocks[FIRST]
        if not tools.tool_of(item.native).streamed:
            self.out.read_arguments(event, self._shape(event)._replace(may_be_object=True), call)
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
        item, text = self._item(kind, event), make.arguments(event.get(field))
        call, tool = item.blocks[FIRST], tools.tool_of(item.native)
        if not tool.streamed:
            closing.settle_text(self.out, call, text)
        elif text and not call.finished:
            closing.settle_text(self.out, call, tools.opening(item.native, tool) + exact_json.escape(text))

    # Media

    def on_image_preview(self, event: JSON) -> None:
        item = self._item("image_generation_call", event)
        extras = {"partial_image_index": get.count(event, "partial_image_index")}
        preview = blocks.image(event, get.text(item.native, "id"), get.text(event, "partial_image_b64"), extras)
        if FIRST not in item.blocks:
            item.open(self.out, FIRST, preview)
        elif not item.done:
            self.out.replace(item.blocks[FIRST], preview)

    def on_audio_delta(self, event: JSON) -> None:
        self._audio = self._audio or self.out.open(_AUDIO_INDEX, make.block("audio"))
        if "transcript" in event["type"]:
            self._transcript.append(get.text(event, "delta"))
        else:
            self.out.append_bytes(self._audio, get.text(event, "delta"))

    def flush(self) -> None:
        if self._audio:
            self.out.update(self._audio, extras=get.rest({"transcript": "".join(self._transcript)}))


def _continues(item: Item, slot: blocks.Slot, part: Block, event: JSON) -> bool:
    """Whether an event at an index that was never opened speaks of this part, which is the item's latest."""
    if event["type"].endswith(".done"):
        whole = get.side_obj(event, "part") or event
        stated = get.text(whole, "text") or get.text(whole, "refusal")
        return stated.startswith(str(part.streamed))
    if event["type"].endswith(".delta") and slot in item.stated:
        return False
    # Summaries have several parts as a rule, so where a server opens none, a new index is all that tells the next.
    return slot in item.announced or slot[0] == CONTENT


def _is_cut(native: JSON, has_ended: bool, completed: bool) -> bool:
    """Whether the model did not finish this item. `has_ended` says that a done event or a later item shows its end."""
    status = native.get("status")
    if not status and tools.is_free_text(native) and not has_ended:
        status = "in_progress"  # A custom tool call need have no status.
    return status == "incomplete" or (status == "in_progress" and not completed)


def _handlers() -> Iterator[tuple[str, Callable[[OpenAIResponses, JSON], None]]]:
    """Each event's name, without its `response.`, and the method that takes it."""
    reader = OpenAIResponses
    for name in ("created", "queued", "in_progress"):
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
