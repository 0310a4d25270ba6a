"""A request's history as a dialect reads it. `_requests/inbound.py` makes messages of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from blockfold._errors import InvalidDataError
from blockfold._json import untrusted
from blockfold._json.exact_json import JSON


@dataclass(slots=True)
class InboundMessage:
    """One message of a client's request."""

    place: str  # What to call it in an error.
    role: str
    content: str | list[Any]  # In the dialect's own spelling.
    call_id: str | None = None  # For a result. An empty one goes by `name`, and then by order.
    name: str = ""  # Of the tool for a result, and else of the speaker.
    failed: bool = False
    seals: Sequence[str] = ()
    body: JSON | None = None  # An answer that has to be read as a response, in the place of `content`.
    is_standard: bool = False  # The content is standard blocks already, which need no reading.
    text_extras: JSON | None = None  # For the last text block of that answer.


def role_of(message: JSON, *roles: str) -> str:
    role: str = untrusted.required(message, "role", str).lower()
    if role not in roles:
        raise InvalidDataError(f"the role must be one of {', '.join(roles)}, not {role!r:.40}")
    return role


def content_of(message: JSON, key: str = "content") -> str | list[JSON]:
    content = message.get(key)
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise InvalidDataError(f"{key!r} must be a string or a list")
    return untrusted.objects(content, key)


def plain_call(call_id: object, name: object, args: object) -> JSON | None:
    """The standard block of a call that has these three and nothing else, or None if one of them needs any work.

    Most calls in a history are such, and reading them in their own spelling takes several times as long.
    """
    if type(call_id) is str and type(name) is str and type(args) is dict and call_id and name:
        return {"type": "tool_call", "id": call_id, "name": name, "args": args}
    return None
