"""History as Gemini's `contents` and `systemInstruction`. The encoder spells its parts with the functions here."""

import re

from blockfold._chunks import ids
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, PROSE_TYPES, extras_of, streamed_text
from blockfold._contracts.arranging import alternating, in_call_order, system_apart
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._dialects.google.formats import UNSIGNED, google_uri
from blockfold._json import get
from blockfold._json.exact_json import JSON

# Extras that go inside a part's main object, or under another name, and not on the part.
_INNER_FIELDS = ("signature", "displayName", "language", "outcome", "toolType", "args")
# Extras that only Gemini knows, and that a user may put on any block.
_PART_FIELDS = ("videoMetadata", "mediaResolution")
_NEEDS_SIGNATURES = re.compile(r"gemini-(?![12]\b)").search


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    instructions, others = system_apart(conversation)
    contents = {"contents": _media_apart(alternating(in_call_order(others), _parts, "model", "parts"))}
    system = [{"text": outbound.text()} for outbound in instructions]
    if not system:
        return contents
    if target.sdk:  # generate_content() takes it inside `config`.
        return contents | {"config": {"system_instruction": {"parts": system}}}
    return contents | {"systemInstruction": {"parts": system}}


def _media_apart(contents: list[JSON]) -> list[JSON]:
    """Vertex rejects a message that mixes function responses with other parts."""
    split = []
    for content in contents:
        parts = content["parts"]
        responses = [part for part in parts if "functionResponse" in part]
        if len(responses) in (0, len(parts)):
            split.append(content)
        else:
            others = [part for part in parts if "functionResponse" not in part]
            split += [content | {"parts": responses}, content | {"parts": others}]
    return split


def _parts(outbound: OutboundMessage) -> list[JSON]:
    if outbound.role != "tool":
        parts = [with_extras(part, outbound, block) for block in outbound.blocks if (part := part_of(outbound, block))]
        first_call = next((part for part in parts if "functionCall" in part), None)
        if first_call and (not outbound.native or _lacks_a_signature(parts, outbound.target.model)):
            first_call["thoughtSignature"] = UNSIGNED
        return parts
    response = {"error" if outbound.failed else "output": outbound.text(*MEDIA_TYPES)}
    if "name" not in outbound.call:
        raise outbound.refuse(
            {"type": "tool result"}, f"it needs the tool's name, and no earlier call has the id {outbound.call['id']!r}"
        )
    result = {**_id(outbound.call["id"]), "name": outbound.call["name"], "response": response}
    media = [_media(outbound, block) for block in outbound.of_type(*MEDIA_TYPES)]
    if media and outbound.native:  # Only newer models take media inside a result, so it goes there only if it came so.
        return [{"functionResponse": result | {"parts": media}}]
    return [{"functionResponse": result}, *media]


def _lacks_a_signature(parts: list[JSON], model: str | None) -> bool:
    """From Gemini 3 on, calls must be signed. An older model's are not, nor those that a gateway got elsewhere."""
    if not model or not _NEEDS_SIGNATURES(model.lower()):
        return False
    return not any("thoughtSignature" in part for part in parts if "functionCall" in part)


def with_extras(part: JSON, outbound: OutboundMessage, block: Fragment) -> JSON:
    """Unknown fields go back to where they were: on the part, or inside its main object."""
    if "extras" not in block:
        return part
    extras = outbound.extras(block, *_PART_FIELDS, without=_INNER_FIELDS)
    nested = {key: get.obj(extras, key) | value for key, value in part.items() if isinstance(value, dict)}
    return part | extras | nested | get.non_empty({"thoughtSignature": outbound.extras(block).get("signature")})


def _id(call_id: str | None) -> JSON:
    """Gemini pairs calls and results by order where it gave no ids."""
    return {} if ids.is_derived(call_id) else {"id": call_id}


def prose_part(kind: str, text: str) -> JSON:
    """Text, a refusal or reasoning as a part. Gemini tells only reasoning apart."""
    return {"text": text, "thought": True} if kind == "reasoning" else {"text": text}


def call_part(call: Fragment, id_field: JSON) -> JSON:
    """A client call as a part. `id_field` is empty for a call that goes without its id."""
    return {"functionCall": {**id_field, "name": call["name"], "args": call["args"]}}


def inline_part(mime_type: str, base64: str, **fields: object) -> JSON:
    """Media that comes with its data, as a part."""
    return {"inlineData": {"mimeType": mime_type, "data": base64, **fields}}


def part_of(outbound: OutboundMessage, block: Fragment) -> JSON | None:
    """A standard block as a part, without its extras, or None for a block that has no part."""
    kind, extras = block["type"], extras_of(block)
    if kind in PROSE_TYPES:
        return prose_part(kind, streamed_text(block))
    if kind == "tool_call":
        return call_part(block, _id(block["id"]))
    if kind == "server_tool_call" and "toolType" in extras:
        return {
            "toolCall": {**_id(block["id"]), "toolType": extras["toolType"], "args": extras.get("args", block["args"])}
        }
    if kind == "server_tool_call" and block["name"] == "code_interpreter":
        return {"executableCode": {**_id(block["id"]), **get.only(extras, "language"), **block["args"]}}
    if kind == "server_tool_result" and "toolType" in extras:
        fields = {"toolType": extras["toolType"], **get.non_empty({"response": block.get("output")})}
        return {"toolResponse": _id(block["tool_call_id"]) | fields}
    if kind == "server_tool_result" and extras.get("block_type") == "codeExecutionResult":
        return {
            "codeExecutionResult": _id(block["tool_call_id"]) | get.only(extras, "outcome") | get.only(block, "output")
        }
    if kind in MEDIA_TYPES:
        return _media(outbound, block)
    return block.get("value")  # Blocks that were made from grounding metadata have no part.


def _media(outbound: OutboundMessage, block: Fragment) -> JSON:
    name = get.only(extras_of(block), "displayName")
    if "url" not in block and "file_id" not in block:
        return inline_part(*outbound.inline(block), **name)
    uri, mime_type = google_uri(outbound, block), block.get("mime_type", "")
    if not mime_type and not outbound.native:
        from mimetypes import guess_type  # Rarely needed, and slow to import.

        mime_type = guess_type(uri.partition("?")[0])[0] or ""
    return {"fileData": {"fileUri": uri, **get.non_empty({"mimeType": mime_type}), **name}}
