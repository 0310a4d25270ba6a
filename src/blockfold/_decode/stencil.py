"""The bytes of the fast path's template around its piece. An event that fits them is not even parsed."""

import re
from collections.abc import Callable
from typing import Any, Self

from blockfold._accumulate.sequence import Sequence
from blockfold._json.exact_json import loads_fast

_LF, _CR = b"\n\r"
_LONG_RUN = 4096  # Events. A pattern costs as much to compile as it saves on a thousand.
_SIMPLE_NOISE = rb'(?:"[ !#-\[\]-~]*+"|[1-9][0-9]{0,15}+)'  # Plain ASCII or a count, which need no parsing.
_STRING = rb'("[^"\\\r\n]*+(?:\\[^\r\n][^"\\\r\n]*+)*+")'


class Stencil:
    """The fixed bytes before and after a piece, which match events that differ only in their piece."""

    __slots__ = ("_separators", "after", "before", "end", "head", "inside", "start", "tail")

    def __init__(self, head: bytes, before: list[bytes], after: list[bytes], tail: bytes) -> None:
        # Between the head and the tail, noise may stand around the piece. These bytes part the values, outermost first.
        self.before, self.after = before, after
        self._separators = (*before, *reversed(after))
        self.head, self.tail = head, tail
        self.start, self.inside, self.end = slice(len(head)), slice(len(head), -len(tail)), slice(-len(tail), None)

    def framed(self, read: bytes, payload: Any) -> Self | None:
        """A stencil for a whole read, cut from one that holds nothing but this event and its framing."""
        opening, is_found, closing = read.partition(payload)
        if not is_found:  # Its data stood on several lines.
            return None
        return type(self)(opening + self.head, self.before, self.after, self.tail + closing)

    def _values_in(self, rest: bytes) -> list[Any]:
        """Each value between the head and the tail, in order. Raises ValueError if the event has another shape."""
        values = []
        for separator in self._separators:
            value, _, rest = rest.partition(separator)
            values.append(loads_fast(value))
        values.append(loads_fast(rest))
        return values

    def padded(self) -> "Stencil | None":
        """A stencil that allows spaces after the piece, or None if more than brackets follow the piece."""
        if type(self) is not Stencil or self.tail.strip(b"]} "):
            return None
        return PaddedStencil(self.head, [], [], self.tail.replace(b" ", b""))

    def piece_of(self, data: bytes) -> object:
        """The JSON value in the piece's place, or None if the bytes do not fit. The caller checks that it is text."""
        # The hot path. Comparing slices is quicker than `startswith`.
        if data[self.start] != self.head or data[self.end] != self.tail:
            return None
        rest = data[self.inside]
        if _LF in rest or _CR in rest:  # JSON would take these for spaces, but they end a line of the framing.
            return None
        try:
            return loads_fast(rest)
        except ValueError:
            return None


class NoisyStencil(Stencil):
    """For events with noise beside the piece, such as padding or a count. It need only be valid JSON."""

    __slots__ = ("_fits", "_uses")

    def __init__(self, head: bytes, before: list[bytes], after: list[bytes], tail: bytes) -> None:
        super().__init__(head, before, after, tail)
        self._uses = 0
        self._fits: Callable[[bytes], re.Match[bytes] | None] | None = None

    def piece_of(self, data: bytes) -> object:
        try:
            if self._fits is not None and (match := self._fits(data)):
                return loads_fast(match[1])
            rest = data[self.inside]
            if data[self.start] != self.head or data[self.end] != self.tail or _LF in rest or _CR in rest:
                return None
            self._uses += 1
            if self._uses == _LONG_RUN:
                self._fits = self._pattern().fullmatch
            for separator in self.before:
                noise, _, rest = rest.partition(separator)
                loads_fast(noise)
            for separator in self.after:
                rest, _, noise = rest.rpartition(separator)
                loads_fast(noise)
            return loads_fast(rest)
        except ValueError:
            return None

    def _pattern(self) -> re.Pattern[bytes]:
        """Matches the usual event in one step."""
        before = b"".join(_SIMPLE_NOISE + re.escape(separator) for separator in self.before)
        after = b"".join(re.escape(separator) + _SIMPLE_NOISE for separator in reversed(self.after))
        return re.compile(re.escape(self.head) + before + _STRING + after + re.escape(self.tail))


class NumberedStencil(Stencil):
    """For events that are numbered. One that is not the next may be a repeat, and takes the general path.

    The number must be the event's first or last varying value. The next one is known, so it is written into the head
    or the tail, and is compared with them and not parsed.
    """

    __slots__ = ("_ends", "_is_first", "_leading", "_sequence", "_trailing")

    def count_in(self, sequence: Sequence, is_first: bool) -> None:
        """Say where the number stands, and which sequence it continues."""
        self._sequence, self._is_first = sequence, is_first
        head, tail, leading, trailing = self.head, self.tail, self.before, self.after
        if is_first:
            head, leading = _around_a_number(head, leading[0]), leading[1:]
        else:
            tail, trailing = _around_a_number(trailing[0], tail), trailing[1:]
        self._ends, self._leading, self._trailing = (head, tail), leading, trailing

    def framed(self, read: bytes, payload: Any) -> Self | None:
        if framed := super().framed(read, payload):
            framed.count_in(self._sequence, self._is_first)
        return framed

    def piece_of(self, data: bytes) -> object:
        # The hot path.
        head, tail = self._ends
        number = self._sequence.last + 1
        if self._is_first:
            head %= number
        else:
            tail %= number
        rest = data.removeprefix(head).removesuffix(tail)
        if len(rest) + len(head) + len(tail) != len(data) or _LF in rest or _CR in rest:
            return None
        try:
            for separator in self._leading:
                noise, _, rest = rest.partition(separator)
                loads_fast(noise)
            for separator in self._trailing:
                rest, _, noise = rest.rpartition(separator)
                loads_fast(noise)
            piece = loads_fast(rest)
        except ValueError:
            return None
        if type(piece) is str:
            self._sequence.last = number
        return piece


def _around_a_number(before: bytes, after: bytes) -> bytes:
    """A `%` format that puts an integer between these bytes."""
    return before.replace(b"%", b"%%") + b"%d" + after.replace(b"%", b"%%")


class PaddedStencil(Stencil):
    """A stencil that ignores spaces among an event's last brackets, where Anthropic puts any number of them."""

    __slots__ = ()

    def piece_of(self, data: bytes) -> object:
        end = data.rfind(b'"') + 1
        if data[self.start] != self.head or data[end:].replace(b" ", b"") != self.tail:
            return None
        piece = data[len(self.head) : end]
        # A space after the event's first line ending would change its framing.
        if _LF in piece or _CR in piece or not data.endswith(self.tail.lstrip(b"]}")):
            return None
        try:
            return loads_fast(piece)
        except ValueError:
            return None


class CopyingStencil(Stencil):
    """A stencil for events that hold their piece twice, as OpenRouter's and Together's do.

    `copies` are the piece's other places among the varying values, in order.
    """

    __slots__ = ("copies",)
    copies: list[int]

    def framed(self, read: bytes, payload: Any) -> Self | None:
        if framed := super().framed(read, payload):
            framed.copies = self.copies
        return framed

    def piece_of(self, data: bytes) -> object:
        rest = data[self.inside]
        if data[self.start] != self.head or data[self.end] != self.tail or _LF in rest or _CR in rest:
            return None
        try:
            values = self._values_in(rest)
        except ValueError:
            return None
        piece = values[len(self.before)]
        for position in self.copies:
            if values[position] != piece:
                return None
        return piece
