"""AWS event stream: binary frames with typed headers and two checksums."""

from binascii import a2b_base64, crc32
from struct import Struct

from blockfold._errors import LimitError, MalformedStreamError
from blockfold._errors.reports import reported
from blockfold._json import exact_json
from blockfold._wire.framing import Framing, Payload

_PRELUDE = Struct(">III")  # The frame's length, its headers' length, and the CRC of those two.
_CHECKSUM = Struct(">I")
_OVERHEAD = _PRELUDE.size + _CHECKSUM.size
_MAX_FRAME = 1 << 27  # AWS allows a payload of 24 MB.
# By a header's type: the size of its value, or that the value starts with its own size.
_FIXED_HEADER_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}
_SIZED_HEADER_TYPES = (6, 7)


def starts_frame(data: bytes) -> bool:
    """Any real frame's length starts with a byte that no text does. A wild length is known by its checksum."""
    if len(data) >= _PRELUDE.size and crc32(data[:8]) == _PRELUDE.unpack_from(data)[2]:
        return True
    return data[:1] in (b"\0", b"\1")


class AwsFrames(Framing):
    """Gives each frame as `{event type: payload}`, which is also how boto3 does."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._needed = 0  # How long the buffer must be before it is worth another look.
        self._last_headers: bytes | None = None
        self._opening = b""  # The start of the JSON for the last headers, which nearly always repeat.

    def feed(self, data: bytes) -> list[Payload]:
        buffer = self._buffer
        if buffer:
            buffer += data
            if len(buffer) < self._needed:
                return []
            data = bytes(buffer)
            buffer.clear()
        payloads: list[Payload] = []
        at, size = 0, len(data)
        self._needed = _PRELUDE.size
        while size - at >= _PRELUDE.size:
            length, headers_length, prelude_crc = _PRELUDE.unpack_from(data, at)
            if crc32(data[at : at + 8]) != prelude_crc:
                return [*payloads, MalformedStreamError("the AWS frame's prelude fails its CRC check")]
            if length > _MAX_FRAME:
                return [*payloads, LimitError(f"the AWS frame claims {length} bytes, and the limit is {_MAX_FRAME}")]
            if length < _OVERHEAD + headers_length:
                return [*payloads, MalformedStreamError("the AWS frame is shorter than its own headers")]
            if length > size - at:
                self._needed = length
                break
            body_start, body_end = at + _PRELUDE.size + headers_length, at + length - _CHECKSUM.size
            if crc32(data[at:body_end]) != _CHECKSUM.unpack_from(data, body_end)[0]:
                return [*payloads, MalformedStreamError("the AWS frame fails its CRC check")]
            headers, body = data[at + _PRELUDE.size : body_start], data[body_start:body_end]
            if headers == self._last_headers and body:  # The same type of event as the last.
                payloads.append(self._opening + body + b"}")
            else:
                payloads.append(self._unwrap(headers, body))
            at += length
        if at < size:
            buffer += data[at:]
        return payloads

    def end(self) -> tuple[list[Payload], bytes]:
        if self._buffer:
            return [], b"\0"  # Part of a frame is never an event, whatever it holds.
        return [], b""

    def _unwrap(self, raw_headers: bytes, body: bytes) -> Payload:
        headers = _parse_headers(raw_headers)
        if headers is None:
            return MalformedStreamError("the AWS frame's headers cannot be read")
        if headers.get(":message-type") in ("exception", "error"):
            detail = exact_json.loads_or_text(body) or headers.get(":error-message")
            return reported({"code": headers.get(":exception-type") or headers.get(":error-code"), "error": detail})
        kind = headers.get(":event-type", "")
        if kind == "chunk":  # InvokeModel wraps the model's own event.
            try:
                return a2b_base64(exact_json.loads_fast(body)["bytes"], strict_mode=True)
            except (ValueError, LookupError, TypeError):
                return MalformedStreamError("the AWS chunk holds no base64 'bytes'")
        self._last_headers, self._opening = raw_headers, b"{" + exact_json.encode(kind) + b":"
        return self._opening + (body or b"{}") + b"}"


def _parse_headers(data: bytes) -> dict[str, str] | None:
    """The string headers, or None if the bytes are no list of headers."""
    headers, at = {}, 0
    while at < len(data):
        name_end = at + 1 + data[at]
        if name_end >= len(data):
            return None
        name, kind, at = data[at + 1 : name_end], data[name_end], name_end + 1
        if kind in _SIZED_HEADER_TYPES:
            start = at + 2
            at = start + int.from_bytes(data[at:start])
            headers[name.decode(errors="replace")] = data[start:at].decode(errors="replace")
        elif kind in _FIXED_HEADER_SIZES:
            at += _FIXED_HEADER_SIZES[kind]
        else:
            return None
    return headers if at == len(data) else None
