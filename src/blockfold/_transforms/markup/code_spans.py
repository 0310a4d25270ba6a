"""Follows Markdown's code spans and fences in prose, since markup inside them is only quoted."""

import re

from blockfold._transforms.markup.scanner import Emit, Reading, Scanner, ignore, markers

_RUNS = {"`": re.compile("`*"), "~": re.compile("~*")}
_BLANKS = re.compile(r"[^\S\n]*")
_DEEPEST_INDENT = 16
_LONGEST_RUN = 32  # Longer runs count as equal. Looking for a marker costs the square of its length.


class CodeSpans:
    """Whether the cursor is in code, and what will close it."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self.opening = ""  # The backticks or tildes that opened it.
        self._is_fence = False
        self._needs_own_line = False
        self._block_start = 0
        self._looked_ahead: dict[str, tuple[int, bool]] = {}  # By opening: how far, and whether it closed there.

    @property
    def is_in_span(self) -> bool:
        return bool(self.opening) and not self._is_fence

    def leave(self) -> None:
        """Markup has begun a new block."""
        self.opening, self._block_start = "", self._scanner.offset

    def read(self, marker: str, emit: Emit) -> Reading[None]:
        """Pass a run of backticks or tildes, or the newline at which a span ends."""
        scanner = self._scanner
        if marker == "\n":
            scanner.at += 1
            emit(marker)
            self.opening = ""
            return
        start = scanner.offset
        indent = scanner.since(max(start - _DEEPEST_INDENT - 1, self._block_start)).rpartition("\n")[2]
        starts_line = len(indent) <= _DEEPEST_INDENT and not indent.strip()
        yield from scanner.run(_RUNS[marker[0]], emit)
        run = scanner.since(start)[:_LONGEST_RUN]
        if not self.opening:
            self._is_fence = len(run) >= 3
            self.opening = run if starts_line or run[0] == "`" else ""
            self._needs_own_line = starts_line and self._is_fence
        elif self._is_closed_by(run) and (starts_line or not self._needs_own_line):
            self.opening = ""

    def _is_closed_by(self, run: str) -> bool:
        return run.startswith(self.opening) if self._is_fence else run == self.opening

    def closes_later(self) -> Reading[bool]:
        """Look ahead for its end. A stray backtick, or a fence left open, must not hide the end of the reasoning."""
        scanner = self._scanner
        start = scanner.offset
        known_until, closes = self._looked_ahead.get(self.opening, (0, False))
        if start < known_until:
            return closes
        ends = markers(self.opening) if self._is_fence else markers(self.opening, "\n")
        closes = (yield from scanner.until(ends, ignore)) == self.opening
        if closes and self._is_fence:
            yield from scanner.run(_RUNS[self.opening[0]], ignore)
            yield from scanner.run(_BLANKS, ignore)
            closes = not (yield from scanner.ahead(1)).isalnum()  # With a language's name, it opens another.
        self._looked_ahead[self.opening] = scanner.offset, closes
        scanner.go_to(start)
        return closes
