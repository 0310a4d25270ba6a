"""`re.sub` on a text that comes in pieces."""

import re
from collections.abc import Callable, Iterator

from blockfold._json import exact_json
from blockfold._transforms.reach import Reach
from blockfold._transforms.rewriting import Rewriter

Replacement = str | Callable[[re.Match[str]], str]
_PART = 128  # A search can take the square of its text's length, so a long piece is read in parts.
_SLACK = 16  # A match that ends so near the end of what was searched may go on.


class Substitution(Rewriter):
    """A match is certain once `longest` characters follow its start, or one that the pattern cannot take.

    A match that fills those characters is still growing. It is searched again in twice as many, until it ends.
    """

    def __init__(self, pattern: re.Pattern[str], replacement: Replacement, longest: int, reach: Reach) -> None:
        super().__init__()
        self._pattern = pattern
        self._replacement = replacement
        self._longest = longest
        self._search, self._first, self._run = pattern.search, reach.first.search, reach.run.match
        self._anchor = reach.anchor
        self._may_outgrow = reach.longest > longest
        self._slack = max(min(_SLACK, (longest + 1) // 2), reach.longest_unit)
        self._trimmed_from = 2 * longest
        self._text = ""  # What the pattern may look back at, and then what is held.
        self._held = 0  # Where that starts in `_text`.
        self._offset = 0  # Of `_text`, in the block.
        self._growing: _Growing | None = None

    @property
    def settled(self) -> int:
        may_add_at_the_end = self._first("") is not None  # Its match may be empty.
        return self._offset + self._held - may_add_at_the_end

    def feed(self, piece: str) -> str:
        if len(piece) > _PART or self._growing:
            return self._feed_in_parts(piece, is_last=False)
        text = self._feed_part(piece)
        return text + self._feed_in_parts("", is_last=False) if self._growing else text

    def end(self) -> str:
        released = ""
        while True:
            released += self._feed_in_parts("", is_last=True)
            released += self._release(self._text, len(self._text) + 1)  # A match may be empty, and at the very end.
            if not self._growing:
                return released

    def _feed_in_parts(self, text: str, is_last: bool) -> str:
        released, position = [], 0
        while True:
            part = text[position : position + _PART]
            position += len(part)
            if self._growing:
                ended = self._grow(self._growing, part, is_last and position == len(text))
                if ended:
                    replacement, rest = ended
                    released.append(replacement)
                    released += self._read_again(rest)
                    continue
            elif part:
                released.append(self._feed_part(part))
                continue
            if position == len(text):
                return "".join(released)

    def _read_again(self, rest: str) -> list[str]:
        """What follows a long match was only held, and is now searched itself."""
        released = []
        for position in range(0, len(rest), _PART):
            if self._growing:
                self._growing.add(rest[position:])
                break
            released.append(self._feed_part(rest[position : position + _PART]))
        return released

    def _feed_part(self, piece: str) -> str:
        text, start = self._text + piece, self._held
        run = self._run(text[start:][::-1], 0, self._longest).end()  # type: ignore[union-attr]
        doubtful = self._first(text, len(text) - run)
        certain = doubtful.start() if doubtful else len(text)
        if certain <= start:
            self._text = text
            return ""
        if start < self._trimmed_from and (self._anchor not in text or not self._search(text, start)):  # The hot path.
            self._text, self._held = text, certain
            return text[start:certain]
        return self._release(text, certain)

    def _release(self, text: str, certain: int) -> str:
        """Replace the matches that start before `certain`, and return the text up to there or to a growing match."""
        parts, start = [], self._held
        for match in self._matches(text, certain):
            parts.append(text[start : match.start()])
            if self._is_growing(match, self._longest):
                self._growing = _Growing(match, 2 * self._longest)
                start = certain = match.start()
                break
            parts.append(self._replace(match))
            start = match.end()
        if start < certain:
            parts.append(text[start:certain])
            start = min(certain, len(text))
        self._text, self._held = text, start
        if not self._growing:
            self._trim()
        return "".join(parts)

    def _trim(self) -> None:
        if self._held >= self._trimmed_from:
            dropped = self._held - self._longest
            self._text, self._held = self._text[dropped:], self._longest
            self._offset += dropped

    def _matches(self, text: str, certain: int) -> Iterator[re.Match[str]]:
        """Those that start before `certain`, each as far as `longest` characters show it."""
        anchor = text.find(self._anchor, self._held)
        if anchor < 0:
            return
        matches = self._pattern.finditer(text, max(self._held, anchor - self._longest))
        while (match := next(matches, None)) and (at := match.start()) < certain:
            if match.end() - at > self._longest:  # Had it come in small pieces, only this much would have been seen.
                match = self._pattern.match(text, at, at + self._longest)
                matches = self._pattern.finditer(text, max(match.end() if match else 0, at + 1))
            if match:
                yield match

    def _is_growing(self, match: re.Match[str], window: int) -> bool:
        """Whether a match that was found in this many characters may go on beyond them."""
        limit = match.start() + window
        if not self._may_outgrow or match.end() <= limit - self._slack:
            return False
        return self._run(match.string, match.start(), limit).end() == limit  # type: ignore[union-attr]

    def _grow(self, growing: "_Growing", piece: str, is_last: bool) -> tuple[str, str] | None:
        """Take more text. Once the match has ended, returns its replacement and what follows it."""
        growing.add(piece)
        at = growing.match.start()
        while is_last or growing.is_ready(self._run):
            text = growing.text()
            wider = self._pattern.match(text, at, at + growing.window)
            growing.match = wider or growing.match
            if not (wider and self._is_growing(wider, growing.window)):
                # With no wider match there was none at all: the end of the window had passed for that of a word.
                replacement, end = self._replace(wider) if wider else growing.match[0], growing.match.end()
                self._text, self._held, self._growing = text[:end], end, None
                self._trim()
                return replacement, text[end:]
            growing.window *= 2
        return None

    def _replace(self, match: re.Match[str]) -> str:
        new = self._replacement_for(match)
        self.note_change(self._offset + match.start(), match[0], new)
        return new

    def _replacement_for(self, match: re.Match[str]) -> str:
        replacement = self._replacement
        if isinstance(replacement, str):  # `expand` parses its template anew each time.
            return exact_json.mend(match.expand(replacement) if "\\" in replacement else replacement)
        new = replacement(match)
        if not isinstance(new, str):
            raise TypeError(f"a replacement function returns text, not {type(new).__name__}")
        return exact_json.mend(new)


class _Growing:
    """A match that may go on, and the text that has come since. `window` is how much of it to search next."""

    def __init__(self, match: re.Match[str], window: int) -> None:
        self.match = match
        self.window = window
        self._pieces = [match.string]
        self._length = len(match.string)
        self._unchecked = [match.string[match.start() :]]
        self._is_broken = False  # A character has come that the pattern cannot take.

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._unchecked.append(piece)
        self._length += len(piece)

    def is_ready(self, run: Callable[[str], re.Match[str] | None]) -> bool:
        """Whether no more text could change what the window holds of the match."""
        unchecked, self._unchecked = "".join(self._unchecked), []
        self._is_broken |= run(unchecked).end() < len(unchecked)  # type: ignore[union-attr]
        return self._is_broken or self._length >= self.match.start() + self.window

    def text(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]
