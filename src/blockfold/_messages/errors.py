"""The public errors, and how a lower layer's fault becomes one. Import any of them from here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blockfold._json.error_kinds import ErrorKind
from blockfold._json.faults import Fault, Malformed, OverLimit, Reported, Truncated
from blockfold._json.reports import kind_of_report
from blockfold._messages.message import BlockfoldError as BlockfoldError
from blockfold._messages.message import InvalidDataError as InvalidDataError
from blockfold._messages.message import LimitError as LimitError
from blockfold._messages.message import MalformedStreamError as MalformedStreamError
from blockfold._messages.message import TruncatedStreamError as TruncatedStreamError
from blockfold._messages.message import data_error


class ProviderError(BlockfoldError):
    """The provider reported a failure, by HTTP status, error event or error body.

    `message` and `code` are the provider's own, `status` is the HTTP status where one is known, `retry_after` is the
    wait in seconds that the response asked for, `request_id` is what the provider's support asks for, and `body` is
    the error as it came.
    """

    __module__ = "blockfold"

    _kind: ErrorKind | None = None  # Set where the words that showed the kind have been removed.

    def __init__(
        self,
        message: str,
        *,
        code: str | int | None = None,
        status: int | None = None,
        retryable: bool = False,
        retry_after: float | None = None,
        body: Any = None,
        request_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.retryable = retryable
        self.retry_after = retry_after
        self.body = body
        self.request_id = request_id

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


def public_error(fault: Fault) -> BlockfoldError:
    if isinstance(fault, Reported):
        return ProviderError(**vars(fault))
    if isinstance(fault, (Malformed, OverLimit)):
        return data_error(fault)
    if isinstance(fault, Truncated):
        return TruncatedStreamError(str(fault))
    return UnsupportedContentError(str(fault))


@contextmanager
def public_errors() -> Iterator[None]:
    """Raises any fault as its public error. Each entrance that calls a lower layer is inside one."""
    try:
        yield
    except Fault as fault:
        raise public_error(fault) from None


@contextmanager
def request_errors() -> Iterator[None]:
    """The same for what a client has posted, which is to blame for any fault in it."""
    try:
        with public_errors():
            yield
    except LimitError as error:
        error.is_about_request = True
        raise
    except (MalformedStreamError, ProviderError, TruncatedStreamError) as error:
        raise InvalidDataError(cause_of(error)) from None


def kind_of(error: BlockfoldError) -> str:
    """One of a few fixed words, which is safe to show anywhere."""
    return error.kind if isinstance(error, ProviderError) else type(error).__name__
