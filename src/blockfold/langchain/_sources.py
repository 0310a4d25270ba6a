"""A LangChain model's stream as a stream, and a LangGraph graph's as a run."""

from collections import deque
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from typing import Any

from langchain_core import messages as lc

from blockfold._messages.chunk import Chunk, chunk_of
from blockfold._messages.data import Data
from blockfold._messages.errors import TruncatedStreamError
from blockfold._messages.message import Message
from blockfold._streams.asynchronous import Stream, stream
from blockfold._streams.loops import close_unread
from blockfold._streams.run import Run
from blockfold.langchain._answer import Answer
from blockfold.langchain._messages import from_langchain

_MADE_UP_ID = "lc_run"  # LangChain gives this to each chunk that its provider has not named.


def from_stream(parts: AsyncIterable[lc.BaseMessage], *, idle_timeout: float | None = None) -> Stream:
    """`model.astream(...)` as a `Stream`, which every browser protocol, `Broadcast` and `Run` take.

    ```python
    model = GenericFakeChatModel(messages=iter(["At noon."]))
    assert (await from_stream(model.astream("When?")).collect()).text == "At noon."
    ```
    """
    return stream(_model_chunks(parts), idle_timeout=idle_timeout)


async def _model_chunks(parts: AsyncIterable[lc.BaseMessage]) -> AsyncIterator[Chunk]:
    answer = Answer()
    try:
        async for part in parts:
            if not isinstance(part, lc.AIMessageChunk):  # A model that cannot stream gives its whole message.
                yield chunk_of(from_langchain(part))
                return
            for chunk in answer.add(part):
                yield chunk
    finally:
        await close_unread(parts)
    yield answer.end()


def from_graph(events: AsyncIterable[Any]) -> Run:
    """`graph.astream(..., stream_mode="messages")` as a `Run`, with a step for each model call.

    Where nodes stream at once, the first goes out live and the others follow it. A `Data` that a node writes to the
    "custom" mode goes out too.

    ```python
    async def events():
        yield AIMessage("At noon."), {"langgraph_node": "model"}


    assert (await from_graph(events()).collect())[0].text == "At noon."
    ```
    """
    return Run(_steps(events))


async def _steps(events: AsyncIterable[Any]) -> AsyncIterator[Stream | Message | Data]:
    graph = _Graph(aiter(events))
    try:
        while graph.queue or not graph.is_over:
            if not graph.queue:
                await graph.pull()
            elif isinstance(item := graph.queue.popleft(), _ModelCall):
                with suppress(TruncatedStreamError):  # The graph has tried again, or raises its own error below.
                    yield stream(graph.chunks_of(item))
            else:
                yield item
    finally:
        await close_unread(events)
    if graph.failure:
        raise graph.failure


class _ModelCall:
    def __init__(self, message_id: str | None, metadata: Any) -> None:
        self.ids = {message_id}
        self.metadata = metadata
        self.answer = Answer()
        self.chunks: deque[Chunk] = deque()
        self.has_ended = False

    def owns(self, message_id: str | None, metadata: Any) -> bool:
        """Some providers name only their first chunk. LangGraph gives each model call one metadata object."""
        if message_id in self.ids:
            return True
        kinds = {str(each).startswith(_MADE_UP_ID) for each in self.ids}
        return metadata is self.metadata and str(message_id).startswith(_MADE_UP_ID) not in kinds


class _Graph:
    def __init__(self, events: AsyncIterator[Any]) -> None:
        self.queue: deque[_ModelCall | Message | Data] = deque()
        self.is_over = False
        self.failure: Exception | None = None
        self._events = events
        self._calls: list[_ModelCall] = []  # Those that still stream.
        self._ended_ids: set[str | None] = set()

    async def chunks_of(self, call: _ModelCall) -> AsyncIterator[Chunk]:
        while call.chunks or not (call.has_ended or self.is_over):
            if call.chunks:
                yield call.chunks.popleft()
            else:
                await self.pull()

    async def pull(self) -> None:
        try:
            event = await anext(self._events)
        except StopAsyncIteration:
            self.is_over = True
        except Exception as failure:  # A stream would wrap it, and the application is to get it unchanged.
            self.is_over, self.failure = True, failure
        else:
            self._add(event)

    def _add(self, event: Any) -> None:
        """Several modes, subgraphs and version 2 each wrap the pair of a message and its metadata."""
        if isinstance(event, Data):
            self.queue.append(event)
        elif isinstance(event, dict) and event.get("type") in ("messages", "custom"):
            self._add(event.get("data"))
        elif isinstance(event, tuple) and len(event) == 2 and isinstance(event[0], lc.BaseMessage):
            self._add_message(*event)
        elif isinstance(event, tuple) and event:
            self._add(event[-1])

    def _add_message(self, message: lc.BaseMessage, metadata: Any) -> None:
        if isinstance(message, lc.RemoveMessage) or message.id in self._ended_ids:
            return
        if not isinstance(message, lc.AIMessageChunk):
            self.queue.append(from_langchain(message))
            return
        call = next((call for call in self._calls if call.owns(message.id, metadata)), None)
        if call is None:
            call = _ModelCall(message.id, metadata)
            self._calls.append(call)
            self.queue.append(call)
        call.ids.add(message.id)
        call.chunks += call.answer.add(message)
        if message.chunk_position == "last":
            call.chunks.append(call.answer.end())
            call.has_ended = True
            self._calls.remove(call)
            self._ended_ids |= call.ids - {None}
