"""Browser protocols: a stream or a run as a server-sent event response, and what the browser posts as messages.

`vercel`, `ag_ui` and `chunks` take a `Run`, a `Subscription`, a `Broadcast`, a `Stream`, or anything that `stream`
takes. When the browser leaves, a broadcast goes on, and any other source is closed. A comment goes out after
`keepalive` seconds of silence. `error_text` words a failure for the browser.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

from blockfold._data import get, untrusted
from blockfold._data.faults import BadData, Unsupported
from blockfold._messages.errors import BlockfoldError, cause_of, public_errors, request_errors
from blockfold._messages.message import Message
from blockfold._streams.broadcast import Broadcast, Subscription
from blockfold._streams.response import EventStream
from blockfold.blocks import ToolCall
from blockfold.ui import _additions, _from_ag_ui, _from_vercel, _old_chats
from blockfold.ui._ag_ui import AgUi
from blockfold.ui._chunk_events import ChunkEvents
from blockfold.ui._earlier import Earlier
from blockfold.ui._record import APPROVED
from blockfold.ui._vercel import Vercel

__all__ = [
    "EventStream",
    "ag_ui",
    "approved_calls",
    "chunks",
    "extend_history",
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
    sdk_version: Literal[6, 7] = 6,
) -> EventStream:
    """The Vercel AI SDK's UI message stream, which `useChat` reads in versions 6 and 7.

    `needs_approval` is asked about each call that is open at the end. If it says yes, the page asks the user.
    `history` has the messages so far. With it, a call never takes an earlier one's id, and a denied call ends as such.
    With `sdk_version=7`, a discarded step leaves the page by itself. Version 6 fails on the event for that.
    ```python
    events = ui.vercel(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    protocol = Vercel(message_id, Earlier(history), needs_approval, can_reset_step=sdk_version >= 7)
    return EventStream(source, protocol, keepalive, error_text or cause_of)


def ag_ui(
    source: Any,
    *,
    thread_id: str,
    run_id: str,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] | None = None,
    history: Iterable[Message] = (),
    needs_approval: Callable[[ToolCall], bool] | None = None,
) -> EventStream:
    """One AG-UI run, under the ids of the request's `threadId` and `runId`.

    `history` has the messages from before the run. With it, a call never takes an earlier one's id, and a client that
    reads a broadcast again from its start shows it once. `needs_approval` is asked about each call that is open at the
    end. If it says yes, the run ends with an interrupt.
    ```python
    events = ui.ag_ui(response, thread_id="thread-1", run_id="run-1")
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    earlier, snapshot = Earlier(history), None
    if earlier.messages and isinstance(source, (Broadcast, Subscription)):
        with suppress(Unsupported):  # The client then keeps what it has.
            snapshot = _old_chats.to_ag_ui(earlier.messages)
    protocol = AgUi(thread_id, run_id, earlier, snapshot, needs_approval)
    return EventStream(source, protocol, keepalive, error_text or cause_of)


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


def from_ag_ui(messages: Any, *, allow_system: bool = False, resume: Any = None) -> list[Message]:
    """The `messages` that an AG-UI client posts, as `Message`s. It raises as `from_vercel` does.

    `resume` is the field of that name in the post, which has the user's approvals.
    ```python
    assert ui.from_ag_ui([{"id": "1", "role": "user", "content": "When?"}])[0].text == "When?"
    ```
    """
    with request_errors():
        return _from_ag_ui.read(messages, allow_system, _check(messages), _resume_entries(resume))


def _resume_entries(resume: Any) -> list[Any]:
    untrusted.check_size(resume, "the post")
    return get.objs({"resume": untrusted.copied(resume, "resume")}, "resume")


def extend_history(
    history: Sequence[Message], post: Any, *, needs_approval: Callable[[ToolCall], bool] | None = None
) -> list[Message]:
    """A stored history with what a browser may add to it: a new message, approvals, or results of open calls.

    `post` is the body that `useChat` or an AG-UI client has sent, parsed or as bytes. Nothing else is taken from it.
    With `needs_approval`, such a call takes only an approval, and any other only a result. A post that is forged or
    has nothing new raises `InvalidDataError`. Store the result before you run a tool, so that a replay is refused.

    ```python
    post = {"messages": [{"id": "1", "role": "user", "parts": [{"type": "text", "text": "When?"}]}]}
    assert ui.extend_history([], post)[0].text == "When?"
    ```
    """
    with request_errors():
        return _additions.extended(history, _ending_of(post, history), needs_approval)


def _ending_of(post: Any, history: Sequence[Message]) -> _additions.InboundEnding:
    if isinstance(post, (bytes, str)):
        post = untrusted.parsed(post, "the post")
    if isinstance(post, list):
        post = {"messages": post}
    if not isinstance(post, dict):
        raise BadData(f"the post must be a JSON object, not {type(post).__name__}")
    messages = [post["message"]] if "message" in post else post.get("messages", [])  # A page may send the last alone.
    allowance = _check(messages)
    known_ids = {str(message.id) for message in history if message.role == "user"}
    messages, unsent = _additions.with_unsent_apart(messages, known_ids)
    if messages and isinstance(messages[-1], dict) and "parts" in messages[-1]:
        return _from_vercel.ending(messages)._replace(unsent=_from_vercel.read(unsent, allow_system=False))
    ending = _from_ag_ui.ending(messages, allowance, _resume_entries(post.get("resume")), known_ids)
    return ending._replace(unsent=_from_ag_ui.read(unsent, False, allowance, []))


def _check(messages: Any) -> untrusted.Allowance:
    if not isinstance(messages, list):
        raise BadData(f"expected the list of posted messages, not {type(messages).__name__}")
    return untrusted.check_size(messages, "the post")


def approved_calls(history: Sequence[Message]) -> list[ToolCall]:
    """The calls that the user has just approved, in a history from a post. Run them before asking the model again.

    ```python
    assert ui.approved_calls([Message("When?", "user")]) == []
    ```
    """
    answered: set[str | None] = set()
    for message in reversed(history):
        if message.role != "tool":
            approved = set(message.metadata.get(APPROVED, ())) - answered
            return [call for call in message.tool_calls if call["id"] in approved]
        answered.add(message.tool_call_id)
    return []


def to_vercel(
    messages: Iterable[Message], *, needs_approval: Callable[[ToolCall], bool] | None = None
) -> list[dict[str, Any]]:
    """Stored messages as the AI SDK's own, for opening an old chat. System messages stay on the server.

    With `needs_approval`, the page asks again about the calls that still wait for the user.
    ```python
    assert ui.to_vercel([Message("When?", "user")])[0]["parts"] == [{"type": "text", "text": "When?"}]
    ```
    """
    with public_errors():
        return _old_chats.to_vercel(messages, needs_approval)


def to_ag_ui(
    messages: Iterable[Message], *, needs_approval: Callable[[ToolCall], bool] | None = None
) -> list[dict[str, Any]]:
    """Stored messages as AG-UI's own, for opening an old chat. System messages stay on the server.

    With `needs_approval`, the message with the last calls has those that still wait in `metadata["interrupts"]`.
    ```python
    assert ui.to_ag_ui([Message("When?", "user")])[0]["content"] == "When?"
    ```
    """
    with public_errors():
        return _old_chats.to_ag_ui(messages, needs_approval)
