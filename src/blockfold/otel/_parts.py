"""Blocks as the parts of `gen_ai.output.messages`. Signatures and other extras never go into a trace."""

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, MEDIA_TYPES, PROSE_TYPES, streamed_text
from blockfold._data import get
from blockfold._data.exact_json import JSON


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
    about = {"modality": block["type"], **get.only(block, "mime_type")}
    if "url" in block:
        return {"type": "uri", **about, "uri": block["url"]}
    if "file_id" in block:
        return {"type": "file", **about, "file_id": block["file_id"]}
    return {"type": "blob", **about, "content": block.get("base64", "")}
