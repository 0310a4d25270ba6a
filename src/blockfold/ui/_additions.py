"""What a browser may add to a history that the server keeps: a new message, an approval, or an open call's result."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from blockfold._errors import InvalidDataError
from blockfold._messages.message import Message, failed_result, own_of, with_own
from blockfold.blocks import ToolCall
from blockfold.ui._earlier import with_prompt_ids
from blockfold.ui._inbound import InboundPart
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
    asks_again: bool = False  # useChat says that it regenerates the answer to that prompt, or has edited the prompt.
    run_id: str | None = None  # AG-UI's.
    position: int | None = None  # Of the prompt among the user's messages, if the post has them all.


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
    shown = with_prompt_ids(history)
    if inbound.prompt and (at := _place_of(inbound.prompt, inbound.position, history, shown)) is not None:
        return _asked_again(history, at, inbound.prompt, inbound)
    turn = LastTurn(history, shown, inbound.turn_id)
    parts = [part for part in inbound.calls if turn.may_be_meant and not turn.is_from_before(part)]
    # Without a result, `approved_calls` would have such a call run a second time.
    lost = [failed_result(call.id, _LOST) for call in turn.calls if call.is_unsettled]
    if inbound.prompt:
        prompts = [*_not_stored(history, inbound.unsent), _with_run_id(inbound.prompt, inbound.run_id)]
        _check_are_new(history, prompts)
        added = [*_results_before_a_prompt(turn, parts, needs_approval), *prompts]
    else:
        added = _replies(turn, parts, needs_approval)
    return [*turn.history(), *lost, *added]


def _place_of(prompt: Message, position: int | None, history: Sequence[Message], shown: list[Message]) -> int | None:
    """Where the history has this prompt already. One that was stored with no id shows by its place and its content."""
    places = [at for at, message in enumerate(history) if message.role == "user"]
    for at in places:
        if str(shown[at].id) == prompt.id:
            return at
    candidates = places[-1:] if position is None else places[position : position + 1]
    alike = (at for at in candidates if history[at].id is None and history[at].content_blocks == prompt.content_blocks)
    return next(alike, None)


def _asked_again(history: Sequence[Message], at: int, posted: Message, inbound: InboundEnding) -> list[Message]:
    """The history up to the prompt whose answer the user regenerates, or which they have edited."""
    stored, own = history[at], own_of(history[at])
    is_edited = posted.content_blocks != stored.content_blocks
    if inbound.run_id:
        is_meant = inbound.run_id not in own.get("run_ids", ())
    else:  # After an edit, other content may be the first post over again.
        is_meant = inbound.asks_again or (is_edited and not own.get("retries"))
    if not is_meant:
        raise InvalidDataError(f"the message {posted.id!r:.60} has been sent before")
    removed = dict(own.get("removed_calls", {}))
    for message in history[at + 1 :]:
        approved = set(own_of(message).get("approved", ()))
        removed |= {call["id"]: call["id"] in approved for call in message.tool_calls if call["id"]}
    prompt = stored.replace(content=posted.content_blocks) if is_edited else stored
    prompt = with_own(prompt, retries=own.get("retries", 0) + 1, removed_calls=removed, mid_turn=False)
    return [*history[:at], _with_run_id(prompt, inbound.run_id)]


def _with_run_id(prompt: Message, run_id: str | None) -> Message:
    """AG-UI has no word for regenerating. Only a new run's id tells that from a post that comes twice."""
    return with_own(prompt, run_ids=[*own_of(prompt).get("run_ids", ()), run_id]) if run_id else prompt


def _not_stored(history: Sequence[Message], unsent: Sequence[Message]) -> list[Message]:
    """A prompt that was stored with no id has been given one for the page, so only its text shows that it is known."""
    last_prompts = takewhile(lambda message: message.role == "user", reversed(history))
    known_texts = {message.text for message in last_prompts if message.id is None}
    return [prompt for prompt in unsent if prompt.text not in known_texts]


def _check_are_new(history: Sequence[Message], prompts: list[Message]) -> None:
    used_ids = {str(message.id) for message in history if message.role == "user" and message.id is not None}
    for prompt in prompts:
        if not prompt.id:
            raise InvalidDataError("a new message needs an id, by which to tell whether it has been sent before")
        if prompt.id in used_ids:
            raise InvalidDataError(f"the message {prompt.id!r:.60} has been sent before")
        used_ids.add(prompt.id)


def _replies(turn: LastTurn, parts: list[InboundPart], needs_approval: NeedsApproval | None) -> list[Message]:
    """Returns the new results, and notes the approvals in the turn. A call that the post does not answer stays open."""
    results, has_news = [], False
    for part in parts:
        call, outcome = turn.match(part), part.outcome
        is_verdict = part.is_approved or bool(outcome and outcome.denied_call)
        # A page also shows calls that were cut off or taken back, each with an error.
        if call is None and (is_verdict or (outcome and not outcome.failed)):
            raise InvalidDataError(f"the post answers the call {part.key!r:.60}, which the last turn has not made")
        if call is None or not call.is_open or not (is_verdict or outcome):
            continue
        if needs_approval and needs_approval(call.block) != is_verdict:
            wanted = "a result, and no approval" if is_verdict else "an approval, and no result"
            raise InvalidDataError(f"the call {part.key!r:.60} waits for {wanted}")
        call.is_open, call.is_approved, has_news = False, outcome is None, True
        if outcome:
            results.append(outcome.as_message(call.id))
    if not has_news:
        raise InvalidDataError("the post has no new message, approval or result: it may have been sent before")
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
