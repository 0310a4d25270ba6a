"""The steps in which a dialect writes blocks: open, append, update, finish.

`calls.py` decides when a call is finished, `closing.py` reconciles a block with its closing event, and `answer.py`
holds all that is not a block.
"""

from typing import Unpack

from blockfold._accumulate.answer import Answer
from blockfold._accumulate.block import Block
from blockfold._accumulate.calls import Calls
from blockfold._accumulate.delta_shape import DeltaShape, Sink
from blockfold._accumulate.pending import PendingChunk
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import as_fragment, delta_fragment, extras_of, streamed_text, with_text
from blockfold._chunks.rope import MAX_LOOSE_PIECES
from blockfold._errors import second_response
from blockfold._json import binary, exact_json, get
from blockfold._json.exact_json import JSON


class Builder:
    """Builds one answer's blocks for a dialect, and keeps the rules that all dialects share."""

    def __init__(self) -> None:
        self.pending = PendingChunk()
        self.answer = Answer(self.pending)
        self.calls = Calls(self.pending, self.answer)
        self.ended = False  # The end marker has come.
        self.is_interrupted = False  # The user has cut in, so the answer has ended without being complete.
        self._open: dict[int, Block] = {}  # All but the calls.
        self._last_index = -1

    def open(self, index: int, fragment: Fragment) -> Block:
        if self.ended:
            raise second_response()
        if index > self._last_index:
            self._last_index = index
            self.calls.a_later_block_starts()
        pending = self.pending
        block = pending.opened = pending.fold.drafts[index] = Block(index, fragment["type"])
        self._track(block)
        if pending.needs_cleaning and (text := streamed_text(fragment)):
            fragment = with_text(fragment, _whole_characters(block, text))
        pending.send(block, fragment)
        return block

    def _track(self, block: Block) -> None:
        if block.is_call:
            self.calls.add(block)
        else:
            self._open[block.index] = block

    def fill_in(self, call: Block, header: Fragment) -> None:
        """Give a call the id, name and extras of an opening event that came after its first arguments."""
        self.update(call, id=header.get("id"), name=header.get("name"), extras=extras_of(header))

    def put(self, index: int, fragment: Fragment) -> Block:
        """Open and finish a block that arrived whole."""
        block = self.open(index, fragment)
        self.finish(block)
        return block

    def read_piece(self, parent: JSON, shape: DeltaShape, sink: Sink) -> None:
        """Hand the piece in `parent` to the sink. The fast path then does the same for events that differ only in it.

        The piece is read here, so that no code but the sink's depends on what it says.
        """
        piece = parent.get(shape.piece[-1])  # type: ignore[arg-type]
        if type(piece) is str:
            self.pending.offer = shape, sink
        else:
            piece = _piece_in(parent, shape)
        if isinstance(sink, Block):
            self.append(sink, piece)
        else:
            sink(piece)

    def read_arguments(self, parent: JSON, shape: DeltaShape, call: Block) -> None:
        """Like `read_piece`, for a call. Its first delta replaces any whole arguments that its opening event held."""
        if call.has_deltas:
            self.read_piece(parent, shape, call)
        else:
            self.append_arguments(call, _piece_in(parent, shape))

    def append(self, block: Block, piece: str) -> None:
        pending = self.pending
        if pending.needs_cleaning:
            piece = _whole_characters(block, piece)
        if not piece:
            return
        if block.finished:
            self.answer.warn("a fragment came for a block that had finished, and was dropped")
            self.calls.came_too_late(block, piece)
            return
        # The hot path of every sink. It repeats `Draft.rope` and `Rope.append`, which saves two calls.
        rope = block.ropes.get(block.key)
        if rope is None:
            rope = block.rope(block.key)
        rope.loose.append(piece)
        if len(rope.loose) > MAX_LOOSE_PIECES:
            rope.compact()
        pending.pieces.append((block.place, piece))

    def append_arguments(self, call: Block, piece: str) -> None:
        """Add a piece of arguments. If the opening event held whole ones, the deltas take their place."""
        if not call.has_deltas and not call.finished and piece.strip():
            call.has_deltas = True
            if len(call.streamed) and call.whole_arguments is not None:
                self.rewrite(call, "")
        self.append(call, piece)

    def append_escaped(self, call: Block, piece: str) -> None:
        """Add a piece of a string inside the arguments."""
        self.append(call, exact_json.escape(piece))

    def append_bytes(self, block: Block, base64: str) -> None:
        """Add base64 that may be padded, which only a block's last piece can be."""
        data = block.spare_bytes + make.decoded(base64)
        whole = len(data) - len(data) % 3
        block.spare_bytes = data[whole:]
        self.append(block, binary.to_base64(data[:whole]))

    def update(self, block: Block, **fields: Unpack[Fragment]) -> None:
        """Send those of the fields that hold something new. Annotations are added to the ones so far."""
        news: JSON = {}
        known = block.fields
        for key, value in fields.items():
            if key == "extras" and value and known.get(key):
                value = _changed(extras_of(known), extras_of(fields))
            if (value or value not in get.EMPTY) and (key == "annotations" or known.get(key) != value):
                news[key] = value
        if news:
            self.pending.send(block, block.blank() | as_fragment(news))

    def add_extras(self, block: Block, extras: JSON) -> None:
        """Send those of a block's extras that are new."""
        if known := block.fields.get("extras"):
            extras = _changed(known, extras)
        if extras:
            self.pending.send(block, block.blank() | {"extras": extras})

    def sign(self, block: Block, piece: str) -> None:
        """Add a piece of a signature, which goes out whole when the block ends."""
        pieces = block.signature = block.signature or []
        is_resent = pieces == [piece]
        if piece and not is_resent:
            pieces.append(piece)
        if block.finished:
            self._send_held(block)

    def replace(self, block: Block, fragment: Fragment) -> None:
        """Put another fragment in the place of the whole block so far."""
        block.half = ""
        if fragment["type"] != block.kind:
            self._open.pop(block.index, None)
            self.calls.forget(block)
            block.become(fragment["type"])
            self._track(block)
        self.pending.send(block, fragment | {"replace": True})

    def rewrite(self, block: Block, text: str) -> None:
        """Replace the streamed text or arguments, and keep the block's other fields."""
        self.replace(block, with_text(block.fragment(), text))

    def discard(self, blocks: list[Block]) -> None:
        """Leave blocks out of the message after all. An empty text takes their place, which no message keeps."""
        self.pending.unannounce(blocks)
        for block in blocks:
            block.signature, block.spare_bytes = None, b""
            self.replace(block, make.text())
            block.finished = True

    def finish(self, block: Block) -> None:
        """The provider has closed a block. That alone does not finish a call."""
        if block.is_call:
            self.calls.close(block, has_later_block=block.index < self._last_index)
        elif self._open.pop(block.index, None):
            self._send_held(block)
            self.pending.announce(block)

    def abandon(self, block: Block) -> None:
        """Give up on a block. If it is a call, it never finishes, which makes it invalid."""
        if block.is_call:
            self.calls.abandon(block)
        else:
            self.finish(block)

    def finish_all_but_calls(self) -> None:
        for block in list(self._open.values()):
            self.finish(block)

    def close(self, complete: bool) -> None:
        """The input is over, so send all that is still held."""
        for block in self._open.values():
            self._send_held(block)
        self.answer.close(complete)

    def _send_held(self, block: Block) -> None:
        """Send what a block has held back: half an emoji, spare bytes of media, or the pieces of a signature."""
        if block.half or block.spare_bytes:
            piece = exact_json.mend(block.half) or binary.to_base64(block.spare_bytes)
            block.half, block.spare_bytes = "", b""
            self.pending.send(block, delta_fragment(block.index, block.kind, piece))
        if block.signature:
            self.add_extras(block, {"signature": "".join(block.signature)})
            block.signature = None


def _piece_in(parent: JSON, shape: DeltaShape) -> str:
    key = str(shape.piece[-1])
    return make.arguments(parent.get(key)) if shape.may_be_object else get.text(parent, key)


def _changed(known: JSON, extras: JSON) -> JSON:
    """Those of `extras` whose values differ from the `known` ones."""
    return {key: value for key, value in extras.items() if known.get(key) != value}


def _whole_characters(block: Block, piece: str) -> str:
    """The piece without a trailing half of an emoji, which waits in the block for its second half.

    Servers that run on JavaScript split an emoji over two events.
    """
    piece = block.half + piece
    ends_in_half = "\ud800" <= piece[-1:] <= "\udbff"
    block.half = piece[-1] if ends_in_half else ""
    return exact_json.mend(piece.removesuffix(block.half))
