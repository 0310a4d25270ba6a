"""Bytes to events. Nothing here knows a provider; the framing is told from the first bytes."""

from blockfold._errors import MalformedStreamError
from blockfold._wire.aws import AwsFrames, starts_frame
from blockfold._wire.framing import Framing, Payload, WholeFrames
from blockfold._wire.json_values import JsonValues
from blockfold._wire.sse import ServerSentEvents

__all__ = ["AutoFraming", "Framing", "Payload"]

_BOM = b"\xef\xbb\xbf"
_TELLING_LENGTH = 12
_NOT_AN_ANSWER = {
    b"<": "this is an HTML or XML page, not a model's answer: check the URL, and any proxy or login on the way",
    b"\x1f\x8b": "the body is still compressed with gzip: decompress it first (gunzip, or curl --compressed)",
    b"\x28\xb5\x2f\xfd": "the body is still compressed with zstd: decompress it first",
    b"HTTP/": "the input starts with HTTP headers: pass the body alone (curl without -i)",
    b"\xff\xfe": "the input is UTF-16: save it as UTF-8",
    b"\xfe\xff": "the input is UTF-16: save it as UTF-8",
}


class AutoFraming(Framing):
    """Holds the first bytes until they tell the framing, and then hands over to it."""

    def __init__(self) -> None:
        self._head = b""
        self._framing: Framing | None = None
        self.has_checksums = False  # Then every read must go through the framing, however like the last it looks.

    def feed(self, data: bytes) -> list[Payload]:
        if not self._head and data.startswith((b"data: ", b"event: ")):
            return self._hand_over(ServerSentEvents(), data)
        self._head += data
        return self._tell(more_may_come=True)

    def expect_frames(self) -> None:
        """Take each read for one whole event, as a WebSocket's frames are."""
        self._framing = WholeFrames()
        self.feed = self._framing.feed  # type: ignore[method-assign]

    @property
    def has_frames(self) -> bool:
        return isinstance(self._framing, WholeFrames)

    def end(self) -> tuple[list[Payload], bytes]:
        if self._framing:
            return self._framing.end()
        payloads = self._tell(more_may_come=False)
        last, tail = self.end() if self._framing else ([], b"")
        return payloads + last, tail

    @property
    def is_between_events(self) -> bool:
        return self._framing is not None and self._framing.is_between_events

    @property
    def is_plain_json(self) -> bool:
        return isinstance(self._framing, JsonValues)

    @property
    def is_one_object(self) -> bool:
        return isinstance(self._framing, JsonValues) and not self._framing.is_array

    @property
    def stray_text(self) -> str:
        """The start of what an event stream held beside its fields, to quote if it held no event."""
        return self._framing.stray.decode(errors="replace") if isinstance(self._framing, ServerSentEvents) else ""

    def _tell(self, more_may_come: bool) -> list[Payload]:
        head = self._head
        text = head.removeprefix(_BOM).lstrip()
        if starts_frame(head):
            self.has_checksums = True
            return self._hand_over(AwsFrames(), head)
        if more_may_come and len(text) < _TELLING_LENGTH and text[:1] != b"{":
            self._head = head[: min(len(head) - len(text), _TELLING_LENGTH)] + text  # Blank lines need not pile up.
            return []
        if text[:1] in (b"{", b"["):
            return self._hand_over(JsonValues(), text)
        for start, complaint in _NOT_AN_ANSWER.items():
            if text.startswith(start):
                return [MalformedStreamError(complaint)]
        return self._hand_over(ServerSentEvents(), text)

    def _hand_over(self, framing: Framing, data: bytes) -> list[Payload]:
        """From now on, a read goes straight to this framing, which saves a call for each."""
        self._framing, self._head = framing, b""
        self.feed = framing.feed  # type: ignore[method-assign]
        return framing.feed(data)
