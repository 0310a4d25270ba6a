"""A LangChain model's stream as a stream, and a LangGraph graph's as a run."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any

from langchain_core import messages as lc

from blockfold._chunks.chunk import Chunk
from blockfold._errors import TruncatedStreamError
from blockfold._io.asynchronous import Stream, stream
from blockfold._messages.message import Message, chunk_of
from blockfold._runs.data import Data
from blockfold._runs.items import Discard
from blockfold._runs.loops import close_unread
from blockfold._runs.run import Run
from blockfold.langchain._answer import AnswerReader
from blockfold.langchain._graph import GraphReader
from blockfold.langchain._messages import from_langchain
from blockfold.langchain._model_call import ModelCall

_Source = AsyncIterable[Any] | Awaitable[AsyncIterable[Any]]


def from_stream(parts: _Source, *, idle_timeout: float | None = None) -> Stream:
    """`model.astream(...)` as a `Stream`, which every browser protocol, `Broadcast` and `Run` take.

    It also reads `astream_events(...)`, in versions 2 and 3, of a model or of a chain that makes one model call. A
    source with several calls, or with no event that can be read, raises `InvalidDataError`.

    ```python
    model = GenericFakeChatModel(messages=iter(["At noon."]))
    assert (await from_stream(model.astream("When?")).collect()).text == "At noon."
    ```
    """
    return stream(_model_chunks(parts), idle_timeout=idle_timeout)


async def _model_chunks(source: _Source) -> AsyncIterator[Chunk]:
    answer = AnswerReader()
    async with _opened(source) as events:
        async for event in events:
            if isinstance(event, lc.BaseMessage) and not isinstance(event, lc.AIMessageChunk):
                yield chunk_of(from_langchain(event))  # A model that cannot stream gives its whole message.
                return
            for chunk in answer.add(event):
                yield chunk
    for chunk in answer.end():
        yield chunk


def from_graph(events: _Source) -> Run:
    """`graph.astream(..., stream_mode="messages")` or `graph.astream_events(...)` as a `Run`.

    Each model call is a step. Where nodes stream at once, the first goes out live and the others follow it. A `Data`
    that a node writes to the "custom" mode goes out too, and an interrupt goes out as `Data` with the name "interrupt".
    A model call that fails while the graph goes on is taken back with a `Discard`. A source with no event that can be
    read, such as the default stream mode, raises `InvalidDataError`.

    ```python
    async def events():
        yield AIMessage("At noon."), {"langgraph_node": "model"}


    assert (await from_graph(events()).collect())[0].text == "At noon."
    ```
    """
    return Run(_steps(events))


async def _steps(source: _Source) -> AsyncIterator[Stream | Message | Data | Discard]:
    async with _opened(source) as events:
        graph = GraphReader(aiter(events))
        try:
            while graph.queue or not graph.is_over:
                if not graph.queue:
                    await graph.pull()
                elif isinstance(item := graph.queue.popleft(), ModelCall):
                    try:
                        yield stream(graph.chunks_of(item))
                    except TruncatedStreamError:  # The graph goes on, or raises its own error below.
                        if await graph.goes_on_without(item):
                            yield Discard()
                else:
                    yield item
        finally:
            await graph.cancel_pull()
    if graph.failure:
        raise graph.failure


@asynccontextmanager
async def _opened(source: _Source) -> AsyncIterator[AsyncIterable[Any]]:
    """A source's events, closed afterwards. Version 3 is awaited first, and a graph's is closed with `abort`."""
    events: Any = source
    if isinstance(source, Awaitable) and not isinstance(source, AsyncIterable):
        events = await source
    try:
        yield events
    finally:
        if hasattr(events, "abort"):
            await events.abort()
        else:
            await close_unread(events)
