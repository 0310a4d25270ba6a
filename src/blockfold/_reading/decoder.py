"""`Decoder`, the core with no I/O, and `normalize`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from blockfold import _dialects
from blockfold._chunks.fragments import APPENDED, MAX_LOOSE_PIECES
from blockfold._data import exact_json
from blockfold._data.exact_json import SMALL, loads_fast
from blockfold._dialects._common.dialect import Options
from blockfold._dialects._common.lane import OTHER_SHAPE, Lane
from blockfold._dialects._common.writer import Writer
from blockfold._messages.accumulator import LiveValues
from blockfold._messages.chunk import Chunk, Delta
from blockfold._messages.errors import (
    BlockfoldError,
    LimitError,
    MalformedStreamError,
    ProviderError,
    TruncatedStreamError,
)
from blockfold._messages.message import Message, message_of
from blockfold._reading.events import Events
from blockfold._wire import AutoFraming, Payload
from blockfold._wire.sse import is_heartbeat

DEFAULT_MAX_BYTES = 256 * 2**20
_NO_LIMIT = 2**62
_OPENING_BRACE = ord("{")
_CHUNK_OVERHEAD = 64  # What a ready-made chunk counts as, beside its text.
_IN_PARTIAL = "what arrived is in .partial"


class Decoder:
    """Turns a response into chunks. It does no I/O.

    `dialect` is recognised from the first telling event if it is None. `choice` picks one of several choices or
    candidates. `think_tags` is an (opening, closing) pair to read as reasoning; an empty opening tag means that the
    answer starts inside them. More than `max_bytes` of input raises `LimitError`; None lifts the limit.
    """

    def __init__(
        self,
        dialect: str | None = None,
        *,
        choice: int = 0,
        think_tags: tuple[str, str] | None = None,
        max_bytes: int | None = DEFAULT_MAX_BYTES,
    ) -> None:
        if think_tags is not None:
            is_pair = isinstance(think_tags, (tuple, list)) and [type(tag) for tag in think_tags] == [str, str]
            if not is_pair or not think_tags[1]:
                raise ValueError('think_tags is a pair such as ("<think>", "</think>"), with a closing tag')
        if type(choice) is not int or choice < 0 or (max_bytes is not None and max_bytes < 0):
            raise ValueError("choice and max_bytes are whole numbers from 0 up")
        self._out = Writer()
        self._events = Events(
            self._out, None if dialect is None else _dialects.named(dialect), Options(choice, think_tags)
        )
        self._wire = AutoFraming()
        self._fold = self._out.outbox.fold
        self._live = LiveValues(self._fold)
        self._lane: Lane | None = None
        self._max_bytes = max_bytes
        self._room = _NO_LIMIT if max_bytes is None else max_bytes  # Below zero once the input is over.
        self._count = 0
        self._fed_events = False
        self._over = False
        self._error: BlockfoldError | None = None

    def feed(self, data: Any) -> Iterator[Chunk]:
        """Read bytes, text or one parsed event. The iterator yields the chunks, and then raises any error."""
        if self._over and not self._error:
            raise RuntimeError("feed() was called after end()")
        return _then_raise(self._feed(data), self._error)

    def end(self) -> Iterator[Chunk]:
        """Mark the end of input. The iterator yields the last chunks, and then raises if the answer is not whole."""
        return _then_raise(self._end(), self._error)

    @property
    def message(self) -> Message:
        """The message so far."""
        return message_of(self._fold)

    def _feed(self, data: Any) -> list[Chunk]:
        # The hot path. It is flat on purpose: one more call for each event costs a twentieth of the whole.
        if type(data) is bytes and len(data) <= self._room:
            self._room -= len(data)
            payloads = self._wire.feed(data)
        elif isinstance(data, Chunk):
            return self._pass_on(data)
        else:
            payloads = self._payloads(data)
        chunks: list[Chunk] = []
        lane = self._lane
        for payload in payloads:
            self._count += 1
            if lane is not None:
                try:
                    if len(payload) < SMALL:  # type: ignore[arg-type]
                        event = loads_fast(payload)  # type: ignore[arg-type]
                        piece = lane.take(event)
                        if event == lane.template and type(piece) is str and piece:
                            pieces = lane.pieces
                            pieces.append(piece)
                            if len(pieces) > MAX_LOOSE_PIECES:
                                lane.rope.seal()
                            chunk = Delta()
                            chunk._block = lane.block
                            chunk._piece = piece
                            chunk._usage = lane.recount and lane.recount()
                            chunks.append(chunk)
                            continue
                except OTHER_SHAPE:
                    pass
            chunks += self._read(payload)
            if self._error:
                break
            lane = self._lane
        return chunks

    def _payloads(self, data: Any) -> list[Payload]:
        """The events in any input but plain bytes within the limit."""
        if self._over:
            return []
        if isinstance(data, str):
            data = data.encode("utf-8", "surrogatepass")
        if isinstance(data, (bytes, bytearray, memoryview)):
            data = bytes(data)
            payloads = self._wire.feed(data[: self._room])
        else:
            self._fed_events = True
            try:
                data = _event_bytes(data)
            except (LimitError, MalformedStreamError) as error:
                return [error]
            payloads = [data] if len(data) <= self._room else []
        self._room -= len(data)
        return payloads if self._room >= 0 else [*payloads, self._too_long()]

    def _too_long(self) -> LimitError:
        return LimitError(f"the input is longer than max_bytes ({self._max_bytes})")

    def _read(self, payload: Payload) -> list[Chunk]:
        """The general path."""
        try:
            if isinstance(payload, ProviderError) and isinstance(payload.body, dict):
                self._events.notice(payload.body)
            if isinstance(payload, BlockfoldError):
                raise payload
            if not payload or payload.isspace() or (payload[0] != _OPENING_BRACE and is_heartbeat(payload)):
                self._count -= 1
            elif len(payload) < 16 and payload.strip().upper() == b"[DONE]":
                self._events.done()
            else:
                self._events.read(self._parse(payload))
        except (MalformedStreamError, LimitError) as error:
            return self._fail(type(error)(f"event {self._count}: {error}; {_IN_PARTIAL}"))
        except BlockfoldError as error:
            return self._fail(error)
        self._lane = Lane.like(payload, self._out) if isinstance(payload, bytes) else None
        return self._take_chunk()

    def _take_chunk(self) -> list[Chunk]:
        outbox = self._out.outbox
        has_news = outbox.fragments or outbox.finished or outbox.fields
        chunks = [Chunk(outbox.fragments, finished=outbox.finished, **outbox.fields)] if has_news else []
        outbox.clear()
        return chunks

    def _parse(self, payload: bytes | bytearray) -> Any:
        start = bytes(payload[:60])
        try:
            event, suspect = exact_json.loads(payload)
        except UnicodeDecodeError as error:
            raise MalformedStreamError(f"it is not valid UTF-8 at byte {error.start}") from None
        except ValueError as error:
            raise MalformedStreamError(f"it is not valid JSON ({error}): {start!r}") from None
        self._out.outbox.suspect |= suspect
        return event

    def _pass_on(self, chunk: Chunk) -> list[Chunk]:
        """A source of ready-made chunks, such as a third party's provider."""
        if self._over:
            return []
        self._count += 1
        pieces = (value for block in chunk.content_blocks for key, value in block.items() if key in APPENDED)
        self._room -= _CHUNK_OVERHEAD + sum(len(piece) for piece in pieces if isinstance(piece, str))
        if self._room < 0:
            return self._fail(self._too_long())
        try:
            self._fold.add(chunk)
        except BlockfoldError as error:
            return self._fail(error)
        self._out.ended |= chunk.complete
        return [chunk]

    def _end(self, broken: BlockfoldError | None = None) -> list[Chunk]:
        """`broken` is why the source ended early. It is no error if the provider had ended the answer."""
        if self._over:
            return []
        payloads, tail = self._wire.end()
        is_cut = bool(tail.strip()) and not _is_whole_event(tail)
        chunks: list[Chunk] = []
        for payload in payloads if is_cut else [*payloads, tail]:
            self._count += 1
            chunks += self._read(payload)
            if self._error:
                return chunks
        if not self._provider_has_ended(is_cut, is_broken=bool(broken)):
            return chunks + self._fail(broken or self._diagnose(tail if is_cut else b""))
        broke_off = not self._out.ended and (bool(broken) or is_cut)
        if broke_off:
            self._out.answer.warn("the stream broke off after its finish reason, so the usage may be missing")
        try:
            if self._events.reader:
                self._events.reader.end(broke_off)
        except BlockfoldError as error:
            return chunks + self._fail(error)
        return chunks + self._close(complete=not self._fold.fields["complete"])

    def _provider_has_ended(self, is_cut: bool, is_broken: bool) -> bool:
        """Whether the input so far is a whole answer: it has its end marker, or a finish reason that was the last."""
        reader = self._events.reader
        if reader is None:  # Ready-made chunks.
            reason = self._fold.fields.get("finish_reason")
            return reason != "error" and (self._out.ended or (reason is not None and not is_broken))
        if self._out.ended:
            return True
        if is_cut and (reader.content_follows_finish or reader.more_is_due):
            return False
        if is_broken and reader.more_is_due:
            return False
        return reader.reason is not None

    def _diagnose(self, tail: bytes) -> BlockfoldError:
        if error := self._events.diagnose(is_body=self._wire.is_plain_json or self._fed_events):
            return error
        if tail:
            return TruncatedStreamError(
                f"the stream ended inside event {self._count + 1} with no finish reason; {_IN_PARTIAL}"
            )
        if self._count:
            return TruncatedStreamError(
                f"the stream ended after event {self._count} with no finish reason; {_IN_PARTIAL}"
            )
        if self._wire.stray_text:
            return MalformedStreamError(f"the body is neither an event stream nor JSON: {self._wire.stray_text!r}")
        return TruncatedStreamError("the body is empty: it ended before its first event")

    def _fail(self, error: BlockfoldError) -> list[Chunk]:
        if isinstance(error, ProviderError):
            self._out.answer.set("finish_reason", "error")
        chunks = self._stop()
        error._partial, self._error = self.message, error
        return chunks

    def _stop(self) -> list[Chunk]:
        """End early, with what was held back."""
        if self._events.reader and not self._over:
            with suppress(BlockfoldError):  # The first error stays.
                self._events.reader.flush()
        return self._close(complete=False)

    def _close(self, complete: bool) -> list[Chunk]:
        self._over, self._room, self._lane = True, -1, None
        self._out.close(complete)
        return self._take_chunk()


def _then_raise(chunks: list[Chunk], error: BlockfoldError | None) -> Iterator[Chunk]:
    return iter(chunks) if error is None else _raising(chunks, error)


def _raising(chunks: Iterable[Chunk], error: BlockfoldError) -> Iterator[Chunk]:
    yield from chunks
    raise error


def _event_bytes(event: Any) -> bytes:
    """Parsed events go back to JSON, so that one path checks, limits and copies every kind of input."""
    if (
        isinstance(event, dict)
        and isinstance(chunk := event.get("chunk"), dict)
        and isinstance(chunk.get("bytes"), bytes)
    ):
        return bytes(chunk["bytes"])  # boto3's InvokeModel event.
    if not isinstance(event, dict) and not hasattr(event, "model_dump"):
        raise TypeError(f"expected bytes, text, a parsed event or a Chunk, not {type(event).__name__}")
    return exact_json.encode(event)


def _is_whole_event(tail: bytes) -> bool:
    try:
        return tail.strip().upper() == b"[DONE]" or is_heartbeat(tail) or isinstance(exact_json.loads(tail)[0], dict)
    except ValueError:
        return False
    except LimitError:
        return True  # Reading it reports the limit.


def normalize(
    body: Any, dialect: str | None = None, *, choice: int = 0, think_tags: tuple[str, str] | None = None
) -> Message:
    """The message in a non-streamed body: a dict, bytes, text or an SDK's object. An error body raises `ProviderError`.

    The other arguments are those of `Decoder`.
    """
    decoder = Decoder(dialect, choice=choice, think_tags=think_tags, max_bytes=None)
    decoder._events.expect_body = True
    if isinstance(body, dict) and "ResponseMetadata" in body and hasattr(body.get("body"), "read"):
        body = body["body"].read()  # boto3's InvokeModel response.
    list(decoder.feed(exact_json.encode(body) if isinstance(body, list) else body))
    list(decoder.end())
    return decoder.message
