"""The work behind a `Run`: it drives the application's generator, and closes all that it has begun."""

from collections.abc import AsyncGenerator, Callable
from typing import Any

import anyio

from blockfold._chunks.fold import Fold
from blockfold._messages.chunk import Chunk, chunk_of, in_step
from blockfold._messages.data import Data
from blockfold._messages.errors import BlockfoldError
from blockfold._messages.message import Message
from blockfold._messages.run_items import Discard, Nested, RunItem
from blockfold._messages.transcript import FAILED, STOPPED, Transcript
from blockfold._streams.asynchronous import Stream
from blockfold._streams.closing import Closing
from blockfold._streams.intake import engine_of
from blockfold._streams.loops import END, Loop, close_unread
from blockfold._streams.on_end import OnEnd
from blockfold._streams.tool_tasks import SubRun, ToolTasks
from blockfold._streams.tools import Tools

_ITEMS_BETWEEN_CHECKPOINTS = 128  # A generator that never waits must still let Stop in.


class RunState:
    """What a `Run` and its generator share: the transcript, the stream that is being read, and how it ended."""

    def __init__(self, source: Any, as_run: Callable[[Any], SubRun]) -> None:
        self.transcript = Transcript()
        self.was_stopped = False
        self.closing = Closing()
        self.failure: Exception | None = None
        self.on_end: OnEnd | None = None
        self._source = source
        self._as_run = as_run  # For a tool that is a stream or a generator.
        self._loop: Loop | None = None
        self._stream: Stream | None = None  # While one is read.
        self._tools: ToolTasks | None = None  # While they run.
        self._is_step_unseen = False  # The last step has given no chunk, so no reader knows of it.
        self._by_hand: Fold | None = None  # What is known of the last step, if the generator yields its chunks itself.
        self._last_items: list[RunItem] = []  # What closing has added, for a reader that is still there.
        self._held: Any = END  # What the generator has yielded, while those go out first.

    async def items(self) -> AsyncGenerator[RunItem, None]:
        if self.closing.has_begun:  # It was stopped before its first read.
            return
        loop = self._loop = Loop.start(self._source)
        if loop.is_in_readers_task:
            self.closing.prefer_this_task()
        error: BaseException | None = None
        cancellation = anyio.get_cancelled_exc_class()
        count = 0
        try:
            while self._goes_on(error) and (item := await loop.next(error)) is not END:
                error = None
                if not count or not isinstance(item, Chunk):  # Looking costs too much for each of a step's chunks.
                    self.closing.generator_has_yielded()
                if self._last_items:  # From tools that a timeout has stopped.
                    self._held = item
                    while self._last_items:
                        yield self._last_items.pop(0)
                    if self._take_held() is END:  # The run has been closed meanwhile.
                        break
                if isinstance(item, Stream):
                    chunk = None
                    try:
                        if chunk := await self._begin(item):
                            yield chunk
                        async for chunk in item:
                            yield chunk
                    except (BlockfoldError, cancellation) as failure:
                        error = _for_the_generator(failure, loop)
                    self._stream, self._is_step_unseen = None, chunk is None
                elif isinstance(item, Tools):
                    tasks = self._start_tools(item)
                    try:
                        while given := await tasks.next():
                            yield given
                    except cancellation as cancelled:
                        error = _for_the_generator(cancelled, loop)
                    await self._end_tools()
                    error = error or tasks.failure
                elif isinstance(item, Discard):
                    if discard := self._discard():
                        yield discard
                else:
                    yield self._note(item)
                count += 1
                if count % _ITEMS_BETWEEN_CHECKPOINTS == 0:
                    await anyio.sleep(0)
        except Exception as failure:
            self.failure = failure
        except BaseException:
            self.was_stopped = True
            raise
        finally:
            await self._end()
        for item in self._last_items:
            yield item
        if self.failure:
            raise self.failure

    async def _end(self) -> None:
        try:
            await self.closing.run(self._close)
        finally:
            try:
                if self.on_end:
                    await self.on_end.run(may_raise=not (self.was_stopped or self.failure))
            except Exception as failure:
                self.failure = failure

    def _take_held(self) -> Any:
        item, self._held = self._held, END
        return item

    def _goes_on(self, error: BaseException | None) -> bool:
        """A cancellation must not get lost, even after Stop."""
        return not self.was_stopped or not isinstance(error, (Exception, type(None)))

    async def _begin(self, stream: Stream) -> Chunk | None:
        """Make this stream the next step. One that has been read to its end already goes out as one chunk."""
        self._stream, self._by_hand = stream, None
        engine, step = engine_of(stream), len(self.transcript)
        if engine.fold.drafts and not engine.is_over:
            raise ValueError("this stream has been read in part: yield it unread, or yield each of its chunks")
        self.transcript.follow(engine.fold)
        if engine.is_over:
            return chunk_of(stream.message, step)
        engine.enter_step(step)
        if self.was_stopped:  # The generator has swallowed the interruption.
            await stream.aclose()
        return None

    def _start_tools(self, tools: Tools) -> ToolTasks:
        self._tools = ToolTasks(tools, self.transcript, self._as_run)
        if self.was_stopped:  # The generator has swallowed the interruption.
            self._tools.stop()
        return self._tools

    async def _end_tools(self) -> None:
        """Whatever they have given belongs to the run, also if nobody has read it."""
        if (tasks := self._tools) is None:
            return
        try:
            await tasks.aclose()
        finally:
            self._last_items += iter(tasks.take, None)
            self._tools = None

    def _discard(self) -> Discard | None:
        """What to tell the reader, if anything."""
        if not self.transcript.can_discard:
            return None
        discard, self._by_hand = Discard(step=len(self.transcript) - 1), None
        self.transcript.add(discard)
        return None if self._is_step_unseen else discard

    def _note(self, item: object) -> RunItem:
        if isinstance(item, Chunk):
            item, self._is_step_unseen = in_step(item, self._step_of(item)), False
        elif not isinstance(item, (Message, Data, Nested)):
            kinds = "Stream, Chunk, Message, Data, Tools or Discard"
            raise TypeError(f"a run takes a {kinds}, not {type(item).__name__}: use stream()")
        elif isinstance(item, Message) and item.role == "assistant":
            self._by_hand, self._is_step_unseen = None, False
        elif isinstance(item, Message) and item.role == "tool" and item.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        self.transcript.add(item)
        if isinstance(item, Chunk):
            self._by_hand = self.transcript.fold
        return item

    def _step_of(self, chunk: Chunk) -> int:
        steps = len(self.transcript)
        return steps if self._by_hand is None or _begins_another_answer(chunk, self._by_hand) else steps - 1

    async def stop(self, is_reading: Callable[[], bool]) -> None:
        if not self.closing.has_begun:
            self.was_stopped = True
            self.transcript.cut_short(STOPPED)  # Now, since a tool that cannot be cancelled may hold up the closing.
        try:
            if self._stream:
                await self._stream.aclose()
            elif self._tools:
                await self._end_tools()
            elif self._loop and is_reading():
                self._loop.interrupt()
        finally:
            try:
                if await self.closing.wait_for_reader(is_reading):
                    await self.closing.run(self._close)
            finally:
                if self.on_end:
                    await self.on_end.run(may_raise=False)

    async def _close(self) -> None:
        try:
            try:
                if self._stream:
                    await self._stream.aclose()
                await self._end_tools()
            finally:
                await self._close_generator()
        finally:
            if self.was_stopped or self.failure:
                self.transcript.cut_short(STOPPED if self.was_stopped else FAILED)
            self._last_items += self.transcript.fail_open_calls(FAILED)

    async def _close_generator(self) -> None:
        if self._loop is None:
            await close_unread(self._source)
            return
        try:
            await self._loop.close()
            if not self._loop.has_started:  # A generator that was never started runs no clean-up.
                await close_unread(self._source)
        finally:  # Whatever it has yielded belongs to the run.
            item = self._loop.unclaimed() if self._held is END else self._take_held()
            if isinstance(item, Stream):
                await item.aclose()
            elif isinstance(item, Tools):
                self._start_tools(item).stop()
                await self._end_tools()
            elif isinstance(item, Discard):
                self._last_items += filter(None, [self._discard()])
            elif item is not END:
                self._last_items.append(self._note(item))


def _for_the_generator(error: BaseException, loop: Loop) -> BaseException:
    """An error to raise at its `yield`. A cancellation may be from a timeout that it has put around that."""
    if isinstance(error, Exception) or loop.is_in_readers_task:
        return error
    raise error


def _begins_another_answer(chunk: Chunk, step: Fold) -> bool:
    if step.facts["complete"]:
        return bool(chunk.content_blocks or chunk.finished or chunk.dialect or chunk.id or chunk.complete)
    # A stream names its dialect once, in its first chunk. So this is another try after one that failed.
    return chunk.dialect is not None and "dialect" in step.facts
