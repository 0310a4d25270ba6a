"""What the async and the blocking stream share: HTTP errors, a source's exceptions, and the view so far."""

from collections.abc import Callable
from typing import Any

from blockfold import _json
from blockfold._chunk import Chunk
from blockfold._decoder import Decoder
from blockfold._errors import BlockfoldError, MalformedStreamError, ProviderError, TruncatedStreamError, provider_error
from blockfold._message import Message
from blockfold._streams.sources import Source

GRACE = 2.0  # Seconds to wait for the body to end after the end marker, so that the connection can be used again.
_MAX_ERROR_BODY = 1 << 20


class Intake:
    def __init__(self, source: Source, decoder: Decoder) -> None:
        self.source = source
        self.decoder = decoder
        self.is_refused = source.status is not None and source.status >= 300
        self.feed: Callable[[Any], list[Chunk]] = self._collect if self.is_refused else decoder._feed
        self._error_body = bytearray()
        self._unsent: list[Chunk] = []  # What stopping released, for a task that is still reading.

    def _collect(self, data: bytes) -> list[Chunk]:
        self._error_body += data[:_MAX_ERROR_BODY]
        return self.end() if len(self._error_body) >= _MAX_ERROR_BODY else []

    def end(self, failure: Exception | None = None) -> list[Chunk]:
        """The last chunks, once the source has ended or has raised `failure`."""
        if self.decoder._over:
            return self._unsent
        if self.is_refused:
            return self.decoder._fail(self._refusal())
        if failure is None:
            return self.decoder._end()
        error = _as_blockfold_error(failure)
        return (
            self.decoder._end(error)
            if error.retryable and not isinstance(error, ProviderError)
            else self.decoder._fail(error)
        )

    def _refusal(self) -> ProviderError:
        body = _json.loads_or_text(bytes(self._error_body).removeprefix(b"\xef\xbb\xbf"))
        error = provider_error(body, self.source.status)
        if isinstance(body, str) and body.startswith("<"):
            error.message = "the server answered with an HTML or XML page, which is in .body"
        if (self.source.status or 0) < 400:
            error.message = "the server answered with a redirect: check the URL, or let the client follow redirects"
        wait = self.source.retry_after or ""
        error.retry_after = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        return error

    def stop(self, cause: str | None = None) -> None:
        """The reader has gone. With a `cause` it did not mean to, so that reading on must not look like a clean end."""
        if self.decoder._over:
            return
        if self.decoder._out.ended:
            self._unsent = self.decoder._end()
        elif cause:
            self.decoder._fail(TruncatedStreamError(f"{cause}, which ended the stream; what arrived is in .partial"))
        else:
            self._unsent = self.decoder._stop()

    def raise_error(self) -> None:
        if self.decoder._error:
            raise self.decoder._error


def _as_blockfold_error(failure: Exception) -> BlockfoldError:
    if isinstance(failure, BlockfoldError):
        return failure
    error: BlockfoldError | None = _reported_by_sdk(failure)
    if error is None and type(failure).__name__ in ("JSONDecodeError", "UnicodeDecodeError", "ChecksumMismatch"):
        error = MalformedStreamError(f"the source could not read its own input: {failure!r:.200}")
    if error is None:
        error = TruncatedStreamError(f"the stream broke off ({failure!r:.200}); what arrived is in .partial")
    error.__cause__ = failure
    return error


def _reported_by_sdk(failure: Exception) -> ProviderError | None:
    """SDKs raise a provider's error event or status as an exception of their own, with the body in one of these."""
    fields = {name: getattr(failure, name, None) for name in ("body", "details", "error", "response", "status_code")}
    body = next((value for value in fields.values() if value and isinstance(value, (dict, list, str))), None)
    if body is None:
        return None
    status = fields["status_code"]
    return provider_error(body, status if isinstance(status, int) and status >= 300 else None)


class Reading:
    """The part of a stream that only looks at what has arrived."""

    _intake: Intake

    @property
    def message(self) -> Message:
        """The message so far. It is there at any time, also after a failure or an early close."""
        return self._intake.decoder.message

    def partial_args(self, index: int) -> Any:
        """The arguments so far of the call with this index. See `Accumulator.partial_args`."""
        return self._intake.decoder._live.of(index)
