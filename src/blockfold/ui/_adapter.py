"""What the AI SDK's protocol and AG-UI share: they walk one step after another, and name each part and call once."""

from abc import abstractmethod
from binascii import crc32
from collections.abc import Callable
from itertools import count
from os import urandom
from typing import NamedTuple, cast

from blockfold._chunks.fragment_types import Facts, Fragment, Note
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of, streamed_text
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import ids
from blockfold._dialects._common.listener import Call, Listener, Part
from blockfold._dialects._common.usage import summed
from blockfold._messages.chunk import Chunk, chunk_of
from blockfold._messages.data import Data
from blockfold._messages.errors import BlockfoldError
from blockfold._messages.message import Message, blocks_of
from blockfold._messages.run_items import Discard, Nested, RunItem, one_level_up
from blockfold._streams.response import EventProtocol
from blockfold._wire.writing import frame
from blockfold._writing.walker import Walker
from blockfold.blocks import ToolCall, UsageMetadata
from blockfold.ui import _files
from blockfold.ui._earlier import Earlier
from blockfold.ui._record import Shown
from blockfold.ui._sub_agents import SubAgent, replayed


class Result(NamedTuple):
    """A call's result as the page shows it."""

    output: object
    failed: bool
    marks: JSON  # What the way back needs to know of it.


class Adapter(EventProtocol, Listener):
    """Turns a run's items into one UI protocol's events. A subclass spells each event."""

    is_ui = True

    def __init__(self, run_id: str | None, earlier: Earlier, needs_approval: Callable[[ToolCall], bool] | None) -> None:
        self.events: list[JSON] = []
        self.facts: Facts = {"complete": False}  # Of the last step, with the usage of all.
        self.step_count = 0
        self.shown = Shown()
        self.earlier = earlier
        # The same for each reader of one response, and another for the next response to the same message.
        seed = run_id.encode(errors="replace") if run_id else urandom(4)
        self._unique = f"{crc32(seed, len(earlier.messages)):08x}"
        self.step_has_calls = False
        self._walker: Walker | None = None
        self._step: int | None = None
        self._is_step_open = False
        self._is_empty = True
        self._part_numbers = count(1)
        self._parts: dict[Part, tuple[str, int]] = {}  # Each open part's key, and the block that it showed last.
        self._used_ids = ids.UniqueIds()
        self._waiting: dict[str | None, list[Call]] = {}  # Calls with no result, by the id that it will have.
        self._step_of: dict[Call, int] = {}
        self._result_numbers = count()
        self._needs_approval = needs_approval
        self._blocks: dict[Call, Fragment] = {}  # Of the finished calls.
        self._sub_agents: dict[str | None, SubAgent] = {}  # By the id that their results will have.
        self._nested_keys: list[str] = []  # Of the parts that they have shown in this step.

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
            self._add_chunk(item, item.step)
        elif isinstance(item, Data):
            self.show_data(item)
        elif isinstance(item, Nested):
            self._sub_agent(item.within[0]).add(one_level_up(item))
        elif isinstance(item, Discard):
            self._discard_step()
        elif item.role == "tool":
            for earlier in replayed(item):
                self.add(earlier)
            self._end_sub_agent(item.tool_call_id, item.is_error)
            self._add_result(item)
        elif item.role == "assistant":
            self._add_chunk(chunk_of(item), None)
            self._settle()

    def _add_chunk(self, chunk: Chunk, step: int | None) -> None:
        if step is None or step != self._step:
            self.close_step()
            self._walker, self._step, self.shown = Walker(self), step, Shown()
            self._is_step_open, self.step_has_calls = True, False
            self.step_count += 1
            self._nested_keys = []
            self.step_starts()
        if self._walker:
            self._walker.add(chunk)
            if chunk.complete:
                self._settle()

    def _settle(self) -> None:
        """The step's answer is over. Its results may still follow."""
        if self._walker is None:
            return
        self._walker.end()
        fold, self._walker = self._walker.fold, None
        earlier, self.facts = self.facts.get("usage"), fold.facts.copy()
        self._add_usage(earlier)
        self.answer_ends(fold.facts, *self.shown.summary(fold))

    def close_step(self) -> None:
        self._settle()
        if self._is_step_open:
            self._is_step_open = False
            self.step_ends()

    def _discard_step(self) -> None:
        self._settle()
        for waiting in self._waiting.values():
            for call in [call for call in waiting if self._step_of[call] == self.step_count]:
                waiting.remove(call)
                self.show_result(call, Result("The step was taken back.", True, {}))
        self.facts["complete"] = False  # Unless another step follows, the turn has no answer.
        self.take_back([*self.shown.texts, *self._nested_keys], self.shown.call_ids)

    def _sub_agent(self, call_id: str) -> SubAgent:
        if call_id not in self._sub_agents:
            waiting = self._waiting.get(call_id)
            page_id, name = (waiting[-1].id, waiting[-1].name) if waiting else (self.earlier.page_id(call_id), "tool")
            self._sub_agents[call_id] = SubAgent(self, (page_id,), name)
        return self._sub_agents[call_id]

    def _end_sub_agent(self, call_id: str | None, has_failed: bool) -> None:
        if sub_agent := self._sub_agents.pop(call_id, None):
            self._add_usage(sub_agent.end(has_failed))
            self._nested_keys += sub_agent.keys

    def _add_usage(self, more: UsageMetadata | None) -> None:
        if usage := summed(self.facts.get("usage"), more):
            self.facts["usage"] = usage

    def _add_result(self, message: Message) -> None:
        waiting = self._waiting.get(message.tool_call_id)
        if waiting == []:  # The page shows an end for this call already.
            return
        # A call that this page has not shown is of an earlier response, such as one that the user has approved.
        call = self._latest(waiting) if waiting else Call(0, self.earlier.page_id(message.tool_call_id), "", False)
        blocks = [_files.as_inbound(block) for block in blocks_of(message)]
        marks: JSON = {"order": next(self._result_numbers)}
        if [block["type"] for block in blocks] in ([], ["text"]):
            self.show_result(call, Result("".join(map(streamed_text, blocks)), message.is_error, marks))
        elif message.is_error:
            self.show_result(call, Result(message.text, True, marks | {"blocks": True, "content": blocks}))
        else:
            self.show_result(call, Result(blocks, False, marks | {"blocks": True}))

    def _latest(self, waiting: list[Call]) -> Call:
        """Take the first of the last step's. An earlier step with this id may have failed and been tried again."""
        last_step = self._step_of[waiting[-1]]
        return waiting.pop(next(at for at, call in enumerate(waiting) if self._step_of[call] == last_step))

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        self.close(error, error_text, was_stopped)
        return self.take()

    def close(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> None:
        for call_id in list(self._sub_agents):
            self._end_sub_agent(call_id, has_failed=True)
        self._settle()
        is_cut = was_stopped or self._is_empty or (self.step_count > 0 and not self.facts["complete"])
        if error:
            self.fail(error, error_text)
        else:
            self.finish(is_cut, was_stopped)

    def calls_to_approve(self) -> list[Call]:
        """Only the last step's open calls can still be answered."""
        needs_approval = self._needs_approval
        open_calls = (call for calls in self._waiting.values() for call in calls if not call.on_server)
        last = [call for call in open_calls if self._step_of[call] == self.step_count]
        return [call for call in last if needs_approval and needs_approval(cast(ToolCall, self._blocks[call]))]

    # What the walker tells

    def next_key(self) -> str:
        return self.key_of(next(self._part_numbers))

    def new_key(self) -> str:
        key = self.next_key()
        self.shown.texts[key] = []
        return key

    def part_starts(self, part: Part) -> None:
        key = self.new_key()
        self._parts[part] = key, -1
        self.show_part(part.kind == "reasoning", key)

    def part_grows(self, part: Part, piece: str) -> None:
        key, index = self._parts[part]
        if index != part.index:
            self._parts[part] = key, part.index
            self.shown.block_begins(key, part.index, part.length)
        self.shown.texts[key].append(piece)
        self.show_piece(part.kind == "reasoning", key, piece)

    def part_ends(self, part: Part) -> None:
        key, _ = self._parts.pop(part)
        self.end_part(part.kind == "reasoning", key)

    def call_starts(self, call: Call) -> None:
        has_response_id = self._walker is not None and "id" in self._walker.fold.facts
        may_repeat = ids.is_derived(call.id) and not has_response_id  # An equal call in another turn has it too.
        if may_repeat or call.id in self.earlier.call_ids:  # AG-UI finds a call by its id in the whole thread.
            call.id = f"{call.id}_{self._unique}"
        call.id = self._used_ids.claim(call.id)
        self.step_has_calls = True
        self.shown.call_ids.append(call.id)
        self.shown.keys[call.index] = call.id
        self.show_call(call)

    def call_ends(self, call: Call, block: Fragment) -> None:
        waiting = self._waiting.setdefault(block.get("id"), [])  # Its result knows it by its final id.
        if "error" not in block:
            waiting.append(call)
            self._step_of[call], self._blocks[call] = self.step_count, block
        self.show_arguments(call, block)

    def call_is_withdrawn(self, call: Call, reason: str) -> None:
        for waiting in self._waiting.values():
            if call in waiting:
                waiting.remove(call)
        self.show_result(call, Result(reason, True, {}))

    def annotation(self, index: int, annotation: Note) -> None:
        """A citation's place is known only when the step has ended."""

    def whole_block(self, index: int, block: Fragment) -> None:
        if block["type"] in MEDIA_TYPES:
            self.show_file(index, block)
        elif block["type"] == "server_tool_result" and (waiting := self._waiting.get(block.get("tool_call_id"))):
            failed = block.get("status") == "error"
            output = (block.get("output") or extras_of(block).get("error")) if failed else block.get("output")
            self.show_result(waiting.pop(0), Result(output, failed, {}))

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
    def show_call(self, call: Call) -> None: ...

    @abstractmethod
    def show_arguments(self, call: Call, block: Fragment) -> None: ...

    @abstractmethod
    def show_result(self, call: Call, result: Result) -> None: ...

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
    def take_back(self, keys: list[str], call_ids: list[str] | None) -> None:
        """These parts and calls are those of a discarded step. A sub-agent's step has None for its calls."""

    @abstractmethod
    def fail(self, error: BlockfoldError, error_text: str) -> None: ...

    @abstractmethod
    def finish(self, is_cut: bool, was_stopped: bool) -> None: ...
