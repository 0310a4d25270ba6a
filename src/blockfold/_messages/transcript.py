"""The messages of a run so far: each step's answer, and then what followed it."""

from collections import Counter
from functools import reduce

from blockfold._chunks.fold import Fold
from blockfold._dialects._common.usage import summed
from blockfold._messages.chunk import Chunk, add_chunk
from blockfold._messages.data import Data
from blockfold._messages.message import Message, message_of
from blockfold.blocks import UsageMetadata

RunItem = Chunk | Message | Data  # What a run yields.


class _Step:
    """One answer, which may still be streaming, and the messages that follow it."""

    __slots__ = ("_ids", "answer", "followers", "source")

    def __init__(self, source: Fold | Message) -> None:
        self.source = source
        self.answer = source if isinstance(source, Message) else None  # Kept once it can no longer change.
        self.followers: list[Message] = []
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

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, item: RunItem) -> None:
        if isinstance(item, Chunk):
            self._add_chunk(item)
        elif isinstance(item, Message) and item.role == "assistant":
            self._steps.append(_Step(item))
        elif isinstance(item, Message):
            self._place_of(item).append(item)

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
            answer = step.message()
            if answer.complete or answer.content_blocks:  # A request that was refused has said nothing.
                messages.append(answer)
            messages += step.followers
            if self._why_cut_short:
                messages += step.failed_results(self._why_cut_short)
        return messages

    @property
    def last_answer(self) -> Message:
        return self._steps[-1].message() if self._steps else message_of(Fold())

    @property
    def usage(self) -> UsageMetadata | None:
        return reduce(summed, (step.message().usage for step in self._steps), None)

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
