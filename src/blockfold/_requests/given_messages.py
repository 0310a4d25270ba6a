"""A request's messages as a program gives them: as `Message`s, strings or dicts."""

from collections.abc import Iterable, Mapping
from typing import Any

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._errors import InvalidDataError
from blockfold._json import binary, get
from blockfold._messages.message import Message
from blockfold._requests.inbound import from_request

GivenMessages = str | Iterable[Message | str | Mapping[str, Any]]
_PLAIN_KEYS = frozenset({"role", "content", "tool_call_id"})
_READ_KEYS = _PLAIN_KEYS | {"name"}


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
    content, role = said.get("content", ""), said["role"]
    if role == "user" and said.get("images"):
        content = [*([content] if isinstance(content, str) else content), *map(_image, said.pop("images"))]
    unread = [key for key, value in said.items() if key not in _READ_KEYS and value not in get.EMPTY]
    warnings = [f"{key!r:.100} of a {role} message was dropped: it is no field of a message." for key in unread]
    if role != "tool" and said.get("name"):  # The speaker, as the chat API names one.
        return Message(content, role, dialect="openai-chat", metadata={"name": said["name"]}, warnings=warnings)
    return Message(content, role, tool_call_id=said.get("tool_call_id"), warnings=warnings)


def _image(data: object) -> Fragment:
    """One of the `images` of a message in Ollama's spelling."""
    base64 = binary.to_base64(data) if isinstance(data, bytes) else data
    if not isinstance(base64, str) or not binary.is_base64(base64):
        raise InvalidDataError("a message's 'images' are bytes or base64: read a file before you pass it")
    return make.media("image", base64=base64, mime_type=make.image_type(base64))
