"""Text that grows in small pieces. `str + str` would copy all of it for each."""

MAX_LOOSE_PIECES = 16
_SEALED_SIZE = 1024


class Rope:
    """Text that grows in small pieces, at a cost in time and memory that is linear in its length."""

    __slots__ = ("_length", "_sealed", "loose")

    def __init__(self) -> None:
        self.loose: list[str] = []  # The short lane appends here itself, so the list is never swapped.
        self._sealed: list[str] = []
        self._length = 0

    def append(self, piece: str) -> None:
        self.loose.append(piece)
        if len(self.loose) > MAX_LOOSE_PIECES:
            self.seal()

    def seal(self) -> None:
        """Join the loose pieces, since a string's header weighs ten times as much as a token."""
        if self.loose:
            joined = "".join(self.loose)
            self.loose.clear()
            self._length += len(joined)
            if self._sealed and len(self._sealed[-1]) < _SEALED_SIZE:
                self._sealed[-1] += joined
            else:
                self._sealed.append(joined)

    def __len__(self) -> int:
        self.seal()
        return self._length

    def __str__(self) -> str:
        if self.loose:
            self.seal()
        if len(self._sealed) != 1:
            self._sealed = ["".join(self._sealed)]
        return self._sealed[0]

    def since(self, offset: int) -> str:
        """The text from `offset` on, without touching what comes before it."""
        if not offset and len(self._sealed) < 2:
            return str(self)
        missing = len(self) - offset  # Counted from the end, where the news is.
        tail = []
        for piece in reversed(self._sealed):
            if missing <= 0:
                break
            tail.append(piece[-missing:])
            missing -= len(piece)
        return "".join(reversed(tail))
