"""The limits on what a browser or a gateway's client posts."""

from codecs import BOM_UTF8
from collections.abc import Iterator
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
    """As plain JSON that shares nothing with the post. Check its size first."""
    try:
        return exact_json.plain(posted)
    except TypeError as error:
        raise BadData(f"{name} is not JSON: {error}") from None


def parsed(text: str | bytes, name: str) -> Any:
    """JSON text. Its size is judged first, since a short text can make a great many values."""
    data = (text.encode(errors="replace") if isinstance(text, str) else text).removeprefix(BOM_UTF8)
    if len(data) > MAX_CHARACTERS:
        raise OverLimit(f"{name} is longer than {MAX_CHARACTERS:,} bytes")
    if len(data) > MAX_VALUES and _count_values(data) > MAX_VALUES:
        raise OverLimit(f"{name} holds more than {MAX_VALUES:,} values")
    try:
        value, is_suspect = exact_json.loads(data)
    except ValueError:
        raise BadData(f"{name} is not valid JSON") from None
    check_size(value, name)
    return exact_json.clean(value) if is_suspect else value


def _count_values(data: bytes) -> int:
    """The commas and opening brackets outside strings, as far as it takes to pass the limit."""
    if data.count(b",") + data.count(b"[") + data.count(b"{") <= MAX_VALUES:
        return 0
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    if (quotes := unescaped.count(b'"')) > 4 * MAX_VALUES:
        return quotes
    structure = b"".join(unescaped.split(b'"')[::2])
    return structure.count(b",") + structure.count(b"[") + structure.count(b"{")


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


def each_copied(items: list[Any], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """One copy at a time, so that a long post is never held twice."""
    for place, item in each(items, name):
        yield place, copied(item, place)


class within:
    """Names the place in any complaint about it. It is entered for every part, so it is no generator."""

    __slots__ = ("_place",)

    def __init__(self, place: str) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, fault: BaseException | None, traceback: object) -> None:
        if isinstance(fault, Malformed):
            raise BadData(f"{self._place}: {fault}") from None
