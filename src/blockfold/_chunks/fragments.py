"""The rules by which fragments with one index add up to a block."""

from collections.abc import Mapping
from typing import Any, cast

from blockfold._chunks.fragment_types import Fragment, StreamedKey
from blockfold._chunks.rope import Rope
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

APPENDED = frozenset({"text", "reasoning", "refusal", "args", "base64"})
_COLLECTED = frozenset({"annotations", "extras"})
_GROWING = APPENDED | _COLLECTED
_SPECIAL_KEYS = _GROWING | {"replace"}  # Of any other key, the later value wins.
PROSE_TYPES = ("text", "reasoning", "refusal")
MEDIA_TYPES = ("image", "audio", "video", "file", "text-plain")
CLIENT_CALLS = ("tool_call", "invalid_tool_call", "tool_call_chunk")  # In any state.
FINISHED_CALL = {"tool_call_chunk": "tool_call", "server_tool_call_chunk": "server_tool_call"}
# The key that grows while a block of this type streams.
STREAMED_KEY: dict[str, StreamedKey] = {
    "text": "text",
    "reasoning": "reasoning",
    "refusal": "refusal",
    "tool_call_chunk": "args",
    "server_tool_call_chunk": "args",
    "image": "base64",
    "audio": "base64",
    "video": "base64",
    "file": "base64",
}
WITHDRAWN = "withdrawn"  # In a call's extras: why it must not be run, whatever its arguments are.
SIGNATURE_KEYS = ("signature", "encrypted_content", "redacted_content")
CUT_OFF = "the call was cut off before the model had finished it"
_UNFINISHED = "the end of the call has not arrived"
_NOT_JSON = "the arguments are not a valid JSON object"
_PLAIN_TEXT_KEYS = frozenset({"type", "text", "index", "extras"})
_PLAIN_CALL_KEYS = frozenset({"type", "id", "name", "args", "index", "extras"})
_KEPT_WHEN_EMPTY = {"text", "refusal", "args", "value", "tool_call_id"}


def as_fragment(block: Mapping[str, Any]) -> Fragment:
    """Type a mapping as a `Fragment`, with no check and no copy."""
    return block  # type: ignore[return-value]


def trimmed(fragment: Fragment) -> Fragment:
    """A copy of a fragment without the keys that are null or empty."""
    return get.non_empty(fragment)  # type: ignore[return-value]


def without(fragment: Fragment, *keys: str) -> Fragment:
    return cast(Fragment, {key: value for key, value in fragment.items() if key not in keys})


def extras_of(block: Fragment) -> JSON:
    return block.get("extras") or {}


def streamed_text(block: Fragment) -> str:
    """A fragment's text, reasoning, refusal, arguments or base64, whichever its type has."""
    key = STREAMED_KEY.get(block["type"])
    text: str = (key and block.get(key)) or ""
    return text


def with_text(block: Fragment, text: str) -> Fragment:
    """A copy of a fragment with `text` as its text, reasoning, refusal, arguments or base64."""
    return cast(Fragment, {**block, STREAMED_KEY[block["type"]]: text})


def delta_fragment(index: int, kind: str, piece: str) -> Fragment:
    """The fragment that only adds a piece to a block."""
    if kind == "text":
        return {"type": kind, "text": piece, "index": index}
    if kind == "tool_call_chunk":  # LangChain's type requires these keys.
        return {"type": kind, "id": None, "name": None, "args": piece, "index": index}
    return cast(Fragment, {"type": kind, STREAMED_KEY[kind]: piece, "index": index})


def is_signed(block: Fragment) -> bool:
    extras = block.get("extras")
    return extras is not None and any(extras.get(key) for key in SIGNATURE_KEYS)


def is_malformed(block: Fragment) -> bool:
    """Whether this is a call that the model finished with bad JSON. Other invalid calls were cut off or taken back."""
    return block["type"] == "invalid_tool_call" and (block.get("error") or "").startswith(_NOT_JSON)


def is_plain(block: Any) -> bool:
    """Whether this is a standard text with nothing else, or a standard call with an id and at most some extras.

    Most blocks of a history are such. They need no reading, and any provider takes them.
    """
    if type(block) is not dict:
        return False
    kind = block.get("type")
    if kind == "text":
        text = block.get("text")
        return len(block) == 2 and type(text) is str and text != ""
    if kind != "tool_call" or type(block.get("args")) is not dict:
        return False
    call_id, name, extras = block.get("id"), block.get("name"), block.get("extras")
    if not (type(call_id) is type(name) is str and call_id and name):
        return False
    return len(block) == 4 or (len(block) == 5 and type(extras) is dict and bool(extras))


def is_blank(block: Fragment) -> bool:
    """Whether a message leaves this block out."""
    if block["type"] == "text":
        return not (block.get("text") or block.get("annotations") or is_signed(block))
    if block["type"] == "reasoning":
        return not (block.get("reasoning") or block.get("id") or is_signed(block))
    return False


class Draft:
    """The sum so far of one block's fragments.

    `fields` has every key. Those that are appended to hold their place there, and have their text in `ropes`.
    """

    __slots__ = ("fields", "finished", "ropes")

    def __init__(self) -> None:
        self.fields: Fragment = {}
        self.ropes: dict[str, Rope] = {}
        self.finished = False

    def add(self, fragment: Fragment) -> None:
        """Add the block's next fragment, which is left as it is."""
        if not self.fields or fragment.get("replace"):
            self._begin(fragment)
            return
        fields: JSON = self.fields  # type: ignore[assignment]
        for key, value in fragment.items():
            if key not in _SPECIAL_KEYS and value is not None:
                fields[key] = value
            elif value is None:
                fields.setdefault(key, None)
            elif key in APPENDED and isinstance(value, str):
                self.rope(key).append(value)
            elif key in _COLLECTED:
                self._collect(fields, key, value)
            elif key != "replace" or not fields.get(key):  # Once set, that mark stays in a sum.
                fields[key] = value
                if key in APPENDED:  # A finished call's arguments, which are no text.
                    self.ropes.pop(key, None)

    def _begin(self, fragment: Fragment) -> None:
        """Take a fragment as all that the block holds."""
        fields: JSON = fragment.copy()  # type: ignore[assignment]
        self.fields, self.ropes = fields, {}  # type: ignore[assignment]
        for key in _GROWING.intersection(fragment):
            value = fields[key]
            if key in APPENDED and isinstance(value, str):
                self.ropes[key] = Rope(value)
                fields[key] = ""
            elif key in _COLLECTED and value is not None:
                fields[key] = None
                self._collect(fields, key, value)

    @staticmethod
    def _collect(fields: JSON, key: str, value: Any) -> None:
        """Add annotations or extras to a list or dict of the draft's own, so that no fragment is ever changed."""
        if fields.get(key) is None:
            fields[key] = list(value) if key == "annotations" else dict(value)
        elif key == "annotations":
            fields[key].extend(value)
        else:
            fields[key].update(value)

    def rope(self, key: str) -> Rope:
        """The growing text of this key, which is made if there is none."""
        rope = self.ropes.get(key)
        if rope is None:
            rope = self.ropes[key] = Rope()
            self.fields[key] = ""  # type: ignore[literal-required]
        return rope

    def fragment(self) -> Fragment:
        """One fragment that says all that the fragments so far said."""
        fragment = self.fields.copy()
        for key, rope in self.ropes.items():
            fragment[key] = str(rope)  # type: ignore[literal-required]
        if fragment.get("annotations") is not None:
            fragment["annotations"] = fragment["annotations"].copy()
        if fragment.get("extras") is not None:
            fragment["extras"] = fragment["extras"].copy()
        return fragment

    def block(self, may_go_on: bool = False) -> Fragment:
        """The block as a message holds it. `may_go_on` says that the answer has shown no end yet."""
        fields = self.fields
        if "text" in self.ropes and fields.get("type") == "text" and _PLAIN_TEXT_KEYS.issuperset(fields):
            block: Fragment = {"type": "text", "text": str(self.ropes["text"])}  # By far the most common block.
            if extras := fields.get("extras"):
                block["extras"] = extras.copy()
            return block
        if self.finished and _PLAIN_CALL_KEYS.issuperset(fields) and (call := self._plain_call()):
            return call
        return to_block(self.fragment(), self.finished, may_go_on)

    def _plain_call(self) -> Fragment | None:
        """The block for a client's call, or None if it may be invalid, which `to_block` decides."""
        fields = self.fields
        call_id, name, extras = fields.get("id"), fields.get("name"), fields.get("extras")
        if fields["type"] != "tool_call_chunk" or not (call_id and name and "args" in self.ropes):
            return None
        if (extras and WITHDRAWN in extras) or (args := self.take_arguments()) is None:
            return None
        call: Fragment = {"type": "tool_call", "id": call_id, "name": name, "args": args}
        if extras:
            call["extras"] = extras.copy()
        return call

    def take_arguments(self) -> JSON | None:
        """A call's arguments as an object that nothing else holds, or None if they are no JSON object."""
        return exact_json.arguments_or_none(str(self.ropes["args"]))


def to_block(fragment: Fragment, finished: bool = True, may_go_on: bool = False) -> Fragment:
    """The block that a whole fragment stands for."""
    block = fragment.copy()
    block.pop("index", None)
    block.pop("replace", None)
    if not all(block.values()):
        block = as_fragment({key: value for key, value in block.items() if value or _is_kept(key, value)})
    kind = block["type"]
    if kind == "text":
        block.setdefault("text", "")
    elif kind == "refusal":
        block.setdefault("refusal", "")
    elif kind in FINISHED_CALL:
        return _to_call(block, finished, may_go_on)
    return block


def _is_kept(key: str, value: object) -> bool:
    """Whether a block keeps a value that is false. Zero says something, and some keys are required."""
    return value is not None and (key in _KEPT_WHEN_EMPTY or value not in get.EMPTY)


def _to_call(block: Fragment, finished: bool, may_go_on: bool) -> Fragment:
    """The block for a call's fragment: a call with parsed arguments, or an invalid one that says why."""
    call: Fragment = {"type": "", "id": None, "name": None, **block}
    text = call.get("args", "")
    if reason := extras_of(call).get(WITHDRAWN):
        return _invalid(call, _respaced(text), str(reason))
    if not finished:
        return _invalid(call, text, _UNFINISHED if may_go_on else CUT_OFF)
    if not call["name"]:
        return _invalid(call, text, "the call has no name")
    try:
        if not isinstance(text, str):
            raise ValueError("a fragment's args must be JSON text")
        call["args"] = exact_json.parse_arguments(text if text.strip() else "{}")
    except ValueError as error:
        return _invalid(call, text, f"{_NOT_JSON}: {error}")
    call["type"] = FINISHED_CALL[block["type"]]
    return call


def _invalid(call: Fragment, text: object, error: str) -> Fragment:
    return call | {"type": "invalid_tool_call", "args": text, "error": error}


def _respaced(text: object) -> object:
    """Arguments in one standard spacing, if they parse. A stream and a body must give the same block."""
    if isinstance(text, str) and (args := exact_json.arguments_or_none(text or "{}")) is not None:
        return exact_json.dumps(args)
    return text
