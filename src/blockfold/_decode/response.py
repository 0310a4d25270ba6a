"""One response of a session, from before its first frame until its message is final. It does no I/O."""

import zlib
from collections import deque
from collections.abc import Callable

from blockfold._decode.engines import AnyEngine
from blockfold._errors import BlockfoldError
from blockfold._json import exact_json
from blockfold._messages.message import Message

FRAME_OVERHEAD = 64  # The bytes that a waiting frame counts as, beside its own.
_NO_FRAMES: deque[bytes] = deque(maxlen=0)  # An empty deque takes 600 bytes, so finished responses share this one.


class Response:
    """Holds a response's frames until its reader feeds them to its engine."""

    __slots__ = (
        "_dialect",
        "_final",
        "_new_engine",
        "engine",
        "error",
        "frames",
        "has_begun",
        "is_being_read",
        "is_over",
        "is_unwanted",
        "size",
        "wake",
    )

    def __init__(self, new_engine: Callable[[], AnyEngine]) -> None:
        self._new_engine = new_engine
        self.engine: AnyEngine | None = new_engine()  # None once the message is final.
        self.frames: deque[bytes] = deque()
        self.size = 0  # Of those frames.
        self.has_begun = False
        self.is_over = False  # No more frames are taken.
        self.error: BlockfoldError | None = None  # Why, unless the frames say it themselves.
        self.is_being_read = False
        self.is_unwanted = False  # Nobody holds its stream, so its frames are decoded as they come.
        self.wake: Callable[[], object] | None = None  # Of a reader who waits for news.
        self._dialect: str | None = None
        self._final = b""  # The message as compressed JSON, since a long session keeps thousands.

    def begin(self, dialect: str | None) -> None:
        """The first frame is about to come."""
        self.has_begun, self._dialect = True, dialect
        if self.engine:
            self.engine.expect_frames(dialect)

    def end(self, error: BlockfoldError | None = None) -> None:
        """No more frames come. The reader gets those that wait, and then the error."""
        if not self.is_over:
            self.is_over, self.error = True, error
        if self.wake:
            self.wake()

    def decode_waiting(self) -> None:
        """Feed the waiting frames to the engine, in the place of a reader. Their chunks are lost."""
        engine = self.engine
        while engine and self.frames:
            engine.feed(self.frames.popleft())
        self.size = 0
        if engine and self.is_over:
            engine.end(self.error)
            self.leave()

    def leave(self) -> None:
        """The reader has gone. Keep its message without the sound, and let go of all else."""
        if self.engine is None:
            return
        self._final = zlib.compress(exact_json.encode(self.message.to_dict()), level=1, wbits=-9)
        self.engine, self.is_over, self.size = None, True, 0
        self.error = None  # Its `partial` has the sound.
        self.frames = _NO_FRAMES

    @property
    def message(self) -> Message:
        """The answer without its sound: as far as it was read, or as far as it has come if nobody has begun to."""
        if self.engine is None:
            return Message.from_dict(exact_json.loads(zlib.decompress(self._final, wbits=-9))[0])
        engine = self.engine
        if self.frames and not (self.is_being_read or self.is_unwanted or engine.is_over):
            engine = self._new_engine()  # The response's own must still give its chunks.
            engine.expect_frames(self._dialect)
            for frame in self.frames:
                engine.feed(frame)
            if self.is_over:
                engine.end()
        return _without_sound(engine.message)


def _without_sound(message: Message) -> Message:
    silent = [block for block in message.content_blocks if block["type"] != "audio"]
    return message if len(silent) == len(message.content_blocks) else message.replace(content=silent)
