"""The Interactions API's steps and content as standard fragments."""

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._contracts.dialect import ToolResult
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

MEDIA_KINDS = {"image": "image", "audio": "audio", "video": "video", "document": "file"}
STEP_FIELDS = ("type", "id", "call_id", "name", "arguments", "result", "is_error")  # Any other is an extra.
# Each server tool has a `NAME_call` and a `NAME_result` step.
SERVER_TOOLS = {
    "google_search": "web_search",
    "url_context": "web_fetch",
    "code_execution": "code_interpreter",
    "mcp_server_tool": "remote_mcp",
    **{name: name for name in ("file_search", "google_maps", "retrieval", "tool_search", "processing")},
}


def annotation(native: JSON) -> AnyAnnotation:
    """The offsets are still in bytes."""
    if native.get("type") == "url_citation":
        return make.url_citation(native)
    if native.get("type") not in ("file_citation", "place_citation"):
        return make.other_annotation(native)
    title = get.text(native, "file_name") or get.text(native, "name")
    return make.url_citation(native | {"title": title}) | {
        "extras": get.non_empty(native, ("url", "start_index", "end_index"))
    }


def media(content: JSON) -> Fragment:
    return make.media(
        MEDIA_KINDS[content["type"]],
        mime_type=get.text(content, "mime_type"),
        base64=get.text(content, "data"),
        url=get.text(content, "uri"),
        extras=get.non_empty(content, ("type", "mime_type", "data", "uri")),
    )


def tool_step(step: JSON) -> Fragment:
    """A step that is neither a thought nor the model's output."""
    kind, step_id = get.text(step, "type"), get.text(step, "id")
    tool, _, role = kind.rpartition("_")
    args = step.get("arguments")
    extras = get.non_empty(step, STEP_FIELDS)
    if kind == "function_call":
        return make.call(step_id, get.text(step, "name"), make.opening_arguments(args), extras)
    if tool not in SERVER_TOOLS or role not in ("call", "result"):
        return make.non_standard(step)
    extras = {"block_type": kind, **get.non_empty({"tool_name": get.text(step, "name")}), **extras}
    if role == "result":
        return make.server_result(
            get.text(step, "call_id"), step.get("result"), bool(step.get("is_error")), extras=extras
        )
    if tool == "google_search" and isinstance(args, dict) and args:
        return make.server_call(step_id, SERVER_TOOLS[tool], make.arguments(make.search_arguments(args)), extras)
    return make.server_call(step_id, SERVER_TOOLS[tool], make.opening_arguments(args), extras)


def read_stored(native: JSON) -> list[Fragment] | None:
    kind = get.text(native, "type")
    if kind in MEDIA_KINDS and ("uri" in native or (kind == "document" and "data" in native)):
        return [media(native)]
    if kind == "thought":
        text = "".join(get.text(content, "text") for content in get.objs(native, "summary"))
        return [make.reasoning(text, extras=get.non_empty(native, ("type", "summary")))]
    is_tool = kind.rpartition("_")[0] in (*SERVER_TOOLS, "function") and ("id" in native or "call_id" in native)
    return [tool_step(native)] if is_tool else None


def read_result(native: JSON) -> ToolResult | None:
    if native.get("type") != "function_result":
        return None
    result = native.get("result")
    content = result if isinstance(result, (str, list)) else exact_json.dumps(result)
    return ToolResult(get.text(native, "call_id"), content, bool(native.get("is_error")))
