"""Which run the current code is part of: as its generator, or as one of its tools.

A run must not wait for its own end from inside, it closes the `Tools` that its generator has made and never yielded,
and its rule on approvals holds for all the runs inside it.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from blockfold.blocks import ToolCall

NeedsApproval = Callable[[ToolCall], bool]


class EnclosingRun(Protocol):
    """What the code inside a run needs of it."""

    unyielded: set[Any]
    needs_approval: NeedsApproval | None
    awaited_calls: set[str | None]
    askers: list["EnclosingRun"]

    def wants_approval_for(self, call: ToolCall) -> bool:
        """Whether the call needs an approval, for which only the outermost run can ask."""


class Enclosure(NamedTuple):
    """A run, and the runs around it."""

    run: EnclosingRun
    is_tool: bool
    outer: "Enclosure | None"


ENCLOSURE: ContextVar[Enclosure | None] = ContextVar("blockfold_enclosure", default=None)


def is_inside(run: EnclosingRun) -> bool:
    enclosure = ENCLOSURE.get()
    while enclosure and enclosure.run is not run:
        enclosure = enclosure.outer
    return enclosure is not None


def parent_run() -> EnclosingRun | None:
    """The run of which the current code is a tool, at any depth."""
    enclosure = ENCLOSURE.get()
    while enclosure and not enclosure.is_tool:
        enclosure = enclosure.outer
    return enclosure.run if enclosure else None
