"""JSON as a frame of server-sent events."""

from blockfold._json import exact_json
from blockfold._json.exact_json import JSON

# JSON escapes CR and LF. Some clients also end a line at these.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}

KEEP_ALIVE = b": keep-alive\n\n"
DONE = b"data: [DONE]\n\n"


def frame(data: object, head: str = "") -> bytes:
    return head.encode() + b"data: " + one_line(data) + b"\n\n"


def named_frame(event: JSON) -> bytes:
    """For a format that repeats each event's type as its name."""
    return frame(event, f"event: {event['type']}\n")


def one_line(data: object) -> bytes:
    try:
        written = exact_json.dumps_fast(data)
    except TypeError:  # Half an emoji, an integer past 64 bits, or deep nesting.
        written = exact_json.mend(exact_json.dumps(data)).encode()
    return written if written.isascii() else written.decode().translate(_LINE_BREAKS).encode()
