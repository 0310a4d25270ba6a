"""Picks the engine for a caller's arguments."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol

from blockfold._chunks.chunk import Chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.names import DialectName, LiveDialectName
from blockfold._decode.engine import Engine
from blockfold._decode.fast_path import FastPath
from blockfold._decode.plain_text import TextEngine
from blockfold._errors import BlockfoldError
from blockfold._messages.accumulator import LiveValues
from blockfold._messages.message import Message

SourceDialect = DialectName | LiveDialectName | Literal["text"]


class AnyEngine(Protocol):
    """An `Engine`, which documents these members, or one with transforms after it."""

    is_over: bool
    error: BlockfoldError | None
    fast_path: FastPath | None
    fold: Fold

    @property
    def live(self) -> LiveValues: ...
    @property
    def message(self) -> Message: ...
    @property
    def has_ended(self) -> bool: ...
    @property
    def has_finish_reason(self) -> bool: ...
    def enter_step(self, step: int) -> None: ...
    def expect_frames(self, dialect: str | None) -> None: ...
    def warn(self, warning: str) -> None: ...
    def tell_request(self, model: str | None, is_typed: bool, warnings: list[str]) -> None: ...
    def sdk_has_failed(self) -> bool: ...
    def feed(self, data: Any) -> list[Chunk]: ...
    def read_whole(self, data: Any) -> list[Chunk]: ...
    def end(self, broken: BlockfoldError | None = None) -> list[Chunk]: ...
    def fail(self, error: BlockfoldError) -> list[Chunk]: ...
    def stop(self) -> list[Chunk]: ...


class Transform(Protocol):
    """A `blockfold.transforms.Transform`. It brings the code that applies it, so the core imports none."""

    def _engine_around(self, engine: Engine, transforms: list[Any]) -> AnyEngine: ...


Transforms = Sequence[Transform]


def engine_for(
    dialect: str | None, choice: int, think_tags: tuple[str, str] | None, max_bytes: int | None, transforms: Transforms
) -> AnyEngine:
    """The engine for the arguments of `Decoder`, which `normalize` and the streams take too."""
    is_text = isinstance(dialect, str) and dialect.strip().lower() == "text"
    engine = TextEngine(choice, think_tags, max_bytes) if is_text else Engine(dialect, choice, think_tags, max_bytes)
    if transforms == ():
        return engine
    if not isinstance(transforms, Iterable):
        raise TypeError(f"transforms= takes a list, not {type(transforms).__name__}")
    listed = list(transforms)
    for transform in listed:
        if isinstance(transform, type) or not hasattr(transform, "_engine_around"):
            raise TypeError(f"transforms= takes instances of Transform, not {transform!r:.80}")
    return listed[0]._engine_around(engine, listed) if listed else engine  # noqa: SLF001 - it is no promise to users.
