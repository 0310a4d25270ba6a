"""`dialect="text"`: a source of plain pieces of text, as a model gives them with no server in between."""

from codecs import getincrementaldecoder
from typing import Any

from blockfold._accumulate.prose import Prose
from blockfold._chunks.chunk import Chunk
from blockfold._decode.engine import Engine
from blockfold._errors import BlockfoldError, MalformedStreamError


class TextEngine(Engine):
    """An engine for plain pieces of text. There is no end marker, so the source's end is the answer's."""

    def __init__(self, choice: int, think_tags: tuple[str, str] | None, max_bytes: int | None) -> None:
        super().__init__(None, choice, think_tags, max_bytes)
        self._prose = Prose(self._out, 0, think_tags)
        self._decoder = getincrementaldecoder("utf-8-sig")()

    def feed(self, data: Any) -> list[Chunk]:
        if self.is_over:
            return []
        is_text = isinstance(data, str)
        if not is_text and not isinstance(data, (bytes, bytearray, memoryview)):
            raise TypeError(f'dialect="text" reads pieces of text, not {type(data).__name__}')
        self._room -= len(data)
        if self._room < 0:
            return self.fail(self._too_long())
        if not is_text:
            return self._decode(bytes(data), is_last=False)
        if not data.isascii():
            self._pending.needs_cleaning = True
        self._prose.content(data)
        return self._pending.take(self.step)

    def _decode(self, data: bytes, is_last: bool) -> list[Chunk]:
        try:
            self._prose.content(self._decoder.decode(data, is_last))
        except UnicodeDecodeError as error:
            self._prose.content(error.object[: error.start].decode())
            return self.fail(MalformedStreamError("the text is not valid UTF-8"))
        return self._pending.take(self.step)

    def read_whole(self, data: Any) -> list[Chunk]:
        return self.feed(data) + self.end()

    def end(self, broken: BlockfoldError | None = None) -> list[Chunk]:
        if self.is_over:
            return []
        if broken:
            return self.fail(broken)
        chunks = self._decode(b"", is_last=True)
        if self.error:
            return chunks
        self._prose.flush()
        self._out.finish_all_but_calls()
        self._out.answer.finish("stop")
        return chunks + self._close(complete=True)

    def stop(self) -> list[Chunk]:
        if not self.is_over:
            self._prose.flush()
        return super().stop()
