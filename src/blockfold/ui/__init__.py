"""Browser protocols: a stream or a run as a server-sent event response, and what the browser posts as messages.

`vercel`, `ag_ui` and `chunks` take a `Run`, a `Subscription`, a `Broadcast`, a `Stream`, or anything that `stream`
takes. When the browser leaves, a broadcast goes on, and any other source is closed. A comment goes out after
`keepalive` seconds of silence. `error_text` words a failure for the browser.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from blockfold._data import untrusted
from blockfold._data.faults import BadData, Unsupported
from blockfold._messages.errors import BlockfoldError, cause_of, public_errors, request_errors
from blockfold._messages.message import Message
from blockfold._streams.broadcast import Broadcast, Subscription
from blockfold._streams.response import EventStream
from blockfold.blocks import ToolCall
from blockfold.ui import _from_ag_ui, _from_vercel, _old_chats
from blockfold.ui._adapter import Earlier
from blockfold.ui._ag_ui import AgUi
from blockfold.ui._chunk_events import ChunkEvents
from blockfold.ui._vercel import Vercel

__all__ = [
    "EventStream",
    "ag_ui",
    "approved_calls",
    "chunks",
    "from_ag_ui",
    "from_vercel",
    "to_ag_ui",
    "to_vercel",
    "vercel",
]


def vercel(
    source: Any,
    *,
    message_id: str | None = None,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] | None = None,
    needs_approval: Callable[[ToolCall], bool] | None = None,
    history: Iterable[Message] = (),
) -> EventStream:
    """The Vercel AI SDK's UI message stream, which `useChat` reads in versions 6 and 7.

    `needs_approval` is asked about each call that is open at the end. If it says yes, the page asks the user.
    `history` has the messages so far. With it, a call never takes an earlier one's id, and a denied call ends as such.

    ```python
    events = ui.vercel(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    return EventStream(source, Vercel(message_id, Earlier(history), needs_approval), keepalive, error_text or cause_of)


def ag_ui(
    source: Any,
    *,
    thread_id: str,
    run_id: str,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] | None = None,
    history: Iterable[Message] = (),
) -> EventStream:
    """One AG-UI run, under the ids of the request's `threadId` and `runId`.

    `history` has the messages from before the run. With it, a call never takes an earlier one's id, and a client that
    reads a broadcast again from its start shows it once.

    ```python
    events = ui.ag_ui(response, thread_id="thread-1", run_id="run-1")
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    earlier, snapshot = Earlier(history), None
    if earlier.messages and isinstance(source, (Broadcast, Subscription)):
        with suppress(Unsupported):  # The client then keeps what it has.
            snapshot = _old_chats.to_ag_ui(earlier.messages)
    return EventStream(source, AgUi(thread_id, run_id, earlier, snapshot), keepalive, error_text or cause_of)


def chunks(
    source: Any, *, keepalive: float = 15, error_text: Callable[[BlockfoldError], str] | None = None
) -> EventStream:
    """Each item's `to_dict()`, with the cursor as its SSE id, and then an `end` or a `failure` event.

    ```python
    events = ui.chunks(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    return EventStream(source, ChunkEvents(), keepalive, error_text or cause_of)


def from_vercel(messages: Any, *, allow_system: bool = False) -> list[Message]:
    """The `messages` that `useChat` posts, as `Message`s.

    They are untrusted. A damaged part, a system message, or a file whose URL is not `http`, `https` or `data` raises
    `InvalidDataError`. A post past a limit of size or nesting raises `LimitError`.

    ```python
    posted = [{"id": "1", "role": "user", "parts": [{"type": "text", "text": "When?"}]}]
    assert ui.from_vercel(posted)[0].text == "When?"
    ```
    """
    with request_errors():
        _check(messages)
        return _from_vercel.read(messages, allow_system)


def from_ag_ui(messages: Any, *, allow_system: bool = False) -> list[Message]:
    """The `messages` that an AG-UI client posts, as `Message`s. It raises as `from_vercel` does.

    ```python
    assert ui.from_ag_ui([{"id": "1", "role": "user", "content": "When?"}])[0].text == "When?"
    ```
    """
    with request_errors():
        return _from_ag_ui.read(messages, allow_system, _check(messages))


def _check(messages: Any) -> untrusted.Allowance:
    if not isinstance(messages, list):
        raise BadData(f"expected the list of posted messages, not {type(messages).__name__}")
    return untrusted.check_size(messages, "the post")


def approved_calls(history: Sequence[Message]) -> list[ToolCall]:
    """The calls that the user has just approved, in what `from_vercel` gave. Run them before asking the model again.

    ```python
    assert ui.approved_calls([Message("When?", "user")]) == []
    ```
    """
    answered: set[str | None] = set()
    for message in reversed(history):
        if message.role != "tool":
            approved = set(message.metadata.get("approved", ())) - answered
            return [call for call in message.tool_calls if call["id"] in approved]
        answered.add(message.tool_call_id)
    return []


def to_vercel(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Stored messages as the AI SDK's own, for opening an old chat. System messages stay on the server.

    ```python
    assert ui.to_vercel([Message("When?", "user")])[0]["parts"] == [{"type": "text", "text": "When?"}]
    ```
    """
    with public_errors():
        return _old_chats.to_vercel(messages)


def to_ag_ui(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Stored messages as AG-UI's own, for opening an old chat. System messages stay on the server.

    ```python
    assert ui.to_ag_ui([Message("When?", "user")])[0]["content"] == "When?"
    ```
    """
    with public_errors():
        return _old_chats.to_ag_ui(messages)
