"""Tracks the steps of a run for whatever writes it out: the gateway, a UI adapter or a sub-agent."""

from blockfold._chunks.chunk import Chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.usage import summed
from blockfold._messages.message import Message
from blockfold._runs.items import Discard
from blockfold._serving.listener import Listener
from blockfold._serving.walker import Walker
from blockfold.blocks import UsageMetadata


class StepNumbers:
    """Numbers the steps that a run's reader gets, as the run does, so that it knows which one a `Discard` names."""

    def __init__(self) -> None:
        self.last = -1
        self._is_in_chunks = False

    def begins_step(self, item: Chunk | Message) -> bool:
        """Take note of a chunk or a whole answer, and return whether it is the start of another step."""
        is_chunk = isinstance(item, Chunk)
        if isinstance(item, Chunk) and self._is_in_chunks and item.step == self.last:
            return False
        self.last = item.step if isinstance(item, Chunk) else self.last + 1
        self._is_in_chunks = is_chunk
        return True

    def named_by(self, discard: Discard) -> int:
        """A log of format version 3 has no item for a step that gave nothing, so a number may be ahead of ours."""
        return self.last if discard.step is None else min(discard.step, self.last)


class StepTracker:
    """Knows which step a run is at, walks that step's answer for a listener, and adds up the tokens of all steps."""

    def __init__(self, listener: Listener) -> None:
        self.numbers = StepNumbers()
        self.walker: Walker | None = None  # The open answer's. There is none between answers.
        self.usage: UsageMetadata | None = None  # Of the answers that have ended, discarded ones included.
        self._listener = listener

    def begin_answer(self) -> Walker:
        """Open the next step's answer, and return the walker that takes its chunks."""
        self.walker = Walker(self._listener)
        return self.walker

    def end_answer(self) -> Fold | None:
        """End the open answer's parts and calls, count its tokens, and return its sum. None if no answer is open."""
        if self.walker is None:
            return None
        self.walker.end()
        fold, self.walker = self.walker.fold, None
        self.add_usage(fold.facts.get("usage"))
        return fold

    def add_usage(self, usage: UsageMetadata | None) -> None:
        """Add tokens to the run's total, such as those that a sub-agent has used."""
        self.usage = summed(self.usage, usage)

    def restart_numbers(self) -> None:
        """Number the next step 0, as a new run does. The tokens so far still count."""
        self.numbers = StepNumbers()
