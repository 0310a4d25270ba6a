"""The short lane, which reads most events of a long answer without their dialect.

Say that the general path has read an event, and it gave one piece for one block and nothing else. Then a later event
that equals it, apart from the piece, must do the same. So the lane keeps that event as a template. For each later one
it blanks out the piece and compares. The first event that differs goes to the general path, which may open a new lane.

Where nothing but the piece changes, even the parse is saved: the bytes before and after the piece are compared.

A dialect only declares a `Plain`: where its piece is, and which counters or padding change in every event. A property
test checks that the lane agrees with the general path.
"""

from contextlib import suppress
from typing import Any, Literal, Self

from blockfold._chunks.rope import MAX_LOOSE_PIECES
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON, SMALL, dumps_fast, loads_fast
from blockfold._dialects._common.outbox import Offer
from blockfold._dialects._common.plain import Path
from blockfold._dialects._common.usage import Counting
from blockfold._dialects._common.writer import Writer
from blockfold._messages.chunk import Delta
from blockfold.blocks import UsageMetadata

# How parsing and walking fail on an event of another shape. The general path then reads it, and finds the true cause.
_OTHER_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
_PROBE = "\0probe"
_MAX_GROWTH = 2**20


class Lane:
    __slots__ = (
        "_around",
        "_is_simple",
        "_key",
        "_parents",
        "_place",
        "_plain",
        "_rope",
        "_template",
        "_usage",
        "step",
    )

    def __init__(self, offer: Offer, usage: "_RunningUsage | None", step: int) -> None:
        block, _, plain = offer
        self.step = step
        self._place = block.index, block.kind
        self._rope = block.streamed
        self._plain = plain
        self._parents, self._key = plain.piece[:-1], plain.piece[-1]
        self._usage = usage
        self._is_simple = not (usage or plain.copies or plain.is_escaped or plain.unless)
        self._template: Any = None
        # The bytes before and after the piece, and the slice between them. It is False until it has been looked for.
        self._around: tuple[bytes, bytes, slice] | Literal[False] | None = None

    @classmethod
    def after(cls, event: JSON, out: Writer, step: int) -> Self | None:
        """The lane for events like this one, which has just been read into the outbox. It uses the event up."""
        outbox = out.outbox
        offer = outbox.offer
        if offer is None or not outbox.holds_only_a_piece():
            return None
        lane = cls(offer, _RunningUsage(out, *outbox.counted) if outbox.counted else None, step)
        if lane._is_simple and not offer.plain.nested_noise and event.keys().isdisjoint(offer.plain.noise):
            lane._around = False
        try:
            if lane._take_piece(event) != offer.piece:
                return None
        except _OTHER_SHAPE:
            return None
        lane._template = event
        return lane

    def read(self, payload: Any) -> Delta | None:
        """The chunk for this event, or None if it needs the general path."""
        # The hot path. It repeats `Rope.append` and `delta`, since each call costs a twentieth of the whole.
        try:
            if len(payload) >= SMALL:
                return None
            around = self._around
            if around and payload.startswith(around[0]) and payload.endswith(around[1]):
                piece = loads_fast(payload[around[2]])
            else:
                event = loads_fast(payload)
                piece = self._take_piece(event)
                if event != self._template:
                    return None
                if around is False:
                    self._around = self._find_bytes_around(piece, payload)
        except _OTHER_SHAPE:
            return None
        if type(piece) is not str or not piece:
            return None
        loose = self._rope.loose
        loose.append(piece)
        if len(loose) > MAX_LOOSE_PIECES:
            self._rope.seal()
        chunk = Delta()
        chunk.place = self._place
        chunk.piece = piece
        chunk.step = self.step
        chunk.usage = self._usage.count() if self._usage else None
        return chunk

    def _take_piece(self, event: JSON) -> Any:
        """Blank out all that may differ from the template, and return the piece."""
        plain = self._plain
        node: Any = event
        for key in self._parents:
            node = node[key]
        piece = node.pop(self._key)
        for name in plain.noise:
            event[name] = None
        for path, name in plain.nested_noise:
            node = event
            for key in path:
                node = node[key]
            node[name] = None
        if self._is_simple:
            return piece
        for path in plain.copies:
            if _parent(event, path).pop(path[-1]) != piece:
                return None
        if self._usage:
            self._usage.take(event)
        if plain.unless and plain.unless in piece:
            return None
        return exact_json.escape(piece) if plain.is_escaped else piece

    def _find_bytes_around(self, piece: Any, payload: bytes) -> tuple[bytes, bytes, slice] | None:
        """The same text may stand in another field too, so a probe in its place shows whether this is the piece."""
        before, found, after = payload.rpartition(dumps_fast(piece))
        if not found or not after:
            return None
        with suppress(*_OTHER_SHAPE):
            event = loads_fast(before + dumps_fast(_PROBE) + after)
            if _parent(event, self._plain.piece)[self._key] == _PROBE:
                return before, after, slice(len(before), -len(after))
        return None


def _parent(node: Any, path: Path) -> Any:
    for key in path[:-1]:
        node = node[key]
    return node


class _RunningUsage:
    """Gemini, and vLLM on request, send the usage so far with every delta. It is taken out before the comparison."""

    __slots__ = ("_answer", "_counting", "_facts", "_key", "_last", "_news")

    def __init__(self, out: Writer, key: str, counting: Counting) -> None:
        self._answer = out.answer
        self._facts = out.outbox.fold.facts
        self._key = key
        self._counting = counting
        self._last: JSON = {}  # The last usage object, if it counted in full.

    def take(self, event: JSON) -> None:
        self._news = event.pop(self._key)
        if type(self._news) is not dict or not self._news:
            raise TypeError("this is no usage object")

    def count(self) -> UsageMetadata:
        """The event has matched the template, so its usage counts."""
        news, counter = self._news, self._answer.counter
        if news != self._last and not self._add_output(news):
            self._facts["usage"] = counter.update(news, self._counting, self._answer.warn) or self._facts["usage"]
            self._last = news if news.items() <= counter.raw.items() else {}
        return self._facts["usage"]

    def _add_output(self, news: JSON) -> bool:
        """Mostly the output and the total have grown alike, and nothing else has changed. Then so has our usage."""
        last, (output_key, total_key) = self._last, self._counting.running
        try:
            growth = news[output_key] - last[output_key]
            last[output_key] += growth
            last[total_key] += growth
        except (KeyError, TypeError):
            return False
        if type(growth) is not int or not 0 < growth < _MAX_GROWTH or news != last:
            return False
        self._answer.counter.raw.update(news)
        usage = self._facts["usage"] = self._facts["usage"].copy()
        usage["output_tokens"] += growth
        usage["total_tokens"] += growth
        return True
