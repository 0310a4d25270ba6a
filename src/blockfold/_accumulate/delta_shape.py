"""How a dialect tells the fast path what a plain delta looks like. `_decode/fast_path.py` explains that path."""

from collections.abc import Callable
from typing import NamedTuple

from blockfold._accumulate.block import Block

Path = tuple[str | int, ...]  # The keys and positions that lead to a value in an event.
# Where each piece goes, on either path: to the end of a block, or to a function that decides what becomes of it.
Sink = Block | Callable[[str], None]


class DeltaShape(NamedTuple):
    """An event that only adds a piece to a block. One with another field that is read takes the general path."""

    piece: Path
    # Fields beside that path which do nothing more when they come again with the same value, such as an index.
    labels: frozenset[str] = frozenset()
    noise: tuple[Path, ...] = ()  # Fields that change in every event and that the dialect does not read.
    copies: tuple[Path, ...] = ()  # Where the event repeats the piece.
    number: Path | None = None  # The one among them that numbers the events.
    may_be_object: bool = False  # Some servers send arguments as an object, which stands for its JSON text.


def labels(names: str) -> frozenset[str]:
    return frozenset(names.split())
