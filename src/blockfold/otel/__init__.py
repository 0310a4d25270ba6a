"""An answer as the attributes of OpenTelemetry's conventions for generative AI. It imports nothing of OpenTelemetry."""

from typing import Any

from blockfold import _dialects
from blockfold._errors import kind_of
from blockfold._io.asynchronous import Stream
from blockfold._io.blocking import SyncStream
from blockfold._io.intake import engine_of
from blockfold._json import exact_json, get
from blockfold._messages.message import Message, blocks_of
from blockfold.otel._parts import part_of

__all__ = ["attributes"]


def attributes(
    message: Message | Stream | SyncStream, *, content: bool = False, provider: str | None = None
) -> dict[str, Any]:
    """The `gen_ai.*` attributes of an answer or a tool's result, for `span.set_attributes`.

    A stream gives those of its message, and its time to the first token. What was said is left out unless `content`
    is true, since it may be private. `provider` names the server, where that is not the maker of the format.

    Signatures never go in. A stream that has failed adds the error's kind as `error.type`. An incomplete answer with no
    finish reason has the reason `error`. Tokens written to a cache are in `gen_ai.usage.cache_write.input_tokens`.

    ```pycon
    >>> otel.attributes(Message("Noon.", model="claude-x", dialect="anthropic"))["gen_ai.provider.name"]
    'anthropic'

    ```
    """
    if not isinstance(message, (Message, Stream, SyncStream)):
        raise TypeError(f"expected a Message or a Stream, not {type(message).__name__}: a run has a span for each step")
    if not isinstance(message, Message):
        timing = {"gen_ai.request.stream": True, "gen_ai.response.time_to_first_chunk": message.time_to_first_token}
        error = engine_of(message).error
        failure = {"error.type": kind_of(error) if error else None}
        return attributes(message.message, content=content, provider=provider) | get.non_empty(timing | failure)
    if message.role == "tool":
        return _of_result(message, content)
    api = _dialects.api_named(message.dialect) if message.dialect in _dialects.NAMES else None
    reason = message.finish_reason or (None if message.complete else "error")  # The word for an answer cut off.
    found = {
        "gen_ai.operation.name": api.otel_operation if api else "chat",
        "gen_ai.provider.name": provider or (api and api.otel_provider),
        "gen_ai.response.id": None if message.id is None else str(message.id),
        "gen_ai.response.model": message.model,
        "gen_ai.response.finish_reasons": [reason] if reason else None,
        "error.type": "_OTHER" if message.finish_reason == "error" else None,
        **_usage(message),
    }
    if content:  # A span's attributes cannot nest, so the conventions take JSON text.
        parts = list(map(part_of, blocks_of(message)))
        said = {"role": message.role, "parts": parts, "finish_reason": reason or "stop"}
        found["gen_ai.output.messages"] = exact_json.dumps([said])
    return get.non_empty(found)


def _usage(message: Message) -> dict[str, int | None]:
    """As in the conventions, the input includes cached tokens, and the output those of reasoning."""
    if message.usage is None:
        return {}
    inputs, outputs = message.usage.get("input_token_details", {}), message.usage.get("output_token_details", {})
    return {
        "gen_ai.usage.input_tokens": message.usage["input_tokens"],
        "gen_ai.usage.output_tokens": message.usage["output_tokens"],
        "gen_ai.usage.cache_read.input_tokens": inputs.get("cache_read"),
        "gen_ai.usage.cache_write.input_tokens": inputs.get("cache_creation"),
        "gen_ai.usage.reasoning.output_tokens": outputs.get("reasoning"),
    }


def _of_result(result: Message, content: bool) -> dict[str, Any]:
    return get.non_empty(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.call.id": result.tool_call_id,
            "gen_ai.tool.call.result": result.text if content else None,
            "error.type": "_OTHER" if result.is_error else None,
        }
    )
