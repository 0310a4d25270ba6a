"""A saved WebSocket connection: one frame a line, bare or as `{"direction": "received", "data": FRAME}`."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any

from blockfold import _dialects
from blockfold._chunks.names import SESSION_NAMES
from blockfold._decode.connection import Connection
from blockfold._decode.response import Response
from blockfold._errors import BlockfoldError
from blockfold._errors.reports import reported
from blockfold._json import exact_json
from blockfold._messages.message import Message


def is_saved_connection(first_line: bytes) -> bool:
    """Whether a file that starts with this line holds a connection's frames."""
    record = exact_json.loads_or_text(first_line.removeprefix(BOM_UTF8).strip())
    if not isinstance(record, dict):
        return False
    return "direction" in record or any(_dialects.router_named(name).is_frame(record) for name in SESSION_NAMES)


def parts_of(lines: Iterable[bytes], dialect: str | None) -> Iterator[Message | Iterator[Any] | BlockfoldError]:
    """The conversation in its order: each answer as a source of events, and each other message. Errors come last."""
    connection = Connection(dialect, (), None)
    for line in lines:
        connection.feed(_frame_in(line))
        while connection.next_begun():  # Here every response waits, however many there are.
            pass
    connection.close()
    for part in connection.conversation.in_order():
        yield part if isinstance(part, Message) else _events_of(part)
    for event in connection.events:
        if event.get("error"):
            yield reported(event)
    if connection.error:
        yield connection.error


def _frame_in(line: bytes) -> bytes:
    """The frame that a line holds, or a blank one for what the client has sent."""
    line = line.removeprefix(BOM_UTF8).strip()
    record = exact_json.loads_or_text(line) if b'"direction"' in line else None
    if not isinstance(record, dict) or "direction" not in record:
        return line
    data = record.get("data") if str(record["direction"]).lower() == "received" else None
    if isinstance(data, str):
        return data.encode()
    return exact_json.encode(data) if data else b""


def _events_of(response: Response) -> Iterator[Any]:
    for frame in response.frames:
        yield frame.replace(b"\n", b" ") + b"\n"
    if response.error:
        raise response.error
