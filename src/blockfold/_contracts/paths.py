"""Fields of a request by dotted path."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from blockfold._errors import InvalidDataError
from blockfold._json.exact_json import JSON


@lru_cache(maxsize=256)
def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)


def key_in(parent: JSON, key: str, has_snake_case: bool = True) -> str:
    """The spelling that the parent has this key in."""
    if has_snake_case and parent.get(key) is None and (snake := _snake_case(key)) in parent:
        return snake
    return key


def find(body: JSON, path: str, has_snake_case: bool) -> tuple[Any, tuple[str, ...]]:
    """The value or None, and the keys that lead to it as the body spells them."""
    value: Any = body
    keys: list[str] = []
    for step in path.split("."):
        if value is None:
            return None, ()
        if not isinstance(value, dict):
            raise InvalidDataError(f"{'.'.join(keys)!r} must be an object")
        keys.append(key_in(value, step, has_snake_case))
        value = value.get(keys[-1])
    return value, tuple(keys)


def put(body: JSON, path: str, value: Any, has_snake_case: bool = False) -> None:
    *parents, last = path.split(".")
    for step in parents:
        key = key_in(body, step, has_snake_case)
        if not isinstance(body.get(key), dict):
            body[key] = {}
        body = body[key]
    body[key_in(body, last, has_snake_case)] = value


def remove(body: JSON, path: str, has_snake_case: bool = False) -> None:
    """An object that is left empty goes too."""
    first, _, rest = path.partition(".")
    key = key_in(body, first, has_snake_case)
    if rest and isinstance(body.get(key), dict):
        remove(body[key], rest, has_snake_case)
    if not rest or body.get(key) == {}:
        body.pop(key, None)


def others(body: JSON, known: set[tuple[str, ...]]) -> Iterator[str]:
    """The paths of the fields that hold something, and are not among the known."""
    for key, value in body.items():
        if (key,) in known or _is_empty(value):
            continue
        if isinstance(value, dict) and (inner := {keys[1:] for keys in known if keys[:1] == (key,)}):
            yield from (f"{key}.{path}" for path in others(value, inner))
        else:
            yield key


def _is_empty(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, dict) and all(map(_is_empty, value.values())))
