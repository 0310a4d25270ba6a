"""A block while a dialect writes it: its sum so far, and what is held back from it."""

from typing import Any

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import FINISHED_CALL, STREAMED_KEY, Draft, as_fragment, delta_fragment, extras_of
from blockfold._chunks.rope import Rope
from blockfold._json import exact_json, get
from blockfold._json.braces import Braces
from blockfold._json.exact_json import JSON


class Block(Draft):
    """A dialect's handle on one block. All changes to it go through `Builder`."""

    __slots__ = (
        "_arguments",
        "half",
        "has_deltas",
        "index",
        "is_call",
        "key",
        "kind",
        "place",
        "signature",
        "spare_bytes",
    )

    def __init__(self, index: int, kind: str) -> None:
        super().__init__()
        self.index = index
        self.become(kind)
        self.has_deltas = False
        self.half = ""  # A high surrogate that waits for the rest of its emoji.
        self.spare_bytes = b""  # Media bytes that wait for a whole group of three.
        self.signature: list[str] | None = None  # The pieces of a signature that waits for the block's end.
        self._arguments: _Arguments | None = None

    def become(self, kind: str) -> None:
        """Set the block's type, and the attributes that follow from it."""
        self.kind = kind
        self.key = STREAMED_KEY.get(kind, "")  # The one that grows.
        self.place = self.index, kind
        self.is_call = kind in FINISHED_CALL

    @property
    def streamed(self) -> Rope:
        """The text, reasoning, arguments or base64 so far."""
        rope = self.ropes.get(self.key)
        return Rope() if rope is None else rope

    @property
    def whole_arguments(self) -> JSON | None:
        """A call's arguments, if they are a whole object by now."""
        return self._followed_arguments().value

    @property
    def has_no_arguments(self) -> bool:
        return self._followed_arguments().is_blank

    @property
    def is_mid_object(self) -> bool:
        """Whether the arguments have opened an object and not closed it."""
        return self._followed_arguments().braces.depth > 0

    def take_arguments(self) -> JSON | None:
        """A call's arguments, for the caller to keep. Any that `whole_arguments` has parsed are handed over."""
        if self._arguments is None:
            return super().take_arguments()
        arguments, self._arguments = self.whole_arguments, None
        return arguments

    def drop_parsed_arguments(self) -> None:
        """Free a finished call's parsed arguments, which weigh as much as their text and are seldom asked for."""
        self._arguments = None

    def _followed_arguments(self) -> "_Arguments":
        """The scanner of a call's arguments, brought up to date with the text so far."""
        text = self.streamed
        if self._arguments is None or self._arguments.text is not text:  # A `replace` starts the text anew.
            self._arguments = _Arguments(text)
        self._arguments.catch_up()
        return self._arguments

    def extra(self, key: str) -> Any:
        return extras_of(self.fields).get(key)

    def blank(self) -> Fragment:
        """A fragment for this block that says nothing but what its type requires."""
        if self.kind in ("text", "refusal", "tool_call_chunk"):
            return delta_fragment(self.index, self.kind, "")
        return as_fragment(get.only(self.fields, "type", "index", "tool_call_id", "status"))


class _Arguments:
    """Tells whether growing JSON text is a whole object. However often it is asked, it reads each character once."""

    __slots__ = ("_first_object_has_ended", "_read", "braces", "is_blank", "text", "value")

    def __init__(self, text: Rope) -> None:
        self.text = text
        self.is_blank = True
        self.value: JSON | None = None
        self._read = 0
        self.braces = Braces()
        self._first_object_has_ended = False

    def catch_up(self) -> None:
        """Scan the text that has come since the last call, and update `value` and `is_blank`."""
        new = self.text.since(self._read)
        self._read += len(new)
        if not new or (new.isspace() and self.value is not None):
            return
        is_first_text, self.is_blank = self.is_blank, self.is_blank and new.isspace()
        if is_first_text and new.endswith("}") and (value := exact_json.arguments_or_none(new)) is not None:
            self.value, self._first_object_has_ended = value, True  # Mostly it is asked once, when the call is whole.
        elif self._first_object_has_ended:
            self.value = None  # Something follows the object.
        elif self.braces.find_end(self.braces.mask(new.encode()), 0):
            self._first_object_has_ended = True
            self.value = exact_json.arguments_or_none(str(self.text))
