"""The rules by which fragments with one index add up to a block."""

from typing import Any

from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._data.get import EMPTY

APPENDED = frozenset({"text", "reasoning", "refusal", "args", "base64"})
FINISHED_CALL = {"tool_call_chunk": "tool_call", "server_tool_call_chunk": "server_tool_call"}
STREAMED_KEY = {
    "text": "text",
    "reasoning": "reasoning",
    "refusal": "refusal",
    **dict.fromkeys(FINISHED_CALL, "args"),
    **dict.fromkeys(("image", "audio", "video", "file"), "base64"),
}
WITHDRAWN = "withdrawn"  # In a call's extras: why it must not be run, whatever its arguments are.
MAX_LOOSE_PIECES = 16
_SEALED_SIZE = 1024
_SIGNATURE_KEYS = ("signature", "encrypted_content", "redacted_content")
_KEPT_WHEN_EMPTY = {"text", "refusal", "args", "value", "tool_call_id"}


def delta_fragment(index: int, kind: str, piece: str) -> JSON:
    """The fragment that only adds a piece to a block."""
    if kind == "tool_call_chunk":
        return {"type": kind, "id": None, "name": None, "args": piece, "index": index}
    return {"type": kind, STREAMED_KEY[kind]: piece, "index": index}


def is_signed(block: JSON) -> bool:
    extras = block.get("extras") or {}
    return any(extras.get(key) for key in _SIGNATURE_KEYS)


def is_blank(block: JSON) -> bool:
    """Whether a message leaves this block out."""
    if block["type"] == "text":
        return not (block.get("text") or block.get("annotations") or is_signed(block))
    return block["type"] == "reasoning" and not (block.get("reasoning") or block.get("id") or is_signed(block))


class Rope:
    """Text that grows in small pieces, at a cost in time and memory that is linear in its length."""

    __slots__ = ("_length", "_sealed", "loose")

    def __init__(self) -> None:
        self.loose: list[str] = []  # The short lane appends here itself, so the list is never swapped.
        self._sealed: list[str] = []
        self._length = 0

    def append(self, piece: str) -> None:
        self.loose.append(piece)
        if len(self.loose) > MAX_LOOSE_PIECES:
            self.seal()

    def seal(self) -> None:
        """Join the loose pieces, since a string's header weighs ten times as much as a token."""
        if self.loose:
            joined = "".join(self.loose)
            self.loose.clear()
            self._length += len(joined)
            if self._sealed and len(self._sealed[-1]) < _SEALED_SIZE:
                self._sealed[-1] += joined
            else:
                self._sealed.append(joined)

    def __len__(self) -> int:
        self.seal()
        return self._length

    def __str__(self) -> str:
        self.seal()
        self._sealed = ["".join(self._sealed)]
        return self._sealed[0]

    def since(self, offset: int) -> str:
        """The text from `offset` on, without touching what comes before it."""
        missing = len(self) - offset
        tail = []
        for piece in reversed(self._sealed):
            if missing <= 0:
                break
            tail.append(piece[-missing:])
            missing -= len(piece)
        return "".join(reversed(tail))


class Draft:
    """The sum so far of one block's fragments."""

    __slots__ = ("fields", "finished")

    def __init__(self) -> None:
        self.fields: JSON = {}
        self.finished = False

    def add(self, fragment: JSON) -> None:
        if fragment.get("replace"):
            self.fields = {}
        fields = self.fields
        for key, value in fragment.items():
            if value is None:
                fields.setdefault(key, None)
            elif key in APPENDED and isinstance(value, str):
                self.rope(key).append(value)
            elif key == "annotations":
                self._own(key, list).extend(value)
            elif key == "extras":
                self._own(key, dict).update(value)
            elif key != "replace" or not fields.get(key):
                fields[key] = value

    def _own(self, key: str, kind: type) -> Any:
        held = self.fields.get(key)
        if not isinstance(held, kind):
            held = self.fields[key] = kind()
        return held

    def rope(self, key: str) -> Rope:
        rope: Rope = self._own(key, Rope)
        return rope

    def fragment(self) -> JSON:
        """One fragment that says all that the fragments so far said."""
        fragment = dict(self.fields)
        for key, value in fragment.items():
            if isinstance(value, Rope):
                fragment[key] = str(value)
            elif value is not None and key in ("annotations", "extras"):
                fragment[key] = value.copy()
        return fragment

    def block(self) -> JSON:
        """The block as a message holds it."""
        return to_block(self.fragment(), self.finished)


def to_block(fragment: JSON, finished: bool = True) -> JSON:
    """The block that a whole fragment stands for."""
    block = {
        key: value
        for key, value in fragment.items()
        if key not in ("index", "replace") and value is not None and (value not in EMPTY or key in _KEPT_WHEN_EMPTY)
    }
    kind = block["type"]
    if kind in ("text", "refusal"):
        block.setdefault(kind, "")
    return _to_call(block, finished) if kind in FINISHED_CALL else block


def _to_call(block: JSON, finished: bool) -> JSON:
    text = block.get("args", "")
    call: JSON = {"type": FINISHED_CALL[block.pop("type")], "id": None, "name": None} | block
    if reason := call.get("extras", {}).get(WITHDRAWN):
        error = str(reason)
        # A stream and a body space the same arguments differently.
        if isinstance(text, str) and (args := exact_json.arguments_or_none(text or "{}")) is not None:
            text = exact_json.dumps(args)
    elif not finished:
        error = "the call was cut off before the model had finished it"
    elif not call["name"]:
        error = "the call has no name"
    else:
        try:
            if not isinstance(text, str):
                raise ValueError("a fragment's args must be JSON text")
            return call | {"args": exact_json.parse_arguments(text) if text.strip() else {}}
        except ValueError as reason:
            error = f"the arguments are not a valid JSON object: {reason}"
    return call | {"type": "invalid_tool_call", "args": text, "error": error}
