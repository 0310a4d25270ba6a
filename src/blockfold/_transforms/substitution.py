"""`re.sub` on a text that comes in pieces."""

import re
from collections.abc import Callable

from blockfold._data import exact_json
from blockfold._transforms.reach import Reach
from blockfold._transforms.rewriting import Rewriter

Replacement = str | Callable[[re.Match[str]], str]
_WINDOW = 1024  # A search can take the square of its text's length, so a long piece is read in parts.


class Substitution(Rewriter):
    """A match is certain once `longest` characters follow its start, or one that the pattern cannot take."""

    def __init__(self, pattern: re.Pattern[str], replacement: Replacement, longest: int, reach: Reach) -> None:
        super().__init__()
        self._pattern = pattern
        self._replacement = replacement
        self._longest = longest
        self._search, self._first, self._run = pattern.search, reach.first.search, reach.run.match
        self._trimmed_from = 2 * longest
        self._text = ""  # What the pattern may look back at, and then what is held.
        self._held = 0  # Where that starts in `_text`.
        self._offset = 0  # Of `_text`, in the block.

    def feed(self, piece: str) -> str:
        if len(piece) > _WINDOW:
            return "".join([self.feed(piece[at : at + _WINDOW]) for at in range(0, len(piece), _WINDOW)])
        text, start = self._text + piece, self._held
        run = self._run(text[start:][::-1], 0, self._longest).end()  # type: ignore[union-attr]
        doubtful = self._first(text, len(text) - run)
        certain = doubtful.start() if doubtful else len(text)
        if certain <= start:
            self._text = text
            return ""
        if start < self._trimmed_from and not self._search(text, start):  # The hot path.
            self._text, self._held = text, certain
            return text[start:certain]
        return self._release(text, certain)

    def end(self) -> str:
        return self._release(self._text, len(self._text) + 1)  # A match may be empty, and at the very end.

    def _release(self, text: str, certain: int) -> str:
        """Replace the matches that start before `certain`, and return the text up to there."""
        start = self._held
        released = ""
        match = self._search(text, start)
        if match and match.start() < certain:
            released, start = self._replace_all(text, certain)
        if start < certain:
            released += text[start:certain]
            start = min(certain, len(text))
        if start >= self._trimmed_from:
            dropped = start - self._longest
            text, start = text[dropped:], self._longest
            self._offset += dropped
        self._text, self._held = text, start
        return released

    def _replace_all(self, text: str, certain: int) -> tuple[str, int]:
        parts, start = [], self._held
        matches = self._pattern.finditer(text, start)
        while (match := next(matches, None)) and (at := match.start()) < certain:
            if match.end() - at > self._longest:  # Had it come in small pieces, only this much would have been seen.
                match = self._pattern.match(text, at, at + self._longest)
                matches = self._pattern.finditer(text, max(match.end() if match else 0, at + 1))
            if match:
                new = self._replacement_for(match)
                self.note_change(self._offset + at, match[0], new)
                parts += [text[start:at], new]
                start = match.end()
        return "".join(parts), start

    def _replacement_for(self, match: re.Match[str]) -> str:
        replacement = self._replacement
        new = match.expand(replacement) if isinstance(replacement, str) else replacement(match)
        if not isinstance(new, str):
            raise TypeError(f"a replacement function returns text, not {type(new).__name__}")
        return exact_json.mend(new)
