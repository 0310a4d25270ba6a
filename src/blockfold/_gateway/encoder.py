"""`Encoder`, `to_response` and `to_error`: an answer in a provider's format, with no I/O."""

import logging
from collections.abc import Callable
from typing import Any

from blockfold._chunks.chunk import Chunk, Delta
from blockfold._chunks.names import TargetName
from blockfold._contracts.failure import Failure
from blockfold._dialects import served_named
from blockfold._errors import (
    BlockfoldError,
    IdleTimeoutError,
    InvalidDataError,
    LimitError,
    MalformedStreamError,
    ProviderError,
    TruncatedStreamError,
    UnsupportedContentError,
    cause_of,
)
from blockfold._errors.kinds import ErrorKind
from blockfold._gateway.answer_writer import AnswerWriter, Options
from blockfold._json import exact_json
from blockfold._messages.message import Message, chunk_of
from blockfold._serving.error_texts import fixed_sentence

_STATUSES: dict[ErrorKind, int] = {
    "bad_request": 400,
    "authentication": 401,
    "permission": 403,
    "not_found": 404,
    "too_large": 413,
    "timeout": 504,
}
_CLIENTS_FAULTS: tuple[ErrorKind, ...] = ("bad_request", "context_overflow", "too_large", "content_filter")

ErrorText = Callable[[BlockfoldError], str]


class Encoder:
    """Writes one answer's chunks as a provider's stream. It is the inverse of `Decoder`.

    `model` renames the model. A call goes out whole, when it has finished. With `live_arguments=True` its arguments go
    out as they come, and a client may then run a call that was cut off.

    What it writes fits the format's plain schema. `verbatim=True` lets an answer that came in this same dialect keep
    what only some clients take: beta blocks, custom and built-in tool calls, and stop reasons such as `pause_turn`.
    `error_text` words a failure for the client, as in `to_error`.

    ```python
    encoder = Encoder("anthropic")
    data = b"".join(map(encoder.feed, stream_sync(body))) + encoder.end()
    assert stream_sync(data).collect().text == normalize(body).text
    ```
    """

    __module__ = "blockfold"

    def __init__(
        self,
        dialect: TargetName,
        *,
        model: str | None = None,
        verbatim: bool = False,
        live_arguments: bool = False,
        error_text: ErrorText | None = None,
    ) -> None:
        self._error_text = error_text or text_for_client
        self._writer = AnswerWriter(dialect, Options(model, verbatim, live_arguments))
        self._has_ended = False

    def feed(self, chunk: Chunk) -> bytes:
        """The bytes for the next chunk, which may be none."""
        if self._has_ended or not isinstance(chunk, Chunk):
            raise self._misuse(chunk)
        writer = self._writer
        if type(chunk) is Delta and (data := writer.add_delta(chunk)) is not None:
            return data
        writer.walker.add(chunk)
        return writer.take()

    def _misuse(self, fed: object) -> Exception:
        if self._has_ended:
            return RuntimeError("this encoder has ended: make a new one for each answer")
        return TypeError(f"expected a Chunk, not {type(fed).__name__}: encode() takes a Message or a Run")

    def end(self, error: Exception | None = None) -> bytes:
        """The last bytes. With an `error`, or if the answer is not complete, they are the format's own error."""
        if self._has_ended:
            return b""
        self._has_ended = True
        self._writer.end(None if error is None else failure_of(error, self._error_text))
        return self._writer.take()


def to_response(
    message: Message, dialect: TargetName, *, model: str | None = None, verbatim: bool = False
) -> dict[str, Any]:
    """The non-streamed body, as plain JSON. It is the inverse of `normalize`.

    An incomplete message raises `TruncatedStreamError`, and one with a call that the format cannot carry
    `MalformedStreamError`. The other arguments are those of `Encoder`.

    ```pycon
    >>> to_response(Message("At noon."), "gemini")["candidates"][0]["content"]
    {'role': 'model', 'parts': [{'text': 'At noon.'}]}

    ```
    """
    writer = AnswerWriter(dialect, Options(model, verbatim))
    writer.walker.add(chunk_of(checked_answer(message)))
    if failure := writer.end(None):
        is_whole = message.complete and message.finish_reason != "error"
        cause = failure.message[0].lower() + failure.message[1:].removesuffix(".")
        error = MalformedStreamError(cause) if is_whole else TruncatedStreamError(cause)
        error.partial = message
        raise error
    body: dict[str, Any] = exact_json.plain(writer.encoder.body())
    return body


def checked_answer(message: Message) -> Message:
    if not isinstance(message, Message):
        raise TypeError(f"expected one Message, not {type(message).__name__}")
    if message.role != "assistant":
        raise ValueError(f"only an assistant's message is an answer, and this has the role {message.role!r}")
    return message


def to_error(
    error: Exception, dialect: TargetName, *, error_text: ErrorText | None = None
) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the body for a failure that comes before the first byte.

    A provider's error goes out as that format writes its `kind`. A bad request gives 400, one that is too large 413, an
    idle timeout 504, and any other error of blockfold's 502. Any other exception gives 500, without its text.

    The client gets an error's own words only if its request was at fault. Otherwise it gets a fixed sentence, and the
    words go to the logger `blockfold`. `error_text` words the error instead, and `error_text=str` hides nothing.

    ```pycon
    >>> to_error(ProviderError("max_tokens is too high", status=400), "anthropic")
    (400, {'type': 'error', 'error': {'type': 'invalid_request_error', 'message': 'max_tokens is too high'}})

    ```
    """
    _, served = served_named(dialect)
    return served.encoder.error_response(failure_of(error, error_text or text_for_client))


def own_words(error: BlockfoldError) -> str:
    return error.message if isinstance(error, ProviderError) else cause_of(error)


def text_for_client(error: BlockfoldError) -> str:
    """The error's own words if the client's request was at fault. Any others are about the gateway's account."""
    if _kind_of(error) in _CLIENTS_FAULTS:
        return own_words(error)
    logging.getLogger("blockfold").warning("the upstream failed: %r", cause_of(error))
    wait = error.retry_after if isinstance(error, ProviderError) else None
    # Codex reads the wait from these words.
    return fixed_sentence(error) + (f" Please try again in {wait:g}s." if wait else "")


def failure_of(error: Exception, error_text: ErrorText) -> Failure:
    if not isinstance(error, BlockfoldError):
        return Failure("The server has failed.", status=500)
    kind, text = _kind_of(error), exact_json.mend(error_text(error))
    if not isinstance(error, ProviderError):
        return Failure(text, kind, _STATUSES.get(kind, 502))
    status = _STATUSES.get(kind, 502)  # An error inside a stream has no status of its own.
    if isinstance(error.status, int) and 400 <= error.status < 600 and kind != "authentication":
        status = error.status
    code = error.code if isinstance(error.code, str) else None
    return Failure(text, kind, status, code)


def _kind_of(error: BlockfoldError) -> ErrorKind:
    if isinstance(error, ProviderError):
        return error.kind
    if isinstance(error, (InvalidDataError, UnsupportedContentError)):
        return "bad_request"
    if isinstance(error, LimitError) and error.is_about_request:
        return "too_large"
    return "timeout" if isinstance(error, IdleTimeoutError) else "server_error"
