"""Anthropic's blocks as standard fragments. Streams, whole bodies and stored content all use this one table."""

from collections.abc import Callable

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.marks import CARRIED
from blockfold._contracts.dialect import ToolResult
from blockfold._json import get
from blockfold._json.exact_json import JSON

_SERVER_TOOL_NAMES = {
    "code_execution": "code_interpreter",
    "bash_code_execution": "code_interpreter",
    "text_editor_code_execution": "code_interpreter",
    "tool_search_tool_regex": "tool_search",
    "tool_search_tool_bm25": "tool_search",
}
# Blocks that have no standard form, but that show whose spelling stored content is in.
_OPAQUE_TYPES = ("container_upload", "fallback", "mcp_tool_listing", "search_result", "tool_result", "tool_reference")


def _extras(native: JSON, *known: str) -> JSON:
    return get.non_empty(native, ("type", *known))


def annotation(native: JSON) -> AnyAnnotation:
    if not get.text(native, "type").endswith("_location"):
        return make.other_annotation(native)
    return make.citation(
        url=get.text(native, "url") or make.web_url(get.text(native, "source")),
        title=get.text(native, "title") or get.text(native, "document_title"),
        cited_text=get.text(native, "cited_text"),
        extras=get.non_empty(native, ("url", "title", "document_title", "cited_text")),
    )


def _text(native: JSON) -> Fragment:
    if len(native) == 2 and "text" in native:  # By far the most common block.
        return {"type": "text", "text": get.text(native, "text")}
    annotations = [annotation(citation) for citation in get.optional_objs(native, "citations")]
    extras = _extras(native, "text", "citations", "parsed_output")
    return make.text(get.text(native, "text"), annotations=annotations, extras=extras)


def _thinking(native: JSON) -> Fragment:
    return make.reasoning(get.text(native, "thinking"), extras=_extras(native, "thinking"))


def _redacted(native: JSON) -> Fragment:
    return make.reasoning(
        extras=get.non_empty({"redacted_content": get.text(native, "data")}) | _extras(native, "data")
    )


def _call(native: JSON) -> Fragment:
    args = make.opening_arguments(native.get("input"))
    call_id, name, extras = get.text(native, "id"), get.text(native, "name"), _extras(native, "id", "name", "input")
    if native["type"] == "tool_use":
        return make.call(call_id, name, args, extras)
    if native["type"] == "mcp_tool_use":
        return make.server_call(call_id, "remote_mcp", args, {"tool_name": name, **extras})
    if name in _SERVER_TOOL_NAMES:
        return make.server_call(call_id, _SERVER_TOOL_NAMES[name], args, {"name": name, **extras})
    return make.server_call(call_id, name, args, extras)


def _server_result(native: JSON) -> Fragment:
    content = native.get("content")
    failed = bool(native.get("is_error")) or (isinstance(content, dict) and "error_code" in content)
    extras = {"block_type": native["type"], **_extras(native, "tool_use_id", "content", "is_error")}
    return make.server_result(get.text(native, "tool_use_id"), content, failed, extras=extras)


def _media(native: JSON) -> Fragment:
    source, extras = get.obj(native, "source"), _extras(native, "source")
    if source.get("type") == "text":
        return make.block(
            "text-plain",
            mime_type="text/plain",
            text=get.text(source, "data"),
            title=get.text(native, "title"),
            context=get.text(native, "context"),
            extras=get.non_empty(extras, ("title", "context")),
        )
    if source.get("type") not in ("base64", "url", "file"):
        return make.non_standard(native)
    return make.media(
        "image" if native["type"] == "image" else "file",
        mime_type=get.text(source, "media_type"),
        base64=get.text(source, "data"),
        url=get.text(source, "url"),
        file_id=get.text(source, "file_id"),
        extras=extras,
    )


def _compaction(native: JSON) -> Fragment:
    return make.non_standard(get.non_empty(native))  # A stream opens it with nulls that a whole body may lack.


_CONVERTERS: dict[str, Callable[[JSON], Fragment]] = {
    "text": _text,
    "thinking": _thinking,
    "redacted_thinking": _redacted,
    "tool_use": _call,
    "server_tool_use": _call,
    "mcp_tool_use": _call,
    "image": _media,
    "document": _media,
    "compaction": _compaction,
}


def _is_server_result(native: JSON) -> bool:
    return get.text(native, "type").endswith("_tool_result") and "tool_use_id" in native


def fragment(native: JSON) -> Fragment:
    if CARRIED in native:  # A gateway that is built on blockfold has wrapped a beta block.
        native = get.obj(native, CARRIED)
    if convert := _CONVERTERS.get(get.text(native, "type")):
        return convert(native)
    return _server_result(native) if _is_server_result(native) else make.non_standard(native)


def read_stored(native: JSON) -> list[Fragment] | None:
    kind = native.get("type")
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use") and native.get("partial_json"):
        # LangChain stores a streamed call with its input still in text form.
        native = get.non_empty(native, ("partial_json",)) | {"input": native["partial_json"]}
    return [fragment(native)] if _is_anthropics(native) else None


def _is_anthropics(native: JSON) -> bool:
    """Others use some of the same type names, and then only the fields tell."""
    kind = get.text(native, "type")
    if kind == "text":
        return isinstance(native.get("citations"), list)
    if kind == "thinking":  # Mistral's holds a list.
        return isinstance(native.get("thinking"), str)
    if kind in ("image", "document"):
        return "source" in native
    if kind == "compaction":  # OpenAI's has an id.
        return "id" not in native
    return kind in _CONVERTERS or kind in _OPAQUE_TYPES or _is_server_result(native)


def read_result(native: JSON) -> ToolResult | None:
    if native.get("type") != "tool_result":
        return None
    return ToolResult(get.text(native, "tool_use_id"), native.get("content") or "", bool(native.get("is_error")))
