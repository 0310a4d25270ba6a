"""The short lane.

When an event gave one piece for one block and nothing else, a later event that is equal to it apart from the piece
must do the same. So a dialect supplies only `take`, which removes the piece, and any counter or padding, from an
event. The decoder compares what is left with the template, and skips the dialect when they are equal.
"""

from typing import Any, Self

from blockfold._data import exact_json
from blockfold._dialects._common.block import Block
from blockfold._dialects._common.outbox import Take
from blockfold._dialects._common.usage import Counting
from blockfold._dialects._common.writer import Writer
from blockfold._messages.errors import MalformedStreamError
from blockfold.blocks import UsageMetadata

# How parsing and `take` fail on an event of another shape. The general path then reads it and finds the true cause.
OTHER_SHAPE = (ValueError, LookupError, TypeError, AttributeError, MalformedStreamError)


class Lane:
    __slots__ = ("block", "pieces", "recount", "rope", "take", "template")

    def __init__(self, block: Block, take: Take) -> None:
        self.block = block.index, block.kind
        self.rope = block.streamed
        self.pieces = self.rope.loose
        self.take = take
        self.template: Any = None
        self.recount: Any = None

    @classmethod
    def like(cls, payload: bytes, out: Writer) -> Self | None:
        """The lane for events like the one that was just read, if it gave one piece and at most the usage."""
        outbox = out.outbox
        if not outbox.offer or not outbox.is_repeatable or not 0 < len(payload) < exact_json.SMALL:
            return None
        if len(outbox.fragments) > 1 or outbox.finished or outbox.fields.keys() - {"usage"}:
            return None
        block, piece, take = outbox.offer
        lane = cls(block, take)
        if outbox.counted:
            running = _RunningUsage(take, out, *outbox.counted)
            lane.take, lane.recount = running.take, running.recount
        try:
            lane.template = exact_json.loads_fast(payload)
            return lane if lane.take(lane.template) == piece else None
        except OTHER_SHAPE:
            return None


class _RunningUsage:
    """Gemini, and vLLM on request, send the usage so far with every delta."""

    __slots__ = ("_counting", "_key", "_news", "_out", "_take")

    def __init__(self, take: Take, out: Writer, key: str, counting: Counting) -> None:
        self._take, self._out, self._key, self._counting = take, out, key, counting

    def take(self, event: Any) -> Any:
        self._news = event.pop(self._key)
        return self._take(event) if self._news and type(self._news) is dict else None

    def recount(self) -> UsageMetadata | None:
        """The event has matched the template, so its usage counts."""
        answer = self._out.answer
        usage = self._out.outbox.fold.fields["usage"] = answer.counter.update(self._news, self._counting, answer.warn)
        return usage


def escaped(take: Take) -> Take:
    """For a piece that goes inside a JSON string of the arguments."""
    return lambda event: exact_json.escape(take(event))
