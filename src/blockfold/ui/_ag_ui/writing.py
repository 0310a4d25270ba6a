"""The AG-UI protocol."""

from itertools import count

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Facts, Fragment
from blockfold._errors import BlockfoldError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._runs.data import Data
from blockfold._serving.listener import ShownCall
from blockfold.ui._adapter import Adapter, Result
from blockfold.ui._approvals import ApprovalId
from blockfold.ui._asking import Asking
from blockfold.ui._earlier import Earlier
from blockfold.ui._record import DISCARDED
from blockfold.ui._shown_steps import ShownStep
from blockfold.ui._sub_agents import SubAgent

RECORD_MARK = "blockfold:"  # Other servers put their own values in `encryptedValue`.
_VERDICT = {"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}


class AgUi(Adapter):
    """Writes one run. Each part is a message of its own there."""

    def __init__(
        self,
        thread_id: str,
        run_id: str,
        seed: str,
        earlier: Earlier,
        asking: Asking,
        snapshot: list[JSON] | None = None,
    ) -> None:
        """`snapshot` has the client's messages from before this run, if it may have read the run already."""
        super().__init__(seed, earlier, asking)
        self._snapshot = snapshot
        self._run = {"threadId": thread_id, "runId": run_id}
        self._parent_id = ""  # Providers want the calls of one answer in one message, with the text that leads to them.
        self._holder: JSON = {}  # The message or call that the step's record is attached to.
        self._step_facts: JSON = {}
        self._data_numbers = count(1)
        self._results: set[str] = set()  # The ids of their messages.
        self._sub_agent_ids: dict[tuple[str, ...], str] = {}

    def key_of(self, number: object) -> str:
        return f"{self._run['runId']}-{number}"

    def start(self) -> bytes:
        self.send({"type": "RUN_STARTED", **self._run})
        if self._snapshot is not None:
            # The client appends to any message whose id it has. It keeps those that a snapshot names in their old
            # places, so an empty one comes first.
            self._send_snapshot([])
            self._send_snapshot(self._snapshot)
        else:
            for call_id, denial in self.earlier.denials():
                self.show_result(ShownCall(0, call_id, "", False), Result(denial, True, {}))
        return self.take()

    def _send_snapshot(self, messages: list[JSON]) -> None:
        self.send({"type": "MESSAGES_SNAPSHOT", "messages": messages})

    def _clear_reasoning(self, key: str) -> None:
        """A snapshot replaces the client's reasoning only if it holds some itself."""
        snapshot, self._snapshot = self._snapshot, None
        if snapshot is not None and not any(message["role"] == "reasoning" for message in snapshot):
            blank = {"id": key, "role": "reasoning", "content": ""}
            self._send_snapshot([blank | {"id": self.key_of("blank")}])
            self._send_snapshot([*snapshot, blank])

    def step_starts(self) -> None:
        self._parent_id = self.key_of("calls" if self.step.count == 1 else f"calls-{self.step.count}")
        self._holder = {}
        self.send({"type": "STEP_STARTED", "stepName": f"step-{self.step.count}"})

    def answer_ends(self, facts: Facts, record: str, citations: list[JSON]) -> None:
        self.send(*({"type": "CUSTOM", "name": "citation", "value": citation} for citation in citations))
        if self._holder:
            self.send({"type": "REASONING_ENCRYPTED_VALUE", **self._holder, "encryptedValue": RECORD_MARK + record})
        self._step_facts = get.only(facts, "model", "usage", "finish_reason", "complete")

    def step_ends(self) -> None:
        self.send({"type": "STEP_FINISHED", "stepName": f"step-{self.step.count}", "metadata": self._step_facts})

    def take_back_step(self, step: ShownStep) -> None:
        if step is self.step:
            self._step_facts["discarded"] = True
        results = [self.key_of(f"{call_id}-result") for call_id in step.call_ids]
        shown = [key for key in results if key in self._results]
        self._replace_with_notices(list(dict.fromkeys([*step.keys, *shown])), step)

    def take_back_parts(self, keys: list[str]) -> None:
        self._replace_with_notices(keys, self.step)

    def _replace_with_notices(self, keys: list[str], step: ShownStep) -> None:
        """An activity takes the place of any message with its id, and the client never posts one."""
        named = {"activityType": DISCARDED, "content": {"step": f"step-{step.count}"}, "replace": True}
        self.send(*({"type": "ACTIVITY_SNAPSHOT", "messageId": key, **named} for key in keys))

    def sub_agent_starts(self, sub_agent: SubAgent) -> None:
        within = sub_agent.within
        own_id = self._sub_agent_ids[within] = RECORD_MARK + self.next_key()
        parents = {"parentToolCallId": within[-1], "parentSubagentRunId": self._sub_agent_ids.get(within[:-1])}
        self.send(
            {"type": "SUBAGENT_STARTED", "subagentRunId": own_id, "name": sub_agent.name, **get.non_empty(parents)}
        )

    def sub_agent_ends(self, sub_agent: SubAgent, has_failed: bool) -> None:
        named = {"subagentRunId": self._sub_agent_ids[sub_agent.within]}
        failure = {"type": "SUBAGENT_ERROR", "message": "The tool gave no answer."}
        self.send((failure if has_failed else {"type": "SUBAGENT_FINISHED"}) | named)

    def show_nested_part(self, is_reasoning: bool, key: str, sub_agent: SubAgent) -> None:
        self._snapshot = None
        named = {"messageId": key, "subagentRunId": self._sub_agent_ids[sub_agent.within]}
        marked = named | {"metadata": {"blockfold": {"within": list(sub_agent.within)}}}
        if is_reasoning:
            self.send({"type": "REASONING_START", **named})
            self.send({"type": "REASONING_MESSAGE_START", **marked, "role": "reasoning"})
        else:
            self.send({"type": "TEXT_MESSAGE_START", **marked, "role": "assistant"})

    def show_part(self, is_reasoning: bool, key: str) -> None:
        if is_reasoning:
            self._clear_reasoning(key)
            self.send({"type": "REASONING_START", "messageId": key})
            self.send({"type": "REASONING_MESSAGE_START", "messageId": key, "role": "reasoning"})
        else:
            self._parent_id, self._snapshot = key, None
            self.send({"type": "TEXT_MESSAGE_START", "messageId": key, "role": "assistant"})
        if not is_reasoning or not self._holder:  # Some front ends do not post reasoning back.
            self._holder = {"subtype": "message", "entityId": key}

    def show_piece(self, is_reasoning: bool, key: str, piece: str) -> None:
        kind = "REASONING_MESSAGE_CONTENT" if is_reasoning else "TEXT_MESSAGE_CONTENT"
        self.events.append({"type": kind, "messageId": key, "delta": piece})

    def end_part(self, is_reasoning: bool, key: str) -> None:
        kinds = ("REASONING_MESSAGE_END", "REASONING_END") if is_reasoning else ("TEXT_MESSAGE_END",)
        self.send(*({"type": kind, "messageId": key} for kind in kinds))

    def show_call(self, call: ShownCall) -> None:
        self._snapshot = None  # Another would now take this call away.
        named = {"toolCallId": call.id, "toolCallName": call.name, "parentMessageId": self._parent_id}
        self.send({"type": "TOOL_CALL_START", **named})
        self.step.keys.append(self._parent_id)
        self._holder = {"subtype": "tool-call", "entityId": call.id}

    def call_grows(self, call: ShownCall, piece: str) -> None:
        self.events.append({"type": "TOOL_CALL_ARGS", "toolCallId": call.id, "delta": piece})

    def show_arguments(self, call: ShownCall, block: Fragment) -> None:
        self.send({"type": "TOOL_CALL_END", "toolCallId": call.id})
        # A front end runs every call that has no result, so one that must not run gets its error as the result.
        if "error" in block:
            self.show_result(call, Result(block["error"], True, {}))
        elif call.is_stale:
            self.show_result(call, Result("the server corrected these arguments, and the call follows again", True, {}))
            call.id, call.is_stale = f"{call.id}_corrected", False
            self.call_starts(call)
            self.call_grows(call, exact_json.dumps(block["args"]))
            self.show_arguments(call, block)

    def show_result(self, call: ShownCall, result: Result) -> None:
        """The event has no field for failure, but the client posts its metadata back."""
        self._snapshot = None
        content = {"error": result.output} if result.failed else result.output
        marks = result.marks | get.non_empty({"failed": result.failed or None, "server": call.on_server or None})
        named = {"messageId": self.key_of(f"{call.id}-result"), "toolCallId": call.id, "role": "tool"}
        said = {"content": make.arguments(content), "metadata": {"blockfold": marks}}
        self.send({"type": "TOOL_CALL_RESULT", **named, **said})
        self._results.add(named["messageId"])

    def show_file(self, index: int, block: Fragment) -> None:
        self.send({"type": "CUSTOM", "name": "file", "value": get.non_empty(block, ("extras",))})

    def show_data(self, data: Data) -> None:
        if data.transient:  # An activity would stay among the client's messages.
            marks = {} if data.id is None else {"metadata": {"id": data.id}}
            self.send({"type": "CUSTOM", "name": data.name, "value": data.value, **marks})
        else:
            self._send_activity(data)

    def show_answer(self, answer: Data) -> None:
        self.step.keys.append(self._send_activity(answer))

    def end_answer(self, key: str) -> None:
        """The client posts no activity, so a message with no text carries the step's record."""
        self.show_part(False, key)
        self.end_part(False, key)

    def _send_activity(self, data: Data) -> str:
        own_id = next(self._data_numbers) if data.id is None else f"{data.name}-{data.id}"
        key = self.key_of(f"data-{own_id}")
        content = data.value if isinstance(data.value, dict) else {"value": data.value}  # It must be an object.
        self.send({"type": "ACTIVITY_SNAPSHOT", "messageId": key, "activityType": data.name, "content": content})
        return key

    def fail(self, error: BlockfoldError, error_text: str) -> None:
        self.send({"type": "RUN_ERROR", "message": error_text, "code": type(error).__name__})

    def finish(self, is_cut: bool, was_stopped: bool, approvals: list[ApprovalId]) -> None:
        self.close_step()
        outcome: JSON = {}
        if is_cut:
            outcome = {"outcome": {"type": "cancelled"}}
        elif interrupts := list(map(_interrupt, approvals)):
            outcome = {"outcome": {"type": "interrupt", "interrupts": interrupts}}
        result = get.only(self.facts, "model", "usage", "finish_reason") | {"complete": not is_cut}
        self.send({"type": "RUN_FINISHED", **self._run, "result": result, **outcome})


def _interrupt(approval: ApprovalId) -> JSON:
    return {"id": str(approval), "reason": "tool_call", "toolCallId": approval.page_id, "responseSchema": _VERDICT}
