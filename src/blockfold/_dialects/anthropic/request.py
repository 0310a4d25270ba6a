"""History as Anthropic's `system` and `messages`."""

from itertools import takewhile

from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.turns import (
    MEDIA_TYPES,
    Target,
    Turn,
    alternating,
    system_apart,
)

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_DOCUMENT_CITATIONS = ("char_location", "page_location", "content_block_location")


def build(turns: list[Turn], target: Target) -> JSON:
    if target.system_in_place:
        system = list(takewhile(lambda turn: turn.role == "system", turns))
        others = turns[len(system) :]
    else:
        system, others = system_apart(turns)
    instructions = [block for turn in system for block in _content(turn)]
    return get.rest({"system": instructions}) | {"messages": alternating(others, _content, "assistant", "content")}


def _system(turn: Turn, block: JSON) -> JSON:
    return {"type": "text", "text": turn._replace(blocks=[block]).text(), **turn.extras(block, "cache_control")}


def _content(turn: Turn) -> list[JSON]:
    if turn.role == "system":
        return [_system(turn, block) for block in turn.blocks]
    turn = turn.with_text_if_failed()
    content = [native for block in turn.blocks if (native := _block(turn, block))]
    if turn.role != "tool":
        return content
    result = {
        "type": "tool_result",
        "tool_use_id": turn.call["id"],
        "content": content,
        "is_error": turn.failed or None,
        "toolset_name": turn.call.get("extras", {}).get("toolset_name"),  # It must match the call's.
    }
    return [get.rest(result)]


def _block(turn: Turn, block: JSON) -> JSON | None:
    kind, extras = block["type"], block.get("extras", {})
    if kind == "text":
        return _text(turn, block)
    if kind == "refusal":  # Anthropic's own came from `stop_details`, and was never part of the content.
        return None if turn.native else _text(turn, {"text": block["refusal"]})
    if kind == "reasoning":
        if "redacted_content" in extras:
            return {"type": "redacted_thinking", "data": extras["redacted_content"]}
        thinking = {"type": "thinking", "thinking": block.get("reasoning", ""), **turn.extras(block)}
        return thinking if "signature" in extras else None
    if kind in ("tool_call", "server_tool_call"):
        call_type = (
            "tool_use" if kind == "tool_call" else "mcp_tool_use" if "tool_name" in extras else "server_tool_use"
        )
        name = "code_execution" if kind != "tool_call" and block["name"] == "code_interpreter" else block["name"]
        fields = turn.extras(block, "cache_control", without=("tool_name",))
        return {
            "type": call_type,
            "id": block["id"],
            "name": extras.get("tool_name", name),
            "input": block["args"],
        } | fields
    if kind == "server_tool_result":
        result_type = extras.get("block_type", "web_search_tool_result")
        result = {"type": result_type, "tool_use_id": block["tool_call_id"], "content": block.get("output", [])}
        flag = {"is_error": block["status"] == "error"} if result_type == "mcp_tool_result" else {}
        return result | flag | turn.extras(block)
    if kind in MEDIA_TYPES:
        return _media(turn, block)
    return block["value"]  # type: ignore[no-any-return]


def _text(turn: Turn, block: JSON) -> JSON | None:
    # The API rejects blank text, though it writes and accepts a blank stretch between two cited ones.
    if not block["text"].strip() and not (block["text"] and turn.native and len(turn.of_type("text")) > 1):
        return None
    citations = [citation for annotation in block.get("annotations", ()) if (citation := _citation(annotation))]
    return {
        "type": "text",
        "text": block["text"],
        **get.rest({"citations": citations}),
        **turn.extras(block, "cache_control"),
    }


def _citation(annotation: JSON) -> JSON | None:
    if annotation["type"] != "citation":
        return annotation["value"]  # type: ignore[no-any-return]
    extras = get.rest(annotation.get("extras", {}), ("file_id",))  # The request types have no place for it.
    if "type" not in extras:
        return None
    title_key = "document_title" if extras["type"] in _DOCUMENT_CITATIONS else "title"
    url = {} if "source" in extras else get.only(annotation, "url")
    return extras | url | {title_key: annotation.get("title"), "cited_text": annotation.get("cited_text", "")}


def _media(turn: Turn, block: JSON) -> JSON:
    is_image = block["type"] == "image"
    if turn.role == "assistant" or block["type"] in ("audio", "video"):
        raise turn.refuse(block)
    if (text := turn.document_text(block)) is not None:
        source = {"type": "text", "media_type": "text/plain", "data": text}
    elif "file_id" in block:
        source = {"type": "file", "file_id": block["file_id"]}
    elif block.get("mime_type") not in (None, *(_IMAGE_TYPES if is_image else ("application/pdf",))):
        raise turn.refuse(block, "it reads JPEG, PNG, GIF and WebP images, PDFs and text")
    elif "url" in block:
        source = {"type": "url", "url": turn.url(block)}
    else:
        mime_type, data = turn.inline(block)
        source = {"type": "base64", "media_type": mime_type, "data": data}
    if is_image:
        return {"type": "image", "source": source, **turn.extras(block, "cache_control")}
    extras = turn.extras(block, "cache_control", "title", "context", "citations")
    return {"type": "document", "source": source, **get.only(block, "title", "context"), **extras}
