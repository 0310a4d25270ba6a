"""What a tool that is a stream or a run shows on the page: its text and its reasoning, under its call."""

from typing import ClassVar, Protocol

from blockfold._chunks.chunk import Chunk
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._messages.message import Message, chunk_of
from blockfold._runs.data import Data
from blockfold._runs.items import Discard, Nested, RunItem, one_level_up, under
from blockfold._runs.transcript import nested_messages, stored_data
from blockfold._serving.listener import Listener, Part, ShownCall
from blockfold._serving.steps import StepTracker
from blockfold.blocks import UsageMetadata


class SubAgentDisplay(Protocol):
    """What an adapter does for a sub-agent."""

    nests_text_as_reasoning: ClassVar[bool]

    def next_key(self) -> str: ...

    def sub_agent_starts(self, sub_agent: "SubAgent") -> None: ...

    def sub_agent_ends(self, sub_agent: "SubAgent", has_failed: bool) -> None: ...

    def show_nested_part(self, is_reasoning: bool, key: str, sub_agent: "SubAgent") -> None: ...

    def show_piece(self, is_reasoning: bool, key: str, piece: str) -> None: ...

    def end_part(self, is_reasoning: bool, key: str) -> None: ...

    def show_data(self, data: Data) -> None: ...

    def take_back_parts(self, keys: list[str]) -> None: ...


class SubAgent(Listener):
    """Shows a tool that is itself a stream or a run.

    The tool's own calls are not shown, since a page would take them for its own to answer.
    """

    is_ui = True

    def __init__(self, adapter: SubAgentDisplay, within: tuple[str, ...], name: str) -> None:
        self.within = within  # The ids of its calls, of which the first is the page's.
        self.name = name
        self._adapter = adapter
        self._steps = StepTracker(self)
        self._keys_by_step: dict[int, list[str]] = {}
        self._parts: dict[Part, str] = {}
        self._call_names: dict[str | None, str] = {}
        self._tools: dict[str | None, SubAgent] = {}
        adapter.sub_agent_starts(self)

    def add(self, item: RunItem) -> None:
        if isinstance(item, Chunk):
            self._add_chunk(item, item)
        elif isinstance(item, Nested):
            self._tool(item.within[0]).add(one_level_up(item))
        elif isinstance(item, Data):
            self._adapter.show_data(item)
        elif isinstance(item, Discard):
            number = self._steps.numbers.named_by(item)
            if number == self._steps.numbers.last:
                self._steps.end_answer()
            self._adapter.take_back_parts(self._keys_by_step.pop(number, []))
        else:
            self._add_message(item)

    def _add_message(self, message: Message) -> None:
        for data in stored_data(message, is_before=True):
            self._adapter.show_data(data)
        if message.role == "assistant":
            self._add_chunk(chunk_of(message), message)
        elif message.role == "tool":
            for earlier in replayed(message):
                self.add(earlier)
            self._end_tool(message.tool_call_id, message.is_error)
        for data in stored_data(message, is_before=False):
            self._adapter.show_data(data)

    @property
    def keys(self) -> list[str]:
        """The keys of all the parts that this sub-agent and its own tools have shown."""
        return [key for keys in self._keys_by_step.values() for key in keys]

    def _keys_of_step(self) -> list[str]:
        return self._keys_by_step.setdefault(self._steps.numbers.last, [])

    def _add_chunk(self, chunk: Chunk, item: Chunk | Message) -> None:
        if self._steps.numbers.begins_step(item):
            self._steps.end_answer()
            self._steps.begin_answer()
        if self._steps.walker:
            self._steps.walker.add(chunk)

    def _tool(self, call_id: str) -> "SubAgent":
        if call_id not in self._tools:
            name = self._call_names.get(call_id, "tool")
            self._tools[call_id] = SubAgent(self._adapter, (*self.within, call_id), name)
        return self._tools[call_id]

    def _end_tool(self, call_id: str | None, has_failed: bool) -> None:
        if tool := self._tools.pop(call_id, None):
            self._steps.add_usage(tool.end(has_failed))
            self._keys_of_step().extend(tool.keys)

    def end(self, has_failed: bool) -> UsageMetadata | None:
        """End the sub-agent and its unfinished tools, and return the tokens that they have used in all."""
        for call_id in list(self._tools):
            self._end_tool(call_id, has_failed=True)
        self._steps.end_answer()
        self._adapter.sub_agent_ends(self, has_failed)
        return self._steps.usage

    def part_starts(self, part: Part) -> None:
        key = self._parts[part] = self._adapter.next_key()
        self._keys_of_step().append(key)
        self._adapter.show_nested_part(part.kind == "reasoning", key, self)

    def part_grows(self, part: Part, piece: str) -> None:
        self._adapter.show_piece(self._is_reasoning(part), self._parts[part], piece)

    def part_ends(self, part: Part) -> None:
        self._adapter.end_part(self._is_reasoning(part), self._parts.pop(part))

    def _is_reasoning(self, part: Part) -> bool:
        return part.kind == "reasoning" or self._adapter.nests_text_as_reasoning

    def call_starts(self, call: ShownCall) -> None:
        pass

    def call_grows(self, call: ShownCall, piece: str) -> None:
        pass

    def call_ends(self, call: ShownCall, block: Fragment) -> None:
        self._call_names[block.get("id")] = call.name

    def call_is_withdrawn(self, call: ShownCall, reason: str) -> None:
        pass

    def annotation(self, index: int, annotation: AnyAnnotation) -> None:
        pass

    def whole_block(self, index: int, block: Fragment) -> None:
        pass


def replayed(result: Message) -> list[Nested]:
    """What a stored result's tool had said. A live result has none of it, since that has gone out before it."""
    return [under(result.tool_call_id or "", message) for message in nested_messages(result)]
