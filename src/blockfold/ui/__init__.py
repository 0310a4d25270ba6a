"""Browser protocols: a stream as the bytes of a server-sent event response, for any ASGI framework.

Each function takes a `Subscription`, a `Broadcast`, a `Stream`, or anything that `stream` takes. When the browser
leaves, a broadcast goes on, and any other source is closed. A comment goes out after `keepalive` seconds of silence.
`error_text` words a failure for the browser.
"""

from collections.abc import Callable
from typing import Any

from blockfold._messages.errors import BlockfoldError
from blockfold.ui._ag_ui import AgUi
from blockfold.ui._plain import Plain
from blockfold.ui._response import EventStream
from blockfold.ui._vercel import Vercel

__all__ = ["EventStream", "ag_ui", "chunks", "vercel"]


def vercel(
    source: Any,
    *,
    message_id: str | None = None,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] = str,
) -> EventStream:
    """The Vercel AI SDK's UI message stream, which `useChat` reads in versions 6 and 7.

    ```python
    events = ui.vercel(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    return EventStream(source, Vercel(message_id), keepalive, error_text)


def ag_ui(
    source: Any,
    *,
    thread_id: str,
    run_id: str,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] = str,
) -> EventStream:
    """One AG-UI run, under the ids of the request's `threadId` and `runId`.

    ```python
    events = ui.ag_ui(response, thread_id="thread-1", run_id="run-1")
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    return EventStream(source, AgUi(thread_id, run_id), keepalive, error_text)


def chunks(source: Any, *, keepalive: float = 15, error_text: Callable[[BlockfoldError], str] = str) -> EventStream:
    """Each chunk's `to_dict()`, with the cursor as its SSE id, and then an `end` or a `failure` event.

    ```python
    events = ui.chunks(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    return EventStream(source, Plain(), keepalive, error_text)
