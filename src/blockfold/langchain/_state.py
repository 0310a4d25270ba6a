"""Finds the messages in a graph's state or a node's output, and tells the new ones from the history."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass

from langchain_core import messages as lc

_MESSAGE_TYPES = ("ai", "AIMessageChunk", "tool", "human", "system", "remove")


def as_message(value: object) -> lc.BaseMessage | None:
    """The value as a LangChain message, or None if it is none. A remote graph streams each message as a dict."""
    if isinstance(value, dict) and "content" in value and value.get("type") in _MESSAGE_TYPES:
        return lc.messages_from_dict([{"type": value["type"], "data": value}])[0]
    return value if isinstance(value, lc.BaseMessage) else None


def messages_in(state: object) -> Iterator[lc.BaseMessage]:
    """The messages where LangGraph's mode "messages" looks for them: in a field, a field's list, or a `Command`."""
    for item in _as_list(state):
        if isinstance(item, lc.BaseMessage):
            yield item
        elif type(item).__name__ == "Command":  # By name, since LangGraph need not be installed.
            yield from messages_in(getattr(item, "update", None))
        else:
            for value in _field_values(item):
                yield from (each for each in _as_list(value) if isinstance(each, lc.BaseMessage))


def _as_list(value: object) -> Iterable[object]:
    return value if isinstance(value, (list, tuple)) else [value]


def _field_values(state: object) -> Iterable[object]:
    """The fields of a dict, a dataclass or a Pydantic model. They are copied, since a node may be changing them."""
    if isinstance(state, dict):
        return list(state.values())
    if is_dataclass(state):
        return [getattr(state, field.name, None) for field in fields(state)]
    return [getattr(state, name, None) for name in getattr(type(state), "model_fields", ())]


class SeenMessages:
    """The messages that were in the history or have gone out. A subgraph returns all of them again."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._unnamed: dict[int, lc.BaseMessage] = {}  # By identity, since LangGraph may give them an id later.

    def add(self, state: object) -> list[lc.BaseMessage]:
        """Note each message of a state or an output, and return those that are new."""
        new = []
        for message in messages_in(state):
            if message.id not in self._ids and id(message) not in self._unnamed:
                new.append(message)
            if message.id:
                self._ids.add(message.id)
            else:
                self._unnamed[id(message)] = message
        return new
