"""Keeps each chat to one running turn, and orders what reads and writes its history. It knows no protocol."""

from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import anyio

from blockfold._messages.message import Message
from blockfold._runs.broadcast import Broadcast
from blockfold._runs.on_end import call_back
from blockfold._runs.run import Run
from blockfold.blocks import ToolCall

RESUME_WITHIN = 60.0  # Seconds for which a page that has loaded in mid-turn can still get that turn.


class Turn:
    """A run that goes on with or without a page, and the history from before it."""

    def __init__(self, history: list[Message], run: Run, saved: anyio.Event) -> None:
        self.history = history
        self.broadcast = Broadcast(run)
        self.saved = saved
        self.kept_until = 0.0


class ChatTurns:
    """The turns that run in this process, by their chat's id."""

    def __init__(
        self,
        load: Callable[[str], Awaitable[Sequence[Message]]],
        store: Callable[[str, list[Message]], Awaitable[object]],
        needs_approval: Callable[[ToolCall], bool] | None,
    ) -> None:
        self._load = load
        self._store = store
        self._needs_approval = needs_approval
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._running: dict[str, Turn] = {}
        self._to_resume: dict[str, Turn] = {}  # Turns during which a page has loaded. They may have ended since.

    async def begin(
        self,
        chat_id: str,
        extend: Callable[[Sequence[Message]], list[Message]],
        agent: Callable[[list[Message]], AsyncIterable[Any]],
        on_end: Callable[[Run], Awaitable[object]] | None,
    ) -> Turn:
        """Start a turn in place of one that runs. `extend` adds a post to a history, or raises to refuse it."""
        async with self._lock(chat_id):
            if earlier := self._running.get(chat_id):
                extend(earlier.history)  # A post that is refused stops nothing.
                await earlier.broadcast.stop()
                await earlier.saved.wait()
            history = extend(await self._load(chat_id))
            await self._store(chat_id, list(history))  # From now on, the same post is refused.
            saved = anyio.Event()

            async def save(run: Run) -> None:
                try:
                    await self._store(chat_id, history + run.messages)
                finally:
                    del self._running[chat_id]
                    saved.set()
                if on_end:
                    await call_back(on_end, run)

            source = agent(list(history))  # The agent may add to its list.
            run = Run(source, on_end=save, needs_approval=self._needs_approval)
            turn = self._running[chat_id] = Turn(history, run, saved)
            self._to_resume.pop(chat_id, None)
            return turn

    async def history_for_page(self, chat_id: str) -> Sequence[Message]:
        """The history without the turn that runs. That turn is kept for `turn_to_resume`, even if it ends first."""
        async with self._lock(chat_id):
            self._forget_old_turns()
            if turn := self._running.get(chat_id):
                turn.kept_until = anyio.current_time() + RESUME_WITHIN
                self._to_resume[chat_id] = turn
                return turn.history
            self._to_resume.pop(chat_id, None)
            return await self._load(chat_id)

    async def turn_to_resume(self, chat_id: str) -> Turn | None:
        async with self._lock(chat_id):
            self._forget_old_turns()
            return self._running.get(chat_id) or self._to_resume.get(chat_id)

    async def stop(self, chat_id: str) -> None:
        async with self._lock(chat_id):
            if turn := self._running.get(chat_id):
                await turn.broadcast.stop()

    def _lock(self, chat_id: str) -> anyio.Lock:
        return self._locks.setdefault(chat_id, anyio.Lock())

    def _forget_old_turns(self) -> None:
        now = anyio.current_time()
        self._to_resume = {chat_id: turn for chat_id, turn in self._to_resume.items() if turn.kept_until > now}
