"""History as Bedrock's `system` and `messages`."""

import re
from collections import Counter
from typing import Any

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of, streamed_text
from blockfold._contracts.arranging import alternating, system_apart, without_final_space
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._dialects.bedrock.blocks import FORMATS, is_cache_point
from blockfold._json import get
from blockfold._json.exact_json import JSON

_MIME_ALIASES = {"image/jpg": "jpeg", "audio/x-wav": "wav", "audio/wave": "wav"}


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    content = _Content(target.sdk)
    system, others = system_apart(conversation)
    instructions = [
        block["value"] if "value" in block else {"text": outbound.holding(block).text()}
        for outbound in system
        for block in outbound.blocks
    ]
    messages = alternating(others, content.of_turn, "assistant", "content")
    for message in messages:
        _label_lone_documents(message["content"])
    without_final_space(messages)
    return get.non_empty({"system": instructions}) | {"messages": messages}


def _label_lone_documents(content: list[JSON]) -> None:
    """Bedrock rejects a message that holds a document and no text."""
    documents = [position for position, native in enumerate(content) if "document" in native]
    if documents and not any("text" in native for native in content):
        content.insert(documents[-1] + 1, {"text": "See the attached document."})


class _Content:
    """Spells the blocks of one request, in which each document needs a name of its own."""

    def __init__(self, sdk: bool) -> None:
        self._sdk = sdk
        self._document_names: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def of_turn(self, outbound: OutboundMessage) -> list[JSON]:
        if outbound.role != "tool":
            return self._blocks(outbound)
        # A result can hold neither audio nor a cache point, so those follow it.
        inside: list[Fragment] = []
        after: list[Fragment] = []
        for block in outbound.blocks:
            if block["type"] == "audio" or is_cache_point(block.get("value", {})):
                after.append(block)
            else:
                inside.append(block)
        content = self._blocks(outbound.holding(*inside).with_text_if_failed())
        result: JSON = {"toolUseId": outbound.call["id"], "content": content}
        if outbound.failed:
            result["status"] = "error"
        return [{"toolResult": result}, *self._blocks(outbound.holding(*after))]

    def _blocks(self, outbound: OutboundMessage) -> list[JSON]:
        return [native for block in outbound.blocks if (native := self._block(outbound, block))]

    def _blob(self, outbound: OutboundMessage, block: Fragment, base64: str) -> str | bytes:
        """boto3 takes bytes, and would encode base64 text a second time."""
        return outbound.decoded(block, base64) if self._sdk else base64

    def _block(self, outbound: OutboundMessage, block: Fragment) -> JSON | None:
        """None stands for a block that is not sent."""
        kind, extras = block["type"], outbound.extras(block)
        if kind in ("text", "refusal"):
            return _text(block)
        if kind == "reasoning":
            return self._reasoning(outbound, block)
        if kind in ("tool_call", "server_tool_call"):
            call = {"toolUseId": block["id"], "name": _tool_name(block["name"] or ""), "input": block["args"], **extras}
            if kind == "server_tool_call":
                call["type"] = "server_tool_use"
            return {"toolUse": call}
        if kind == "server_tool_result":
            result: JSON = {
                "toolUseId": block["tool_call_id"],
                "content": block.get("output", []),
                "status": block["status"],
            }
            return {"toolResult": result | extras}
        if kind in MEDIA_TYPES:
            return self._media(outbound, block)
        passed_through: JSON = self._with_blobs(outbound, block, block["value"])
        return passed_through

    def _reasoning(self, outbound: OutboundMessage, block: Fragment) -> JSON | None:
        extras = outbound.extras(block)
        if "redacted_content" in extras:
            return {"reasoningContent": {"redactedContent": self._blob(outbound, block, extras["redacted_content"])}}
        if "signature" not in extras:  # Claude rejects unsigned thinking, and other models any.
            return None
        thought = {"text": block.get("reasoning", ""), "signature": extras["signature"]}
        return {"reasoningContent": {"reasoningText": thought}}

    def _with_blobs(self, outbound: OutboundMessage, block: Fragment, value: Any) -> Any:
        """A block that is passed through may hold media too."""
        if isinstance(value, list):
            return [self._with_blobs(outbound, block, item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"bytes"} and isinstance(value["bytes"], str):
            return {"bytes": self._blob(outbound, block, value["bytes"])}
        converted = {key: self._with_blobs(outbound, block, item) for key, item in value.items() if key != "json"}
        return value | converted  # What is under `json` is the user's own data.

    def _media(self, outbound: OutboundMessage, block: Fragment) -> JSON:
        key = block["type"] if block["type"] in FORMATS else "document"
        if outbound.role == "assistant" and not outbound.native:
            raise outbound.refuse(block)
        extras, mime_type = extras_of(block), block.get("mime_type", "")
        if block.get("url", "").startswith("s3://"):
            source: JSON = {"s3Location": {"uri": block["url"], **get.only(extras, "bucketOwner")}}
        elif "text" in block and outbound.native:
            source = {"text": block["text"]}
        elif "base64" in block or "text" in block:
            source = {"bytes": self._blob(outbound, block, outbound.inline(block)[1])}
        else:
            raise outbound.refuse(block, "give its content as base64, or an s3:// URL")
        formats = {mime: name for name, mime in FORMATS[key].items()} | _MIME_ALIASES
        fields = get.non_empty({"format": formats.get(mime_type)}) | outbound.extras(
            block, without=("bucketOwner", "filename")
        )
        if "format" not in fields and not outbound.native:
            raise outbound.refuse(block, f"it needs a mime_type, one of {', '.join(FORMATS[key].values())}")
        if key == "document":
            fields |= {"name": self._document_name(outbound, block), **get.only(block, "context")}
        return {key: fields | {"source": source}}

    def _document_name(self, outbound: OutboundMessage, block: Fragment) -> str:
        """Each document needs a name of its own, of a few kinds of characters."""
        labels = extras_of(block) | get.only(block, "title")
        given = str(next(iter(get.only(labels, "name", "title", "filename").values()), ""))
        allowed = r"\w" if outbound.native else "A-Za-z0-9"  # A name that was written for Bedrock may have underscores.
        stem = " ".join(re.sub(rf"[^{allowed}()\[\]-]", " ", given).split())[:180] or "Document"
        name = stem
        while name in self._document_names:
            self._repeats[stem] += 1
            name = f"{stem} ({self._repeats[stem] + 1})"
        self._document_names.add(name)
        return name


def _text(block: Fragment) -> JSON | None:
    text = streamed_text(block)
    if citations := [_citation(note) for note in block.get("annotations", ()) if note["type"] == "citation"]:
        return {"citationsContent": {"content": [{"text": text}] if text else [], "citations": citations}}
    if not text.strip():  # Bedrock rejects blank text.
        return None
    return {"text": text}


def _tool_name(name: str) -> str:
    """Bedrock checks names in the history against its pattern, and other providers allow dots."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]


def _citation(annotation: AnyAnnotation) -> JSON:
    quoted = {"sourceContent": [{"text": annotation["cited_text"]}]} if "cited_text" in annotation else {}
    return {**get.only(annotation, "title"), **quoted, **annotation.get("extras", {})}
