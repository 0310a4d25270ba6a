"""What a protocol that is written gets from the walker: parts and calls that start, grow and end.

`_serving/walker.py` makes these steps from chunks. The browser protocols and the providers' formats both listen.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment


class Part:
    """Prose that the client shows as one whole. A block may make several, and several blocks may make one."""

    __slots__ = ("index", "kind", "length", "number")

    def __init__(self, kind: str, number: int, index: int) -> None:
        self.kind = kind  # "text", "reasoning" or "refusal".
        self.number = number  # From 1.
        self.index = index  # Of the block that it shows now.
        self.length = 0  # In characters.


class ShownCall:
    """A tool call as the client sees it."""

    __slots__ = ("id", "index", "is_stale", "name", "on_server")

    def __init__(self, index: int, call_id: str, name: str, on_server: bool) -> None:
        self.index = index
        self.id = call_id  # As it was when the call started.
        self.name = name
        self.on_server = on_server
        self.is_stale = False  # The arguments that went out have been replaced since.


class Listener(ABC):
    """The steps that a written protocol has to spell."""

    # A UI shows several parts at once, joins text that a provider split at citations, and shows corrected text again.
    # A provider's client takes one block at a time, as it came.
    is_ui: ClassVar[bool]

    @abstractmethod
    def part_starts(self, part: Part) -> None: ...

    @abstractmethod
    def part_grows(self, part: Part, piece: str) -> None: ...

    @abstractmethod
    def part_ends(self, part: Part) -> None: ...

    @abstractmethod
    def annotation(self, index: int, annotation: AnyAnnotation) -> None: ...

    @abstractmethod
    def call_starts(self, call: ShownCall) -> None: ...

    @abstractmethod
    def call_grows(self, call: ShownCall, piece: str) -> None: ...

    @abstractmethod
    def call_ends(self, call: ShownCall, block: Fragment) -> None:
        """`block` is the finished call, or an `invalid_tool_call`."""

    @abstractmethod
    def call_is_withdrawn(self, call: ShownCall, reason: str) -> None:
        """A call that ended as a valid one must not be run after all."""

    @abstractmethod
    def whole_block(self, index: int, block: Fragment) -> None:
        """Media, a server tool's result or a `non_standard` block. For all but a UI, also prose with no text."""
