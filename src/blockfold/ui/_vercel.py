"""The Vercel AI SDK's UI message stream."""

from collections.abc import Callable
from itertools import count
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
from blockfold.ui._adapter import Adapter, Result
from blockfold.ui._earlier import Earlier
from blockfold.ui._record import APPROVAL_MARK, DISCARDED
from blockfold.ui._sub_agents import SubAgent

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
        self,
        message_id: str | None,
        earlier: Earlier,
        needs_approval: Callable[[ToolCall], bool] | None = None,
        can_reset_step: bool = False,
    ) -> None:
        super().__init__(message_id, earlier, needs_approval)
        self._message_id = message_id
        self._can_reset_step = can_reset_step  # Version 6 fails on that event.
        # After a tool that ran in the browser, a second response adds to the same message. Its keys must differ.
        self._prefix = urandom(4).hex()
        self._source_ids: dict[str, str] = {}
        self._source_numbers = count(1)

    def key_of(self, number: int) -> str:
        return f"{self._prefix}-{number}"

    def start(self) -> bytes:
        # In mid-turn, useChat goes on with its last message. Given a new id, it would keep that message twice.
        message_id = None if self.earlier.ends_in_mid_turn else self._message_id
        self.send(get.rest({"type": "start", "messageId": message_id}))
        self.send(*({"type": "tool-output-denied", "toolCallId": call_id} for call_id, _ in self.earlier.denials()))
        return self.take()

    def step_starts(self) -> None:
        self.send({"type": "start-step"})

    def answer_ends(self, facts: Facts, record: str, citations: list[JSON]) -> None:
        step = get.only(facts, "model", "usage") | {"finishReason": _reason(facts), "record": record}
        if citations:
            step["citations"] = [citation | {"sourceId": self._source_id(citation)} for citation in citations]
        self._describe_step(step)

    @property
    def _step_key(self) -> str:
        return f"{self._prefix}-step-{self.step_count}"

    def _describe_step(self, step: JSON) -> None:
        """The client merges objects deeply, and would replace a list."""
        self.send({"type": "message-metadata", "messageMetadata": {"steps": {self._step_key: step}}})

    def take_back(self, keys: list[str], call_ids: list[str] | None) -> None:
        is_own_step = call_ids is not None
        if is_own_step:
            self._describe_step({"discarded": True})
        if is_own_step and self._can_reset_step:
            self.send({"type": "reset-step"})
            self._source_ids.clear()  # The page may have lost them, so they are shown again when they are cited.
        else:
            step = {"step": self._step_key} if is_own_step else {}
            self.show_data(Data(DISCARDED, step | {"parts": keys + (call_ids or [])}))

    def show_nested_part(self, is_reasoning: bool, key: str, sub_agent: SubAgent) -> None:
        marks = _marked({"part": key, "within": list(sub_agent.within)})
        self.send({"type": "reasoning-start" if is_reasoning else "text-start", "id": key, **marks})

    def sub_agent_starts(self, sub_agent: SubAgent) -> None:
        """Its call's part shows that."""

    def sub_agent_ends(self, sub_agent: SubAgent, has_failed: bool) -> None:
        """Its call's result shows that."""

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
        source_id = self._source_ids[key] = f"source-{next(self._source_numbers)}"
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
        for call in self.calls_to_approve():
            self.send({"type": "tool-approval-request", "approvalId": APPROVAL_MARK + call.id, "toolCallId": call.id})
        self.close_step()
        metadata = get.only(self.facts, "model", "usage")
        self.send(get.rest({"type": "finish", "finishReason": _reason(self.facts), "messageMetadata": metadata}))

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        return super().end(error, error_text, was_stopped) + DONE
