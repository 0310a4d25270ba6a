"""The Vercel AI SDK's UI message stream."""

from collections.abc import Callable
from os import urandom
from typing import ClassVar, cast

from blockfold._chunks.fragment_types import Facts, Fragment, Note
from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._data.urls import is_web_url
from blockfold._dialects._common import make
from blockfold._dialects._common.listener import Call
from blockfold._messages.data import Data
from blockfold._messages.errors import BlockfoldError
from blockfold._wire.writing import DONE
from blockfold.blocks import ToolCall
from blockfold.ui import _files
from blockfold.ui._adapter import Adapter, Earlier, Result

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


def _marked(marks: JSON) -> JSON:
    return {"providerMetadata": {"blockfold": marks}} if marks else {}


def _reason(facts: Facts) -> str:
    return _REASONS.get(facts.get("finish_reason", ""), "other")


class Vercel(Adapter):
    """Writes one assistant message, with a part for each stretch of text and each call."""

    headers: ClassVar[dict[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def __init__(
        self, message_id: str | None, earlier: Earlier, needs_approval: Callable[[ToolCall], bool] | None = None
    ) -> None:
        super().__init__(message_id, earlier)
        self._message_id = message_id
        self._needs_approval = needs_approval
        # After a tool that ran in the browser, a second response adds to the same message. Its keys must differ.
        self._prefix = urandom(4).hex()
        self._source_ids: dict[str, str] = {}
        self._blocks: dict[Call, Fragment] = {}

    def key_of(self, number: int) -> str:
        return f"{self._prefix}-{number}"

    def start(self) -> bytes:
        # In mid-turn, useChat goes on with its last message. Given a new id, it would keep that message twice.
        message_id = None if self.earlier.ends_in_mid_turn else self._message_id
        self.send(get.rest({"type": "start", "messageId": message_id}))
        self.send(*({"type": "tool-output-denied", "toolCallId": call_id} for call_id in self.earlier.denied_calls()))
        return self.take()

    def step_starts(self) -> None:
        self.send({"type": "start-step"})

    def answer_ends(self, facts: Facts, record: str, citations: list[JSON]) -> None:
        step = get.only(facts, "model", "usage") | {"finishReason": _reason(facts), "record": record}
        if citations:
            step["citations"] = [citation | {"sourceId": self._source_id(citation)} for citation in citations]
        # The client merges objects deeply, and would replace a list.
        steps = {f"{self._prefix}-step-{self.step_count}": step}
        self.send({"type": "message-metadata", "messageMetadata": {"steps": steps}})

    def step_ends(self) -> None:
        self.send({"type": "finish-step"})

    def show_part(self, is_reasoning: bool, key: str) -> None:
        self.send({"type": "reasoning-start" if is_reasoning else "text-start", "id": key, **_marked({"part": key})})

    def show_piece(self, is_reasoning: bool, key: str, piece: str) -> None:
        self.events.append({"type": "reasoning-delta" if is_reasoning else "text-delta", "id": key, "delta": piece})

    def end_part(self, is_reasoning: bool, key: str) -> None:
        self.send({"type": "reasoning-end" if is_reasoning else "text-end", "id": key})

    def show_call(self, call: Call) -> None:
        self.send({"type": "tool-input-start", **_about(call), "toolName": call.name})

    def call_grows(self, call: Call, piece: str) -> None:
        self.events.append({"type": "tool-input-delta", "toolCallId": call.id, "inputTextDelta": piece})

    def show_arguments(self, call: Call, block: Fragment) -> None:
        self._blocks[call] = block
        event = {"type": "tool-input-available", **_about(call), "toolName": call.name, "input": block["args"]}
        self.send(event | {"type": "tool-input-error", "errorText": block["error"]} if "error" in block else event)

    def show_result(self, call: Call, result: Result) -> None:
        about = _about(call) | _marked(result.marks)
        if result.failed:
            text = make.arguments(result.output) or ("" if result.marks else "the tool failed")
            self.send({"type": "tool-output-error", **about, "errorText": text})
        else:
            self.send({"type": "tool-output-available", **about, "output": result.output})

    def annotation(self, index: int, annotation: Note) -> None:
        if annotation.get("type") == "citation":
            self._source_id(cast(JSON, annotation))

    def _source_id(self, citation: JSON) -> str:
        """Shows the source, if it is new."""
        url, title = citation.get("url", ""), citation.get("title")
        if (key := url or title or "Source") in self._source_ids:
            return self._source_ids[key]
        source_id = self._source_ids[key] = f"source-{len(self._source_ids) + 1}"
        if is_web_url(url):  # Front ends put it straight into a link.
            self.send(get.rest({"type": "source-url", "sourceId": source_id, "url": url, "title": title}))
        else:
            named = {"sourceId": source_id, "mediaType": "text/plain", "title": title or key}
            self.send({"type": "source-document", **named})
        return source_id

    def show_file(self, index: int, block: Fragment) -> None:
        if url := _files.url_of(block):
            key = self.shown.keys[index] = self.new_key()
            self.send({"type": "file", "mediaType": _files.mime_type_of(block), "url": url, **_marked({"part": key})})

    def show_data(self, data: Data) -> None:
        self.send({"type": f"data-{data.name}", **get.rest({"id": data.id}), "data": data.value})

    def fail(self, error: BlockfoldError, error_text: str) -> None:
        self.send({"type": "error", "errorText": error_text})

    def _keep_from_posting_again(self) -> None:
        """useChat posts by itself when every call of the last step has a result, even after `abort`.

        So an empty step follows. The client stores it only with the next event that changes the message.
        """
        self.close_step()
        self.send({"type": "start-step"}, {"type": "message-metadata", "messageMetadata": {"steps": {}}})

    def finish(self, is_cut: bool, was_stopped: bool) -> None:
        if is_cut:
            if self.step_has_calls or (was_stopped and not self.step_count):
                self._keep_from_posting_again()
            self.send({"type": "abort"})
            return
        for call in self.open_calls():
            if self._needs_approval and self._needs_approval(cast(ToolCall, self._blocks[call])):
                self.send({"type": "tool-approval-request", "approvalId": f"approve-{call.id}", "toolCallId": call.id})
        self.close_step()
        metadata = get.only(self.facts, "model", "usage")
        self.send(get.rest({"type": "finish", "finishReason": _reason(self.facts), "messageMetadata": metadata}))

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        return super().end(error, error_text, was_stopped) + DONE
