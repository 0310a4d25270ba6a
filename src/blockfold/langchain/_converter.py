"""One answer of a LangChain model as chunks.

Prose and arguments go out as they come. All else is read once, from LangChain's own sum, and added at the end.
"""

from collections import deque
from collections.abc import Iterator

from langchain_core import messages as lc
from langchain_core.messages.ai import add_ai_message_chunks

from blockfold._chunks import make
from blockfold._chunks.chunk import Chunk, add_chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, PROSE_TYPES, delta_fragment, streamed_text, with_text
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message, blocks_of, origin_of
from blockfold.langchain._messages import from_langchain

_ROOM_FOR_HIDDEN = 2  # An item that does not stream makes at most two blocks: a server's call, and its result.


class ChunkConverter:
    """Gives the chunks for each of LangChain's, and last the one that completes the answer."""

    def __init__(self) -> None:
        self._parts: list[lc.AIMessageChunk] = []
        self._fold = Fold()
        self._indexes: dict[object, int] = {}
        self._next_index = 0
        self._last_kind = ""
        self._stretch = 0  # Counts the changes of kind among items that have no index.

    def add(self, part: lc.AIMessageChunk) -> list[Chunk]:
        content = [part.content] if isinstance(part.content, str) else part.content
        items = [self._indexed(item) for item in content if item]
        self._parts.append(part.model_copy(update={"content": items}))
        fragments = list(self._live_fragments(part, items))
        if not fragments:
            return []
        chunk = Chunk(fragments)
        add_chunk(self._fold, chunk)
        return [chunk]

    def _indexed(self, item: str | JSON) -> JSON:
        """LangChain joins only those pieces that have the same index."""
        fields = {"type": "text", "text": item} if isinstance(item, str) else item
        kind = get.text(fields, "type")
        self._stretch += kind != self._last_kind
        self._last_kind = kind
        if fields.get("index") is None and kind in ("text", "thinking", "reasoning"):
            return fields | {"index": f"lc_{self._stretch}"}
        return fields

    def _live_fragments(self, part: lc.AIMessageChunk, items: list[JSON]) -> Iterator[Fragment]:
        if thought := part.additional_kwargs.get("reasoning_content"):
            yield delta_fragment(self._index_of("reasoning_content"), "reasoning", thought)
        for item in items:
            pieces = [piece for piece in _prose_of(item) if piece[2]]
            if not pieces and item.get("type") not in ("text", "tool_use", "function_call", "input_json_delta"):
                self._index_of(("hidden", item.get("index", len(self._parts))), _ROOM_FOR_HIDDEN)
            for kind, position, text in pieces:
                yield delta_fragment(self._index_of((kind, item.get("index"), position)), kind, text)
        for call in part.tool_call_chunks:
            key = "call", call["id"] if call["index"] is None else call["index"]
            if key in self._indexes or call["name"]:  # A server tool's arguments come here too, with no name.
                fragment = make.call(call["id"] or "", call["name"] or "", call["args"] or "")
                yield fragment | {"index": self._index_of(key)}

    def _index_of(self, key: object, room: int = 1) -> int:
        if key not in self._indexes:
            self._indexes[key] = self._next_index
            self._next_index += room
        return self._indexes[key]

    def end(self) -> Chunk:
        """The chunk that completes the answer, from the sum of the parts."""
        closing = lc.AIMessageChunk(content=[], chunk_position="last")
        return self.end_as(from_langchain(add_ai_message_chunks(*self._parts, closing) if self._parts else closing))

    def end_as(self, message: Message) -> Chunk:
        """The chunk that turns what has streamed into this final message."""
        live = {index: draft.fragment() for index, draft in self._fold.drafts.items()}
        blocks = [block for block in blocks_of(message) if block["type"] not in CLIENT_CALLS or block["name"]]
        placed = _placed(blocks, live, self._next_index)
        fragments = [_closing_fragment(block, live.get(index)) | {"index": index} for index, block in placed.items()]
        fragments += [make.text(replace=True) | {"index": index} for index in live.keys() - placed.keys()]
        finished = [block | {"index": index} for index, block in placed.items() if "error" not in block]
        named = {name: getattr(message, name) for name in ("id", "model", "usage", "finish_reason", "metadata")}
        return Chunk(fragments, finished=finished, dialect=origin_of(message), complete=True, **named)


def _prose_of(item: JSON) -> Iterator[tuple[str, object, str]]:
    """The kind, the place within the item, and the text of each piece, in any integration's spelling."""
    kind = item.get("type")
    if kind in ("text", "refusal"):
        yield kind, None, get.text(item, kind)
    elif kind in ("thinking", "reasoning") and isinstance(item.get(kind), str):
        yield "reasoning", None, item[kind]
    elif kind == "reasoning":
        for summary in get.optional_objs(item, "summary"):
            yield "reasoning", summary.get("index"), get.text(summary, "text")
    elif kind == "reasoning_content":
        yield "reasoning", None, get.text(get.optional_obj(item, kind), "text")


def _identity(block: Fragment) -> object:
    if block["type"] in CLIENT_CALLS:
        return "call", block.get("name")
    return block["type"], streamed_text(block)


def _placed(blocks: list[Fragment], live: dict[int, Fragment], next_index: int) -> dict[int, Fragment]:
    """Each final block under the index that it streamed under, or else the first free one after the block before."""
    streamed: dict[object, deque[int]] = {}
    for index, fragment in live.items():
        streamed.setdefault(_identity(fragment), deque()).append(index)
    placed: dict[int, Fragment] = {}
    index = -1
    for block in blocks:
        if indexes := streamed.get(_identity(block)):
            index = indexes.popleft()
        elif index + 1 in live or index + 1 in placed:
            index = max(next_index, max(placed, default=0) + 1)
        else:
            index += 1
        placed[index] = block
    return placed


def _closing_fragment(block: Fragment, live: Fragment | None) -> Fragment:
    """What makes the streamed block the final one."""
    if block["type"] in PROSE_TYPES:
        return with_text(block, "") if live else block
    if block["type"] not in CLIENT_CALLS:
        return block
    extras = block.get("extras")
    is_as_streamed = live and ("error" in block or exact_json.arguments_or_none(live["args"] or "{}") == block["args"])
    if live and is_as_streamed:
        return make.call(block["id"] or "", "", "", extras)
    call = make.call(block["id"] or "", block["name"] or "", make.arguments(block["args"]), extras)
    return call | {"replace": True} if live else call
