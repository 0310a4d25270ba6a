"""A step's record: what the browser keeps beside the parts that it shows, so that the answer can be made again.

It is JSON text, since JavaScript would round long numbers in an object. Each block stands in it without the text or
arguments that a part holds already. `shown` has each part's checksum, so that an edit shows. `_inbound.py` reads it.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import PROSE_TYPES, STREAMED_KEY, is_blank, streamed_text, without
from blockfold._chunks.own_metadata import own_fields
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._requests.allowlist import allowed_block, allowed_facts, checksum

VERSION = 1
DENIED = "denied_call"  # In the metadata of a result that stands for a denial: the id that the page knows the call by.
DISCARDED = "blockfold-discarded"  # The name of the data that tells the page which parts were taken back.
_LONG_NUMBER = re.compile(r"\d{16}|\de\+")  # JavaScript is exact up to 15 digits, and writes 1e+16 as an integer.


class Span(NamedTuple):
    """A stretch of a part's text."""

    key: str
    start: int
    end: int


class Shown:
    """Which part of the page shows which block of one step."""

    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = {}  # The pieces of each prose part, and the URL of each file.
        self.keys: dict[int, str] = {}  # Of the part that shows a call or a file.
        self.call_ids: list[str] = []
        self._starts: dict[str, dict[int, int]] = {}  # Where in a prose part each of its blocks begins.

    def block_begins(self, key: str, index: int, position: int) -> None:
        self._starts.setdefault(key, {})[index] = position

    def citations(self, fold: Fold) -> list[JSON]:
        """The step's citations so far, with their places."""
        cited = sorted(index for index, draft in fold.drafts.items() if draft.fields.get("annotations"))
        if not cited:
            return []
        texts = self._joined_texts()
        spans = self._spans(texts)
        units = cache(lambda key: _Utf16(texts[key]))
        citations: list[JSON] = []
        for index in cited:
            block = fold.drafts[index].block()
            own = _showing(spans.get(index, []), streamed_text(block), texts) if block["type"] in PROSE_TYPES else []
            citations += _placed_citations(index, block, own, units)
        return citations

    def record(self, fold: Fold) -> str:
        texts = self._joined_texts()
        spans = self._spans(texts)
        entries: list[JSON] = []
        for index, draft in sorted(fold.drafts.items()):
            if not draft.fields or is_blank(block := draft.block()):
                continue
            own = _showing(spans.get(index, []), streamed_text(block), texts) if block["type"] in PROSE_TYPES else []
            if allowed := allowed_block(block, fold.facts.get("dialect")):
                entries.append(_entry(allowed, own, self.keys.get(index)))
        record = {
            "version": VERSION,
            **allowed_facts(fold),
            **get.only(fold.facts, "id", "usage", "finish_reason", "complete"),
            **get.only(own_fields(fold.metadata), "typed"),
            "shown": {key: checksum(text) for key, text in texts.items()} | dict.fromkeys(self.call_ids, 0),
            "blocks": entries,
        }
        return exact_json.dumps(record)

    def _joined_texts(self) -> dict[str, str]:
        return {key: "".join(pieces) for key, pieces in self.texts.items()}

    def _spans(self, texts: dict[str, str]) -> dict[int, list[Span]]:
        spans: dict[int, list[Span]] = {}
        for key, starts in self._starts.items():
            ends = [*list(starts.values())[1:], len(texts[key])]
            for (index, start), end in zip(starts.items(), ends, strict=True):
                spans.setdefault(index, []).append(Span(key, start, end))
        return spans


def _showing(spans: list[Span], text: str, texts: dict[str, str]) -> list[Span]:
    """The last spans, which hold the text. Any before them show what the provider has since corrected."""
    first, length = len(spans), 0
    while first and length < len(text):
        first -= 1
        length += spans[first].end - spans[first].start
    is_shown = "".join(texts[key][start:end] for key, start, end in spans[first:]) == text
    return spans[first:] if is_shown else []


def _entry(block: Fragment, spans: list[Span], key: str | None) -> JSON:
    if spans:
        return {"block": without(block, STREAMED_KEY[block["type"]]), "spans": spans}
    if key is None or block["type"] in PROSE_TYPES:
        return {"block": block}
    if block["type"] == "tool_call" and not _LONG_NUMBER.search(exact_json.dumps(block["args"])):
        block = without(block, "args")
    return {"block": without(block, "base64", "url"), "key": key}


def _placed_citations(
    index: int, block: Fragment, spans: list[Span], units: Callable[[str], "_Utf16"]
) -> Iterator[JSON]:
    for note in block.get("annotations", ()):
        if note.get("type") == "citation":
            place = _place(note, spans[0], units(spans[0].key)) if spans else {}
            yield get.non_empty(note, ("extras",)) | {"block": index} | place


def _place(citation: AnyAnnotation, span: Span, units: "_Utf16") -> JSON:
    """Where the citation is in its part's text. One that has no offsets covers its whole block."""
    length = span.end - span.start
    end = min(max(citation.get("end_index", length), 0), length)
    start = min(max(citation.get("start_index", 0), 0), end)
    return {"part": span.key, "start": units.before(span.start + start), "end": units.before(span.start + end)}


class _Utf16:
    """JavaScript counts a character past U+FFFF as two."""

    def __init__(self, text: str) -> None:
        self._doubles = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]

    def before(self, position: int) -> int:
        return position + bisect_left(self._doubles, position)
