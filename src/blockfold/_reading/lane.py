"""The short lane, which reads most events of a long answer without their dialect.

Say that the general path has read an event, and it gave one piece for one block and nothing else. Then a later event
that equals it, apart from the piece, must do the same. So the lane keeps that event as a template. For each later one
it blanks out the piece and compares. The first event that differs goes to the general path, which may open a new lane.

A dialect only declares a `Plain`: where its piece is, and which counters or padding change in every event. A property
test checks that the lane agrees with the general path.
"""

from typing import Any, Self

from blockfold._chunks.rope import MAX_LOOSE_PIECES
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON, SMALL, loads_fast
from blockfold._dialects._common.outbox import Offer, Outbox
from blockfold._dialects._common.plain import Path
from blockfold._dialects._common.usage import Counter
from blockfold._messages.chunk import Delta
from blockfold.blocks import UsageMetadata

# How parsing and walking fail on an event of another shape. The general path then reads it, and finds the true cause.
_OTHER_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
_MAX_OUTPUT = 2**40


class Lane:
    __slots__ = ("_key", "_noise", "_parents", "_place", "_plain", "_rope", "_special", "_template", "_usage")

    def __init__(self, offer: Offer, usage: "_RunningUsage | None") -> None:
        block, _, plain = offer
        self._place = block.index, block.kind
        self._rope = block.streamed
        self._plain = plain
        self._parents, self._key = plain.piece[:-1], plain.piece[-1]
        self._noise = plain.noise
        self._usage = usage
        self._special = bool(usage or plain.copies or plain.nested_noise or plain.is_escaped or plain.unless)
        self._template: Any = None

    @classmethod
    def after(cls, event: JSON, outbox: Outbox, counter: Counter) -> Self | None:
        """The lane for events like this one, which has just been read into the outbox. It uses the event up."""
        offer = outbox.offer
        if offer is None or not outbox.holds_only_a_piece():
            return None
        try:
            usage = _RunningUsage(event, outbox, counter) if "usage" in outbox.facts else None
            lane = cls(offer, usage)
            if lane._take_piece(event) != offer.piece:
                return None
        except _OTHER_SHAPE:
            return None
        lane._template = event
        return lane

    def read(self, payload: Any) -> Delta | None:
        """The chunk for this event, or None if it needs the general path."""
        # The hot path. It repeats `_take_piece` and `Rope.append`, since each call costs a twentieth of the whole.
        try:
            if len(payload) >= SMALL:
                return None
            event = node = loads_fast(payload)
            if self._special:
                piece = self._take_piece(event)
            else:
                for key in self._parents:
                    node = node[key]
                piece = node.pop(self._key)
                for name in self._noise:
                    event[name] = None
        except _OTHER_SHAPE:
            return None
        if event != self._template or type(piece) is not str or not piece:
            return None
        loose = self._rope.loose
        loose.append(piece)
        if len(loose) > MAX_LOOSE_PIECES:
            self._rope.seal()
        chunk = Delta()
        chunk.place = self._place
        chunk.piece = piece
        chunk.usage = self._usage.count() if self._usage else None
        return chunk

    def _take_piece(self, event: JSON) -> Any:
        """Blank out all that may differ from the template, and return the piece."""
        plain = self._plain
        node: Any = event
        for key in self._parents:
            node = node[key]
        piece = node.pop(self._key)
        for name in self._noise:
            event[name] = None
        for path in plain.nested_noise:
            _parent(event, path)[path[-1]] = None
        for path in plain.copies:
            if _parent(event, path).pop(path[-1]) != piece:
                return None
        if self._usage:
            self._usage.take(event)
        if plain.unless and plain.unless in piece:
            return None
        return exact_json.escape(piece) if plain.is_escaped else piece


def _parent(node: Any, path: Path) -> Any:
    for key in path[:-1]:
        node = node[key]
    return node


class _RunningUsage:
    """Gemini, and vLLM on request, send the usage so far with every delta.

    Only the output count and the total may differ from the template, and by the same number. Then the standard usage
    differs by that number too, so it need not be read again.
    """

    __slots__ = ("_facts", "_gap", "_key", "_latest", "_output_key", "_raw", "_read", "_total_key")

    def __init__(self, event: JSON, outbox: Outbox, counter: Counter) -> None:
        self._key, counting = outbox.counted or ("", None)
        news = event[self._key]
        self._facts = outbox.fold.facts
        self._raw = counter.raw
        self._output_key = self._total_key = ""
        self._read = self._latest = self._gap = 0
        if counting and counting.running and type(news.get(counting.running[0])) is int:
            self._output_key, self._total_key = counting.running
            self._read = self._latest = news[self._output_key]
            if self._total_key not in self._raw:
                self._total_key = ""
            else:
                self._gap = news[self._total_key] - self._read
            if any(self._raw.get(key) != news[key] for key in filter(None, (self._output_key, self._total_key))):
                raise ValueError("this usage was only padding")

    def take(self, event: JSON) -> None:
        if not self._output_key:
            return
        news = event[self._key]
        output = self._latest = news.pop(self._output_key)
        if type(output) is not int or not 0 < output < _MAX_OUTPUT:
            raise ValueError("this count needs the general path's rules")
        if self._total_key and news.pop(self._total_key) - output != self._gap:
            raise ValueError("more than the output has changed")

    def count(self) -> UsageMetadata:
        """The event has matched the template, so its usage counts."""
        usage = self._facts["usage"]
        if growth := self._latest - self._read:
            usage = self._facts["usage"] = usage.copy()
            usage["output_tokens"] += growth
            usage["total_tokens"] += growth
            self._read = self._raw[self._output_key] = self._latest
            if self._total_key:
                self._raw[self._total_key] = self._latest + self._gap
        return usage
