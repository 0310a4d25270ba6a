"""The stored format: what `to_dict()` and the Redis log write. docs/compatibility.md describes each version.

The TypedDicts are both what the code is checked against and what a record is checked against when it is opened.
"""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, Required, TypedDict

from blockfold._chunks import shapes
from blockfold._errors import InvalidDataError
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

FORMAT_VERSION = 4

Id = str | int | None  # An application may use its database's key.
Role = Literal["system", "developer", "user", "assistant", "tool"]


class ChunkRecord(TypedDict, total=False):
    """A chunk, without its empty fields."""

    content_blocks: Required[list[JSON]]
    finished: list[JSON]
    id: Id
    model: str | None
    dialect: str | None
    usage: UsageMetadata | None
    finish_reason: str | None
    complete: bool
    metadata: JSON
    warnings: list[str]
    step: int  # From version 2.
    paused: bool  # From version 4.


class MessageRecord(TypedDict, total=False):
    """A message, with all its fields."""

    role: Required[Role]
    tool_call_id: Required[Id]
    is_error: Required[bool]
    id: Required[Id]
    model: Required[str | None]
    dialect: Required[str | None]
    usage: Required[UsageMetadata | None]
    finish_reason: Required[str | None]
    complete: Required[bool]
    metadata: Required[JSON]
    warnings: Required[list[str]]
    content_blocks: Required[list[JSON]]
    content: str | list[Any]  # Only where it differs from the blocks.
    spelling: str  # The dialect whose spelling the content is in.
    paused: bool  # From version 4, and only if it is true.


class DataRecord(TypedDict):
    """From version 2."""

    name: str
    value: Any
    id: str | None
    transient: NotRequired[bool]  # From version 4, and only if it is true.


class DiscardRecord(TypedDict):
    """From version 3."""

    step: int | None


class EndRecord(TypedDict, total=False):
    """The last entry of a Redis log."""

    error: Required[str | None]  # The name of its class.
    message: str
    retryable: bool
    code: Any
    status: Any
    retry_after: Any
    body: Any
    request_id: str  # From version 2.
    stopped: bool  # From version 2, for a run.
    kind: str  # From version 4, where the message and the body no longer show it.


def store(kind: str, record: Mapping[str, object], shape: Any, version: int = 1) -> JSON:
    """A record as plain JSON data with its type and version. Raises if it does not fit the TypedDict `shape`.

    `version` is the lowest that can hold the record, so that workers on an older release can read the most.
    """
    stored: JSON = exact_json.plain({"version": version, "type": kind, **record})
    for key in record:
        if not shapes.fits(stored[key], shape.__annotations__[key]):
            raise InvalidDataError(f"this {kind} would not open again, because its {key!r} has the wrong type")
    return stored


def damaged(kind: str, reason: str) -> InvalidDataError:
    return InvalidDataError(f"this is not a stored {kind}, or it is damaged: {reason}")


def opened(data: object, kind: str, shape: Any) -> Any:
    """A copy of the record that `store` was given, checked against its TypedDict."""
    if not isinstance(data, dict):
        raise damaged(kind, f"expected the dict that to_dict() gave, not {type(data).__name__}")
    _check_label(data, kind)
    try:
        record = exact_json.plain({key: value for key, value in data.items() if key not in ("version", "type")})
    except (TypeError, ValueError) as error:
        raise damaged(kind, str(error)) from None
    if missing := shape.__required_keys__ - record.keys():
        raise damaged(kind, f"{min(missing)!r} is missing")
    for key, value in record.items():
        if key not in shape.__annotations__:
            raise damaged(kind, f"{key!r} is not a field of it")
        if not shapes.fits(value, shape.__annotations__[key]):
            raise damaged(kind, f"{key!r} has the wrong type")
    return record


def _check_label(data: JSON, kind: str) -> None:
    """Raise unless a stored record has a known format version and is of this kind."""
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise damaged(kind, "it has no format version")
    if version > FORMAT_VERSION:
        raise InvalidDataError(
            f"this {kind} has format version {version}, and only up to {FORMAT_VERSION} is known: upgrade blockfold"
        )
    if data.get("type") != kind:
        raise damaged(kind, f"its type is {data.get('type')!r:.40}")
