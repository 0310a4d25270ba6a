"""Reads a broadcast from Redis, as the feed of a `Subscription`.

A reader only ever takes the entry that follows its cursor. At a gap it waits for the producer to write the log again,
and raises if that does not happen. It keeps its deadlines between calls, because a caller may cancel and call again.
"""

from binascii import crc32
from contextlib import suppress
from math import inf
from typing import Any

import anyio
from redis import RedisError

from blockfold._errors import BlockfoldError, TruncatedStreamError
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message
from blockfold._runs import cursors
from blockfold._runs.items import item_of
from blockfold._runs.transcript import Transcript
from blockfold.redis._log import Outage, Place, ending_of, error_of, open_entry

_BATCH = 1000
_LONGEST_GRACE = 1.0  # Seconds.
# A position is an entry's number plus a multiple of this, which stands for the producer. So a reader that resumes
# from a cursor notices another producer too.
_MOST_ENTRIES = 10**7
_PRODUCER_TAGS = 99_999


class Reader:
    """Fetches one log for one subscription."""

    def __init__(self, place: Place, base: int | None = None) -> None:
        self.name = place.name
        self.may_be_run = True  # A log does not say.
        self.was_stopped = False
        self._place = place
        self._outage = Outage(place)
        self._start: int | None = None  # The cursor that it began at.
        self._started_at = 0.0
        self._base = base  # The position before the first entry, once the producer is known.
        self._number = 0  # The last entry that it has fetched.
        self._length = 0  # Of the log, at the last look.
        self._unread: list[cursors.Placed] = []
        self._transcript = Transcript()  # All that it has fetched, for an error's partial message.
        self._end: JSON | None = None
        self._give_up_at: float | None = None  # When the producer counts as gone.
        self._gap_since: float | None = None

    async def wait(self, cursor: int) -> bool:
        start, summed_to = cursors.split(cursor)
        if self._start is None:
            self._start = self._number = start % _MOST_ENTRIES
            self._base = (summed_to - summed_to % _MOST_ENTRIES) or None
            self._started_at = anyio.current_time()
        try:
            while self._lacks(summed_to):
                await self._catch_up()
                if self._lacks(summed_to):
                    await self._wait_for_more()
            if not self._unread and self._end and (error := error_of(self._end)):
                raise error
        except BlockfoldError as error:
            error.partial = await self._partial_message()
            raise
        return bool(self._unread)

    def _lacks(self, summed_to: int) -> bool:
        return self._end is None and (not self._unread or self._number < summed_to % _MOST_ENTRIES)

    async def read(self, cursor: int) -> list[cursors.Placed]:
        _, summed_to = cursors.split(cursor)
        unread, self._unread = self._unread, []
        summed_to = (self._base or 0) + summed_to % _MOST_ENTRIES
        return cursors.catch_up(unread, summed_to, [(item, end) for item, end in unread if end > summed_to])

    async def so_far(self) -> Transcript:
        try:
            await self._catch_up()
            while self._gap_since is not None:
                await self._wait_for_more()
                await self._catch_up()
        except BlockfoldError as error:
            error.partial = self._transcript.last_answer
            raise
        return self._transcript

    async def _catch_up(self) -> None:
        """Fetch all that follows without a gap."""
        place = self._place
        while True:
            try:
                entries, life_ms, self._length = await place.ask(
                    ("XRANGE", place.log_key, f"{self._number + 1}-0", "+", "COUNT", _BATCH),
                    ("PTTL", place.alive_key),
                    ("XLEN", place.log_key),
                )
            except RedisError as failure:
                await self._outage.sit_out(failure)
                self._give_up_at = anyio.current_time() + place.lease / 2  # The producer needs time to come back.
                continue
            self._outage.end()
            self._note_life(life_ms)
            self._take(entries)
            if len(entries) < _BATCH or self._end or self._gap_since is not None:
                return

    def _note_life(self, life_ms: int) -> None:
        now, lease = anyio.current_time(), self._place.lease
        grace = min(lease / 2, _LONGEST_GRACE)
        if life_ms > 0:  # The producer renews its lease only now and then, so an outage may outlast what is left.
            self._give_up_at = now + life_ms / 1000 + lease / 4
        elif self._give_up_at is None:
            self._give_up_at = now + (grace if self._length else lease)

    def _take(self, entries: list[Any]) -> None:
        for number, producer, record in map(open_entry, entries):
            base = self._base_of(producer)
            if number != self._number + 1:
                self._gap_since = self._gap_since or anyio.current_time()
                return
            self._gap_since = None
            if record.get("type") == "end":
                self._end, self.was_stopped = record, record.get("stopped") is True
                self._transcript.ending = ending_of(record)
                return
            item = item_of(record)
            self._transcript.add(item)
            self._unread.append((item, base + number))
            self._number = number

    def _base_of(self, producer: str) -> int:
        base = (crc32(producer.encode()) % _PRODUCER_TAGS + 1) * _MOST_ENTRIES if producer else 0
        if self._base not in (None, base):
            raise TruncatedStreamError(f"the stream {self._place.name!r} was lost, and another has taken its name")
        self._base = base
        return base

    async def _wait_for_more(self) -> None:
        place, now = self._place, anyio.current_time()
        await self._check_cursor()
        gap_ends = (self._gap_since or inf) + place.lease
        if now > min(self._give_up_at or inf, gap_ends):
            raise TruncatedStreamError(f"the stream {place.name!r} cannot be read to its end: {self._cause()}")
        if self._gap_since is None:
            await place.exchange.grown(place.log_key, self._number, timeout=min(place.lease / 4, _LONGEST_GRACE))
        else:
            await anyio.sleep(place.pause)

    async def _check_cursor(self) -> None:
        """A cursor that the caller gave may be one that this broadcast never gave out."""
        is_untried = self._start == self._number and self._number >= self._length > 0
        if not is_untried:
            return
        with suppress(RedisError):
            (newest,) = await self._place.ask(("XREVRANGE", self._place.log_key, "+", "-", "COUNT", 1))
            for number, producer, record in map(open_entry, newest):
                self._base_of(producer)
                has_ended = record.get("type") == "end"
                last_chunk = number - 1 if has_ended else number
                # A log that has fallen back, as on a stale replica, is about to be written again.
                has_waited = anyio.current_time() > self._started_at + min(self._place.lease / 2, _LONGEST_GRACE)
                if self._number > last_chunk and (has_ended or has_waited):
                    raise ValueError(f"the cursor {self._number} is past the end of this broadcast")

    def _cause(self) -> str:
        if self._gap_since is not None or self._length < self._number:
            return "part of its log has expired or was lost"
        return "its producer has died" if self._length else "it has expired, or was never published"

    async def _partial_message(self) -> Message:
        if self._start:  # It began in the middle, so the start has to be fetched, if that is still possible.
            with suppress(BlockfoldError), anyio.move_on_after(_LONGEST_GRACE):
                return (await Reader(self._place, self._base).so_far()).last_answer
        return self._transcript.last_answer
