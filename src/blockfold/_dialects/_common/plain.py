"""How a dialect tells the short lane what a plain delta looks like. `_reading/lane.py` explains the lane."""

from typing import NamedTuple

Path = tuple[str | int, ...]  # The keys and positions that lead to a value in an event.


class Plain(NamedTuple):
    piece: Path
    # Fields that change in every event and that the dialect does not read: at its top, and at the end of a path.
    noise: tuple[str, ...] = ()
    nested_noise: tuple[tuple[Path, str], ...] = ()
    copies: tuple[Path, ...] = ()  # Where the event repeats the piece.
    is_escaped: bool = False  # The piece goes inside a JSON string of the arguments.
    unless: str = ""  # A piece that holds this needs the general path.
