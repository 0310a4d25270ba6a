"""Call ids that the target accepts: unique in the request, and of its characters and length."""

import re
from binascii import crc32
from itertools import count

from blockfold._dialects._common import ids

_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]+").fullmatch
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}").fullmatch
_ROOM_FOR_SUFFIX = 16


class CallIds:
    def __init__(self, max_length: int, must_be_short: bool) -> None:
        self._max_length = max_length
        self._must_be_short = must_be_short  # Mistral wants exactly nine letters or digits.
        self._used: set[str] = set()

    def legal(self, call_id: str, is_providers_own: bool) -> str:
        """A provider gets its own ids back as they are. Derived ones are unique only within their own message."""
        keeps_it = is_providers_own and not ids.is_derived(call_id) and not self._must_be_short
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", call_id)[: self._max_length - _ROOM_FOR_SUFFIX]
        attempts = count(len(self._used))
        while not keeps_it and not self._is_legal(call_id):
            digest = f"{crc32(f'{call_id}{next(attempts)}'.encode()):08x}"
            call_id = f"c{digest}" if self._must_be_short else f"{stem}_{digest}"
        self._used.add(call_id)
        return call_id

    def _is_legal(self, call_id: str) -> bool:
        if call_id in self._used:
            return False
        if self._must_be_short:
            return bool(_SHORT_ID(call_id))
        return bool(_LEGAL_ID(call_id)) and len(call_id) <= self._max_length
