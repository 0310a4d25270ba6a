"""`Run`: the steps, results and data of one turn, as one stream."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from functools import partial
from typing import Any, Self
from weakref import ref

from blockfold._chunks.own_metadata import Ending
from blockfold._io.asynchronous import Stream
from blockfold._io.hand_over import Readable, replay_of
from blockfold._messages.message import Message
from blockfold._runs.enclosing import ENCLOSURE, Enclosure
from blockfold._runs.items import RunItem
from blockfold._runs.on_end import OnEnd, call_back
from blockfold._runs.run_state import RunState
from blockfold._runs.tool_tasks import Route
from blockfold._runs.tools import Tools
from blockfold._runs.transcript import Transcript
from blockfold.blocks import ToolCall, UsageMetadata


class Run(Readable):
    """A whole turn as one async iterator and context manager. The loop is the application's own generator.

    `source` yields a `Stream` for each model call, a `Message` for each tool result, and `Data` for the browser. It may
    also yield a step's `Chunk`s itself, `Tools` to wait for several at once, and `Discard` to take a step back. The run
    yields each step's chunks, and the rest as it came. A stream's error is raised at its `yield`.

    `on_end(run)` is called once, however the run ends. No cancellation reaches it for 10 seconds.
    `needs_approval` says which calls wait for the user. `Tools.for_calls` leaves them open, and a sub-agent that
    makes one ends before it can run it.

    An `on_end` that takes longer is cancelled, and counts as failed with a `TimeoutError`. If `on_end` fails after a
    run that finished, the reader gets its exception. After any other ending, that goes to the logger `blockfold`.

    ```python
    async def turn():
        yield Data("status", "asking")
        yield stream(response)


    assert await Run(turn()).collect() == [normalize(body)]
    ```
    """

    __module__ = "blockfold"
    _progress: RunState

    def __init__(
        self,
        source: AsyncIterable[Stream | Tools | RunItem] | Iterable[Stream | Tools | RunItem],
        *,
        on_end: Callable[["Run"], object] | None = None,
        needs_approval: Callable[[ToolCall], bool] | None = None,
    ) -> None:
        if isinstance(source, (str, bytes, dict)) or not isinstance(source, (AsyncIterable, Iterable)):
            raise TypeError(f"expected an async generator, as from turn(), not {type(source).__name__}")
        if on_end is not None and not callable(on_end):
            raise TypeError("on_end is a function that takes the run")
        replay_of(source)  # It refuses a run that was read in part.
        self._progress = RunState(source, _start_sub_agent)
        self._progress.needs_approval = needs_approval
        if on_end is not None:
            self._progress.on_end = OnEnd(partial(_tell_the_end, on_end, ref(self), ref(self._progress)))
        # The generator does not refer back to the run, so a run that is dropped closes at once.
        self._items: Any = self._progress.items()

    @property
    def messages(self) -> list[Message]:
        """Each step's answer and then its results, so far. They are there at any time, also after a failure or Stop."""
        return self._progress.transcript.messages

    @property
    def usage(self) -> UsageMetadata | None:
        """The sum of the steps' usage, with that of discarded steps and of tools that are streams or runs."""
        return self._progress.transcript.usage

    @property
    def usage_by_model(self) -> dict[str | None, UsageMetadata]:
        """The parts of `usage` by the model that each step names, so that a turn can be priced."""
        return self._progress.transcript.usage_by_model

    @property
    def ending(self) -> Ending | None:
        """`"finished"`, `"stopped"` or `"failed"`, from the time of `on_end`. None while the run goes on."""
        return self._progress.transcript.ending

    @property
    def error(self) -> Exception | None:
        """The exception with which the run has failed, if it has."""
        return self._progress.failure

    def __aiter__(self) -> AsyncIterator[RunItem]:
        return self if self._progress.closing.has_begun or self._items.ag_running else self._items

    async def __anext__(self) -> RunItem:
        if self._items.ag_running:
            raise RuntimeError("another task is reading this run: use Broadcast for several readers")
        item: RunItem | None = await anext(self._items, None)
        if item is None:
            raise self._progress.failure or StopAsyncIteration
        return item

    async def collect(self) -> list[Message]:
        """Read the rest, and return the messages."""
        async for _ in self:
            pass
        return self.messages

    async def aclose(self) -> None:
        """Stop, from any task. It closes the upstream and the generator, and gives each open call a failed result.

        It waits up to 5 seconds for that. A reader that is busy with an item just ends when it comes back. If a tool
        cannot be cancelled and still gives a result, that result takes the place of the failed one.

        On asyncio your generator runs in the reader's task. Stop from another task gives a busy reader a quarter of a
        second to come back and close the generator there. A generator that holds a task group or a timeout across a
        `yield` can be closed nowhere else, so it waits for the reader. On trio it runs in a task of its own, where a
        deadline around a `yield` does not reach the stream. To limit a step on either, pass `idle_timeout` to `stream`.
        """
        items = self._items
        await self._progress.stop(lambda: items.ag_running)
        if self._progress.closing.is_done and not items.ag_running:
            await items.aclose()  # Nothing is left in it to wait for.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


async def _tell_the_end(on_end: Callable[[Run], object], run: ref[Run], state: ref[RunState]) -> None:
    """A run that was dropped has ended too. Another then shows its messages."""
    shown = run()
    if shown is None:
        shown = Run(())
        vars(shown)["_progress"] = state()
    outer = ENCLOSURE.get()
    ENCLOSURE.set(Enclosure(state_of(shown), False, outer))  # A Stop from there must not wait for `on_end`.
    try:
        await call_back(on_end, shown)
    finally:
        ENCLOSURE.set(outer)


def _start_sub_agent(source: Any, route: Route) -> tuple[Run, Transcript]:
    run = source if isinstance(source, Run) else Run(source)
    state_of(run).route = route
    return run, state_of(run).transcript


def state_of(run: Run) -> RunState:
    return run._progress  # noqa: SLF001 - a property would be public.
