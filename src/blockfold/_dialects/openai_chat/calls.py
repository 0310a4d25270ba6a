"""Sorts tool-call entries into calls, although servers reuse, omit and change their indexes and ids."""

from itertools import dropwhile
from typing import Any

from blockfold import _get, _json
from blockfold._dialects._common import make
from blockfold._dialects._common.order import Order
from blockfold._dialects._common.writer import Block, Writer
from blockfold._json import JSON
from blockfold._wire.json_values import Braces

_CUSTOM_OPENING = '{"input":"'


def _take_arguments(event: Any) -> Any:
    event["obfuscation"] = None
    return event["choices"][0]["delta"]["tool_calls"][0]["function"].pop("arguments")


class _Call:
    def __init__(self, block: Block, position: int, is_custom: bool) -> None:
        self.block = block
        self.position = position
        self.is_custom = is_custom  # A custom tool's input is free text.
        self.id = ""
        self.name = ""
        self.chain: str | None = ""  # The last fragment, for as long as each has begun with the one before it.
        self._braces = Braces()
        self._scanned = 0
        self._arguments: JSON | None = None
        self._first_object_ended = False

    @property
    def arguments(self) -> JSON | None:
        """The arguments if they are a whole object by now. Only new text is read, and they are parsed once."""
        new = self.block.streamed.since(self._scanned)
        self._scanned += len(new)
        if self._first_object_ended:
            self._arguments = None if new.strip() else self._arguments
        elif self._braces.find_end(self._braces.mask(new.encode()), 0):
            self._first_object_ended = True
            self._arguments = _json.arguments_or_none(str(self.block.streamed))
        return self._arguments


class Calls:
    def __init__(self, out: Writer, first_index: int) -> None:
        self._out = out
        self._first_index = first_index
        self._order = Order()
        self._count = 0
        self._open: list[_Call] = []
        self._touched: dict[_Call, None] = {}  # Since the last call opened.
        self._last: _Call | None = None
        self._by_id: dict[str, _Call] = {}
        self._by_label: dict[int, _Call] = {}

    def read(self, entry: JSON, whole: bool) -> None:
        function = _get.obj(entry, "function")
        custom = {} if function.get("name") or function.get("arguments") else _get.rest(_get.obj(entry, "custom"))
        label = None if whole else _get.integer(entry, "index")
        call_id, name = _get.text(entry, "id"), _get.text(custom or function, "name")
        piece = _json.escape(_get.text(custom, "input")) if custom else make.arguments(function.get("arguments"))
        extras = _extras(entry) | _get.rest(function, ("name", "arguments", "parsed_arguments"))

        call = None if whole else self._find(label, call_id, name, piece)
        if call is None:
            if not (call_id or name or piece or extras):
                return
            call = self._start(label, bool(custom))
        self._last = call
        self._touched[call] = None
        if label is not None:
            self._by_label[label] = call
        self._identify(call, call_id, name)
        self._out.update(call.block, extras=extras)
        if piece and call.chain is not None:
            call.chain = piece if piece.startswith(call.chain) else None
        # An entry like this one must not be able to start another call, whatever its piece is.
        is_sure = call_id == call.id if call_id else not name or (name == call.name and bool(call.id))
        self._out.append(call.block, piece, _take_arguments if is_sure and call.chain is None else None)

    def _find(self, label: int | None, call_id: str, name: str, piece: str) -> _Call | None:
        """The call that an entry continues, or None if it opens one."""
        if call_id in self._by_id:
            return None if name and label is not None and label not in self._by_label else self._by_id[call_id]
        current = self._last if label is None else self._by_label.get(label)
        if current is None:
            return None
        if call_id:
            signs = bool(name) + bool(current.id)
            return None if signs == 2 or (signs == 1 and current.arguments is not None) else current
        opens = name != current.name or (piece.lstrip().startswith("{") and not current.id)
        return None if name and current.name and opens and current.arguments is not None else current

    def _start(self, label: int | None, is_custom: bool) -> _Call:
        for earlier in self._touched:
            if earlier.name and earlier.arguments:
                self._out.finish(earlier.block)
        self._touched.clear()
        fragment = make.call(args=_CUSTOM_OPENING, extras={"block_type": "custom"}) if is_custom else make.call()
        self._count += 1
        call = _Call(self._out.open(self._first_index + self._order.place(label), fragment), self._count, is_custom)
        self._open.append(call)
        return call

    def _identify(self, call: _Call, call_id: str, name: str) -> None:
        if name and not call.block.finished:
            call.name = name if name.startswith(call.name) else call.name + name
        if call_id and not call.id:
            call.id = call_id
            self._by_id[call_id] = call
        shown_id = call.id or make.derived_id(self._out.fold.fields.get("id"), call.position, call.name)
        self._out.update(call.block, id=shown_id, name=call.name)

    def finish(self, clean: bool) -> None:
        calls, self._open = self._open, []
        self._touched.clear()
        for call in calls:
            if call.block.finished:
                continue
            text = str(call.block.streamed)
            if not clean and (call.is_custom or not text.strip()):
                self._out.abandon(call.block)
                continue
            if call.is_custom:
                self._out.append(call.block, '"}')
            elif clean and _json.arguments_or_none(text) is None and (meant := _without_repeats(text, call.chain)):
                self._out.warn("the server repeated part of a tool call's arguments, and the repeat was removed")
                self._out.rewrite(call.block, meant)
            self._out.finish(call.block)


def _extras(entry: JSON) -> JSON:
    extras = _get.rest(entry, ("index", "id", "type", "function", "custom"))
    if signature := google_signature(entry):
        extras["signature"] = signature
        if entry["extra_content"] == {"google": {"thought_signature": signature}}:
            del extras["extra_content"]
    return extras


def google_signature(native: JSON) -> str:
    """Gemini's compatible endpoint signs calls and messages under `extra_content`."""
    return _get.text(_get.obj(_get.obj(native, "extra_content"), "google"), "thought_signature")


def _without_repeats(text: str, chain: str | None) -> str | None:
    """Arguments that came after a `{}`, that were sent again whole, or that were sent cumulatively."""
    documents = _json.split_documents(text)
    values = [_json.arguments_or_none(document) for document in documents]
    if (
        len(values) > 1
        and values[-1] is not None
        and all(v == values[-1] for v in dropwhile(lambda v: v == {}, values))
    ):
        return documents[-1]
    return chain if chain and chain != text and _json.arguments_or_none(chain) is not None else None
