"""A stream as LangChain's `AIMessageChunk`s."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any, cast

from langchain_core import messages as lc

from blockfold._chunks.chunk import Chunk, add_chunk, finished_in, fragments_of
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, PROSE_TYPES, is_blank, streamed_text
from blockfold._io.hand_over import items_of, replay_of
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import message_of
from blockfold.langchain._messages import call_fields, copied, response_metadata


class _Bridge:
    """LangChain's `+` joins repeated strings, sums numbers and repairs cut-off arguments.

    So text goes out as it comes, a call when it has finished, and all that may still change once, at the end.
    """

    def __init__(self) -> None:
        self._fold = Fold()
        self._sent: dict[int, JSON] = {}
        self._streamed: dict[int, list[str]] = {}
        self._has_begun = False
        self._id: str | None = None

    def step(self, chunk: Chunk) -> Iterator[lc.AIMessageChunk]:
        add_chunk(self._fold, chunk)
        content: list[JSON] = []
        for fragment in fragments_of(chunk):
            index, kind = fragment["index"], fragment["type"]
            if kind in PROSE_TYPES and (piece := self._news(index, fragment)):
                self._sent[index] = {"type": kind, kind: piece}
                content.append({"type": kind, kind: piece, "index": index})
        for block in finished_in(chunk):
            if block["index"] not in self._sent and block["type"] not in PROSE_TYPES:
                early = self._sent[block["index"]] = _settled_part(block)
                content.append(early | {"index": block["index"]})
        if content:
            yield self._chunk(content, response_metadata={"output_version": "v1"})

    def _news(self, index: int, fragment: Fragment) -> str:
        pieces = self._streamed.setdefault(index, [])
        piece = streamed_text(fragment)
        if fragment.get("replace"):  # Text cannot be taken back, so only what follows it can go out.
            sent = "".join(pieces)
            piece = piece.removeprefix(sent) if piece.startswith(sent) else ""
        pieces.append(piece)
        return piece

    def last(self) -> lc.AIMessageChunk:
        content = []
        for index, draft in sorted(self._fold.drafts.items()):
            if draft.fields and not is_blank(block := draft.block()):
                sent = self._sent.get(index, {})
                rest = {key: value for key, value in block.items() if key not in sent or key in ("type", "value")}
                if len(rest) > 1 or not sent:
                    content.append(copied(rest) | {"index": index})
        message = message_of(self._fold)
        fields = {"usage_metadata": message.usage, "response_metadata": response_metadata(message)}
        return self._chunk(content, chunk_position="last", **fields)

    def _chunk(self, content: list[Any], **fields: Any) -> lc.AIMessageChunk:
        calls = [
            # LangChain would repair an invalid call's raw arguments, so it gets some that it cannot parse.
            call_fields(block)
            | {"args": "(invalid)" if "error" in block else exact_json.dumps(block["args"]), "index": block["index"]}
            for block in content
            if block["type"] in CLIENT_CALLS and "args" in block
        ]
        if not self._has_begun:  # All chunks have one id, or none, because LangChain groups them by it.
            self._has_begun, self._id = True, self._fold.facts.get("id")
        return lc.AIMessageChunk(content=content, id=self._id, tool_call_chunks=cast(Any, calls), **fields)


def _settled_part(block: Fragment) -> JSON:
    """What of a finished block can no longer change. It holds the block's place in the order."""
    if block["type"] == "non_standard":
        return {"type": "non_standard", "value": get.only(block["value"], "type")}
    is_client_call = block["type"] in CLIENT_CALLS
    later = ("index", "extras") if is_client_call else ("index", "extras", "id", "tool_call_id", "output")
    early: JSON = copied({key: value for key, value in block.items() if key not in later})
    return early


async def to_chunks(chunks: AsyncIterable[Chunk]) -> AsyncIterator[lc.AIMessageChunk]:
    """A stream as `AIMessageChunk`s, whose own `+` gives the right message. A failed stream raises.

    ```python
    async for chunk in to_chunks(stream(response)):
        print(chunk.text, end="")
    ```
    """
    bridge = _Bridge()
    async for chunk in items_of(chunks):
        for made in bridge.step(chunk):
            yield made
    yield bridge.last()


def to_chunks_sync(chunks: Iterable[Chunk]) -> Iterator[lc.AIMessageChunk]:
    """The same as `to_chunks`, for a blocking stream.

    ```python
    assert list(to_chunks_sync(stream_sync(body)))[-1].chunk_position == "last"
    ```
    """
    bridge = _Bridge()
    for chunk in replay_of(chunks) or chunks:
        yield from bridge.step(chunk)
    yield bridge.last()
