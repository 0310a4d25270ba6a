"""`stream_sync`, for blocking clients."""

from collections.abc import Generator, Iterator
from math import inf
from time import monotonic
from typing import Any, Self

from blockfold._messages.chunk import Chunk
from blockfold._messages.errors import IdleTimeoutError
from blockfold._messages.message import Message
from blockfold._reading.engine import DEFAULT_MAX_BYTES
from blockfold._reading.engines import SourceDialect, Transforms, engine_for
from blockfold._streams.intake import GRACE, Intake, Reading
from blockfold._streams.sources import open_source


def stream_sync(
    source: Any,
    dialect: SourceDialect | None = None,
    *,
    choice: int = 0,
    think_tags: tuple[str, str] | None = None,
    transforms: Transforms = (),
    max_bytes: int | None = DEFAULT_MAX_BYTES,
) -> "SyncStream":
    """The same as `stream`, for a blocking source. Set timeouts on the client.

    ```python
    with stream_sync(body) as answer:
        assert answer.collect().complete
    ```
    """
    engine = engine_for(dialect, choice, think_tags, max_bytes, transforms)
    return SyncStream(Intake(open_source(source, is_async=False), engine))


class SyncStream(Reading):
    """An iterator of `Chunk` and a context manager, made by `stream_sync`. It owns its source."""

    __module__ = "blockfold"

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._chunks = _chunks(intake)

    def __iter__(self) -> Iterator[Chunk]:
        return self

    def __next__(self) -> Chunk:
        for chunk in self._chunks:
            return chunk
        self._intake.raise_error()
        raise StopIteration

    def collect(self) -> Message:
        """Read the rest, and return the message."""
        for _ in self:
            pass
        return self.message

    def close(self) -> None:
        """Stop reading and close the source. `message` keeps what has arrived."""
        try:
            self._intake.stop()  # A user's transform may raise here.
        finally:
            had_failed = self._intake.engine.error is not None
            if not self._chunks.gi_running:  # type: ignore[attr-defined]
                self._chunks.close()
            _close(self._intake)
        if not had_failed:
            self._intake.raise_error()  # From the application's generator, as it was closed.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _chunks(intake: Intake) -> Generator[Chunk, None, None]:
    feed, engine = intake.feed, intake.engine
    failure: Exception | None = None
    reading, drained_by, awaits_token = True, inf, True
    try:
        for data in intake.source.reads:
            reading = False
            if awaits_token:
                awaits_token = intake.timing.first_token is None
                feed = intake.feed_and_time if awaits_token else intake.feed
            yield from (chunks := feed(data))
            if engine.is_over:
                break
            if not chunks and monotonic() > drained_by:
                failure = IdleTimeoutError("only keep-alives have followed the end marker")
                break
            if engine.has_ended != (drained_by < inf):  # It has ended, or a second message has begun.
                intake.timing.mark_end(engine.has_ended)
                drained_by = monotonic() + GRACE if engine.has_ended else inf
            reading = True
    except BaseException as error:
        if not reading or not isinstance(error, Exception):
            intake.stop_for(error)
            raise
        failure = error
    finally:
        try:
            last = intake.end(failure)
        finally:
            _close(intake)
    yield from last


def _close(intake: Intake) -> None:
    owned = intake.source.owned
    while owned:
        if close := getattr(owned.pop(0), "close", None):
            try:
                close()
            except Exception as failure:
                intake.notice_while_closing(failure)
