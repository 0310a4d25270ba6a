"""Ids for calls that come with none. They are made of what a stream and its whole body share, and never random."""

import re
from binascii import crc32
from collections.abc import Callable

from blockfold._chunks.marks import SEAL_MARK
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON

_PREFIX = "call_bf"
_DIGEST_LENGTH = 8
_SUFFIX = re.compile(r"_bf[0-9a-f]{8}\Z")
_COUNTED = re.compile(r"(?:\A|[_:.-])\d{1,4}\Z")  # Such as `call_0`, or Kimi's `functions.tide:0`.


def derived(response_id: str | None, position: int, name: str | None) -> str:
    """An id for a call that has none, made of the response's id and the call's position and name."""
    parts = [response_id and exact_json.mend(response_id), exact_json.mend(name or "")]
    return _made_of(exact_json.dumps_fast(parts), str(position))


def with_arguments(call_id: str, args: JSON | None) -> str:
    """A derived id that depends on the call's arguments too.

    Without a response id, every answer's first `weather` call would otherwise share one id.
    """
    stem, _, position = call_id.rpartition("_")
    return _made_of(exact_json.encode([stem, args]), position)


class UniqueIds:
    """Makes ids unique. Some servers give all calls one id, which no client could answer."""

    def __init__(self) -> None:
        self._used: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._used)

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._used

    def add(self, call_id: str) -> None:
        self._used.add(call_id)

    def claim(self, call_id: str, variant: Callable[[int], str] | None = None) -> str:
        """The id itself if it is free. If not, the first free `variant`, which by default has a number at its end."""
        claimed, number = call_id, len(self._used)
        while claimed in self._used:
            number += 1
            claimed = variant(number) if variant else f"{call_id}_{number}"
        self._used.add(claimed)
        return claimed


def is_counted(call_id: str) -> bool:
    """Whether the id only counts the calls, as from a server that begins its ids anew in each answer."""
    return _COUNTED.search(call_id) is not None and not is_derived(call_id)


def with_suffix(call_id: str, seed: object) -> str:
    """An id that may repeat, made unique for a client. `seed` is what sets its answer apart from the others."""
    return f"{call_id}_bf{crc32(exact_json.encode(seed)):08x}"


def without_suffix(call_id: str) -> str:
    """The id as its provider gave it."""
    return _SUFFIX.sub("", call_id) if "_bf" in call_id else call_id


def _made_of(parts: bytes, position: str) -> str:
    return f"{_PREFIX}{crc32(parts):0{_DIGEST_LENGTH}x}_{position}"


def is_derived(call_id: str | None) -> bool:
    """Whether blockfold has made this id. Such an id must not go to a provider that gave none."""
    if call_id is None or not call_id.startswith(_PREFIX):
        return False
    has_seal = SEAL_MARK in call_id  # The provider is then a gateway, which needs its seal back.
    return call_id.startswith("_", len(_PREFIX) + _DIGEST_LENGTH) and not has_seal


def position_in(derived_id: str) -> str:
    """Which of its answer's calls has this id. That stays the same when the id changes or gets a suffix."""
    return derived_id.removeprefix(_PREFIX).split("_")[1]
