"""Reads the one answer in the events of a model or a chain."""

from langchain_core import messages as lc

from blockfold._chunks.chunk import Chunk
from blockfold._errors import InvalidDataError
from blockfold._messages.message import Message, chunk_of
from blockfold.langchain._converter import ChunkConverter
from blockfold.langchain._events import EventReader, task_id_of
from blockfold.langchain._messages import from_langchain
from blockfold.langchain._model_call import ModelCall
from blockfold.langchain._signals import CallEnded, Piece

_SEVERAL_ANSWERS = "the source holds more than one answer, and from_stream reads only one: use from_graph"


class AnswerReader:
    """The chunks of a source's only model call. The last waits for the source's end, so that a chain runs to it."""

    def __init__(self) -> None:
        self._reader = EventReader()
        self._call: ModelCall | None = None
        self._whole: Message | None = None
        self._is_complete = False

    def add(self, event: object) -> list[Chunk]:
        chunks: list[Chunk] = []
        for signal in self._reader.read(event):
            if isinstance(signal, Piece):
                chunks += self._add_piece(signal)
            elif isinstance(signal, CallEnded):
                self._is_complete = not signal.has_failed
            elif isinstance(signal, lc.AIMessage):
                if self._call or self._whole is not None:
                    raise InvalidDataError(_SEVERAL_ANSWERS)
                self._whole = from_langchain(signal)
        return chunks

    def _add_piece(self, piece: Piece) -> list[Chunk]:
        call = self._call = self._call or ModelCall(piece)
        if self._whole is not None or call.run_id != piece.run_id or call.task_id != task_id_of(piece.metadata):
            raise InvalidDataError(_SEVERAL_ANSWERS)
        call.add(piece)
        self._is_complete = piece.run_id is None  # Plain chunks are complete wherever they end.
        chunks, call.chunks = call.chunks, []
        return chunks

    def end(self) -> list[Chunk]:
        """The chunk that completes the answer, or none if the call has broken off."""
        if self._whole is not None:
            return [chunk_of(self._whole)]
        if self._call:
            if self._is_complete:
                self._call.complete()
            return self._call.chunks
        if kind := self._reader.first_kind:
            raise InvalidDataError(
                f"from_stream found no answer in the source's events, of which the first is a {kind}: "
                "give it a chat model's astream(...) or astream_events(...)"
            )
        return [ChunkConverter().end()]
