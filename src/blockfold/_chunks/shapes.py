"""Checks plain data against a type annotation, such as that of a block."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, NotRequired, Required, Union, get_args, get_origin

from blockfold.blocks import Annotation, ContentBlock

# Each block's and annotation's TypedDict, by its `type`.
SHAPES = {
    get_args(shape.__annotations__["type"])[0]: shape for shape in (*get_args(ContentBlock), *get_args(Annotation))
}


class _Option(NamedTuple):
    """One of the types that an annotation allows."""

    origin: Any
    arguments: tuple[Any, ...]


@cache
def _options(shape: Any) -> tuple[_Option, ...]:
    """Taking an annotation apart is slow, so it is done once."""
    origin = get_origin(shape)
    if origin in (Union, UnionType, NotRequired, Required):
        return tuple(option for part in get_args(shape) for option in _options(part))
    return (_Option(origin or shape, get_args(shape)),)


def fits(value: Any, shape: Any) -> bool:
    """Whether the value has the annotated type. A TypedDict may hold more keys than it declares."""
    for origin, arguments in _options(shape):  # noqa: SIM110 - `any` takes twice as long.
        if _fits_option(value, origin, arguments):
            return True
    return False


def _fits_option(value: Any, origin: Any, arguments: tuple[Any, ...]) -> bool:
    if type(value) is origin:
        return origin is not list or all(fits(item, arguments[0]) for item in value)
    if origin is Literal:
        return value in arguments
    if isinstance(value, dict) and hasattr(origin, "__required_keys__"):  # A TypedDict.
        return bool(origin.__required_keys__ <= value.keys()) and fields_fit(value, origin)
    return origin is Any


def fields_fit(value: Mapping[str, Any], shape: Any) -> bool:
    """Whether those of a TypedDict's keys that are there have the right types."""
    kinds, sure_types = shape.__annotations__, _sure_types(shape)
    # Every block of a request passes through here, so `fits` is called only where the type alone does not tell.
    for key, item in value.items():
        if key in kinds and type(item) not in sure_types[key] and not fits(item, kinds[key]):
            return False
    return True


@cache
def _sure_types(shape: Any) -> dict[str, frozenset[Any]]:
    """For each key, the types of which every value fits."""
    return {
        key: frozenset(option.origin for option in _options(kind)) - {list}
        for key, kind in shape.__annotations__.items()
    }


def is_block(value: Any) -> bool:
    """Whether this is a whole standard block or annotation."""
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    if not isinstance(kind, str) or kind not in SHAPES:
        return False
    return SHAPES[kind].__required_keys__ <= value.keys() and fields_fit(value, SHAPES[kind])
