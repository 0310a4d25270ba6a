"""What was said in a session, in its order. Servers tell of it late and in pieces. It does no I/O."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, cast

from blockfold._chunks.rope import Rope
from blockfold._chunks.stored import Role
from blockfold._decode.response import Response
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message
from blockfold.blocks import UsageMetadata


@dataclass(eq=False, slots=True)
class _Entry:
    """One message of the conversation: a whole one, the user's spoken words so far, or an answer."""

    source: Message | Rope | Response
    metadata: JSON | None = None  # These two came after an answer's end.
    usage: UsageMetadata | None = None
    is_removed: bool = False

    def message(self) -> Message | None:
        """None for words that were never transcribed, and for a request that failed before its answer began."""
        if isinstance(self.source, Message):
            return self.source
        if isinstance(self.source, Rope):
            words = str(self.source).strip()
            return Message(words, "user") if words else None
        answer = self.source.message
        if self.metadata or self.usage:
            answer = answer.replace(metadata=answer.metadata | (self.metadata or {}), usage=answer.usage or self.usage)
        return answer if answer.dialect else None


class Conversation:
    """Keeps each message in its place. `_contracts/router.py` documents the methods that a router calls."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._by_key: dict[Hashable, _Entry] = {}

    @property
    def messages(self) -> list[Message]:
        return [message for entry in self._entries if not entry.is_removed and (message := entry.message())]

    def in_order(self) -> list[Message | Response]:
        """The conversation with each answer as its response, for a reader of a saved connection."""
        entries = (entry.source if isinstance(entry.source, Response) else entry.message() for entry in self._entries)
        return [entry for entry in entries if entry is not None]

    def add(self, source: Message | Rope | Response, key: Hashable = None) -> None:
        """Append an entry. From now on, its key means this one."""
        self._entries.append(_Entry(source))
        self._by_key[key] = self._entries[-1]

    def hear(self, key: Hashable, words: str = "", replaces: bool = False) -> None:
        if key not in self._by_key:
            self.add(Rope(), key)
        entry = self._by_key[key]
        if isinstance(entry.source, Rope):
            entry.source = Rope() if replaces else entry.source
            entry.source.append(exact_json.mend(words))

    def echo(self, key: Hashable, role: str, content: str | list[Any], call_id: str | None = None) -> None:
        message = Message(content, cast(Role, role), tool_call_id=call_id)
        entry = self._by_key.get(key) if key else None
        if entry is None:
            self.add(message, key)
        elif isinstance(entry.source, Message):
            entry.source = message

    def link(self, key: Hashable, answer_key: Hashable) -> None:
        answer, echoed = self._by_key[answer_key], self._by_key.get(key)
        if echoed is self._entries[-1] and isinstance(echoed.source, Message):  # The echo of its item came first.
            self._entries.pop()
        self._by_key[key] = answer

    def amend(self, key: Hashable, metadata: JSON, usage: UsageMetadata | None = None) -> None:
        if entry := self._by_key.get(key):
            entry.metadata = (entry.metadata or {}) | metadata
            entry.usage = entry.usage or usage

    def remove(self, key: Hashable) -> None:
        if entry := self._by_key.get(key):
            entry.is_removed = True

    def move_before(self, key: Hashable, other: Hashable) -> None:
        moved = self._entries.pop(self._position_of(key))
        self._entries.insert(self._position_of(other), moved)
        del self._by_key[key]

    def is_prompted(self, key: Hashable) -> bool:
        position = self._position_of(key)
        return position > 0 and not isinstance(self._entries[position - 1].source, Response)

    def _position_of(self, key: Hashable) -> int:
        """It is near the end, so the search starts there."""
        wanted = self._by_key[key]
        return next(at for at in reversed(range(len(self._entries))) if self._entries[at] is wanted)
