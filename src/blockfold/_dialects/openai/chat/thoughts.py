"""Reasoning on its way back to a chat server. Each wants it in the field or the part that it came in."""

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._contracts.outbound import OutboundMessage
from blockfold._json import get
from blockfold._json.exact_json import JSON


def google_signature(signature: str) -> JSON:
    """The `extra_content` with which Gemini's compatible endpoint signs a call or a message."""
    return {"google": {"thought_signature": signature}}


def _is_detail(block: Fragment) -> bool:
    return "block_type" in extras_of(block)


def came_in_tags(outbound: OutboundMessage) -> bool:
    return "think_tags" in outbound.metadata and "reasoning_field" not in outbound.metadata


def text_with_tags(outbound: OutboundMessage) -> str:
    opening, closing = outbound.metadata["think_tags"]
    pieces = []
    for block in outbound.of_type("text", "reasoning"):
        if block["type"] == "text":
            pieces.append(block["text"])
        elif "reasoning" in block:
            pieces += [opening, block["reasoning"], closing]
    return "".join(pieces)


def plain_field(outbound: OutboundMessage, has_calls: bool) -> JSON:
    """The reasoning's text, under the name that the server reads."""
    server = outbound.target.server
    blocks = outbound.of_type("reasoning")
    if server.chat_fields is None or "reasoning_details" in server.chat_fields:
        blocks = [block for block in blocks if not _is_detail(block)]
    text = "".join(block.get("reasoning", "") for block in blocks)

    if server.chat_fields is not None:
        field, is_required = server.reasoning_field, server.needs_reasoning_with_calls
    elif came_in_tags(outbound) or outbound.metadata.get("reasoning_field") == "content":
        return {}
    else:
        field = outbound.metadata.get("reasoning_field", "reasoning_content")
        is_required = outbound.metadata.get("reasoning_field") == "reasoning_content"
    if has_calls and is_required and not text:
        text = " "  # DeepSeek and Kimi want the field beside calls, and Kimi refuses an empty one.
    return {field: text} if field else {}


def signed_fields(outbound: OutboundMessage) -> JSON:
    """The fields that carry signatures."""
    fields: JSON = {"reasoning_details": [], "thinking_blocks": []}
    for block in outbound.of_type("reasoning"):
        extras = extras_of(block)
        if _is_detail(block):
            fields["reasoning_details"].append(_detail(block))
        elif extras.get("field") == "thinking_blocks":
            fields["thinking_blocks"].append(_thinking_block(block))
        elif extras.get("field") == "reasoning_opaque":
            fields["reasoning_opaque"] = extras.get("signature")
        elif "signature" in extras and outbound.metadata.get("reasoning_field") != "content":
            fields.setdefault("extra_content", google_signature(extras["signature"]))
    return fields


def _detail(block: Fragment) -> JSON:
    """An entry of OpenRouter's `reasoning_details`."""
    extras = block["extras"]
    kind = extras["block_type"]
    text_key = "summary" if kind == "reasoning.summary" else "text"
    fields = {"type": kind, "id": block.get("id"), text_key: block.get("reasoning")}
    fields["data"] = extras.get("encrypted_content")
    return get.non_empty(fields | extras, ("block_type", "encrypted_content"))


def _thinking_block(block: Fragment) -> JSON:
    """An entry of LiteLLM's `thinking_blocks`."""
    if data := block["extras"].get("redacted_content"):
        return {"type": "redacted_thinking", "data": data}
    return {"type": "thinking", "thinking": block.get("reasoning", ""), **get.only(block["extras"], "signature")}


def part(outbound: OutboundMessage, block: Fragment) -> JSON:
    """A content part, as Databricks or Mistral sends it."""
    extras, text = extras_of(block), block.get("reasoning", "")
    signature = get.only(extras, "signature")
    if extras.get("field") != "summary":
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **signature}
    if outbound.target.server.chat_fields is not None:  # Databricks' part, on its way to Mistral.
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}
    if data := extras.get("encrypted_content"):
        return {"type": "reasoning", "summary": [{"type": "summary_encrypted_text", "data": data}]}
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text, **signature}]}
