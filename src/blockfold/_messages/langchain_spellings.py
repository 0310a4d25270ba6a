"""Reads the standard blocks in LangChain's other spellings: JavaScript's, the deprecated and the alpha ones."""

from collections.abc import Mapping
from typing import Any

from blockfold._chunks import make, shapes
from blockfold._chunks.fragments import MEDIA_TYPES
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold.blocks import _JAVASCRIPT_KEYS, KNOWN_BLOCK_TYPES

_FROM_JAVASCRIPT = {spelled: key for key, spelled in _JAVASCRIPT_KEYS.items()}
# The 1.0 alphas had a block type for each server tool. These keys of it are the arguments.
_ALPHA_TOOLS = {"web_search": ("query",), "code_interpreter": ("code", "language")}


def read(native: JSON) -> list[Mapping[str, Any]]:
    """The blocks that this stands for, still unchecked, or none if it is in no such spelling."""
    kind = _kind(native)
    tool, _, role = kind.rpartition("_")
    if tool in _ALPHA_TOOLS:
        return _from_alpha(native, tool, role)
    if kind == "non_standard":
        return [get.only(native, "type", "id") | {"value": native.get("value")}]

    block = _respelled(native) | {"type": kind}
    if kind == "media":  # LangChain's block for Google's models.
        block = get.non_empty(block, ("file_uri",)) | {"url": native.get("file_uri")}
        block["type"] = make.media(mime_type=get.text(block, "mime_type"))["type"]
    if block["type"] not in KNOWN_BLOCK_TYPES:
        return []
    if block["type"] in MEDIA_TYPES:
        block = _media(block)
    if block["type"] == "reasoning" and "reasoning" not in block:  # The AI SDK's part.
        block["reasoning"] = block.pop("text", None)
    if block["type"] == "text":
        block["annotations"] = list(map(_annotation, get.objs(block, "annotations")))
    return [_with_strays_in_extras(block)]


def _kind(native: JSON) -> str:
    kind = get.text(native, "type")
    if kind == "server_tool_call_result":  # JavaScript's name.
        return "server_tool_result"
    # Gemini and Bedrock write text with no type. A record that only happens to have a `text` field is none.
    has_only_text_keys = not get.non_empty(native, shapes.SHAPES["text"].__annotations__)
    if not kind and isinstance(native.get("text"), str) and has_only_text_keys:
        return "text"
    return kind


def _respelled(block: JSON) -> JSON:
    return {_FROM_JAVASCRIPT.get(key, key): value for key, value in block.items()}


def _with_strays_in_extras(block: JSON) -> JSON:
    keys = shapes.SHAPES[block["type"]].__annotations__
    extras = get.non_empty(block, (*keys, "replace")) | get.obj(block, "extras")
    return {key: value for key, value in block.items() if key in keys} | get.non_empty({"extras": extras})


def _annotation(native: JSON) -> Mapping[str, Any]:
    if native.get("type") == "citation":
        citation = get.non_empty(_with_strays_in_extras(_respelled(native)))
        if shapes.is_block(citation):
            return citation
    elif native.get("type") == "non_standard_annotation" and shapes.is_block(native):
        return native
    return make.other_annotation(native)


def _media(block: JSON) -> JSON:
    # The deprecated blocks say in `source_type` what their other keys mean.
    source_type = block.pop("source_type", None)
    if source_type == "id":
        block["file_id"] = block.pop("id", None)
    if source_type == "text":
        block |= {"type": "text-plain", "text": block.pop("text", None) or block.pop("url", None)}
    if isinstance(block.get("metadata"), dict):
        block["extras"] = block.pop("metadata") | get.obj(block, "extras")
    block = {**get.non_empty(block, ("url",)), **make.media(block["type"], url=get.text(block, "url"))}
    if block["type"] == "text-plain":  # Its type allows one MIME type, so any other moves to the extras.
        mime_type = block.get("mime_type", "text/plain")
        if mime_type != "text/plain":
            block["extras"] = {"mime_type": mime_type} | get.obj(block, "extras")
        block["mime_type"] = "text/plain"
    return block


def _from_alpha(native: JSON, tool: str, role: str) -> list[Mapping[str, Any]]:
    call_id, extras = get.text(native, "id"), get.obj(native, "extras")
    if role == "call":
        args = exact_json.dumps(get.only(native, *_ALPHA_TOOLS[tool]))
        extras = get.non_empty(native, ("type", "id", "extras", *_ALPHA_TOOLS[tool])) | extras
        return [make.server_call(call_id, tool, args, extras)]
    if role == "result":
        output = [{"url": url} for url in get.texts(native, "urls")] or native.get("output")
        extras = get.non_empty(native, ("type", "id", "extras", "urls", "output")) | extras
        return [make.server_result(call_id, output, extras.get("status") == "failed", extras=extras)]
    return []
