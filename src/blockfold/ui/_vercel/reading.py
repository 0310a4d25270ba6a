"""The AI SDK's UI messages, as a browser posts them."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, cast

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.stored import Role
from blockfold._errors import InvalidDataError
from blockfold._json import get, untrusted
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message
from blockfold.ui import _approvals, _files, _inbound, _typed
from blockfold.ui._additions import InboundEnding
from blockfold.ui._approvals import ApprovalId, Secret
from blockfold.ui._inbound import InboundPart, Outcome, Record
from blockfold.ui._record import DISCARDED

_FOR_THE_PAGE_ALONE = ("data-", "source-", "custom", "reasoning-file")
_TYPED_ANSWER = f"data-{_typed.NAME}"
_OPEN_STATES = ("input-streaming", "input-available")


def read(inbound: list[Any], allow_system: bool, secret: Secret | None = None) -> list[Message]:
    messages: list[Message] = []
    for (place, message), following in zip_longest(untrusted.each_copied(inbound, "messages"), inbound[1:]):
        if _is_continued_in(message, following):
            continue
        with untrusted.within(place):
            role = _inbound.checked_role(message, (), allow_system)
            parts = untrusted.required(message, "parts", list)
        if role == "assistant":
            messages += _answers(parts, _records(message, place), place, secret)
        elif blocks := _prompt_blocks(parts, place):
            message_id = message.get("id") if isinstance(message.get("id"), str) else None
            messages.append(_inbound.message_of_blocks(blocks, cast(Role, role), id=message_id))
    return messages


def _is_continued_in(message: JSON, following: object) -> bool:
    """If a response goes on with a message under a new id, useChat keeps the old one too. The steps' keys show it."""
    steps = _steps_of(message)
    return bool(steps) and isinstance(following, dict) and steps.keys() <= _steps_of(following).keys()


def _steps_of(message: JSON) -> JSON:
    """The metadata is the application's too, so only what clearly has a record is read."""
    is_answer = str(message.get("role")).lower() == "assistant"
    steps = get.optional_obj(get.optional_obj(message, "metadata"), "steps") if is_answer else {}
    return {key: step for key, step in steps.items() if isinstance(step, dict) and "record" in step}


def _prompt_blocks(parts: list[Any], owner: str) -> list[Fragment]:
    blocks = []
    for place, part in untrusted.each(parts, f"{owner}.parts"):
        with untrusted.within(place):
            kind = untrusted.required(part, "type", str)
            if kind == "file":
                blocks.append(_file(part))
            elif kind == "text":
                blocks += [make.text(text)] if (text := untrusted.required(part, "text", str)) else []
            elif not kind.startswith((*_FOR_THE_PAGE_ALONE, "step-start")):
                raise InvalidDataError(f"only an assistant's message can hold a part of the type {kind!r:.40}")
    return blocks


def _file(part: JSON) -> Fragment:
    url = untrusted.required(part, "url", str)
    return _files.inbound_file(url, get.text(part, "mediaType"), get.text(part, "filename"))


def _records(message: JSON, owner: str) -> list[Record]:
    records = []
    for key, step in _steps_of(message).items():
        place = f"{owner}.metadata.steps[{key!r:.40}]"
        with untrusted.within(place):
            records.append(_inbound.opened_record(untrusted.required(step, "record", str), place))
    return records


def _answers(parts: list[Any], records: list[Record], owner: str, secret: Secret | None) -> list[Message]:
    messages: list[Message] = []
    owners = _inbound.owners_of(records)
    shown: list[InboundPart | None] = []
    for place, part in _without_discarded(parts, owner):
        with untrusted.within(place):
            kind = untrusted.required(part, "type", str)
            if kind == "step-start":
                shown.append(None)
            elif kind == "steering-message":  # What the user said between two steps.
                blocks = _prompt_blocks(untrusted.required(part, "parts", list), "its")
                messages += [*_inbound.steps_of(shown, owners, secret), _inbound.message_of_blocks(blocks, "user")]
                shown = []
            elif kind == _TYPED_ANSWER and part.get("data") is not None and str(part.get("id")) in owners:
                # Its record has its text.
                shown.append(InboundPart(part["id"], make.text()))
            elif not kind.startswith(_FOR_THE_PAGE_ALONE):
                shown.append(_answer_part(kind, part))
    return messages + _inbound.steps_of(shown, owners, secret)


def _without_discarded(parts: list[Any], owner: str) -> Iterator[tuple[str, JSON]]:
    """The parts that the model may get: neither those of a step that was taken back, nor a sub-agent's."""
    placed = list(untrusted.each(parts, f"{owner}.parts"))
    notices = [get.optional_obj(part, "data") for _, part in placed if part.get("type") == f"data-{DISCARDED}"]
    discarded = {str(key) for notice in notices for key in get.listed(notice, "parts")}
    for place, part in placed:
        marks = get.optional_obj(get.optional_obj(part, "providerMetadata"), "blockfold")
        key = part.get("id") if part.get("type") == _TYPED_ANSWER else part.get("toolCallId") or marks.get("part")
        if "within" not in marks and str(key) not in discarded:
            yield place, part


def _is_call(kind: str) -> bool:
    return kind.startswith("tool-") or kind == "dynamic-tool"


def _marks(part: JSON, key: str) -> JSON:
    return get.obj(get.obj(part, key), "blockfold")


def _answer_part(kind: str, part: JSON) -> InboundPart:
    if _is_call(kind):
        return _call(kind, part)
    key = get.text(_marks(part, "providerMetadata"), "part")
    if kind == "file":
        return InboundPart(key, _file(part))
    if kind not in ("text", "reasoning"):
        raise InvalidDataError(f"{kind!r:.40} is not a known type of part")
    maker = make.text if kind == "text" else make.reasoning
    return InboundPart(key, maker(untrusted.required(part, "text", str)), is_done=part.get("state") != "streaming")


def _call(kind: str, part: JSON) -> InboundPart:
    call_id, state = untrusted.required(part, "toolCallId", str), untrusted.required(part, "state", str)
    name = untrusted.required(part, "toolName", str) if kind == "dynamic-tool" else kind.removeprefix("tool-")
    is_done = state != "input-streaming"
    args = part.get("input", part.get("rawInput")) if is_done else None
    made = InboundPart(call_id, _inbound.call_block(call_id, name, args, part.get("providerExecuted") is True), is_done)
    made.is_approved = state == "approval-responded" and get.obj(part, "approval").get("approved") is True
    if state == "approval-responded":
        made.approval = _approvals.parsed(get.obj(part, "approval").get("id")) or ApprovalId("")
    if state not in _OPEN_STATES and not made.is_approved:
        made.outcome = _outcome(state, part)
    return made


def _outcome(state: str, part: JSON) -> Outcome:
    marks = _marks(part, "resultProviderMetadata")
    if state == "output-available":
        return _inbound.outcome_of(part.get("output"), False, marks)
    if state == "output-error":
        return _inbound.outcome_of(get.text(part, "errorText"), True, marks)
    if state == "approval-requested":
        return _inbound.outcome_of(_inbound.NOT_APPROVED, True, {})
    if state not in ("approval-responded", "output-denied"):
        raise InvalidDataError(f"{state!r:.40} is not a state of a tool")
    reason = get.text(get.obj(part, "approval"), "reason")
    denial = _inbound.denial(reason, part["toolCallId"] if state == "approval-responded" else "")
    order = get.integer(marks, "order")  # A stored chat has it.
    return denial if order is None else denial._replace(order=order)


def ending(inbound: list[Any]) -> InboundEnding:
    """What may be new to a server that keeps the history. That is in the last three messages at most."""
    last = list(untrusted.each_copied(inbound[-3:], "messages"))
    roles = [_inbound.checked_role(message, (), allow_system=place != last[-1][0]) for place, message in last]
    prompt = None
    if roles[-1] == "user":
        prompt = next(iter(read([last.pop()[1]], allow_system=False)), None)
        if prompt is None:
            raise InvalidDataError("the new message is empty")
    if not last or roles[len(last) - 1] != "assistant":
        return InboundEnding(prompt, [], None)
    place, answer = last.pop()
    turn_id = get.text(last[-1][1], "id") if last and roles[len(last) - 1] == "user" else ""
    return InboundEnding(prompt, list(_calls_in(untrusted.required(answer, "parts", list), place)), turn_id or None)


def _calls_in(parts: list[Any], owner: str) -> Iterator[InboundPart]:
    for place, part in _without_discarded(parts, owner):
        with untrusted.within(place):
            kind = untrusted.required(part, "type", str)
            if not _is_call(kind) or part.get("providerExecuted") is True:
                continue
            call = _call(kind, part)
            if part["state"] in ("approval-requested", "output-denied"):  # The page has not answered, or not anew.
                call.outcome = None
            elif call.approval.page_id != call.key:
                raise InvalidDataError("this approval was not asked for")
        yield call
