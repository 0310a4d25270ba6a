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
from blockfold._runs.loops import END, GeneratorDriver, close_unread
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
        # The runs whose `needs_approval` binds this run and its sub-agents: this one, and those around it.
        self.askers: list[EnclosingRun] = [self]
        # The ids of the history's calls that the user has yet to approve or deny. No step begins until then.
        self.awaited_calls: set[str | None] = set()
        self.route: Route | None = None  # Set if this run is a sub-agent.
        self.unyielded: set[Tools] = set()  # Made by the generator, and not yielded so far.
        self._source = source
        self._start_sub_agent = start_sub_agent
        self._parent: EnclosingRun | None = None  # The run of which this is a sub-agent.
        self._outer: Enclosure | None = None
        self._left_open: set[str | None] = set()  # The ids of the calls that were not run for want of approval.
        self._is_vetoed = False  # This run is a sub-agent, and has made a call that needs approval.
        self._driver: GeneratorDriver | None = None
        self._stream: Stream | None = None  # The stream that is being read.
        self._tools: ToolTasks | None = None  # The tools that are running.
        self._manual_step: Fold | None = None  # The last step so far, if the generator yields its chunks itself.
        self._last_items: deque[RunItem] = deque()  # Added by closing or by stopped tools, and not yet yielded.
        self._held: Any = END  # The generator's next item, held until `_last_items` have been yielded.
        for item in self._listed_items():
            if isinstance(item, Tools):
                adopt(item, self.unyielded)

    def _listed_items(self) -> Iterable[object]:
        """The source's items if it is a list or a tuple, else none. The run must close them even if it stops early."""
        return self._source if isinstance(self._source, (list, tuple)) else ()

    @property
    def has_been_read(self) -> bool:
        """Whether reading has begun, though it may not have ended."""
        return self._driver is not None

    def replay(self) -> Iterator[Message] | None:
        """The run's messages once more if the run has been closed, and else None."""
        return self._replay_messages() if self.closing.is_done else None

    def _replay_messages(self) -> Iterator[Message]:
        """Yield the messages of a run that has ended, and then raise its failure, if any."""
        yield from self.transcript.messages
        if self.failure:
            raise self.failure

    def wants_approval_for(self, call: ToolCall) -> bool:
        """Whether the `needs_approval` of this run, or of one around it, says that the user must approve the call."""
        return any(run.needs_approval and run.needs_approval(call) for run in self.askers)

    async def items(self) -> AsyncGenerator[RunItem, None]:
        """Drive the application's generator, and yield what the run's reader gets.

        A `Stream` is read as the next step and `Tools` are run; other items are recorded and passed on. An error from a
        stream or from tools is raised in the generator, at the `yield` that gave them.
        """
        if self.closing.has_begun:  # It was stopped before its first read.
            return
        self._parent, self._outer = parent_run(), ENCLOSURE.get()
        if self._outer:  # It is a sub-agent, or the generator of another run reads it.
            self.askers = [*self._outer.run.askers, *([self] if self.needs_approval else [])]
        driver = self._driver = GeneratorDriver.start(self._source, Enclosure(self, False, self._outer))
        if driver.is_in_readers_task:
            self.closing.bind_to_current_task()
        error: BaseException | None = None
        cancellation = anyio.get_cancelled_exc_class()
        count = 0
        try:
            while self._should_resume(error) and (item := await driver.next(error)) is not END:
                error = None
                if not count or not isinstance(item, Chunk):  # Looking costs too much for each of a step's chunks.
                    self.closing.update_holds_scope()
                if self._last_items:  # From tools that a timeout has stopped.
                    self._held = item
                    while self._last_items:
                        yield self._last_items.popleft()
                    if self._take_held() is END:  # The run has been closed meanwhile.
                        break
                if (self.awaited_calls or self._left_open) and self._is_blocked_by_approval(item):
                    await close_unread(item)
                    break
                if isinstance(item, Stream):
                    chunk, step = None, len(self.transcript)
                    replay = await self._begin_step(item)
                    try:
                        if replay:
                            for chunk in replay:
                                yield in_step(chunk, step)
                        else:
                            async for chunk in item:
                                yield chunk
                    except (Exception, cancellation) as failure:
                        error = _error_to_throw(failure, driver)
                    self._stream = None
                    # Readers count the steps by their chunks, so a step that failed at once gets an empty one.
                    if chunk is None and error and self._should_resume(error):
                        self._last_items.append(Chunk(step=step))
                    if self._parent:
                        self._veto_if_approval_needed(item.message.tool_calls)
                elif isinstance(item, Tools):
                    if self._parent and self._veto_if_approval_needed(calls_of(item) or ()):
                        break
                    self._left_open |= leave_open(item, self._waits_for_approval)
                    tasks = self._start_tools(item)
                    try:
                        while given := await tasks.next():
                            yield given
                    except cancellation as cancelled:
                        error = _error_to_throw(cancelled, driver)
                    await self._end_tools()
                    error = error or tasks.failure
                elif isinstance(item, Discard):
                    if discard := self._discard(item):
                        yield discard
                else:
                    yield self._record(item)
                count += 1
                if count % _ITEMS_BETWEEN_CHECKPOINTS == 0:
                    await anyio.sleep(0)
        except Exception as failure:
            self.failure = failure
        except BaseException:
            self.was_stopped = True
            raise
        finally:
            await self._close_and_call_on_end()
        for item in list(self._last_items):
            yield item
        if self.failure:
            raise self.failure

    def _is_blocked_by_approval(self, item: object) -> bool:
        """Whether the item would begin a new step while a tool call still waits for approval. The run then ends."""
        if isinstance(item, Chunk):
            begins_step = self._step_of(item) == len(self.transcript)
        else:
            begins_step = isinstance(item, Stream) or (isinstance(item, Message) and item.role == "assistant")
        if begins_step:
            self.awaited_calls -= {message.tool_call_id for message in self.transcript.messages}
            self._left_open = {each for each in self._left_open if self._is_undecided(each, counts_discarded=False)}
        return begins_step and bool(self._left_open or self.awaited_calls)

    def _waits_for_approval(self, call: ToolCall) -> bool:
        """Whether the call needs an approval that the user has not given yet."""
        return self._is_undecided(call["id"]) and self.wants_approval_for(call)

    def _is_undecided(self, call_id: str | None, counts_discarded: bool = True) -> bool:
        """Whether the call is open and has no verdict. One that this run has made cannot have had one yet."""
        is_awaited = any(call_id in run.awaited_calls for run in self.askers)
        return is_awaited or self.transcript.has_open_call(call_id, counts_discarded)

    def _veto_if_approval_needed(self, blocks: Iterable[Mapping[str, Any]]) -> bool:
        """Mark a sub-agent to end if one of these blocks is a call that needs approval. Returns whether it is marked.

        The sub-agent must end before its generator can go on and run that call.
        """
        calls = (cast(ToolCall, block) for block in blocks if block["type"] == "tool_call")
        self._is_vetoed |= self._parent is not None and any(map(self._parent.wants_approval_for, calls))
        return self._is_vetoed

    async def _close_and_call_on_end(self) -> None:
        """Close the run from the reader's task, and then call the application's `on_end`."""
        try:
            await self.closing.run_once(self._close)
        finally:
            try:
                if self.on_end:
                    await self.on_end.run(may_raise=not (self.was_stopped or self.failure))
            except Exception as failure:
                self.failure = failure

    def _take_held(self) -> Any:
        """Take the generator's item that was held until `_last_items` had been yielded, or `END` if there is none."""
        item, self._held = self._held, END
        return item

    def _should_resume(self, error: BaseException | None) -> bool:
        """Whether to resume the generator, with `error` to raise at its `yield`.

        A run that was stopped or vetoed is resumed only to deliver a cancellation, which must not get lost.
        """
        return not (self.was_stopped or self._is_vetoed) or not isinstance(error, (Exception, type(None)))

    async def _begin_step(self, stream: Stream) -> Iterator[Chunk] | None:
        """Record the stream as the run's next step. If the stream has ended already, return a replay of its chunks."""
        replay = replay_of(stream)
        self._stream, self._manual_step = stream, None
        engine = engine_of(stream)
        engine.enter_step(len(self.transcript))
        self.transcript.follow(engine.fold)
        if replay or self.was_stopped:  # The generator may have swallowed the interruption.
            await stream.aclose()
        return replay

    def _start_tools(self, tools: Tools) -> ToolTasks:
        """Make the tasks that run these tools. If the run has been stopped, so are they."""
        enclosure = Enclosure(self, True, self._outer)
        self._tools = ToolTasks(tools, self.transcript, self._start_sub_agent, enclosure, self.route)
        if self.was_stopped:  # The generator has swallowed the interruption.
            self._tools.stop()
        return self._tools

    async def _end_tools(self) -> None:
        """Close the running tools, and queue their unread items in `_last_items`, since those belong to the run."""
        if (tasks := self._tools) is None:
            return
        try:
            await tasks.aclose()
        finally:
            self._last_items += iter(tasks.take, None)
            self._tools = None

    def _discard(self, asked: Discard) -> Discard | None:
        """Discard a step in the transcript. Returns the `Discard` for the reader, or None if there is no such step."""
        step = self.transcript.step_to_discard(asked.step)
        if step is None:
            return None
        if step == len(self.transcript) - 1:
            self._manual_step = None
        self.transcript.add(discard := Discard(step=step))
        return discard

    def _record(self, item: object) -> RunItem:
        """Check an item that the generator has yielded, add it to the transcript, and return it for the reader."""
        if isinstance(item, Chunk):
            item = in_step(item, self._step_of(item))
        elif not isinstance(item, (Message, Data, Nested)):
            kinds = "Stream, Chunk, Message, Data, Tools or Discard"
            raise TypeError(f"a run takes a {kinds}, not {type(item).__name__}: use stream()")
        elif isinstance(item, Message) and item.role == "assistant":
            self._manual_step = None
        elif isinstance(item, Message) and item.role == "tool" and item.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        self.transcript.add(item)
        if isinstance(item, Chunk):
            self._manual_step = self.transcript.fold
        if self._parent and isinstance(item, (Chunk, Message)):
            self._veto_if_approval_needed(item.finished if isinstance(item, Chunk) else item.tool_calls)
        return item

    def _step_of(self, chunk: Chunk) -> int:
        """The number of the step that a chunk from the generator itself belongs to: the last step, or a new one."""
        steps = len(self.transcript)
        if self._manual_step is None or chunk.step == steps:  # Another run's chunks say when their step changes.
            return steps
        return steps if _begins_another_answer(chunk, self._manual_step) else steps - 1

    async def stop(self, is_reading: Callable[[], bool]) -> None:
        """Stop the run and close it, from any task. `is_reading` says whether a reader is waiting for an item."""
        if not self.closing.has_begun:
            self.was_stopped = True
            self.transcript.cut_short(STOPPED)  # Now, since a tool that cannot be cancelled may hold up the closing.
        if is_inside(self) and not self._stream:
            await self._stop_from_inside(is_reading)
        else:
            await self._interrupt_and_close(is_reading)

    async def _stop_from_inside(self, is_reading: Callable[[], bool]) -> None:
        """Stop the run at the request of its own generator or of one of its tools.

        Closing waits for the generator and the tools, so neither can wait for it. A background task does the closing,
        and the caller is cancelled.
        """
        if self.closing.has_begun:
            return
        if self._tools:
            self._tools.stop()
        elif self._driver and is_reading():
            self._driver.interrupt()
        spawn(partial(self._stop_and_log, is_reading))
        await anyio.lowlevel.checkpoint()

    async def _stop_and_log(self, is_reading: Callable[[], bool]) -> None:
        """Stop the run from a background task, which has no caller to raise to and so logs a failure."""
        ENCLOSURE.set(None)
        try:
            await self._interrupt_and_close(is_reading)
        except Exception as failure:
            logging.getLogger("blockfold").error("stopping a run failed", exc_info=failure)

    async def _interrupt_and_close(self, is_reading: Callable[[], bool]) -> None:
        """Interrupt the stream, tools or generator that the run waits for, see that it is closed, and call `on_end`."""
        try:
            if self._stream:
                await self._stream.aclose()
            elif self._tools:
                await self._end_tools()
            elif self._driver and is_reading():
                self._driver.interrupt()
        finally:
            try:
                if await self.closing.wait_for_reader(is_reading):
                    await self.closing.run_once(self._close)
            finally:
                if self.on_end:
                    await self.on_end.run(may_raise=False)

    async def _close(self) -> None:
        """Close the stream, the tools, the generator and the unreached items, and then end the transcript.

        Each step runs even if an earlier one raises.
        """
        try:
            try:
                if self._stream:
                    await self._stream.aclose()
                await self._end_tools()
            finally:
                try:
                    await self._close_generator()
                finally:
                    await self._close_unstarted()
        finally:
            if self._is_vetoed:
                self.transcript.cut_short(NEEDS_APPROVAL)
            ending: Ending = "failed" if self.failure else "finished"
            self._last_items += self.transcript.end("stopped" if self.was_stopped else ending)

    async def _close_unstarted(self) -> None:
        """Close the streams and tools that belong to the run but were never started, shielded from cancellation."""
        unread = [item for item in self._listed_items() if isinstance(item, Stream) and not engine_of(item).is_over]
        if unread or self.unyielded:
            await shielded(partial(self._close_streams_and_tools, unread))

    async def _close_streams_and_tools(self, streams: list[Stream]) -> None:
        """Close these streams and all `Tools` that were made but never yielded. Failures are logged."""
        closers: list[Callable[[], Awaitable[None]]] = [stream.aclose for stream in streams]
        closers += [partial(close_unyielded, tools) for tools in self.unyielded]
        for close in closers:
            try:
                await close()
            except Exception as failure:
                logging.getLogger("blockfold").error("closing an unread stream or tool failed", exc_info=failure)

    async def _close_generator(self) -> None:
        """Close the application's generator, and close or record an item of it that the run has not yet handled."""
        if self._driver is None:
            await close_unread(self._source)
            return
        try:
            await self._driver.close()
            if not self._driver.has_started:  # A generator that was never started runs no clean-up.
                await close_unread(self._source)
        finally:  # Whatever it has yielded belongs to the run.
            item = self._driver.take_undelivered() if self._held is END else self._take_held()
            if isinstance(item, Stream):
                await item.aclose()
            elif isinstance(item, Tools):
                self._start_tools(item).stop()
                await self._end_tools()
            elif isinstance(item, Discard):
                self._last_items += filter(None, [self._discard(item)])
            elif item is not END:
                self._last_items.append(self._record(item))


def _error_to_throw(error: BaseException, driver: GeneratorDriver) -> BaseException:
    """Return an error from a stream or from tools, for the caller to raise at the generator's `yield`.

    A cancellation may come from a timeout that the generator has put around its `yield`, so it goes there too. But if
    the generator has a task of its own, the cancellation is the reader's, and is raised here.
    """
    if isinstance(error, Exception) or driver.is_in_readers_task:
        return error
    raise error


def _begins_another_answer(chunk: Chunk, step: Fold) -> bool:
    """Whether the chunk starts a new answer, and does not continue the one that `step` has accumulated."""
    if step.facts["complete"]:
        return bool(chunk.content_blocks or chunk.finished or chunk.dialect or chunk.id or chunk.complete)
    # A stream names its dialect once, in its first chunk. So this is another try after one that failed.
    return chunk.dialect is not None and "dialect" in step.facts
