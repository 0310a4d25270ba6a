"""Bedrock's content blocks as standard fragments. A block has no `type`: its one key says what it is."""

from collections.abc import Callable

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._contracts.dialect import ToolResult
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_SERVER_TOOL_NAMES = {"nova_grounding": "web_search", "nova_code_interpreter": "code_interpreter"}
_OFFICE = "application/vnd.openxmlformats-officedocument."
_AUDIO_FORMATS = (
    *("mp3", "opus", "wav", "aac", "flac", "mp4", "ogg", "mkv"),
    *("mka", "x-aac", "m4a", "mpeg", "mpga", "pcm", "webm"),
)
# For each kind of media, Bedrock's formats and their MIME types.
FORMATS = {
    "image": {name: f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    "document": {
        "pdf": "application/pdf",
        "csv": "text/csv",
        "doc": "application/msword",
        "docx": _OFFICE + "wordprocessingml.document",
        "xls": "application/vnd.ms-excel",
        "xlsx": _OFFICE + "spreadsheetml.sheet",
        "html": "text/html",
        "txt": "text/plain",
        "md": "text/markdown",
    },
    "video": {
        **{name: f"video/{name}" for name in ("mp4", "webm", "mpeg", "mpg")},
        "mkv": "video/x-matroska",
        "mov": "video/quicktime",
        "flv": "video/x-flv",
        "wmv": "video/x-ms-wmv",
        "three_gp": "video/3gpp",
    },
    "audio": {name: f"audio/{name}" for name in _AUDIO_FORMATS},
}
_OPAQUE_KEYS = ("cachePoint", "guardContent", "searchResult", "toolAddition", "toolRemoval")


def citation(native: JSON) -> AnyAnnotation:
    quoted = get.objs(native, "sourceContent")
    web_url = get.text(get.obj(get.obj(native, "location"), "web"), "url")
    extras = get.non_empty(native, ("title",))
    if len(quoted) == 1:  # Several quotes cannot be told apart once joined, so those stay in the extras too.
        del extras["sourceContent"]
    return make.citation(
        url=web_url or make.web_url(get.text(native, "source")),
        title=get.text(native, "title"),
        cited_text="".join(get.text(part, "text") for part in quoted),
        extras=extras,
    )


def _cited_text(native: JSON) -> Fragment:
    text = "".join(get.text(part, "text") for part in get.objs(native, "content"))
    return make.text(text, annotations=list(map(citation, get.objs(native, "citations"))))


def _reasoning(native: JSON) -> Fragment:
    thought = get.obj(native, "reasoningText")
    signatures = {"signature": get.text(thought, "signature"), "redacted_content": redacted(native)}
    return make.reasoning(get.text(thought, "text"), extras=get.non_empty(signatures))


def redacted(reasoning: JSON) -> str:
    """The base64 of redacted reasoning. Some streams name it `data`, as Anthropic's own API does."""
    return get.text(reasoning, "redactedContent") or get.text(reasoning, "data")


def call(native: JSON) -> Fragment:
    args = make.opening_arguments(native.get("input"))
    call_id, name = get.text(native, "toolUseId"), get.text(native, "name")
    extras = get.non_empty(native, ("toolUseId", "name", "input", "type"))
    if name in _SERVER_TOOL_NAMES:  # Nova does not always mark its own tools.
        return make.server_call(call_id, _SERVER_TOOL_NAMES[name], args, {"name": name, **extras})
    if native.get("type") == "server_tool_use":
        return make.server_call(call_id, name, args, extras)
    return make.call(call_id, name, args, extras)


def server_result(native: JSON) -> Fragment:
    extras = get.non_empty(native, ("toolUseId", "content", "status"))
    return make.server_result(
        get.text(native, "toolUseId"), native.get("content"), native.get("status") == "error", extras=extras
    )


def media(key: str, native: JSON) -> Fragment:
    source, name = get.obj(native, "source"), get.text(native, "format")
    location = get.obj(source, "s3Location")
    if "content" in source:  # A document in the user's own chunks.
        return make.non_standard({key: native})
    extras = get.non_empty(native, ("source",)) | get.only(location, "bucketOwner")
    # The format stays in the extras only where the MIME type cannot say it.
    is_said_by_mime_type = name == "txt" or "text" not in source
    if name in FORMATS[key] and is_said_by_mime_type:
        del extras["format"]
    if "text" in source:
        return make.block("text-plain", mime_type="text/plain", text=get.text(source, "text"), extras=extras)
    kind = "file" if key == "document" else key
    mime_type = name if "/" in name else FORMATS[key].get(name, "")
    return make.media(
        kind,
        mime_type=mime_type,
        base64=get.text(source, "bytes"),
        url=get.text(location, "uri"),
        extras=extras,
    )


_CONVERTERS: dict[str, Callable[[JSON], Fragment]] = {
    "citationsContent": _cited_text,
    "reasoningContent": _reasoning,
    "toolUse": call,
    "toolResult": server_result,
}


def fragment(native: JSON) -> Fragment:
    for key in native:
        if key == "text":
            return make.text(get.text(native, key), extras=get.non_empty(native, ("type", "text")))
        if key in _CONVERTERS:
            return _CONVERTERS[key](get.obj(native, key))
        if key in FORMATS:
            return media(key, get.obj(native, key))
    return make.non_standard(native)


def read_stored(native: JSON) -> list[Fragment] | None:
    if native.get("type") == "reasoning_content":  # LangChain's spelling.
        return [_reasoning({"reasoningText": get.obj(native, "reasoning_content")})]
    if "type" in native or native.keys().isdisjoint((*_CONVERTERS, *FORMATS, *_OPAQUE_KEYS)):
        return None
    is_client_result = "toolResult" in native and "type" not in get.obj(native, "toolResult")
    return [make.non_standard(native) if is_client_result else fragment(native)]


def read_result(native: JSON) -> ToolResult | None:
    if not (result := get.obj(native, "toolResult")):
        return None
    content = [exact_json.dumps(part["json"]) if "json" in part else part for part in get.objs(result, "content")]
    return ToolResult(get.text(result, "toolUseId"), content, result.get("status") == "error")


def is_cache_point(native: JSON) -> bool:
    """Bedrock's cache marker is a block of its own."""
    return "cachePoint" in native
