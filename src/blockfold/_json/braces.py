"""Finds where a JSON object ends, in text that comes in pieces, without parsing it."""

import re

_OPEN, _QUOTE = b'{"'
# All up to the next brace, or up to a string that does not close in this piece. The bound keeps the stack small.
_UP_TO_BRACE = re.compile(rb'[^"{}]*(?:"[^"]*"[^"{}]*){0,64}').match


class Braces:
    """Follows the braces of JSON text that comes in pieces."""

    __slots__ = ("_escaped", "_in_string", "depth")

    def __init__(self) -> None:
        self.depth = 0
        self._in_string = False
        self._escaped = False

    def mask(self, data: bytes) -> bytes:
        """The next piece with its escaped quotes blanked out, so that every quote left opens or closes a string."""
        if not data:
            return data
        if self._escaped and data[0] in b'\\"':
            data = b" " + data[1:]
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        self._escaped = data.endswith(b"\\")
        return data

    def find_end(self, masked: bytes, at: int) -> int | None:
        """The position after the brace that closes the outermost object, if this piece has it."""
        while at < len(masked):
            if self._in_string:  # Skip to its closing quote.
                at = masked.find(b'"', at) + 1
                if not at:
                    break
                self._in_string = False
            at = _UP_TO_BRACE(masked, at).end() + 1  # type: ignore[union-attr]
            if at > len(masked):
                break
            found = masked[at - 1]
            if found == _QUOTE:
                self._in_string = True
            elif found == _OPEN:
                self.depth += 1
            else:
                self.depth -= 1
                if self.depth == 0:
                    return at
        return None


def is_left_open(text: str) -> bool:
    """Whether the text opens an object and never closes it, as arguments that were cut off do."""
    braces = Braces()
    braces.find_end(braces.mask(text.encode(errors="replace")), 0)
    return braces.depth > 0
