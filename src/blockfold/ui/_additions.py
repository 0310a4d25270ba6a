"""What a browser may add to a history that the server keeps: a new message, an approval, or an open call's result."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from blockfold._data import get
from blockfold._data.faults import BadData
from blockfold._dialects._common import ids
from blockfold._messages.message import Message
from blockfold._messages.transcript import failed_result
from blockfold.blocks import ToolCall
from blockfold.ui._inbound import NOT_APPROVED, Part, outcome_of, rounded
from blockfold.ui._record import APPROVED, PAGE_IDS

NeedsApproval = Callable[[ToolCall], bool]
_NO_RESULT = "The user went on before this call had a result."


class Posted(NamedTuple):
    """The end of what a browser has posted."""

    prompt: Message | None  # If the post ends with one.
    calls: list[Part]  # Those of the last turn before that.
    turn_id: str | None  # Of the prompt that began that turn, if the post has it.


class _Turn:
    """The stored history's last turn."""

    def __init__(self, history: Sequence[Message]) -> None:
        start = next((at + 1 for at in reversed(range(len(history))) if history[at].role == "user"), 0)
        self.id = history[start - 1].id if start else None
        answers = [at for at in range(start, len(history)) if history[at].role == "assistant"]
        self.answer_at = answers[-1] if answers else None
        self.unmatched: dict[str, list[ToolCall]] = {}
        for call in (call for at in answers for call in history[at].tool_calls):
            self.unmatched.setdefault(call["name"], []).append(call)
        self.open: list[ToolCall] = []
        self.approved: list[str | None] = []  # These are running, or were until the server stopped.
        if answers:
            answer = history[answers[-1]]
            self.approved = list(answer.metadata.get(APPROVED, ()))
            closed = {*self.approved, *(message.tool_call_id for message in history[answers[-1] + 1 :])}
            self.open = [call for call in answer.tool_calls if call["id"] not in closed]

    def match(self, part: Part) -> ToolCall | None:
        """The stored call that this is. They pair in order, so a replay cannot pass for a later call that is alike."""
        name = part.block.get("name")
        for calls in [self.unmatched.get(name, [])] if name else self.unmatched.values():
            for at, call in enumerate(calls):
                if _is_shown_as(call, part.key) and (not name or rounded(call["args"]) == rounded(part.block["args"])):
                    return calls.pop(at)
        return None

    def close(self, call: ToolCall) -> bool:
        """Returns whether it was open."""
        was_open = any(call is other for other in self.open)
        self.open = [other for other in self.open if other is not call]
        return was_open


def _is_shown_as(call: ToolCall, page_id: str) -> bool:
    """The page's id has a suffix where the call's own might repeat. A derived id changes when its call finishes."""
    own = call["id"] or ""
    return page_id == own or page_id.startswith(f"{own}_") or (ids.is_derived(own) and ids.is_derived(page_id))


def extended(history: Sequence[Message], posted: Posted, needs_approval: NeedsApproval | None) -> list[Message]:
    turn = _Turn(history)
    is_this_turn = None in (posted.turn_id, turn.id) or posted.turn_id == str(turn.id)
    calls = posted.calls if is_this_turn else []
    if posted.prompt:
        return [*history, *_results_before_a_prompt(turn, calls, needs_approval), _new_prompt(history, posted.prompt)]
    results, approved = _replies(turn, calls, needs_approval)
    if turn.answer_at is None or not (results or approved):
        raise BadData("the post has no new message, approval or result: it may have been sent before")
    for call in turn.open:  # The model is asked next, and needs a result for each.
        if needs_approval and needs_approval(call):
            page_id = next((part.key for part in reversed(calls) if _is_shown_as(call, part.key)), "")
            results.append(outcome_of(NOT_APPROVED, True, {})._replace(denied_call=page_id).as_message(call["id"]))
    messages = [*history, *results]
    if approved:
        answer = messages[turn.answer_at]
        page_ids = {call_id: page_id for call_id, page_id in approved.items() if page_id != call_id}
        noted = {APPROVED: [*turn.approved, *approved], **get.rest({PAGE_IDS: page_ids})}
        messages[turn.answer_at] = answer.replace(metadata=answer.metadata | noted)
    return messages


def _new_prompt(history: Sequence[Message], prompt: Message) -> Message:
    if not prompt.id:
        raise BadData("a new message needs an id, by which to tell whether it has been sent before")
    if any(message.role == "user" and str(message.id) == prompt.id for message in history):
        raise BadData(f"the message {prompt.id!r:.60} has been sent before")
    return prompt


def _replies(
    turn: _Turn, parts: list[Part], needs_approval: NeedsApproval | None
) -> tuple[list[Message], dict[str | None, str]]:
    """The new results, and the page's id of each call that is newly approved, by its own."""
    results, approved = [], {}
    for part in parts:
        call, outcome = turn.match(part), part.outcome
        is_verdict = part.is_approved or bool(outcome and outcome.denied_call)
        # A page also shows calls that were cut off or taken back, each with an error.
        if call is None and (is_verdict or (outcome and not outcome.failed)):
            raise BadData(f"the post answers the call {part.key!r:.60}, which the model has not made")
        if call is None or not (is_verdict or outcome) or not turn.close(call):
            continue
        if needs_approval and needs_approval(call) != is_verdict:
            wanted = "a result, and no approval" if is_verdict else "an approval, and no result"
            raise BadData(f"the call {part.key!r:.60} waits for {wanted}")
        if outcome:
            results.append(outcome.as_message(call["id"]))
        else:
            approved[call["id"]] = part.key
    return results, approved


def _results_before_a_prompt(turn: _Turn, parts: list[Part], needs_approval: NeedsApproval | None) -> list[Message]:
    """The user has gone on, so no call stays open. A result that the page holds for one still counts."""
    results = []
    for part in parts:
        call = turn.match(part)
        is_the_pages = call is not None and not (needs_approval and needs_approval(call))
        if call and is_the_pages and part.outcome and turn.close(call):
            results.append(part.outcome._replace(denied_call="").as_message(call["id"]))
    return results + [failed_result(call["id"], _NO_RESULT) for call in turn.open]
