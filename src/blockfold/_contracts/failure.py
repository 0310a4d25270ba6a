"""A failure on its way to a gateway's client, which must take it to mean what it meant upstream."""

from collections.abc import Mapping
from typing import NamedTuple

from blockfold._errors.kinds import ErrorKind


class Failure(NamedTuple):
    """What is left of an error once it is fit for a client to see."""

    message: str
    kind: ErrorKind = "server_error"
    status: int = 502
    code: str | None = None  # The provider's own.


class ErrorSpelling(NamedTuple):
    """How one format writes one kind of error."""

    type: str
    status: int | None = None  # None keeps the failure's own.
    code: str | None = None
    words: str = ""  # What the message must say, where that is all that tells clients the kind.


def spelled(failure: Failure, spellings: Mapping[ErrorKind, ErrorSpelling]) -> tuple[int, ErrorSpelling, str]:
    """The status, the spelling and the message. A kind that the format lacks goes as the nearest general one."""
    general: ErrorKind = "bad_request" if failure.status < 500 else "server_error"
    spelling = spellings.get(failure.kind) or spellings[general]
    message = failure.message
    if spelling.words.lower() not in message.lower():
        message = f"{spelling.words}: {message}"
    return spelling.status or failure.status, spelling, message
