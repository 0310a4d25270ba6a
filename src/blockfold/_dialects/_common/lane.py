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
from blockfold._json import JSON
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
        if len(payload) >= _json.SMALL:
            return None
        lane = cls(block, take)
        if counter:
            lane._count_too(counter, fold)
        try:
            lane.template = _json.loads_fast(payload)
            return lane if lane.take(lane.template) == piece else None
        except OTHER_SHAPE:
            return None

    def _count_too(self, counter: Counter, fold: Fold) -> None:
        """Gemini, and vLLM on request, send the running usage with every delta."""
        take, key, read = self.take, counter.event_key, counter.read
        raw: JSON = {}
        usage: UsageMetadata | None = None

        def take_with_usage(event: Any) -> Any:
            nonlocal raw, usage
            news = event.pop(key)
            if not news or None in news.values():
                return None
            raw = counter.raw | news
            usage = read(raw)
            return take(event) if usage else None

        def recount() -> UsageMetadata | None:
            counter.raw, fold.fields["usage"] = raw, usage
            return usage

        self.take, self.recount = take_with_usage, recount


def escaped(take: Take) -> Take:
    """For a piece that goes inside a JSON string of the arguments."""
    return lambda event: _json.escape(take(event))
