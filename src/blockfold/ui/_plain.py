"""blockfold's own chunks as server-sent events."""

from blockfold._messages.chunk import Chunk
from blockfold._messages.errors import BlockfoldError
from blockfold.ui._response import Protocol, frame


class Plain(Protocol):
    def start(self) -> bytes:
        return b": open\n\n"

    def write(self, chunk: Chunk, cursor: int) -> bytes:
        return frame(chunk.to_dict(), f"id: {cursor}\n")

    def end(self, error: BlockfoldError | None, error_text: str) -> bytes:
        if error is None:
            return frame({}, "event: end\n")
        # EventSource has an `error` event of its own, for a lost connection.
        return frame(
            {"type": type(error).__name__, "message": error_text, "retryable": error.retryable}, "event: failure\n"
        )
