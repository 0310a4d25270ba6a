"""What of an answer a client may echo, in a seal or a step's record, so that its provider can have it back.

It comes back untrusted, and much of it goes into a request as it is. A block keeps all its extras, which go only to
its own dialect. But none of them can make it a message or another kind of block, or name a file that the provider would
fetch with the server's own rights. Each dialect's `Allowlist` says what would do that there.
"""

import re
from binascii import crc32
from functools import cache
from typing import Any, Literal

from blockfold import _dialects
from blockfold._chunks import shapes
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import (
    CLIENT_CALLS,
    FINISHED_CALL,
    MEDIA_TYPES,
    SIGNATURE_KEYS,
    as_fragment,
    extras_of,
    without,
)
from blockfold._chunks.marks import DECLARED
from blockfold._contracts.api import Allowlist
from blockfold._errors import InvalidDataError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._json.urls import is_web_url
from blockfold.blocks import KNOWN_BLOCK_TYPES

_NEVER_EXTRAS = ("role", "content", "cache_control")
_PROVIDERS_OWN: tuple[Literal["args", "output", "value", "extras", "annotations"], ...] = (
    "args",
    "output",
    "value",
    "extras",
    "annotations",
)
_DECLARED_TYPES = {"namespace": str, "is_custom": bool}
_PRIVATE_URL = re.compile(r"\s*(s3|gs|file)://", re.IGNORECASE)


@cache
def _lists_for(dialect: str | None) -> list[Allowlist]:
    """An answer that names no dialect may be in any one's spelling."""
    own = [api.allowlist for api in _dialects.every_api() if api.name == dialect]
    return own or [api.allowlist for api in _dialects.every_api()]


def _lists_of(dialect: object) -> list[Allowlist]:
    return _lists_for(dialect if dialect in _dialects.NAMES else None)


def checksum(text: str) -> int:
    """Shows whether a client has edited a text."""
    return crc32(exact_json.mend(text).encode())


def allowed_block(block: Fragment, dialect: str | None) -> Fragment | None:
    """A block of that dialect's answer without what may not come back, or None if it may not at all."""
    kind, lists = block["type"], _lists_of(dialect)
    if kind == "non_standard" and not any(block["value"].get("type") in each.opaque_types for each in lists):
        return None
    if kind in MEDIA_TYPES and ("file_id" in block or not is_web_url(block.get("url", "https://"))):
        return None
    extras = {key: value for key, value in extras_of(block).items() if _is_allowed_extra(key, value, lists)}
    allowed = without(block, "extras", *block.keys() - shapes.SHAPES[kind].__annotations__.keys())
    if extras:
        allowed["extras"] = extras
    if kind == "non_standard":  # It goes into a request as it is, where a role would make it a message.
        allowed["value"] = {key: value for key, value in allowed["value"].items() if key != "role"}
    for key in _PROVIDERS_OWN:
        if key in allowed and not (key == "args" and kind in CLIENT_CALLS):
            allowed[key] = _without_private_files(allowed[key])
    return allowed if allowed.get("extras") != {} else without(allowed, "extras")


def _is_allowed_extra(key: str, value: object, lists: list[Allowlist]) -> bool:
    if key == DECLARED:
        return isinstance(value, dict) and all(type(value[name]) is _DECLARED_TYPES.get(name) for name in value)
    if key in ("block_type", "type"):
        return isinstance(value, str) and any(re.fullmatch(each.block_types, value) for each in lists if value)
    if key in SIGNATURE_KEYS or any(key in each.text_extras for each in lists):
        return isinstance(value, str)
    return key not in _NEVER_EXTRAS


def _without_private_files(value: Any) -> Any:
    """Without what would make any provider read a file of the server's account. A router may pass it on to another."""
    lists = _lists_for(None)
    if isinstance(value, list):
        return list(map(_without_private_files, value))
    if isinstance(value, str) and _PRIVATE_URL.match(value):
        return ""
    if not isinstance(value, dict):
        return value
    for each in lists:
        if stand_in := each.stand_in(value):
            return stand_in
    dropped = {key for each in lists for key in each.file_keys if key in value}
    if dropped and any(each.only_names_file(value) for each in lists):
        dropped.clear()
    return {key: _without_private_files(item) for key, item in value.items() if key not in dropped}


def checked_block(block: object, dialect: str | None) -> Fragment:
    """A block that has come back, as part of an answer of that dialect."""
    if not isinstance(block, dict) or not shapes.is_block(block):
        raise InvalidDataError("an echoed block is damaged")
    fragment = as_fragment(block)
    is_known = fragment["type"] in KNOWN_BLOCK_TYPES and fragment["type"] not in FINISHED_CALL
    if not is_known or allowed_block(fragment, dialect) != fragment:
        raise InvalidDataError(f"an echoed {fragment['type']} block holds what no answer does")
    if fragment["type"] in ("tool_call", "server_tool_call") and not (fragment["id"] and fragment["name"]):
        raise InvalidDataError("an echoed call has no id or no name")
    return fragment


def allowed_facts(fold: Fold) -> JSON:
    """Who answered, and how it spelt its reasoning."""
    return get.only(fold.facts, "dialect", "model") | get.non_empty({"metadata": allowed_metadata(fold.metadata)})


def checked_facts(record: JSON) -> JSON:
    """Those facts as they have come back, as arguments of `Message`."""
    dialect = get.text(record, "dialect")
    return {
        "dialect": dialect if dialect in _dialects.every() else None,
        "model": get.text(record, "model") or None,
        "metadata": allowed_metadata(get.obj(record, "metadata")),
    }


def allowed_metadata(metadata: JSON) -> JSON:
    allowed = {}
    field, tags = metadata.get("reasoning_field"), metadata.get("think_tags")
    if (
        field
        and isinstance(field, str)
        and any(re.fullmatch(each.reasoning_fields, field) for each in _lists_for(None))
    ):
        allowed["reasoning_field"] = field
    if isinstance(tags, (list, tuple)) and [type(tag) for tag in tags] == [str, str]:
        return allowed | {"think_tags": list(tags)}
    return allowed
