"""Ids for calls that come with none. They are made of what a stream and its whole body share, and never random."""

from binascii import crc32

from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.posted import SEAL_MARK

_PREFIX = "call_bf"
_DIGEST_LENGTH = 8


def derived(response_id: str | None, position: int, name: str | None) -> str:
    return _made_of(exact_json.clean([response_id, name or ""]), str(position))


def with_arguments(call_id: str, args: JSON | None) -> str:
    """Without a response id, every turn's first `weather` call would share one derived id. Its arguments differ."""
    stem, _, position = call_id.rpartition("_")
    return _made_of([stem, args], position)


def _made_of(parts: list[object], position: str) -> str:
    return f"{_PREFIX}{crc32(exact_json.encode(parts)):0{_DIGEST_LENGTH}x}_{position}"


def is_derived(call_id: str | None) -> bool:
    """Such an id must not go to a provider that gave none."""
    if call_id is None or not call_id.startswith(_PREFIX):
        return False
    return call_id.startswith("_", len(_PREFIX) + _DIGEST_LENGTH) and SEAL_MARK not in call_id  # A gateway needs that.
