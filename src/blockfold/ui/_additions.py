"""What a browser may add to a history that the server keeps: a new message, an approval, or an open call's result."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from blockfold._data.faults import BadData
from blockfold._messages.message import Message
from blockfold._messages.transcript import failed_result
from blockfold.blocks import ToolCall
from blockfold.ui._inbound import NOT_APPROVED, InboundPart, outcome_of
from blockfold.ui._last_turn import LastTurn

NeedsApproval = Callable[[ToolCall], bool]
_NO_RESULT = "The user went on before this call had a result."
_LOST = "The user approved this call, but it has no result. It may or may not have run."


class InboundEnding(NamedTuple):
    """The end of what a browser has posted."""

    prompt: Message | None  # If the post ends with one.
    calls: list[InboundPart]  # Those of the last turn before that.
    turn_id: str | None  # Of the prompt that began that turn, if the post has it.
    unsent: Sequence[Message] = ()  # Prompts just before the new one, whose own posts have failed.


def with_unsent_apart(messages: list[Any], known_ids: set[str]) -> tuple[list[Any], list[Any]]:
    """The post without the new prompts that stand directly before its last one, and those prompts."""

    def is_new_prompt(message: Any) -> bool:
        is_prompt = isinstance(message, dict) and str(message.get("role")).lower() == "user"
        return is_prompt and str(message.get("id")) not in known_ids

    count = sum(1 for _ in takewhile(is_new_prompt, reversed(messages)))
    if count < 2:
        return messages, []
    return [*messages[:-count], messages[-1]], messages[-count:-1]


def extended(history: Sequence[Message], inbound: InboundEnding, needs_approval: NeedsApproval | None) -> list[Message]:
    turn = LastTurn(history, inbound.turn_id)
    parts = [part for part in inbound.calls if turn.may_be_meant and not turn.is_from_before(part)]
    # Without a result, `approved_calls` would have such a call run a second time.
    lost = [failed_result(call.id, _LOST) for call in turn.calls if call.is_unsettled]
    if inbound.prompt:
        prompts = [*_not_stored(history, inbound.unsent), inbound.prompt]
        _check_are_new(history, prompts)
        added = [*_results_before_a_prompt(turn, parts, needs_approval), *prompts]
    else:
        added = _replies(turn, parts, needs_approval)
    return [*turn.history(), *lost, *added]


def _not_stored(history: Sequence[Message], unsent: Sequence[Message]) -> list[Message]:
    """A prompt that was stored with no id has been given one for the page, so only its text shows that it is known."""
    last_prompts = takewhile(lambda message: message.role == "user", reversed(history))
    known_texts = {message.text for message in last_prompts if message.id is None}
    return [prompt for prompt in unsent if prompt.text not in known_texts]


def _check_are_new(history: Sequence[Message], prompts: list[Message]) -> None:
    used_ids = {str(message.id) for message in history if message.role == "user" and message.id is not None}
    for prompt in prompts:
        if not prompt.id:
            raise BadData("a new message needs an id, by which to tell whether it has been sent before")
        if prompt.id in used_ids:
            raise BadData(f"the message {prompt.id!r:.60} has been sent before")
        used_ids.add(prompt.id)


def _replies(turn: LastTurn, parts: list[InboundPart], needs_approval: NeedsApproval | None) -> list[Message]:
    """Returns the new results, and notes the approvals in the turn."""
    results, has_news = [], False
    for part in parts:
        call, outcome = turn.match(part), part.outcome
        is_verdict = part.is_approved or bool(outcome and outcome.denied_call)
        # A page also shows calls that were cut off or taken back, each with an error.
        if call is None and (is_verdict or (outcome and not outcome.failed)):
            raise BadData(f"the post answers the call {part.key!r:.60}, which the last turn has not made")
        if call is None or not call.is_open or not (is_verdict or outcome):
            continue
        if needs_approval and needs_approval(call.block) != is_verdict:
            wanted = "a result, and no approval" if is_verdict else "an approval, and no result"
            raise BadData(f"the call {part.key!r:.60} waits for {wanted}")
        call.is_open, call.is_approved, has_news = False, outcome is None, True
        if outcome:
            results.append(outcome.as_message(call.id))
    if not has_news:
        raise BadData("the post has no new message, approval or result: it may have been sent before")
    for call in turn.calls:  # The model is asked next, and needs a result for each.
        if call.is_open and needs_approval and needs_approval(call.block):
            is_shown = any(part.key == call.page_id for part in parts)
            refusal = outcome_of(NOT_APPROVED, True, {})._replace(denied_call=call.page_id if is_shown else "")
            results.append(refusal.as_message(call.id))
    return results


def _results_before_a_prompt(
    turn: LastTurn, parts: list[InboundPart], needs_approval: NeedsApproval | None
) -> list[Message]:
    """The user has gone on, so no call stays open. A result or a denial that the page holds for one still counts."""
    results = []
    for part in parts:
        call = turn.match(part)
        if call is None or not call.is_open or part.outcome is None:
            continue
        if part.outcome.denied_call or not (needs_approval and needs_approval(call.block)):
            call.is_open = False
            results.append(part.outcome._replace(denied_call="").as_message(call.id))
    return results + [failed_result(call.id, _NO_RESULT) for call in turn.calls if call.is_open]
