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
from redis.exceptions import RedisClusterException

Command = tuple[str | bytes | int, ...]

_POLL = 0.015  # Seconds.
_LONGEST_PIPELINE = 5.0  # Seconds, after which a silent connection is given up. A large pipeline gets longer.
_SLOWEST_LINK = 100_000  # Bytes a second.
# Bytes. More waits for the next pipeline, so that rewriting many logs cannot hold up signs of life and readers.
PIPELINE_SIZE = 500_000
_SMALL_QUESTION = 1000  # Bytes. These never wait.


class _Question(NamedTuple):
    """One caller's commands, which stay together in a pipeline."""

    commands: Sequence[Command]
    answer: "asyncio.Future[list[Any]]"
    size: int


def size_of(command: Command) -> int:
    """Only a log entry is large, and it stands last."""
    return len(command[-1]) if isinstance(command[-1], bytes) else 0


class Exchange:
    """Sends the commands of one client's broadcasts, and wakes their readers."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._questions: list[_Question] = []
        self._replied_at = 0.0
        self._sending: asyncio.Task[None] | None = None
        # For each log, who waits for an entry after which number.
        self._waiting: dict[str, dict[asyncio.Future[None], int]] = {}
        self._polling: asyncio.Task[None] | None = None
        self._has_slots = hasattr(client, "keyslot")  # On a cluster, one command cannot name every key.

    async def ask(self, *commands: Command, timeout: float) -> list[Any]:
        """The replies, with an exception in the place of each command that Redis refused.

        `timeout` counts from Redis's last reply to anyone, so that waiting in line is not taken for an outage.
        """
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[list[Any]] = loop.create_future()
        self._questions.append(_Question(commands, answer, sum(map(size_of, commands))))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())
        asked_at = loop.time()
        try:
            while (patience := max(asked_at, self._replied_at) + timeout - loop.time()) > 0:
                await asyncio.wait([answer], timeout=patience)
                if answer.done():
                    return answer.result()
        finally:
            if not answer.cancel():
                answer.exception()  # Or asyncio would log a failure that came just as the caller was cancelled.
        raise RedisTimeoutError("Redis did not answer in time")

    def _next_pipeline(self) -> list[_Question]:
        waiting, self._questions = self._questions, []
        taken, room = [], PIPELINE_SIZE
        for question in waiting:
            if question.answer.done():
                continue
            if room > 0 or question.size < _SMALL_QUESTION:
                taken.append(question)
                room -= question.size
            else:
                self._questions.append(question)
        return taken

    async def _send(self) -> None:
        while self._questions:
            questions = self._next_pipeline()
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
        try:
            async with asyncio.timeout(_LONGEST_PIPELINE + sum(map(size_of, commands)) / _SLOWEST_LINK):
                pipeline = await self._pipeline(commands)
                replies: list[Any] = await pipeline.execute(raise_on_error=False)
        except (OSError, RedisClusterException) as failure:
            raise _as_redis_error(failure) from failure
        self._replied_at = asyncio.get_running_loop().time()
        return [_as_redis_error(reply) if isinstance(reply, RedisClusterException) else reply for reply in replies]

    async def _pipeline(self, commands: list[Command]) -> Any:
        """A replica may not have the write before a read yet, so each command goes to its key's primary."""
        client = self._client
        reads_replicas = getattr(client, "read_from_replicas", None) or getattr(client, "load_balancing_strategy", None)
        if reads_replicas:
            await client.initialize()
        pipeline = client.pipeline(transaction=False)
        for command in commands:
            routing = {"target_nodes": client.get_node_from_key(command[1])} if reads_replicas else {}
            pipeline.execute_command(*command, **routing)
        return pipeline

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


def _as_redis_error(failure: Exception) -> RedisError:
    """redis-py's error for a cluster that it cannot reach is no `RedisError`."""
    return RedisTimeoutError(f"Redis did not answer ({type(failure).__name__})")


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
