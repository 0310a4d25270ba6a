"""What a dialect's folder offers for a session: a router, which says to which response each frame belongs."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from typing import Any, ClassVar, Protocol

from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

UNKNOWN = object()
_PLAIN_VALUE = re.compile(rb': ?"([ !#-\[\]-~]*+)"').match  # A string of ASCII with no escapes.
_STARTS_AS_DELTA = re.compile(rb'\{"type": ?"response\.[a-z_]++\.delta"').match


class Responses(Protocol):
    """The responses of one connection, as a router sees them. A key of the router's choosing names each open one."""

    @property
    def open_keys(self) -> Collection[Hashable]:
        """The keys of the responses that have begun and not ended, oldest first."""

    def begin(self, key: Hashable, lane: str | None = None) -> None:
        """A response begins. One that is still open under this key was cut off."""

    def deliver(self, key: Hashable, frame: bytes) -> None:
        """Give an open response its next frame."""

    def end(self, key: Hashable) -> None:
        """An open response has had its last frame."""

    def report(self, frame: bytes, event: JSON) -> None:
        """An error of the connection. It fails the responses that are awaited, or else goes to the application."""

    def notify(self, event: JSON) -> None:
        """Give the application a frame that belongs to no response."""


class Conversation(Protocol):
    """What was said on one connection. Each entry has a key, and keeps the place at which that key first came."""

    def hear(self, key: Hashable, words: str = "", replaces: bool = False) -> None:
        """Add to the user's spoken words, or replace them."""

    def echo(self, key: Hashable, role: str, content: str | list[Any], call_id: str | None = None) -> None:
        """A message or a result that the client has sent, and the server has confirmed."""

    def link(self, key: Hashable, answer_key: Hashable) -> None:
        """Let another key stand for an answer too. An answer's own key is that of its response."""

    def amend(self, key: Hashable, metadata: JSON, usage: UsageMetadata | None = None) -> None:
        """Add to an answer what the server has said of it after its end."""

    def remove(self, key: Hashable) -> None:
        """Leave an entry out of the conversation."""

    def move_before(self, key: Hashable, other: Hashable) -> None:
        """Put the user's words directly before the answer to them."""

    def is_prompted(self, key: Hashable) -> bool:
        """Whether a message of the user's, or a result, stands directly before this answer."""


class Router(ABC):
    """Sorts the frames of one connection. It does no I/O."""

    # The field that names a frame's response or lane, in its quotes. A router with none has its own `key_of_delta`.
    key_field: ClassVar[bytes] = b""

    def __init__(self, responses: Responses, conversation: Conversation) -> None:
        self.responses = responses
        self.conversation = conversation
        # The last plain delta's first bytes, what followed its key field up to the value's end, and its key.
        self._last_delta: tuple[bytes, bytes, Hashable] = b"", b"", UNKNOWN

    @staticmethod
    @abstractmethod
    def is_frame(event: JSON) -> bool:
        """Whether this can only be a frame of this dialect."""

    @abstractmethod
    def route(self, frame: bytes, event: JSON) -> None:
        """Pass on one frame. `event` is the same frame, parsed."""

    def key_of_delta(self, frame: bytes) -> Hashable:
        """The key that a plain delta names, found without parsing it, or `UNKNOWN` for a frame that needs `route`."""
        # The hot path. A field's name in quotes cannot stand inside a string, where those would be escaped.
        start, value, key = self._last_delta
        _, has_field, rest = frame.partition(self.key_field)
        if start and frame[: len(start)] == start and (rest[: len(value)] == value if value else not has_field):
            return key
        if not (opening := _STARTS_AS_DELTA(frame)):
            return UNKNOWN
        if not has_field:
            self._last_delta = opening[0], b"", None
            return None
        if not (found := _PLAIN_VALUE(rest)):
            return UNKNOWN
        key = found[1].decode()
        self._last_delta = opening[0], found[0], key
        return key

    def owners_of_damaged(self, frame: bytes) -> list[Hashable]:
        """The open responses that a frame which is no JSON may belong to: the one that it still names, or else all."""
        named = self.key_field and re.search(rb'%s: ?"([^"\\]*)"' % self.key_field, frame)
        if not named:
            return list(self.responses.open_keys)
        key = named[1].decode(errors="replace")
        return [key] if key in self.responses.open_keys else []

    def is_last(self, frame: bytes) -> bool:
        """Whether a frame that is no JSON still shows that it was the last of its response."""
        return False
