"""The errors, and how a provider's error body becomes one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from blockfold._messages.message import Message


class BlockfoldError(Exception):
    """The base of every error that bad input or a failed stream can cause.

    `retryable` says whether making the same request again may help.
    """

    retryable: bool = False
    _partial: Message | None = None
    _empty_message: ClassVar[Callable[[], Message]]  # Set by _message, which this module may not import.

    @property
    def partial(self) -> Message:
        """Everything that arrived before the failure. It is an empty message if nothing did."""
        if self._partial is None:
            self._partial = BlockfoldError._empty_message()
        return self._partial


class ProviderError(BlockfoldError):
    """The provider reported a failure, by HTTP status, error event or error body.

    `message` and `code` are the provider's own, `status` is the HTTP status where one is known, `retry_after` is the
    wait in seconds that the response asked for, `request_id` is what the provider's support asks for, and `body` is
    the error as it came.
    """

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

    def __str__(self) -> str:
        labels = [f"HTTP {self.status}"] if self.status else []
        if self.code is not None and self.code != self.status:
            labels.append(str(self.code))
        return f"{self.message} ({', '.join(labels)})" if labels else self.message


class TruncatedStreamError(BlockfoldError):
    """The input ended, or the connection broke, before the provider had ended the answer."""

    retryable = True


class MalformedStreamError(BlockfoldError):
    """The input is not what its format requires."""


class LimitError(BlockfoldError):
    """The input is past a stated limit: `max_bytes`, JSON nesting or an array position."""


class IdleTimeoutError(BlockfoldError):
    """Nothing arrived for `idle_timeout` seconds."""

    retryable = True


class UnsupportedContentError(BlockfoldError):
    """`to_request` met content that the target dialect cannot take."""


class InvalidDataError(MalformedStreamError, ValueError):
    """Bad stored data or JSON text. It is also the `ValueError` that Python programs expect of those."""

    position: int | None = None


_RETRYABLE_STATUSES = {408, 409, 424, 429}
# Parts of error codes, in lower case and without underscores, that name a passing fault.
_PASSING_FAULTS = (
    "overloaded",
    "ratelimit",
    "toomanyrequests",
    "throttling",
    "resourceexhausted",
    "servererror",
    "apierror",
    "internal",
    "unavailable",
    "timeout",
    "deadlineexceeded",
    "modelstreamerror",
    "modelnotready",
    "networkerror",
    "overcapacity",
    "insufficientsystemresource",
)


def provider_error(body: Any, status: int | None = None) -> ProviderError:
    """Read an error body of any provider: they differ only in nesting and field names."""
    detail = body[0] if isinstance(body, list) and body else body
    fields: dict[str, Any] = {}
    while isinstance(detail, dict):
        fields |= {key.lower(): value for key, value in detail.items() if value is not None}
        detail = detail.get("error") or detail.get("Error") or detail.get("detail")
    message = detail or fields.get("message") or body or "the provider reported an error and gave no details"

    labels = [fields.get(key) for key in ("code", "status", "type", "error_type", "__type")]
    names = [label for label in labels if isinstance(label, str) and label not in ("", "error")]
    numbers = [label for label in labels if type(label) is int]
    status = status or next((number for number in numbers if 400 <= number < 600), None)

    words = " ".join(names).lower().replace("_", "")
    passing = any(fault in words for fault in _PASSING_FAULTS)
    passing_status = status is not None and (status >= 500 or status in _RETRYABLE_STATUSES)
    # OpenAI answers an empty account with 429, and Anthropic a monthly limit. No wait mends either.
    details = fields.get("details")
    is_spent = "insufficientquota" in words or (
        isinstance(details, dict) and details.get("error_code") == "enforced_spend_limit_reached"
    )
    request_id = fields.get("request_id")
    return ProviderError(
        message if isinstance(message, str) else f"{message!s:.1000}",
        code=names[0] if names else next(iter(numbers), None),
        status=status,
        retryable=(passing or passing_status) and not is_spent,
        request_id=request_id if isinstance(request_id, str) else None,
        body=body,
    )
