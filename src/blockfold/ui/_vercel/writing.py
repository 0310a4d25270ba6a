"""The Vercel AI SDK's UI message stream."""

from collections.abc import Sequence
from itertools import count
from typing import ClassVar, NamedTuple, cast

from blockfold._chunks import make
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import AnyAnnotation, Facts, Fragment
from blockfold._errors import BlockfoldError
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold._json.urls import is_web_url
from blockfold._messages.message import Message
from blockfold._runs.broadcast import Audience
from blockfold._runs.data import Data
from blockfold._runs.items import RunItem
from blockfold._serving.listener import ShownCall
from blockfold._wire.writing import DONE
from blockfold.blocks import ToolCall
from blockfold.ui import _files
from blockfold.ui._adapter import Adapter, Result
from blockfold.ui._approvals import ApprovalId
from blockfold.ui._asking import Asking
from blockfold.ui._earlier import Earlier, digest, open_calls, undecided_calls
from blockfold.ui._record import DISCARDED
from blockfold.ui._shown_steps import ShownStep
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

# The client replaces a list, so each new citation sends all of its step's again. Past this many, only when they double.
_MOST_PROMPT_CITATIONS = 32


class _Citing:
    """How far the page is behind with the places of one step's citations."""

    def __init__(self) -> None:
        self.count = 0
        self.sent = 0
        self.block = 0  # Of the latest citation.
        self.has_offsets = False  # Without them it covers its whole block, whose end has to be waited for.

    def is_due(self, answer: Fold) -> bool:
        if self.count > _MOST_PROMPT_CITATIONS and self.count < 2 * self.sent:
            return False
        return self.has_offsets or answer.drafts[self.block].finished


def _about(call: ShownCall) -> JSON:
    return {"toolCallId": call.id, **({"providerExecuted": True} if call.on_server else {})}


def _marked(marks: JSON) -> JSON:
    return {"providerMetadata": {"blockfold": marks}} if marks else {}


def _reason(facts: Facts) -> str:
    return _REASONS.get(facts.get("finish_reason", ""), "other")


def _data_event(data: Data) -> JSON:
    optional = get.non_empty({"id": data.id, "transient": data.transient or None})
    return {"type": f"data-{data.name}", **optional, "data": data.value}


class Opening(NamedTuple):
    """What a response tells the page before its run's first item."""

    message_id: str | None = None
    turn: Sequence[Message] = ()  # The stored start of the turn, for a page that builds the message anew.
    calls: Sequence[ToolCall] = ()  # The least of it without which the results that follow would fail there.
    denied: Sequence[str] = ()


def opening_for(earlier: Earlier, message_id: str | None, audience: Audience) -> tuple[Opening, Earlier]:
    """The opening, and what the page then holds from before it.

    After an approval, the page that has posted goes on with its last message. One that resumes starts that message
    from nothing. A broadcast's first response is to the post. Which one a Redis reader is, nothing tells.
    """
    turn = earlier.unfinished_turn()
    denied = [call_id for call_id, _ in earlier.denials()]
    if not turn:
        return Opening(message_id or earlier.answer_id()), earlier
    if audience.has_been_served:
        before = Earlier(earlier.messages[: -len(turn)])
        return Opening(message_id or earlier.answer_id(), turn, denied=denied), before
    if audience.name is None:  # Given a new id, useChat would keep its last message twice.
        return Opening(denied=denied), earlier
    answer, still_open = open_calls(turn)
    undecided = {call["id"] for call in undecided_calls(turn)}
    decided = {*denied, *(call["id"] for call in still_open if call["id"] not in undecided)}
    calls = [call for call in answer.tool_calls if call["id"] in decided] if answer else []
    return Opening(calls=calls, denied=denied), earlier


class Vercel(Adapter):
    """Writes one assistant message, with a part for each stretch of text and each call."""

    headers: ClassVar[dict[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    # A page that knows nothing of sub-agents must not show their text as the answer.
    nests_text_as_reasoning = True

    def __init__(
        self, seed: str, earlier: Earlier, asking: Asking, opening: Opening | None = None, can_reset_step: bool = False
    ) -> None:
        super().__init__(seed, earlier, asking)
        self._opening = opening or Opening()
        self._can_reset_step = can_reset_step  # Version 6 fails on that event.
        # After a tool that ran in the browser, a second response adds to the same message. Its keys must differ.
        self._prefix = digest(seed)[:8]
        self._source_ids: dict[str, str] = {}
        self._source_numbers = count(1)
        self._citing = _Citing()
        self._step_data: dict[object, JSON] = {}  # The application's data since the step began.

    def key_of(self, number: int) -> str:
        return f"{self._prefix}-{number}"

    def start(self) -> bytes:
        opening = self._opening
        self.send(get.non_empty({"type": "start", "messageId": opening.message_id}))
        self.replay(opening.turn)
        for call in opening.calls:
            self.send(
                {
                    "type": "tool-input-available",
                    "toolCallId": call["id"],
                    "toolName": call["name"],
                    "input": call["args"],
                }
            )
        self.send(*({"type": "tool-output-denied", "toolCallId": call_id} for call_id in opening.denied))
        return self.take()

    def write(self, item: RunItem, cursor: int) -> bytes:
        self.add(item)
        citing = self._citing
        if citing.count > citing.sent and (answer := self.open_answer) and citing.is_due(answer):
            citing.sent = citing.count
            self._describe(self.step, {"citations": self._with_sources(self.shown.citations(answer))})
        return self.take()

    def step_starts(self) -> None:
        self._step_data, self._citing = {}, _Citing()
        self.send({"type": "start-step"})

    def answer_ends(self, facts: Facts, record: str, citations: list[JSON]) -> None:
        about = get.only(facts, "model", "usage") | {"finishReason": _reason(facts), "record": record}
        if citations:
            about["citations"] = self._with_sources(citations)
        self._describe(self.step, about)

    def _with_sources(self, citations: list[JSON]) -> list[JSON]:
        return [citation | {"sourceId": self._source_id(citation)} for citation in citations]

    def _key_of_step(self, step: ShownStep) -> str:
        return f"{self._prefix}-step-{step.count}"

    def _describe(self, step: ShownStep, about: JSON) -> None:
        """The client merges objects deeply, and would replace a list."""
        self.send({"type": "message-metadata", "messageMetadata": {"steps": {self._key_of_step(step): about}}})

    def take_back_step(self, step: ShownStep) -> None:
        self._describe(step, {"discarded": True})
        if self._can_reset_step and step is self.step:
            self.send({"type": "reset-step"}, *self._step_data.values())  # That data belongs to the turn.
            self._source_ids.clear()  # The page may have lost them, so they are shown again when they are cited.
        else:
            self.show_data(Data(DISCARDED, {"step": self._key_of_step(step), "parts": step.keys + step.call_ids}))

    def take_back_parts(self, keys: list[str]) -> None:
        self.show_data(Data(DISCARDED, {"parts": keys}))

    def show_nested_part(self, is_reasoning: bool, key: str, sub_agent: SubAgent) -> None:
        marks = {"part": key, "within": list(sub_agent.within), "kind": "reasoning" if is_reasoning else "text"}
        self.send({"type": "reasoning-start", "id": key, **_marked(marks)})

    def sub_agent_starts(self, sub_agent: SubAgent) -> None:
        """Send nothing: the part for a sub-agent's call already shows that the sub-agent has started."""

    def sub_agent_ends(self, sub_agent: SubAgent, has_failed: bool) -> None:
        """Send nothing: the result of a sub-agent's call shows that the sub-agent has ended."""

    def step_ends(self) -> None:
        self.send({"type": "finish-step"})

    def show_part(self, is_reasoning: bool, key: str) -> None:
        self.send({"type": "reasoning-start" if is_reasoning else "text-start", "id": key, **_marked({"part": key})})

    def show_piece(self, is_reasoning: bool, key: str, piece: str) -> None:
        self.events.append({"type": "reasoning-delta" if is_reasoning else "text-delta", "id": key, "delta": piece})

    def end_part(self, is_reasoning: bool, key: str) -> None:
        self.send({"type": "reasoning-end" if is_reasoning else "text-end", "id": key})

    def show_call(self, call: ShownCall) -> None:
        self.send({"type": "tool-input-start", **_about(call), "toolName": call.name})

    def call_grows(self, call: ShownCall, piece: str) -> None:
        self.events.append({"type": "tool-input-delta", "toolCallId": call.id, "inputTextDelta": piece})

    def show_arguments(self, call: ShownCall, block: Fragment) -> None:
        event = {"type": "tool-input-available", **_about(call), "toolName": call.name, "input": block["args"]}
        self.send(event | {"type": "tool-input-error", "errorText": block["error"]} if "error" in block else event)

    def show_result(self, call: ShownCall, result: Result) -> None:
        about = _about(call) | _marked(result.marks)
        if result.failed:
            text = make.arguments(result.output) or ("" if result.marks else "the tool failed")
            self.send({"type": "tool-output-error", **about, "errorText": text})
        else:
            self.send({"type": "tool-output-available", **about, "output": result.output})

    def annotation(self, index: int, annotation: AnyAnnotation) -> None:
        if annotation.get("type") == "citation":
            self._source_id(cast(JSON, annotation))
            self._citing.count += 1
            self._citing.block, self._citing.has_offsets = index, "end_index" in annotation

    def _source_id(self, citation: JSON) -> str:
        """The id of a citation's source. A source that the page lacks is sent first."""
        url, title = citation.get("url", ""), citation.get("title")
        if (key := url or title or "Source") in self._source_ids:
            return self._source_ids[key]
        source_id = self._source_ids[key] = f"source-{next(self._source_numbers)}"
        if is_web_url(url):  # Front ends put it straight into a link.
            self.send(get.non_empty({"type": "source-url", "sourceId": source_id, "url": url, "title": title}))
        else:
            named = {"sourceId": source_id, "mediaType": "text/plain", "title": title or key}
            self.send({"type": "source-document", **named})
        return source_id

    def show_file(self, index: int, block: Fragment) -> None:
        if url := _files.url_of(block):
            key = self.shown.keys[index] = self.new_key()
            self.send({"type": "file", "mediaType": _files.mime_type_of(block), "url": url, **_marked({"part": key})})

    def show_data(self, data: Data) -> None:
        event = _data_event(data)
        if not data.transient:
            self._step_data[len(self._step_data) if data.id is None else (data.name, data.id)] = event
        self.send(event)

    def show_answer(self, answer: Data) -> None:
        self.send(_data_event(answer))

    def fail(self, error: BlockfoldError, error_text: str) -> None:
        self.send({"type": "error", "errorText": error_text})

    def _keep_from_posting_again(self) -> None:
        """useChat posts by itself when every call of the last step has a result, even after `abort`.

        So an empty step follows. The client stores it only with the next event that changes the message.
        """
        self.close_step()
        self.send({"type": "start-step"}, {"type": "message-metadata", "messageMetadata": {"steps": {}}})

    def finish(self, is_cut: bool, was_stopped: bool, approvals: list[ApprovalId]) -> None:
        if is_cut:
            if self.step.call_ids or (was_stopped and not self.step.count):
                self._keep_from_posting_again()
            self.send({"type": "abort"})
            return
        for approval in approvals if self.step.count else ():  # The page still asks about an earlier response's.
            self.send({"type": "tool-approval-request", "approvalId": str(approval), "toolCallId": approval.page_id})
        self.close_step()
        metadata = get.only(self.facts, "model", "usage")
        self.send(get.non_empty({"type": "finish", "finishReason": _reason(self.facts), "messageMetadata": metadata}))

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        return super().end(error, error_text, was_stopped) + DONE
