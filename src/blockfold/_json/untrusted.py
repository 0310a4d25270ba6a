"""The limits on what a browser or a gateway's client posts."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from itertools import compress, repeat
from operator import is_, length_hint
from typing import Any

from blockfold._errors import InvalidDataError, LimitError, MalformedStreamError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import MAX_VALUES

MAX_CHARACTERS = 64_000_000  # In all keys and strings together.
MAX_DEPTH = 100
MAX_ITEMS = 100_000  # In one list of messages or parts. Each costs many times its size once it has been read.

# The fields whose text is JSON that will be parsed: a call's arguments in each format, and a step's record.
_JSON_TEXT_FIELDS = frozenset({"arguments", "args", "input", "partial_json", "record", "encryptedValue"})
_JSON_TYPES = frozenset({dict, list, str, int, float, bool, type(None)})
_STARTS_AS_JSON = re.compile(r"\s*(blockfold:)?[{\[]").match


class Allowance:
    """What is left of the limits for one request. All that is unpacked from the request counts too."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values = MAX_VALUES - 1
        self._characters = MAX_CHARACTERS
        # A JSON text has fewer values than characters, so its values need counting only once that may matter.
        self._uncounted: list[str] = []
        self._uncounted_length = 0

    def check(self, inbound: object) -> None:
        """Walks level by level and stops at the first limit, so that a cycle or a huge value costs little."""
        level = [inbound]
        for _ in range(MAX_DEPTH + 1):
            characters, objects, arrays = _by_type(level)
            self._spend(sum(map(len, objects + arrays)), characters)  # The next level is paid for before it is built.
            level = self._values_of(objects)
            for array in arrays:
                level += array
            if not level:
                return
        raise LimitError(f"{self._name} is nested more than {MAX_DEPTH} levels deep")

    def _values_of(self, objects: list[dict[str, Any]]) -> list[Any]:
        """The values of these objects. Their keys, and the JSON text in their fields, are paid for here."""
        keys: list[Any] = []
        values: list[Any] = []
        for parent in objects:
            keys += parent
            values += parent.values()
        for text in compress(values, map(_JSON_TEXT_FIELDS.__contains__, keys)):
            if isinstance(text, str):
                self._uncounted.append(text)
                self._uncounted_length += len(text)
        self._spend(0, sum(map(length_hint, keys)))  # A key may be a number, which has no `len`.
        return values

    def _spend(self, values: int, characters: int = 0) -> None:
        self._values -= values
        self._characters -= characters
        while self._uncounted and 0 <= self._values < self._uncounted_length:
            text = self._uncounted.pop()
            self._uncounted_length -= len(text)
            self._values -= _values_in_json_text(text)
        if self._values < 0:
            raise LimitError(f"{self._name} holds more than {MAX_VALUES:,} values")
        if self._characters < 0:
            raise LimitError(f"{self._name} holds more than {MAX_CHARACTERS:,} characters")


def _by_type(values: list[Any]) -> tuple[int, list[Any], list[Any]]:
    """The characters in the strings among these values, and the objects and the arrays."""
    kinds = list(map(type, values))
    if not _JSON_TYPES.issuperset(kinds):
        kinds = list(map(_json_type_of, values))

    def of_kind(kind: type) -> Iterator[Any]:
        return compress(values, map(is_, kinds, repeat(kind)))  # This runs in C, and a request has thousands.

    return sum(map(len, of_kind(str))), list(of_kind(dict)), list(of_kind(list))


def _json_type_of(value: object) -> type:
    if isinstance(value, (list, tuple)):
        return list
    return next((kind for kind in (str, dict) if isinstance(value, kind)), object)


def _values_in_json_text(text: str) -> int:
    return exact_json.count_values(text[:MAX_CHARACTERS].encode(errors="replace")) if _STARTS_AS_JSON(text) else 0


def check_size(inbound: object, name: str) -> Allowance:
    allowance = Allowance(name)
    allowance.check(inbound)
    return allowance


def copied(inbound: object, name: str) -> Any:
    """As plain JSON that shares nothing with the post. Check its size first."""
    try:
        return exact_json.plain(inbound, exact_json.ORJSON_LIMIT_FOR_REQUESTS)
    except TypeError as error:
        raise InvalidDataError(f"{name} is not JSON: {error}") from None


def parsed(
    text: str | bytes, name: str, allowance: Allowance | None = None, inspect: Callable[[Any], None] | None = None
) -> Any:
    """JSON text. Its size is judged first, since a short text can make a great many values.

    `inspect` sees a value that may hold NaN or a lone surrogate before those are mended.
    """
    data = (text.encode(errors="surrogatepass") if isinstance(text, str) else text).removeprefix(BOM_UTF8)
    if len(data) > MAX_CHARACTERS:
        raise LimitError(f"{name} is longer than {MAX_CHARACTERS:,} bytes")
    exact_json.check_values(data, name)
    try:
        value, needs_cleaning = exact_json.loads(data, exact_json.ORJSON_LIMIT_FOR_REQUESTS)
    except ValueError:
        raise InvalidDataError(f"{name} is not valid JSON") from None
    (allowance or Allowance(name)).check(value)
    if needs_cleaning and inspect:
        inspect(value)
    return exact_json.clean(value) if needs_cleaning else value


def check_undamaged(fields: dict[str, Any]) -> None:
    """Refuse NaN, infinity and lone surrogates, where mending them would change what is asked for."""
    if not exact_json.is_damaged(fields):
        return
    waiting: list[tuple[str, Any]] = list(fields.items())
    while waiting:
        place, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(f"{place:.200}.{key}", item) for key, item in value.items()]
        elif isinstance(value, (list, tuple)):
            waiting += [(f"{place:.200}[{position}]", item) for position, item in enumerate(value)]
        if exact_json.is_damaged([place, value if isinstance(value, (str, int, float)) else None]):
            name = exact_json.mend(str(place))
            raise InvalidDataError(
                f"{name!r:.300} holds NaN, infinity, a lone surrogate or a number of too many digits"
            )


def required(parent: dict[str, Any], key: str, kind: type) -> Any:
    value = parent.get(key)
    if type(value) is not kind:
        raise InvalidDataError(f"{key!r} must be {get.TYPE_NAMES[kind]}")
    return value


def objects(items: list[Any], name: str) -> list[dict[str, Any]]:
    """The list, once it is sure to hold only objects, and not too many."""
    if len(items) > MAX_ITEMS:
        raise LimitError(f"{name} has more than {MAX_ITEMS:,} items")
    for item in items:
        if type(item) is not dict:
            position = next(position for position, each in enumerate(items) if each is item)
            raise InvalidDataError(f"{name}[{position}] must be an object")
    return items


def each(items: list[Any], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of a list, and what to call it in an error."""
    for position, item in enumerate(objects(items, name)):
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

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MalformedStreamError):
            raise InvalidDataError(f"{self._place}: {error}") from None
