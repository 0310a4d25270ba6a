"""Waits for a run's tools, each in a task of its own.

The run is an async generator, and no task group may span its `yield`. So the tasks belong to none, and `aclose` does
what a group's exit would.
"""

import logging
from bisect import insort
from collections import Counter, deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import anyio

from blockfold._chunks import make
from blockfold._errors import BlockfoldError, cause_of, kind_of
from blockfold._io.asynchronous import Stream
from blockfold._io.backends import CLOSE_DEADLINE, spawn
from blockfold._io.hand_over import items_of
from blockfold._messages import tool_output
from blockfold._messages.message import Message, failed_result
from blockfold._runs.enclosing import ENCLOSURE, Enclosure
from blockfold._runs.items import Nested, RunItem, nested_step, nested_total, under
from blockfold._runs.tools import Tools, Work, calls_of, close_work, take_jobs
from blockfold._runs.transcript import FAILED, NEEDS_APPROVAL, STOPPED, Transcript

_NO_ANSWER = "The tool ended before it had a whole answer."
_SHARED_ID = "The call was not run, because a later call has the same id."


class Closable(Protocol):
    """A `Run`, as far as its parent needs it."""

    def __aiter__(self) -> AsyncIterator[RunItem]: ...

    async def aclose(self) -> None: ...


class Route(NamedTuple):
    """The way from a sub-agent to the outermost run's reader. Its items skip the runs between, however deep it is."""

    outermost: "ToolTasks"
    within: tuple[str, ...]  # The ids of the calls that it stands under.

    def send(self, item: RunItem) -> None:
        inner, own = (item.within, item.item) if isinstance(item, Nested) else ((), item)
        self.outermost.put(self.within[0], Nested((*self.within, *inner), own))


# Makes a run of a tool and tells it its route. Returns the run and its transcript.
StartSubAgent = Callable[[Any, Route], tuple[Closable, Transcript]]


class ToolTasks:
    """Collects what the tools give. None of them waits for the run's reader. `route` is for those of a sub-agent."""

    def __init__(
        self, tools: Tools, transcript: Transcript, start: StartSubAgent, enclosure: Enclosure, route: Route | None
    ) -> None:
        work: dict[str, list[Work]] = {}
        for job in take_jobs(tools):
            work.setdefault(job.call_id, []).append(job.work)
        self._tools, self._transcript, self._start, self._enclosure = tools, transcript, start, enclosure
        self._route = route
        self._catches_all = calls_of(tools) is not None
        self._order = {call_id: position for position, call_id in enumerate(work)}
        self.failure: BaseException | None = None  # From the application's own code. It stops the other tools.
        self._is_stopping = False
        self._has_given_up = False  # On the tools that go on although they were stopped.
        self._unanswered = Counter({call_id: len(listed) for call_id, listed in work.items()})
        self._running = len(work)
        self._waiting: dict[str, deque[RunItem]] = {}  # What each tool has given and the run has not taken.
        self._sources: list[Closable] = []
        self._scopes: list[anyio.CancelScope] = []
        self._news, self._done = anyio.Event(), anyio.Event()
        for call_id, listed in work.items():
            self._fail_namesakes(call_id)
            spawn(partial(self._in_task, partial(self._serve_in_turn, call_id, listed)))

    def _fail_namesakes(self, call_id: str) -> None:
        """Results pair with calls of one id by their order. Of such calls, a dict keeps only the last one's tool."""
        for _ in range(self._transcript.open_calls(call_id) - self._unanswered[call_id]):
            self.put(call_id, failed_result(call_id, _SHARED_ID))

    async def _in_task(self, serve: Callable[[], Awaitable[None]]) -> None:
        ENCLOSURE.set(self._enclosure)
        try:
            await serve()
        except anyio.get_cancelled_exc_class():
            raise
        except BaseException as failure:
            self._fail(failure)
        finally:
            self._running -= 1
            self._news.set()
            if not self._running:
                self._done.set()

    async def _serve_in_turn(self, call_id: str, listed: list[Work]) -> None:
        for work in listed:
            if result := await self._result_of(call_id, work):
                self._answer(call_id, result)

    async def _result_of(self, call_id: str, work: Work) -> Message | None:
        """None if the tool was stopped. A failed result reaches the page as it is, so it holds no error's words."""
        try:
            if self._is_stopping:
                await close_work(work)
                return None
            return await (self._await(call_id, work) if isinstance(work, Awaitable) else self._read(call_id, work))
        except BlockfoldError as error:  # The model can do something else, so the turn goes on.
            logging.getLogger("blockfold").warning("a tool failed: %r", cause_of(error))
            return failed_result(call_id, f"The tool failed ({kind_of(error)}).")
        except Exception as failure:
            if not self._catches_all:
                raise
            logging.getLogger("blockfold").error("a tool failed", exc_info=failure)
            return failed_result(call_id, f"The tool failed ({type(failure).__name__}).")

    async def _await(self, call_id: str, tool: Awaitable[Any]) -> Message | None:
        with anyio.CancelScope() as scope:
            self._scopes.append(scope)
            given = await tool
        if scope.cancelled_caught:
            return None
        if isinstance(given, AsyncIterable):  # The coroutine has only sent the request.
            return await self._read(call_id, given)
        if not isinstance(given, Message):
            return Message(tool_output.as_content(given), "tool", tool_call_id=call_id)
        if given.role == "tool":
            return given.replace(tool_call_id=call_id)
        if given.role == "assistant":  # A sub-agent's whole answer, whose tokens count.
            self._transcript.add(under(call_id, given))
            self._route_of(call_id).send(given)
        return _as_result(call_id, given)

    async def _read(self, call_id: str, tool: AsyncIterable[Any]) -> Message | None:
        route = self._route_of(call_id)
        run, transcript = self._start([tool] if isinstance(tool, Stream) else tool, route)
        if self._is_stopping:
            await run.aclose()
            return None
        self._sources.append(run)
        self._transcript.follow_tool(call_id, transcript)
        async for item in items_of(run):
            route.send(item)
        messages = transcript.messages
        answers = [message for message in messages if message.role == "assistant"]
        if messages and messages[-1].is_error and messages[-1].text == NEEDS_APPROVAL:
            return failed_result(call_id, NEEDS_APPROVAL)
        if answers and _is_final(answers[-1]):
            return _as_result(call_id, answers[-1])
        return None if self._is_stopping else failed_result(call_id, _NO_ANSWER)

    def _route_of(self, call_id: str) -> Route:
        if self._route is None:
            return Route(self, (call_id,))
        return Route(self._route.outermost, (*self._route.within, call_id))

    def put(self, call_id: str, item: RunItem) -> None:
        if self._unanswered[call_id] > 0:
            self._waiting.setdefault(call_id, deque()).append(item)
            self._news.set()

    def _answer(self, call_id: str, result: Message) -> None:
        self.put(call_id, result)
        self._unanswered[call_id] -= 1

    def _fail(self, failure: BaseException) -> None:
        self.failure = self.failure or failure
        self.stop()

    def take(self) -> RunItem | None:
        """The next waiting item. Tools take turns, chunks go as their sum, and a result joins the transcript."""
        if not self._waiting:
            return None
        call_id = next(iter(self._waiting))
        queue = self._waiting.pop(call_id)
        items = [queue.popleft()]
        step = nested_step(items[0])
        while step and queue and nested_step(queue[0]) == step:
            items.append(queue.popleft())
        if queue:
            self._waiting[call_id] = queue
        item = nested_total(items) if step else items[0]
        if isinstance(item, Message):
            result = self._transcript.add_follower(item)
            insort(self._tools.results, result, key=lambda each: self._order[each.tool_call_id or ""])
        return item

    async def next(self) -> RunItem | None:
        """None once every call has had its result."""
        while not self._waiting and self._running and not self._has_given_up:
            if self._is_stopping:
                await self.aclose()
            else:
                self._news = anyio.Event()
                await self._news.wait()
        if not self._running:
            self._fail_the_rest()
        return self.take()

    def stop(self) -> None:
        if self._is_stopping:
            return
        self._is_stopping = True
        self._news.set()
        for scope in self._scopes:
            scope.cancel()
        sources, self._sources = self._sources, []
        for source in sources:
            self._running += 1
            spawn(partial(self._in_task, source.aclose))

    async def aclose(self) -> None:
        """Stop the tools, wait for them, and give each unanswered call a failed result. Any task may call it."""
        if self._running and not self._has_given_up:
            self.stop()
            with anyio.move_on_after(CLOSE_DEADLINE, shield=True):
                await self._done.wait()
        self._has_given_up = True
        self._fail_the_rest()

    def _fail_the_rest(self) -> None:
        for call_id in list(self._unanswered.elements()):
            self._answer(call_id, failed_result(call_id, FAILED if self.failure else STOPPED))
        self._unanswered.clear()


def _is_final(answer: Message) -> bool:
    """The text that leads up to a call is not what the sub-agent has found."""
    return answer.complete and not answer.tool_calls and not answer.paused


def _as_result(call_id: str, answer: Message) -> Message:
    """A sub-agent's reasoning and calls are for the page alone."""
    if not _is_final(answer):
        return failed_result(call_id, _NO_ANSWER)
    text = answer.text or answer.refusal
    return Message([make.text(text)] if text else [], "tool", tool_call_id=call_id)
