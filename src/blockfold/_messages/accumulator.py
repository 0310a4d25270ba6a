"""Chunks to a message."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from blockfold._chunks.fragments import Rope
from blockfold._messages.chunk import Chunk, Fold
from blockfold._messages.errors import BlockfoldError
from blockfold._messages.message import Message, message_of
from blockfold._messages.partial_json import PartialJSON


class LiveValues:
    """A parser for each block that someone has asked about, fed only when they ask again."""

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._parsers: dict[int, tuple[Rope, int, PartialJSON]] = {}

    def of(self, index: int) -> Any:
        fields = draft.fields if (draft := self._fold.drafts.get(index)) else {}
        nothing_yet: Any = {} if str(fields.get("type")).endswith("tool_call_chunk") else None
        text = fields.get("args", fields.get("text"))
        if not isinstance(text, Rope):
            return nothing_yet
        earlier, read, parser = self._parsers.get(index) or (None, 0, None)
        if parser is None or earlier is not text:  # A `replace` fragment starts the text anew.
            read, parser = 0, PartialJSON()
        with suppress(BlockfoldError):  # The finished call reports bad JSON. Until then, show what came before it.
            parser.feed(text.since(read))
        self._parsers[index] = text, len(text), parser
        return nothing_yet if parser.value is None else parser.value


class Accumulator:
    """Adds up chunks one at a time, in linear time."""

    def __init__(self) -> None:
        self._fold = Fold()
        self._live = LiveValues(self._fold)

    def add(self, chunk: Chunk) -> None:
        """Add the next chunk."""
        if not isinstance(chunk, Chunk):
            raise TypeError(
                f"expected a Chunk, not {type(chunk).__name__}: stream() and Decoder turn events into chunks"
            )
        try:
            self._fold.add(chunk)
        except BlockfoldError as error:
            error._partial = self.message
            raise

    @property
    def message(self) -> Message:
        """The message so far. Later chunks do not change it."""
        return message_of(self._fold)

    def partial_args(self, index: int) -> Any:
        """The arguments so far of the call with this index, or the JSON so far in a text block.

        The value is a live view, which the next call updates in place. It is `{}` for a call with no arguments yet,
        and None where there is no JSON.
        """
        return self._live.of(index)


def merge(chunks: Iterable[Chunk]) -> Message:
    """The message that the chunks add up to."""
    accumulator = Accumulator()
    for chunk in chunks:
        accumulator.add(chunk)
    return accumulator.message
