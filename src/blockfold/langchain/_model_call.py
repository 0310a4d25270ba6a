"""One call of a model: which pieces are its own, its chunks so far, and whether more can be expected."""

from langchain_core import messages as lc

from blockfold._chunks.chunk import Chunk
from blockfold._json import get
from blockfold.langchain._block_events import BlockEventConverter
from blockfold.langchain._converter import ChunkConverter
from blockfold.langchain._events import task_id_of
from blockfold.langchain._signals import Piece

_MADE_UP_ID = "lc_run"  # LangChain gives this to each chunk that its provider has not named.


class ModelCall:
    """One call of a model, from its first piece on."""

    def __init__(self, first: Piece) -> None:
        self.run_id = first.run_id
        self.task_id = task_id_of(first.metadata)
        self.ids: set[str | None] = set()
        self.chunks: list[Chunk] = []
        self.has_ended = False  # No more pieces are expected, whether or not the answer is complete.
        self.has_failed = False
        self.may_have_been_retried = False  # Its node has begun another call since its last chunk.
        self.is_given_up = False  # Its step has closed unfinished.
        self._metadata = first.metadata
        self._is_version_3 = isinstance(first.part, dict)
        self._chunk_converter = ChunkConverter()
        self._event_converter = BlockEventConverter() if self._is_version_3 else None

    def owns(self, piece: Piece) -> bool:
        """Whether a piece is of this call.

        Some providers name only their first chunk. LangGraph gives each model call one metadata object.
        """
        if self.run_id is not None or piece.run_id is not None or isinstance(piece.part, dict):
            return piece.run_id == self.run_id
        if piece.part.id in self.ids:
            return True
        kinds = {str(each).startswith(_MADE_UP_ID) for each in self.ids}
        return piece.metadata is self._metadata and str(piece.part.id).startswith(_MADE_UP_ID) not in kinds

    def add(self, piece: Piece) -> None:
        self.has_ended = self.has_failed = self.may_have_been_retried = False
        if isinstance(piece.part, lc.AIMessageChunk):
            self.ids.add(piece.part.id)
            self.chunks += self._chunk_converter.add(piece.part)
        elif self._event_converter:
            self.chunks += self._event_converter.add(piece.part)

    def complete(self) -> None:
        self.chunks.append((self._event_converter or self._chunk_converter).end())
        self.has_ended, self.has_failed = True, False

    def fail(self) -> None:
        self.has_ended = self.has_failed = True

    def note_later_call(self, first: Piece) -> None:
        """Learn from the start of another call what the source does not say of this unfinished one."""
        if self.run_id is not None and not self._is_version_3:
            return  # Version 2 reports a failure itself.
        if self.task_id and self.task_id == task_id_of(first.metadata):
            self.may_have_been_retried = True
        elif self._is_version_3 and self._is_in_an_earlier_step(first):
            self.fail()  # Version 3 withholds the mode "tasks", but a graph's step begins when the last has ended.

    def _is_in_an_earlier_step(self, other: Piece) -> bool:
        both = (self._metadata, other.metadata)
        graphs = {get.text(metadata, "langgraph_checkpoint_ns").rpartition("|")[0] for metadata in both}
        own_step, other_step = (int(metadata.get("langgraph_step", 0)) for metadata in both)
        return len(graphs) == 1 and own_step < other_step
