"""Finds where the JSON begins in a text that streams: at its start, or inside its first Markdown code fence."""

import re
from collections.abc import Iterator
from typing import Any

from blockfold._json import exact_json

# Patterns stay text, and `re` compiles them on first use.
_OPENING = r"(?i)(```+|~~~+)[ \t]*(json[c5]?)?[ \t]*\r?(\n|(?=[\[{]))"
_LABELLED_OPENING = r"(?im)^(```+|~~~+)[ \t]*json[c5]?[ \t]*\r?\n"
_OPENING_SO_FAR = r"(?i)[ \t]*(j|js|jso|json[c5]?)?[ \t]*\r?"
_ANY_FENCE = r"```+|~~~+"
_JSON_START = r'\s*([\[{"]|-?\d|true|false|null)'
_WORDS = ("true", "false", "null", "-")
_LONGEST_OPENING = 40


class Fence:
    """Passes on only the JSON in a text that comes in pieces."""

    def __init__(self, may_be_unfenced: bool = True) -> None:
        self.is_unfenced = False  # The text itself began as JSON.
        self._has_begun = False
        self._is_at_start = may_be_unfenced
        self._is_in_other_code = False
        self._held = ""  # What may be the start of a fence.

    def inside(self, piece: str) -> str:
        """The part of this piece that is for the parser. The parser itself stops at the closing fence."""
        if self._has_begun:
            return piece
        text = (self._held + piece).lstrip("\ufeff")
        if self._is_at_start and re.match(_JSON_START, text):
            self._has_begun = self.is_unfenced = True
            return text
        self._is_at_start = self._is_at_start and any(word.startswith(text.lstrip()) for word in _WORDS)
        start = self._skip_prose(text)
        return text[start:] if self._has_begun else ""

    def _may_grow(self, after_fence: str) -> bool:
        """Whether more text could still change what this fence is."""
        return not after_fence if self._is_in_other_code else bool(re.fullmatch(_OPENING_SO_FAR, after_fence))

    def _skip_prose(self, text: str) -> int:
        position = 0
        for fence in re.finditer(_ANY_FENCE, text):
            if not self._is_in_other_code and (opening := re.compile(_OPENING).match(text, fence.start())):
                self._has_begun = True
                return opening.end()
            if len(text) - fence.start() < _LONGEST_OPENING and self._may_grow(text[fence.end() :]):
                self._held = text[fence.start() :]
                return len(text)
            self._is_in_other_code = not self._is_in_other_code
            position = fence.end()
        self._held = text[-_LONGEST_OPENING:] if self._is_at_start else text[position:][-2:]
        return len(text)


def json_in(text: str) -> Any:
    """The JSON that a whole text is, or else the JSON in its first code fence. Raises ValueError if it has neither.

    If the first fence holds something else, the first that is labelled as JSON counts.
    """
    text = text.lstrip("\ufeff").strip()
    try:
        return exact_json.parse_strictly(text)
    except ValueError as failure:
        last_failure = failure
    for fenced in _fenced_texts(text):
        try:
            return exact_json.parse_strictly(fenced, until=("```", "~~~"))
        except ValueError as failure:
            last_failure = failure
    raise last_failure


def _fenced_texts(text: str) -> Iterator[str]:
    """What follows the opening of the first fence that may hold JSON, and then of the first that is labelled so."""
    if first := Fence(may_be_unfenced=False).inside(text + "\n"):
        yield first
    if labelled := re.search(_LABELLED_OPENING, text):
        yield text[labelled.end() :]
