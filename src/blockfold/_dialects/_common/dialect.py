"""The shape of a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from blockfold._dialects._common import make
from blockfold._dialects._common.turns import ToolResult, Turn
from blockfold._dialects._common.writer import Writer
from blockfold._json import JSON


class Options(NamedTuple):
    choice: int
    think_tags: tuple[str, str] | None


class Reader(ABC):
    """Reads one answer, streamed or whole, into a `Writer`."""

    reads_think_tags: ClassVar[bool] = False
    content_follows_finish: ClassVar[bool] = False

    def __init__(self, out: Writer, options: Options) -> None:
        self.out = out
        self.options = options
        self.has_resumed = False  # Content has followed the last finish reason, so another is due.
        self.call_count = 0

    @staticmethod
    @abstractmethod
    def is_event(event: JSON) -> bool:
        """Whether this can only be an event of this dialect's stream."""

    @staticmethod
    @abstractmethod
    def is_body(body: JSON) -> bool:
        """Whether this has the answer field of this dialect's whole body."""

    @abstractmethod
    def read_event(self, event: JSON) -> None: ...

    def read_body(self, body: JSON) -> None:
        """Unless a dialect says otherwise, a body is one event that holds everything."""
        self.read_event(body)

    def next_call_id(self, given: str | None, name: str | None) -> str:
        """Count a new call, and give it an id if the provider gave none."""
        self.call_count += 1
        return given or make.derived_id(self.out.fold.fields.get("id"), self.call_count, name)

    def read_done(self) -> None:  # noqa: B027
        """`[DONE]`, which gateways add to any stream. It ends the answer only where a dialect says so."""

    def flush(self) -> None:  # noqa: B027
        """Write what was held back, because no more may come. This can be called more than once."""

    def end(self) -> None:
        """The provider's end marker."""
        self.flush()
        self.out.end()


def _nothing(_: JSON) -> None:
    return None


class Dialect(NamedTuple):
    name: str
    reader: type[Reader]
    # The history fields of a request. The flag asks for what the official SDK takes in place of plain JSON.
    request: Callable[[list[Turn], bool], JSON]
    # The fragments for a block of stored content, or None if it is not in this dialect's spelling.
    read_block: Callable[[JSON], list[JSON] | None] = _nothing
    # A tool result that stands among stored content, or None if this block is not one.
    read_result: Callable[[JSON], ToolResult | None] = _nothing
    max_id_length: int = 64
