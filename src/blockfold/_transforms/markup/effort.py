"""Bounds the work on one text, so that markup which leads nowhere cannot hold up the event loop."""

from blockfold._errors import LimitError
from blockfold._transforms.markup.scanner import Scanner

_REREADS = 8  # How many times over the text may be read, for markup that turns out to be quoted.
_FREE_REREADING = 1 << 16
_FREE_DEAD_ENDS = 128
_CHARACTERS_PER_DEAD_END = 256
_FREE_SEARCHES = 48
_CHARACTERS_PER_SEARCH = 2048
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

    @property
    def next_search(self) -> int:
        """The offset from which on the text may have another search."""
        return (self._searches + 1 - _FREE_SEARCHES) * _CHARACTERS_PER_SEARCH

    def may_search(self) -> bool:
        """Whether the text may have one more search for what a slip could mean. If so, that search is counted."""
        is_allowed = self._scanner.offset >= self.next_search
        self._searches += is_allowed
        return is_allowed
