"""`Decoder` and `normalize`: the entrances to reading for those who do their own I/O."""

from collections.abc import Iterable, Iterator
from typing import Any

from blockfold._chunks.chunk import Chunk
from blockfold._decode.engine import DEFAULT_MAX_BYTES
from blockfold._decode.engines import SourceDialect, Transforms, engine_for
from blockfold._errors import BlockfoldError
from blockfold._json import exact_json
from blockfold._messages.message import Message


class Decoder:
    """Turns a response into chunks. It does no I/O.

    `dialect` is recognised from the first telling event if it is None, and `"text"` reads plain pieces of text.
    `choice` picks one of several choices or candidates.
    `think_tags` is an (opening, closing) pair to read as reasoning; an empty opening tag means that the
    answer starts inside them. `transforms` change the chunks, in order. More than `max_bytes` of input raises
    `LimitError`; None lifts the limit.

    A saved capture reads like the live stream. CRLF, a BOM, blank lines, a missing last newline, a pretty-printed body
    and one JSON event a line all give the same message. Headers in front (`curl -i`), a body that is still compressed,
    UTF-16 and invalid UTF-8 give an error that names the cause.

    An answer is complete once it has a finish reason or its end marker, unless that reason or a later event is a
    failure. If the connection breaks between the two, a warning says that the usage may be missing. Gemini may go on
    after `STOP`, so a break there is a `TruncatedStreamError`. A second response in one source raises, with the first
    in `partial`. Only responses that an SDK's own loop makes, to go on with one answer, are joined.

    ```pycon
    >>> decoder = Decoder()
    >>> [chunk.text for chunk in decoder.feed(b'data: {"choices": [{"delta": {"content": "Noon."}}]}\\n\\n')]
    ['Noon.']
    >>> _ = [*decoder.feed(b"data: [DONE]\\n\\n"), *decoder.end()]
    >>> decoder.message.complete
    True

    ```
    """

    __module__ = "blockfold"

    def __init__(
        self,
        dialect: SourceDialect | None = None,
        *,
        choice: int = 0,
        think_tags: tuple[str, str] | None = None,
        transforms: Transforms = (),
        max_bytes: int | None = DEFAULT_MAX_BYTES,
    ) -> None:
        self._engine = engine_for(dialect, choice, think_tags, max_bytes, transforms)

    def feed(self, data: Any) -> Iterator[Chunk]:
        """Read bytes, text or one parsed event. The iterator yields the chunks, and then raises any error."""
        engine = self._engine
        chunks = engine.feed(data)
        if not engine.is_over:
            return iter(chunks)
        if engine.error is None:
            raise RuntimeError("feed() was called after end()")
        return _then_raise(chunks, engine.error)

    def end(self) -> Iterator[Chunk]:
        """Mark the end of input. The iterator yields the last chunks, and then raises if the answer is not whole."""
        chunks = self._engine.end()
        return iter(chunks) if self._engine.error is None else _then_raise(chunks, self._engine.error)

    @property
    def message(self) -> Message:
        """The message so far."""
        return self._engine.message


def _then_raise(chunks: Iterable[Chunk], error: BlockfoldError) -> Iterator[Chunk]:
    yield from chunks
    raise error


def normalize(
    body: Any,
    dialect: SourceDialect | None = None,
    *,
    choice: int = 0,
    think_tags: tuple[str, str] | None = None,
    transforms: Transforms = (),
) -> Message:
    """The message in a non-streamed body: a dict, bytes, text or an SDK's object. An error body raises `ProviderError`.

    The other arguments are those of `Decoder`.

    ```pycon
    >>> message = normalize({"content": [{"type": "text", "text": "Noon."}], "stop_reason": "end_turn"})
    >>> message.dialect, message.text, message.finish_reason
    ('anthropic', 'Noon.', 'stop')

    ```
    """
    engine = engine_for(dialect, choice, think_tags, None, transforms)
    if isinstance(body, dict) and "ResponseMetadata" in body and hasattr(body.get("body"), "read"):
        body = body["body"].read()  # boto3's InvokeModel response.
    elif isinstance(body, list):  # Gemini's array of events.
        body = exact_json.encode(body)
    engine.read_whole(body)
    if engine.error:
        raise engine.error
    return engine.message
