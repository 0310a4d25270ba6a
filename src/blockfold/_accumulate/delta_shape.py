"""How a dialect tells the fast path what a plain delta looks like. `_decode/fast_path.py` explains that path."""

from collections.abc import Callable
from functools import cached_property

from blockfold._accumulate.block import Block

Path = tuple[str | int, ...]  # The keys and positions that lead to a value in an event.
# Where each piece goes, on either path: to the end of a block, or to a function that decides what becomes of it.
# The function may return a block, to say that it will only append the following pieces to that.
Sink = Block | Callable[[str], Block | None]


class DeltaShape:
    """An event that only adds a piece to a block. One with another field that is read takes the general path."""

    def __init__(
        self,
        piece: Path,
        labels: frozenset[str] = frozenset(),
        noise: tuple[Path, ...] = (),
        copies: tuple[Path, ...] = (),
        *,
        number: Path | None = None,
        may_be_object: bool = False,
        general_event_count: int = 0,
    ) -> None:
        self.piece = piece
        self.labels = labels  # Fields that do nothing more when they come again with the same value, such as an index.
        self.noise = noise  # Fields that change in every event and that the dialect does not read.
        self.copies = copies  # Where the event repeats the piece.
        self.number = number  # The field among the noise that numbers the events.
        self.may_be_object = may_be_object  # Some servers send arguments as an object, which stands for its JSON text.
        # How many of a stream's first events take the general path, where that is cheap and many streams are short.
        self.general_event_count = general_event_count

    @cached_property
    def varying(self) -> list[tuple[Path, Path, str | int]]:
        """Each value that may differ between events: its path, its parent's path, and its key. The piece is first."""
        return [(path, path[:-1], path[-1]) for path in (self.piece, *self.copies, *self.noise)]

    @cached_property
    def levels(self) -> list[tuple[str | int, frozenset[str | int]]]:
        """Each step on the way to the piece, with the keys at that level that the shape accounts for."""
        levels = []
        for depth, step in enumerate(self.piece):
            varying_here = {key for _, parent, key in self.varying if parent == self.piece[:depth]}
            levels.append((step, frozenset({step, *self.labels, *varying_here})))
        return levels


def labels(names: str) -> frozenset[str]:
    """The `labels` of a `DeltaShape`, from field names with spaces between them."""
    return frozenset(names.split())
