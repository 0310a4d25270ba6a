"""`Chunk`, the one streaming type, and its sum. `fragments.py` has the rules by which the blocks add up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Unpack, cast

from blockfold._chunks import own_metadata, shapes, stored
from blockfold._chunks.fold import Fold, one_for_each_index
from blockfold._chunks.fragment_types import Facts, FinishReason, Fragment
from blockfold._chunks.fragments import delta_fragment, streamed_text
from blockfold._chunks.names import DialectName
from blockfold._chunks.stored import ChunkRecord
from blockfold._chunks.typing_aids import ChunkChanges, IndexedBlock
from blockfold._errors import InvalidDataError
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold.blocks import KNOWN_BLOCK_TYPES, UsageMetadata


class Chunk:
    """A piece of a stream. Chunks add up with `+` in any grouping, and their sum is the message.

    `content_blocks` holds fragments, one for each `index`. `finished` holds a snapshot of each block that ended in
    this chunk. `usage` is the total so far. `step` says which model call of a `Run` it belongs to, and chunks of
    different steps do not add up. Treat a chunk, and all that it holds, as read-only.

    Apart from the fragments, the later non-null value of a field wins in a sum. `metadata` is updated key by key, and
    `warnings` are joined. Adding chunks of two answers raises `InvalidDataError`: use a `Run` for those.

    `replace` gives a copy with changes. To change text, use a transform, since a block's text comes again in
    `finished`. A call with no arguments finishes only when a later block or a clean stop shows that it was not cut off.

    ```pycon
    >>> first = Chunk([{"type": "text", "text": "At ", "index": 0}])
    >>> second = Chunk([{"type": "text", "text": "noon.", "index": 0}], complete=True)
    >>> (first + second).text
    'At noon.'

    ```
    """

    __module__ = "blockfold"
    __slots__ = (
        "complete",
        "content_blocks",
        "dialect",
        "finish_reason",
        "finished",
        "id",
        "metadata",
        "model",
        "paused",
        "step",
        "usage",
        "warnings",
    )

    def __init__(
        self,
        content_blocks: Iterable[Mapping[str, Any]] = (),
        *,
        finished: Iterable[Mapping[str, Any]] = (),
        id: str | None = None,
        model: str | None = None,
        dialect: DialectName | None = None,
        usage: UsageMetadata | None = None,
        finish_reason: FinishReason | None = None,
        complete: bool = False,
        metadata: Mapping[str, Any] | None = None,
        warnings: Iterable[str] = (),
        step: int = 0,
        paused: bool = False,
    ) -> None:
        if type(step) is not int or step < 0:
            raise ValueError("step is a whole number from 0 up")
        self.content_blocks = cast("list[IndexedBlock]", one_for_each_index(_indexed(content_blocks)))
        self.finished = cast("list[IndexedBlock]", _indexed(finished))
        self.id = id
        self.model = model
        self.dialect = dialect
        self.usage = usage
        self.finish_reason = finish_reason
        self.complete = complete
        self.metadata = dict(metadata or {})
        self.warnings = list(warnings)
        self.step = step
        self.paused = paused

    @property
    def text(self) -> str:
        """The answer text that this chunk adds."""
        return self._joined("text")

    @property
    def reasoning(self) -> str:
        """The reasoning text that this chunk adds."""
        return self._joined("reasoning")

    @property
    def refusal(self) -> str:
        """The words that this chunk adds to a refusal, which a provider gives in the place of text."""
        return self._joined("refusal")

    def _joined(self, kind: str) -> str:
        return "".join([streamed_text(fragment) for fragment in fragments_of(self) if fragment["type"] == kind])

    def replace(self, **changes: Unpack[ChunkChanges]) -> Chunk:
        """A copy in which the named arguments of `Chunk` have new values.

        To change text, use a transform: a block's text is in a later chunk's `finished` too.
        """
        fields = {name: getattr(self, name) for name in ChunkRecord.__annotations__}
        return Chunk(**{**fields, **changes})

    __replace__ = replace  # For copy.replace, from Python 3.13.

    def __add__(self, other: Chunk) -> Chunk:
        if not isinstance(other, Chunk):
            return NotImplemented
        return total((self, other))

    def __radd__(self, other: int) -> Chunk:
        if type(other) is not int or other != 0:  # sum() starts from 0.
            return NotImplemented
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Chunk):
            return NotImplemented
        return _said(self) == _said(other)

    def __repr__(self) -> str:
        return f"Chunk({', '.join(f'{name}={exact_json.shortened(value)!r}' for name, value in _said(self).items())})"

    def __setstate__(self, state: tuple[None, JSON]) -> None:
        """Older pickles lack the fields that later releases have added."""
        for name, value in {"step": 0, "paused": False, **state[1]}.items():
            setattr(self, name, value)

    def to_dict(self) -> dict[str, Any]:
        """The chunk as plain JSON data, with a format version. Empty fields are left out."""
        version = 2 if self.step else 1
        if self.paused or own_metadata.needs_version_4(self.metadata):
            version = 4
        return stored.store("chunk", {"content_blocks": [], **_said(self)}, ChunkRecord, version)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Chunk:
        """Open what `to_dict()` gave. Damaged data and newer formats raise `InvalidDataError`."""
        record: ChunkRecord = stored.opened(data, "chunk", ChunkRecord)
        for block in (*record["content_blocks"], *record.get("finished", ())):
            said = {key: value for key, value in block.items() if value is not None}
            if not _is_fragment(block) or not shapes.fields_fit(said, shapes.SHAPES[block["type"]]):
                raise stored.damaged("chunk", f"{block!r:.80} is not a standard block with an index")
        return Chunk(**cast(JSON, record))


def _said(chunk: Chunk) -> JSON:
    """The chunk's fields that are not empty."""
    return {name: value for name in ChunkRecord.__annotations__ if (value := getattr(chunk, name)) or value == ""}


def _is_fragment(block: Mapping[str, Any]) -> bool:
    kind = block.get("type")
    return type(block.get("index")) is int and isinstance(kind, str) and kind in KNOWN_BLOCK_TYPES


def _indexed(blocks: Iterable[Any]) -> list[Fragment]:
    """The blocks as a list. Raises ValueError unless each is a standard block with an integer index."""
    checked = list(blocks)
    for block in checked:
        if not isinstance(block, dict) or not _is_fragment(block):
            raise ValueError(f"a chunk holds standard blocks with an integer 'index', not {block!r:.80}")
    return checked


def fragments_of(chunk: Chunk) -> list[Fragment]:
    """A chunk's `content_blocks`, typed as fragments."""
    return chunk.content_blocks  # type: ignore[return-value]


def finished_in(chunk: Chunk) -> list[Fragment]:
    """A chunk's `finished`, typed as fragments."""
    return chunk.finished  # type: ignore[return-value]


class _TrustedChunk(Chunk):
    """A chunk whose id, usage and other facts are in its `__dict__`, so that the absent ones cost nothing."""

    if not TYPE_CHECKING:
        __init__ = object.__init__
    id = model = dialect = usage = finish_reason = None
    complete = paused = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle and copy as a plain chunk, so that no pickle names a private class."""
        return Chunk, (), (None, {name: getattr(self, name) for name in Chunk.__slots__})


def trusted_chunk(
    fragments: list[Fragment], finished: list[Fragment], facts: Facts, metadata: JSON, warnings: list[str], step: int
) -> Chunk:
    """A chunk of parts that blockfold has made itself. It keeps them as they are, with no check and no copy."""
    chunk = _TrustedChunk()
    chunk.__dict__ = facts  # type: ignore[assignment]
    chunk.content_blocks = fragments  # type: ignore[assignment]
    chunk.finished = finished  # type: ignore[assignment]
    chunk.metadata = metadata
    chunk.warnings = warnings
    chunk.step = step
    return chunk


class Delta(Chunk):
    """A chunk that only adds a piece to one block. Nearly every chunk is one, so it builds its fields on demand."""

    __slots__ = ("piece", "place")
    place: tuple[int, str]  # The block's index and type.
    piece: str

    if not TYPE_CHECKING:
        __init__ = object.__init__  # Its makers fill the slots themselves, which saves a call.
    id = model = dialect = finish_reason = None
    complete = paused = False
    content_blocks = property(lambda self: [delta_fragment(self.place[0], self.place[1], self.piece)])
    finished = warnings = property(lambda self: [])
    metadata = property(lambda self: {})

    @property
    def text(self) -> str:
        return self.piece if self.place[1] == "text" else ""

    @property
    def reasoning(self) -> str:
        return self.piece if self.place[1] == "reasoning" else ""

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as a plain chunk, so that no pickle names a private class."""
        return Chunk.from_dict, (self.to_dict(),)


def delta(place: tuple[int, str], piece: str, usage: UsageMetadata | None, step: int = 0) -> Delta:
    """Make a `Delta`. `place` is the index and the type of the block that the piece belongs to."""
    chunk = Delta()
    chunk.place = place
    chunk.piece = piece
    chunk.usage = usage
    chunk.step = step
    return chunk


def in_step(chunk: Chunk, step: int) -> Chunk:
    """A chunk with its `step` set to this number. If that changes it, the result is a copy."""
    if chunk.step == step:
        return chunk
    if isinstance(chunk, Delta):
        return delta(chunk.place, chunk.piece, chunk.usage, step)
    moved = copy(chunk)
    moved.step = step
    return moved


def as_delta(chunk: Chunk) -> Delta | None:
    """An equal `Delta` for a chunk that holds only one piece and the usage, or None for any other chunk."""
    if isinstance(chunk, Delta):
        return chunk
    if len(chunk.content_blocks) != 1 or chunk.finished:
        return None
    (fragment,) = fragments_of(chunk)
    piece = streamed_text(fragment)
    if not piece or not isinstance(piece, str):
        return None
    candidate = delta((fragment["index"], fragment["type"]), piece, chunk.usage, chunk.step)
    return candidate if candidate == chunk else None


def add_chunk(fold: Fold, chunk: Chunk) -> None:
    facts = fold.facts
    if chunk.step != fold.step:
        _enter_step(fold, chunk)
    if facts["complete"] or chunk.dialect is not None:
        _refuse_another_answer(facts, chunk)
    if chunk.usage is not None:
        facts["usage"] = chunk.usage
    if isinstance(chunk, Delta):
        index, kind = chunk.place
        fold.add_piece(index, kind, chunk.piece)
        return
    fold.add_fragments(fragments_of(chunk))
    for block in chunk.finished:
        fold.draft(block["index"]).finished = True
    if chunk.id is not None:
        facts["id"] = chunk.id
    if chunk.model is not None:
        facts["model"] = chunk.model
    if chunk.dialect is not None:
        facts["dialect"] = chunk.dialect
    if chunk.finish_reason is not None:
        facts["finish_reason"] = chunk.finish_reason
    if chunk.paused:
        facts["paused"] = True
    facts["complete"] |= chunk.complete
    fold.metadata.update(chunk.metadata)
    fold.warnings += chunk.warnings


def _enter_step(fold: Fold, chunk: Chunk) -> None:
    """Give the sum the step of its first chunk. A later chunk of another step raises, unless it is empty."""
    if not isinstance(chunk, Delta) and not _said(chunk):  # An empty chunk adds to any step.
        return
    if fold.step is not None:
        raise InvalidDataError(f"these are chunks of steps {fold.step} and {chunk.step}: add up each step by itself")
    fold.step = chunk.step


def _refuse_another_answer(facts: Facts, chunk: Chunk) -> None:
    """Raise if the chunk belongs to another answer than `facts` do. The indexes of their blocks would collide."""
    is_renamed = chunk.id is not None and chunk.id != facts.get("id", chunk.id)
    if facts["complete"] and (chunk.content_blocks or chunk.finished or is_renamed):
        raise _two_answers("more follows a chunk that is complete")
    if chunk.dialect is not None and chunk.dialect != facts.get("dialect", chunk.dialect):
        raise _two_answers("their dialects differ")


def _two_answers(sign: str) -> InvalidDataError:
    return InvalidDataError(f"these are chunks of two answers, since {sign}: read each answer by itself")


def total(chunks: Iterable[Chunk]) -> Chunk:
    """The sum of the chunks, in linear time."""
    fold = Fold()
    finished: list[Fragment] = []
    for chunk in chunks:
        add_chunk(fold, chunk)
        finished += finished_in(chunk)
    return trusted_chunk(fold.fragments(), finished, fold.facts, fold.metadata, fold.warnings, fold.step or 0)
