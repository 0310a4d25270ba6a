"""AG-UI's messages, as a browser posts them."""

from contextlib import suppress
from typing import Any, cast

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.stored import Role
from blockfold._errors import InvalidDataError
from blockfold._json import exact_json, get, untrusted
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message
from blockfold._requests.pairing import with_results_in_place
from blockfold.ui import _approvals, _files, _inbound
from blockfold.ui._additions import InboundEnding
from blockfold.ui._ag_ui.writing import RECORD_MARK
from blockfold.ui._approvals import Secret
from blockfold.ui._inbound import InboundPart, Outcome, Record

_KINDS = {"image": "image", "audio": "audio", "video": "video", "document": "file"}
_PROMPT_ROLES = ("user", "system", "developer")
_OTHER_ROLES = ("tool", "reasoning", "activity")


def read(
    inbound: list[Any],
    allow_system: bool,
    allowance: untrusted.Allowance,
    resume: list[Any],
    secret: Secret | None = None,
) -> list[Message]:
    messages: list[Message] = []
    turn = _Turn(allowance)
    for count, (place, message) in enumerate(untrusted.each_copied(inbound, "messages"), 1):
        with untrusted.within(place):
            role = _inbound.checked_role(message, _OTHER_ROLES, allow_system)
            if role not in _PROMPT_ROLES:
                turn.add(role, message, place)
                continue
            blocks = _content(message)
            prompt = _inbound.message_of_blocks(blocks, cast(Role, role), id=get.text(message, "id") or None)
        if count == len(inbound):  # The user has gone on, and the client settles the interrupts of the turn before.
            turn.resume(resume)
            resume = []
        messages += [*turn.messages(secret), *([prompt] if blocks else [])]
        turn = _Turn(allowance)
    turn.resume(resume)
    return with_results_in_place(messages + turn.messages(secret))


def ending(inbound: list[Any], allowance: untrusted.Allowance, resume: list[Any], known_ids: set[str]) -> InboundEnding:
    """What may be new to a server that keeps the history, whose user messages have the `known_ids`."""
    placed = list(untrusted.each(inbound, "messages"))
    prompt = None
    ends_with_user = placed and _inbound.checked_role(placed[-1][1], _OTHER_ROLES, allow_system=False) == "user"
    # A client that resumes may post the prompt of that turn and nothing after it.
    if ends_with_user and not (resume and get.text(placed[-1][1], "id") in known_ids):
        prompt = next(iter(read([placed.pop()[1]], False, allowance, [])), None)
        if prompt is None:
            raise InvalidDataError("the new message is empty")
    roles = [_inbound.checked_role(message, _OTHER_ROLES, allow_system=True) for _, message in placed]
    start = next((at + 1 for at in reversed(range(len(roles))) if roles[at] in _PROMPT_ROLES), 0)
    turn = _Turn(allowance)
    for (place, message), role in zip(placed[start:], roles[start:], strict=True):
        with untrusted.within(place):
            turn.add(role, untrusted.copied(message, place), place)
    turn.resume(resume, may_lack_calls=True)
    began_with_user = start and roles[start - 1] == "user"
    return InboundEnding(prompt, turn.replies(), (began_with_user and get.text(placed[start - 1][1], "id")) or None)


class _Turn:
    """What stands between two prompts."""

    def __init__(self, allowance: untrusted.Allowance) -> None:
        self._allowance = allowance
        self._parts: list[InboundPart | None] = []
        self._records: list[Record] = []
        self._calls: dict[str, InboundPart] = {}
        self._strays: list[InboundPart] = []  # Replies whose calls are in an earlier turn, or were trimmed away.

    def messages(self, secret: Secret | None) -> list[Message]:
        strays = [part.outcome.as_message(part.key or "with no id") for part in self._strays if part.outcome]
        return _inbound.steps_of(self._parts, _inbound.owners_of(self._records), secret) + strays

    def replies(self) -> list[InboundPart]:
        calls = [part for part in self._parts if part and part.block["type"] == "tool_call"]
        return calls + self._strays

    def resume(self, entries: list[Any], may_lack_calls: bool = False) -> None:
        """The user's answers to the interrupts that asked for approval. Any other interrupt is the application's."""
        for place, entry in untrusted.each(entries, "resume"):
            with untrusted.within(place):
                approval = _approvals.parsed(untrusted.required(entry, "interruptId", str))
                if approval is None:
                    continue
                call_id = approval.page_id
                if call_id not in self._calls and not may_lack_calls:
                    raise InvalidDataError(f"the last turn has no call {call_id!r:.60}")
                call = self._calls.get(call_id) or self._stray(call_id)
                if call.outcome is None:
                    call.is_approved, call.approval = _is_approval(entry), approval
                    reason = get.text(get.optional_obj(entry, "payload"), "reason")
                    call.outcome = None if call.is_approved else _inbound.denial(reason, call_id)

    def _stray(self, call_id: str) -> InboundPart:
        self._strays.append(InboundPart(call_id, {"type": "tool_call"}))
        return self._strays[-1]

    def add(self, role: str, message: JSON, place: str) -> None:
        if _is_a_sub_agents(message):  # The model gets only its call's result.
            return
        if role == "tool":
            self._add_result(message)
        elif role != "activity":
            has_record = self._note_record(message, place)
            text = "" if message.get("content") is None else untrusted.required(message, "content", str)
            if text or has_record:  # A typed answer's message has only its record.
                block = make.reasoning(text) if role == "reasoning" else make.text(text)
                self._parts.append(InboundPart(get.text(message, "id"), block))
            for call in get.objs(message, "toolCalls"):
                self._add_call(call, place)

    def _note_record(self, holder: JSON, place: str) -> bool:
        """Keep the step's record that a message or call carries, and return whether there was one."""
        value = get.text(holder, "encryptedValue")
        if value.startswith(RECORD_MARK):
            self._records.append(_inbound.opened_record(value.removeprefix(RECORD_MARK), place))
        return value.startswith(RECORD_MARK)

    def _add_call(self, call: JSON, place: str) -> None:
        self._note_record(call, place)
        call_id, function = untrusted.required(call, "id", str), untrusted.required(call, "function", dict)
        text = untrusted.required(function, "arguments", str)
        args = exact_json.arguments_or_none(text if text.strip() else "{}")
        untrusted.check_size(args, f"{place}: a call's arguments")
        block = _inbound.call_block(call_id, untrusted.required(function, "name", str), text if args is None else args)
        self._calls[call_id] = InboundPart(call_id, block, is_done=bool(text.strip()))  # Stop may have come before any.
        self._parts.append(self._calls[call_id])

    def _add_result(self, message: JSON) -> None:
        call_id = untrusted.required(message, "toolCallId", str)
        marks = get.obj(get.optional_obj(message, "metadata"), "blockfold")
        outcome = _outcome(message, marks, self._allowance)
        call = self._calls.get(call_id)
        if call is None:
            self._stray(call_id).outcome = outcome
            return
        call.outcome = call.outcome or outcome
        if not marks.get("server"):
            self._parts.append(None)
        elif call.block["type"] == "tool_call":
            call.block["type"] = "server_tool_call"


def _is_a_sub_agents(message: JSON) -> bool:
    """Whether a sub-agent wrote a message. Either of two marks will do, since a front end may drop unknown fields."""
    marks = get.optional_obj(get.optional_obj(message, "metadata"), "blockfold")
    return "within" in marks or get.text(message, "subagentRunId").startswith(RECORD_MARK)


def _is_approval(entry: JSON) -> bool:
    status, payload = untrusted.required(entry, "status", str), entry.get("payload")
    approved = payload.get("approved") if isinstance(payload, dict) else payload
    if status != "cancelled" and (status != "resolved" or not isinstance(approved, bool)):
        raise InvalidDataError('an approval is "cancelled", or "resolved" with the payload {"approved": true or false}')
    return status == "resolved" and approved is True


def _outcome(message: JSON, marks: JSON, allowance: untrusted.Allowance) -> Outcome:
    error = get.text(message, "error")
    if not isinstance(content := message.get("content"), str):
        return Outcome(_content(message) or ([make.text(error)] if error else []), bool(error))
    if marks.get("failed"):
        failure = None
        with suppress(InvalidDataError):  # The client has edited it.
            failure = untrusted.parsed(content, "the result", allowance)
        return _inbound.outcome_of(failure.get("error", content) if isinstance(failure, dict) else content, True, marks)
    if marks.get("blocks"):
        return _inbound.outcome_of(untrusted.parsed(content, "the result", allowance), False, marks)
    return _inbound.outcome_of(content or error, bool(error), marks)


def _content(message: JSON) -> list[Fragment]:
    content = message.get("content")
    if isinstance(content, str):
        return [make.text(content)] if content else []
    if not isinstance(content, list):
        raise InvalidDataError("'content' must be a string or a list")
    blocks = []
    for place, part in untrusted.each(content, "content"):
        with untrusted.within(place):
            blocks.append(_part(part))
    return [block for block in blocks if block.get("text") != ""]


def _part(part: JSON) -> Fragment:
    kind = untrusted.required(part, "type", str)
    if kind == "text":
        return make.text(untrusted.required(part, "text", str))
    if kind == "binary":  # The form before version 1.
        mime_type = get.text(part, "mimeType")
        url = get.text(part, "url") or f"data:{mime_type};base64,{get.text(part, 'data')}"
        return _files.inbound_file(url, mime_type, get.text(part, "filename"))
    if kind not in _KINDS:
        raise InvalidDataError(f"{kind!r:.40} is not a known type of part")
    source = untrusted.required(part, "source", dict)
    value, mime_type = untrusted.required(source, "value", str), get.text(source, "mimeType")
    if source.get("type") not in ("data", "url"):
        raise InvalidDataError("a file must come as data or by its URL: a provider's file id could be anyone's")
    url = f"data:{mime_type};base64,{value}" if source["type"] == "data" else value
    return _files.inbound_file(url, mime_type, get.text(get.optional_obj(part, "metadata"), "filename"), _KINDS[kind])
