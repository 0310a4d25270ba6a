"""Says why a turn ended, in words for the reader. The messages alone do not tell a failure from Stop."""

from typing import NotRequired, TypedDict

import httpx

from blockfold import BlockfoldError, FinishReason, Message
from examples.web_chat.agent import MAX_STEPS


class Ending(TypedDict):
    """The page's `Answer.draw` takes this as it is."""

    state: str  # Empty for an answer that is whole.
    failure: NotRequired[str]
    wasStopped: NotRequired[bool]


CUT_SHORT: dict[FinishReason | None, str] = {
    "length": "Cut off at the token limit",
    "context_exceeded": "Cut off: the chat is too long for the model",
    "content_filter": "Cut off by the provider's content filter",
    "error": "Cut off by an error at the provider",
}


def of_failure(error: Exception) -> Ending:
    if isinstance(error, BlockfoldError):
        return Ending(state="Failed", failure=str(error))
    if isinstance(error, httpx.TransportError):
        return Ending(state="Failed", failure="The provider cannot be reached.")
    # The text of any other exception may hold something that a reader should not see.
    return Ending(state="Failed", failure="Something went wrong on the server. Its log says what.")


def of_answer(messages: list[Message], *, was_stopped: bool) -> Ending:
    """How a turn ended that raised no error."""
    if messages and _is_last_word(messages[-1]):  # Then a Stop came too late to change anything.
        return Ending(state=_why_the_model_ended(messages[-1]))
    if was_stopped:
        return Ending(state="Stopped", wasStopped=True)
    if messages and messages[-1].role == "tool":  # The agent had a result for the model, and did not ask again.
        return Ending(state=f"Ended at the limit of {MAX_STEPS} steps. Ask it to go on.")
    return Ending(state="Ended before the answer was complete")


def _is_last_word(message: Message) -> bool:
    return message.role == "assistant" and message.complete and not message.tool_calls


def _why_the_model_ended(answer: Message) -> str:
    providers_reason = answer.metadata.get("finish_reason")
    if answer.refusal or answer.finish_reason == "refusal":
        return "The model declined to answer"
    if answer.finish_reason in CUT_SHORT:
        return CUT_SHORT[answer.finish_reason]
    if providers_reason == "pause_turn":  # Anthropic's, when its own tools have run for long.
        return "Paused by the provider. Ask it to go on."
    if answer.finish_reason == "other":
        return f"Ended by the provider: {providers_reason or 'it gave no reason'}"
    if answer.invalid_tool_calls:
        return "Ended on a tool call that could not be read"
    if all(block["type"] == "reasoning" for block in answer.content_blocks):
        return "The model gave no answer"
    return ""
