"""Seals: an answer's signatures, carried through a client that speaks another format, with no state on the server.

A seal is a mark with a version, and then compressed JSON in URL-safe base64. Each call's seal has the blocks that are
new since the last. It proves nothing about its sender, so it holds only what `allowlist.py` allows.
"""

import zlib
from collections.abc import Sequence

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import (
    CLIENT_CALLS,
    MEDIA_TYPES,
    as_fragment,
    is_blank,
    is_signed,
    streamed_text,
    with_text,
    without,
)
from blockfold._chunks.marks import seal_mark
from blockfold._errors import InvalidDataError, LimitError, MalformedStreamError
from blockfold._json import binary, exact_json, get, untrusted
from blockfold._json.exact_json import JSON
from blockfold._requests.allowlist import allowed_block, checked_block, checked_facts, checksum

MAX_SEAL = 2_000_000  # Bytes, unpacked.
MAX_SEALS = 16_000_000  # Bytes, unpacked, in all the seals of a request together.
MAX_SEALED_BLOCKS = 20_000  # In all the seals of a request. Checking one is slow, and a few bytes can unpack to one.
_ROOM_FOR_UNSIGNED = 60_000  # Characters of server tools that are worth carrying, although nobody has signed them.
_LONGEST_SHORTENED = 64  # Characters. OpenAI allows no more in an id, and every whole seal is longer.
_SERVER_TOOLS = ("server_tool_call", "server_tool_result")


def entry_of(block: Fragment, dialect: str | None, text_at: int = 0, call_number: int = 0) -> JSON | None:
    """What a seal holds of a block: all but what the client echoes anyway."""
    allowed = allowed_block(without(block, "annotations"), dialect)
    kind = block["type"]
    if allowed is None or kind == "refusal" or (kind in MEDIA_TYPES and not is_signed(block)):
        return None
    if kind == "text":
        text = allowed["text"]
        return {"block": with_text(allowed, ""), "at": text_at, "length": len(text), "sum": checksum(text)}
    if kind in CLIENT_CALLS:
        return {"block": without(allowed, "error") | {"type": "tool_call", "args": {}}, "call": call_number}
    return {"block": allowed}


def packed(facts: JSON, entries: dict[int, JSON], is_native: bool) -> str:
    def size(*kinds: str) -> int:
        return sum(len(exact_json.encode(entry)) for entry in entries.values() if entry["block"]["type"] in kinds)

    if size(*_SERVER_TOOLS) > _ROOM_FOR_UNSIGNED:
        entries = _without(entries, _SERVER_TOOLS, unless_signed=True)
    if size(*MEDIA_TYPES) > MAX_SEAL // 2:
        entries = _without(entries, MEDIA_TYPES, unless_signed=False)
    data = exact_json.encode(facts | {"blocks": [{"index": index, **entry} for index, entry in entries.items()]})
    if len(data) > MAX_SEAL:  # It could never be opened again.
        return ""
    return seal_mark(is_native) + binary.to_url_base64(zlib.compress(data))


def _without(entries: dict[int, JSON], kinds: tuple[str, ...], unless_signed: bool) -> dict[int, JSON]:
    return {
        index: entry
        for index, entry in entries.items()
        if entry["block"]["type"] not in kinds or (unless_signed and is_signed(entry["block"]))
    }


class Opener:
    """Opens the seals of one request."""

    def __init__(self, allowance: untrusted.Allowance) -> None:
        self._allowance = allowance
        self._room = MAX_SEALS
        self._room_for_blocks = MAX_SEALED_BLOCKS

    def restored(self, seals: Sequence[str], blocks: list[Fragment]) -> tuple[list[Fragment], JSON] | None:
        """The answer as its provider gave it, and who that was. None if a seal is damaged."""
        try:
            entries: dict[int, JSON] = {}
            for seal in _without_copies(seals):
                record = self._unpacked(seal)
                entries |= {get.count(entry, "index"): entry for entry in self._entries_of(record)}
            facts = checked_facts(record)
            return _merged([entries[index] for index in sorted(entries)], blocks, facts["dialect"]), facts
        except (MalformedStreamError, ValueError, zlib.error):
            return None

    def _entries_of(self, record: JSON) -> list[JSON]:
        entries = get.objs(record, "blocks")
        self._room_for_blocks -= len(entries)
        if self._room_for_blocks < 0:
            raise LimitError(f"the seals hold more than {MAX_SEALED_BLOCKS:,} blocks")
        return entries

    def _unpacked(self, seal: str) -> JSON:
        limit = min(MAX_SEAL, self._room)
        inflater = zlib.decompressobj()
        data = inflater.decompress(binary.from_base64(seal[len(seal_mark(False)) :]), limit + 1)
        if len(data) > limit:
            raise LimitError(f"a seal unpacks to more than {MAX_SEAL:,} bytes, or all of them to {MAX_SEALS:,}")
        self._room -= len(data)
        record = untrusted.parsed(data, "a seal", self._allowance)
        if not inflater.eof or not isinstance(record, dict):
            raise InvalidDataError("the seal is damaged")
        return record


def _without_copies(seals: Sequence[str]) -> list[str]:
    """A seal may travel in two fields. What a client has left of it in an id that it shortened is no seal."""
    distinct = list(dict.fromkeys(seals))
    return [seal for seal in distinct if len(seal) > _LONGEST_SHORTENED] or distinct


def _merged(entries: list[JSON], echoed: list[Fragment], dialect: str | None) -> list[Fragment]:
    """The sealed blocks, filled in with the text and the calls that the client has echoed, in their first order."""
    text = "".join(streamed_text(block) for block in echoed if block["type"] == "text")
    calls = [block for block in echoed if block["type"] in CLIENT_CALLS]
    unmatched = {call["id"]: call for call in calls}
    blocks: list[Fragment] = []
    used = 0  # How much of the text is in `blocks`.
    claimed = 0  # How much of it entries have named. Each stretch is checked once, which keeps forged ones cheap.
    for entry in entries:
        block = checked_block(entry.get("block"), dialect)
        if block["type"] == "text":
            start, length = get.count(entry, "at"), get.count(entry, "length")
            if length <= 0:  # A bare signature has no place of its own in the text.
                start, length = used, 0
            elif start < claimed:
                continue
            own = text[start : start + length]
            claimed = max(claimed, start + length)
            if checksum(own) == entry.get("sum"):  # Otherwise the client has edited it.
                blocks += [make.text(text[used:start]), with_text(block, own)]
                used = start + len(own)
        elif block["type"] not in CLIENT_CALLS:
            blocks.append(block)
        elif call := _echo_of(block, get.count(entry, "call"), calls, unmatched):
            blocks.append(without(call, "extras") | as_fragment(get.only(block, "extras")))
    blocks.insert(_place_for_more_text(blocks), make.text(text[used:]))
    blocks += [block for block in echoed if block["type"] == "refusal"]
    blocks += [without(call, "extras") for call in unmatched.values()]
    return _with_calls_in_order([block for block in blocks if not is_blank(block)], calls)


def _with_calls_in_order(blocks: list[Fragment], echoed_calls: list[Fragment]) -> list[Fragment]:
    """A call that went out before anything was signed is in no seal, but keeps its place among the calls."""
    places = {call["id"]: place for place, call in enumerate(echoed_calls)}
    calls = iter(
        sorted((block for block in blocks if block["type"] in CLIENT_CALLS), key=lambda call: places[call["id"]])
    )
    return [next(calls) if block["type"] in CLIENT_CALLS else block for block in blocks]


def _place_for_more_text(blocks: list[Fragment]) -> int:
    """Before the calls, where providers want it, but never before earlier text."""
    kinds = [block["type"] for block in blocks]
    first_call = kinds.index("tool_call") if "tool_call" in kinds else len(kinds)
    return len(kinds) if "text" in kinds[first_call:] else first_call


def _echo_of(
    sealed: Fragment, number: int, calls: list[Fragment], unmatched: dict[str | None, Fragment]
) -> Fragment | None:
    """By id, and by order for a client that drops ids."""
    if sealed["id"] in unmatched:
        return unmatched.pop(sealed["id"])
    is_in_place = 0 <= number < len(calls) and calls[number]["name"] == sealed["name"]
    return unmatched.pop(calls[number]["id"], None) if is_in_place else None
