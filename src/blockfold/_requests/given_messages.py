"""A request's messages as a program gives them: as `Message`s, strings or dicts."""

from collections.abc import Iterable, Mapping
from typing import Any

from blockfold._errors import InvalidDataError
from blockfold._messages.message import Message
from blockfold._requests.inbound import from_request

GivenMessages = str | Iterable[Message | str | Mapping[str, Any]]
_PLAIN_KEYS = frozenset({"role", "content", "tool_call_id"})


def messages_in(given: Any) -> tuple[Message, ...]:
    return tuple(map(_as_message, [given] if isinstance(given, (str, Mapping, Message)) else given))


def _as_message(given: object) -> Message:
    if isinstance(given, Message):
        return given
    if isinstance(given, str):
        return Message(given, "user")
    if not isinstance(given, Mapping):
        raise TypeError(f"expected a Message, a string or a dict with a role and content, not {type(given).__name__}")
    if "version" in given and "content_blocks" in given:
        return Message.from_dict(dict(given))
    if "role" not in given or not ("content" in given or "tool_calls" in given):
        raise InvalidDataError(
            f"a message that is a dict needs 'role' and 'content', and this one has {list(given)!r:.100}"
        )
    said = {key: value for key, value in given.items() if value is not None}
    if said["role"] == "assistant" and not _PLAIN_KEYS.issuperset(said):  # It has the chat API's calls or reasoning.
        answers = from_request({"messages": [said]}, "openai-chat")
        return answers[0] if answers else Message([])
    return Message(said.get("content", ""), said["role"], tool_call_id=said.get("tool_call_id"))
