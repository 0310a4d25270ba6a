"""`Tools`: several calls that a run answers at the same time."""

from collections.abc import AsyncIterable, Awaitable, Mapping, Sequence
from typing import Any

from blockfold._messages.message import Message

Work = Awaitable[str | Sequence[Any] | Message | AsyncIterable[Any]] | AsyncIterable[Any]


class Tools:
    """Yield this in a run to wait for several tools at once. Each result goes out as soon as it is there.

    `work` has a coroutine, a `Stream`, a `Run` or a run's generator for each call's id. A coroutine returns the
    result's content, a `Message`, or one of the others. Those go out live as `Nested` items, and their last text is
    the result. After the `yield`, `results` has the results in the order of `work`.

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
        self.results: list[Message] = []
        self._work: dict[str, Work] | None = dict(work)


def take_work(tools: Tools) -> dict[str, Work]:
    work, tools._work = tools._work, None  # noqa: SLF001 - a method would be public.
    if work is None:
        raise ValueError("these tools have been yielded before")
    return work
