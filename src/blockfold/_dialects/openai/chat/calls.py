"""Sorts tool-call entries into calls, although servers reuse, omit and change their indexes and ids.

The *current* call of an entry is the last one at its index, or the last one touched if it has no index.
"""

from itertools import dropwhile
from typing import Any

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.order import Order
from blockfold._chunks import ids, make
from blockfold._chunks.marks import without_own_seal
from blockfold._dialects.openai.chat import deltas
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_CUSTOM_OPENING = '{"input":"'
_CUSTOM_CLOSING = '"}'
_ENTRY_FIELDS = frozenset({"index", "id", "type", "function", "custom"})
_FUNCTION_FIELDS = frozenset({"name", "arguments", "parsed_arguments"})
_LONGEST_LIVE_NAME = 256  # Providers allow 64 or 128 characters.


class _Call:
    """One call, and what its entries have said of its id and name."""

    def __init__(self, block: Block, position: int, is_custom: bool) -> None:
        self.block = block
        self.position = position
        self.is_custom = is_custom  # A custom tool's input is free text.
        self.id = ""
        self.name = ""
        self.rest_of_name: list[str] = []
        self.chain: str | None = ""  # The last fragment, for as long as each has begun with the one before it.

    @property
    def has_whole_arguments(self) -> bool:
        return self.block.whole_arguments is not None

    def add_to_name(self, piece: str) -> None:
        """Some servers repeat the name so far, and others send it in pieces."""
        if not self.rest_of_name and piece.startswith(self.name):
            self.name = piece
        elif len(self.name) < _LONGEST_LIVE_NAME:
            self.name += piece
        else:  # Every fragment states the whole name, so a very long one waits for the call's end.
            self.rest_of_name.append(piece)


class CallSorter:
    """Decides for each entry whether it continues a call or opens one."""

    def __init__(self, out: Builder, first_index: int, shapes: deltas.Deltas) -> None:
        self._out = out
        self._shapes = shapes
        self._first_index = first_index
        self._order = Order()
        self._all: list[_Call] = []
        # Since the last call opened, or the last finish reason. They close in this order, which a set would lose.
        self._touched: dict[_Call, None] = {}
        self._last: _Call | None = None
        self._by_id: dict[str, _Call] = {}
        self._by_label: dict[int, _Call] = {}

    def __bool__(self) -> bool:
        return bool(self._all)

    def read(self, entry: JSON, whole: bool) -> None:
        """One entry of `tool_calls`. In a whole body, each is a call of its own."""
        function = get.obj(entry, "function")
        is_function = function.get("name") or function.get("arguments")
        custom = {} if is_function else get.non_empty(get.obj(entry, "custom"))
        if custom:
            name, piece = get.text(custom, "name"), exact_json.escape(get.text(custom, "input"))
        else:
            name, piece = get.text(function, "name"), make.arguments(function.get("arguments"))
        call_id = without_own_seal(get.text(entry, "id"))
        extras = _extras(entry, function)

        label, call = None, None
        if not whole:
            label = get.integer(entry, "index")
            call = self._find(label, call_id, name, piece)
        if call is None:
            if not (call_id or name or piece or extras):
                return
            call = self._start(label, is_custom=bool(custom))
            if label is not None:
                self._by_label[label] = call
        elif label is not None and call_id:
            self._by_label[label] = call
        self._last = call
        self._touched[call] = None
        if call_id or name or extras or not call.id:
            self._identify(call, call_id, name, extras)
        is_plain = not custom and call.chain is None and type(function.get("arguments")) is str
        if is_plain and self._always_continues(call, label, call_id, name):
            self._out.read_piece(function, self._shapes.shape(deltas.ARGUMENTS), call.block)
            return
        if piece and call.chain is not None:
            call.chain = piece if piece.startswith(call.chain) else None
        self._out.append(call.block, piece)

    def _always_continues(self, call: _Call, label: int | None, call_id: str, name: str) -> bool:
        """Whether an entry like this one continues the call, whatever its piece is."""
        if call_id:
            return call_id == call.id and name in ("", call.name)
        if name:
            return name == call.name and bool(call.id)
        return label is None or label in self._by_label

    def _find(self, label: int | None, call_id: str, name: str, piece: str) -> _Call | None:
        """The call that an entry continues, or None if it opens one."""
        is_new_label = label is not None and label not in self._by_label
        if call_id in self._by_id:
            # Some servers give all calls one id.
            return None if name and is_new_label else self._by_id[call_id]
        current = self._last if label is None else self._by_label.get(label)
        if current is None:
            # Some servers count the index up with every fragment of one call.
            is_bare = not call_id and not name
            if is_bare and self._last and self._last.name and not self._last.has_whole_arguments:
                return self._last
            return None
        opens = _new_id_opens_a_call(current, name) if call_id else _name_opens_a_call(current, name, piece)
        return None if opens else current

    def _start(self, label: int | None, is_custom: bool) -> _Call:
        # All headers may come first, some of them with `{}`, so only a call with real arguments is over here.
        self._close([call for call in self._touched if call.block.whole_arguments])
        earlier = self._last if label is None else self._by_label.get(label)
        if earlier and earlier.block.has_no_arguments:
            self._out.calls.displace(earlier.block)
        fragment = make.call(args=_CUSTOM_OPENING, extras={"block_type": "custom"}) if is_custom else make.call()
        block = self._out.open(self._first_index + self._order.place(label), fragment)
        call = _Call(block, len(self._all) + 1, is_custom)
        self._all.append(call)
        return call

    def _identify(self, call: _Call, call_id: str, name: str, extras: JSON) -> None:
        if name and not call.block.finished:
            call.add_to_name(name)
        if call_id and not call.id:
            call.id = call_id
            self._by_id[call_id] = call
        if call.block.finished:
            self._out.update(call.block, id=call.id, extras=extras)
        else:
            shown_id = call.id or ids.derived(self._out.answer.id, call.position, call.name)
            self._out.update(call.block, id=shown_id, name=call.name, extras=extras)

    def close_whole_calls(self) -> None:
        """A finish reason has come. Some relays send one with every chunk, so the other calls go on."""
        self._close([call for call in self._touched if call.has_whole_arguments])

    def _close(self, calls: list[_Call]) -> None:
        self._touched.clear()
        for call in calls:
            self._send_rest_of_name(call)
            self._out.finish(call.block)

    def _send_rest_of_name(self, call: _Call) -> None:
        if call.rest_of_name:
            call.name += "".join(call.rest_of_name)
            call.rest_of_name.clear()
            self._identify(call, "", "", {})

    def end(self, is_clean: bool) -> None:
        """The message ends. Get the calls that are still open ready for that."""
        for call in self._all:
            if call.block.finished:
                continue
            self._send_rest_of_name(call)
            if call.is_custom and is_clean:
                self._out.append(call.block, _CUSTOM_CLOSING)
            elif call.is_custom:
                self._out.abandon(call.block)
            elif is_clean and not call.has_whole_arguments:
                self._remove_repeats(call)

    def _remove_repeats(self, call: _Call) -> None:
        if meant := _without_repeats(str(call.block.streamed), call.chain):
            self._out.answer.warn("the server repeated part of a tool call's arguments, and the repeat was removed")
            self._out.rewrite(call.block, meant)


def _new_id_opens_a_call(current: _Call, name: str) -> bool:
    """Whether an unseen id means another call. Some servers give each fragment of one call a new id."""
    if name and current.id:
        return True  # A full header, after a call that had its own id.
    if name or current.id:
        return current.has_whole_arguments  # Half a sign counts only once the current call could be over.
    return False  # The current call's id has come late.


def _name_opens_a_call(current: _Call, name: str, piece: str) -> bool:
    """Whether an entry with no id means another call. Some servers repeat the name in every fragment."""
    if not name or not current.name or not current.has_whole_arguments:
        return False
    if name != current.name:
        return True
    # A server that sends no ids shows a second call of one tool only by opening new arguments.
    return piece.lstrip().startswith("{") and not current.id


def _extras(entry: JSON, function: JSON) -> JSON:
    if _ENTRY_FIELDS.issuperset(entry) and _FUNCTION_FIELDS.issuperset(function):
        return {}
    extras = get.non_empty(entry, _ENTRY_FIELDS)
    if signature := google_field(entry, "thought_signature"):
        extras["signature"] = signature
        if entry["extra_content"] == {"google": {"thought_signature": signature}}:
            del extras["extra_content"]
    return extras | get.non_empty(function, _FUNCTION_FIELDS)


def google_field(native: JSON, key: str) -> Any:
    """Gemini's compatible endpoint signs and flags calls and messages under `extra_content.google`."""
    extra = native.get("extra_content")
    google = extra.get("google") if isinstance(extra, dict) else None
    return google.get(key) if isinstance(google, dict) else None


def _without_repeats(text: str, chain: str | None) -> str | None:
    """Arguments that came after a `{}`, that were sent again whole, or that were sent cumulatively."""
    documents = exact_json.split_documents(text)
    values = [exact_json.arguments_or_none(document) for document in documents]
    if len(values) > 1 and values[-1] is not None:
        after_empty_ones = dropwhile(lambda value: value == {}, values)
        if all(value == values[-1] for value in after_empty_ones):
            return documents[-1]
    if chain and chain != text and exact_json.arguments_or_none(chain) is not None:
        return chain
    return None
