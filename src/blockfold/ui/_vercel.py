"""The Vercel AI SDK's UI message stream."""

from typing import ClassVar

from blockfold._chunks.fragments import extras_of
from blockfold._chunks.types import Fragment, Note
from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.listener import Call, Part
from blockfold._messages.errors import BlockfoldError
from blockfold.ui._page import Page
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


def _prose(part: Part, step: str) -> JSON:
    kind = "reasoning" if part.kind == "reasoning" else "text"
    return {"type": f"{kind}-{step}", "id": str(part.number)}


def _about(call: Call) -> JSON:
    return {"toolCallId": call.id, **({"providerExecuted": True} if call.on_server else {})}


class Vercel(Page):
    headers: ClassVar[dict[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def __init__(self, message_id: str | None) -> None:
        super().__init__(message_id)
        self._message_id = message_id
        self._sources: set[str] = set()

    def start(self) -> bytes:
        return frames([get.rest({"type": "start", "messageId": self._message_id}), {"type": "start-step"}])

    def part_starts(self, part: Part) -> None:
        self.send(_prose(part, "start"))

    def part_grows(self, part: Part, piece: str) -> None:
        self.send(_prose(part, "delta") | {"delta": piece})

    def part_ends(self, part: Part) -> None:
        self.send(_prose(part, "end"))

    def show_call(self, call: Call) -> None:
        self.send({"type": "tool-input-start", **_about(call), "toolName": call.name})

    def call_grows(self, call: Call, piece: str) -> None:
        self.send({"type": "tool-input-delta", "toolCallId": call.id, "inputTextDelta": piece})

    def show_arguments(self, call: Call, block: Fragment) -> None:
        event = {"type": "tool-input-available", **_about(call), "toolName": call.name, "input": block["args"]}
        self.send(event | {"type": "tool-input-error", "errorText": block["error"]} if "error" in block else event)

    def show_result(self, call: Call, block: Fragment) -> None:
        if block.get("status") != "error":
            self.send({"type": "tool-output-available", **_about(call), "output": block.get("output")})
        else:
            detail = block.get("output") or extras_of(block).get("error")
            self.send(
                {
                    "type": "tool-output-error",
                    **_about(call),
                    "errorText": make.arguments(detail) or "the tool failed",
                }
            )

    def show_citation(self, citation: Note) -> None:
        url, title = citation.get("url", ""), citation.get("title")
        if (key := url or title or "Source") in self._sources:
            return
        self._sources.add(key)
        source_id = f"source-{len(self._sources)}"
        if url.lower().startswith(("http://", "https://")):  # Front ends put it straight into a link.
            self.send(get.rest({"type": "source-url", "sourceId": source_id, "url": url, "title": title}))
        else:
            self.send(
                {"type": "source-document", "sourceId": source_id, "mediaType": "text/plain", "title": title or key}
            )

    def show_file(self, block: Fragment) -> None:
        mime_type = block.get("mime_type", "application/octet-stream")
        if "base64" in block:
            self.send({"type": "file", "mediaType": mime_type, "url": f"data:{mime_type};base64,{block['base64']}"})
        elif block.get("url", "").lower().startswith(("http://", "https://")):
            self.send({"type": "file", "mediaType": mime_type, "url": block["url"]})

    def finish(self, error: BlockfoldError | None, error_text: str) -> bytes:
        fields = self.walker.fold.facts
        if error:
            events: list[JSON] = [{"type": "error", "errorText": error_text}]
        elif not fields["complete"]:
            events = [{"type": "abort"}]
        else:
            reason, metadata = (
                _REASONS.get(fields.get("finish_reason", ""), "other"),
                get.only(fields, "model", "usage"),
            )
            events = [
                {"type": "finish-step"},
                get.rest({"type": "finish", "finishReason": reason, "messageMetadata": metadata}),
            ]
        return frames(events) + b"data: [DONE]\n\n"
