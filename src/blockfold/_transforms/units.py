"""Cuts a text into words, lines or sentences, the same however it arrives."""

import re
from collections.abc import Callable
from functools import lru_cache

from blockfold._json import exact_json
from blockfold._transforms.reach import reach_of
from blockfold._transforms.rewriting import Rewriter

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "St", "Prof", "vs", "e.g", "i.e")
_NO_ABBREVIATION = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS)
_NO_LIST_NUMBER = r"(?<!^\d\.)(?<!^\d\d\.)"
# What ends each unit. None of these could match more, so a unit goes out with its last character.
_ENDINGS = {
    "word": re.compile(r"[\s\u3001-\u30ff\u3400-\u9fff]"),  # Chinese and Japanese have no spaces.
    "line": re.compile(r"\n"),
    "sentence": re.compile(
        rf"""[.!?…।؟]{_NO_ABBREVIATION}{_NO_LIST_NUMBER}["'”’)\]*_]{{0,4}}\s|[。！？\n]""",
        re.MULTILINE,
    ),
}
_LONGEST_ENDING = 64
_reach_of = lru_cache(maxsize=64)(reach_of)  # Each block asks.

Unit = str | re.Pattern[str]


def ending_of(unit: Unit) -> re.Pattern[str]:
    if isinstance(unit, str) and unit.strip().lower() in _ENDINGS:
        return _ENDINGS[unit.strip().lower()]
    if isinstance(unit, str) and unit.isalpha():
        raise ValueError(f"unknown unit {unit!r}: choose one of {', '.join(_ENDINGS)}, or give a compiled pattern")
    return re.compile(unit)


class Units(Rewriter):
    """Hands each whole unit to `change`."""

    def __init__(self, ending: re.Pattern[str], change: Callable[[str], str]) -> None:
        super().__init__()
        self._ending = ending
        # A user's pattern may match more, or less, once more has come.
        self._reach = None if ending in _ENDINGS.values() else _reach_of(ending)
        self._change = change
        self._early: list[str] = []  # The part of a long unit that need not be searched again.
        self._text = ""  # What a pattern may look back at, and then the rest of the unit.
        self._start = 0  # Of that rest, in `_text`.
        self._offset = 0  # Of the unit, in the block.

    def feed(self, piece: str) -> str:
        return self._read(self._text + piece, is_last=False)

    def end(self) -> str:
        changed = self._read(self._text, is_last=True)
        rest, self._start = self._text[self._start :], len(self._text)
        return changed + self._changed(rest) if rest or self._early else changed

    def _read(self, text: str, is_last: bool) -> str:
        changed, start = [], self._start
        doubt = None if is_last else self._start_of_doubt(text)
        for match in self._ending.finditer(text, start):
            end = match.end()
            if doubt is not None and (end == len(text) or match.start() >= doubt):
                break
            if end > start:
                changed.append(self._changed(text[start:end]))
                start = end
        if len(text) - start > 2 * _LONGEST_ENDING:
            self._early.append(text[start:-_LONGEST_ENDING])
            start = len(text) - _LONGEST_ENDING
        kept = max(start - _LONGEST_ENDING, 0)
        self._text, self._start = text[kept:], start - kept
        return "".join(changed)

    def _start_of_doubt(self, text: str) -> int | None:
        """From where on a match of a user's pattern may depend on text that has not come. None for a named unit."""
        if self._reach is None:
            return None
        run = self._reach.run.match(text[: -_LONGEST_ENDING - 1 : -1])
        return len(text) - (run.end() if run else 0)

    def _changed(self, rest: str) -> str:
        unit, self._early = "".join([*self._early, rest]), []
        changed = self._change(unit)
        if not isinstance(changed, str):
            raise TypeError(f"a transform's change() returns text, not {type(changed).__name__}")
        changed = exact_json.mend(changed)
        self.note_change(self._offset, unit, changed)
        self._offset += len(unit)
        return changed
