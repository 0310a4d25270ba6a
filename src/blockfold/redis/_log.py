"""Where a broadcast is in Redis, and what its entries hold.

The log is a Redis stream whose entries are numbered from 1, so that any gap shows. The last is of the type `end`.
"""

from typing import Any

import anyio
import redis

from blockfold._chunks import shapes
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._messages import errors
from blockfold._messages.errors import BlockfoldError, ProviderError, TruncatedStreamError
from blockfold.redis._exchange import Command, Exchange, exchange_of

_PROVIDER_FIELDS = ("code", "status", "retry_after", "body")
_END_FIELDS = {
    "error": str | None,
    "message": str,
    "retryable": bool,
    "request_id": str,
    **dict.fromkeys(_PROVIDER_FIELDS, Any),
}
_LONGEST_PAUSE = 0.25  # Seconds.


class RedisAwayError(TruncatedStreamError, redis.ConnectionError):
    """Redis has not worked for a whole lease. It is caught as an error of ours, and as one of redis-py's."""


class Place:
    def __init__(self, client: Any, name: str, ttl: float, lease: float) -> None:
        self.name = name
        self.lease = lease
        self.ttl_ms, self.lease_ms = max(int(ttl * 1000), 1), max(int(lease * 1000), 1)
        self.pause = min(lease / 10, _LONGEST_PAUSE)  # Between two tries, and between two looks for a stop.
        # The braces keep the three keys in one slot of a cluster.
        self.log_key, self.alive_key, self.stop_key = (
            f"blockfold:{{{name}}}:{key}" for key in ("log", "alive", "stop")
        )
        self._client = client
        self._exchange: Exchange | None = None

    @property
    def exchange(self) -> Exchange:
        self._exchange = exchange_of(self._client)  # Held here, it lives as long as any broadcast uses it.
        return self._exchange

    async def ask(self, *commands: Command) -> list[Any]:
        """Ask once, and raise if Redis refuses any command."""
        replies = await self.exchange.ask(*commands, timeout=self.lease)
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        return replies

    async def insist(self, *commands: Command) -> list[Any]:
        """Ask until Redis answers. The commands must be safe to repeat."""
        outage = Outage(self)
        while True:
            try:
                return await self.ask(*commands)
            except redis.RedisError as failure:
                await outage.sit_out(failure)


class Outage:
    """Times how long Redis has been failing."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._since: float | None = None

    async def sit_out(self, failure: Exception) -> None:
        """Wait for the next try, or raise once the failures have gone on for a lease."""
        now = anyio.current_time()
        if self._since is None:
            self._since = now
        is_hopeless = isinstance(failure, (redis.AuthenticationError, redis.exceptions.NoPermissionError))
        if is_hopeless or now - self._since > self._place.lease:
            cause = type(failure).__name__
            raise RedisAwayError(f"Redis does not work ({cause}); what arrived is in .partial") from failure
        await anyio.sleep(self._place.pause / 2)

    def end(self) -> None:
        self._since = None


def open_entry(entry: tuple[Any, dict[Any, Any]]) -> tuple[int, JSON]:
    """An entry's number and record. The client may give bytes or text."""
    parts = [part.encode() if isinstance(part, str) else part for part in (entry[0], *entry[1].values())]
    record = exact_json.loads_or_text(parts[-1])
    if not isinstance(record, dict):
        raise shapes.damaged("chunk", "the log entry is not a JSON object")
    return int(parts[0].partition(b"-")[0]), record


def end_record(error: BaseException | None) -> JSON:
    if error is None:
        return shapes.store("end", {"error": None})
    if not isinstance(error, BlockfoldError):
        error = TruncatedStreamError(f"the producer failed with {type(error).__name__}")
        error.retryable = False
    fields: JSON = {"error": type(error).__name__, "message": str(error), "retryable": error.retryable}
    if isinstance(error, ProviderError):
        fields |= {"message": error.message, **{name: getattr(error, name) for name in _PROVIDER_FIELDS}}
        if error.request_id:
            return shapes.store("end", fields | {"request_id": error.request_id}, version=2)
    return shapes.store("end", fields)


def error_of(record: JSON) -> BlockfoldError | None:
    """The error that an `end` record holds."""
    fields = shapes.open_stored(record, "end", _END_FIELDS, required=("error",))
    name = fields.pop("error")
    if name is None:
        return None
    kind = getattr(errors, name, None)
    is_ours = isinstance(kind, type) and issubclass(kind, BlockfoldError)
    error: BlockfoldError = (kind if is_ours else BlockfoldError)(fields.pop("message", ""))  # type: ignore[misc]
    vars(error).update(fields)
    return error
