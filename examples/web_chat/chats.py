"""What the server keeps of a chat: each question, its answer, and how that ended."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable

from blockfold import Broadcast, Data, Message, Run, Stream
from examples.web_chat import endings

Agent = Callable[[list[Message]], AsyncIterator[Stream | Message | Data]]


class Turn:
    """A question and its answer, which runs whether or not a page is reading."""

    def __init__(self, question: str, answer: AsyncIterator[Stream | Message | Data]) -> None:
        self.question = question
        self.broadcast = Broadcast(Run(answer, on_end=self._record_ending))
        self.ending: endings.Ending | None = None  # None while it runs.
        self._count_at_stop: int | None = None  # How many messages the answer had when Stop came.

    @property
    def messages(self) -> list[Message]:
        """The turn as the model gets it back."""
        return [Message(self.question, "user"), *self.broadcast.messages]

    @property
    def shown_messages(self) -> list[Message]:
        """The answer as the page gets it.

        Stop gives each open call a failed result, because providers need one. No tool failed, so those are left out.
        """
        messages = self.broadcast.messages
        if self._count_at_stop is None:
            return messages
        before, after = messages[: self._count_at_stop], messages[self._count_at_stop :]
        return before + [message for message in after if message.role != "tool"]

    async def stop(self) -> None:
        if self.ending is None and self._count_at_stop is None:
            self._count_at_stop = len(self.broadcast.messages)
        await self.broadcast.stop()

    async def _record_ending(self, run: Run) -> None:
        self.ending = endings.of_run(run)


class Chat:
    def __init__(self, agent: Agent) -> None:
        # Oldest first. The ids are random, so a page cannot take a turn from after a restart for one that it shows.
        self.turns: dict[str, Turn] = {}
        self._agent = agent
        self._asking = asyncio.Lock()  # Two tabs may ask at once.

    async def ask(self, question: str) -> None:
        """Start a turn. One that still runs is stopped first."""
        async with self._asking:
            history: list[Message] = []
            for turn in self.turns.values():
                await turn.stop()
                history += turn.messages
            answer = self._agent([*history, Message(question, "user")])
            self.turns[secrets.token_hex(8)] = Turn(question, answer)
