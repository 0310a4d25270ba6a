"""`Broadcast` across processes, on Redis Streams. It needs the `redis` extra, and asyncio, as redis-py does."""

from contextlib import suppress
from typing import Any

import anyio
from redis import RedisError
from redis.asyncio import Redis

from blockfold import _errors, _json, _shapes
from blockfold._accumulator import merge
from blockfold._chunk import Chunk, total
from blockfold._errors import BlockfoldError, ProviderError, TruncatedStreamError
from blockfold._json import JSON
from blockfold._message import Message
from blockfold._streams.backends import shielded
from blockfold._streams.broadcast import Broadcast, Subscription

__all__ = ["RedisBroadcast"]

_PAGE = 1000
_LONGEST_BLOCK = 1.0  # Seconds. It stays below a client's socket timeout.
_PROVIDER_FIELDS = ("code", "status", "retry_after", "body")
_END_FIELDS = {"error": str | None, "message": str, "retryable": bool, **dict.fromkeys(_PROVIDER_FIELDS, Any)}


class RedisBroadcast:
    """A stream under a name, which one process publishes and any process reads or stops.

    The log expires `ttl` seconds after the producer's last sign of life. If the producer gives none for `lease`
    seconds, readers get `TruncatedStreamError`.
    """

    def __init__(self, client: Redis, name: str, *, ttl: float = 3600, lease: float = 10) -> None:
        if not 0 < lease <= ttl:
            raise ValueError("lease and ttl are seconds, with 0 < lease <= ttl")
        self._client: Any = client
        self._name = name
        self._ttl_ms, self._lease_ms = int(ttl * 1000), int(lease * 1000)
        self._block = min(lease / 4, _LONGEST_BLOCK)
        # The braces keep the three keys in one slot of a cluster.
        self._log_key, self._alive_key, self._stop_key = (
            f"blockfold:{{{name}}}:{key}" for key in ("log", "alive", "stop")
        )

    async def publish(self, source: Any, *, interval: float = 0.02) -> Message:
        """Write a stream to Redis, one entry every `interval` seconds at most, and return its message.

        A failed stream raises its error here too. A name can be published once: a second time raises `ValueError`.
        """
        failure: Exception | None = None
        async with Broadcast(source) as broadcast:
            is_free = not await self._client.exists(self._log_key)
            if not is_free or not await self._client.set(self._alive_key, 1, px=self._lease_ms, nx=True):
                raise ValueError(f"a stream named {self._name!r} has been published already")
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_alive, broadcast)
                failure = await self._write(broadcast.subscribe(interval=interval))
                tasks.cancel_scope.cancel()
        if failure:
            raise failure
        return broadcast.message

    async def _write(self, chunks: Subscription) -> Exception | None:
        number, failure = 0, None
        ending: Exception | None = TruncatedStreamError("the producer was cancelled")

        async def write_end() -> None:
            with suppress(RedisError):  # Readers then find out when the lease runs out.
                await self._append(number + 1, _end_entry(ending))
                await self._client.delete(self._alive_key, self._stop_key)

        try:
            async for chunk in chunks:
                number += 1
                await self._append(number, chunk.to_dict())
            ending = None
        except Exception as error:
            ending = failure = error
        finally:
            await shielded(write_end)
        return failure

    async def _append(self, number: int, entry: JSON) -> None:
        pipeline = self._client.pipeline()
        pipeline.xadd(self._log_key, {entry["type"]: _json.encode(entry)}, id=f"{number}-0")
        await pipeline.pexpire(self._log_key, self._ttl_ms).execute()

    async def _keep_alive(self, broadcast: Broadcast) -> None:
        while True:
            try:
                pipeline = self._client.pipeline().set(self._alive_key, 1, px=self._lease_ms)
                await pipeline.pexpire(self._log_key, self._ttl_ms).execute()
                if await self._client.blpop([self._stop_key], self._block):
                    await broadcast.stop()
            except RedisError:
                await anyio.sleep(self._block)

    def subscribe(self, cursor: int | str | None = None, *, interval: float = 0) -> Subscription:
        """A reader, as from `Broadcast.subscribe`. It waits for up to `lease` seconds for a producer to appear."""
        return Subscription(_RedisFeed(self), cursor, interval)

    async def stop(self) -> None:
        """Ask the producer, in whatever process, to close its upstream. Readers then end without an error."""
        await self._client.pipeline().rpush(self._stop_key, 1).pexpire(self._stop_key, self._lease_ms).execute()

    async def message(self) -> Message:
        """The message so far."""
        return merge((await self._chunks_after(0))[0])

    async def _chunks_after(self, cursor: int) -> tuple[list[Chunk], int]:
        chunks = []
        while True:
            page = await self._client.xrange(self._log_key, f"{cursor + 1}-0", count=_PAGE)
            for number, entry in map(_open_entry, page):
                if entry.get("type") != "end":
                    chunks.append(Chunk.from_dict(entry))
                    cursor = number
            if len(page) < _PAGE or cursor != number:
                return chunks, cursor


class _RedisFeed:
    def __init__(self, broadcast: RedisBroadcast) -> None:
        self._broadcast = broadcast
        self._give_up_at: float | None = None

    async def wait(self, cursor: int) -> bool:
        broadcast, client = self._broadcast, self._broadcast._client
        self._give_up_at = self._give_up_at or anyio.current_time() + broadcast._lease_ms / 1000
        while True:
            pipeline = client.pipeline().exists(broadcast._alive_key).xrevrange(broadcast._log_key, count=1)
            is_alive, newest = await pipeline.execute()
            number, entry = _open_entry(newest[0]) if newest else (0, {})
            is_over = entry.get("type") == "end"
            if cursor < number - is_over:
                return True
            if newest and cursor > number - is_over:
                raise ValueError(f"the cursor {cursor} is past the end of this broadcast")
            if is_over and (error := _error_of(entry)) is None:
                return False
            if not is_over and not is_alive and (newest or anyio.current_time() > self._give_up_at):
                cause = "its producer has died" if newest else "it has expired, or was never published"
                error, is_over = (
                    TruncatedStreamError(f"the stream {broadcast._name!r} cannot be read to its end: {cause}"),
                    True,
                )
            if is_over and error:
                error._partial = await broadcast.message()
                raise error
            await client.xread({broadcast._log_key: f"{cursor}-0"}, count=1, block=max(int(broadcast._block * 1000), 1))

    async def read(self, cursor: int) -> tuple[Chunk, int]:
        chunks, cursor = await self._broadcast._chunks_after(cursor)
        return total(chunks), cursor


def _open_entry(entry: tuple[Any, dict[Any, Any]]) -> tuple[int, JSON]:
    """The client may give bytes or text."""
    entry_id, data = (part.encode() if isinstance(part, str) else part for part in (entry[0], *entry[1].values()))
    if not isinstance(stored := _json.loads_or_text(data), dict):
        raise _shapes.damaged("chunk", "the log entry is not a JSON object")
    return int(entry_id.partition(b"-")[0]), stored


def _end_entry(error: Exception | None) -> JSON:
    if error is None:
        return _shapes.store("end", {"error": None})
    if not isinstance(error, BlockfoldError):
        error = TruncatedStreamError(f"the producer failed with {type(error).__name__}")
    fields = {name: getattr(error, name) for name in _PROVIDER_FIELDS} if isinstance(error, ProviderError) else {}
    message = error.message if isinstance(error, ProviderError) else str(error)
    return _shapes.store(
        "end", {"error": type(error).__name__, "message": message, "retryable": error.retryable, **fields}
    )


def _error_of(entry: JSON) -> BlockfoldError | None:
    fields = _shapes.open_stored(entry, "end", _END_FIELDS, required=("error",))
    if (name := fields.pop("error")) is None:
        return None
    kind = getattr(_errors, name, None)
    is_ours = isinstance(kind, type) and issubclass(kind, BlockfoldError)
    error: BlockfoldError = (kind if is_ours else BlockfoldError)(fields.pop("message", ""))  # type: ignore[misc]
    vars(error).update(fields)
    return error
