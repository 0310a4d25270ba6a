"""Writes a broadcast to Redis, keeps it alive, and listens for a stop.

The producer keeps every entry, and each write ends by asking for the log's length. So a repeated write does no harm,
and a log that Redis has lost, in whole or in part, is written again under the same numbers.
"""

from contextlib import suppress
from functools import partial
from os import urandom
from typing import Any

import anyio
from anyio.abc import TaskGroup
from redis import RedisError, ResponseError

from blockfold._errors import BlockfoldError, TruncatedStreamError
from blockfold._io.backends import CLOSE_DEADLINE, shielded
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._runs import on_end
from blockfold._runs.broadcast import Broadcast, Subscription, was_stopped
from blockfold._runs.items import RunItem
from blockfold.redis._exchange import PIPELINE_SIZE, Command, size_of
from blockfold.redis._log import Outage, Place, RedisAwayError, end_record, open_entry

_SIGN_OFF_DEADLINE = 2 * CLOSE_DEADLINE + on_end.DEADLINE


async def ask_to_stop(place: Place) -> None:
    await place.insist(("RPUSH", place.stop_key, 1), ("PEXPIRE", place.stop_key, place.lease_ms))


class NameTakenError(TruncatedStreamError):
    """Redis has lost the log, and another producer has published under its name."""


class Producer:
    """Publishes one broadcast under its name."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._token = urandom(8).hex()
        self._entries: list[Command] = []
        self._has_end = False
        self._written = 0
        self._sent = 0  # Entries past this number have never been sent, so any that Redis has are another producer's.
        self._writing = anyio.Lock()
        self._renew_at = 0.0

    async def publish(self, broadcast: Broadcast[Any], interval: float) -> None:
        self._broadcast = broadcast
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._stay_alive, tasks)
                failure = await self._copy(interval)
                tasks.cancel_scope.cancel()
            if failure:
                raise failure
        except (RedisAwayError, NameTakenError) as error:
            error.partial = self._broadcast.message
            raise

    async def claim_name(self) -> None:
        place = self._place
        (has_log,) = await place.insist(("EXISTS", place.log_key))
        if not has_log:
            claim, _ = self._sign_of_life()
            _, owner = await place.insist(claim, ("GET", place.alive_key))  # A repeated claim finds its own token.
            if self._is_own(owner):
                return
        raise ValueError(f"a stream named {place.name!r} has been published already")

    async def _copy(self, interval: float) -> Exception | None:
        """Write the items and the end, and return what went wrong."""
        items = self._broadcast.subscribe(interval=interval)
        try:
            failure = await self._copy_items(items)
            self._add(end_record(failure, was_stopped(items)))
            await self._write_patiently()
        except (RedisAwayError, NameTakenError) as error:
            return error
        except anyio.get_cancelled_exc_class():
            await shielded(partial(self._sign_off_cancelled, items.cursor), _SIGN_OFF_DEADLINE)
            raise
        self._renew_at = float("inf")
        with suppress(RedisError):  # They expire anyway.
            await self._place.ask(("DEL", self._place.alive_key), ("DEL", self._place.stop_key))
        return failure

    async def _copy_items(self, items: Subscription[RunItem]) -> Exception | None:
        while True:
            try:
                item = await anext(items, None)
                if item is None:
                    return None
                self._add(item.to_dict())
            except Exception as failure:
                return failure
            await self._write_patiently()

    async def _sign_off_cancelled(self, cursor: int) -> None:
        """Stop the source, and write the rest of it, such as the failed results of a run's open calls."""
        with suppress(RedisError, BlockfoldError):  # Readers then find out when the lease runs out.
            if not self._has_end:
                await self._stop()
                with suppress(Exception), anyio.move_on_after(self._place.pause):
                    async for item in self._broadcast.subscribe(cursor):
                        self._add(item.to_dict())
                self._add(end_record(TruncatedStreamError("the producer was cancelled"), was_stopped=True))
            await self._write()
            await self._place.ask(("DEL", self._place.alive_key))

    def _add(self, record: JSON) -> None:
        number = len(self._entries) + 1
        self._has_end = record["type"] == "end"
        fields = "producer", self._token, record["type"], exact_json.encode(record)
        self._entries.append(("XADD", self._place.log_key, f"{number}-0", *fields))

    async def _write_patiently(self) -> None:
        outage = Outage(self._place)
        while True:
            try:
                return await self._write()
            except RedisError as failure:
                await outage.sit_out(failure)

    async def _write(self) -> None:
        """Give a sign of life, and bring the log up to date."""
        async with self._writing:
            total = len(self._entries)
            if not await self._append_up_to(total):
                self._written = 0
                await self._send([("DEL", self._place.log_key)])
                if not await self._append_up_to(total):
                    raise ResponseError("the log was changed while it was written")
            self._renew_at = anyio.current_time() + self._place.lease / 8

    async def _append_up_to(self, total: int) -> bool:
        """Send the new entries, a pipeline's worth at a time. Returns whether the log then has the right length."""
        while True:
            end, room = self._written, PIPELINE_SIZE
            while end < total and room > 0:
                room -= size_of(self._entries[end])
                end += 1
            sent_before, self._sent = self._sent, max(self._sent, end)
            length, refused = await self._send(self._entries[self._written : end])
            if length < end or self._written + refused > sent_before:
                return False
            self._written = end
            if end == total:
                return True

    async def _send(self, commands: list[Command]) -> tuple[int, int]:
        """Returns the log's length afterwards, and how many of the entries it had already."""
        place = self._place
        replies = await place.exchange.ask(
            *self._sign_of_life(),
            *commands,
            ("PEXPIRE", place.log_key, place.ttl_ms),
            ("GET", place.alive_key),
            ("XLEN", place.log_key),
            timeout=place.lease,
        )
        for reply in replies:
            # Redis says this of an entry that it has already, as after a write whose reply was lost.
            if isinstance(reply, Exception) and "equal or smaller" not in str(reply):
                raise reply
        if not self._is_own(replies[-2]):
            raise self._name_is_taken()
        if replies[0]:  # The lease was gone, so another producer may have come and gone too.
            await self._check_name()
        return replies[-1], sum(isinstance(reply, Exception) for reply in replies)

    def _sign_of_life(self) -> tuple[Command, Command]:
        """It never takes the name from another producer."""
        place = self._place
        return ("SET", place.alive_key, self._token, "PX", place.lease_ms, "NX"), (
            "PEXPIRE",
            place.alive_key,
            place.lease_ms,
        )

    def _is_own(self, token: object) -> bool:
        return token in (self._token, self._token.encode())

    async def _check_name(self) -> None:
        """Another producer may have published a whole answer since Redis lost this one. That answer stays."""
        (first,) = await self._place.ask(("XRANGE", self._place.log_key, "-", "+", "COUNT", 1))
        if first and not self._is_own(open_entry(first[0]).producer):
            raise self._name_is_taken()

    def _name_is_taken(self) -> NameTakenError:
        return NameTakenError(f"the stream {self._place.name!r} was lost, and another has taken its name")

    async def _stay_alive(self, tasks: TaskGroup) -> None:
        is_stopped = False
        while True:
            with suppress(RedisError, NameTakenError):  # The next item's write reports what lasts.
                if not is_stopped:
                    (is_stopped,) = await self._place.ask(("EXISTS", self._place.stop_key))
                    if is_stopped:  # Stopping waits for tools and for `on_end`, which may take longer than the lease.
                        tasks.start_soon(self._stop)
                if anyio.current_time() >= self._renew_at:
                    await self._renew()
            await anyio.sleep(self._place.pause)

    async def _stop(self) -> None:
        with suppress(BlockfoldError):  # The readers get it.
            await self._broadcast.stop()

    async def _renew(self) -> None:
        if self._writing.locked():  # A large write waits for its turn, and readers must not think the producer dead.
            await self._place.ask(*self._sign_of_life())
        else:
            await self._write()
