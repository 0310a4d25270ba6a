"""When a stream's first token came, and when its answer ended."""

from time import perf_counter

from blockfold._chunks.chunk import Chunk, fragments_of
from blockfold._chunks.fragments import streamed_text


class Timing:
    """A stream's time to first token and its duration, in seconds from when this object was made."""

    __slots__ = ("_marked_end", "_start", "duration", "first_token")

    def __init__(self) -> None:
        self._start = perf_counter()
        self._marked_end: float | None = None
        self.first_token: float | None = None
        self.duration: float | None = None

    def record_first_token(self, chunks: list[Chunk]) -> list[Chunk]:
        """Set `first_token` if these chunks hold the first text, reasoning or call. Returns the chunks unchanged."""
        if self.first_token is None:
            for chunk in chunks:
                if any(streamed_text(fragment) or fragment.get("name") for fragment in fragments_of(chunk)):
                    self.first_token = perf_counter() - self._start if self.duration is None else self.duration
                    break
        return chunks

    def mark_end(self, has_ended: bool) -> None:
        """Record the time of the provider's end marker, or forget it if the answer has gone on.

        The time that the body takes to close after that marker does not count towards `duration`.
        """
        self._marked_end = perf_counter() if has_ended else None

    def end(self) -> None:
        """Set `duration`. Only the first call counts."""
        if self.duration is None:
            self.duration = (self._marked_end or perf_counter()) - self._start
