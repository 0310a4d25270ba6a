"""Google counts citation offsets in UTF-8 bytes, and blocks count them in characters."""

from blockfold._chunks.rope import Rope

_STEP = 256
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Utf8View:
    """A growing text as bytes. A look-up costs the same however long the text is."""

    def __init__(self, text: Rope) -> None:
        self._text = text
        self._length = 0
        self._data = bytearray()
        self._characters_before_step = [0]

    @property
    def data(self) -> bytearray:
        self._data += self._text.since(self._length).encode()
        self._length = len(self._text)
        return self._data

    def characters(self, offset: int) -> int:
        """How many characters start before this byte offset."""
        data, counts = self.data, self._characters_before_step
        offset = min(max(offset, 0), len(data))
        step = offset // _STEP
        while len(counts) <= step:
            start = (len(counts) - 1) * _STEP
            counts.append(counts[-1] + _count(data[start : start + _STEP]))
        return counts[step] + _count(data[step * _STEP : offset])


def _count(data: bytearray) -> int:
    """How many characters start in these UTF-8 bytes."""
    return len(data.translate(None, _CONTINUATION_BYTES))
