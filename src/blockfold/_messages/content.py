"""Reads stored content, in any spelling, as standard blocks."""

from collections.abc import Sequence
from typing import Any

from blockfold import _dialects
from blockfold._chunks import shapes
from blockfold._chunks.fragments import FINISHED_CALL, is_blank, to_block
from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.turns import MEDIA_TYPES, is_cache_point
from blockfold._messages.errors import MalformedStreamError
from blockfold.blocks import _JAVASCRIPT_KEYS, KNOWN_BLOCK_TYPES

_FROM_JAVASCRIPT = {spelled: key for key, spelled in _JAVASCRIPT_KEYS.items()}
_ALPHA_TOOLS = {"web_search": ("query",), "code_interpreter": ("code", "language")}


def read_content(content: str | Sequence[Any], dialect: str | None = None) -> tuple[list[JSON], str | None]:
    """The standard blocks, and the dialect whose spelling the content was in, if any shows."""
    blocks: list[JSON] = []
    origin = None
    for entry in exact_json.plain([content] if isinstance(content, str) else content):
        if isinstance(entry, dict):
            made, spelling = _read_block(entry, dialect)
            if not any(map(is_cache_point, made)):
                origin = origin or spelling
        else:
            made = [make.text(entry) if isinstance(entry, str) else make.non_standard({"value": entry})]
        blocks += made
    _link_calls(blocks)
    return [block for block in blocks if not is_blank(block)], origin


def _read_block(entry: JSON, dialect: str | None) -> tuple[list[JSON], str | None]:
    """Whatever does not make valid blocks is kept as it is."""
    try:
        fragments, spelling = _fragments(entry, dialect)
    except MalformedStreamError:
        fragments, spelling = [], None
    # A provider's stored call is finished. A stored fragment of a call is not.
    blocks = [to_block(fragment, finished=entry.get("type") not in tuple(FINISHED_CALL)) for fragment in fragments]
    for block in blocks:
        if block["type"] in ("tool_call", "invalid_tool_call", "server_tool_call"):
            required = ("id", "name", "args", "error") if block["type"] == "invalid_tool_call" else ("id",)
            block |= {key: block.get(key) for key in required}
    if blocks and all(shapes.is_block(block | {"id": block.get("id") or ""}) for block in blocks):
        return blocks, spelling
    return [make.non_standard(entry)], None


def _fragments(entry: JSON, dialect: str | None) -> tuple[list[JSON], str | None]:
    # LangChain leaves the stream's index on the blocks that it stores.
    native = {key: value for key, value in entry.items() if key != "index"}
    if not _is_standard(native):
        for candidate in sorted(_dialects.every().values(), key=lambda candidate: candidate.name != dialect):
            if (fragments := candidate.read_block(native)) is not None:
                return fragments, candidate.name
    return _from_langchain(native), None


def _is_standard(block: JSON) -> bool:
    return shapes.is_block(block) and block.keys() <= shapes.SHAPES[block["type"]].__annotations__.keys()


def _from_langchain(native: JSON) -> list[JSON]:
    """The standard blocks, in their JavaScript, deprecated and alpha spellings too."""
    is_bare_text = isinstance(native.get("text"), str) and not get.rest(native, shapes.SHAPES["text"].__annotations__)
    kind = get.text(native, "type") or ("text" if is_bare_text else "")
    tool, _, role = kind.rpartition("_")
    if tool in _ALPHA_TOOLS:
        return _from_alpha(native, tool, role)
    if kind == "non_standard":
        return [get.only(native, "type", "id") | {"value": native.get("value")}]
    block = _respelled(native) | {"type": {"server_tool_call_result": "server_tool_result"}.get(kind, kind)}
    if kind == "media":  # LangChain's block for Google's models.
        block = get.rest(block, ("file_uri",)) | {"url": native.get("file_uri")}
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


def _respelled(block: JSON) -> JSON:
    return {_FROM_JAVASCRIPT.get(key, key): value for key, value in block.items()}


def _with_strays_in_extras(block: JSON) -> JSON:
    keys = shapes.SHAPES[block["type"]].__annotations__
    extras = get.rest(block, (*keys, "replace")) | get.obj(block, "extras")
    return {key: value for key, value in block.items() if key in keys} | get.rest({"extras": extras})


def _annotation(native: JSON) -> JSON:
    if native.get("type") == "citation":
        citation = get.rest(_with_strays_in_extras(_respelled(native)))
        return citation if shapes.is_block(citation) else make.other_annotation(native)
    is_standard = native.get("type") == "non_standard_annotation" and shapes.is_block(native)
    return native if is_standard else make.other_annotation(native)


def _media(block: JSON) -> JSON:
    source_type = block.pop("source_type", None)
    if source_type == "id":
        block["file_id"] = block.pop("id", None)
    if source_type == "text":
        block |= {"type": "text-plain", "text": block.pop("text", None) or block.pop("url", None)}
    if isinstance(block.get("metadata"), dict):
        block["extras"] = block.pop("metadata") | get.obj(block, "extras")
    block = get.rest(block, ("url",)) | make.media(block["type"], url=get.text(block, "url"))
    if block["type"] == "text-plain":
        if (mime_type := block.get("mime_type", "text/plain")) != "text/plain":
            block["extras"] = {"mime_type": mime_type} | get.obj(block, "extras")
        block["mime_type"] = "text/plain"
    return block


def _from_alpha(native: JSON, tool: str, role: str) -> list[JSON]:
    call_id, extras = get.text(native, "id"), get.obj(native, "extras")
    if role == "call":
        extras = get.rest(native, ("type", "id", "extras", *_ALPHA_TOOLS[tool])) | extras
        return [make.server_call(call_id, tool, exact_json.dumps(get.only(native, *_ALPHA_TOOLS[tool])), extras)]
    if role != "result":
        return []
    output = [{"url": url} for url in get.texts(native, "urls")] or native.get("output")
    extras = get.rest(native, ("type", "id", "extras", "urls", "output")) | extras
    return [make.server_result(call_id, output, extras.get("status") == "failed", extras=extras)]


def _link_calls(blocks: list[JSON]) -> None:
    """Give an id to each call that has none, and to the result that follows it."""
    last_id = ""
    calls = [block for block in blocks if block["type"] in ("tool_call", "server_tool_call", "server_tool_result")]
    for position, block in enumerate(calls, 1):
        if block["type"] == "server_tool_result":
            block["tool_call_id"] = block["tool_call_id"] or last_id
        else:
            block["id"] = block["id"] or _derived_id(block, position)
            last_id = block["id"] if block["type"] == "server_tool_call" else last_id


def _derived_id(call: JSON, position: int) -> str:
    """The id that this call gets in a response that has no id."""
    call_id = make.derived_id(None, position, call["name"])
    return make.with_arguments(call_id, call["args"]) if call["type"] == "tool_call" else call_id
