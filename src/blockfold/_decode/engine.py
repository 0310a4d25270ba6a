"""The decoder's inside, which `Decoder` and the streams share. It does no I/O.

    bytes --framing--> payloads --fast path, or else parse and dialect--> chunks

Nothing here raises for bad input. The first error is kept in `error`, after the chunks that came before it.
"""

from contextlib import suppress
from functools import cached_property
from typing import Any

from blockfold import _dialects
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.pending import Offer
from blockfold._accumulate.reader import Options
from blockfold._chunks.chunk import Chunk, add_chunk, in_step
from blockfold._chunks.fragments import APPENDED
from blockfold._chunks.names import READ_NAMES
from blockfold._chunks.own_metadata import with_own_fields
from blockfold._decode.events import Events
from blockfold._decode.fast_path import FastPath
from blockfold._decode.stencil import Stencil
from blockfold._errors import BlockfoldError, LimitError, MalformedStreamError, ProviderError, TruncatedStreamError
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON, SMALL
from blockfold._messages.accumulator import LiveValues
from blockfold._messages.message import Message, message_of
from blockfold._wire import AutoFraming, Payload
from blockfold._wire.framing import Frames
from blockfold._wire.sse import is_heartbeat

DEFAULT_MAX_BYTES = 256 * 2**20
_NO_LIMIT = 2**62
_QUOTED = 60  # Bytes of an event that cannot be read.
_CHUNK_OVERHEAD = 64  # What a ready-made chunk counts as, beside its text.


class Engine:
    """Reads one response: it splits the input into events, has each read, and decides how the answer ended."""

    def __init__(
        self,
        dialect: str | None,
        choice: int,
        think_tags: tuple[str, str] | None,
        max_bytes: int | None,
    ) -> None:
        _check_options(choice, think_tags, max_bytes)
        self.is_over = False
        self.step = 0
        self.quotes_input = True  # In an error. It must not if a transform is to hide some of the text.
        self.error: BlockfoldError | None = None
        self.fast_path: FastPath | None = None  # While there is one, nothing but a block's text has changed.
        self._read_stencil: Stencil | None = None  # The fast path's, for a whole read.
        self._out = Builder()
        self._pending = self._out.pending
        self.fold = self._pending.fold
        named = None if dialect is None else _dialects.named(dialect, READ_NAMES)
        self._events = Events(self._out, named, Options(choice, think_tags))
        self._wire = AutoFraming()
        self._max_bytes = max_bytes
        self._room = _NO_LIMIT if max_bytes is None else max_bytes  # Below zero once the input is over.
        self._limits_values = max_bytes is not None
        self._count = 0  # Of events, to name one in an error.
        self._was_fed_events = False
        self._asked_model: str | None = None

    @property
    def message(self) -> Message:
        return message_of(self.fold)

    @cached_property
    def live(self) -> LiveValues:
        """The arguments and JSON so far, for those who ask."""
        return LiveValues(self.fold)

    @property
    def has_ended(self) -> bool:
        """Whether the provider's end marker has come."""
        return self._out.ended

    @property
    def has_finish_reason(self) -> bool:
        return "finish_reason" in self.fold.facts

    def enter_step(self, step: int) -> None:
        """Set the step of a `Run` that the chunks belong to. A run calls this before the first read."""
        self.step = step

    def expect_frames(self, dialect: str | None) -> None:
        """Before the first read, say that each read is one whole event, in this dialect if that is known."""
        self._wire.expect_frames()
        self._events.dialect = None if dialect is None else _dialects.named(dialect, READ_NAMES)

    def warn(self, warning: str) -> None:
        self._out.answer.warn(warning)

    def tell_request(self, model: str | None, is_typed: bool, warnings: list[str]) -> None:
        """Before the first read, take what is known from the request. `model` stands in if the provider names none."""
        self._asked_model = model
        if is_typed:
            self._pending.metadata |= with_own_fields({}, {"typed": True})
            self.fold.metadata |= self._pending.metadata
        for warning in warnings:
            self.warn(warning)

    def sdk_has_failed(self) -> bool:
        """An SDK's iterator has raised. Returns whether that fails even an answer that has had its finish reason."""
        return self._events.reader is not None and self._events.reader.sdk_has_failed()

    def feed(self, data: Any) -> list[Chunk]:
        """Read bytes, text, a parsed event or a `Chunk`, and return the chunks. A failure is kept in `error`."""
        # The hot path. It is flat on purpose: one more call for each event costs a twentieth of the whole.
        if type(data) is not bytes or (size := len(data)) > self._room:
            return self._pass_on(data) if isinstance(data, Chunk) else self._read_many(self._payloads(data))
        self._room -= size
        # A live stream mostly brings one event a read. One that fits the stencil need not go through the framing.
        stencil = self._read_stencil
        if stencil is not None and size < SMALL and type(piece := stencil.piece_of(data)) is str:
            self._count += 1
            chunk = self.fast_path.deliver(piece)  # type: ignore[union-attr]
            return self._pending.take(self.step) if chunk is None else [chunk]
        fast_path = self.fast_path
        if fast_path is None or fast_path.stencil is None or self._wire.has_checksums:
            return self._read_each(self._wire.feed(data))
        return self._feed_and_frame_stencil(data, fast_path)

    def _feed_and_frame_stencil(self, data: bytes, fast_path: FastPath) -> list[Chunk]:
        """Read these bytes through the framing. If they were one more plain delta, make a stencil for a whole read."""
        wire = self._wire
        was_framed, self._read_stencil = self._read_stencil is not None, None
        began_between_events = wire.is_between_events
        chunks = self._read_many(payloads := wire.feed(data))
        if self.fast_path is fast_path and len(payloads) == 1 and began_between_events and wire.is_between_events:
            if was_framed:
                fast_path.loosen_stencil()
            if fast_path.stencil:
                self._read_stencil = fast_path.stencil.framed(data, payloads[0])
        return chunks

    def _read_many(self, payloads: list[Payload]) -> list[Chunk]:
        """Read events as `_read_each` does, but take a run of plain deltas at their start in one step."""
        if self.fast_path is None or len(payloads) < 2:
            return self._read_each(payloads)
        count, chunks = self.fast_path.read_run(payloads)
        self._count += count
        return chunks + self._read_each(payloads[count:])

    def _read_each(self, payloads: list[Payload]) -> list[Chunk]:
        """Read events up to the first that fails. Each takes the fast path if it can, and else the general one."""
        chunks: list[Chunk] = []
        try:
            for payload in payloads:
                self._count += 1
                fast_path = self.fast_path
                if fast_path is None or (piece := fast_path.piece_of(payload)) is None:
                    self._read(payload)
                elif (chunk := fast_path.deliver(piece)) is not None:
                    chunks.append(chunk)
                    continue
                chunks += self._pending.take(self.step)
        except (MalformedStreamError, LimitError) as error:
            chunks += self.fail(type(error)(f"event {self._count}: {error}"))
        except BlockfoldError as error:
            chunks += self.fail(error)
        return chunks

    def read_whole(self, data: Any) -> list[Chunk]:
        """All the input at once. One JSON object is a body, and anything else a stream that was saved."""
        payloads = self._payloads(data)
        self._limits_values = not self._was_fed_events  # What the caller has parsed is in memory already.
        self._events.expects_body = len(payloads) == 1 and (self._was_fed_events or self._wire.is_one_object)
        return self._read_each(payloads) + self.end()

    def _payloads(self, data: Any) -> list[Payload]:
        """The events in any input but plain bytes within the limit."""
        if self.is_over:
            return []
        self._read_stencil = None  # The framing may hold part of an event after this.
        if isinstance(data, Frames):
            return self._within_limit(data)
        if isinstance(data, str):
            data = data.encode("utf-8", "surrogatepass")
        if isinstance(data, (bytes, bytearray, memoryview)):
            data = bytes(data)
            is_cut_frame = self._wire.has_frames and len(data) > self._room
            payloads = [] if is_cut_frame else self._wire.feed(data[: self._room])
        else:
            self._was_fed_events = True
            try:
                data = _event_bytes(data)
            except BlockfoldError as error:
                return [error]
            payloads = [data] if len(data) <= self._room else []
        self._room -= len(data)
        if self._room < 0:
            payloads.append(self._too_long())
        return payloads

    def _within_limit(self, frames: Frames) -> list[Payload]:
        """These frames, or those of them that fit in `max_bytes` and then the error."""
        if (size := sum(map(len, frames))) > self._room:
            return [payload for frame in frames for payload in self._payloads(frame)]
        self._room -= size
        return list(frames)

    def _too_long(self) -> LimitError:
        return LimitError(f"the input is longer than max_bytes ({self._max_bytes})")

    def _read(self, payload: Payload) -> None:
        """The general path: parse one event, and have the dialect's reader write what it says to the pending chunk."""
        pending = self._pending
        self.fast_path = pending.offer = pending.counted = None
        event = exact_json.loads_ordinary(payload) if type(payload) is bytes else None
        if event is None and (event := self._parse_unusual(payload)) is None:
            return
        reader = self._events.reader
        if reader is None or self._out.ended or "error" in event or "error" in event.values():
            self._events.read(event)
        else:
            reader.read_event(event)
        if pending.offer:
            self._consider_fast_path(event, pending.offer)

    def _consider_fast_path(self, event: JSON, offer: Offer) -> None:
        """Make this delta the template for the next events, if it was plain and more of its kind are likely."""
        pending = self._pending
        if len(pending.pieces) > 1:  # A second piece may be the work of code outside the sink, which would be skipped.
            return
        shape, _ = offer
        if self._count <= shape.general_event_count or self._out.ended or "finish_reason" in pending.facts:
            return
        if "id" not in pending.facts:  # Only a reader that has seen the id repeat takes a new id for a new response.
            self.fast_path = FastPath(event, offer, self._out, self.step)

    def _parse_unusual(self, payload: Payload) -> JSON | None:
        """Parse a large or damaged event. Returns None for data that is no event, such as `[DONE]` or a heartbeat."""
        if isinstance(payload, BlockfoldError):
            self._events.notice(payload)
            raise payload
        if payload[:1] != b"{" and self._read_marker(payload):
            return None
        start = bytes(payload[:_QUOTED])  # Parsing empties a bytearray.
        if self._limits_values:
            exact_json.check_values(payload)
        try:
            event, needs_cleaning = exact_json.loads(payload)
        except ValueError as error:
            raise _unreadable(error, self._quoted(start)) from None
        if type(event) is not dict:
            raise MalformedStreamError("it is not a JSON object")
        self._pending.needs_cleaning |= needs_cleaning
        return event

    def _quoted(self, data: object) -> str:
        """The input as an error's message quotes it, or an empty text if input must not be quoted."""
        return f": {data!r}" if self.quotes_input else ""

    def _read_marker(self, payload: bytes | bytearray) -> bool:
        """Read data that is no event, and say whether this was such data."""
        if _is_done(payload):
            self._events.done()
        elif not payload.strip() or is_heartbeat(payload):
            self._count -= 1
        else:
            return False
        return True

    def _pass_on(self, chunk: Chunk) -> list[Chunk]:
        """Add a ready-made chunk, as from a third party's provider, to the message and return it."""
        if self.is_over:
            return []
        self._count += 1
        pieces = (value for block in chunk.content_blocks for key, value in block.items() if key in APPENDED)
        self._room -= _CHUNK_OVERHEAD + sum(len(piece) for piece in pieces if isinstance(piece, str))
        if self._room < 0:
            return self.fail(self._too_long())
        if self.step:
            chunk = in_step(chunk, self.step)
        try:
            add_chunk(self.fold, chunk)
        except BlockfoldError as error:
            return self.fail(error)
        self._out.ended |= chunk.complete
        return [*self._pending.take(self.step), chunk] if self._count == 1 else [chunk]

    def end(self, broken: BlockfoldError | None = None) -> list[Chunk]:
        """The input is over. `broken` is why it ended early, which is no error if the provider had ended the answer."""
        if self.is_over:
            return []
        payloads, tail = self._wire.end()
        is_cut = bool(tail.strip()) and not _is_whole_event(tail)
        if tail and not is_cut:
            payloads.append(tail)
        chunks = self._read_each(payloads) if payloads else []
        if self.error:
            return chunks
        if self._out.ended:
            return chunks + self._complete(broke_off=False)
        if self._had_last_finish_reason(is_cut, is_broken=broken is not None):
            return chunks + self._complete(broke_off=is_cut or broken is not None)
        return chunks + self.fail(broken or self._diagnose(is_cut))

    def _had_last_finish_reason(self, is_cut: bool, is_broken: bool) -> bool:
        """Whether input with no end marker is a whole answer still, since no more was due after its finish reason."""
        reader = self._events.reader
        if reader is None:  # Ready-made chunks.
            reason = self.fold.facts.get("finish_reason")
            return reason not in (None, "error") and not is_broken
        if is_cut and (reader.content_follows_finish or reader.more_is_due):
            return False
        if is_broken and reader.more_is_due:
            return False
        return reader.reason is not None

    def _complete(self, broke_off: bool) -> list[Chunk]:
        """End a whole answer with its last chunks. `broke_off` says that input failed after the finish reason."""
        if broke_off:
            self.warn("the stream broke off after its finish reason, so the usage may be missing")
        try:
            has_more = not self._out.ended or self._events.has_read_past_the_end
            if self._events.reader and has_more and not self._out.is_interrupted:
                self._events.reader.end(broke_off)
        except BlockfoldError as error:
            return self.fail(error)
        is_said = self.fold.facts["complete"]  # Ready-made chunks say it themselves.
        return self._close(complete=not is_said and not self._out.is_interrupted)

    def _diagnose(self, is_cut: bool) -> BlockfoldError:
        """Why the input is no whole answer."""
        if error := self._events.diagnose(is_body=self._wire.is_plain_json or self._was_fed_events):
            return error
        if is_cut:
            return TruncatedStreamError(f"the stream ended inside event {self._count + 1} with no finish reason")
        if self._count:
            return TruncatedStreamError(f"the stream ended after event {self._count} with no finish reason")
        if self._wire.stray_text:
            return MalformedStreamError(
                f"the body is neither an event stream nor JSON{self._quoted(self._wire.stray_text)}"
            )
        return TruncatedStreamError("the body is empty: it ended before its first event")

    def fail(self, error: BlockfoldError) -> list[Chunk]:
        """End with this error, which gets the message so far and is kept in `error`. Returns the last chunks."""
        if isinstance(error, ProviderError):
            self._out.answer.finish("error")
        chunks = self.stop()
        error.partial = self.message
        self.error = error
        return chunks

    def stop(self) -> list[Chunk]:
        """End early, with what was held back."""
        if self._events.reader and not self.is_over:
            with suppress(BlockfoldError):  # The first error stays.
                self._events.reader.flush()
        return self._close(complete=False)

    def _close(self, complete: bool) -> list[Chunk]:
        self.is_over, self._room = True, -1
        self.fast_path = self._read_stencil = None
        if self._asked_model and self.fold.drafts and "model" not in self.fold.facts:
            self._out.answer.set_fact("model", self._asked_model)
        self._out.close(complete)
        return self._pending.take(self.step)


def _check_options(choice: int, think_tags: tuple[str, str] | None, max_bytes: int | None) -> None:
    if think_tags is not None:
        is_pair = isinstance(think_tags, (tuple, list)) and [type(tag) for tag in think_tags] == [str, str]
        if not is_pair or not think_tags[1]:
            raise ValueError('think_tags is a pair such as ("<think>", "</think>"), with a closing tag')
    if type(choice) is not int or choice < 0 or (max_bytes is not None and max_bytes < 0):
        raise ValueError("choice and max_bytes are whole numbers from 0 up")


def _unreadable(error: ValueError, quotation: str) -> MalformedStreamError:
    if isinstance(error, UnicodeDecodeError):
        return MalformedStreamError(f"it is not valid UTF-8 at byte {error.start}")
    return MalformedStreamError(f"it is not valid JSON ({error}){quotation}")


def _event_bytes(event: Any) -> bytes:
    """A parsed event as JSON bytes, so that one path checks, limits and copies every kind of input."""
    if not isinstance(event, dict) and not hasattr(event, "model_dump"):
        raise TypeError(f"expected bytes, text, a parsed event or a Chunk, not {type(event).__name__}")
    wrapped = event.get("chunk") if isinstance(event, dict) else None
    if isinstance(wrapped, dict) and isinstance(wrapped.get("bytes"), bytes):  # boto3's InvokeModel event.
        return bytes(wrapped["bytes"])
    return exact_json.encode(event)


def _is_done(data: bytes | bytearray) -> bool:
    return data.strip().upper() == b"[DONE]"


def _is_whole_event(tail: bytes) -> bool:
    """Whether input that ends without a blank line still holds all of its last event."""
    try:
        exact_json.check_values(tail)
        return _is_done(tail) or is_heartbeat(tail) or isinstance(exact_json.loads(tail)[0], dict)
    except ValueError:
        return False
    except LimitError:
        return True  # Reading it reports the limit.
