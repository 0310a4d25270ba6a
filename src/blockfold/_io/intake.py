"""What the async and the blocking stream share: HTTP errors, a source's exceptions, and the view so far."""

from collections.abc import Callable, Iterator
from typing import Any

from blockfold._chunks.chunk import Chunk, fragments_of
from blockfold._chunks.fragments import streamed_text
from blockfold._decode.engines import AnyEngine
from blockfold._errors import BlockfoldError, IdleTimeoutError, ProviderError, TruncatedStreamError
from blockfold._io import failures, unsent
from blockfold._io.hand_over import Progress, Readable
from blockfold._io.http_errors import add_request_id, http_error
from blockfold._io.sources import Source, no_source, open_source
from blockfold._io.timing import Timing
from blockfold._messages.accumulator import PartialCall
from blockfold._messages.message import Message, chunk_of

GRACE = 2.0  # Seconds to wait for the body to end after the end marker, so that the connection can be used again.
_MAX_ERROR_BODY = 1 << 20


class Intake(Progress):
    """Stands between a source and the engine, and turns the source's failures into the answer's."""

    def __init__(self, given: Any, engine: AnyEngine, is_async: bool) -> None:
        self.engine = engine
        self.timing = Timing()
        self.request: Any = None  # Until it is made.
        self.is_started = False
        self._has_data = False
        self._caller_error: Exception | None = None  # A bug in the caller's request, which is raised unchanged.
        self._error_body = bytearray()
        self._final_chunks: list[Chunk] = []  # What stopping released, for a task that is still reading.
        if not unsent.is_unsent(given):
            self.attach(open_source(given, is_async))
        else:
            if not is_async:
                unsent.reject_async(given)
            self.request = given
            self.attach(no_source())

    def attach(self, source: Source) -> None:
        """Set the source to read. If it has an HTTP error status, `feed` buffers its body and decodes nothing."""
        self.source = source
        self.has_error_status = source.status is not None and source.status >= 300
        self.feed: Callable[[Any], list[Chunk]] = self._buffer_error_body if self.has_error_status else self.engine.feed

    def start(self) -> Any:
        """Mark the first read. Returns the request if that is still unsent, and the times then count from now."""
        self.is_started = True
        request, self.request = self.request, None
        if request is not None or self.source.is_lazy:
            self.timing = Timing()
        return request

    @property
    def has_been_read(self) -> bool:
        return self.is_started

    def replay(self) -> Iterator[Chunk] | None:
        return self._replay_message() if self.engine.is_over else None

    def _replay_message(self) -> Iterator[Chunk]:
        """Yield the message of a stream that has ended as one chunk, and then raise the stream's error, if any."""
        yield chunk_of(self.engine.message)
        self.raise_error()

    def feed_and_time(self, data: Any) -> list[Chunk]:
        """Decode a read as `feed` does, and record the time if it holds the first token."""
        self._has_data = True
        return self.timing.record_first_token(self.feed(data))

    def _buffer_error_body(self, data: bytes) -> list[Chunk]:
        """Buffer a piece of an HTTP error's body, and end the stream once the buffer is full."""
        self._error_body += data[:_MAX_ERROR_BODY]
        return self.end() if len(self._error_body) >= _MAX_ERROR_BODY else []

    def end(self, failure: Exception | None = None) -> list[Chunk]:
        """End the stream, because the source is exhausted or has raised `failure`. Returns the last chunks."""
        self.timing.end()
        return self.timing.record_first_token(self._last_chunks(failure))

    def _last_chunks(self, failure: Exception | None) -> list[Chunk]:
        """End or fail the engine, by the HTTP status and by whose fault `failure` is. Returns the last chunks."""
        engine, source = self.engine, self.source
        if engine.is_over:
            if failure:
                self.record_close_error(failure)
            return self._final_chunks
        if source.status and self.has_error_status:
            return engine.fail(http_error(source.status, bytes(self._error_body), source.headers))
        if failure is None:
            return engine.end()
        if source.reads is None or (source.is_lazy and not self._has_data):
            return self._fail_request(failure)
        # Events from an SDK, and Gemini's, have no end marker.
        has_ended = engine.has_ended or (source.is_applications and engine.has_finish_reason)
        error = failures.explain(failure, source.is_response, has_ended)
        if source.is_sdks and engine.sdk_has_failed():
            return engine.fail(error)
        if not failures.is_break(error):
            return engine.fail(error)
        if source.is_applications and engine.has_ended:
            engine.warn(_late_failure_warning(error))
        return engine.end(error)

    def _fail_request(self, failure: Exception) -> list[Chunk]:
        """End a stream whose request has raised. An error in the caller's own code is kept, to be raised unchanged."""
        if error := failures.explain_request(failure):
            return self.engine.fail(error)
        self._caller_error = failure
        return self.engine.stop()

    def record_close_error(self, failure: Exception) -> BlockfoldError | None:
        """Record an exception that the source raised as it was closed, and return it as the stream's error.

        It counts only if it comes from the application's generator, is no broken connection, and is the first error.
        Otherwise this returns None.
        """
        if self.engine.error or not self.source.is_applications:
            return None
        error = failures.explain(failure, is_response=False, has_ended=True)
        if failures.is_break(error):
            return None
        error.partial = self.engine.message
        self.engine.error = error
        return error

    def stop(self) -> None:
        """End the stream early and with no error, because the reader has closed it. An unsent request is given up."""
        self.timing.end()
        request, self.request = self.request, None
        unsent.abandon(request)
        if self.engine.is_over:
            return
        self._final_chunks = self.engine.end() if self.engine.has_ended else self.engine.stop()

    def abort(self, thrown: BaseException) -> None:
        """End the stream because of an exception that was thrown into the reading loop, such as a cancellation.

        Unless the answer had ended or the loop was just closed, the stream fails, so that reading on does not look like
        a clean end.
        """
        if isinstance(thrown, GeneratorExit) or self.engine.is_over or self.engine.has_ended:
            self.stop()
        else:
            self.engine.fail(TruncatedStreamError(f"{type(thrown).__name__} was raised, which ended the stream"))

    def raise_error(self) -> None:
        """Raise the error that the stream has ended with, if any."""
        if isinstance(error := self.engine.error, ProviderError):
            add_request_id(error, self.source.headers)
        if failure := error or self._caller_error:
            raise failure


def _late_failure_warning(error: BlockfoldError) -> str:
    """The warning for an application's generator that timed out or lost its connection after the end marker."""
    if isinstance(error, IdleTimeoutError):
        return "the source generator was still at work after the end marker, and was cancelled"
    return f"the source generator raised {type(error.__cause__ or error).__name__} after the end marker"


class Reading(Readable):
    """The base class of `Stream` and `SyncStream`: the views of what has arrived so far."""

    _progress: Intake

    @property
    def message(self) -> Message:
        """The message so far. It is there at any time, also after a failure or an early close."""
        return self._progress.engine.message

    @property
    def time_to_first_token(self) -> float | None:
        """Seconds from the request until the first text, reasoning or call came. None until then.

        For a response that was there already, the time counts from when the stream was made.
        """
        return self._progress.timing.first_token

    @property
    def duration(self) -> float | None:
        """Seconds until the stream ended, in whatever way, counted as `time_to_first_token` is. None until then."""
        return self._progress.timing.duration

    @property
    def partial_calls(self) -> list[PartialCall]:
        """The client's calls so far, each with its `index`, `id`, `name` and `args` as far as they parse.

        They are for display: run only a finished `tool_call`. Each `args` is a live view, as from `partial_args`.
        """
        return self._progress.engine.live.calls()

    def partial_args(self, index: int) -> Any:
        """The arguments so far of the call with this index. See `Accumulator.partial_args`."""
        return self._progress.engine.live.of(index)


def engine_of(reading: Reading) -> AnyEngine:
    """The engine that decodes this stream."""
    return reading._progress.engine  # noqa: SLF001 - a property would be public.


class NewText:
    """Picks out of each chunk the text that a display has not had yet."""

    def __init__(self) -> None:
        self._lengths: dict[int, int] = {}  # Of what each block has given.

    def of(self, chunk: Chunk) -> str:
        """The chunk's text that has not been shown yet.

        A `replace` fragment holds its whole block. What was shown cannot be taken back, so only the rest is new.
        """
        pieces = []
        for fragment in fragments_of(chunk):
            if fragment["type"] == "text":
                shown = self._lengths.get(fragment["index"], 0)
                pieces.append(streamed_text(fragment)[shown if fragment.get("replace") else 0 :])
                self._lengths[fragment["index"]] = shown + len(pieces[-1])
        return "".join(pieces)
