"""One conversation with Redis for all the broadcasts of a client, so that connections do not grow with answers.

Whatever is asked while one pipeline is under way goes out together as the next. Nothing blocks in Redis: one poll
watches every log that a reader waits for. Callers wait on futures, so they always take their cancellation.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from redis import RedisError
from redis import TimeoutError as RedisTimeoutError

Command = tuple[str | bytes | int, ...]

_POLL = 0.015  # Seconds.
_LONGEST_PIPELINE = 5.0  # Seconds, after which a silent connection is given up.


class _Question(NamedTuple):
    commands: Sequence[Command]
    answer: "asyncio.Future[list[Any]]"


class Exchange:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._questions: list[_Question] = []
        self._sending: asyncio.Task[None] | None = None
        # For each log, who waits for an entry after which number.
        self._waiting: dict[str, dict[asyncio.Future[None], int]] = {}
        self._polling: asyncio.Task[None] | None = None
        self._has_slots = hasattr(client, "keyslot")  # On a cluster, one command cannot name every key.

    async def ask(self, *commands: Command, timeout: float) -> list[Any]:
        """The replies, with an exception in the place of each command that Redis refused."""
        answer: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._questions.append(_Question(commands, answer))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())
        try:
            async with asyncio.timeout(timeout):
                return await answer
        except TimeoutError:
            raise RedisTimeoutError("Redis did not answer in time") from None

    async def _send(self) -> None:
        while self._questions:
            questions = [question for question in self._questions if not question.answer.done()]
            self._questions = []
            try:
                replies = iter(await self._execute([command for each in questions for command in each.commands]))
            except Exception as failure:
                for question in questions:
                    if not question.answer.done():
                        question.answer.set_exception(failure)
                continue
            for question in questions:
                own = [next(replies) for _ in question.commands]
                if not question.answer.done():
                    question.answer.set_result(own)

    async def _execute(self, commands: list[Command]) -> list[Any]:
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        try:
            async with asyncio.timeout(_LONGEST_PIPELINE):
                replies: list[Any] = await pipeline.execute(raise_on_error=False)
        except OSError as failure:
            raise RedisTimeoutError(f"Redis did not answer ({type(failure).__name__})") from failure
        return replies

    async def grown(self, key: str, number: int, timeout: float) -> None:
        """Wait until the log has an entry after this number, but no longer than the timeout."""
        woken = asyncio.get_running_loop().create_future()
        waiters = self._waiting.setdefault(key, {})
        waiters[woken] = number
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            await asyncio.wait([woken], timeout=timeout)
        finally:
            del waiters[woken]
            if not waiters:
                del self._waiting[key]
            if not self._waiting and self._polling:
                self._polling.cancel()
                self._polling = None

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL)
            with suppress(RedisError):  # Each reader finds out for itself when its wait is over.
                await self._wake_readers()

    async def _wake_readers(self) -> None:
        after = {key: min(waiters.values()) for key, waiters in self._waiting.items()}
        if self._has_slots:
            questions = [("XREVRANGE", key, "+", f"{number + 1}-0", "COUNT", 1) for key, number in after.items()]
            replies = await self.ask(*questions, timeout=_LONGEST_PIPELINE)
            grown = [key for key, reply in zip(after, replies, strict=True) if reply and isinstance(reply, list)]
        else:
            ids = (f"{number}-0" for number in after.values())
            (reply,) = await self.ask(("XREAD", "COUNT", 1, "STREAMS", *after, *ids), timeout=_LONGEST_PIPELINE)
            self._has_slots = isinstance(reply, Exception)  # A proxy in front of a cluster refuses it.
            grown = [] if self._has_slots else _keys_of(reply)
        for key in grown:
            for woken in self._waiting.get(key, ()):
                if not woken.done():
                    woken.set_result(None)


def _keys_of(reply: Any) -> list[str]:
    """XREAD's reply is a map in protocol 3, and a list of pairs in protocol 2."""
    keys = reply if isinstance(reply, dict) else [key for key, _ in reply or ()]
    return [key.decode() if isinstance(key, bytes) else key for key in keys]


# An exchange holds its client, so the id stays that client's for as long as the entry is there.
_exchanges: WeakValueDictionary[tuple[int, int], Exchange] = WeakValueDictionary()


def exchange_of(client: Any) -> Exchange:
    key = id(client), id(asyncio.get_running_loop())
    exchange = _exchanges.get(key)
    if exchange is None:
        exchange = _exchanges[key] = Exchange(client)
    return exchange
