"""Anthropic's blocks as standard fragments."""

from collections.abc import Callable

from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.turns import ToolResult

_SERVER_TOOL_NAMES = {
    "code_execution": "code_interpreter",
    "bash_code_execution": "code_interpreter",
    "text_editor_code_execution": "code_interpreter",
    "tool_search_tool_regex": "tool_search",
    "tool_search_tool_bm25": "tool_search",
}
_OPAQUE_TYPES = ("container_upload", "fallback", "mcp_tool_listing", "search_result", "tool_result", "tool_reference")


def _extras(native: JSON, *known: str) -> JSON:
    return get.rest(native, ("type", *known))


def annotation(native: JSON) -> JSON:
    if not get.text(native, "type").endswith("_location"):
        return make.other_annotation(native)
    source = get.text(native, "source")
    return make.citation(
        url=get.text(native, "url") or (source if source.startswith(("http://", "https://")) else ""),
        title=get.text(native, "title") or get.text(native, "document_title"),
        cited_text=get.text(native, "cited_text"),
        extras=get.rest(native, ("url", "title", "document_title", "cited_text")),
    )


def _text(native: JSON) -> JSON:
    annotations = [annotation(citation) for citation in get.objs(native, "citations")]
    extras = _extras(native, "text", "citations", "parsed_output")
    return make.text(get.text(native, "text"), annotations=annotations, extras=extras)


def _thinking(native: JSON) -> JSON:
    return make.reasoning(get.text(native, "thinking"), extras=_extras(native, "thinking"))


def _redacted(native: JSON) -> JSON:
    return make.reasoning(extras=get.rest({"redacted_content": get.text(native, "data")}) | _extras(native, "data"))


def _call(native: JSON) -> JSON:
    # `{}` is also what a call starts as, and what is left of one that was cut off, so it counts as no arguments yet.
    args = make.arguments(None if native.get("input") == {} else native.get("input"))
    call_id, name, extras = get.text(native, "id"), get.text(native, "name"), _extras(native, "id", "name", "input")
    if native["type"] == "tool_use":
        return make.call(call_id, name, args, extras)
    if native["type"] == "mcp_tool_use":
        return make.server_call(call_id, "remote_mcp", args, {"tool_name": name, **extras})
    standard = _SERVER_TOOL_NAMES.get(name, name)
    return make.server_call(call_id, standard, args, extras if standard == name else {"name": name, **extras})


def _server_result(native: JSON) -> JSON:
    content = native.get("content")
    failed = bool(native.get("is_error")) or (isinstance(content, dict) and "error_code" in content)
    extras = {"block_type": native["type"], **_extras(native, "tool_use_id", "content", "is_error")}
    return make.server_result(get.text(native, "tool_use_id"), content, failed, extras=extras)


def _media(native: JSON) -> JSON:
    source, extras = get.obj(native, "source"), _extras(native, "source")
    if source.get("type") == "text":
        return make.block(
            "text-plain",
            mime_type="text/plain",
            text=get.text(source, "data"),
            title=get.text(native, "title"),
            context=get.text(native, "context"),
            extras=get.rest(extras, ("title", "context")),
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


def _compaction(native: JSON) -> JSON:
    return make.non_standard(get.rest(native))  # A stream opens it with nulls that a whole body may lack.


_CONVERTERS: dict[str, Callable[[JSON], JSON]] = {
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


def fragment(native: JSON) -> JSON:
    if _is_server_result(native):
        return _server_result(native)
    return _CONVERTERS.get(get.text(native, "type"), make.non_standard)(native)


def read_stored(native: JSON) -> list[JSON] | None:
    kind = native.get("type")
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use") and native.get("partial_json"):
        # LangChain stores a streamed call with its input still in text form.
        native = get.rest(native, ("partial_json",)) | {"input": native["partial_json"]}
    ours = {
        "text": isinstance(native.get("citations"), list),
        "thinking": isinstance(native.get("thinking"), str),
        "image": "source" in native,
        "document": "source" in native,
        "compaction": "id" not in native,
    }.get(get.text(native, "type"), kind in _CONVERTERS or kind in _OPAQUE_TYPES or _is_server_result(native))
    return [fragment(native)] if ours else None


def read_result(native: JSON) -> ToolResult | None:
    if native.get("type") != "tool_result":
        return None
    return ToolResult(get.text(native, "tool_use_id"), native.get("content") or "", bool(native.get("is_error")))
