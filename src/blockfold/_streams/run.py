"""`Run`: the steps, results and data of one turn, as one stream."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable
from typing import Any, Self

import anyio

from blockfold._chunks.fold import Fold
from blockfold._messages.chunk import Chunk, chunk_of, in_step
from blockfold._messages.data import Data
from blockfold._messages.errors import BlockfoldError
from blockfold._messages.message import Message
from blockfold._messages.transcript import Item, Transcript
from blockfold._streams.asynchronous import Stream
from blockfold._streams.backends import CLOSE_DEADLINE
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

    def __init__(self, source: AsyncIterable[Stream | Item] | Iterable[Stream | Item]) -> None:
        if isinstance(source, (str, bytes, dict)) or not isinstance(source, (AsyncIterable, Iterable)):
            raise TypeError(f"expected an async generator, as from turn(), not {type(source).__name__}")
        self._turn = Turn(source)
        # The generator does not refer back to the run, so a run that is dropped closes at once.
        self._items: Any = self._turn.items()

    @property
    def messages(self) -> list[Message]:
        """Each step's answer and then its results, so far. They are there at any time, also after a failure or Stop."""
        return self._turn.transcript.messages

    @property
    def usage(self) -> UsageMetadata | None:
        """The sum of the steps' usage."""
        return self._turn.transcript.usage

    def __aiter__(self) -> AsyncIterator[Item]:
        return self if self._turn.is_closed or self._items.ag_running else self._items

    async def __anext__(self) -> Item:
        if self._items.ag_running:
            raise RuntimeError("another task is reading this run: use Broadcast for several readers")
        item: Item | None = await anext(self._items, None)
        if item is None:
            raise self._turn.failure or StopAsyncIteration
        return item

    async def collect(self) -> list[Message]:
        """Read the rest, and return the messages."""
        async for _ in self:
            pass
        return self.messages

    async def aclose(self) -> None:
        """Stop, from any task. It closes the upstream and the generator, and gives each open call a failed result."""
        if self._items.ag_running:
            await self._turn.interrupt()
        else:
            await self._items.aclose()
            await self._turn.close_unstarted()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def turn_of(run: Run) -> "Turn":
    return run._turn  # noqa: SLF001 - a property would be public.


class Turn:
    def __init__(self, source: Any) -> None:
        self.transcript = Transcript()
        self.was_stopped = False
        self.is_closed = False
        self.failure: Exception | None = None
        self._source = source
        self._loop: Loop | None = None
        self._stream: Stream | None = None  # While one is read.
        self._by_hand: Fold | None = None  # What is known of the last step, if the generator yields its chunks itself.
        self._closed: anyio.Event | None = None  # Made only if another task waits for it.

    async def items(self) -> AsyncGenerator[Item, None]:
        loop = self._loop = Loop.start(self._source)
        error: BaseException | None = None
        cancellation = anyio.get_cancelled_exc_class()
        count = 0
        try:
            while self._goes_on(error) and (item := await loop.next(error)) is not END:
                error = None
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
            results = await self._close(loop)
        for result in results:
            yield result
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
        engine.step = step
        if self.was_stopped:  # The generator has swallowed the interruption.
            await stream.aclose()
        return None

    def _note(self, item: object) -> Item:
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

    async def interrupt(self) -> None:
        """End another task's read, and wait until that task has closed everything."""
        if self.is_closed:
            return
        self.was_stopped = True
        self._closed = self._closed or anyio.Event()
        try:
            if self._stream:
                await self._stream.aclose()
            elif self._loop:
                self._loop.interrupt()
        finally:
            with anyio.move_on_after(CLOSE_DEADLINE, shield=True):
                await self._closed.wait()
        if not self.is_closed:  # A tool that cannot be cancelled must not keep the history from being valid.
            self._answer_open_calls()

    async def close_unstarted(self) -> None:
        if self._loop is None and not self.is_closed:
            self.was_stopped = self.is_closed = True
            await close_unread(self._source)

    async def _close(self, loop: Loop) -> list[Message]:
        try:
            try:
                if self._stream:
                    await self._stream.aclose()
            finally:
                await loop.close()
        finally:
            self.is_closed = True
            results = self._answer_open_calls()
            if self._closed:
                self._closed.set()
        return results

    def _answer_open_calls(self) -> list[Message]:
        """After a normal end, the browser may still answer the calls of a complete step."""
        is_cut = self.was_stopped or self.failure is not None
        return self.transcript.fail_open_calls(_STOPPED if self.was_stopped else _FAILED, of_complete_steps=is_cut)


def _begins_another_answer(chunk: Chunk, step: Fold) -> bool:
    if step.facts["complete"]:
        return bool(chunk.content_blocks or chunk.finished or chunk.dialect or chunk.id or chunk.complete)
    # A stream names its dialect once, in its first chunk. So this is another try after one that failed.
    return chunk.dialect is not None and "dialect" in step.facts
