"""The fast path, which reads most events of a long answer without dispatching them.

A dialect hands each piece to a *sink*, through `Builder.read_piece`. The fast path keeps that event as a template. For
a later event that equals the template apart from its piece, it calls the same sink with the new piece. So whatever a
sink does, it does on both paths.

All else that the dialect did for the template is skipped. That is safe only for fields which do nothing when they come
again, so a template may hold no others than the shape's labels and those that went to the metadata as unread. An event
that has added more than one piece is no template either. Code that reads another field need know nothing of this
module: its events just take the general path.
"""

from functools import reduce
from operator import getitem
from typing import Any

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import Path
from blockfold._accumulate.pending import Offer
from blockfold._chunks.chunk import Chunk, Delta
from blockfold._chunks.rope import MAX_LOOSE_PIECES, Rope
from blockfold._decode.stencil import CopyingStencil, NoisyStencil, NumberedStencil, Stencil
from blockfold._json import get
from blockfold._json.exact_json import JSON, SMALL, dumps_fast, loads_fast

# How parsing and walking fail on an event of another shape. The general path then reads it, and finds the true cause.
_OTHER_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
_SHORT_RUN = 5  # Matches. Cutting a stencil costs as much as a few parses, so a short run goes without.
_BYTE_TRIES = 20  # A piece is found in the bytes only if the server escapes it as we do, so it may take a few events.
_PROBE = "\0probe"
_PROBE_BYTES = dumps_fast(_PROBE)


class FastPath:
    """Tells whether an event is the template with another piece."""

    __slots__ = ("_counted", "_holes", "_matches", "_out", "_rope", "_shape", "_sink", "_step", "_template", "stencil")

    def __init__(self, template: JSON, offer: Offer, out: Builder, step: int) -> None:
        """Keep the template and prepare nothing yet, since the next event may well be of another kind."""
        self._shape, self._sink = offer
        self._step = step
        self._rope: Rope | None = None  # The text of a sink that is a block, once pieces can go straight to it.
        self._template = template
        self._out = out
        self._counted = out.pending.counted  # Gemini, Perplexity and vLLM on request send usage with every delta.
        self.stencil: Stencil | None = None
        self._holes: list[tuple[Path, Any, Any]] = []  # Each value that may differ: its path, its parent and its key.
        self._matches = 0

    def piece_of(self, payload: Any) -> str | None:
        """The piece in an event that matches the template, or None if the event needs the general path."""
        if type(payload) is not bytes or len(payload) >= SMALL:
            return None
        stencil = self.stencil
        if stencil is None or (piece := stencil.piece_of(payload)) is None:
            try:
                piece = self._parsed_piece(payload)
            except _OTHER_SHAPE:
                return None
        return piece if type(piece) is str else None

    def deliver(self, piece: str) -> Delta | None:
        """Give the piece to the sink. Returns its chunk, or None if the caller must take the pending chunk."""
        # The hot path. It repeats `Rope.append` and `delta`, since each call costs a twentieth of the whole.
        usage = None
        if self._counted:
            key, usage_format = self._counted
            answer, facts = self._out.answer, self._out.pending.fold.facts
            usage = facts["usage"] = (
                answer.usage.update(self._template[key], usage_format, answer.warn) or facts["usage"]
            )
        rope = self._rope
        if rope is not None and piece:
            place = self._sink.place  # type: ignore[union-attr]
            rope.loose.append(piece)
            if len(rope.loose) > MAX_LOOSE_PIECES:
                rope.compact()
        else:
            pending, sink = self._out.pending, self._sink
            if type(sink) is Block:
                self._append_to(sink, piece)
            elif block := sink(piece):  # type: ignore[operator]
                self._sink = block
            has_news = pending.fragments or pending.finished or pending.metadata or pending.warnings or pending.facts
            if has_news or len(pending.pieces) != 1:
                if usage:
                    pending.facts["usage"] = usage
                return None
            place, piece = pending.pieces.pop()
        chunk = Delta()
        chunk.place = place
        chunk.piece = piece
        chunk.usage = usage
        chunk.step = self._step
        return chunk

    def read_run(self, payloads: list[Any]) -> tuple[int, list[Chunk]]:
        """Read the first events, for as long as they fit the stencil and only add to a block's text.

        Returns how many they were, and their chunks. The caller reads the others one by one.
        """
        # The hot path of a read with many events. It does what `piece_of` and `deliver` do, without their calls.
        stencil, rope = self.stencil, self._rope
        if stencil is None or rope is None:
            return 0, []
        place = self._sink.place  # type: ignore[union-attr]
        count = 0
        chunks: list[Chunk] = []
        for payload in payloads:
            if (
                type(payload) is not bytes
                or len(payload) >= SMALL
                or type(piece := stencil.piece_of(payload)) is not str
            ):
                break
            count += 1
            if piece:
                rope.loose.append(piece)
                chunk = Delta()
                chunk.place, chunk.piece, chunk.usage, chunk.step = place, piece, None, self._step
                chunks.append(chunk)
        if len(rope.loose) > MAX_LOOSE_PIECES:
            rope.compact()
        return count, chunks

    def _append_to(self, block: Block, piece: str) -> None:
        """Append a piece through the builder, and keep the block's rope so that later pieces can go straight to it."""
        self._out.append(block, piece)
        if piece and not (block.finished or block.half):
            self._rope = block.streamed

    def loosen_stencil(self) -> None:
        """Let the stencil allow padding, or drop it, after an event that fitted the template and not the stencil."""
        self.stencil = self.stencil and self.stencil.padded()
        if self.stencil is None:
            self._matches += _BYTE_TRIES // 2

    def _parsed_piece(self, payload: bytes) -> object:
        """Put this event's own values into the template, and see whether the two are equal then."""
        event = loads_fast(payload)
        template, shape = self._template, self._shape
        if len(event) != len(template):
            return None
        holes = self._holes or self._find_holes()
        for path, parent, key in holes:
            value = event
            for step in path:
                value = value[step]
            parent[key] = value
        if self._counted:  # The usage may differ from the template's too.
            usage_key, _ = self._counted
            usage = template[usage_key] = event[usage_key]
            if type(usage) is not dict or not usage:
                return None
        if event != template:
            return None
        _, parent, key = holes[0]
        piece = parent[key]
        if self._matches < _BYTE_TRIES and not self.stencil and not self._learn(payload):
            return None
        for copy in shape.copies:
            if _at(event, copy) != piece:
                return None
        if shape.number and (sequence := self._out.pending.sequence):
            if type(piece) is not str or _at(event, shape.number) != sequence.last + 1:
                return None
            sequence.last += 1
        return piece

    def _learn(self, payload: bytes) -> bool:
        """At the first matches, look at the template more closely. Returns whether it may be used at all."""
        self._matches += 1
        if self._matches == 1:
            return self._has_only_labels()
        if self._matches > _SHORT_RUN and not self._counted:
            self.stencil = self._cut_stencil(payload)
        return True

    def _find_holes(self) -> list[tuple[Path, Any, Any]]:
        """Find the values in the template that may differ. The piece comes first, and then its copies."""
        for path, to_parent, key in self._shape.varying:
            parent: Any = reduce(getitem, to_parent, self._template)  # type: ignore[arg-type]
            if key in parent:
                self._holes.append((path, parent, key))
            elif path not in self._shape.noise:
                raise LookupError("the piece was not where its shape says")
        return self._holes

    def _has_only_labels(self) -> bool:
        """Whether each field along the piece's path is empty, a label, or in the metadata already."""
        metadata = self._out.pending.fold.metadata
        usage = self._template[self._counted[0]] if self._counted else None
        node: Any = self._template
        for step, known in self._shape.levels:
            if type(node) is list:
                if len(node) > 1:
                    return False
            elif not known.issuperset(node):
                for key in node.keys() - known:
                    value = node[key]
                    if value not in get.EMPTY and value is not usage and value != metadata.get(key):
                        return False
            node = node[step]
        return True

    def _cut_stencil(self, payload: bytes) -> Stencil | None:
        """Make a stencil from an event's bytes by cutting out the values that vary. None if they cannot be found.

        The same bytes may stand in another field too, so a probe in the place of each value checks the cut.
        """
        spans = []
        for path, parent, key in self._holes:
            name, value = b'"%s":' % key.encode(), dumps_fast(parent[key])
            after_name = payload.rfind(name) + len(name)
            start = payload.find(value, after_name, after_name + len(value) + 1)  # There may be a space.
            if start < 0:
                return None
            spans.append((start, start + len(value), path))
        spans.sort()
        fixed, position = [], 0
        for start, end, _ in spans:
            fixed.append(payload[position:start])
            position = end
        fixed.append(payload[position:])
        probed = loads_fast(_PROBE_BYTES.join(fixed))
        paths = [path for _, _, path in spans]
        for path in paths:
            if _at(probed, path) != _PROBE:
                return None
        after_piece = paths.index(self._shape.piece) + 1
        parts = fixed[0], fixed[1:after_piece], fixed[after_piece:-1][::-1], fixed[-1]
        if len(paths) == 1:
            return Stencil(*parts)
        if self._shape.number in paths and (sequence := self._out.pending.sequence):
            if self._shape.number not in (paths[0], paths[-1]):
                return None
            numbered = NumberedStencil(*parts)
            numbered.count_in(sequence, is_first=self._shape.number == paths[0])
            return numbered
        if not self._shape.copies:
            return NoisyStencil(*parts)
        stencil = CopyingStencil(*parts)
        stencil.copies = list(map(paths.index, self._shape.copies))
        return stencil


def _at(event: Any, path: Path) -> Any:
    return reduce(getitem, path, event)
