"""blockfold's own chunks, results and data as server-sent events."""

from blockfold._errors import BlockfoldError
from blockfold._runs.items import RunItem
from blockfold._serving.response import EventProtocol
from blockfold._wire.writing import frame


class ChunkEvents(EventProtocol):
    """Writes each item in the stored format, with its cursor as the event's id."""

    has_cursors = True

    def start(self) -> bytes:
        return b": open\n\n"

    def write(self, item: RunItem, cursor: int) -> bytes:
        return frame(item.to_dict(), f"id: {cursor}\n")

    def end(self, error: BlockfoldError | None, error_text: str, was_stopped: bool) -> bytes:
        if error is None:
            return frame({"stopped": True} if was_stopped else {}, "event: end\n")
        # EventSource has an `error` event of its own, for a lost connection.
        failure = {"type": type(error).__name__, "message": error_text, "retryable": error.retryable}
        return frame(failure, "event: failure\n")
