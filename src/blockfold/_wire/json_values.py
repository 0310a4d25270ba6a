"""JSON objects one after another: JSON lines, the elements of one array, or a single body."""

import re

from blockfold._messages.errors import MalformedStreamError
from blockfold._wire.framing import Framing, Payload

_LF, _OPEN, _QUOTE = b'\n{"'
_BETWEEN_OBJECTS = re.compile(rb"[\s,\[\]]*").match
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
            if self._in_string:
                at = masked.find(b'"', at) + 1
                if not at:
                    break
                self._in_string = False
            at = _UP_TO_BRACE(masked, at).end() + 1  # type: ignore[union-attr]
            if at > len(masked):
                break
            if masked[at - 1] == _QUOTE:
                self._in_string = True
            else:
                self.depth += 1 if masked[at - 1] == _OPEN else -1
                if self.depth == 0:
                    return at
        return None


class JsonValues(Framing):
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._braces = Braces()
        self._by_line = False
        self._may_be_lines = True  # Until an array, a line break in an object, or two objects on a line say no.
        self._seen_object = False

    def feed(self, data: bytes) -> list[Payload]:
        if not self._by_line:
            return self._scan(data)
        buffer = self._buffer
        if buffer:
            buffer += data
            if _LF not in data:
                return []
            data = bytes(buffer)
            buffer.clear()
        lines = data.split(b"\n")
        if rest := lines.pop():
            buffer += rest
        return lines  # type: ignore[return-value]

    def end(self) -> tuple[list[Payload], bytes]:
        return [], bytes(self._buffer)

    def _scan(self, data: bytes) -> list[Payload]:
        payloads: list[Payload] = []
        masked, at = self._braces.mask(data), 0
        while at < len(data):
            if not self._buffer:
                start = _BETWEEN_OBJECTS(data, at).end()  # type: ignore[union-attr]
                gap, at = data[at:start], start
                if self._seen_object and self._may_be_lines and gap.lstrip(b" \t\r").startswith(b"\n"):
                    self._by_line = True  # Splitting lines is ten times faster than following braces.
                    return payloads + self.feed(data[at - len(gap) :])
                if gap.strip():
                    self._may_be_lines = False
                if at == len(data):
                    break
                if data[at] != _OPEN:
                    return [*payloads, MalformedStreamError(f"expected a JSON object, not {data[at : at + 1]!r}")]
                if self._seen_object:
                    self._may_be_lines = False
            end = self._braces.find_end(masked, at)
            self._buffer += data[at:end]
            if end is None:
                break
            self._seen_object, at = True, end
            if _LF in self._buffer:
                self._may_be_lines = False
            payloads.append(bytes(self._buffer))
            self._buffer.clear()
        return payloads
