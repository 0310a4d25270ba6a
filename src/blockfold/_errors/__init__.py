"""The errors. Every layer raises these, and the stream that catches one puts the message so far in its `partial`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import blockfold
from blockfold._errors.kinds import ErrorKind, is_retryable, kind_of_report

if TYPE_CHECKING:
    from blockfold._messages.message import Message


class BlockfoldError(Exception):
    """The base of every error that bad input or a failed stream can cause.

    `retryable` says whether making the same request again may help.

    ```pycon
    >>> try:
    ...     stream_sync([b'data: {"choices": [{"delta": {"content": "At no"}}]}\\n\\n']).collect()
    ... except BlockfoldError as error:
    ...     print(error.partial.text, error.retryable)
    At no True

    ```
    """

    __module__ = "blockfold"

    retryable: bool = False
    _partial: Any = None

    @property
    def partial(self) -> "Message":
        """Everything that arrived before the failure. It is an empty message if nothing did."""
        return self._partial or blockfold.Message([], complete=False)

    @partial.setter
    def partial(self, message: "Message") -> None:
        self._partial = message

    def __str__(self) -> str:
        cause = super().__str__()
        return cause if self._partial is None else f"{cause}; what arrived is in .partial"


class TruncatedStreamError(BlockfoldError):
    """The input ended, or the connection failed, before the provider had ended the answer."""

    __module__ = "blockfold"

    retryable = True


class MalformedStreamError(BlockfoldError):
    """The input is not what its format requires."""

    __module__ = "blockfold"


class InvalidDataError(MalformedStreamError, ValueError):
    """Data that the caller gave is bad, such as a stored message or JSON text. `position` is set for the latter."""

    __module__ = "blockfold"

    position: int | None = None


class LimitError(BlockfoldError):
    """The input is past a stated limit. `is_about_request` says that a client posted it, and no provider sent it."""

    __module__ = "blockfold"

    is_about_request: bool = False


class ProviderError(BlockfoldError):
    """The provider reported a failure, by HTTP status, error event or error body.

    `message` and `code` are the provider's own, `status` is the HTTP status where one is known, `retry_after` is the
    wait in seconds that the response asked for, `request_id` is what the provider's support asks for, and `body` is
    the error as it came. Unless `retryable` is given, it follows from the `kind`.

    An exact code, such as `insufficient_quota`, outranks the HTTP status. The status outranks a vague type, so a 401
    with the type `api_error` is `authentication`. A 409 is retryable too, and an `x-should-retry` header has the last
    word.

    `code` is read from the body's `code`, `status` or `type`, or else the header `x-amzn-errortype` or
    `x-ms-error-code`. `retry_after` is read from the header `retry-after-ms` or `retry-after`, then a field of the body
    such as Google's `retryDelay`, then words such as "try again in 1m26s". An error page in HTML or XML is only in
    `body`.

    In Gemini's Interactions API, an `error` on the last output step raises `ProviderError`. One on an earlier step
    gives a warning, and is kept in the metadata's `step_errors`.
    """

    __module__ = "blockfold"

    _kind: ErrorKind | None = None  # Set where the words that showed the kind have been removed.

    def __init__(
        self,
        message: str,
        *,
        code: str | int | None = None,
        status: int | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        body: Any = None,
        request_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.retry_after = retry_after
        self.body = body
        self.request_id = request_id
        self.retryable = is_retryable(self.kind, status) if retryable is None else retryable

    @property
    def kind(self) -> ErrorKind:
        """What the error means, in the same word for every provider, such as `"context_overflow"` or `"rate_limit"`."""
        status = self.status if isinstance(self.status, int) else None
        return self._kind or kind_of_report(self.body, self.code, status, str(self.message))

    def __str__(self) -> str:
        labels = [f"HTTP {self.status}"] if self.status else []
        if self.code is not None and self.code != self.status:
            labels.append(str(self.code))
        return f"{self.message} ({', '.join(labels)})" if labels else self.message


class IdleTimeoutError(BlockfoldError):
    """Nothing arrived for `idle_timeout` seconds."""

    __module__ = "blockfold"

    retryable = True


class UnsupportedContentError(BlockfoldError):
    """`to_request` met content that the target dialect cannot take."""

    __module__ = "blockfold"


def cause_of(error: BlockfoldError) -> str:
    """The error's text without its pointer to `.partial`, for a reader who cannot look there."""
    return str(error) if isinstance(error, ProviderError) else Exception.__str__(error)


def withhold_words(error: ProviderError, safe_words: str | None) -> None:
    """Take all that may quote the answer out of an error. Its kind, code and status stay."""
    vars(error)["_kind"] = error.kind
    error.message = safe_words or f"the provider reported an error ({error.kind}), whose words may quote hidden text"
    error.args, error.body, error.__cause__ = (error.message,), None, None


@contextmanager
def request_errors() -> Iterator[None]:
    """Blames a client for any error in what it has posted."""
    try:
        yield
    except LimitError as error:
        error.is_about_request = True
        raise
    except (MalformedStreamError, ProviderError, TruncatedStreamError) as error:
        raise InvalidDataError(cause_of(error)) from None


def kind_of(error: BlockfoldError) -> str:
    """One of a few fixed words, which is safe to show anywhere."""
    return error.kind if isinstance(error, ProviderError) else type(error).__name__


def second_response() -> MalformedStreamError:
    """The error for a source that goes on with another response. Joined, the two would be neither answer."""
    return MalformedStreamError(
        "a second response begins here: read each response with a stream of its own, or a connection with Session"
    )
