"""What the async and the blocking stream share: HTTP errors, a source's exceptions, and the view so far."""

from collections.abc import Callable
from typing import Any

from blockfold._messages.chunk import Chunk
from blockfold._messages.errors import BlockfoldError, IdleTimeoutError, ProviderError, TruncatedStreamError
from blockfold._messages.message import Message
from blockfold._reading.engines import AnyEngine
from blockfold._streams import failures
from blockfold._streams.http_errors import add_request_id, http_error
from blockfold._streams.sources import Source
from blockfold._streams.timing import Timing

GRACE = 2.0  # Seconds to wait for the body to end after the end marker, so that the connection can be used again.
_MAX_ERROR_BODY = 1 << 20


class Intake:
    """Stands between a source and the engine, and turns the source's failures into the answer's."""

    def __init__(self, source: Source, engine: AnyEngine) -> None:
        self.source = source
        self.engine = engine
        self.has_error_status = source.status is not None and source.status >= 300
        self.feed: Callable[[Any], list[Chunk]] = self._collect if self.has_error_status else engine.feed
        self.timing = Timing()
        self._error_body = bytearray()
        self._unsent: list[Chunk] = []  # What stopping released, for a task that is still reading.

    def feed_and_time(self, data: Any) -> list[Chunk]:
        """In the place of `feed`, until the first token has come."""
        return self.timing.note(self.feed(data))

    def _collect(self, data: bytes) -> list[Chunk]:
        self._error_body += data[:_MAX_ERROR_BODY]
        return self.end() if len(self._error_body) >= _MAX_ERROR_BODY else []

    def end(self, failure: Exception | None = None) -> list[Chunk]:
        """The last chunks, once the source has ended or has raised `failure`."""
        self.timing.end()
        return self.timing.note(self._last_chunks(failure))

    def _last_chunks(self, failure: Exception | None) -> list[Chunk]:
        engine, source = self.engine, self.source
        if engine.is_over:
            if failure:
                self.notice_while_closing(failure)
            return self._unsent
        if source.status and self.has_error_status:
            return engine.fail(http_error(source.status, bytes(self._error_body), source.headers))
        if failure is None:
            return engine.end()
        # Events from an SDK, and Gemini's, have no end marker.
        has_ended = engine.has_ended or (source.is_applications and engine.has_finish_reason)
        error = failures.explain(failure, source.is_response, has_ended)
        if source.is_sdks and engine.sdk_has_failed():
            return engine.fail(error)
        if not failures.is_break(error):
            return engine.fail(error)
        if source.is_applications and engine.has_ended:
            engine.warn(_cut_short_after_the_end(error))
        return engine.end(error)

    def notice_while_closing(self, failure: Exception) -> BlockfoldError | None:
        """The source raised as it was closed. That counts only from the application's code, as the first error."""
        if self.engine.error or not self.source.is_applications:
            return None
        error = failures.explain(failure, is_response=False, has_ended=True)
        if failures.is_break(error):
            return None
        error.partial = self.engine.message
        self.engine.error = error
        return error

    def stop(self) -> None:
        """The reader has gone."""
        self.timing.end()
        if self.engine.is_over:
            return
        self._unsent = self.engine.end() if self.engine.has_ended else self.engine.stop()

    def stop_for(self, thrown: BaseException) -> None:
        """This was thrown into the reading loop. After a cancellation, reading on must not look like a clean end."""
        if isinstance(thrown, GeneratorExit) or self.engine.is_over or self.engine.has_ended:
            self.stop()
        else:
            self.engine.fail(TruncatedStreamError(f"{type(thrown).__name__} was raised, which ended the stream"))

    def raise_error(self) -> None:
        if isinstance(error := self.engine.error, ProviderError):
            add_request_id(error, self.source.headers)
        if error:
            raise error


def _cut_short_after_the_end(error: BlockfoldError) -> str:
    if isinstance(error, IdleTimeoutError):
        return "the source generator was still at work after the end marker, and was cancelled"
    return f"the source generator raised {type(error.__cause__ or error).__name__} after the end marker"


class Reading:
    """The part of a stream that only looks at what has arrived."""

    _intake: Intake

    @property
    def message(self) -> Message:
        """The message so far. It is there at any time, also after a failure or an early close."""
        return self._intake.engine.message

    @property
    def time_to_first_token(self) -> float | None:
        """Seconds from when the stream was made until its first text, reasoning or call came. None until then."""
        return self._intake.timing.first_token

    @property
    def duration(self) -> float | None:
        """Seconds from when the stream was made until it ended, in whatever way. None until then."""
        return self._intake.timing.duration

    def partial_args(self, index: int) -> Any:
        """The arguments so far of the call with this index. See `Accumulator.partial_args`."""
        return self._intake.engine.live.of(index)


def engine_of(reading: Reading) -> AnyEngine:
    return reading._intake.engine  # noqa: SLF001 - a property would be public.
