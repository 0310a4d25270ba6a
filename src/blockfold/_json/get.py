"""Reads a field of untrusted JSON as one type.

Servers are loose with types, so a value that can only mean one thing is taken for that: a missing, null or empty
field is empty, digits are a number, and a number is its digits. Any other value is malformed input.

Dialects read through these, so that no handler has to catch `KeyError` or `TypeError`, which would hide their bugs.
"""

from collections.abc import Container, Mapping
from typing import Any

from blockfold._errors import MalformedStreamError
from blockfold._json.exact_json import JSON

EMPTY: tuple[Any, ...] = (None, "", [], {})
TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}
_MAX_DIGITS = 18


def wrong_type(key: str, value: Any, expected: str) -> MalformedStreamError:
    return MalformedStreamError(f"{key!r} is {TYPE_NAMES.get(type(value), 'a number')}, not {expected}")


def text(parent: JSON, key: str) -> str:
    value = parent.get(key)
    if type(value) is str:
        return value
    if value is None:
        return ""
    if type(value) in (int, float):  # Cloudflare sends a token that looks like a number as one.
        return str(value)
    if not value:
        return ""
    raise wrong_type(key, value, "a string")


def integer(parent: JSON, key: str) -> int | None:
    value = parent.get(key)
    if type(value) is int or value is None:
        return value
    if type(value) is float and value.is_integer():  # Cohere's SDK counts tokens in floats.
        return int(value)
    if value == "":
        return None
    if type(value) is str and value.removeprefix("-").isdecimal() and len(value) <= _MAX_DIGITS:
        return int(value)
    raise wrong_type(key, value, "an integer")


def count(parent: JSON, key: str) -> int:
    """An integer that is zero where it is left out."""
    value = parent.get(key, 0)
    if type(value) is int:
        return value
    return integer(parent, key) or 0


def obj(parent: JSON, key: str) -> JSON:
    value = parent.get(key)
    if type(value) is dict:
        return value
    if not value:
        return {}
    raise wrong_type(key, value, "an object")


def _list_of(parent: JSON, key: str, kind: type) -> list[Any]:
    value = parent.get(key)
    if not value:
        return []
    if type(value) is not list:
        raise wrong_type(key, value, "a list")
    return _without_nulls(value, key, kind)


def _without_nulls(items: list[Any], key: str, kind: type) -> list[Any]:
    for position, item in enumerate(items):
        if item is not None and type(item) is not kind:
            raise wrong_type(f"{key}[{position}]", item, TYPE_NAMES.get(kind, "an integer"))
    return [item for item in items if item is not None]


def objs(parent: JSON, key: str) -> list[JSON]:
    """A list of objects, without its nulls."""
    value = parent.get(key)
    if type(value) is list and len(value) == 1 and type(value[0]) is dict:  # As in nearly every event.
        return value
    return _list_of(parent, key, dict) if value else []


def texts(parent: JSON, key: str) -> list[str]:
    return _list_of(parent, key, str)


def integers(parent: JSON, key: str) -> list[int]:
    return _list_of(parent, key, int)


def non_empty(parent: Mapping[str, Any], but: Container[str] = ()) -> JSON:
    """The fields that hold something, apart from those named in `but`."""
    return {key: value for key, value in parent.items() if key not in but and (value or value not in EMPTY)}


def only(parent: Mapping[str, Any], *keys: str) -> JSON:
    """The named fields that hold something."""
    return {key: parent[key] for key in keys if parent.get(key) not in EMPTY}


def listed(parent: JSON, key: str) -> list[Any]:
    """A field that is only passed on, as a list: its items, or its one value."""
    value = parent.get(key)
    if type(value) is list:
        return value
    return [] if value in EMPTY else [value]


def optional_obj(parent: JSON, key: str) -> JSON:
    """An object that the answer can do without, so anything else counts as empty."""
    value = parent.get(key)
    return value if type(value) is dict else {}


def optional_objs(parent: JSON, key: str) -> list[JSON]:
    """A list of objects that the answer can do without, so any other item is left out."""
    return [item for item in listed(parent, key) if type(item) is dict]
