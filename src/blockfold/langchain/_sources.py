"""A LangChain model's stream as a stream, and a LangGraph graph's as a run."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import asdict, is_dataclass
from typing import Any

import anyio
from langchain_core import messages as lc

from blockfold._chunks.chunk import Chunk
from blockfold._errors import TruncatedStreamError
from blockfold._io.asynchronous import Stream, stream
from blockfold._messages.message import Message, chunk_of
from blockfold._runs.data import Data
from blockfold._runs.items import Discard
from blockfold._runs.loops import close_unread
from blockfold._runs.run import Run
from blockfold.langchain._converter import ChunkConverter
from blockfold.langchain._messages import copied, from_langchain

_MESSAGE_TYPES = ("ai", "AIMessageChunk", "tool", "human", "system", "remove")
_SILENCE = 1.0  # Seconds.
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
    converter = ChunkConverter()
    try:
        async for part in parts:
            if not isinstance(part, lc.AIMessageChunk):  # A model that cannot stream gives its whole message.
                yield chunk_of(from_langchain(part))
                return
            for chunk in converter.add(part):
                yield chunk
    finally:
        await close_unread(parts)
    yield converter.end()


def from_graph(events: AsyncIterable[Any]) -> Run:
    """`graph.astream(..., stream_mode="messages")` as a `Run`, with a step for each model call.

    Where nodes stream at once, the first goes out live and the others follow it. A `Data` that a node writes to the
    "custom" mode goes out too, and an interrupt in the "updates" mode goes out as `Data` with the name "interrupt".
    A model call that the graph tries again is taken back with a `Discard`.

    ```python
    async def events():
        yield AIMessage("At noon."), {"langgraph_node": "model"}


    assert (await from_graph(events()).collect())[0].text == "At noon."
    ```
    """
    return Run(_steps(events))


async def _steps(events: AsyncIterable[Any]) -> AsyncIterator[Stream | Message | Data | Discard]:
    graph = _Graph(aiter(events))
    try:
        while graph.queue or not graph.is_over:
            if not graph.queue:
                await graph.pull()
            elif isinstance(item := graph.queue.popleft(), _ModelCall):
                try:
                    yield stream(graph.chunks_of(item))
                except TruncatedStreamError:  # The graph has tried again, or raises its own error below.
                    if item.may_have_been_retried:
                        yield Discard()
            else:
                yield item
    finally:
        await graph.cancel_pull()
        await close_unread(events)
    if graph.failure:
        raise graph.failure


class _ModelCall:
    """One call of a model in a node, and its chunks so far."""

    def __init__(self, message_id: str | None, metadata: Any) -> None:
        self.ids = {message_id}
        self.metadata = metadata
        self.converter = ChunkConverter()
        self.chunks: list[Chunk] = []
        self.has_ended = False
        self.may_have_been_retried = False  # Its node has begun another call since its last chunk.
        self.is_given_up = False

    def owns(self, message_id: str | None, metadata: Any) -> bool:
        """Some providers name only their first chunk. LangGraph gives each model call one metadata object."""
        if message_id in self.ids:
            return True
        kinds = {str(each).startswith(_MADE_UP_ID) for each in self.ids}
        return metadata is self.metadata and str(message_id).startswith(_MADE_UP_ID) not in kinds

    @property
    def task(self) -> object:
        """Each try of a node has the same."""
        return self.metadata.get("langgraph_checkpoint_ns") if isinstance(self.metadata, dict) else None


class _Graph:
    """Sorts a graph's events, which may be of several nodes at once, into one step after another."""

    def __init__(self, events: AsyncIterator[Any]) -> None:
        self.queue: deque[_ModelCall | Message | Data] = deque()
        self.is_over = False
        self.failure: Exception | None = None
        self._events = events
        self._pulling: asyncio.Future[Any] | None = None  # A wait for the next event that has outlived its timeout.
        self._calls: list[_ModelCall] = []  # Those that still stream.
        self._ended_ids: set[str | None] = set()
        self._interrupt_ids: set[str] = set()

    async def chunks_of(self, call: _ModelCall) -> AsyncIterator[Chunk]:
        """LangGraph says nothing when a call fails. So one is given up if it is silent while its node makes another."""
        sent, silent_since = 0, anyio.current_time()
        while sent < len(call.chunks) or not (call.has_ended or self.is_over):
            if sent < len(call.chunks):
                yield call.chunks[sent]
                sent, silent_since = sent + 1, anyio.current_time()
            elif not call.may_have_been_retried:
                await self.pull()
            elif (patience := silent_since + _SILENCE - anyio.current_time()) > 0:
                await self.pull(patience)
            else:
                call.is_given_up = True
                return

    async def pull(self, timeout: float | None = None) -> None:
        if timeout is not None:  # Cancelling the wait would end the graph, so it goes on in a task.
            self._pulling = self._pulling or asyncio.ensure_future(anext(self._events))
            if not (await asyncio.wait([self._pulling], timeout=timeout))[0]:
                return
        pulling, self._pulling = self._pulling, None
        try:
            event = await (pulling or anext(self._events))
        except StopAsyncIteration:
            self.is_over = True
        except Exception as failure:  # A stream would wrap it, and the application is to get it unchanged.
            self.is_over, self.failure = True, failure
        else:
            self._add(event)

    async def cancel_pull(self) -> None:
        if self._pulling:
            self._pulling.cancel()
            await asyncio.gather(self._pulling, return_exceptions=True)

    def _add(self, event: Any) -> None:
        """Several modes, subgraphs and version 2 each wrap the pair of a message and its metadata."""
        if isinstance(event, Data):
            self.queue.append(event)
        elif isinstance(event, dict):
            is_version_2 = "ns" in event
            for interrupt in event.get("interrupts" if is_version_2 else "__interrupt__") or ():
                self._add_interrupt(interrupt)
            if event.get("type") in ("messages", "custom", "updates"):
                self._add(event.get("data"))
        elif isinstance(event, (tuple, list)) and len(event) == 2 and (message := _as_message(event[0])):
            self._add_message(message, event[1])
        elif isinstance(event, tuple) and event:
            self._add(event[-1])

    def _add_interrupt(self, interrupt: Any) -> None:
        """A subgraph and its parent both report it. A remote graph gives it as a dict."""
        fields = interrupt if isinstance(interrupt, dict) else {"id": interrupt.id, "value": interrupt.value}
        interrupt_id = str(fields.get("id"))
        if interrupt_id not in self._interrupt_ids:
            self._interrupt_ids.add(interrupt_id)
            value = _as_json(fields.get("value"))
            self.queue.append(Data("interrupt", {"id": interrupt_id, "value": value}, id=interrupt_id))

    def _add_message(self, message: lc.BaseMessage, metadata: Any) -> None:
        if isinstance(message, lc.RemoveMessage) or message.id in self._ended_ids:
            return
        if not isinstance(message, lc.AIMessageChunk):
            self.queue.append(from_langchain(message))
            return
        call = self._call_of(message, metadata)
        call.ids.add(message.id)
        call.may_have_been_retried = False
        call.chunks += call.converter.add(message)
        if message.chunk_position == "last":
            call.chunks.append(call.converter.end())
            call.has_ended = True
            self._calls.remove(call)
            self._ended_ids |= call.ids - {None}

    def _call_of(self, message: lc.AIMessageChunk, metadata: Any) -> _ModelCall:
        call = next((call for call in self._calls if call.owns(message.id, metadata)), None)
        if call is None:
            call = _ModelCall(message.id, metadata)
            for earlier in self._calls:
                if call.task is not None and earlier.task == call.task:
                    earlier.may_have_been_retried = True
            self._calls.append(call)
            self.queue.append(call)
        elif call.is_given_up:  # It was only slow, so it goes out again, whole.
            call.is_given_up = False
            self.queue.append(call)
        return call


def _as_message(value: object) -> lc.BaseMessage | None:
    """A remote graph streams each message as a dict."""
    if isinstance(value, dict) and "content" in value and value.get("type") in _MESSAGE_TYPES:
        return lc.messages_from_dict([{"type": value["type"], "data": value}])[0]
    return value if isinstance(value, lc.BaseMessage) else None


def _as_json(value: Any) -> Any:
    """An interrupt may hold any object."""
    try:
        return copied(asdict(value) if is_dataclass(value) and not isinstance(value, type) else value)
    except TypeError:
        return str(value)
