"""A request's history as a dialect reads it. `_requests/inbound.py` makes messages of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from blockfold._data import untrusted
from blockfold._data.exact_json import JSON
from blockfold._data.faults import BadData

SEAL_MARK = "__bf1"  # A seal starts with it. The digit is the seal's version.
_OWN_SEAL_MARK = f"{SEAL_MARK}n"  # For an answer that went out in its own dialect.
_OTHER_SEAL_MARK = f"{SEAL_MARK}x"
CARRIED = "blockfold"  # The field in which a block rides that the format's plain schema has no place for.


class InboundMessage(NamedTuple):
    place: str  # What to call it in an error.
    role: str
    content: str | list[Any]  # In the dialect's own spelling.
    call_id: str | None = None  # For a result. An empty one goes by `name`, and then by order.
    name: str = ""
    failed: bool = False
    seals: Sequence[str] = ()
    body: JSON | None = None  # An answer that has to be read as a response, in the place of `content`.


def seal_mark(is_native: bool) -> str:
    return _OWN_SEAL_MARK if is_native else _OTHER_SEAL_MARK


def unsealed(call_id: str, seals: list[str]) -> str:
    """The id alone. Its seal, if it has one, is added to `seals`."""
    own_id, mark, rest = call_id.partition(SEAL_MARK)
    if mark:
        seals.append(mark + rest)
    return own_id


def without_own_seal(call_id: str) -> str:
    """blockfold's reader keeps the fields that such a seal repeats, so it has no use for it."""
    return call_id.partition(_OWN_SEAL_MARK)[0]


def role_of(message: JSON, *roles: str) -> str:
    role: str = untrusted.required(message, "role", str).lower()
    if role not in roles:
        raise BadData(f"the role must be one of {', '.join(roles)}, not {role!r:.40}")
    return role


def content_of(message: JSON, key: str = "content") -> str | list[JSON]:
    content = message.get(key)
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise BadData(f"{key!r} must be a string or a list")
    return [part for _, part in untrusted.each(content, key)]
