"""What the AI SDK's protocol and AG-UI share: they walk one step after another, and name each part and call once."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import count
from typing import ClassVar, NamedTuple

from blockfold._chunks import ids
from blockfold._chunks.chunk import Chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import AnyAnnotation, Facts, Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of, streamed_text
from blockfold._chunks.own_metadata import own_fields
from blockfold._errors import BlockfoldError
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message, blocks_of, chunk_of, own_of
from blockfold._runs.data import Data
from blockfold._runs.items import Discard, Nested, RunItem, one_level_up
from blockfold._runs.transcript import stored_data
from blockfold._serving.listener import Listener, Part, ShownCall
from blockfold._serving.response import EventProtocol
from blockfold._serving.steps import StepTracker
from blockfold._wire.writing import frame
from blockfold.ui import _files
from blockfold.ui._approvals import ApprovalId
from blockfold.ui._asking import Asking
from blockfold.ui._earlier import Earlier
from blockfold.ui._record import Shown
from blockfold.ui._shown_steps import ShownStep, WaitingCalls
from blockfold.ui._sub_agents import SubAgent, replayed
from blockfold.ui._typed import TypedText


class Result(NamedTuple):
    """A call's result as the page shows it."""

    output: object
    failed: bool
    marks: JSON  # Metadata that the browser posts back, from which the result is rebuilt.


class Adapter(EventProtocol, Listener):
    """Turns a run's items into one UI protocol's events. A subclass spells each event."""

    is_ui = True
    nests_text_as_reasoning: ClassVar[bool] = False

    def __init__(self, seed: str, earlier: Earlier, asking: Asking) -> None:
        """`seed` is the same for each reader of one response, and another for each response."""
        self.events: list[JSON] = []
        self.shown = Shown()
        self.earlier = earlier
        self.step = ShownStep(0)
        self._seed = seed
        self._asking = asking
        self._steps: list[ShownStep] = []
        self._tracker = StepTracker(self)
        self._last_facts: Facts = {"complete": False}  # Of the last answer that has ended.
        self._by_number: dict[int, ShownStep] = {}
        self._is_step_open = False
        self._is_empty = True
        self._part_numbers = count(1)
        self._parts: dict[Part, tuple[str, int]] = {}  # Each open part's key, and the block that it showed last.
        self._typed: dict[Part, TypedText] = {}
        self._used_ids = ids.UniqueIds()
        self._waiting = WaitingCalls()
        self._answered_earlier: set[str | None] = set()  # The calls of the history to which the run has given results.
        self._result_numbers = count()
        self._sub_agents: dict[str | None, SubAgent] = {}  # By the id that their results will have.

    @property
    def facts(self) -> Facts:
        """The last answer's model and ending, with the usage of all steps and sub-agents."""
        facts = self._last_facts.copy()
        if self._tracker.usage:
            facts["usage"] = self._tracker.usage
        return facts

    @property
    def open_answer(self) -> Fold | None:
        """The sum of the step's chunks, while more may come."""
        return self._tracker.walker.fold if self._tracker.walker else None

    def send(self, *events: JSON) -> None:
        self.events += events

    def take(self) -> bytes:
        data = b"".join(map(frame, self.events))
        self.events.clear()
        return data

    def write(self, item: RunItem, cursor: int) -> bytes:
        self.add(item)
        return self.take()

    def add(self, item: RunItem) -> None:
        self._is_empty = False
        if isinstance(item, Chunk):
            self._add_chunk(item, item)
        elif isinstance(item, Data):
            self.show_data(item)
        elif isinstance(item, Nested):
            self._sub_agent(item.within[0]).add(one_level_up(item))
        elif isinstance(item, Discard):
            self._discard(self._by_number.get(self._tracker.numbers.named_by(item), self.step))
        else:
            self._add_message(item)

    def replay(self, turn: Sequence[Message]) -> None:
        """Show the stored start of the turn. The run that follows numbers its own steps from 0."""
        for message in turn:
            self.add(message)
        self._tracker.restart_numbers()
        self._by_number = {}

    def _add_message(self, message: Message) -> None:
        before, after = stored_data(message, is_before=True), stored_data(message, is_before=False)
        for data in before:
            self.show_data(data)
        if message.role == "tool":
            for earlier in replayed(message):
                self.add(earlier)
            self._end_sub_agent(message.tool_call_id, message.is_error)
            self._add_result(message)
        elif message.role == "assistant" and (message.content_blocks or message.usage or not (before or after)):
            self._add_chunk(chunk_of(message), message)
            self.step.approved = set(own_of(message).get("approved", ()))
            self._settle()
        for data in after:
            self.show_data(data)

    def _add_chunk(self, chunk: Chunk, item: Chunk | Message) -> None:
        if self._tracker.numbers.begins_step(item):
            self.close_step()
            self._tracker.begin_answer()
            self.shown, self._is_step_open = Shown(), True
            self.step = self._by_number[self._tracker.numbers.last] = ShownStep(len(self._steps) + 1)
            self.step.call_ids = self.shown.call_ids
            self._steps.append(self.step)
            self.step_starts()
        if self._tracker.walker:
            self._tracker.walker.add(chunk)
            if chunk.complete:
                self._settle()

    def _settle(self) -> None:
        """End the current step's answer, if one is open. Its results may still follow."""
        fold = self._tracker.end_answer()
        if fold is None:
            return
        self._last_facts = fold.facts.copy()
        self.step.answer_id = fold.facts.get("id")
        self.answer_ends(fold.facts, self.shown.record(fold), self.shown.citations(fold))

    def close_step(self) -> None:
        self._settle()
        if self._is_step_open:
            self._is_step_open = False
            self.step_ends()

    def _discard(self, step: ShownStep) -> None:
        if step is self.step:
            self._settle()
            self._last_facts["complete"] = False  # Unless another step follows, the turn has no answer.
        step.is_discarded = True
        for call in step.calls:
            if self._waiting.remove(call):
                self.show_result(call, Result("The step was taken back.", True, {}))
        self.take_back_step(step)

    def _sub_agent(self, call_id: str) -> SubAgent:
        if call_id not in self._sub_agents:
            waiting = self._waiting.with_id(call_id)
            page_id, name = (waiting[-1].id, waiting[-1].name) if waiting else (call_id, "tool")
            self._sub_agents[call_id] = SubAgent(self, (page_id,), name)
        return self._sub_agents[call_id]

    def _end_sub_agent(self, call_id: str | None, has_failed: bool) -> None:
        if sub_agent := self._sub_agents.pop(call_id, None):
            self._tracker.add_usage(sub_agent.end(has_failed))
            self.step.keys += sub_agent.keys

    def _add_result(self, message: Message) -> None:
        call_id = message.tool_call_id
        waiting = self._waiting.with_id(call_id)
        if waiting is not None and not waiting:  # The page shows an end for this call already.
            return
        if waiting is None:
            self._answered_earlier.add(call_id)
        # A call that this page has not shown is of an earlier response, such as one that the user has approved.
        call = self._waiting.take_answered(call_id) if waiting else ShownCall(0, call_id or "", "", False)
        blocks = [_files.as_inbound(block) for block in blocks_of(message)]
        marks: JSON = {"order": next(self._result_numbers)}
        if [block["type"] for block in blocks] in ([], ["text"]):
            self.show_result(call, Result("".join(map(streamed_text, blocks)), message.is_error, marks))
        elif message.is_error:
            self.show_result(call, Result(message.text, True, marks | {"blocks": True, "content": blocks}))
        else:
            self.show_result(call, Result(blocks, False, marks | {"blocks": True}))

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        self.close(error, error_text, was_stopped)
        return self.take()

    def close(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> None:
        for call_id in list(self._sub_agents):
            self._end_sub_agent(call_id, has_failed=True)
        self._settle()
        if error:
            self.fail(error, error_text)
            return
        lacks_answer = self._is_empty or (bool(self._steps) and not self._last_facts["complete"])
        may_ask = not was_stopped and (not lacks_answer or self.step.is_discarded or self._is_empty)
        approvals: list[ApprovalId] = []
        if may_ask:
            approvals = self._asking.approvals(self.earlier, self._steps, self._waiting, self._answered_earlier)
        self.finish(was_stopped or (lacks_answer and not approvals), was_stopped, approvals)

    # What the walker tells

    def next_key(self) -> str:
        return self.key_of(next(self._part_numbers))

    def new_key(self) -> str:
        key = self.next_key()
        self.shown.texts[key] = []
        self.step.keys.append(key)
        return key

    def part_starts(self, part: Part) -> None:
        key = self.new_key()
        if part.kind == "text" and (answer := self.open_answer) and own_fields(answer.metadata).get("typed"):
            self._typed[part] = TypedText(key)
            return
        self._parts[part] = key, -1
        self.show_part(part.kind == "reasoning", key)

    def part_grows(self, part: Part, piece: str) -> None:
        if self._typed and part in self._typed:
            self._show_answer(self._typed[part].add(part.index, piece))
            return
        key, index = self._parts[part]
        if index != part.index:
            self._parts[part] = key, part.index
            self.shown.block_begins(key, part.index, part.length)
        self.shown.texts[key].append(piece)
        self.show_piece(part.kind == "reasoning", key, piece)

    def part_ends(self, part: Part) -> None:
        if typed := self._typed.pop(part, None):
            self._end_typed(typed)
            return
        key, _ = self._parts.pop(part)
        self.end_part(part.kind == "reasoning", key)

    def _show_answer(self, answer: Data | None) -> None:
        if answer:
            self.show_answer(answer)

    def _end_typed(self, typed: TypedText) -> None:
        self._show_answer(typed.end())
        if typed.is_json:
            self.end_answer(typed.key)
            return
        for index, position in typed.block_starts.items():
            self.shown.block_begins(typed.key, index, position)
        self.shown.texts[typed.key].append(str(typed.text))
        self.show_part(False, typed.key)
        self.show_piece(False, typed.key, str(typed.text))
        self.end_part(False, typed.key)

    def call_starts(self, call: ShownCall) -> None:
        if self._may_repeat(call):  # AG-UI finds a call by its id in the whole thread.
            call.id = ids.with_suffix(call.id, self._seed)
        call.id = self._used_ids.claim(call.id)
        self.shown.call_ids.append(call.id)
        self.shown.keys[call.index] = call.id
        self.show_call(call)

    def _may_repeat(self, call: ShownCall) -> bool:
        """Whether the page may hold another call with this id. Without the history, only the id itself can tell."""
        facts = answer.facts if (answer := self.open_answer) else {}
        if call.id in self.earlier.call_ids:
            return True
        if ids.without_suffix(call.id) != call.id:  # A stored call that has the page's id already.
            return False
        if ids.is_derived(call.id):
            return "id" not in facts  # An equal call in another turn has it too.
        is_the_applications = call.id.isdecimal() and "dialect" not in facts  # Such as its database's key.
        return not self.earlier.is_known and ids.is_counted(call.id) and not is_the_applications

    def call_ends(self, call: ShownCall, block: Fragment) -> None:
        self._waiting.add(call, block, self.step)
        self.show_arguments(call, block)

    def call_is_withdrawn(self, call: ShownCall, reason: str) -> None:
        self._waiting.remove(call)
        self.step.calls.pop(call, None)
        self.show_result(call, Result(reason, True, {}))

    def annotation(self, index: int, annotation: AnyAnnotation) -> None:
        """`answer_ends` gets each citation again, with its final place."""

    def whole_block(self, index: int, block: Fragment) -> None:
        if block["type"] in MEDIA_TYPES:
            self.show_file(index, block)
        elif block["type"] == "server_tool_result" and (waiting := self._waiting.with_id(block.get("tool_call_id"))):
            failed = block.get("status") == "error"
            output = (block.get("output") or extras_of(block).get("error")) if failed else block.get("output")
            self._waiting.remove(call := waiting[0])
            self.show_result(call, Result(output, failed, {}))

    # What each protocol spells in its own way

    @abstractmethod
    def key_of(self, number: int) -> str: ...

    @abstractmethod
    def step_starts(self) -> None: ...

    @abstractmethod
    def answer_ends(self, facts: Facts, record: str, citations: list[JSON]) -> None: ...

    @abstractmethod
    def step_ends(self) -> None: ...

    @abstractmethod
    def show_part(self, is_reasoning: bool, key: str) -> None: ...

    @abstractmethod
    def show_piece(self, is_reasoning: bool, key: str, piece: str) -> None: ...

    @abstractmethod
    def end_part(self, is_reasoning: bool, key: str) -> None: ...

    @abstractmethod
    def show_call(self, call: ShownCall) -> None: ...

    @abstractmethod
    def show_arguments(self, call: ShownCall, block: Fragment) -> None: ...

    @abstractmethod
    def show_result(self, call: ShownCall, result: Result) -> None: ...

    @abstractmethod
    def show_file(self, index: int, block: Fragment) -> None: ...

    @abstractmethod
    def show_data(self, data: Data) -> None: ...

    @abstractmethod
    def show_nested_part(self, is_reasoning: bool, key: str, sub_agent: SubAgent) -> None: ...

    @abstractmethod
    def sub_agent_starts(self, sub_agent: SubAgent) -> None: ...

    @abstractmethod
    def sub_agent_ends(self, sub_agent: SubAgent, has_failed: bool) -> None: ...

    @abstractmethod
    def take_back_step(self, step: ShownStep) -> None: ...

    @abstractmethod
    def take_back_parts(self, keys: list[str]) -> None:
        """Take back the parts that a sub-agent's discarded step has shown."""

    @abstractmethod
    def show_answer(self, answer: Data) -> None:
        """Show a typed answer's value so far."""

    def end_answer(self, key: str) -> None:
        """A typed answer has had its last value."""

    @abstractmethod
    def fail(self, error: BlockfoldError, error_text: str) -> None: ...

    @abstractmethod
    def finish(self, is_cut: bool, was_stopped: bool, approvals: list[ApprovalId]) -> None: ...
