"""The work behind a `Run`: it drives the application's generator, and closes all that it has begun."""

import logging
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, cast

import anyio

from blockfold._chunks.chunk import Chunk, in_step
from blockfold._chunks.fold import Fold
from blockfold._chunks.own_metadata import Ending
from blockfold._io.asynchronous import Stream
from blockfold._io.backends import shielded, spawn
from blockfold._io.closing import Closing
from blockfold._io.hand_over import Progress, replay_of
from blockfold._io.intake import engine_of
from blockfold._messages.message import Message
from blockfold._runs.data import Data
from blockfold._runs.enclosing import ENCLOSURE, EnclosingRun, Enclosure, NeedsApproval, is_inside, parent_run
from blockfold._runs.items import Discard, Nested, RunItem
from blockfold._runs.loops import END, Loop, close_unread
from blockfold._runs.on_end import OnEnd
from blockfold._runs.tool_tasks import Route, StartSubAgent, ToolTasks
from blockfold._runs.tools import Tools, adopt, calls_of, close_unyielded, leave_open
from blockfold._runs.transcript import NEEDS_APPROVAL, STOPPED, Transcript
from blockfold.blocks import ToolCall

_ITEMS_BETWEEN_CHECKPOINTS = 128  # A generator that never waits must still let Stop in.


class RunState(Progress):
    """What a `Run` and its generator share: the transcript, the stream that is being read, and how it ended."""

    def __init__(self, source: Any, start_sub_agent: StartSubAgent) -> None:
        self.transcript = Transcript()
        self.was_stopped = False
        self.closing = Closing()
        self.failure: Exception | None = None
        self.on_end: OnEnd | None = None
        self.needs_approval: NeedsApproval | None = None
        self.askers: list[EnclosingRun] = [self]  # Those runs, of it and the ones around it, that may have such a rule.
        self.awaited_calls: set[str | None] = set()  # Of the history. No step begins while the user has to decide them.
        self.route: Route | None = None  # If it is a sub-agent.
        self.unyielded: set[Tools] = set()
        self._source = source
        self._start_sub_agent = start_sub_agent
        self._parent: EnclosingRun | None = None  # The run of which this is a sub-agent.
        self._outer: Enclosure | None = None
        self._is_asking = False  # A call of its own waits for approval.
        self._is_vetoed = False  # It is a sub-agent, and has made a call that needs approval.
        self._loop: Loop | None = None
        self._stream: Stream | None = None  # While one is read.
        self._tools: ToolTasks | None = None  # While they run.
        self._by_hand: Fold | None = None  # What is known of the last step, if the generator yields its chunks itself.
        self._last_items: deque[RunItem] = deque()  # What closing has added, for a reader that is still there.
        self._held: Any = END  # What the generator has yielded, and the run has not yet acted on.
        for item in self._listed():
            if isinstance(item, Tools):
                adopt(item, self.unyielded)

    def _listed(self) -> Iterable[object]:
        """The items of a source that holds them all already. They belong to the run, also those it never reaches."""
        return self._source if isinstance(self._source, (list, tuple)) else ()

    @property
    def has_been_read(self) -> bool:
        return self._loop is not None

    def replay(self) -> Iterator[Message] | None:
        return self._whole_turn() if self.closing.is_done else None

    def _whole_turn(self) -> Iterator[Message]:
        yield from self.transcript.messages
        if self.failure:
            raise self.failure

    def forbids_sub_agents(self, call: ToolCall) -> bool:
        return any(run.needs_approval and run.needs_approval(call) for run in self.askers)

    async def items(self) -> AsyncGenerator[RunItem, None]:
        if self.closing.has_begun:  # It was stopped before its first read.
            return
        self._parent, self._outer = parent_run(), ENCLOSURE.get()
        if self._parent:
            self.askers = [*self._parent.askers, *([self] if self.needs_approval else [])]
        loop = self._loop = Loop.start(self._source, Enclosure(self, False, self._outer))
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
                        yield self._last_items.popleft()
                    if self._take_held() is END:  # The run has been closed meanwhile.
                        break
                if (self.awaited_calls or self._is_asking) and self._must_wait_before(item):
                    await close_unread(item)
                    break
                if isinstance(item, Stream):
                    chunk, step = None, len(self.transcript)
                    replay = await self._begin(item)
                    try:
                        if replay:
                            for chunk in replay:
                                yield in_step(chunk, step)
                        else:
                            async for chunk in item:
                                yield chunk
                    except (Exception, cancellation) as failure:
                        error = _for_the_generator(failure, loop)
                    self._stream = None
                    if chunk is None and error and self._goes_on(error):  # Readers count the steps by their chunks.
                        self._last_items.append(Chunk(step=step))
                    if self._parent:
                        self._veto(item.message.tool_calls)
                elif isinstance(item, Tools):
                    if self._parent and self._veto(calls_of(item) or ()):
                        break
                    self._is_asking |= leave_open(item, self._waits_for_approval)
                    tasks = self._start_tools(item)
                    try:
                        while given := await tasks.next():
                            yield given
                    except cancellation as cancelled:
                        error = _for_the_generator(cancelled, loop)
                    await self._end_tools()
                    error = error or tasks.failure
                elif isinstance(item, Discard):
                    if discard := self._discard(item):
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
        for item in list(self._last_items):
            yield item
        if self.failure:
            raise self.failure

    def _must_wait_before(self, item: object) -> bool:
        """Whether this would begin a step, while a call still waits for the user."""
        if isinstance(item, Chunk):
            begins_step = self._step_of(item) == len(self.transcript)
        else:
            begins_step = isinstance(item, Stream) or (isinstance(item, Message) and item.role == "assistant")
        if begins_step:
            self.awaited_calls -= {message.tool_call_id for message in self.transcript.messages}
        return begins_step and (self._is_asking or bool(self.awaited_calls))

    def _waits_for_approval(self, call: ToolCall) -> bool:
        """A call that this run has made cannot have been approved yet. One from the history may have been."""
        is_undecided = call["id"] in self.awaited_calls or self.transcript.has_open_call(call["id"])
        return is_undecided and self.needs_approval is not None and self.needs_approval(call)

    def _veto(self, blocks: Iterable[Mapping[str, Any]]) -> bool:
        """A sub-agent ends at a call that needs approval, before its generator can go on and run it."""
        calls = (cast(ToolCall, block) for block in blocks if block["type"] == "tool_call")
        self._is_vetoed |= self._parent is not None and any(map(self._parent.forbids_sub_agents, calls))
        return self._is_vetoed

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
        return not (self.was_stopped or self._is_vetoed) or not isinstance(error, (Exception, type(None)))

    async def _begin(self, stream: Stream) -> Iterator[Chunk] | None:
        """Make this stream the next step. If it has ended already, returns what to read in its place."""
        replay = replay_of(stream)
        self._stream, self._by_hand = stream, None
        engine = engine_of(stream)
        engine.enter_step(len(self.transcript))
        self.transcript.follow(engine.fold)
        if replay or self.was_stopped:  # The generator may have swallowed the interruption.
            await stream.aclose()
        return replay

    def _start_tools(self, tools: Tools) -> ToolTasks:
        enclosure = Enclosure(self, True, self._outer)
        self._tools = ToolTasks(tools, self.transcript, self._start_sub_agent, enclosure, self.route)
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

    def _discard(self, asked: Discard) -> Discard | None:
        """Take a step back, and return what to tell the reader. None if there is none to take back."""
        step = self.transcript.step_to_discard(asked.step)
        if step is None:
            return None
        if step == len(self.transcript) - 1:
            self._by_hand = None
        self.transcript.add(discard := Discard(step=step))
        return discard

    def _note(self, item: object) -> RunItem:
        if isinstance(item, Chunk):
            item = in_step(item, self._step_of(item))
        elif not isinstance(item, (Message, Data, Nested)):
            kinds = "Stream, Chunk, Message, Data, Tools or Discard"
            raise TypeError(f"a run takes a {kinds}, not {type(item).__name__}: use stream()")
        elif isinstance(item, Message) and item.role == "assistant":
            self._by_hand = None
        elif isinstance(item, Message) and item.role == "tool" and item.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        self.transcript.add(item)
        if isinstance(item, Chunk):
            self._by_hand = self.transcript.fold
        if self._parent and isinstance(item, (Chunk, Message)):
            self._veto(item.finished if isinstance(item, Chunk) else item.tool_calls)
        return item

    def _step_of(self, chunk: Chunk) -> int:
        steps = len(self.transcript)
        if self._by_hand is None or chunk.step == steps:  # Another run's chunks say when their step changes.
            return steps
        return steps if _begins_another_answer(chunk, self._by_hand) else steps - 1

    async def stop(self, is_reading: Callable[[], bool]) -> None:
        if not self.closing.has_begun:
            self.was_stopped = True
            self.transcript.cut_short(STOPPED)  # Now, since a tool that cannot be cancelled may hold up the closing.
        if is_inside(self) and not self._stream:
            await self._stop_from_inside(is_reading)
        else:
            await self._stop(is_reading)

    async def _stop_from_inside(self, is_reading: Callable[[], bool]) -> None:
        """The closing waits for the generator and the tools. So one of those only asks for it, and is cancelled."""
        if self.closing.has_begun:
            return
        if self._tools:
            self._tools.stop()
        elif self._loop and is_reading():
            self._loop.interrupt()
        spawn(partial(self._stop_and_log, is_reading))
        await anyio.lowlevel.checkpoint()

    async def _stop_and_log(self, is_reading: Callable[[], bool]) -> None:
        ENCLOSURE.set(None)
        try:
            await self._stop(is_reading)
        except Exception as failure:
            logging.getLogger("blockfold").error("stopping a run failed", exc_info=failure)

    async def _stop(self, is_reading: Callable[[], bool]) -> None:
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
                try:
                    await self._close_generator()
                finally:
                    await self._close_the_unreached()
        finally:
            if self._is_vetoed:
                self.transcript.cut_short(NEEDS_APPROVAL)
            ending: Ending = "failed" if self.failure else "finished"
            self._last_items += self.transcript.end("stopped" if self.was_stopped else ending)

    async def _close_the_unreached(self) -> None:
        """The streams and tools that belong to the run, and that it has not come to."""
        unread = [item for item in self._listed() if isinstance(item, Stream) and not engine_of(item).is_over]
        if unread or self.unyielded:
            await shielded(partial(self._close_all, unread))

    async def _close_all(self, streams: list[Stream]) -> None:
        closers: list[Callable[[], Awaitable[None]]] = [stream.aclose for stream in streams]
        closers += [partial(close_unyielded, tools) for tools in self.unyielded]
        for close in closers:
            try:
                await close()
            except Exception as failure:
                logging.getLogger("blockfold").error("closing an unread stream or tool failed", exc_info=failure)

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
                self._last_items += filter(None, [self._discard(item)])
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
