"""`Run`: the steps, results and data of one turn, as one stream."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable
from typing import Any, Self

import anyio

from blockfold._chunks.fold import Fold
from blockfold._messages.chunk import Chunk, chunk_of, in_step
from blockfold._messages.data import Data
from blockfold._messages.errors import BlockfoldError
from blockfold._messages.message import Message
from blockfold._messages.transcript import RunItem, Transcript
from blockfold._streams.asynchronous import Stream
from blockfold._streams.closing import Closing
from blockfold._streams.intake import engine_of
from blockfold._streams.loops import END, Loop, close_unread
from blockfold.blocks import UsageMetadata

_STOPPED = "The call was stopped before it gave a result."
_FAILED = "The call gave no result, because the turn failed."
_ITEMS_BETWEEN_CHECKPOINTS = 128  # A generator that never waits must still let Stop in.


class Run:
    """A whole turn as one async iterator and context manager. The loop is the application's own generator.

    `source` yields a `Stream` for each model call, a `Message` for each tool result, and `Data` for the browser. It may
    also yield a step's `Chunk`s itself. The run yields each step's chunks, and the rest as it came. A stream's error is
    raised at its `yield`.

    ```python
    async def turn():
        yield Data("status", "asking")
        yield stream(response)


    assert await Run(turn()).collect() == [normalize(body)]
    ```
    """

    __module__ = "blockfold"

    def __init__(self, source: AsyncIterable[Stream | RunItem] | Iterable[Stream | RunItem]) -> None:
        if isinstance(source, (str, bytes, dict)) or not isinstance(source, (AsyncIterable, Iterable)):
            raise TypeError(f"expected an async generator, as from turn(), not {type(source).__name__}")
        self._state = RunState(source)
        # The generator does not refer back to the run, so a run that is dropped closes at once.
        self._items: Any = self._state.items()

    @property
    def messages(self) -> list[Message]:
        """Each step's answer and then its results, so far. They are there at any time, also after a failure or Stop."""
        return self._state.transcript.messages

    @property
    def usage(self) -> UsageMetadata | None:
        """The sum of the steps' usage."""
        return self._state.transcript.usage

    def __aiter__(self) -> AsyncIterator[RunItem]:
        return self if self._state.closing.has_begun or self._items.ag_running else self._items

    async def __anext__(self) -> RunItem:
        if self._items.ag_running:
            raise RuntimeError("another task is reading this run: use Broadcast for several readers")
        item: RunItem | None = await anext(self._items, None)
        if item is None:
            raise self._state.failure or StopAsyncIteration
        return item

    async def collect(self) -> list[Message]:
        """Read the rest, and return the messages."""
        async for _ in self:
            pass
        return self.messages

    async def aclose(self) -> None:
        """Stop, from any task. It closes the upstream and the generator, and gives each open call a failed result."""
        items = self._items
        await self._state.stop(lambda: items.ag_running)
        if self._state.closing.is_done and not items.ag_running:
            await items.aclose()  # Nothing is left in it to wait for.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def state_of(run: Run) -> "RunState":
    return run._state  # noqa: SLF001 - a property would be public.


class RunState:
    """What a `Run` and its generator share: the transcript, the stream that is being read, and how it ended."""

    def __init__(self, source: Any) -> None:
        self.transcript = Transcript()
        self.was_stopped = False
        self.closing = Closing()
        self.failure: Exception | None = None
        self._source = source
        self._loop: Loop | None = None
        self._stream: Stream | None = None  # While one is read.
        self._by_hand: Fold | None = None  # What is known of the last step, if the generator yields its chunks itself.
        self._last_items: list[RunItem] = []  # What closing has added, for a reader that is still there.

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
                if isinstance(item, Stream):
                    try:
                        if whole := await self._begin(item):
                            yield whole
                        async for chunk in item:
                            yield chunk
                    except BlockfoldError as failure:
                        error = failure
                    except cancellation as cancelled:
                        if not loop.is_in_readers_task:
                            raise
                        error = cancelled  # It may be from a timeout that the generator has put around its `yield`.
                    self._stream = None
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
            await self.closing.run(self._close)
        for item in self._last_items:
            yield item
        if self.failure:
            raise self.failure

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

    def _note(self, item: object) -> RunItem:
        if isinstance(item, Chunk):
            item = in_step(item, self._step_of(item))
        elif not isinstance(item, (Message, Data)):
            raise TypeError(f"a run takes a Stream, Chunk, Message or Data, not {type(item).__name__}: use stream()")
        elif isinstance(item, Message) and item.role == "assistant":
            self._by_hand = None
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
            self.transcript.cut_short(_STOPPED)  # Now, since a tool that cannot be cancelled may hold up the closing.
        try:
            if self._stream:
                await self._stream.aclose()
            elif self._loop and is_reading():
                self._loop.interrupt()
        finally:
            if await self.closing.wait_for_reader(is_reading):
                await self.closing.run(self._close)

    async def _close(self) -> None:
        try:
            try:
                if self._stream:
                    await self._stream.aclose()
            finally:
                await self._close_generator()
        finally:
            if self.was_stopped or self.failure:
                self.transcript.cut_short(_STOPPED if self.was_stopped else _FAILED)
            self._last_items += self.transcript.fail_open_calls(_FAILED)

    async def _close_generator(self) -> None:
        if self._loop is None:
            await close_unread(self._source)
            return
        try:
            await self._loop.close()
        finally:  # Whatever it has yielded belongs to the run.
            item = self._loop.unclaimed()
            if isinstance(item, Stream):
                await item.aclose()
            elif item is not END:
                self._last_items.append(self._note(item))


def _begins_another_answer(chunk: Chunk, step: Fold) -> bool:
    if step.facts["complete"]:
        return bool(chunk.content_blocks or chunk.finished or chunk.dialect or chunk.id or chunk.complete)
    # A stream names its dialect once, in its first chunk. So this is another try after one that failed.
    return chunk.dialect is not None and "dialect" in step.facts
