"""The running sum of one answer's chunks. Every message that a stream gives is made from one."""

from collections.abc import Iterable

from blockfold._chunks.fragment_types import Facts, Fragment
from blockfold._chunks.fragments import STREAMED_KEY, Draft, delta_fragment, is_blank
from blockfold._json.exact_json import JSON


class Fold:
    """All that an answer's chunks have said so far: a draft for each block, and the facts of the whole."""

    __slots__ = ("drafts", "facts", "metadata", "step", "warnings")

    def __init__(self) -> None:
        self.drafts: dict[int, Draft] = {}
        self.facts: Facts = {"complete": False}
        self.step: int | None = None  # Until a chunk that says anything has been added.
        self.metadata: JSON = {}
        self.warnings: list[str] = []

    def draft(self, index: int) -> Draft:
        """The draft at this index, which is made if there is none."""
        draft = self.drafts.get(index)
        if draft is None:
            draft = self.drafts[index] = Draft()
        return draft

    def add_fragments(self, fragments: Iterable[Fragment]) -> None:
        for fragment in fragments:
            self.draft(fragment["index"]).add(fragment)

    def add_piece(self, index: int, kind: str, piece: str) -> None:
        """Append a piece to a block. Once the block has its keys, this is five times faster than adding a fragment."""
        draft = self.draft(index)
        fields = draft.fields
        if fields.get("type") == kind and (kind != "tool_call_chunk" or ("id" in fields and "name" in fields)):
            draft.rope(STREAMED_KEY[kind]).append(piece)
        else:
            draft.add(delta_fragment(index, kind, piece))

    def in_order(self) -> list[Draft]:
        """The drafts in the order of their indexes, without those that were only named as finished."""
        return [draft for index in sorted(self.drafts) if (draft := self.drafts[index]).fields]

    def fragments(self) -> list[Fragment]:
        return [draft.fragment() for draft in self.in_order()]

    def blocks(self) -> list[Fragment]:
        """The blocks as a message holds them."""
        may_go_on = not (self.facts["complete"] or self.facts.get("finish_reason"))
        blocks = []
        for index in sorted(self.drafts):
            draft = self.drafts[index]
            if draft.fields and not is_blank(block := draft.block(may_go_on)):
                blocks.append(block)
        return blocks


def one_for_each_index(fragments: list[Fragment]) -> list[Fragment]:
    """Add up the fragments that share an index, and order the sums by index, as a chunk holds them."""
    if len(fragments) < 2:
        return fragments
    fold = Fold()
    fold.add_fragments(fragments)
    return fold.fragments()
