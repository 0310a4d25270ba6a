"""The id of an approval, which ties the user's answer to the one call that was asked about.

    approve-PAGE_ID[~TAG][~SIGNATURE]

The tag is there where the call's own id is not unique. A server that keeps the history works it out again, and so can
tell a late approval from one for a later call. The signature is for a server that keeps no history.
"""

import hmac
import re
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from blockfold._json import exact_json

MARK = "approve-"
_PARTS = re.compile(rf"{MARK}(.*?)(?:~([0-9a-f]{{8}}))?(?:~([0-9a-f]{{32}}))?", re.DOTALL)

Secret = str | bytes


class ApprovalId(NamedTuple):
    """The parts of an approval's id."""

    page_id: str
    tag: str | None = None
    signature: str | None = None

    def __str__(self) -> str:
        return MARK + "~".join(filter(None, self))


def parsed(approval_id: object) -> ApprovalId | None:
    """The parts of an approval's id, or None for an id that blockfold did not make."""
    match = _PARTS.fullmatch(approval_id) if isinstance(approval_id, str) else None
    return ApprovalId(*match.groups()) if match else None


def checked_secret(secret: Secret | None) -> Secret | None:
    if secret is not None and not (secret and isinstance(secret, (str, bytes))):
        raise ValueError("secret is a string or bytes that only the server knows, and is not empty")
    return secret


def signature_of(page_id: str, call: Mapping[str, Any], secret: Secret) -> str:
    key = secret.encode() if isinstance(secret, str) else secret
    signed = exact_json.encode(["blockfold approval", page_id, call["name"], _canonical(call["args"])])
    return hmac.new(key, signed, sha256).hexdigest()[:32]


def is_signed(approval: ApprovalId, call: Mapping[str, Any], secret: Secret) -> bool:
    return hmac.compare_digest(approval.signature or "", signature_of(approval.page_id, call, secret))


def fingerprint(call: Mapping[str, Any]) -> bytes:
    """A hash that is equal for two calls whose names and arguments a browser cannot tell apart."""
    return sha256(exact_json.encode([call["name"], _canonical(rounded(call["args"]))])).digest()


class Tags:
    """Gives each call of a conversation its tag, in order. Equal calls differ by how many have come before."""

    def __init__(self) -> None:
        self._seen: Counter[bytes] = Counter()

    def next(self, call: Mapping[str, Any], answer_id: object) -> str:
        content = fingerprint(call) + exact_json.encode(answer_id)
        self._seen[content] += 1
        return sha256(b"%d %s" % (self._seen[content], content)).hexdigest()[:8]


def rounded(value: Any) -> Any:
    """The value as JavaScript holds it."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    if type(value) is int:
        return float(value) if value.bit_length() < 1024 else None
    return value


def _canonical(value: Any) -> Any:
    """JavaScript moves keys that are numbers to the front, and writes 1.0 as 1."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return int(value) if type(value) is float and value.is_integer() else value
