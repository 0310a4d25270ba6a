"""An answer's blocks as LangChain's own models write them, where that differs from the standard.

`ChatAnthropic` and `ChatOpenAI` build their requests from these spellings, and mangle any other. A block that they
cannot translate goes as `non_standard`, which they pass on as it is.
"""

from collections.abc import Iterator
from itertools import groupby

from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message
from blockfold._requests.outbound import to_request

_SERVER_BLOCKS = ("server_tool_call", "server_tool_result")
_SERVER_TOOLS_OF_CHAT_OPENAI = ("web_search", "file_search", "code_interpreter", "remote_mcp", "mcp_list_tools")


def for_langchain(blocks: list[JSON], dialect: str | None) -> list[JSON]:
    if dialect == "anthropic":
        return list(map(_for_anthropic, blocks))
    if dialect == "openai-responses":
        return list(_for_responses(blocks))
    if dialect == "openai-chat":  # Groq's own tools would go out as content parts, which no server knows.
        return [block for block in blocks if block["type"] not in _SERVER_BLOCKS]
    return blocks


def listed_call(block: JSON, dialect: str | None) -> JSON | None:
    """A block's entry in `tool_calls`. `ChatOpenAI` would send a shell or patch call from there as a function call."""
    if block["type"] != "tool_call":
        return None
    call = {key: block.get(key) for key in ("id", "name", "args")}
    item_type = _item_type(block) if dialect == "openai-responses" else None
    if item_type == "custom_tool_call":
        return call | {"args": {"__arg1": block["args"].get("input", "")}}
    return None if item_type else call


def _item_type(block: JSON) -> str | None:
    item_type: str | None = block.get("extras", {}).get("block_type")
    return item_type


def _as_it_came(native: JSON) -> JSON:
    return {"type": "non_standard", "value": native}


def _for_anthropic(block: JSON) -> JSON:
    extras = block.get("extras", {})
    is_renamed_tool = block["type"] == "server_tool_call" and extras.get("name") not in (None, "code_execution")
    if is_renamed_tool or "redacted_content" in extras:
        (message,) = to_request([Message([block], dialect="anthropic")], "anthropic")["messages"]
        return _as_it_came(message["content"][0])
    return block


def _items(blocks: list[JSON]) -> list[JSON]:
    items: list[JSON] = to_request([Message(blocks, dialect="openai-responses")], "openai-responses")["input"]
    return items


def _item_key(block: JSON) -> object:
    """What the blocks of one item, or of a server call and its result, have in common."""
    if block["type"] in _SERVER_BLOCKS:
        return "server", block.get("tool_call_id") or block.get("id")
    return block["type"], block.get("id")


def _for_responses(blocks: list[JSON]) -> Iterator[JSON]:
    for _, group in groupby(blocks, _item_key):
        run = list(group)
        if run[0]["type"] in _SERVER_BLOCKS:
            yield from _server_tool(run)
        elif run[0]["type"] == "reasoning" and "reasoning_text" in map(_item_type, run):
            yield from _reasoning(run)
        elif run[0]["type"] == "tool_call" and _item_type(run[0]):
            yield from map(_as_it_came, _items(run))
        else:
            yield from (block | get.only(block.get("extras", {}), "phase") for block in run)


def _server_tool(run: list[JSON]) -> list[JSON]:
    call, items = run[0], _items(run)
    if len(run) != 2 or call.get("name") not in _SERVER_TOOLS_OF_CHAT_OPENAI:
        return list(map(_as_it_came, items))
    if "action" in items[0]:  # LangChain keeps a web search's whole action as its arguments.
        return [call | {"args": items[0]["action"]}, run[1]]
    return run


def _reasoning(run: list[JSON]) -> Iterator[JSON]:
    """LangChain has a block for each part of the summary, and keeps the reasoning's own text in the first's extras."""
    for item in _items(run):
        named = {"type": "reasoning", **get.only(item, "id")}
        summaries = [named | {"reasoning": part["text"]} for part in item["summary"]] or [named]
        yield summaries[0] | {"extras": get.non_empty(item, ("type", "id", "summary"))}
        yield from summaries[1:]
