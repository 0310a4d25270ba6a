"""JSON objects one after another: JSON lines, the elements of one array, or a single body.

It starts by following braces, which is right for all three. Once an object has ended with its line, it splits lines.
"""

import re

from blockfold._errors import MalformedStreamError
from blockfold._json.braces import Braces
from blockfold._wire.framing import Framing, Payload

_LF, _OPEN = b"\n{"
_BETWEEN_OBJECTS = re.compile(rb"[\s,\[\]]*").match


class JsonValues(Framing):
    """The framing of Ollama's lines, Gemini's array and any whole body."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._braces = Braces()
        self._by_line = False
        self._may_be_lines = True  # Until an array, a line break in an object, or two objects on a line say no.
        self._seen_object = False
        self.is_array = False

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

    @property
    def is_between_events(self) -> bool:
        return self._by_line and not self._buffer

    def end(self) -> tuple[list[Payload], bytes]:
        return [], bytes(self._buffer)

    def _scan(self, data: bytes) -> list[Payload]:
        """Follow the braces. An object that does not end in this read waits in the buffer."""
        payloads: list[Payload] = []
        masked, at = self._braces.mask(data), 0
        while at < len(data):
            if not self._buffer:  # Between two objects.
                start = _BETWEEN_OBJECTS(data, at).end()  # type: ignore[union-attr]
                gap, at = data[at:start], start
                ended_its_line = self._seen_object and gap.lstrip(b" \t\r").startswith(b"\n")
                if ended_its_line and self._may_be_lines:
                    self._by_line = True  # Splitting lines is ten times faster than following braces.
                    return payloads + self.feed(data[at - len(gap) :])
                if gap.strip():
                    self.is_array |= b"[" in gap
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
