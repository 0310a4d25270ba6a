"""The messages of a run so far: each step's answer, and then what followed it."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from blockfold._chunks.chunk import Chunk, add_chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.own_metadata import Ending
from blockfold._chunks.usage import summed
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message, failed_result, message_of, own_of, with_own
from blockfold._runs.data import Data
from blockfold._runs.items import Discard, Nested, RunItem
from blockfold.blocks import UsageMetadata

STOPPED = "The call was stopped before it gave a result."
FAILED = "The call gave no result, because the turn failed."
NEEDS_APPROVAL = "A call needs the user's approval, for which a sub-agent cannot ask. It was not run."
_NESTED = "nested_messages"  # In a result's metadata: what its tool has said, if that was a stream or a run.
_NO_TOKENS = UsageMetadata(input_tokens=0, output_tokens=0, total_tokens=0)

Follower = Message | Data  # What stands between two answers.


class _Step:
    """One answer, which may still be streaming, and what follows it."""

    __slots__ = ("_calls", "answer", "followers", "is_discarded", "number", "results", "source")

    def __init__(self, source: Fold | Message, number: int) -> None:
        self.source = source
        self.number = number
        self.answer = source if isinstance(source, Message) else None  # Kept once it can no longer change.
        self.followers: list[Follower] = []
        self.results: Counter[str | None] = Counter()  # By their calls' ids.
        self.is_discarded = False
        self._calls: Counter[object] | None = None

    def message(self) -> Message:
        if self.answer is not None:
            return self.answer
        assert isinstance(self.source, Fold)
        message = message_of(self.source)
        if message.complete:
            self.answer = message
        return message

    def count_calls(self, call_id: str | None) -> int:
        if isinstance(self.source, Fold) and not self.source.facts["complete"]:  # Mostly it is the latest block.
            return any(draft.fields.get("id") == call_id for draft in reversed(self.source.drafts.values()))
        if self._calls is None:
            self._calls = Counter(block.get("id") for block in self.message().content_blocks if "name" in block)
        return self._calls[call_id]

    def add(self, message: Message) -> None:
        self.followers.append(message)
        if message.role == "tool":
            self.results[message.tool_call_id] += 1

    def failed_results(self, reason: str) -> list[Message]:
        """One for each call that has no result."""
        if self.is_discarded:
            return []
        unanswered = Counter(call["id"] for call in self.message().tool_calls) - self.results
        return [failed_result(call_id, reason) for call_id in unanswered.elements()]


class Transcript:
    """Puts a run's items into the order that a provider wants: each result after its step."""

    def __init__(self) -> None:
        self.fold: Fold | None = None  # Of the last step that came as chunks.
        self.ending: Ending | None = None
        self._leading: list[Follower] = []  # What came before the first step, such as an approved call's result.
        self._steps: list[_Step] = []
        self._data_places: dict[tuple[str, str], tuple[list[Follower], int]] = {}  # By its name and id.
        self._why_cut_short: str | None = None
        self._tools: dict[str | None, Transcript] = {}  # Of those that are streams or runs, until their results come.
        self._ended_tools_usage: dict[str | None, UsageMetadata | None] = {}

    def __len__(self) -> int:
        """The number that the next step gets."""
        return self._steps[-1].number + 1 if self._steps else 0

    def add(self, item: RunItem) -> None:
        if isinstance(item, Chunk):
            self._add_chunk(item)
        elif isinstance(item, Message) and item.role == "assistant":
            self._steps.append(_Step(item, len(self)))
        elif isinstance(item, Message):
            self.add_follower(item)
        elif isinstance(item, Nested):
            reduce(Transcript._of_tool, item.within, self).add(item.item)
        elif isinstance(item, Data):
            self._add_data(item)
        elif isinstance(item, Discard) and self._steps:
            self._step_numbered(item.step).is_discarded = True

    def _of_tool(self, call_id: str) -> "Transcript":
        if call_id not in self._tools:
            self._tools[call_id] = Transcript()
        return self._tools[call_id]

    def follow_tool(self, call_id: str, tool: "Transcript") -> None:
        """A sub-agent that keeps its own transcript, so that its items need not be added here."""
        if earlier := self._tools.get(call_id):
            _add_up(self._ended_tools_usage, earlier.usage_by_step())
        self._tools[call_id] = tool

    def _step_numbered(self, number: int | None) -> _Step:
        """The last step, unless an earlier one has that number. A log of format version 3 may skip numbers."""
        earlier = (step for step in reversed(self._steps) if step.number == number)
        return self._steps[-1] if number is None or number >= len(self) else next(earlier, self._steps[-1])

    def step_to_discard(self, named: int | None) -> int | None:
        """The number of the step that a `Discard` takes back, or None if it takes back nothing."""
        if named is not None and not 0 <= named < len(self):
            raise ValueError(f"there is no step {named} to discard: the run has had {len(self)}")
        if not self._steps:
            return None
        step = self._step_numbered(named)
        has_had_effects = named is None and (step.results or step.message().paused)
        return None if step.is_discarded or has_had_effects else step.number

    def _add_data(self, data: Data) -> None:
        """As on a page, a later value for the same name and id takes the earlier one's place."""
        if data.transient:
            return
        followers = self._steps[-1].followers if self._steps else self._leading
        if data.id is not None:
            followers, position = self._data_places.setdefault((data.name, data.id), (followers, len(followers)))
            followers[position : position + 1] = [data]
        else:
            followers.append(data)

    def add_follower(self, message: Message) -> Message:
        """Returns the message as it is kept. What a tool has said joins its result here, so that it is sent once."""
        if message.role == "user":
            message = with_own(message, mid_turn=True)
        message = self._with_nested(message)
        if message.role == "tool" and (tool := self._tools.pop(message.tool_call_id, None)) is not None:
            _add_up(self._ended_tools_usage, tool.usage_by_step())
        if step := self._step_before(message):
            step.add(message)
        else:
            self._leading.append(message)
        return message

    def _with_nested(self, result: Message) -> Message:
        tool = self._tools.get(result.tool_call_id) if result.role == "tool" else None
        if tool is None:
            return result
        return result.replace(metadata=result.metadata | {_NESTED: list(map(_record_of, tool.messages))})

    def follow(self, fold: Fold) -> None:
        """A step whose chunks its own stream adds up."""
        self._steps.append(_Step(fold, len(self)))

    def _add_chunk(self, chunk: Chunk) -> None:
        if self.fold is None or chunk.step != self.fold.step:
            self.fold = Fold()
            self.fold.step = chunk.step
            self._steps.append(_Step(self.fold, max(chunk.step, len(self))))
        elif self.fold.facts["complete"]:  # A late warning.
            self._steps[-1].answer = None
        add_chunk(self.fold, chunk)

    def _step_before(self, message: Message) -> _Step | None:
        """A result stands after the latest step in which its call is open, even if the next step has begun."""
        answered = None
        for step in reversed(self._steps) if message.role == "tool" else ():
            calls = step.count_calls(message.tool_call_id)
            if calls > step.results[message.tool_call_id]:
                return step
            answered = answered or (step if calls else None)
        return answered or (self._steps[-1] if self._steps else None)

    def has_open_call(self, call_id: str | None, counts_discarded: bool = True) -> bool:
        """Whether a step has a call of this id that has no result."""
        steps = (step for step in reversed(self._steps) if counts_discarded or not step.is_discarded)
        return any(step.count_calls(call_id) > step.results[call_id] for step in steps)

    def open_calls(self, call_id: str) -> int:
        """How many calls of the last step have this id and no result."""
        return self._steps[-1].count_calls(call_id) - self._steps[-1].results[call_id] if self._steps else 0

    def _in_order(self) -> Iterator[Follower]:
        yield from self._leading
        for step in self._steps:
            if step.is_discarded:
                yield from (each for each in step.followers if isinstance(each, Data) or each.role != "tool")
                continue
            answer = step.message()
            if answer.complete or answer.content_blocks:  # A request that was refused has said nothing.
                yield answer
            yield from step.followers
            if self._why_cut_short:
                yield from map(self._with_nested, step.failed_results(self._why_cut_short))

    @property
    def messages(self) -> list[Message]:
        """The turn's `Data` and an ending other than the normal one are in their metadata."""
        messages: list[Message] = []
        data: dict[int, list[Data]] = {}  # By how many messages come before it.
        for item in self._in_order():
            if isinstance(item, Data):
                data.setdefault(len(messages), []).append(item)
            else:
                messages.append(item)
        if data and not messages:
            messages.append(Message([], complete=self.ending == "finished"))
        for position, listed in data.items():
            holder = max(position - 1, 0)
            messages[holder] = _with_data(messages[holder], listed, is_before=position == 0)
        if messages and self.ending in ("stopped", "failed"):
            messages[-1] = with_own(messages[-1], ending=self.ending)
        return messages

    @property
    def last_answer(self) -> Message:
        kept = (step.message() for step in reversed(self._steps) if not step.is_discarded)
        return next(kept, None) or message_of(Fold())

    def usage_by_step(self) -> Iterator[tuple[str | None, UsageMetadata | None]]:
        """The model and the usage of each step, with those that were discarded and those of sub-agents."""
        yield from self._ended_tools_usage.items()
        for answer in (step.message() for step in self._steps):
            yield answer.model, answer.usage
        for tool in self._tools.values():
            yield from tool.usage_by_step()

    @property
    def usage(self) -> UsageMetadata | None:
        return reduce(summed, (usage for _, usage in self.usage_by_step()), None)

    @property
    def usage_by_model(self) -> dict[str | None, UsageMetadata]:
        totals: dict[str | None, UsageMetadata | None] = {}
        _add_up(totals, self.usage_by_step())
        return {model: usage or _NO_TOKENS.copy() for model, usage in totals.items() if model or usage}

    def cut_short(self, reason: str) -> None:
        """From now on `messages` shows a failed result for each open call, until a real one takes its place."""
        self._why_cut_short = reason

    def end(self, ending: Ending) -> list[Message]:
        """Add the failed results for good, and return them. After a normal end, only an incomplete step gets any."""
        self.ending = ending
        if ending != "finished":
            self.cut_short(STOPPED if ending == "stopped" else FAILED)
        results = []
        for step in self._steps:
            if self._why_cut_short or not step.message().complete:
                for failed in step.failed_results(self._why_cut_short or FAILED):
                    step.add(failed)
                    results.append(failed)
        return results


def _record_of(message: Message) -> JSON:
    """The message's `to_dict()`. It shares the records nested in it, which each level would otherwise copy again."""
    if _NESTED not in message.metadata:
        return message.to_dict()
    record = message.replace(metadata=get.non_empty(message.metadata, (_NESTED,))).to_dict()
    record["metadata"][_NESTED] = message.metadata[_NESTED]
    return record


def _add_up(
    totals: dict[str | None, UsageMetadata | None], parts: Iterator[tuple[str | None, UsageMetadata | None]]
) -> None:
    for model, usage in parts:
        totals[model] = summed(totals.get(model), usage)


def _with_data(message: Message, data: list[Data], is_before: bool) -> Message:
    records = [each.to_dict() for each in data]
    if is_before:
        return with_own(message, data_before=[*records, *own_of(message).get("data_before", ())])
    return with_own(message, data_after=[*own_of(message).get("data_after", ()), *records])


def stored_data(message: Message, is_before: bool) -> list[Data]:
    """The `Data` that came directly before or after a stored message. A live one has none."""
    own = own_of(message)
    return list(map(Data.from_dict, own.get("data_before", ()) if is_before else own.get("data_after", ())))


def nested_messages(result: Message) -> list[Message]:
    return [Message.from_dict(record) for record in get.optional_objs(result.metadata, _NESTED)]
