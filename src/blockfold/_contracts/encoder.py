"""What a dialect implements to write an answer in its own format. `_gateway/answer_writer.py` drives it.

An encoder gets one block at a time. It writes the events, and builds the whole body from the same blocks, so the two
cannot disagree.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from os import urandom
from typing import ClassVar, Literal, NamedTuple

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import FINISHED_CALL, PROSE_TYPES, Draft, with_text, without
from blockfold._chunks.marks import CARRIED, MADE_UP
from blockfold._contracts.failure import Failure
from blockfold._json.exact_json import JSON
from blockfold._wire.writing import KEEP_ALIVE, one_line
from blockfold.blocks import UsageMetadata

Ending = Literal["stop", "tool_call", "length", "context_exceeded", "content_filter"]
PIECE = urandom(16).hex()  # Stands for the piece in the pattern of a delta event. No name or id can hold it.


class Heading(NamedTuple):
    """What is known of an answer when its opening event is written."""

    id: str | None
    model: str | None
    is_native: bool  # The answer came in this dialect, so all of it can go out as it came.
    is_verbatim: bool  # Then also what only a client of that very provider takes, such as a beta block.
    usage: UsageMetadata | None  # So far.
    metadata: JSON


class Seal(NamedTuple):
    """What a client must echo, so that the answer's provider can have it back. `_requests/seals.py` has the format."""

    text: str = ""
    is_required: bool = False  # The provider refuses the next request without it. If not, it only answers less well.


class Stretch:
    """A block, or one stretch of it if other blocks have come in between."""

    __slots__ = ("_draft", "_fixed", "at", "first_note", "is_empty", "kind", "pieces")

    def __init__(self, source: Draft | Fragment, at: int = 0, first_note: int = 0) -> None:
        self._draft = source if isinstance(source, Draft) else None
        self._fixed = None if isinstance(source, Draft) else source
        kind = (source.fields if isinstance(source, Draft) else source)["type"]
        self.kind = FINISHED_CALL.get(kind, kind)
        self.at = at  # How much of the answer's text has gone out before it.
        self.first_note = first_note  # The annotations before it belong to an earlier stretch.
        self.pieces: list[str] = []
        self.is_empty = False  # Prose that has only a signature, an id or citations.

    def block(self) -> Fragment:
        """With the text that has gone out, and all that has become known of it since."""
        if self._fixed is not None:
            return self._fixed
        assert self._draft is not None
        block = self._draft.block()
        if self.kind not in PROSE_TYPES:
            return block
        if block["type"] != self.kind:  # The provider has taken it back, which the client cannot.
            block = {"type": self.kind}
        if self.first_note:
            block["annotations"] = block.get("annotations", [])[self.first_note :]
        text = "".join(self.pieces)
        return with_text(block, text) if text or self.kind != "reasoning" else without(block, "reasoning")

    def freeze(self) -> int:
        """Another stretch takes over. Returns where that one's annotations begin."""
        self._fixed = self.block()
        return self.first_note + len(self._fixed.get("annotations", ()))


class DialectEncoder(ABC):
    """Spells one answer. It appends each event to `frames`, from where its caller takes them."""

    keep_alive: ClassVar[bytes | None] = KEEP_ALIVE  # None where `send_progress` has to write one.
    needs_unique_ids: ClassVar[bool] = False  # Its clients need each call of a conversation to have an id of its own.
    illegal_in_id: ClassVar[str] = ""  # A pattern for the characters that a call's id must not have.
    streams_arguments: ClassVar[bool] = True
    has_text_arguments: ClassVar[bool] = False  # So it can carry arguments that are no JSON.
    has_refusals: ClassVar[bool] = True  # Otherwise a refusal goes out as text.

    def __init__(self, heading: Heading) -> None:
        self.adopt(heading)
        self.frames: list[bytes] = []
        self._unique = urandom(8).hex()
        self._numbers: Iterator[int] = count(1)
        self._before = self._after = b""

    def adopt(self, heading: Heading) -> None:
        self.heading = heading
        self.is_native = heading.is_native
        self.is_verbatim = heading.is_verbatim

    def send_progress(self) -> None:  # noqa: B027
        """Write an event that only says that the answer is still under way."""

    def made_up_id(self, prefix: str) -> str:
        return f"{prefix}{MADE_UP}{self._unique}{next(self._numbers)}"

    def expect_pieces(self, frame: bytes) -> None:
        """From now on each piece goes out in this frame, in the place of PIECE."""
        self._before, _, self._after = frame.rpartition(one_line(PIECE))

    def expect_no_pieces(self) -> None:
        """The open block goes out whole, later."""
        self._before = b""

    def frame_of(self, piece: str) -> bytes:
        """For more of the open prose or call."""
        return self._before and self._before + one_line(piece) + self._after

    def add_piece(self, piece: str) -> None:
        self.frames.append(self.frame_of(piece))

    def exact_usage(self, usage: UsageMetadata | None, *details: str) -> JSON:
        """A field for the usage, if it has one of these details, which the format counts beside the total."""
        has_one = usage is not None and any(input_detail(usage, name) or output_detail(usage, name) for name in details)
        return {CARRIED: usage} if self.is_native and has_one else {}

    def needs_seal(self, has_split_block: bool) -> bool:
        """Whether clients would lose this answer's signatures without one. A signature fits no block that was split."""
        return not self.is_native or has_split_block

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def open_prose(self, entry: Stretch) -> None: ...

    @abstractmethod
    def close_prose(self, entry: Stretch) -> None: ...

    @abstractmethod
    def open_call(self, call: Fragment, seal: Seal) -> None:
        """A call for the client. Its arguments follow as pieces."""

    @abstractmethod
    def close_call(self, call: Fragment) -> None:
        """`call` has all of its fields now. It is an `invalid_tool_call` if it was cut off while it streamed."""

    @abstractmethod
    def put(self, entry: Stretch) -> None:
        """Media, a server tool's call or result, or a `non_standard` block."""

    @abstractmethod
    def finish(self, ending: Ending, usage: UsageMetadata | None, seal: Seal) -> None:
        """`heading` is up to date by now. `seal` has what was signed after the last call, and may have no place."""

    @abstractmethod
    def fail(self, failure: Failure) -> None: ...

    @abstractmethod
    def body(self) -> JSON:
        """The non-streamed response, after `finish`."""

    @staticmethod
    @abstractmethod
    def error_response(failure: Failure) -> tuple[int, JSON]:
        """The HTTP status and the body."""


def input_detail(usage: UsageMetadata, name: str) -> int:
    return usage.get("input_token_details", {}).get(name, 0)


def output_detail(usage: UsageMetadata, name: str) -> int:
    return usage.get("output_token_details", {}).get(name, 0)


def web_pages(result: Fragment) -> list[JSON]:
    """The pages that a search of any provider has found."""
    output = result.get("output")
    pages = [page for page in output if isinstance(page, dict)] if isinstance(output, list) else []
    return [page for page in pages if isinstance(page.get("url"), str)]


def search_query(call: Fragment) -> str | None:
    """None if this is no web search."""
    if call["type"] != "server_tool_call" or call["name"] != "web_search":
        return None
    query = call["args"].get("query")
    return query if isinstance(query, str) else ""
