"""The limits on what a browser or a gateway's client posts."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from itertools import chain, filterfalse
from typing import Any

from blockfold._errors import InvalidDataError, LimitError, MalformedStreamError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import MAX_VALUES

MAX_CHARACTERS = 64_000_000  # In all keys and strings together.
MAX_DEPTH = 100
MAX_ITEMS = 100_000  # In one list of messages or parts. Each costs many times its size once it has been read.

# The fields whose text is JSON that will be parsed: a call's arguments in each format, and a step's record.
_JSON_TEXT_FIELDS = frozenset({"arguments", "args", "input", "partial_json", "record", "encryptedValue"})
_SCALARS = frozenset({int, float, bool, type(None)})
_STARTS_AS_JSON = re.compile(r"\s*(blockfold:)?[{\[]").match


class Allowance:
    """What is left of the limits for one request. All that is unpacked from the request counts too."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values = MAX_VALUES - 1
        self._characters = MAX_CHARACTERS
        # A JSON text has fewer values than characters, so its values need counting only once that may matter.
        self._unsearched: list[dict[str, Any]] = []  # Objects whose fields may hold such a text.
        self._unsearched_length = 0  # Of all strings since the last count: an upper bound on those texts' length.

    def check(self, inbound: object) -> None:
        """Walks level by level and stops at the first limit, so that a cycle or a huge value costs little."""
        level = [inbound]
        for _ in range(MAX_DEPTH + 1):
            characters, objects, arrays = _by_type(level)
            self._unsearched_length += characters
            self._spend(sum(map(len, objects + arrays)), characters)  # The next level is paid for before it is built.
            self._spend(0, _length_of_keys(objects))
            self._unsearched += objects
            level = [*chain.from_iterable(map(dict.values, objects)), *chain.from_iterable(arrays)]
            if not level:
                return
        raise LimitError(f"{self._name} is nested more than {MAX_DEPTH} levels deep")

    def _spend(self, values: int, characters: int) -> None:
        self._values -= values
        self._characters -= characters
        if self._characters < 0:
            raise LimitError(f"{self._name} holds more than {MAX_CHARACTERS:,} characters")
        if 0 <= self._values < self._unsearched_length:
            self._pay_for_json_texts()
        if self._values < 0:
            raise LimitError(f"{self._name} holds more than {MAX_VALUES:,} values")

    def _pay_for_json_texts(self) -> None:
        """Count the values in the fields that hold JSON as text, as far as the limit."""
        objects, self._unsearched, self._unsearched_length = self._unsearched, [], 0
        for parent in filterfalse(_JSON_TEXT_FIELDS.isdisjoint, objects):
            for key in _JSON_TEXT_FIELDS.intersection(parent):
                if self._values >= 0 and isinstance(text := parent[key], str):
                    self._values -= _values_in_json_text(text)


def _by_type(values: list[Any]) -> tuple[int, list[Any], list[Any]]:
    """The characters in the strings among these values, and the objects and the arrays."""
    characters, objects, arrays = 0, [], []
    for value in values:  # The hot path: a request has thousands, and `type` is quicker than `isinstance`.
        kind = type(value)
        if kind is str:
            characters += len(value)
        elif kind is dict:
            objects.append(value)
        elif kind is list:
            arrays.append(value)
        elif kind not in _SCALARS:
            if isinstance(value, str):
                characters += len(value)
            elif isinstance(value, dict):
                objects.append(value)
            elif isinstance(value, (list, tuple)):
                arrays.append(value)
    return characters, objects, arrays


def _length_of_keys(objects: list[dict[Any, Any]]) -> int:
    try:
        return sum(map(len, chain.from_iterable(objects)))
    except TypeError:  # A key is a number.
        return sum(len(key) for key in chain.from_iterable(objects) if isinstance(key, str))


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
    """A context that turns a complaint about damaged JSON into an `InvalidDataError` which names the place."""

    __slots__ = ("_place",)

    def __init__(self, place: str) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, MalformedStreamError):
            raise InvalidDataError(f"{self._place}: {error}") from None


class each_within(within):
    """`each` and `within` for a long list, in one context: a complaint names the item at hand."""

    __slots__ = ("_items", "_name")

    def __init__(self, items: list[Any], name: str) -> None:
        self._items = objects(items, name)
        self._name = self._place = name

    def __enter__(self) -> Iterator[tuple[str, dict[str, Any]]]:  # type: ignore[override]
        for position, item in enumerate(self._items):
            self._place = f"{self._name}[{position}]"
            yield self._place, item
