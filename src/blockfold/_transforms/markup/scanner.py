"""A cursor in a text that is still arriving. No step's result depends on where the pieces were cut."""

import re
from collections.abc import Callable, Generator
from functools import lru_cache
from typing import TypeVar

from blockfold._chunks.rope import MAX_LOOSE_PIECES, Rope

T = TypeVar("T")
Reading = Generator[None, None, T]  # It yields when it needs more text.
Emit = Callable[[str], None]
_SPACE = re.compile(r"\s*")
_REPEAT_STEP = 8


class Ended(Exception):
    """The text has ended in the middle of something."""


class Mismatch(Exception):
    """The text is not what the syntax requires here."""


class Markers:
    """Strings to look for. Where several match, the longest wins."""

    def __init__(self, *markers: str) -> None:
        self.longest_first = sorted(filter(None, markers), key=len, reverse=True)
        self.longest = max(map(len, self.longest_first), default=0)
        self.beginnings = {marker[:size] for marker in self.longest_first for size in range(len(marker))}
        initials = "".join(re.escape(marker[0]) for marker in self.longest_first)
        # Where a marker stands, or may stand once the text goes on. A leading set of characters makes `search` quick.
        wholes = [f"(?<={re.escape(marker[0])})(?={re.escape(marker[1:])})" for marker in self.longest_first]
        seconds = "".join(re.escape(marker[1:2]) for marker in self.longest_first)
        cut = [rf"(?=[{seconds}](?s:.{{0,{self.longest}}}+)\Z)"] if seconds else []
        tests = "|".join([*wholes, *cut, r"\Z"])
        self.start_pattern = f"[{initials}](?:{tests})" if initials else "(?!)"
        self.search = re.compile(self.start_pattern).search
        self.has_none = re.compile(f"[^{initials}]*" if initials else "(?s).*").fullmatch


markers = lru_cache(maxsize=1024)(Markers)


def ignore(text: str) -> None:
    pass


class Scanner:
    """`text` is the window that is being read, and `at` the place in it. What has left it is kept for going back."""

    def __init__(self) -> None:
        self.text = ""
        self.at = 0
        self.is_over = False
        self.is_cut = False  # It is over, and the model would have gone on.
        self._base = 0  # The window's offset in the whole.
        self._whole = Rope()
        # While the reader waits at the window's end: which pieces it would only emit, and where to.
        self._bypass: tuple[Callable[[str], object], Emit] | None = None

    def feed(self, piece: str) -> bool:
        """Returns whether the reader must be resumed. Most pieces need not pass through all its generators."""
        loose = self._whole.loose  # The hot path repeats `Rope.append`, to save a call.
        loose.append(piece)
        if len(loose) > MAX_LOOSE_PIECES:
            self._whole.compact()
        bypass = self._bypass
        if bypass and bypass[0](piece):
            self._base += self.at + len(piece)
            self.text, self.at = "", 0
            bypass[1](piece)
            return False
        self._base += self.at
        self.text = self.text[self.at :] + piece
        self.at = 0
        return True

    @property
    def offset(self) -> int:
        return self._base + self.at

    def go_to(self, offset: int) -> None:
        if offset < self._base:
            self.text, self._base = self._whole.since(offset), offset
        self.at = offset - self._base

    def since(self, offset: int) -> str:
        """The text from there to the cursor."""
        if offset >= self._base:
            return self.text[offset - self._base : self.at]
        return self._whole.since(offset)[: self.offset - offset]

    def before(self, end: int, count: int, floor: int = 0) -> str:
        """Up to `count` characters before the offset `end`, and none before the offset `floor`."""
        start = max(end - count, floor)
        if start >= self._base:
            return self.text[start - self._base : max(end - self._base, 0)]
        return self._whole.since(start)[: max(end - start, 0)]

    def _marker_here(self, wanted: Markers) -> str | None:
        """The marker at the cursor, or "" for none, or None if only more text can tell."""
        ahead = self.text[self.at : self.at + wanted.longest]
        if ahead in wanted.beginnings and not self.is_over:
            return None
        for marker in wanted.longest_first:
            if ahead.startswith(marker):
                return marker
        return ""

    def peek(self, wanted: Markers) -> Reading[str]:
        """The marker at the cursor, or ""."""
        while (marker := self._marker_here(wanted)) is None:
            yield
        return marker

    def ahead(self, count: int) -> Reading[str]:
        """The next characters, which are fewer only at the end."""
        while len(self.text) - self.at < count and not self.is_over:
            yield
        return self.text[self.at : self.at + count]

    def take(self, *wanted: str) -> Reading[str]:
        """Pass one of these if it is next, and return it."""
        marker = yield from self.peek(markers(*wanted))
        self.at += len(marker)
        return marker

    def take_repeat(self, text: str) -> Reading[bool]:
        """Pass this text if it is next. Unlike a marker, it may be long."""
        start = self.offset
        for at in range(0, len(text), _REPEAT_STEP):
            piece = text[at : at + _REPEAT_STEP]
            if (yield from self.ahead(len(piece))) != piece:
                self.go_to(start)
                return False
            self.at += len(piece)
        return True

    def expect(self, *wanted: str) -> Reading[str]:
        """Pass any white space and then one of these strings, and return it. Raises `Ended` or `Mismatch` if none."""
        yield from self.skip_space()
        if marker := (yield from self.take(*wanted)):
            return marker
        raise Ended if self.ends_within(*wanted) else Mismatch

    def ends_within(self, *wanted: str) -> bool:
        """Whether the text ends here, or after the beginning of one of these."""
        sought = markers(*wanted)
        return self.is_over and self.text[self.at : self.at + sought.longest] in sought.beginnings

    def until(self, wanted: Markers, emit: Emit) -> Reading[str]:
        """Emit the text up to the next marker, and return that without passing it. At the end it returns ""."""
        search = wanted.search
        while True:  # The hot loop of prose and of long values.
            text, start = self.text, self.at
            marker: str | None = None
            found = search(text, start)
            while found:
                self.at = found.start()
                if (marker := self._marker_here(wanted)) != "":
                    break
                found = search(text, self.at + 1)
            else:
                self.at = len(text)
            if self.at > start:
                emit(text[start : self.at])
            if marker or self.is_over:
                return marker or ""
            if self.at == len(text):
                self._bypass = wanted.has_none, emit
            yield
            self._bypass = None

    def run(self, characters: re.Pattern[str], emit: Emit) -> Reading[None]:
        """Emit the text for as long as it consists of these characters."""
        while True:
            match = characters.match(self.text, self.at)
            if match and match[0]:
                self.at = match.end()
                emit(match[0])
            if self.at < len(self.text) or self.is_over:
                return
            self._bypass = characters.fullmatch, emit
            yield
            self._bypass = None

    def skip_space(self) -> Reading[None]:
        return self.run(_SPACE, ignore)

    def word(self, characters: re.Pattern[str], longest: int) -> Reading[str]:
        """Pass a run of these characters, and return it. A run of more than `longest` raises `Mismatch`."""
        while True:
            match = characters.match(self.text, self.at, self.at + longest + 1)
            word = match[0] if match else ""
            if len(word) > longest:
                raise Mismatch
            if self.at + len(word) < len(self.text) or self.is_over:
                self.at += len(word)
                return word
            yield
