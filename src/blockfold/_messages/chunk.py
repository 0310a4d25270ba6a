"""`Chunk`, the one streaming type, and its sum."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

from blockfold._chunks import shapes
from blockfold._chunks.fragments import STREAMED_KEY, Draft, delta_fragment
from blockfold._chunks.shapes import FinishReason
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._messages.errors import InvalidDataError
from blockfold.blocks import KNOWN_BLOCK_TYPES, ContentBlock, UsageMetadata

_LATEST_WINS = ("id", "model", "dialect", "usage", "finish_reason")
_FIELDS = {"content_blocks": list[dict[str, Any]], "finished": list[dict[str, Any]], **shapes.ANSWER_FIELDS}


class Chunk:
    """A step of a stream. Chunks add up with `+` in any grouping, and their sum is the message.

    `content_blocks` holds fragments, one for each `index`. `finished` holds a snapshot of each block that ended in
    this chunk. `usage` is the total so far. Treat a chunk, and all that it holds, as read-only.
    """

    __slots__ = (
        "complete",
        "content_blocks",
        "dialect",
        "finish_reason",
        "finished",
        "id",
        "metadata",
        "model",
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
        dialect: str | None = None,
        usage: UsageMetadata | None = None,
        finish_reason: FinishReason | None = None,
        complete: bool = False,
        metadata: Mapping[str, Any] | None = None,
        warnings: Iterable[str] = (),
    ) -> None:
        self.content_blocks = cast(list[ContentBlock], _one_for_each_index(_indexed(content_blocks)))
        self.finished = cast(list[ContentBlock], _indexed(finished))
        self.id = id
        self.model = model
        self.dialect = dialect
        self.usage = usage
        self.finish_reason = finish_reason
        self.complete = complete
        self.metadata = dict(metadata) if metadata else {}
        self.warnings = list(warnings)

    @property
    def text(self) -> str:
        """The answer text that this chunk adds."""
        return joined(self.content_blocks, "text")

    @property
    def reasoning(self) -> str:
        """The reasoning text that this chunk adds."""
        return joined(self.content_blocks, "reasoning")

    def __add__(self, other: Chunk) -> Chunk:
        return total((self, other)) if isinstance(other, Chunk) else NotImplemented

    def __radd__(self, other: int) -> Chunk:
        return self if type(other) is int and other == 0 else NotImplemented  # sum() starts from 0.

    def __eq__(self, other: object) -> bool:
        return self._fields() == other._fields() if isinstance(other, Chunk) else NotImplemented

    def __repr__(self) -> str:
        return (
            f"Chunk({', '.join(f'{name}={exact_json.shortened(value)!r}' for name, value in self._fields().items())})"
        )

    def _fields(self) -> JSON:
        """The fields that say something."""
        return {name: value for name in _FIELDS if (value := getattr(self, name)) or value == ""}

    def to_dict(self) -> dict[str, Any]:
        """The chunk as plain JSON data, with a format version. Empty fields are left out."""
        return shapes.store("chunk", {"content_blocks": [], **self._fields()})

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Chunk:
        """Open what `to_dict()` gave. Damaged data and newer formats raise `MalformedStreamError`."""
        fields = shapes.open_stored(data, "chunk", _FIELDS, required=("content_blocks",))
        for block in (*fields["content_blocks"], *fields.get("finished", ())):
            said = {key: value for key, value in block.items() if value is not None}
            if not _is_fragment(block) or not shapes.fields_fit(said, shapes.SHAPES[block["type"]]):
                raise shapes.damaged("chunk", f"{block!r:.80} is not a standard block with an index")
        return Chunk(**fields)


class Delta(Chunk):
    """A chunk that only adds a piece to one block. Nearly every chunk is one, so it builds its fields on demand."""

    __slots__ = ("_block", "_piece", "_usage")
    _block: tuple[int, str]  # The block's index and type.
    _piece: str
    _usage: UsageMetadata | None

    if not TYPE_CHECKING:
        __init__ = object.__init__  # The short lane fills the slots itself, which saves a call.
    id = model = dialect = finish_reason = None
    complete = False
    content_blocks = property(lambda self: [delta_fragment(self._block[0], self._block[1], self._piece)])
    usage = property(lambda self: self._usage)
    finished = warnings = property(lambda self: [])
    metadata = property(lambda self: {})

    @property
    def text(self) -> str:
        return self._piece if self._block[1] == "text" else ""

    @property
    def reasoning(self) -> str:
        return self._piece if self._block[1] == "reasoning" else ""

    def __reduce__(self) -> tuple[Any, ...]:
        return delta, (self._block, self._piece, self._usage)


def delta(block: tuple[int, str], piece: str, usage: UsageMetadata | None) -> Delta:
    chunk = Delta()
    chunk._block, chunk._piece, chunk._usage = block, piece, usage
    return chunk


def as_delta(chunk: Chunk) -> Delta | None:
    """The same chunk as a `Delta`, if a piece and the usage are all that it holds."""
    if isinstance(chunk, Delta):
        return chunk
    if len(chunk.content_blocks) != 1:
        return None
    fragment = cast(JSON, chunk.content_blocks[0])
    piece = fragment.get(STREAMED_KEY.get(fragment["type"], ""))
    if not piece or not isinstance(piece, str):
        return None
    candidate = delta((fragment["index"], fragment["type"]), piece, chunk.usage)
    return candidate if candidate == chunk else None


def joined(blocks: Iterable[Any], kind: str) -> str:
    return "".join([block.get(kind) or "" for block in blocks if block["type"] == kind])


def _is_fragment(block: Mapping[str, Any]) -> bool:
    kind = block.get("type")
    return type(block.get("index")) is int and isinstance(kind, str) and kind in KNOWN_BLOCK_TYPES


def _indexed(blocks: Iterable[Any]) -> list[JSON]:
    checked = list(blocks)
    for block in checked:
        if not isinstance(block, dict) or not _is_fragment(block):
            raise ValueError(f"a chunk holds standard blocks with an integer 'index', not {block!r:.80}")
    return checked


def _one_for_each_index(fragments: list[JSON]) -> list[JSON]:
    if len(fragments) < 2:
        return fragments
    fold = Fold()
    for fragment in fragments:
        fold.draft(fragment["index"]).add(fragment)
    return [draft.fragment() for draft in fold.in_order()]


class Fold:
    """A running sum of chunks."""

    __slots__ = ("drafts", "fields", "metadata", "warnings")

    def __init__(self) -> None:
        self.drafts: dict[int, Draft] = {}
        self.fields: JSON = {"complete": False}
        self.metadata: JSON = {}
        self.warnings: list[str] = []

    def draft(self, index: int) -> Draft:
        draft = self.drafts.get(index)
        if draft is None:
            draft = self.drafts[index] = Draft()
        return draft

    def in_order(self) -> list[Draft]:
        return [draft for index in sorted(self.drafts) if (draft := self.drafts[index]).fields]

    def _refuse_another_answer(self, chunk: Chunk) -> None:
        """Blocks of two answers have the same indexes, so their sum would be neither."""
        is_renamed = chunk.id is not None and chunk.id != self.fields.get("id", chunk.id)
        if chunk.content_blocks or chunk.finished or is_renamed:
            raise _two_answers("more follows a chunk that is complete")

    def add(self, chunk: Chunk) -> None:
        if self.fields["complete"]:
            self._refuse_another_answer(chunk)
        if chunk.dialect is not None and chunk.dialect != self.fields.get("dialect", chunk.dialect):
            raise _two_answers("their dialects differ")
        if isinstance(chunk, Delta):
            index, kind = chunk._block
            draft = self.draft(index)
            # The general case below would do the same, five times slower.
            if draft.fields.get("type") == kind and (
                kind != "tool_call_chunk" or {"id", "name"} <= draft.fields.keys()
            ):
                draft.rope(STREAMED_KEY[kind]).append(chunk._piece)
                if chunk._usage is not None:
                    self.fields["usage"] = chunk._usage
                return
        for fragment in cast(list[JSON], chunk.content_blocks):
            self.draft(fragment["index"]).add(fragment)
        for block in chunk.finished:
            self.draft(block["index"]).finished = True
        for name in _LATEST_WINS:
            if (value := getattr(chunk, name)) is not None:
                self.fields[name] = value
        self.fields["complete"] |= chunk.complete
        self.metadata.update(chunk.metadata)
        self.warnings += chunk.warnings


def _two_answers(sign: str) -> InvalidDataError:
    return InvalidDataError(f"these are chunks of two answers, since {sign}: read each answer by itself")


def total(chunks: Iterable[Chunk]) -> Chunk:
    """The sum of the chunks, in linear time."""
    fold = Fold()
    finished: list[ContentBlock] = []
    for chunk in chunks:
        fold.add(chunk)
        finished += chunk.finished
    summed = Chunk(finished=finished, metadata=fold.metadata, warnings=fold.warnings, **fold.fields)
    summed.content_blocks = cast(list[ContentBlock], [draft.fragment() for draft in fold.in_order()])
    return summed
