"""The short lane.

When an event gave one piece for one block and nothing else, a later event that is equal to it apart from the piece
must do the same. So a dialect supplies only `take`, which removes the piece, and any counter or padding, from an
event. The decoder compares what is left with the template, and skips the dialect when they are equal.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from blockfold import _json
from blockfold._chunk import Fold
from blockfold._dialects._common.usage import Counter
from blockfold._errors import MalformedStreamError
from blockfold.blocks import UsageMetadata

if TYPE_CHECKING:
    from blockfold._dialects._common.writer import Block

Take = Callable[[Any], Any]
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
        self.recount: Callable[[], UsageMetadata | None] | None = None

    @classmethod
    def like(
        cls, payload: bytes, block: Block, piece: str, take: Take, counter: Counter | None, fold: Fold
    ) -> Lane | None:
        """The lane for events like this one. `counter` is given if the event carried usage too."""
        if not 0 < len(payload) < _json.SMALL:
            return None
        lane = cls(block, take)
        if counter:
            running = _RunningUsage(take, counter, fold)
            lane.take, lane.recount = running.take, running.recount
        try:
            lane.template = _json.loads_fast(payload)
            return lane if lane.take(lane.template) == piece else None
        except OTHER_SHAPE:
            return None


class _RunningUsage:
    """Gemini, and vLLM on request, send the usage so far with every delta."""

    __slots__ = ("_counter", "_fold", "_raw", "_take", "_usage")

    def __init__(self, take: Take, counter: Counter, fold: Fold) -> None:
        self._take, self._counter, self._fold = take, counter, fold

    def take(self, event: Any) -> Any:
        counter = self._counter
        news = event.pop(counter.event_key)
        if not news or None in news.values():
            return None
        self._raw = counter.raw | news
        self._usage = counter.read(self._raw)
        return self._take(event) if self._usage else None

    def recount(self) -> UsageMetadata | None:
        """The event has matched the template, so its usage counts."""
        self._counter.raw, self._fold.fields["usage"] = self._raw, self._usage
        return self._usage


def escaped(take: Take) -> Take:
    """For a piece that goes inside a JSON string of the arguments."""
    return lambda event: _json.escape(take(event))
