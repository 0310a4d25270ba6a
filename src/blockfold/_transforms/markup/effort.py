"""Bounds the work on one text, so that markup which leads nowhere cannot hold up the event loop."""

from blockfold._errors import LimitError
from blockfold._transforms.markup.scanner import Scanner

_REREADS = 8  # How many times over the text may be read, for markup that turns out to be quoted.
_FREE_REREADING = 1 << 16
_FREE_DEAD_ENDS = 128
_CHARACTERS_PER_DEAD_END = 256
_MOST_SEARCHES = 48
_TOO_MUCH = "the text has too much markup that is unclosed or only quoted"


class Effort:
    """Counts by offsets in the text, so a limit is met at the same place however the text was split."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._reread = 0
        self._dead_ends = 0
        self._searches = 0

    def go_back(self, offset: int) -> None:
        """Move the cursor back, to read a stretch again."""
        self._reread += self._scanner.offset - offset
        if self._reread > _REREADS * self._scanner.offset + _FREE_REREADING:
            raise LimitError(_TOO_MUCH)
        self._scanner.go_to(offset)

    def note_dead_end(self) -> None:
        """Count a marker that gave no whole call. A model that is caught in a loop writes thousands."""
        self._dead_ends += 1
        if self._dead_ends > _FREE_DEAD_ENDS + self._scanner.offset // _CHARACTERS_PER_DEAD_END:
            raise LimitError(_TOO_MUCH)

    def may_search(self) -> bool:
        """Count one search for what a slip could mean, and return whether the text may still have one."""
        self._searches += 1
        return self._searches <= _MOST_SEARCHES + self._scanner.offset // (8 * _CHARACTERS_PER_DEAD_END)
