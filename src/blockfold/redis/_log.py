"""Where a broadcast is in Redis, and what its entries hold.

The log is a Redis stream whose entries are numbered from 1, so that any gap shows. The last is of the type `end`.
Each entry names its producer, since a name that Redis has lost may be published again.
"""

from typing import Any, NamedTuple

import anyio
import redis

from blockfold import _errors
from blockfold._chunks import stored
from blockfold._chunks.own_metadata import Ending
from blockfold._chunks.stored import EndRecord
from blockfold._errors import BlockfoldError, ProviderError, TruncatedStreamError, cause_of
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold.redis._exchange import Command, Exchange, exchange_of

_LONGEST_PAUSE = 0.25  # Seconds.


class RedisAwayError(TruncatedStreamError, redis.ConnectionError):
    """Redis has not worked for a whole lease. It is caught as an error of ours, and as one of redis-py's."""


class Place:
    """The keys and the time limits of one broadcast."""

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
            raise RedisAwayError(f"Redis does not work ({cause})") from failure
        await anyio.sleep(self._place.pause / 2)

    def end(self) -> None:
        self._since = None


class Entry(NamedTuple):
    """One entry of the log."""

    number: int
    producer: str  # Empty in the log of a release that did not write it.
    record: JSON


def open_entry(entry: tuple[Any, dict[Any, Any]]) -> Entry:
    """The client may give bytes or text. The record is the last value, which is where every release looks for it."""
    entry_id, *values = (part.encode() if isinstance(part, str) else part for part in (entry[0], *entry[1].values()))
    record = exact_json.loads_or_text(values[-1])
    if not isinstance(record, dict):
        raise stored.damaged("chunk", "the log entry is not a JSON object")
    producer = values[0].decode(errors="replace") if len(values) > 1 else ""
    return Entry(int(entry_id.partition(b"-")[0]), producer, record)


def end_record(error: BaseException | None, was_stopped: bool = False) -> JSON:
    if error is None and was_stopped:
        return stored.store("end", EndRecord(error=None, stopped=True), EndRecord, version=2)
    if error is None:
        return stored.store("end", EndRecord(error=None), EndRecord)
    if not isinstance(error, BlockfoldError):
        error = TruncatedStreamError(f"the producer failed with {type(error).__name__}")
        error.retryable = False
    record = EndRecord(error=type(error).__name__, message=cause_of(error), retryable=error.retryable)
    if isinstance(error, ProviderError):
        record["message"] = error.message
        record |= {"code": error.code, "status": error.status, "retry_after": error.retry_after, "body": error.body}
        if error.request_id:
            record["request_id"] = error.request_id
        if error.kind != ProviderError(error.message, code=error.code, status=error.status, body=error.body).kind:
            record["kind"] = error.kind
    if was_stopped:
        record["stopped"] = True
    version = 2 if "request_id" in record or was_stopped else 1
    return stored.store("end", record, EndRecord, 4 if "kind" in record else version)


def ending_of(end: JSON) -> Ending:
    if end.get("stopped"):
        return "stopped"
    return "failed" if end.get("error") else "finished"


def error_of(data: JSON) -> BlockfoldError | None:
    """The error that an `end` record holds."""
    record: EndRecord = stored.opened(data, "end", EndRecord)
    if record["error"] is None:
        return None
    kind = getattr(_errors, record["error"], None)
    if not (isinstance(kind, type) and issubclass(kind, BlockfoldError)):
        kind = BlockfoldError
    error = kind(record.get("message", ""))
    vars(error).update(
        {key: value for key, value in record.items() if key not in ("error", "message", "kind", "stopped")}
    )
    if "kind" in record:
        vars(error)["_kind"] = record["kind"]
    return error
