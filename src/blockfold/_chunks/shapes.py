"""Check plain data against the block types and the stored format."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, NotRequired, TypedDict, Union, get_args, get_origin

from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._messages.errors import InvalidDataError
from blockfold.blocks import Annotation, ContentBlock, UsageMetadata, _type_name

FORMAT_VERSION = 2
SHAPES = {_type_name(shape): shape for shape in (*get_args(ContentBlock), *get_args(Annotation))}

FinishReason = Literal["stop", "length", "tool_call", "content_filter", "refusal", "context_exceeded", "error", "other"]
CUT_SHORT = ("length", "content_filter", "context_exceeded", "error")

# What a chunk and a message both say about the answer, with the type of each.
ANSWER_FIELDS: dict[str, Any] = {
    "id": str | None,
    "model": str | None,
    "dialect": str | None,
    "usage": UsageMetadata | None,
    "finish_reason": str | None,
    "complete": bool,
    "metadata": dict,
    "warnings": list[str],
}


@cache
def _alternatives(shape: Any) -> tuple[tuple[Any, Any, tuple[Any, ...]], ...]:
    """Each type that the shape allows, taken apart once."""
    origin = get_origin(shape)
    if origin in (Union, UnionType, NotRequired):
        return tuple(option for part in get_args(shape) for option in _alternatives(part))
    return ((TypedDict if hasattr(shape, "__required_keys__") else origin or shape, shape, get_args(shape)),)


def fits(value: Any, shape: Any) -> bool:
    """Whether the value has the annotated type. A TypedDict may hold more keys than it declares."""
    for origin, whole, arguments in _alternatives(shape):
        if origin is TypedDict:
            if isinstance(value, dict) and whole.__required_keys__ <= value.keys() and fields_fit(value, whole):
                return True
        elif origin is Literal:
            if value in arguments:
                return True
        elif origin is Any or (
            type(value) is origin and (origin is not list or all(fits(item, arguments[0]) for item in value))
        ):
            return True
    return False


def fields_fit(value: JSON, shape: Any) -> bool:
    return all(fits(value[key], kind) for key, kind in shape.__annotations__.items() if key in value)


def is_block(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and kind in SHAPES and fits(value, SHAPES[kind])


def store(kind: str, fields: JSON, version: int = 1) -> JSON:
    """A record has the lowest version that can hold it, so that workers on an older release can read the most."""
    stored: JSON = exact_json.plain({"version": version, "type": kind, **fields})
    return stored


def damaged(kind: str, reason: str) -> InvalidDataError:
    return InvalidDataError(f"this is not a stored {kind}, or it is damaged: {reason}")


def open_stored(data: Any, kind: str, shapes: Mapping[str, Any], required: tuple[str, ...]) -> JSON:
    """A checked copy of the fields that `store` was given."""
    if not isinstance(data, dict):
        raise damaged(kind, f"expected the dict that to_dict() gave, not {type(data).__name__}")
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise damaged(kind, "it has no format version")
    if version > FORMAT_VERSION:
        raise InvalidDataError(
            f"this {kind} has format version {version}, and only up to {FORMAT_VERSION} is known: upgrade blockfold"
        )
    if data.get("type") != kind:
        raise damaged(kind, f"its type is {data.get('type')!r:.40}")
    try:
        fields: JSON = exact_json.plain({key: value for key, value in data.items() if key not in ("version", "type")})
    except (TypeError, ValueError) as error:
        raise damaged(kind, str(error)) from None
    for key in required:
        if key not in fields:
            raise damaged(kind, f"{key!r} is missing")
    for key, value in fields.items():
        if key not in shapes:
            raise damaged(kind, f"{key!r} is not a field of it")
        if not fits(value, shapes[key]):
            raise damaged(kind, f"{key!r} has the wrong type")
    return fields
