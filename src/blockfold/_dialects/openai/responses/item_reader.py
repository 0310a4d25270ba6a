"""An output item from its opening event to its close, and what the terminal event's list adds to it."""

from collections.abc import Iterator
from itertools import count

from blockfold._accumulate import closing
from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._chunks import ids, make
from blockfold._chunks.fragment_types import Fragment
from blockfold._dialects.openai.responses import blocks, tools
from blockfold._dialects.openai.responses.blocks import FIRST
from blockfold._dialects.openai.responses.items import Item, Items
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

# What an opening event says for good. Its other fields, `encrypted_content` above all, change later.
_EARLY_EXTRAS = ("block_type", "phase", "namespace", "name", "tool_name", "server_label")


class ItemReader:
    """Reads the events that state a whole item. Any of them may be missing, repeated or out of order."""

    def __init__(self, out: Builder, items: Items) -> None:
        self._out = out
        self._items = items
        self._idless_calls = 0
        self._last_call_id = ""

    def _fallback_id(self, native: JSON) -> str:
        if get.text(native, "type") in tools.RESULTS:
            return self._last_call_id  # A tool search's output follows its call and has no call id.
        if get.text(native, "type") not in tools.TOOLS or native.get("id") or native.get("call_id"):
            return ""
        self._idless_calls += 1
        return ids.derived(self._out.answer.id, self._idless_calls, get.text(native, "name"))

    def _fragments(self, native: JSON, fallback_id: str, cut: bool = False) -> dict[blocks.Slot, Fragment]:
        fragments = blocks.fragments(native, fallback_id, cut)
        if fragments.get(FIRST, {}).get("type") == "server_tool_call_chunk":
            self._last_call_id = fragments[FIRST].get("id") or ""
        return fragments

    def _add(self, native: JSON, label: int | None) -> Item:
        item = self._items.add(native, label, self._fallback_id(native))
        if item.kind in tools.TOOLS:  # Announce a call at once, so that a UI can show "searching".
            item.open(self._out, FIRST, self._header(item))
        return item

    def _header(self, item: Item) -> Fragment:
        """A call as far as its opening event can be trusted."""
        call = self._fragments(item.native, item.fallback_id)[FIRST]
        early = get.only(call.get("extras", {}), *_EARLY_EXTRAS)
        args = item.native["arguments"] if isinstance(item.native.get("arguments"), str) else ""
        maker = make.call if call["type"] == "tool_call_chunk" else make.server_call
        return maker(call.get("id") or "", call.get("name") or "", args, early)

    def read_added(self, event: JSON) -> None:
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
            self._out.fill_in(item.blocks[FIRST], self._header(item))

    def read_done(self, event: JSON) -> None:
        native, label = get.obj(event, "item"), get.integer(event, "output_index")
        item = self._items.find(get.text(native, "type"), label, native, is_closing=True)
        if item and item.done and not self._items.with_id(native, item.kind):
            item = None  # Another item under the same index.
        item = item or self._add(native, label)
        if native.get("status") == "in_progress" and tools.is_free_text(native) and not item.done:
            # The terminal event decides whether it is whole.
            closing.settle(self._out, item.blocks[FIRST], self._fragments(native, item.fallback_id, cut=True)[FIRST])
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
                item.open(self._out, slot, fragment)
            elif block.extra("partial_image_index") is not None:
                self._out.replace(block, fragment)
            else:
                closing.settle(self._out, block, fragment)
        for slot in sorted(item.blocks):
            self._leave(item.blocks[slot], cut)
        item.close(native)

    def _leave(self, block: Block, cut: bool) -> None:
        if cut and block.finished and block in self._out.calls.for_client:
            self._out.calls.withdraw([block], "the provider reports it as incomplete")
        elif cut:
            self._out.abandon(block)
        else:
            self._out.finish(block)

    def _close_unlisted(self, item: Item, completed: bool) -> None:
        """An item that was never done and is not in the terminal list has only what its own events gave."""
        call = item.blocks.get(FIRST) if item.kind in tools.TOOLS else None
        if call is None:
            return
        tool = tools.tool_of(item.native)
        if not completed:
            self._out.abandon(call)
        elif not len(call.streamed):
            self._out.append(call, tools.arguments(item.native, tool))
        elif tool.streamed and exact_json.arguments_or_none(str(call.streamed)) is None:
            self._out.append(call, '"]}' if tool.streamed == "commands" else '"}')

    def _gather_logprobs(self, native: JSON) -> None:
        if native.get("type") == "message" and isinstance(native.get("content"), list):
            for part in get.objs(native, "content"):
                self._out.answer.collect_metadata("logprobs", get.listed(part, "logprobs"))

    def item_of(self, kind: str, event: JSON) -> Item:
        """The item of a delta or part event, whose opening event may be missing."""
        label, item_id = get.integer(event, "output_index"), get.text(event, "item_id")
        item = self._items.get(item_id)
        if item and item.kind == kind and item.label == label:  # As from every well-behaved server.
            return item
        named = {"type": kind, "id": item_id}
        item = self._items.find(kind, label, named, event["type"].endswith(".done")) or self._continued_call(named)
        if item is None:
            item = self._add(named, label)
            item.awaits_header = True
        return item

    def _continued_call(self, named: JSON) -> Item | None:
        """Some servers count the index up with every fragment of one call."""
        item = self._items.with_id(named, named["type"]) if named["id"] else self._items.last_of_kind(named["type"])
        if item and item.kind in tools.TOOLS and item.blocks[FIRST] is self._out.calls.continuable:
            return item
        return None

    def read_output(self, output: list[JSON], completed: bool) -> None:
        """The terminal list patches the items that were streamed and adds the others. It erases nothing."""
        matches = self._items.match(output)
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
                self._leave(self._out.open(next(spare), fragment), cut)
        for item in self._items.all:
            if not item.done:
                self._close_unlisted(item, completed)


def _is_cut(native: JSON, has_ended: bool, completed: bool) -> bool:
    """Whether the model did not finish this item. `has_ended` says that a done event or a later item shows its end."""
    status = native.get("status")
    if not status and tools.is_free_text(native) and not has_ended:
        status = "in_progress"  # A custom tool call need have no status.
    return status == "incomplete" or (status == "in_progress" and not completed)
