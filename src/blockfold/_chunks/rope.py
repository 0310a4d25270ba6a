"""Text that grows in small pieces. `str + str` would copy all of it for each."""

MAX_LOOSE_PIECES = 32
_COMPACT_SIZE = 1024
_RESENT_SHARE = 32


class Rope:
    """Text that grows in small pieces, at a cost in time and memory that is linear in its length."""

    __slots__ = ("_compacted", "_length", "loose")

    def __init__(self, text: str = "") -> None:
        self.loose: list[str] = []  # The fast path adds to it directly.
        self._compacted = [text]
        self._length = len(text)  # Of the compacted pieces.

    def append(self, piece: str) -> None:
        self.loose.append(piece)
        if len(self.loose) > MAX_LOOSE_PIECES:
            self.compact()

    def compact(self) -> None:
        """Join the loose pieces, since a string's header weighs ten times as much as a token."""
        joined, compacted = "".join(self.loose), self._compacted
        self.loose.clear()
        self._length += len(joined)
        if len(compacted[-1]) < _COMPACT_SIZE:
            compacted[-1] += joined
        else:
            compacted.append(joined)

    def __len__(self) -> int:
        return self._length + sum(map(len, self.loose))

    def __str__(self) -> str:
        if not self.loose and len(self._compacted) == 1:
            return self._compacted[0]
        text = "".join(self._compacted + self.loose)
        self._compacted, self._length = [text], len(text)
        self.loose.clear()
        return text

    def since(self, offset: int) -> str:
        """The text from `offset` on, without touching what comes before it."""
        if not offset and len(self._compacted) < 2:
            return str(self)
        self.compact()
        missing = self._length - offset  # Counted from the end, where the news is.
        tail = []
        for piece in reversed(self._compacted):
            if missing <= 0:
                break
            tail.append(piece[-missing:])
            missing -= len(piece)
        return "".join(reversed(tail))


def is_worth_resending(length: int, last_sent: int) -> bool:
    """Whether a value that can only be sent whole has grown enough to be sent again.

    Waiting for a share of growth keeps the size of all the copies linear.
    """
    return (length - last_sent) * _RESENT_SHARE > last_sent
