"""Call ids that the target accepts: unique in the request, and of its characters and length."""

import re
from binascii import crc32
from functools import partial

from blockfold._chunks import ids

_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]+").fullmatch
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}").fullmatch
_ROOM_FOR_SUFFIX = 16


class CallIds:
    """Gives out the call ids of one request."""

    def __init__(self, max_length: int, must_be_short: bool) -> None:
        self._max_length = max_length
        self._must_be_short = must_be_short  # Mistral wants exactly nine letters or digits.
        self._used = ids.UniqueIds()

    def legal(self, call_id: str, is_providers_own: bool) -> str:
        """A provider gets its own ids back as they are. Derived ones are unique only within their own message."""
        if is_providers_own:
            call_id = ids.without_suffix(call_id)
        if is_providers_own and not ids.is_derived(call_id) and not self._must_be_short:
            self._used.add(call_id)
            return call_id
        wanted = call_id if self._is_legal(call_id) else self._variant(call_id, 0)
        return self._used.claim(wanted, partial(self._variant, call_id))

    def _variant(self, call_id: str, number: int) -> str:
        digest = f"{crc32(f'{call_id}{number}'.encode()):08x}"
        if self._must_be_short:
            return f"c{digest}"
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", call_id)[: self._max_length - _ROOM_FOR_SUFFIX]
        return f"{stem}_{digest}"

    def _is_legal(self, call_id: str) -> bool:
        if self._must_be_short:
            return bool(_SHORT_ID(call_id))
        return bool(_LEGAL_ID(call_id)) and len(call_id) <= self._max_length
