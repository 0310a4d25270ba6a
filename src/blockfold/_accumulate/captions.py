"""The transcript of an audio block, which goes out in the block's extras while it grows."""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._chunks.rope import Rope, is_worth_resending
from blockfold._json import get


class Captions:
    """Collects an audio block's transcript. Each update holds all of it so far, since extras are not appended to."""

    def __init__(self, out: Builder) -> None:
        self._out = out
        self._text = Rope()
        self._sent = 0  # Characters.

    def add(self, audio: Block, piece: str) -> None:
        """Add a piece of the transcript, and send the whole if it has grown enough since it was last sent."""
        self._text.append(piece)
        ends_in_half_an_emoji = "\ud800" <= piece[-1:] <= "\udbff"
        if is_worth_resending(len(self._text), self._sent) and not ends_in_half_an_emoji:
            self.send(audio)

    def send(self, audio: Block) -> None:
        self._sent = len(self._text)
        self._out.update(audio, extras=get.non_empty({"transcript": str(self._text)}))
