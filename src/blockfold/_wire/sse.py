"""Server-sent events.

A read that is one plain event is matched by one pattern. In a longer read, nearly every event has the same lines before
its data as the one before, so `feed` compares them as one string. Any other event goes through `_parse`, line by line.
"""

import re

from blockfold._errors import MalformedStreamError
from blockfold._errors.reports import reported
from blockfold._json import exact_json
from blockfold._json.exact_json import SMALL
from blockfold._wire.framing import Framing, Payload

_LF, _CR = b"\n\r"
_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b"error:")
_HEARTBEATS = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")
_PING = rb'event: ping\n(?=data: \{"type": ?"ping" *+\})'  # Anthropic's, which is in nearly every stream.
_PLAIN_HEAD = re.compile(rb"(?:event: (?!(?i:error|ping|keep-?alive|heartbeat))[\w.-]++\n)?data: (?=\{)").match
_USUAL_NAME = rb"event: [cimrs][a-z_.-]*+\n"  # No error's or heartbeat's name starts so.
_ONE_PLAIN_EVENT = re.compile(rb"(?:%s|%s|)data: (\S.*+)\n\r?\n" % (_USUAL_NAME, _PING)).fullmatch
_RUN_TOGETHER = re.compile(rb'^event: ?[\w.-]+data:|\}data: ?(?:\{"|\[DONE\])').search
_LOST_LINE_ENDS = "the lines have lost their line ends: pass the response itself, or its iter_bytes() or aiter_bytes()"


def is_heartbeat(data: bytes | bytearray) -> bool:
    """Relays send these as data. Any other data that is no JSON object may be a damaged piece of the answer."""
    words = data.strip().lower()
    return words.startswith(b":") or words == b"null" or words.strip(b'"') in _HEARTBEATS


class ServerSentEvents(Framing):
    """Gives the data of each event. Its name matters only if it marks a heartbeat or an error."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._after_cr = False
        self.stray = b""  # The first line that is no part of the format, to quote if no event comes.
        self._plain_start = b"data: "  # What stood before the data in the last plain event, with any `event:` line.

    def feed(self, data: bytes) -> list[Payload]:
        # The hot path: flat, and with no work for each line. A live stream mostly brings one event a read.
        buffer = self._buffer
        if not buffer and not self._after_cr and len(data) < SMALL and (event := _ONE_PLAIN_EVENT(data)):
            payload = event[1].removesuffix(b"\r")
            if _CR not in payload:
                return [payload]
        if _CR in data or self._after_cr:
            data = self._with_lf(data)
        if not buffer:
            payloads: list[Payload] = []
        else:
            searched = len(buffer) - 1  # Bytes are never searched twice, but a blank line may span two reads.
            buffer += data
            if (end := buffer.find(b"\n\n", searched)) < 0:
                return []
            payloads = self._take_large_event(end) if end > SMALL else []
            data = bytes(self._buffer)
            self._buffer.clear()
        frames = data.split(b"\n\n")
        del data  # One event may be tens of megabytes.
        if rest := frames.pop():
            self._buffer += rest
        for frame in frames:
            payload = frame.removeprefix(self._plain_start)
            if 0 < len(payload) < len(frame) and _LF not in payload:
                payloads.append(payload)
            else:
                del payload
                payloads += self._parse(frame)
        return payloads

    @property
    def is_between_events(self) -> bool:
        return not (self._buffer or self._after_cr)

    def _take_large_event(self, end: int) -> list[Payload]:
        """Hand over the buffer itself if it starts with one plain event, to save five copies of an image."""
        event = self._buffer
        head = _PLAIN_HEAD(event)
        if not head or event.find(b"\n", head.end(), end) >= 0:
            return []
        self._buffer = event[end + 2 :]
        del event[end:], event[: head.end()]
        return [event]

    def end(self) -> tuple[list[Payload], bytes]:
        if not self._buffer:
            return [], b""
        tail = bytes(self._buffer)
        if _LF not in tail and _RUN_TOGETHER(tail):
            return [MalformedStreamError(_LOST_LINE_ENDS)], b""
        payloads = self._parse(tail)
        last = payloads[-1] if payloads else None
        return (payloads[:-1], last) if isinstance(last, bytes) else (payloads, b"")

    def _with_lf(self, data: bytes) -> bytes:
        """A CR ends its line at once, so an LF that starts the next read is skipped."""
        if not data:
            return data
        if self._after_cr and data[0] == _LF:
            data = data[1:]
        self._after_cr = data[-1:] == b"\r"
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _parse(self, frame: bytes) -> list[Payload]:
        if frame[:64].lstrip().startswith(b"{"):
            return [frame]  # Gemini reports a failure mid-stream as bare JSON.
        name, lines = self._fields(frame)
        if not lines:
            return []
        if name in _HEARTBEATS:  # Its data may be anything, so its head must not become the plain one.
            data = b"\n".join(lines)
            return [data] if isinstance(exact_json.loads_or_text(data), dict) else []
        if name == b"error":
            return [reported(exact_json.loads_or_text(b"\n".join(lines)))]
        if len(lines) == 1:
            self._remember_head(frame)
            return [lines[0]]
        # A capture that lost its blank lines. No one JSON document has two such lines in a row.
        if all(line.startswith(b"{") and line.rstrip().endswith(b"}") for line in lines[:-1]):
            return list(lines)
        return [b"\n".join(lines)]

    def _fields(self, frame: bytes) -> tuple[bytes, list[bytes]]:
        """An event's name, and its lines of data."""
        name, lines = b"", []
        for line in frame.split(b"\n"):
            field, colon, value = line.partition(b":")
            field = field.lower() if colon else b""
            if field == b"event":
                name = value.strip().lower()
            elif field in (b"data", b"error") and value and not value.isspace():
                lines.append(value.removeprefix(b" "))
                if field == b"error":  # llama.cpp reports failures in a field of its own.
                    name = field
            elif not self.stray and not _may_belong(line):
                self.stray = line.strip()[:200]
        return name, lines

    def _remember_head(self, frame: bytes) -> None:
        """Expect the next event to start as this one does."""
        start = frame.find(b"data: ", 0, 128)
        starts_a_line = start == 0 or (start > 0 and frame[start - 1] == _LF)
        if starts_a_line and b"data" not in (head := frame[:start]).lower():
            self._plain_start = head + b"data: "


def _may_belong(line: bytes) -> bool:
    """Whether this is a comment, a field of the format, or the start of one that was cut off."""
    return line.startswith(b":") or any(field.startswith(line[: len(field)].lower()) for field in _FIELDS)
