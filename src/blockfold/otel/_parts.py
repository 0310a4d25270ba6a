"""Blocks as the parts of `gen_ai.output.messages`. Signatures and other extras never go into a trace."""

from base64 import b64encode

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, MEDIA_TYPES, PROSE_TYPES, streamed_text
from blockfold._json import get
from blockfold._json.exact_json import JSON


def part_of(block: Fragment) -> JSON:
    kind = block["type"]
    if kind in PROSE_TYPES:
        return {"type": "reasoning" if kind == "reasoning" else "text", "content": streamed_text(block)}
    named = {"id": block.get("id"), "name": block.get("name") or ""}
    if kind in CLIENT_CALLS:
        return {"type": "tool_call", **named, "arguments": block.get("args")}
    if kind == "server_tool_call":
        return {"type": kind, **named, "server_tool_call": {"type": named["name"], "arguments": block.get("args")}}
    if kind == "server_tool_result":
        response = {"type": kind, **get.only(block, "status", "output")}
        return {"type": "server_tool_call_response", "id": block["tool_call_id"], "server_tool_call_response": response}
    return _media(block) if kind in MEDIA_TYPES else {"type": kind}


def _media(block: Fragment) -> JSON:
    modality = "document" if block["type"] in ("file", "text-plain") else block["type"]
    about = {"modality": modality, **get.only(block, "mime_type")}
    header, _, data = block.get("url", "").partition(";base64,")
    if header.startswith("data:") and data:  # The conventions want inline data as a blob, never as a URI.
        return {"type": "blob", "mime_type": header.removeprefix("data:"), **about, "content": data}
    if "url" in block:
        return {"type": "uri", **about, "uri": block["url"]}
    if "file_id" in block:
        return {"type": "file", **about, "file_id": block["file_id"]}
    content = block.get("base64") or b64encode(block.get("text", "").encode(errors="replace")).decode()
    return {"type": "blob", **about, "content": content}
