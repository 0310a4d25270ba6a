"""Messages to and from LangChain's. What LangChain has no field for goes under one key of `response_metadata`."""

from collections.abc import Mapping
from typing import Any, cast, get_args

from langchain_core import messages as lc

from blockfold._chunks.fragment_types import CUT_SHORT, PAUSE_WORDS, FinishReason
from blockfold._chunks.names import DialectName
from blockfold._chunks.stored import Role
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import AlreadyRead, Message, blocks_of, origin_of, spelling_of
from blockfold.langchain import _spelling

# Where LangChain's own message says only which provider answered.
_DIALECT_OF_PROVIDER: dict[str, DialectName] = {
    "anthropic": "anthropic",
    "google_genai": "gemini",
    "google_vertexai": "gemini",
    "bedrock_converse": "bedrock-converse",
    "ollama": "ollama",
    "cohere": "cohere",
    "deepseek": "openai-chat",
}
_PROVIDER_OF_DIALECT: dict[str, str] = {
    **{dialect: provider for provider, dialect in reversed(_DIALECT_OF_PROVIDER.items())},
    **dict.fromkeys(("openai-chat", "openai-responses"), "openai"),
}
_FINISH_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
_FINISH_WORDS = {
    **dict.fromkeys(("max_tokens", "max_output_tokens"), "length"),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), "context_exceeded"),
}
_OPENAI_ROLE = "__openai_role__"
_OWN_FIELDS = ("id", "dialect", "complete", "paused", "metadata", "warnings")


def to_langchain(message: Message) -> lc.BaseMessage:
    """The LangChain message with the same role and standard blocks. `from_langchain` gives it back.

    ```python
    assert to_langchain(Message("When?", "user")).type == "human"
    ```
    """
    if not isinstance(message, Message):
        raise TypeError(f"expected one Message, not {type(message).__name__}")
    blocks = copied(message.content_blocks)
    fields: JSON = {"id": message.id, "response_metadata": response_metadata(message)}
    if message.role == "assistant":
        spelled: list[Any] = _spelling.for_langchain(blocks, origin_of(message))
        if spelled != blocks:
            fields["response_metadata"]["blockfold"]["blocks"] = blocks
        calls = [call for block in blocks if (call := _spelling.listed_call(block, origin_of(message)))]
        invalid = [
            call_fields(block) | {"error": block["error"]} for block in blocks if block["type"] == "invalid_tool_call"
        ]
        return lc.AIMessage(
            spelled, tool_calls=calls, invalid_tool_calls=invalid, usage_metadata=message.usage, **fields
        )
    content = message.content if isinstance(message.content, str) else blocks
    if message.role == "tool":
        status = "error" if message.is_error else "success"
        return lc.ToolMessage(content, tool_call_id=message.tool_call_id, status=status, **fields)
    if message.role == "developer":  # LangChain's own spelling of that role.
        return lc.SystemMessage(content, additional_kwargs={_OPENAI_ROLE: "developer"}, **fields)
    return lc.SystemMessage(content, **fields) if message.role == "system" else lc.HumanMessage(content, **fields)


def call_fields(block: Mapping[str, Any]) -> JSON:
    return {key: block.get(key) for key in ("id", "name", "args")}


def response_metadata(message: Message) -> JSON:
    """What LangChain has no field for goes under one key. That includes the id, since LangChain makes one up."""
    own = {name: getattr(message, name) for name in _OWN_FIELDS} | {"spelling": spelling_of(message)}
    # LangChain's models send reasoning back only if the message names them as its provider.
    provider = _PROVIDER_OF_DIALECT.get(message.dialect or own["spelling"] or "")
    named = get.non_empty(
        {"model_provider": provider, "model_name": message.model, "finish_reason": message.finish_reason}
    )
    if message.paused:
        named["finish_state"] = "suspended"
    return {"output_version": "v1", **named, "blockfold": copied(own)}


def from_langchain(message: lc.BaseMessage) -> Message:
    """The `Message` for a LangChain message, or for a sum of message chunks.

    ```python
    assert from_langchain(AIMessage("At noon.")).text == "At noon."
    ```
    """
    if not isinstance(message, lc.BaseMessage):
        raise TypeError(f"expected one LangChain message, not {type(message).__name__}")
    content, metadata = message.content, message.response_metadata
    own = metadata.get("blockfold", {})
    fields = {"id": message.id, **{name: own[name] for name in _OWN_FIELDS if name in own}}
    role = getattr(message, "role", "user")
    if isinstance(message, lc.SystemMessage):
        role = message.additional_kwargs.get(_OPENAI_ROLE, "system")
    elif isinstance(message, lc.ToolMessage):
        role, fields = "tool", fields | {"tool_call_id": message.tool_call_id, "is_error": message.status == "error"}
    elif isinstance(message, lc.AIMessage):
        if not own:
            return _from_other_model(message, [content] if isinstance(content, str) else content)
        role, fields = "assistant", fields | {"usage": message.usage_metadata}
        origin = own.get("dialect") or own.get("spelling")
        if "blocks" in own and _spelling.for_langchain(own["blocks"], origin) == content:  # Nobody has edited it.
            content = own["blocks"]
        elif isinstance(content, list) and all(isinstance(block, dict) and "index" in block for block in content):
            content = sorted(content, key=lambda block: cast(JSON, block)["index"])
    named: JSON = {"model": metadata.get("model_name"), "finish_reason": metadata.get("finish_reason")}
    made = Message(content, cast(Role, role), **fields, **named)
    if spelling := own.get("spelling"):
        made = Message(AlreadyRead(content, (blocks_of(made), spelling)), cast(Role, role), **fields, **named)
    return made


def _from_other_model(message: lc.AIMessage, content: list[Any]) -> Message:
    """LangChain's own models keep calls, and some keep reasoning, beside the content."""
    metadata = message.response_metadata
    thought = message.additional_kwargs.get("reasoning_content")
    content = [{"type": "reasoning", "reasoning": thought}, *content] if thought else content
    complete = not isinstance(message, lc.AIMessageChunk) or message.chunk_position == "last"
    reason = _finish_reason(metadata)
    calls = _unrepaired_calls(message, is_clean=complete and reason not in CUT_SHORT)
    cut_ids = [call["id"] for call in calls if call["type"] == "tool_call_chunk" and call["id"]]
    content = [part for part in content if isinstance(part, str) or part.get("call_id", part.get("id")) not in cut_ids]
    known = {block.get("id") for block in Message(content).content_blocks} - {None}
    provider = metadata.get("model_provider")
    dialect = _DIALECT_OF_PROVIDER.get(provider or "")
    if provider == "openai":
        dialect = "openai-responses" if str(metadata.get("id")).startswith("resp") else "openai-chat"
    if provider == "deepseek" and thought is not None:  # It wants even an empty one back.
        metadata = metadata | {"reasoning_field": "reasoning_content"}
    return Message(
        [*content, *(call for call in calls if call["id"] not in known)],
        id=message.id,
        complete=complete,
        paused=metadata.get("finish_state") == "suspended" or metadata.get("stop_reason") in PAUSE_WORDS,
        finish_reason="tool_call" if calls and reason == "stop" else reason,
        model=metadata.get("model_name"),
        dialect=dialect,
        usage=cast(Any, message.usage_metadata),
        metadata=copied(metadata),
    )


def _finish_reason(metadata: JSON) -> FinishReason | None:
    """Older integrations give only the provider's own word, of which the token limit matters most."""
    cut_short = get.optional_obj(metadata, "incomplete_details").get("reason")
    word = str(cut_short or next(filter(None, map(metadata.get, _FINISH_KEYS)), None)).lower()
    word = _FINISH_WORDS.get(word, word)
    return cast(FinishReason, word) if word in get_args(FinishReason) else None


def _unrepaired_calls(message: lc.AIMessage, is_clean: bool) -> list[JSON]:
    """LangChain repairs cut-off arguments. Such a call comes back as a fragment, which a `Message` reads as invalid."""
    if isinstance(message, lc.AIMessageChunk):
        calls = []
        for call in cast(list[JSON], message.tool_call_chunks):
            text = call.get("args") or ""
            if is_clean and not text.strip():  # Only a clean end tells a call without arguments from a cut-off one.
                text = "{}"
            args = exact_json.arguments_or_none(text)
            kind = "tool_call_chunk" if args is None else "tool_call"
            calls.append(call_fields(call) | {"type": kind, "args": text if args is None else args})
        return calls
    calls = [call_fields(call) | {"type": "tool_call"} for call in cast(list[JSON], message.tool_calls)]
    if calls and not is_clean and not message.invalid_tool_calls:  # The text is gone, so the last one is in doubt.
        calls[-1] |= {"type": "tool_call_chunk", "args": exact_json.dumps(calls[-1]["args"])}
    return calls + cast(list[JSON], message.invalid_tool_calls)


def copied(value: Any) -> Any:
    """LangChain changes its messages in place, so it shares nothing with ours."""
    return exact_json.plain(value)
