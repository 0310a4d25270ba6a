"""`Broadcast` across processes, on Redis Streams. It needs the `redis` extra, and asyncio, as redis-py does.

All the broadcasts of one client share one connection. Each carries on through an outage that is shorter than its lease.
"""

from typing import Any

from redis.asyncio import Redis

from blockfold._io.asynchronous import Stream, stream
from blockfold._io.hand_over import replay_of
from blockfold._messages.message import Message
from blockfold._runs.broadcast import Subscription, private_broadcast
from blockfold._runs.run import Run
from blockfold.redis._log import Place
from blockfold.redis._producer import Producer, ask_to_stop
from blockfold.redis._reader import Reader

__all__ = ["RedisBroadcast"]


class RedisBroadcast:
    """A stream or a run under a name, which one process publishes and any process reads or stops.

    The log expires `ttl` seconds after the producer's last sign of life. If the producer gives none for `lease`
    seconds, or Redis is away for that long, readers get `TruncatedStreamError`.

    Readers and the producer sit out a shorter outage. If Redis loses part of the log, the producer writes it again. If
    another producer has taken the name by then, the first one and its readers get a `TruncatedStreamError`, so two
    answers are never joined. All the broadcasts of one client share one connection, and a cluster client works too.

    ```python
    async with Redis.from_url(redis_url) as client:
        message = await RedisBroadcast(client, "answer-7").publish(response)  # in one worker
        assert merge([chunk async for chunk in RedisBroadcast(client, "answer-7").subscribe()]) == message  # in any
    ```
    """

    def __init__(self, client: Redis, name: str, *, ttl: float = 3600, lease: float = 10) -> None:
        if not 0 < lease <= ttl:
            raise ValueError("lease and ttl are seconds, with 0 < lease <= ttl")
        self._place = Place(client, name, ttl, lease)

    async def publish(self, source: Any, *, interval: float = 0.02) -> Message:
        """Write a stream or a run to Redis, once in `interval` seconds at most, and return its last message.

        A failed stream raises its error here too. A name can be published once: a second time closes the source
        unread, and raises `ValueError`.
        """
        source = source if isinstance(source, (Stream, Run)) else stream(source)
        replay_of(source)  # It refuses a source that was read in part.
        producer = Producer(self._place)
        try:
            await producer.claim_name()  # Before the source is read, since reading a run runs its tools.
        except BaseException:
            await source.aclose()
            raise
        async with private_broadcast(source) as broadcast:
            await producer.publish(broadcast, interval)
        return broadcast.message

    def subscribe(self, cursor: int | str | None = None, *, interval: float = 0) -> Subscription[Any]:
        """A reader, as from `Broadcast.subscribe`. It waits for up to `lease` seconds for a producer to appear."""
        return Subscription(Reader(self._place), cursor, interval)

    async def stop(self) -> None:
        """Ask the producer, in whatever process, to close its upstream. Readers then end without an error."""
        await ask_to_stop(self._place)

    async def message(self) -> Message:
        """The message so far, or a run's last. If part of the log is lost, this raises `TruncatedStreamError`."""
        return (await Reader(self._place).so_far()).last_answer

    async def messages(self) -> list[Message]:
        """The messages so far, as `Run.messages` has them. It raises as `message` does."""
        return (await Reader(self._place).so_far()).messages
