"""The Responses API's tool items. They differ only in field names, so each is a row of data."""

from typing import Any, NamedTuple

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.marks import is_made_up
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON


class Tool(NamedTuple):
    """Where one type of tool item has its name, its arguments and its result."""

    name: str | None  # None where the item has its own.
    fields: tuple[str, ...]  # The item's fields that make the arguments.
    is_wrapper: bool = False  # The one field holds the arguments, instead of being one of them.
    on_server: bool | None = True  # None where the item says who runs it.
    outputs: tuple[str, ...] | None = None  # The fields with the result, where it is in the same item.
    streamed: str | None = None  # The argument that streams as plain text.


TOOLS = {
    "function_call": Tool(None, ("arguments",), is_wrapper=True, on_server=False),
    "custom_tool_call": Tool(None, ("input",), on_server=False, streamed="input"),
    "computer_call": Tool("computer", ("action", "actions"), on_server=False),
    "local_shell_call": Tool("local_shell", ("action",), is_wrapper=True, on_server=False),
    "apply_patch_call": Tool("apply_patch", ("operation",), is_wrapper=True, on_server=False, streamed="diff"),
    "shell_call": Tool("shell", ("action",), is_wrapper=True, on_server=None, streamed="commands"),
    "tool_search_call": Tool("tool_search", ("arguments",), is_wrapper=True, on_server=None),
    "video_metadata_call": Tool("video_metadata", ("file_id", "video_id"), on_server=None),
    "video_read_call": Tool(
        "video_read",
        ("file_id", "video_id", "start_seconds", "end_seconds", "frames", "modalities", "compression"),
        on_server=None,
    ),
    "web_search_call": Tool("web_search", ("action",), is_wrapper=True, outputs=("results",)),
    "x_search_call": Tool("x_search", ("arguments",), is_wrapper=True, outputs=()),
    "file_search_call": Tool("file_search", ("queries",), outputs=("results",)),
    "code_interpreter_call": Tool("code_interpreter", ("code",), outputs=("outputs",), streamed="code"),
    "mcp_call": Tool("remote_mcp", ("arguments",), is_wrapper=True, outputs=("output",)),
    "mcp_list_tools": Tool("mcp_list_tools", (), outputs=("tools",)),
    "program": Tool("program", ("code",)),
    "clock_call": Tool("clock", ()),
}
# Items that are a server tool's result, with the field that holds it.
RESULTS = {
    "shell_call_output": "output",
    "tool_search_output": "tools",
    "program_output": "result",
    "clock_call_output": "output",
    "video_metadata_call_output": "output",
    "video_read_call_output": "output",
}
_ORDINARY_STATUSES = ("completed", "in_progress", "generating", "searching", "interpreting", "calling")


def item_extras(item: JSON, *known: str) -> JSON:
    """An ordinary status is left out, since the events for one item disagree about it."""
    if item.get("status") in _ORDINARY_STATUSES:
        known += ("status",)
    return get.non_empty(item, ("type", "id", *known))


def _is_x_search(item: JSON) -> bool:
    """xAI reports the X searches that it ran itself as custom tool calls."""
    return item["type"] == "custom_tool_call" and get.text(item, "call_id").startswith("xs_call")


def tool_of(item: JSON) -> Tool:
    return Tool("x_search", ("input",), is_wrapper=True, outputs=()) if _is_x_search(item) else TOOLS[item["type"]]


def _on_server(item: JSON, tool: Tool) -> bool:
    if tool.on_server is not None:
        return tool.on_server
    if item["type"] == "shell_call":
        return get.text(get.obj(item, "environment"), "type").startswith("container")
    return item.get("execution") != "client"


def is_client_call(item: JSON) -> bool:
    return get.text(item, "type") in TOOLS and not _on_server(item, tool_of(item))


def is_free_text(item: JSON) -> bool:
    """Whether this is a client call whose input, unlike JSON, cannot show that it was cut off."""
    return is_client_call(item) and bool(tool_of(item).streamed)


def arguments(item: JSON, tool: Tool) -> str:
    """A finished call's arguments, as JSON text that starts with what its deltas gave."""
    if item["type"] == "web_search_call" and "arguments" not in item:
        action = get.obj(item, "action")
        dropped = ("sources", "type") if action.get("type") == "search" else ("sources",)
        return exact_json.dumps(make.search_arguments(get.non_empty(action, dropped)))
    if not tool.is_wrapper:
        value: Any = {field: item[field] for field in tool.fields if item.get(field) is not None}
    else:
        value = item.get("arguments", item.get(tool.fields[0]))  # xAI's searches have `arguments`.
    if not tool.streamed or not isinstance(value, dict):
        return make.arguments(value)
    # The streamed argument stands where its deltas put it: commands first, and any other last.
    streamed = {key: value[key] for key in value if key == tool.streamed}
    others = get.non_empty(value, streamed)
    return exact_json.dumps(streamed | others if tool.streamed == "commands" else others | streamed)


def opening(item: JSON, tool: Tool) -> str:
    """The arguments' JSON up to where the streamed text starts."""
    if tool.streamed == "commands":
        return '{"commands":["'
    others = get.non_empty(get.obj(item, tool.fields[0]), ("diff",)) if tool.is_wrapper else {}
    return exact_json.dumps(others | {tool.streamed or "": ""}).removesuffix('"}')


def unclosed(item: JSON, tool: Tool) -> str:
    """The arguments of a call that was cut off, as far as its deltas went."""
    text = arguments(item, tool)
    if tool.streamed == "commands":
        commands = get.texts(get.obj(item, "action"), "commands")
        text = exact_json.dumps({"commands": commands or [""]}).removesuffix('"]}')
    elif tool.streamed:
        text = text.removesuffix('"}')
    return "" if tool.streamed and text == opening(item, tool) else text


def call(item: JSON, args: str, fallback_id: str) -> Fragment:
    tool, kind = tool_of(item), item["type"]
    item_id, call_id = get.text(item, "id"), get.text(item, "call_id")
    extras = item_extras(
        item, "call_id", "name", "arguments", "parsed_arguments", "error", *tool.fields, *(tool.outputs or ())
    )
    if call_id and item_id and not is_made_up(item_id):
        extras["item_id"] = item_id
    if tool.name and item.get("name"):
        extras["tool_name" if kind == "mcp_call" else "name"] = get.text(item, "name")
    if kind == "web_search_call" and (action := get.obj(item, "action")).get("queries"):  # It must go back as it came.
        extras["action"] = get.non_empty(action, ("sources",))
    on_server = _on_server(item, tool)
    name_tells_the_type = not _is_x_search(item) if on_server else kind == "function_call"
    if not name_tells_the_type:
        extras = {"block_type": kind, **extras}
    maker = make.server_call if on_server else make.call
    return maker(call_id or item_id or fallback_id, tool.name or get.text(item, "name"), args, extras)


def own_result(item: JSON, call_id: str) -> Fragment | None:
    """The result of a server tool that reports it in the call's own item."""
    tool = tool_of(item)
    if tool.outputs is None:
        return None
    output = next((item[field] for field in tool.outputs if item.get(field)), None)
    extras = get.only(item, "error")
    if item["type"] == "web_search_call":
        sources = get.obj(item, "action").get("sources")
        if output:
            extras |= get.non_empty({"block_type": "results", "sources": sources})
        output = output or sources
    failed = item.get("status") == "failed" or bool(item.get("error"))
    return make.server_result(call_id, output, failed, extras=extras)


def result(item: JSON, fallback_call_id: str) -> Fragment:
    field = RESULTS[item["type"]]
    return make.server_result(
        get.text(item, "call_id") or fallback_call_id,
        item.get(field),
        item.get("status") == "failed",
        id=get.text(item, "id"),
        extras={"block_type": item["type"], **item_extras(item, "call_id", field)},
    )
