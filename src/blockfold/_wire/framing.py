"""What every framing offers."""

from abc import ABC, abstractmethod

from blockfold._errors import BlockfoldError

# An event's JSON text. A failure takes its place in line, so that the events before it are not lost.
# A large event may be a bytearray, which its reader empties to free the memory early.
Payload = bytes | bytearray | BlockfoldError


class Framing(ABC):
    """Splits bytes into events, wherever the reads are cut."""

    @property
    def is_between_events(self) -> bool:
        """Whether nothing is held back, so that a read like an earlier one gives a like event, whatever it holds."""
        return False

    @abstractmethod
    def feed(self, data: bytes) -> list[Payload]:
        """The events that these bytes complete."""

    @abstractmethod
    def end(self) -> tuple[list[Payload], bytes]:
        """The events that the end of input completes, and a last one that may have been cut."""


class WholeFrames(Framing):
    """The framing of a WebSocket, whose every message is one event."""

    @property
    def is_between_events(self) -> bool:
        return True

    def feed(self, data: bytes) -> list[Payload]:
        return [data]

    def end(self) -> tuple[list[Payload], bytes]:
        return [], b""


class Frames(list[bytes]):
    """Several of a WebSocket's messages, as one read."""
