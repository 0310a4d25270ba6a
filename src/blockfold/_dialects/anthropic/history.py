"""History as Anthropic's `system` and `messages`. The encoder spells its blocks with the public functions here."""

from itertools import takewhile

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of
from blockfold._chunks.marks import CARRIED
from blockfold._contracts.arranging import alternating, system_apart, without_final_space
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._json import get
from blockfold._json.exact_json import JSON

_IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
_DOCUMENT_CITATIONS = ("char_location", "page_location", "content_block_location")


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    if target.system_in_place:
        system = list(takewhile(lambda outbound: outbound.role == "system", conversation))
        others = conversation[len(system) :]
    else:
        system, others = system_apart(conversation)
    instructions = [block for outbound in system for block in _content(outbound)]
    messages = alternating(others, _content, "assistant", "content")
    without_final_space(messages)
    return get.non_empty({"system": instructions}) | {"messages": messages}


def _system(outbound: OutboundMessage, block: Fragment) -> JSON:
    return {"type": "text", "text": outbound.holding(block).text(), **outbound.extras(block, "cache_control")}


def _content(outbound: OutboundMessage) -> list[JSON]:
    if outbound.role == "system":
        return [_system(outbound, block) for block in outbound.blocks]
    if outbound.failed:
        outbound = outbound.with_text_if_failed()
    # The API rejects blank text, though it writes and accepts a blank stretch between two cited ones.
    takes_blanks = outbound.native and len(outbound.of_type("text")) > 1
    content = []
    for block in outbound.blocks:
        is_text = block["type"] == "text"
        if is_text and (not block["text"] or (block["text"].isspace() and not takes_blanks)):
            continue
        if is_text and len(block) == 2:  # Most of a history is bare text and bare calls.
            content.append({"type": "text", "text": block["text"]})
        elif block["type"] == "tool_call" and "extras" not in block:
            content.append(tool_use(block))
        elif native := block_of(outbound, block):
            content.append(_without_unreadable_sources(native))
    return [_tool_result(outbound, content)] if outbound.role == "tool" else content


def _tool_result(outbound: OutboundMessage, content: list[JSON]) -> JSON:
    result: JSON = {"type": "tool_result", "tool_use_id": outbound.call["id"]}
    if content:
        result["content"] = content
    if outbound.failed:
        result["is_error"] = True
    if toolset := extras_of(outbound.call).get("toolset_name"):  # It must match the call's.
        result["toolset_name"] = toolset
    return result


def _without_unreadable_sources(block: JSON) -> JSON:
    """The API refuses a search result or a citation whose encrypted field a gateway has made up."""
    if block.get("type") == "web_search_tool_result" and isinstance(block.get("content"), list):
        return block | {"content": [page for page in block["content"] if _is_readable(page, "encrypted_content")]}
    if block.get("type") == "text" and isinstance(block.get("citations"), list):
        citations = [citation for citation in block["citations"] if _is_readable(citation, "encrypted_index")]
        return get.non_empty(block | {"citations": citations})
    return block


def _is_readable(source: object, key: str) -> bool:
    return not isinstance(source, dict) or source.get(key) != CARRIED


def block_of(outbound: OutboundMessage, block: Fragment) -> JSON | None:
    """A standard block as an Anthropic content block, or None for a block that is not sent."""
    kind = block["type"]
    if kind == "text":
        return _text(outbound, block)
    if kind == "refusal":  # Anthropic's own came from `stop_details`, and was never part of the content.
        return None if outbound.native or block["refusal"].isspace() else _text(outbound, {"text": block["refusal"]})
    if kind == "reasoning":
        return _thinking(outbound, block)
    if kind in ("tool_call", "server_tool_call"):
        return _call(outbound, block)
    if kind == "server_tool_result":
        return _server_result(outbound, block)
    if kind in MEDIA_TYPES:
        return _media(outbound, block)
    native = block["value"]
    if native.get("type") == "tool_result" and native.get("is_error") and not native.get("content"):
        return native | {"content": "Error"}  # The API rejects a failed result that is empty.
    return native


def _thinking(outbound: OutboundMessage, block: Fragment) -> JSON | None:
    extras = extras_of(block)
    if "redacted_content" in extras:
        return {
            "type": "redacted_thinking",
            "data": extras["redacted_content"],
            **outbound.extras(block, without=("redacted_content",)),
        }
    if "signature" not in extras:  # The API rejects unsigned thinking.
        return None
    return {"type": "thinking", "thinking": block.get("reasoning", ""), **outbound.extras(block)}


def tool_use(call: Fragment) -> JSON:
    """A call as a `tool_use` block, without its extras."""
    return {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}


def _call(outbound: OutboundMessage, block: Fragment) -> JSON:
    call = tool_use(block)
    if block["type"] == "server_tool_call":
        call["type"] = "server_tool_use"
        if tool_name := extras_of(block).get("tool_name"):
            call |= {"type": "mcp_tool_use", "name": tool_name}
        elif block["name"] == "code_interpreter":  # Unless the extras have the name that it came with.
            call["name"] = "code_execution"
    return call | outbound.extras(block, "cache_control", without=("tool_name",))


def _server_result(outbound: OutboundMessage, block: Fragment) -> JSON:
    result_type = extras_of(block).get("block_type", "web_search_tool_result")
    result = {"type": result_type, "tool_use_id": block["tool_call_id"], "content": block.get("output", [])}
    if result_type == "mcp_tool_result":  # The others show a failure in their content.
        result["is_error"] = block["status"] == "error"
    return result | outbound.extras(block)


def _text(outbound: OutboundMessage, block: Fragment) -> JSON | None:
    if not block["text"]:
        return None
    citations = [citation for annotation in block.get("annotations", ()) if (citation := citation_of(annotation))]
    fields = get.non_empty({"citations": citations}) | outbound.extras(block, "cache_control")
    return {"type": "text", "text": block["text"], **fields}


def citation_of(annotation: AnyAnnotation) -> JSON | None:
    """An annotation as an Anthropic citation, or None if the annotation came from another provider."""
    if annotation["type"] != "citation":
        return annotation["value"]
    citation = get.non_empty(annotation.get("extras", {}), ("file_id",))  # The request types have no place for it.
    if "type" not in citation:  # It is not one of Anthropic's.
        return None
    if "source" not in citation:  # A search result has its URL there.
        citation |= get.only(annotation, "url")
    title_key = "document_title" if citation["type"] in _DOCUMENT_CITATIONS else "title"
    return citation | {title_key: annotation.get("title"), "cited_text": annotation.get("cited_text", "")}


def _media(outbound: OutboundMessage, block: Fragment) -> JSON:
    is_image = block["type"] == "image"
    readable_types = _IMAGE_TYPES if is_image else ("application/pdf",)
    if outbound.role == "assistant" or block["type"] in ("audio", "video"):
        raise outbound.refuse(block)
    if (text := outbound.document_text(block)) is not None:
        source = {"type": "text", "media_type": "text/plain", "data": text}
    elif "file_id" in block:
        source = {"type": "file", "file_id": block["file_id"]}
    elif "mime_type" in block and block["mime_type"] not in readable_types:
        raise outbound.refuse(block, "it reads JPEG, PNG, GIF and WebP images, PDFs and text")
    elif "url" in block:
        source = {"type": "url", "url": outbound.url(block)}
    else:
        mime_type, data = outbound.inline(block)
        source = {"type": "base64", "media_type": mime_type, "data": data}
    if is_image:
        return {"type": "image", "source": source, **outbound.extras(block, "cache_control")}
    extras = outbound.extras(block, "cache_control", "title", "context", "citations")
    return {"type": "document", "source": source, **get.only(block, "title", "context"), **extras}
