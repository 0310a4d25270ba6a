"""An answer whose text is JSON, as data that grows."""

from contextlib import suppress
from typing import Any

from blockfold._chunks.rope import Rope, is_worth_resending
from blockfold._errors import LimitError
from blockfold._json.fence import json_in
from blockfold._messages.accumulator import LiveValue
from blockfold._runs.data import Data

NAME = "answer"


class TypedText:
    """The text of one part. It may turn out to be prose, such as the words before a call."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.text = Rope()
        self.is_json = False  # Known at the end.
        self.block_starts: dict[int, int] = {}  # Where in the text each of its blocks begins.
        self._live = LiveValue(self.text, may_be_fenced=True)
        self._parsed_length = 0
        self._shown: Data | None = None

    def add(self, index: int, piece: str) -> Data | None:
        """Add a piece of text, and return the typed answer's value so far if the page is due an update."""
        self.block_starts.setdefault(index, len(self.text))
        self.text.append(piece)
        if not is_worth_resending(len(self.text), self._parsed_length):
            return None
        self._parsed_length = len(self.text)
        return self._so_far()

    def end(self) -> Data | None:
        """The typed answer's last value, unless already shown. Prose that only began as JSON does gives null."""
        with suppress(ValueError, LimitError):
            value = json_in(str(self.text))
            self.is_json = True
            return self._if_new(value)
        cut_off = self._so_far()
        self.is_json = self._shown is not None and not self._live.is_invalid
        return cut_off if self.is_json or self._shown is None else self._if_new(None)

    def _so_far(self) -> Data | None:
        value = self._live.catch_up()
        return self._if_new(value) if isinstance(value, (dict, list)) else None  # Prose may begin with a number.

    def _if_new(self, value: Any) -> Data | None:
        if self._shown and self._shown.value == value:
            return None
        self._shown = Data(NAME, value, id=self.key)
        return self._shown
