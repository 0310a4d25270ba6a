"""`Tools`: several calls that a run answers at the same time."""

# The functions at the end would be public if they were methods.
# ruff: noqa: SLF001

import inspect
import logging
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, Self

import anyio

from blockfold._io import unsent
from blockfold._io.closing import close_when_dropped
from blockfold._io.hand_over import replay_of
from blockfold._messages import tool_output
from blockfold._messages.message import Message, failed_result
from blockfold._runs.enclosing import ENCLOSURE
from blockfold.blocks import InvalidToolCall, ToolCall

Work = Awaitable[Any] | AsyncIterable[Any]


class Job(NamedTuple):
    """What answers one call."""

    call_id: str
    work: Work


class Tools:
    """Yield this in a run to wait for several tools at once. Each result goes out as soon as it is there.

    `work` has a coroutine, a `Stream`, a `Run` or a run's generator for each call's id. A coroutine returns text,
    content blocks, data, a `Message`, or one of the others. Those go out live as `Nested` items, and their last text
    is the result. After the `yield`, `results` has the results in the order of `work`.

    Only a `BlockfoldError` from `work` becomes a failed result. Any other exception stops the other tools, and is
    raised at the `yield`. A result keeps its sub-agent's messages in its `metadata`, so a reload shows them again.

    ```python
    async def look_up():
        return "Noon."


    async def turn():
        tools = Tools({"call_1": look_up(), "call_2": stream(fake_stream("Brest.", "gemini"))})
        yield tools
        assert [result.text for result in tools.results] == ["Noon.", "Brest."]


    await Run(turn()).collect()
    ```
    """

    __module__ = "blockfold"

    def __init__(self, work: Mapping[Any, Work]) -> None:
        if not isinstance(work, Mapping):
            raise TypeError(f"expected a dict of tools by their calls' ids, not {type(work).__name__}")
        for call_id, tool in work.items():
            if not isinstance(call_id, str) or not isinstance(tool, (Awaitable, AsyncIterable)):
                raise TypeError(f"expected a call's id and a coroutine, Stream or Run, not {call_id!r}: {tool!r:.60}")
            replay_of(tool)  # It refuses a source that was read in part.
        self.results: list[Message] = []
        self._jobs = [Job(call_id, tool) for call_id, tool in work.items()]  # Until a run takes them.
        self._was_yielded = False
        self._calls: list[ToolCall] | None = None  # If it was made for them.
        self._guard: AsyncGenerator[None, None] | None = None  # Until a run is there to close them.
        enclosure = ENCLOSURE.get()
        self._owner: set[Tools] = set()
        if enclosure:
            adopt(self, enclosure.run.unyielded)
        elif self._jobs:
            self._closers: list[Callable[[], Awaitable[object]]] = [partial(_close_jobs, self._jobs)]
            self._guard = close_when_dropped(self._closers)

    @classmethod
    def for_calls(
        cls, calls: Iterable[ToolCall | InvalidToolCall], functions: Mapping[str, Callable[..., Any]]
    ) -> Self:
        """The tools that run `functions[call["name"]](**call["args"])` for each call, once they are yielded.

        A blocking function runs in a thread, and an async generator is a sub-agent. An unknown name, wrong arguments
        or an exception is that call's failed result, and goes to the logger `blockfold`.

        A call that the run has just made and that needs approval is left open. The run then ends before its next step,
        so that the user can be asked.

        ```python
        call = {"type": "tool_call", "id": "1", "name": "tide", "args": {"port": "Brest"}}
        tools = Tools.for_calls([call], {"tide": lambda port: {"port": port, "low": "14:20"}})
        await Run([Message([call]), tools]).collect()
        assert tools.results[0].text == '{"port":"Brest","low":"14:20"}'
        ```
        """
        if not isinstance(functions, Mapping):
            raise TypeError(f"expected a dict of functions by their tools' names, not {type(functions).__name__}")
        listed = list(calls)
        tools = cls({})
        tools._jobs += [Job(call["id"] or "", _Invocation(call, functions)) for call in listed]
        tools._calls = [call for call in listed if call["type"] != "invalid_tool_call"]
        return tools


class _Invocation:
    """One call of a function. Nothing happens until it is awaited, so it needs no closing."""

    def __init__(self, call: ToolCall | InvalidToolCall, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._call = call
        self._functions = functions

    def __await__(self) -> Generator[Any, None, Any]:
        return self._invoke().__await__()

    async def _invoke(self) -> Any:
        call = self._call
        if call["type"] == "invalid_tool_call":
            return self._refuse(f"The call is invalid: {call['error']}.")
        function = self._functions.get(call["name"])
        if function is None:
            return self._refuse(f"There is no tool named {call['name']!r:.100}.")
        if mismatch := _mismatch(function, call["args"]):
            return self._refuse(f"The arguments are wrong: {mismatch}.")
        bound = partial(function, **deepcopy(call["args"]))  # The message keeps the arguments as the model gave them.
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            given = bound()
        else:  # The shared limiter would hold up the 41st slow tool.
            given = await anyio.to_thread.run_sync(_run_to_its_end, bound, limiter=anyio.CapacityLimiter(1))
        return await given if inspect.isawaitable(given) else given

    def _refuse(self, reason: str) -> Message:
        logging.getLogger("blockfold").warning("a call was not run: %r", reason)
        return failed_result(self._call["id"], reason)


def _mismatch(function: Callable[..., Any], args: Mapping[str, Any]) -> str | None:
    """Why the function cannot take these arguments. Python's own words tell the model what to correct."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions have none.
        return None
    try:
        signature.bind(**args)
    except TypeError as error:
        return f"{error!s:.200}"
    return None


def _run_to_its_end(function: Callable[[], Any]) -> Any:
    given = function()
    return tool_output.drained(given) if isinstance(given, Iterator) else given


def calls_of(tools: Tools) -> list[ToolCall] | None:
    """The calls, for tools from `for_calls`. Those make a failed result of any exception."""
    return tools._calls


def leave_open(tools: Tools, waits: Callable[[ToolCall], bool]) -> set[str | None]:
    """Take the calls that have to wait out of tools from `for_calls`. Returns their ids."""
    waiting = {call["id"] for call in tools._calls or () if waits(call)}
    tools._jobs[:] = [job for job in tools._jobs if job.call_id not in waiting]
    return waiting


def adopt(tools: Tools, owner: set[Tools]) -> None:
    """From now on, the run with this set closes the tools if they are never yielded."""
    _release(tools)
    tools._owner = owner
    owner.add(tools)


def _release(tools: Tools) -> None:
    """Whoever was to close the tools no longer has to."""
    tools._owner.discard(tools)
    guard, tools._guard = tools._guard, None
    if guard:
        tools._closers.clear()
        with suppress(StopIteration):  # With nothing to await, it closes in one step.
            guard.aclose().send(None)


def take_jobs(tools: Tools) -> list[Job]:
    if tools._was_yielded:
        raise ValueError("these tools have been yielded before")
    tools._was_yielded = True
    _release(tools)
    jobs, tools._jobs[:] = list(tools._jobs), []
    return jobs


async def close_unyielded(tools: Tools) -> None:
    tools._owner.discard(tools)
    await _close_jobs(tools._jobs)


async def _close_jobs(jobs: list[Job]) -> None:
    while jobs:
        await close_work(jobs.pop().work)


async def close_work(work: Work) -> None:
    """Give up a tool that has not begun. A run gets its `on_end`."""
    if isinstance(work, Awaitable):
        unsent.abandon(work)
    elif hasattr(work, "aclose"):
        await work.aclose()
