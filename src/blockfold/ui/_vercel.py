"""The Vercel AI SDK's UI message stream."""

from typing import ClassVar

from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._messages.errors import BlockfoldError
from blockfold.ui._parts import Call, Events, Parts
from blockfold.ui._response import frames

_REASONS = {
    "stop": "stop",
    "length": "length",
    "context_exceeded": "length",
    "tool_call": "tool-calls",
    "content_filter": "content-filter",
    "refusal": "content-filter",
    "error": "error",
}


def _about(call: Call) -> JSON:
    return {"toolCallId": call.id, **({"providerExecuted": True} if call.on_server else {})}


class Vercel(Parts):
    headers: ClassVar[dict[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def __init__(self, message_id: str | None) -> None:
        super().__init__(message_id)
        self._message_id = message_id
        self._sources: set[str] = set()

    def start(self) -> bytes:
        return frames([make.block("start", messageId=self._message_id), {"type": "start-step"}])

    def prose(self, kind: str, step: str, number: int, piece: str = "") -> Events:
        yield make.block(f"{kind}-{step}", id=str(number), delta=piece)

    def call_start(self, call: Call) -> Events:
        yield {"type": "tool-input-start", **_about(call), "toolName": call.name}

    def call_delta(self, call: Call, piece: str) -> Events:
        yield {"type": "tool-input-delta", "toolCallId": call.id, "inputTextDelta": piece}

    def call_end(self, call: Call, block: JSON) -> Events:
        event = {"type": "tool-input-available", **_about(call), "toolName": call.name, "input": block["args"]}
        yield event | {"type": "tool-input-error", "errorText": block["error"]} if "error" in block else event

    def result(self, call: Call, block: JSON) -> Events:
        if block.get("status") != "error":
            yield {"type": "tool-output-available", **_about(call), "output": block.get("output")}
        else:
            detail = block.get("output") or block.get("extras", {}).get("error")
            yield {
                "type": "tool-output-error",
                **_about(call),
                "errorText": make.arguments(detail) or "the tool failed",
            }

    def citation(self, citation: JSON) -> Events:
        url, title = citation.get("url", ""), citation.get("title")
        if (key := url or title or "Source") in self._sources:
            return
        self._sources.add(key)
        source_id = f"source-{len(self._sources)}"
        if url.lower().startswith(("http://", "https://")):  # Front ends put it straight into a link.
            yield make.block("source-url", sourceId=source_id, url=url, title=title)
        else:
            yield {"type": "source-document", "sourceId": source_id, "mediaType": "text/plain", "title": title or key}

    def file(self, block: JSON) -> Events:
        mime_type = block.get("mime_type", "application/octet-stream")
        if "base64" in block:
            yield {"type": "file", "mediaType": mime_type, "url": f"data:{mime_type};base64,{block['base64']}"}
        elif block.get("url", "").lower().startswith(("http://", "https://")):
            yield {"type": "file", "mediaType": mime_type, "url": block["url"]}

    def finish(self, error: BlockfoldError | None, error_text: str) -> bytes:
        fields = self.fold.fields
        if error:
            events: list[JSON] = [{"type": "error", "errorText": error_text}]
        elif not fields["complete"]:
            events = [{"type": "abort"}]
        else:
            reason, metadata = (
                _REASONS.get(fields.get("finish_reason", ""), "other"),
                get.only(fields, "model", "usage"),
            )
            events = [{"type": "finish-step"}, make.block("finish", finishReason=reason, messageMetadata=metadata)]
        return frames(events) + b"data: [DONE]\n\n"
