"""Says why a turn ended, in words for the reader."""

from typing import NotRequired, TypedDict

from blockfold import BlockfoldError, FinishReason, Message, ProviderError, Run, TruncatedStreamError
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


def of_run(run: Run) -> Ending:
    if run.error:
        return Ending(state="Failed", failure=_why_it_failed(run.error))
    messages = run.messages
    if messages and _is_last_word(messages[-1]):  # Then a Stop came too late to change anything.
        return Ending(state=_why_the_model_ended(messages[-1]))
    if run.ending == "stopped":
        return Ending(state="Stopped", wasStopped=True)
    if messages and messages[-1].role == "tool":  # The agent had a result for the model, and did not ask again.
        return Ending(state=f"Ended at the limit of {MAX_STEPS} steps. Ask it to go on.")
    return Ending(state="Ended before the answer was complete")


def _why_it_failed(error: Exception) -> str:
    """An error's own words may quote a key or name an account, so they go only to the log."""
    if not isinstance(error, BlockfoldError):
        return "Something went wrong on the server. Its log says what."
    if isinstance(error, ProviderError) and error.kind == "context_overflow":
        return "The chat is too long for the model. Start a new one."
    if isinstance(error, TruncatedStreamError):
        return "The connection to the provider failed. Try again."
    return "The provider could not answer. " + ("Try again." if error.retryable else "The server's log says why.")


def _is_last_word(message: Message) -> bool:
    return message.role == "assistant" and message.complete and not message.tool_calls


def _why_the_model_ended(answer: Message) -> str:
    providers_reason = answer.metadata.get("finish_reason")
    if answer.refusal or answer.finish_reason == "refusal":
        return "The model declined to answer"
    if answer.finish_reason in CUT_SHORT:
        return CUT_SHORT[answer.finish_reason]
    if tools := _awaiting_approval(answer):
        return f"Not run: {', '.join(tools)}. The provider asks for an approval, which this page cannot give."
    if answer.paused:
        return "Paused by the provider. Ask it to go on."
    if answer.finish_reason == "other":
        return f"Ended by the provider: {providers_reason or 'it gave no reason'}"
    if answer.invalid_tool_calls:
        return "Ended on a tool call that could not be read"
    if all(block["type"] == "reasoning" for block in answer.content_blocks):
        return "The model gave no answer"
    return ""


def _awaiting_approval(answer: Message) -> list[str]:
    """The MCP tools that OpenAI will call only once the user has approved."""
    items = [block["value"] for block in answer.content_blocks if block["type"] == "non_standard"]
    requests = [item for item in items if item.get("type") == "mcp_approval_request"]
    return [f"{request.get('name')} on the MCP server {request.get('server_label')}" for request in requests]
