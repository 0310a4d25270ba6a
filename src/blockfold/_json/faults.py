"""What the layers below `Message` raise.

A public error carries the message so far, so it cannot be made down here. Each entrance catches a `Fault` and raises
the public error of the same meaning. A fault that reaches a user is a bug.
"""

from typing import Any


class Fault(Exception):
    """The base of them all."""


class Malformed(Fault):
    """The input is not what its format requires."""


class BadData(Malformed, ValueError):
    """The caller's own data is bad: a stored record, a posted history, or a value that is no JSON."""


class OverLimit(Fault):
    """The input is past a stated limit."""


class Truncated(Fault):
    """The provider has not ended the answer."""


class Unsupported(Fault):
    """The target dialect cannot take this content."""


class Reported(Fault):
    """The provider has reported a failure. The fields are those of `ProviderError`."""

    def __init__(self, message: str, body: Any) -> None:
        super().__init__(message)
        self.message = message
        self.body = body
        self.code: str | int | None = None
        self.status: int | None = None
        self.retryable = False
        self.retry_after: float | None = None
        self.request_id: str | None = None


def second_response() -> Malformed:
    """The fault for a source that goes on with another response. Joined, the two would be neither answer."""
    return Malformed("a second response begins here: read each response with a stream of its own")
