"""Finds how far prose runs on in spite of its brackets, so that code and JSON are not tried as a call at each one.

A bracket can matter in two ways. It may open a call that has no marker, which then names an offered tool. Or it may
start the arguments of a call whose head has slipped. The patterns here stop at every bracket that could do either, and
at any that only more text can decide. So skipping changes no result, wherever the text is cut.
"""

import re
from functools import cached_property

from blockfold._transforms.markup import heads
from blockfold._transforms.markup.likeness import any_of
from blockfold._transforms.markup.scanner import Scanner, markers
from blockfold._transforms.markup.syntax import Syntax

BRACKETS = ("{", "[")
_WORTH_SKIPPING = 32  # Characters. A live stream's pieces are shorter, and need no pattern to be compiled.
_LONGEST_SKIP = 2048  # Characters. It bounds the search that is wasted if a head's remains come first.
_STRING = r'"[^"\n]*+(?:"|\Z)'


class PlainBrackets:
    """The stretches of prose in which no bracket belongs to a call."""

    def __init__(self, scanner: Scanner, syntax: Syntax) -> None:
        self._scanner, self._syntax = scanner, syntax
        self._stops: dict[tuple[str, bool], re.Pattern[str]] = {}

    def next_stop(self, kind: str, is_in_span: bool) -> int:
        """The offset of the next marker, or of the next bracket that may open a call, in prose of this type."""
        scanner = self._scanner
        end = min(len(scanner.text), scanner.at + _LONGEST_SKIP)
        if end - scanner.at < _WORTH_SKIPPING:
            return scanner.offset
        if (kind, is_in_span) not in self._stops:
            self._stops[kind, is_in_span] = self._stop_pattern(kind, is_in_span)
        found = self._stops[kind, is_in_span].search(scanner.text, scanner.at, end)
        return scanner.offset + (found.start() if found else end) - scanner.at

    def _stop_pattern(self, kind: str, is_in_span: bool) -> re.Pattern[str]:
        others = [marker for marker in self._syntax.within[kind, is_in_span].longest_first if marker not in BRACKETS]
        names = any_of(self._syntax.schemas)
        quoted_name = rf'"(?:(?:{names})"|[^"\n\\]*+\\[u/])'  # With such an escape, any string may be a name.
        openings = {
            "{": rf'\{{(?:[^{{}}"]++|(?!{quoted_name}){_STRING})*+(?:{quoted_name}|\Z)',
            "[": rf"\[\s*+(?:(?:{names})\s*+\(|[\w.:/@$-]*+\s*+\Z)",
        }
        calls = [pattern for bracket, pattern in openings.items() if bracket in self._syntax.forms_by_start]
        return re.compile("|".join([markers(*others).start_pattern, *calls]))

    def next_head(self, start: int, end: int, floor: int) -> int:
        """The offset of the first sign of a slipped head before `end`, but no less than `start`. With none, `end`.

        No head begins before the offset `floor`.
        """
        if start >= end:
            return end
        scanner = self._scanner
        prose = scanner.before(end, end - start + heads.LONGEST_HEAD, floor)
        found = self._remains.search(prose)
        return end if found is None else max(end - len(prose) + found.start(), start)

    @cached_property
    def _remains(self) -> re.Pattern[str]:
        return heads.signs_of_a_head(self._syntax.forms_by_arguments["{"], self._syntax)
