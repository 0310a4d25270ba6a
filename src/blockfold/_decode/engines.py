"""Picks the engine for a caller's arguments."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from blockfold._chunks.names import DialectName
from blockfold._decode.engine import Engine
from blockfold._decode.plain_text import TextEngine

if TYPE_CHECKING:
    from blockfold._transforms.engine import TransformedEngine

SourceDialect = DialectName | Literal["text"]
AnyEngine: TypeAlias = "Engine | TransformedEngine"


class Transform(Protocol):
    """A `blockfold.transforms.Transform`, named here so that a stream with none need not load them."""

    def _stage(self) -> Any: ...


Transforms = Sequence[Transform]


def engine_for(
    dialect: str | None, choice: int, think_tags: tuple[str, str] | None, max_bytes: int | None, transforms: Transforms
) -> AnyEngine:
    is_text = isinstance(dialect, str) and dialect.strip().lower() == "text"
    engine = TextEngine(choice, think_tags, max_bytes) if is_text else Engine(dialect, choice, think_tags, max_bytes)
    if transforms == ():
        return engine
    if not isinstance(transforms, Iterable):
        raise TypeError(f"transforms= takes a list, not {type(transforms).__name__}")
    if not (listed := list(transforms)):
        return engine
    from blockfold._transforms.engine import TransformedEngine

    return TransformedEngine(engine, listed)
