"""Read a field of untrusted JSON as one type. A missing or null field is empty; another type is malformed input.

Dialects read through these, so that no handler has to catch `KeyError` or `TypeError`, which would hide their bugs.
"""

from collections.abc import Container
from typing import Any

from blockfold._errors import MalformedStreamError
from blockfold._json import JSON

_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}
EMPTY: tuple[Any, ...] = (None, "", [], {})


def wrong_type(key: str, value: Any, expected: str) -> MalformedStreamError:
    return MalformedStreamError(f"{key!r} is {_TYPE_NAMES.get(type(value), 'a number')}, not {expected}")


def text(parent: JSON, key: str) -> str:
    value = parent.get(key)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    raise wrong_type(key, value, "a string")


def integer(parent: JSON, key: str) -> int | None:
    value = parent.get(key)
    if type(value) is int or value is None:
        return value
    if type(value) is float and value.is_integer():  # Cohere's SDK counts tokens in floats.
        return int(value)
    raise wrong_type(key, value, "an integer")


def count(parent: JSON, key: str) -> int:
    value = parent.get(key, 0)
    return value if type(value) is int else integer(parent, key) or 0


def obj(parent: JSON, key: str) -> JSON:
    value = parent.get(key)
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise wrong_type(key, value, "an object")


def _list_of(parent: JSON, key: str, kind: type) -> list[Any]:
    value = parent.get(key)
    if value is None:
        return []
    if not isinstance(value, list):
        raise wrong_type(key, value, "a list")
    for position, item in enumerate(value):
        if type(item) is not kind:
            raise wrong_type(f"{key}[{position}]", item, _TYPE_NAMES.get(kind, "an integer"))
    return value


def objs(parent: JSON, key: str) -> list[JSON]:
    return _list_of(parent, key, dict)


def texts(parent: JSON, key: str) -> list[str]:
    return _list_of(parent, key, str)


def integers(parent: JSON, key: str) -> list[int]:
    return _list_of(parent, key, int)


def rest(parent: JSON, known: Container[str] = ()) -> JSON:
    """The fields that hold something and are not among the known ones."""
    return {key: value for key, value in parent.items() if key not in known and value not in EMPTY}


def only(parent: JSON, *keys: str) -> JSON:
    """The named fields that hold something."""
    return {key: parent[key] for key in keys if parent.get(key) not in EMPTY}
