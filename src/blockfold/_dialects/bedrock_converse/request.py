"""History as Bedrock's `system` and `messages`."""

import re
from collections import Counter
from typing import Any

from blockfold import _get
from blockfold._dialects._common.turns import MEDIA_TYPES, Turn, alternating
from blockfold._dialects.bedrock_converse.blocks import FORMATS
from blockfold._json import JSON

_MIME_ALIASES = {"image/jpg": "jpeg", "audio/x-wav": "wav", "audio/wave": "wav"}


def build(turns: list[Turn], sdk: bool) -> JSON:
    content = _Content(sdk)
    system = [
        block["value"] if "value" in block else {"text": turn._replace(blocks=[block]).text()}
        for turn in turns
        if turn.role == "system"
        for block in turn.blocks
    ]
    return _get.rest({"system": system}) | {"messages": alternating(turns, content.of_turn, "assistant", "content")}


class _Content:
    def __init__(self, sdk: bool) -> None:
        self._sdk = sdk
        self._document_names: Counter[str] = Counter()

    def of_turn(self, turn: Turn) -> list[JSON]:
        content = [native for block in turn.blocks if (native := self._block(turn, block))]
        if turn.role != "tool":
            return content
        audio = [native for native in content if "audio" in native]  # A result cannot hold it, so it follows.
        result = {"toolUseId": turn.call["id"], "content": [native for native in content if "audio" not in native]}
        return [{"toolResult": result | ({"status": "error"} if turn.failed else {})}, *audio]

    def _blob(self, turn: Turn, block: JSON, base64: str) -> str | bytes:
        """boto3 takes bytes, and would encode base64 text a second time."""
        return turn.decoded(block, base64) if self._sdk else base64

    def _block(self, turn: Turn, block: JSON) -> JSON | None:
        kind, extras = block["type"], turn.extras(block)
        if kind in ("text", "refusal"):
            if citations := [_citation(note) for note in block.get("annotations", ()) if note["type"] == "citation"]:
                return {
                    "citationsContent": {
                        "content": [{"text": block["text"]}] if block["text"] else [],
                        "citations": citations,
                    }
                }
            return {"text": block[kind]} if block[kind].strip() else None  # Bedrock rejects blank text.
        if kind == "reasoning":
            if "redacted_content" in extras:
                return {"reasoningContent": {"redactedContent": self._blob(turn, block, extras["redacted_content"])}}
            thought = {"text": block.get("reasoning", ""), "signature": extras.get("signature")}
            return {"reasoningContent": {"reasoningText": thought}} if "signature" in extras else None
        if kind in ("tool_call", "server_tool_call"):
            call = {"toolUseId": block["id"], "name": block["name"], "input": block["args"], **extras}
            return {"toolUse": call if kind == "tool_call" else call | {"type": "server_tool_use"}}
        if kind == "server_tool_result":
            result = {"toolUseId": block["tool_call_id"], "content": block.get("output", []), "status": block["status"]}
            return {"toolResult": result | extras}
        if kind in MEDIA_TYPES:
            return self._media(turn, block)
        return self._with_blobs(turn, block, block["value"])  # type: ignore[no-any-return]

    def _with_blobs(self, turn: Turn, block: JSON, value: Any) -> Any:
        """A block that is passed through may hold media too."""
        if isinstance(value, list):
            return [self._with_blobs(turn, block, item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"bytes"} and isinstance(value["bytes"], str):
            return {"bytes": self._blob(turn, block, value["bytes"])}
        return {key: item if key == "json" else self._with_blobs(turn, block, item) for key, item in value.items()}

    def _media(self, turn: Turn, block: JSON) -> JSON:
        key = block["type"] if block["type"] in FORMATS else "document"
        if turn.role == "assistant" and not turn.native:
            raise turn.refuse(block)
        extras, mime_type = block.get("extras", {}), block.get("mime_type", "")
        if block.get("url", "").startswith("s3://"):
            source: JSON = {"s3Location": {"uri": block["url"], **_get.only(extras, "bucketOwner")}}
        elif "text" in block and turn.native:
            source = {"text": block["text"]}
        elif "base64" in block or "text" in block:
            source = {"bytes": self._blob(turn, block, turn.inline(block)[1])}
        else:
            raise turn.refuse(block, "give its content as base64, or an s3:// URL")
        formats = {mime: name for name, mime in FORMATS[key].items()} | _MIME_ALIASES
        fields = _get.rest({"format": formats.get(mime_type)}) | turn.extras(block, without=("bucketOwner",))
        if "format" not in fields and not turn.native:
            raise turn.refuse(block, f"it needs a mime_type, one of {', '.join(FORMATS[key].values())}")
        if key == "document":
            fields |= {"name": self._document_name(block, turn.native), **_get.only(block, "context")}
        return {key: fields | {"source": source}}

    def _document_name(self, block: JSON, native: bool) -> str:
        """Each document needs a name of its own, of a few kinds of characters."""
        labels = block.get("extras", {}) | _get.only(block, "title")
        given = str(next(iter(_get.only(labels, "name", "title", "filename").values()), ""))
        name = (
            given
            if native and given
            else " ".join(re.sub(r"[^A-Za-z0-9()\[\]-]", " ", given).split())[:180] or "Document"
        )
        self._document_names[name] += 1
        return name if self._document_names[name] == 1 else f"{name} ({self._document_names[name]})"


def _citation(annotation: JSON) -> JSON:
    quoted = {"sourceContent": [{"text": annotation["cited_text"]}]} if "cited_text" in annotation else {}
    return {**_get.only(annotation, "title"), **quoted, **annotation.get("extras", {})}
