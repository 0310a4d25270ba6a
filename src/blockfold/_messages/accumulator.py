"""Chunks to a message, and a block's JSON while it streams."""

from collections.abc import Iterable
from typing import Any, TypedDict

from blockfold._chunks.chunk import Chunk, add_chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragments import CLIENT_CALLS, FINISHED_CALL, WITHDRAWN, extras_of
from blockfold._chunks.rope import Rope
from blockfold._errors import BlockfoldError
from blockfold._json.fence import Fence
from blockfold._json.partial_json import PartialJSON
from blockfold._messages.message import Message, message_of


class PartialCall(TypedDict):
    """A client's call as far as it has arrived. It is for display, and must never be run."""

    index: int
    id: str | None
    name: str | None
    args: dict[str, Any]


class LiveValue:
    """The JSON so far in one block's text."""

    def __init__(self, text: Rope, may_be_fenced: bool) -> None:
        self.text = text
        self.is_invalid = False  # The text has turned out to be no JSON, at least from its start.
        self._read = 0
        self._parser = PartialJSON()
        self._fence = Fence() if may_be_fenced else None
        self._value_at_start: Any = None  # It stands until a fence opens.

    def catch_up(self) -> Any:
        new = self.text.since(self._read)
        self._read += len(new)
        try:
            self._parser.feed(self._fence.inside(new) if self._fence else new)
        except BlockfoldError:  # The finished call reports bad JSON. Until then, show what came before it.
            self.is_invalid = True
            if self._fence and self._fence.is_unfenced:
                return self._look_for_a_fence()
        return self._value_at_start if self._parser.value is None else self._parser.value

    def _look_for_a_fence(self) -> Any:
        """The text began as a JSON value does, and has turned out to be prose."""
        self._value_at_start = self._parser.value
        self._read, self._parser, self._fence = 0, PartialJSON(), Fence(may_be_unfenced=False)
        return self.catch_up()


class LiveValues:
    """A parser for each block that someone has asked about, fed only when they ask again."""

    __slots__ = ("_fold", "_values")

    def __init__(self, fold: Fold) -> None:
        self._fold = fold
        self._values: dict[int, LiveValue] = {}

    def of(self, index: int) -> Any:
        draft = self._fold.drafts.get(index)
        if draft is None:
            return None
        is_call = draft.fields.get("type") in FINISHED_CALL
        text = draft.ropes.get("args" if is_call else "text")
        value = None if text is None else self._live(index, text, is_call).catch_up()
        if is_call and value is None:
            return {}
        return value

    def calls(self) -> list[PartialCall]:
        """The client's calls in their order, without those that the provider has taken back."""
        calls = []
        for index, draft in sorted(self._fold.drafts.items()):
            fields = draft.fields
            if fields.get("type") not in CLIENT_CALLS or WITHDRAWN in extras_of(fields):
                continue
            args = self.of(index) if fields["type"] == "tool_call_chunk" else fields.get("args")
            shown = args if isinstance(args, dict) else {}
            calls.append(PartialCall(index=index, id=fields.get("id"), name=fields.get("name"), args=shown))
        return calls

    def _live(self, index: int, text: Rope, is_call: bool) -> LiveValue:
        live = self._values.get(index)
        if live is None or live.text is not text:  # A `replace` fragment starts the text anew.
            live = self._values[index] = LiveValue(text, may_be_fenced=not is_call)
        return live


class Accumulator:
    """Adds up chunks one at a time, in linear time.

    ```pycon
    >>> accumulator = Accumulator()
    >>> accumulator.add(Chunk([{"type": "tool_call_chunk", "index": 0, "name": "tide", "args": '{"port": "Bre'}]))
    >>> accumulator.partial_args(0)
    {'port': 'Bre'}

    ```
    """

    __module__ = "blockfold"

    def __init__(self) -> None:
        self._fold = Fold()
        self._live = LiveValues(self._fold)

    def add(self, chunk: Chunk) -> None:
        """Add the next chunk. One that belongs to another answer raises `InvalidDataError`."""
        if not isinstance(chunk, Chunk):
            raise TypeError(
                f"expected a Chunk, not {type(chunk).__name__}: stream() and Decoder turn events into chunks"
            )
        try:
            add_chunk(self._fold, chunk)
        except BlockfoldError as error:
            error.partial = self.message
            raise

    @property
    def message(self) -> Message:
        """The message so far. Later chunks do not change it."""
        return message_of(self._fold)

    def partial_args(self, index: int) -> Any:
        """The arguments so far of the call with this index, or the JSON so far in a text block.

        That JSON may stand in a Markdown code fence, after any prose.

        The value is a live view, which the next call updates in place. It is `{}` for a call with no arguments yet,
        and None where there is no JSON.
        """
        return self._live.of(index)


def merge(chunks: Iterable[Chunk]) -> Message:
    """The message that the chunks add up to.

    ```pycon
    >>> merge(Chunk([{"type": "text", "text": piece, "index": 0}]) for piece in ("At ", "noon.")).text
    'At noon.'

    ```
    """
    accumulator = Accumulator()
    for chunk in chunks:
        accumulator.add(chunk)
    return accumulator.message
