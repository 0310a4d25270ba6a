"""The limits on what a browser or a gateway's client posts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blockfold._data import exact_json, get
from blockfold._data.faults import BadData, Malformed, OverLimit

MAX_CHARACTERS = 64_000_000  # In all keys and strings together.
MAX_VALUES = 1_000_000
MAX_DEPTH = 100


def check_size(posted: object, name: str) -> None:
    """Walks level by level and stops at the first limit, so that a cycle or a huge value costs little."""
    level, values, characters = [posted], 1, 0
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                characters += len(value)
            elif isinstance(value, (list, tuple, dict)):
                values += len(value)
                if values > MAX_VALUES:
                    raise OverLimit(f"{name} holds more than {MAX_VALUES:,} values")
                below += value
                if isinstance(value, dict):
                    below += value.values()
        if characters > MAX_CHARACTERS:
            raise OverLimit(f"{name} holds more than {MAX_CHARACTERS:,} characters")
        if not below:
            return
        level = below
    raise OverLimit(f"{name} is nested more than {MAX_DEPTH} levels deep")


def copied(posted: object, name: str) -> Any:
    """The post as plain JSON that shares nothing with it, if it is within the limits."""
    check_size(posted, name)
    try:
        return exact_json.plain(posted)
    except TypeError as error:
        raise BadData(f"{name} is not JSON: {error}") from None


def parsed(text: str | bytes, name: str) -> Any:
    """JSON that stands as text inside a post."""
    try:
        value, is_suspect = exact_json.loads(text.encode(errors="replace") if isinstance(text, str) else text)
    except ValueError:
        raise BadData(f"{name} is not valid JSON") from None
    check_size(value, name)
    return exact_json.clean(value) if is_suspect else value


def required(parent: dict[str, Any], key: str, kind: type) -> Any:
    value = parent.get(key)
    if type(value) is not kind:
        raise BadData(f"{key!r} must be {get.TYPE_NAMES[kind]}")
    return value


def each(items: list[Any], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of a list, and what to call it in an error."""
    for position, item in enumerate(items):
        if type(item) is not dict:
            raise BadData(f"{name}[{position}] must be an object")
        yield f"{name}[{position}]", item


@contextmanager
def within(place: str) -> Iterator[None]:
    """Names the place in any complaint about it."""
    try:
        yield
    except Malformed as fault:
        raise BadData(f"{place}: {fault}") from None
