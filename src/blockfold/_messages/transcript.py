"""The messages of a run so far: each step's answer, and then what followed it."""

from collections import Counter
from functools import reduce

from blockfold._chunks.fold import Fold
from blockfold._data import get
from blockfold._dialects._common.usage import summed
from blockfold._messages.chunk import Chunk, add_chunk
from blockfold._messages.message import Message, message_of
from blockfold._messages.run_items import Discard, Nested, RunItem, one_level_up
from blockfold.blocks import UsageMetadata

STOPPED = "The call was stopped before it gave a result."
FAILED = "The call gave no result, because the turn failed."
_NESTED = "nested_messages"  # In a result's metadata: what its tool has said, if that was a stream or a run.


class _Step:
    """One answer, which may still be streaming, and the messages that follow it."""

    __slots__ = ("_ids", "answer", "followers", "is_discarded", "source")

    def __init__(self, source: Fold | Message) -> None:
        self.source = source
        self.answer = source if isinstance(source, Message) else None  # Kept once it can no longer change.
        self.followers: list[Message] = []
        self.is_discarded = False
        self._ids: set[object] | None = None

    def message(self) -> Message:
        if self.answer is not None:
            return self.answer
        assert isinstance(self.source, Fold)
        message = message_of(self.source)
        if message.complete:
            self.answer = message
        return message

    def has_call(self, call_id: str | None) -> bool:
        if isinstance(self.source, Fold) and not self.source.facts["complete"]:  # Mostly it is the latest block.
            return any(draft.fields.get("id") == call_id for draft in reversed(self.source.drafts.values()))
        if self._ids is None:
            self._ids = {block.get("id") for block in self.message().content_blocks}
        return call_id in self._ids

    def failed_results(self, reason: str) -> list[Message]:
        """One for each call that has no result."""
        if self.is_discarded:
            return []
        calls = Counter(call["id"] for call in self.message().tool_calls)
        unanswered = calls - Counter(message.tool_call_id for message in self.followers)
        return [failed_result(call_id, reason) for call_id in unanswered.elements()]


class Transcript:
    """Puts a run's items into the order that a provider wants: each result after its step."""

    def __init__(self) -> None:
        self._leading: list[Message] = []  # What came before the first step, such as an approved call's result.
        self._steps: list[_Step] = []
        self.fold: Fold | None = None  # Of the last step that came as chunks.
        self._why_cut_short: str | None = None
        self._tools: dict[str | None, Transcript] = {}  # Of those that are streams or runs, until their results come.
        self._ended_tools_usage: UsageMetadata | None = None

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, item: RunItem) -> None:
        if isinstance(item, Chunk):
            self._add_chunk(item)
        elif isinstance(item, Message) and item.role == "assistant":
            self._steps.append(_Step(item))
        elif isinstance(item, Message):
            self.add_follower(item)
        elif isinstance(item, Nested):
            if item.within[0] not in self._tools:
                self._tools[item.within[0]] = Transcript()
            self._tools[item.within[0]].add(one_level_up(item))
        elif isinstance(item, Discard) and self._steps:
            self._steps[-1].is_discarded = True

    def add_follower(self, message: Message) -> Message:
        """Returns the message as it is kept. What a tool has said joins its result here, so that it is sent once."""
        message = self._with_nested(message)
        if message.role == "tool" and (tool := self._tools.pop(message.tool_call_id, None)) is not None:
            self._ended_tools_usage = summed(self._ended_tools_usage, tool.usage)
        self._place_of(message).append(message)
        return message

    def _with_nested(self, result: Message) -> Message:
        tool = self._tools.get(result.tool_call_id) if result.role == "tool" else None
        if tool is None:
            return result
        return result.replace(metadata=result.metadata | {_NESTED: [message.to_dict() for message in tool.messages]})

    @property
    def can_discard(self) -> bool:
        return bool(self._steps) and not self._steps[-1].is_discarded

    def follow(self, fold: Fold) -> None:
        """A step whose chunks its own stream adds up."""
        self._steps.append(_Step(fold))

    def _add_chunk(self, chunk: Chunk) -> None:
        if self.fold is None or chunk.step != self.fold.step:
            self.fold = Fold()
            self.fold.step = chunk.step
            self.follow(self.fold)
        elif self.fold.facts["complete"]:  # A late warning.
            self._steps[-1].answer = None
        add_chunk(self.fold, chunk)

    def _place_of(self, message: Message) -> list[Message]:
        """A result stands after the step that holds its call, even if the next step has begun."""
        if message.role == "tool":
            for step in reversed(self._steps):
                if step.has_call(message.tool_call_id):
                    return step.followers
        return self._steps[-1].followers if self._steps else self._leading

    @property
    def messages(self) -> list[Message]:
        messages = list(self._leading)
        for step in self._steps:
            if step.is_discarded:
                messages += [message for message in step.followers if message.role != "tool"]
                continue
            answer = step.message()
            if answer.complete or answer.content_blocks:  # A request that was refused has said nothing.
                messages.append(answer)
            messages += step.followers
            if self._why_cut_short:
                messages += map(self._with_nested, step.failed_results(self._why_cut_short))
        return messages

    @property
    def last_answer(self) -> Message:
        kept = (step.message() for step in reversed(self._steps) if not step.is_discarded)
        return next(kept, None) or message_of(Fold())

    @property
    def usage(self) -> UsageMetadata | None:
        parts = [*(step.message().usage for step in self._steps), *(tool.usage for tool in self._tools.values())]
        return reduce(summed, parts, self._ended_tools_usage)

    def cut_short(self, reason: str) -> None:
        """From now on `messages` shows a failed result for each open call, until a real one takes its place."""
        self._why_cut_short = reason

    def fail_open_calls(self, reason: str) -> list[Message]:
        """Add the failed results for good, and return them. After a normal end, only an incomplete step gets any."""
        results = []
        for step in self._steps:
            if self._why_cut_short or not step.message().complete:
                failed = step.failed_results(self._why_cut_short or reason)
                step.followers += failed
                results += failed
        return results


def failed_result(call_id: str | None, reason: str) -> Message:
    return Message(reason, "tool", tool_call_id=call_id or "", is_error=True)


def nested_messages(result: Message) -> list[Message]:
    return [Message.from_dict(record) for record in get.side_objs(result.metadata, _NESTED)]
