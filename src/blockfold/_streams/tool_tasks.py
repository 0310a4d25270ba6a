"""Waits for a run's tools, each in a task of its own.

The run is an async generator, and no task group may span its `yield`. So the tasks belong to none, and `aclose` does
what a group's exit would.
"""

import logging
from bisect import insort
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, Protocol

import anyio

from blockfold._dialects._common import make
from blockfold._messages.errors import BlockfoldError, cause_of, kind_of
from blockfold._messages.message import Message
from blockfold._messages.run_items import RunItem, nested_step, nested_total, under
from blockfold._messages.transcript import FAILED, STOPPED, Transcript, failed_result
from blockfold._streams.asynchronous import Stream
from blockfold._streams.backends import CLOSE_DEADLINE, spawn
from blockfold._streams.tools import Tools, take_work

_NO_ANSWER = "The tool ended before it had a whole answer."


class SubRun(Protocol):
    """A `Run` that is a tool."""

    @property
    def messages(self) -> list[Message]: ...

    def __aiter__(self) -> AsyncIterator[RunItem]: ...

    async def aclose(self) -> None: ...


class ToolTasks:
    """Collects what the tools give. None of them waits for the run's reader."""

    def __init__(self, tools: Tools, transcript: Transcript, as_run: Callable[[Any], SubRun]) -> None:
        work = take_work(tools)
        self._tools, self._transcript, self._as_run = tools, transcript, as_run
        self._order = {call_id: position for position, call_id in enumerate(work)}
        self.failure: Exception | None = None  # From the application's own code. It stops the other tools.
        self._is_stopping = False
        self._has_given_up = False  # On the tools that go on although they were stopped.
        self._unanswered = dict.fromkeys(work)  # Their results go out in this order, which a set would lose.
        self._running = len(work)
        self._waiting: dict[str, deque[RunItem]] = {}  # What each tool has given and the run has not taken.
        self._sources: list[SubRun | Stream] = []
        self._scopes: list[anyio.CancelScope] = []
        self._news, self._done = anyio.Event(), anyio.Event()
        for call_id, tool in work.items():
            if isinstance(tool, Awaitable):
                spawn(partial(self._serve, call_id, partial(self._await, call_id, tool)))
            else:
                spawn(partial(self._serve, call_id, partial(self._read, call_id, self._run_of(tool))))

    def _run_of(self, tool: AsyncIterable[Any]) -> SubRun:
        run = self._as_run([tool] if isinstance(tool, Stream) else tool)
        self._sources.append(run)
        if isinstance(tool, Stream):  # A run that is stopped before its first read has not seen it.
            self._sources.append(tool)
        if self._is_stopping:
            self._close_sources()
        return run

    async def _serve(self, call_id: str, work: Callable[[], Awaitable[Message | None]]) -> None:
        try:
            if result := await work():
                self._answer(call_id, result)
        except BlockfoldError as error:  # The model can do something else, so the turn goes on.
            logging.getLogger("blockfold").warning("a tool failed: %r", cause_of(error))
            # A result reaches the page without passing `error_text`, so it holds none of the provider's words.
            self._answer(call_id, failed_result(call_id, f"The tool failed ({kind_of(error)})."))
        except Exception as failure:
            self._fail(failure)
        finally:
            self._running -= 1
            self._news.set()
            if not self._running:
                self._done.set()

    async def _await(self, call_id: str, tool: Awaitable[Any]) -> Message | None:
        if self._is_stopping and isinstance(tool, Coroutine):
            tool.close()
            return None
        with anyio.CancelScope() as scope:
            self._scopes.append(scope)
            if self._is_stopping:  # A task that runs already.
                scope.cancel()
            given = await tool
        if scope.cancelled_caught:
            return None
        if isinstance(given, AsyncIterable):  # The coroutine has only sent the request.
            return await self._read(call_id, self._run_of(given))
        if not isinstance(given, Message):
            return Message(given, "tool", tool_call_id=call_id)
        if given.role == "tool":
            return given.replace(tool_call_id=call_id)
        if given.role == "assistant":  # A sub-agent's whole answer, whose tokens count.
            self._put(call_id, under(call_id, given))
        return _result_of(call_id, given)

    async def _read(self, call_id: str, run: SubRun) -> Message | None:
        async for item in run:
            self._put(call_id, under(call_id, item))
        answers = [message for message in run.messages if message.role == "assistant"]
        if answers and _is_final(answers[-1]):
            return _result_of(call_id, answers[-1])
        return None if self._is_stopping else failed_result(call_id, _NO_ANSWER)

    def _put(self, call_id: str, item: RunItem) -> None:
        if call_id in self._unanswered:
            self._waiting.setdefault(call_id, deque()).append(item)
            self._news.set()

    def _answer(self, call_id: str, result: Message) -> None:
        self._put(call_id, result)
        self._unanswered.pop(call_id, None)

    def _fail(self, failure: Exception) -> None:
        self.failure = self.failure or failure
        self.stop()

    def take(self) -> RunItem | None:
        """The next waiting item, which joins the transcript. The tools take turns, and chunks go as their sum."""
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
        else:
            self._transcript.add(item)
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
        self._close_sources()

    def _close_sources(self) -> None:
        sources, self._sources = self._sources, []
        for source in sources:
            self._running += 1
            spawn(partial(self._serve, "", source.aclose))

    async def aclose(self) -> None:
        """Stop the tools, wait for them, and give each unanswered call a failed result. Any task may call it."""
        if self._running and not self._has_given_up:
            self.stop()
            with anyio.move_on_after(CLOSE_DEADLINE, shield=True):
                await self._done.wait()
        self._has_given_up = True
        self._fail_the_rest()

    def _fail_the_rest(self) -> None:
        for call_id in list(self._unanswered):
            self._answer(call_id, failed_result(call_id, FAILED if self.failure else STOPPED))


def _is_final(answer: Message) -> bool:
    """The text that leads up to a call is not what the sub-agent has found."""
    return answer.complete and not answer.tool_calls


def _result_of(call_id: str, answer: Message) -> Message:
    """A sub-agent's reasoning and calls are for the page alone."""
    if not _is_final(answer):
        return failed_result(call_id, _NO_ANSWER)
    text = answer.text or answer.refusal
    return Message([make.text(text)] if text else [], "tool", tool_call_id=call_id)
