"""`stream_sync`, for blocking clients."""

from collections.abc import Generator, Iterator
from math import inf
from time import monotonic
from typing import Any, Self

from blockfold._chunks.chunk import Chunk
from blockfold._decode.engine import DEFAULT_MAX_BYTES
from blockfold._decode.engines import SourceDialect, Transforms, engine_for
from blockfold._errors import IdleTimeoutError
from blockfold._io import unsent
from blockfold._io.intake import GRACE, Intake, NewText, Reading
from blockfold._messages.message import Message


def stream_sync(
    source: Any,
    dialect: SourceDialect | None = None,
    *,
    choice: int = 0,
    think_tags: tuple[str, str] | None = None,
    transforms: Transforms = (),
    max_bytes: int | None = DEFAULT_MAX_BYTES,
) -> "SyncStream":
    """Read a model's answer as chunks, in blocking code. It takes the arguments of `stream`, but no `idle_timeout`.

    A request that has not been made is a context manager, or a function with no arguments.

    A blocking read cannot be interrupted, so only the client's own timeout bounds a silent one. Any thread may close
    the stream.

    ```python
    with stream_sync(body) as answer:
        assert answer.collect().complete
    ```
    """
    engine = engine_for(dialect, choice, think_tags, max_bytes, transforms)
    return SyncStream(Intake(source, engine, is_async=False))


class SyncStream(Reading):
    """An iterator of `Chunk` and a context manager, made by `stream_sync`. It owns its source."""

    __module__ = "blockfold"

    def __init__(self, intake: Intake) -> None:
        self._progress = intake
        self._chunks = _chunks(intake)

    def __iter__(self) -> Iterator[Chunk]:
        return self

    def __next__(self) -> Chunk:
        for chunk in self._chunks:
            return chunk
        self._progress.raise_error()
        raise StopIteration

    def texts(self) -> Generator[str, None, None]:
        """The answer's text, piece by piece. It closes the stream."""
        new_text = NewText()
        with self:
            for chunk in self:
                if text := new_text.of(chunk):
                    yield text

    def collect(self) -> Message:
        """Read the rest, and return the message."""
        for _ in self:
            pass
        return self.message

    def close(self) -> None:
        """Stop reading and close the source. `message` keeps what has arrived."""
        try:
            self._progress.stop()  # A user's transform may raise here.
        finally:
            had_failed = self._progress.engine.error is not None
            if not self._chunks.gi_running:  # type: ignore[attr-defined]
                self._chunks.close()
            _close(self._progress)
        if (error := self._progress.engine.error) and not had_failed:
            raise error  # From the application's generator, as it was closed.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _chunks(intake: Intake) -> Generator[Chunk, None, None]:
    """Read a blocking source to its end, yield the decoded chunks, and close the source."""
    engine = intake.engine
    failure: Exception | None = None
    reading, drained_by, awaits_token = True, inf, True
    try:
        if (request := intake.start()) is not None:
            intake.attach(unsent.make_blocking(request))
        for data in () if engine.is_over else intake.source.reads:  # Another thread may have closed the stream.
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
            intake.abort(error)
            raise
        failure = error
    finally:
        try:
            last = intake.end(failure)
        finally:
            _close(intake)
    yield from last


def _close(intake: Intake) -> None:
    """Close all that the source owns, in order. Only a failure in the application's own generator is recorded."""
    owned = intake.source.owned
    while owned:
        if close := getattr(owned.pop(0), "close", None):
            try:
                close()
            except Exception as failure:
                intake.record_close_error(failure)
