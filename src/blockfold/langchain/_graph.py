"""Sorts a graph's events, which may be of several nodes at once, into one step after another."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

import anyio
from langchain_core import messages as lc

from blockfold._chunks.chunk import Chunk
from blockfold._errors import InvalidDataError
from blockfold._messages.message import Message
from blockfold._runs.data import Data
from blockfold.langchain._events import EventReader
from blockfold.langchain._messages import from_langchain
from blockfold.langchain._model_call import ModelCall
from blockfold.langchain._signals import CallEnded, Piece, Signal, TaskEnded

_SILENCE = 1.0  # Seconds.


class GraphReader:
    """Pulls a graph's events, and queues its model calls, messages and data in the order in which they began."""

    def __init__(self, events: AsyncIterator[Any]) -> None:
        self.queue: deque[ModelCall | Message | Data] = deque()
        self.is_over = False
        self.failure: Exception | None = None
        self._events = events
        self._reader = EventReader()
        self._pulling: asyncio.Future[Any] | None = None  # A wait for the next event that has outlived its timeout.
        self._calls: list[ModelCall] = []  # Those that are not complete.
        self._ended_ids: set[str | None] = set()

    async def chunks_of(self, call: ModelCall) -> AsyncIterator[Chunk]:
        """A call's chunks, until it or its node ends.

        Only version 2 of `astream_events` reports a failure within a node. In other sources, a call is given up if it
        is silent while its node makes another.
        """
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
                break
        call.is_given_up = call in self._calls

    async def goes_on_without(self, call: ModelCall) -> bool:
        """Whether the graph has dropped an unfinished call. One whose failure ends the graph stays, as what arrived."""
        if not call.has_failed:
            return call.may_have_been_retried
        while not (self.queue or self.is_over):
            await self.pull()
        return bool(self.queue) or self.failure is None

    async def pull(self, timeout: float | None = None) -> None:
        """Take in the next event, if it comes within the timeout."""
        if timeout is not None:  # Cancelling the wait would end the graph, so it goes on in a task.
            self._pulling = self._pulling or asyncio.ensure_future(anext(self._events))
            if not (await asyncio.wait([self._pulling], timeout=timeout))[0]:
                return
        pulling, self._pulling = self._pulling, None
        try:
            event = await (pulling or anext(self._events))
        except StopAsyncIteration:
            self.is_over = True
            if kind := self._reader.unreadable_kind:
                self.failure = InvalidDataError(
                    f"from_graph could read none of the source's events, of which the first is a {kind}: "
                    'give it graph.astream(..., stream_mode="messages") or graph.astream_events(...)'
                )
        except Exception as failure:  # A stream would wrap it, and the application is to get it unchanged.
            self.is_over, self.failure = True, failure
        else:
            for signal in self._reader.read(event):
                self._add(signal)

    async def cancel_pull(self) -> None:
        if self._pulling:
            self._pulling.cancel()
            await asyncio.gather(self._pulling, return_exceptions=True)

    def _add(self, signal: Signal) -> None:
        if isinstance(signal, Piece):
            self._add_piece(signal)
        elif isinstance(signal, CallEnded):
            self._end_call(signal)
        elif isinstance(signal, TaskEnded):
            self._end_task(signal)
        elif isinstance(signal, Data):
            self.queue.append(signal)
        elif not isinstance(signal, lc.RemoveMessage) and signal.id not in self._ended_ids:
            self.queue.append(from_langchain(signal))

    def _add_piece(self, piece: Piece) -> None:
        """Where no `CallEnded` will come, a call ends with its last chunk, and a repeat of it is known by its id."""
        chunk = piece.part if piece.run_id is None and isinstance(piece.part, lc.AIMessageChunk) else None
        if chunk and chunk.id in self._ended_ids:
            return
        call = self._call_of(piece)
        call.add(piece)
        if chunk and chunk.chunk_position == "last":
            self._complete(call)

    def _call_of(self, piece: Piece) -> ModelCall:
        call = next((call for call in self._calls if call.owns(piece)), None)
        if call is None:
            call = ModelCall(piece)
            for earlier in self._calls:
                earlier.note_later_call(piece)
            self._calls.append(call)
            self.queue.append(call)
        else:
            self._resume(call)
        return call

    def _resume(self, call: ModelCall) -> None:
        """A call that was given up, and was only slow, goes out again, whole."""
        if call.is_given_up:
            call.is_given_up = False
            self.queue.append(call)

    def _complete(self, call: ModelCall) -> None:
        self._resume(call)
        call.complete()
        self._calls.remove(call)
        self._ended_ids |= call.ids - {None}

    def _end_call(self, ending: CallEnded) -> None:
        for call in [call for call in self._calls if call.run_id == ending.run_id]:
            if ending.has_failed:
                call.fail()
                self._calls.remove(call)
            else:
                self._complete(call)

    def _end_task(self, ending: TaskEnded) -> None:
        for call in self._calls:
            if call.task_id != ending.task_id:
                continue
            if call.ids & ending.kept_ids:  # The node has stopped reading, and has returned what it had.
                call.has_ended = True
            else:
                call.fail()
