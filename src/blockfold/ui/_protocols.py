"""The public functions of each browser protocol: they write a response, read a post, or open an old chat."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from os import urandom
from typing import Any, Literal

from blockfold._errors import BlockfoldError, InvalidDataError, UnsupportedContentError, cause_of, request_errors
from blockfold._json import get, untrusted
from blockfold._messages.message import Message, own_of
from blockfold._runs.broadcast import join_audience, run_behind
from blockfold._serving.error_texts import fixed_sentence
from blockfold._serving.response import EventStream
from blockfold.blocks import ToolCall
from blockfold.ui import _additions, _old_chats
from blockfold.ui._ag_ui import reading as ag_ui_reading
from blockfold.ui._ag_ui.writing import AgUi
from blockfold.ui._approvals import checked_secret
from blockfold.ui._asking import Asking
from blockfold.ui._chunk_events import ChunkEvents
from blockfold.ui._earlier import Earlier, open_calls, undecided_calls, with_prompt_ids
from blockfold.ui._vercel import reading as vercel_reading
from blockfold.ui._vercel.writing import Vercel, opening_for


def vercel(
    source: Any,
    *,
    message_id: str | None = None,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] | None = None,
    needs_approval: Callable[[ToolCall], bool] | None = None,
    history: Iterable[Message] = (),
    sdk_version: Literal[6, 7] = 7,
    secret: str | bytes | None = None,
) -> EventStream:
    """The Vercel AI SDK's UI message stream, which `useChat` reads. For version 6, pass `sdk_version=6`.

    `needs_approval` is asked about each call that is open at the end. If it says yes, the page asks the user. `secret`
    signs that question, for a server that keeps no history. `history` has the messages from before the run. With it,
    the answer keeps its id after a reload, and a page can resume a turn that goes on after an approval.

    With `history`, a call that the user denied ends as `tool-output-denied`. After Stop, `useChat` does not post again
    by itself, whatever its `sendAutomaticallyWhen` says about finished calls.

    The rest holds for `ag_ui` too:

    - Some servers repeat a call's id in a later response. The page gets such an id with a suffix, and the provider gets
      it back without. Without `history=`, blockfold knows such an id only by its look, as with `call_0`.
    - The AI SDK and AG-UI cannot change text that they have. If a provider replaces text, the correction follows as a
      new part. In AG-UI, replaced arguments follow as a new call.
    - They also have no place for a user or system message in the middle of a run, so they do not show one.

    A citation's `part` names the text that it is in: a part's `providerMetadata.blockfold.part`, or an AG-UI message's
    id. `start` and `end` are its span there in UTF-16 units, so `text.slice(start, end)` is the cited stretch. `block`
    is the index of its block, since one part may show several. `url` and `title` give its source, and in the AI SDK
    `sourceId` too.

    A sub-agent's text and reasoning go out live. Group them by `blockfold.within`, which starts with the call's id. It
    is in the AI SDK's `providerMetadata`, and in AG-UI's `metadata`. AG-UI also gets its own sub-agent events. The AI
    SDK gets both as reasoning parts, so that no page takes them for the answer, and `blockfold.kind` says which was
    `text`.

    ```python
    events = ui.vercel(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    earlier, audience = Earlier(history), join_audience(source)
    asking = _asking_for(source, earlier, needs_approval, secret)
    opening, earlier = opening_for(earlier, message_id, audience)
    protocol = Vercel(audience.name or urandom(8).hex(), earlier, asking, opening, can_reset_step=sdk_version >= 7)
    return EventStream(source, protocol, keepalive, error_text or _text_for_reader)


def ag_ui(
    source: Any,
    *,
    thread_id: str,
    run_id: str,
    keepalive: float = 15,
    error_text: Callable[[BlockfoldError], str] | None = None,
    history: Iterable[Message] = (),
    needs_approval: Callable[[ToolCall], bool] | None = None,
    secret: str | bytes | None = None,
) -> EventStream:
    """One AG-UI run, under the ids of the request's `threadId` and `runId`.

    `history` has the messages from before the run. With it, a client that reads a broadcast again from its start shows
    it once. `needs_approval` is asked about each call that is open at the end. If it says yes, the run ends with an
    interrupt. `secret` signs that interrupt, for a server that keeps no history.

    The client answers an interrupt in `resume`, with the payload `{"approved": true}`.

    ```python
    events = ui.ag_ui(response, thread_id="thread-1", run_id="run-1")
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    earlier, audience, snapshot = Earlier(history), join_audience(source), None
    if earlier.messages and audience.name:
        with suppress(UnsupportedContentError):  # The client then keeps what it has.
            snapshot = _old_chats.to_ag_ui(earlier.messages, Asking())
    asking = _asking_for(source, earlier, needs_approval, secret)
    protocol = AgUi(thread_id, run_id, audience.name or urandom(8).hex(), earlier, asking, snapshot)
    return EventStream(source, protocol, keepalive, error_text or _text_for_reader)


def _asking_for(
    source: Any, earlier: Earlier, needs_approval: Callable[[ToolCall], bool] | None, secret: str | bytes | None
) -> Asking:
    """A run and its response share one rule on approvals, whichever of them was given it."""
    if run := run_behind(source):
        needs_approval = needs_approval or run.needs_approval
        run.needs_approval = run.needs_approval or needs_approval
        if needs_approval and not run.has_been_read:
            run.awaited_calls = {call["id"] for call in undecided_calls(earlier.messages) if needs_approval(call)}
    return Asking(needs_approval, checked_secret(secret))


def _text_for_reader(error: BlockfoldError) -> str:
    logging.getLogger("blockfold").warning("an answer failed: %r", cause_of(error))
    return fixed_sentence(error)


def chunks(
    source: Any, *, keepalive: float = 15, error_text: Callable[[BlockfoldError], str] | None = None
) -> EventStream:
    """Each item's `to_dict()`, with the cursor as its SSE id, and then an `end` or a `failure` event.

    A citation's offsets count characters, as in the stored format. In JavaScript, slice `Array.from(block.text)` with
    them.

    ```python
    events = ui.chunks(response)
    reply = StreamingResponse(events, headers=events.headers)
    ```
    """
    return EventStream(source, ChunkEvents(), keepalive, error_text or _text_for_reader)


def from_vercel(messages: Any, *, allow_system: bool = False, secret: str | bytes | None = None) -> list[Message]:
    """The `messages` that `useChat` posts, as `Message`s.

    They are untrusted. A damaged part, a system message, or a file whose URL is not `http`, `https` or `data` raises
    `InvalidDataError`. A post past a limit of size or nesting raises `LimitError`. An approval counts only with the
    `secret` that signed it, and one with a wrong signature raises too.

    `allow_system=True` lets system and developer messages in. A provider would fetch `s3://`, `gs://` or a file id with
    your server's rights, so those are refused. If your own tool's result holds such a file, the page gets a line of
    text in its place, and so does the model in later turns. Only parts that carry nothing for the model are passed
    over: data, sources, activity, `custom` and `reasoning-file`.

    ```python
    posted = [{"id": "1", "role": "user", "parts": [{"type": "text", "text": "When?"}]}]
    assert ui.from_vercel(posted)[0].text == "When?"
    ```
    """
    with request_errors():
        _check(messages)
        return vercel_reading.read(messages, allow_system, checked_secret(secret))


def from_ag_ui(
    messages: Any, *, allow_system: bool = False, resume: Any = None, secret: str | bytes | None = None
) -> list[Message]:
    """The `messages` that an AG-UI client posts, as `Message`s. It raises as `from_vercel` does.

    `resume` is the field of that name in the post, which has the user's approvals.

    ```python
    assert ui.from_ag_ui([{"id": "1", "role": "user", "content": "When?"}])[0].text == "When?"
    ```
    """
    with request_errors():
        return ag_ui_reading.read(
            messages, allow_system, _check(messages), _resume_entries(resume), checked_secret(secret)
        )


def _resume_entries(resume: Any) -> list[Any]:
    untrusted.check_size(resume, "the post")
    return get.objs({"resume": untrusted.copied(resume, "resume")}, "resume")


def extend_history(
    history: Sequence[Message], post: Any, *, needs_approval: Callable[[ToolCall], bool] | None = None
) -> list[Message]:
    """A stored history with what a browser may add to it: a new message, approvals, or results of open calls.

    `post` is the body that `useChat` or an AG-UI client has sent, parsed or as bytes. If it regenerates an answer or
    edits a message, the history ends at that message. Nothing else is taken from it. With `needs_approval`, such a call
    takes only an approval, and any other only a result. A post that is forged or has nothing new raises
    `InvalidDataError`. Store the result before you run a tool, so that a replay is refused.

    A call that the user denies gets a failed result, and so does every open call when a new message comes. A call that
    the post does not answer stays open. While one still waits for approval, a run that is served with `history=` ends
    before its next step. An approved call never runs twice: if its result was not stored, the next post gives it a
    failed one.

    If a post has failed and the user has typed again, both messages count. AG-UI has no word for regenerating, so there
    a stored message under a new `runId` means it.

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
        raise InvalidDataError(f"the post must be a JSON object, not {type(post).__name__}")
    messages = [post["message"]] if "message" in post else post.get("messages", [])  # A page may send the last alone.
    allowance = _check(messages)
    known_ids = {str(message.id) for message in with_prompt_ids(history) if message.role == "user"}
    prompt_count = sum(isinstance(each, dict) and str(each.get("role")).lower() == "user" for each in messages)
    messages, unsent = _additions.with_unsent_apart(messages, known_ids)
    if messages and isinstance(messages[-1], dict) and "parts" in messages[-1]:
        ending = vercel_reading.ending(messages)
        is_edit = ending.prompt is not None and post.get("messageId", False) == ending.prompt.id
        asks_again = is_edit or post.get("trigger") == "regenerate-message"
        ending = ending._replace(unsent=vercel_reading.read(unsent, allow_system=False), asks_again=asks_again)
    else:
        ending = ag_ui_reading.ending(messages, allowance, _resume_entries(post.get("resume")), known_ids)
        run_id = f"{get.text(post, 'runId'):.200}" or None
        ending = ending._replace(unsent=ag_ui_reading.read(unsent, False, allowance, []), run_id=run_id)
    return ending._replace(position=None if "message" in post else prompt_count - 1)


def _check(messages: Any) -> untrusted.Allowance:
    if not isinstance(messages, list):
        raise InvalidDataError(f"expected the list of posted messages, not {type(messages).__name__}")
    return untrusted.check_size(messages, "the post")


def approved_calls(history: Sequence[Message]) -> list[ToolCall]:
    """The calls that the user has just approved, in a history from a post. Run them before asking the model again.

    The history is from `extend_history`, or was read with a `secret`. Otherwise an approval raises `InvalidDataError`.

    ```python
    assert ui.approved_calls([Message("When?", "user")]) == []
    ```
    """
    answer, calls = open_calls(history)
    own = own_of(answer) if answer else {}
    approved, unproven = set(own.get("approved", ())), set(own.get("unproven", ()))
    if any(call["id"] in unproven for call in calls):
        raise InvalidDataError(
            "nothing proves that the server has asked for this approval: keep the history and use extend_history, or "
            "pass one secret= both when you answer (vercel, ag_ui) and when you read the post (from_vercel, from_ag_ui)"
        )
    return [call for call in calls if call["id"] in approved]


def to_vercel(
    messages: Iterable[Message],
    *,
    needs_approval: Callable[[ToolCall], bool] | None = None,
    secret: str | bytes | None = None,
) -> list[dict[str, Any]]:
    """Stored messages as the AI SDK's own, for opening an old chat. System messages stay on the server.

    With `needs_approval`, the page asks again about the calls that still wait for the user.
    ```python
    assert ui.to_vercel([Message("When?", "user")])[0]["parts"] == [{"type": "text", "text": "When?"}]
    ```
    """
    return _old_chats.to_vercel(messages, Asking(needs_approval, checked_secret(secret)))


def to_ag_ui(
    messages: Iterable[Message],
    *,
    needs_approval: Callable[[ToolCall], bool] | None = None,
    secret: str | bytes | None = None,
) -> list[dict[str, Any]]:
    """Stored messages as AG-UI's own, for opening an old chat. System messages stay on the server.

    With `needs_approval`, the message with the last calls has those that still wait in `metadata["interrupts"]`.
    ```python
    assert ui.to_ag_ui([Message("When?", "user")])[0]["content"] == "When?"
    ```
    """
    return _old_chats.to_ag_ui(messages, Asking(needs_approval, checked_secret(secret)))
