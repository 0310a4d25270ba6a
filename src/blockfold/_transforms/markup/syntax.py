"""The terms in which `families.py` describes a model's markup."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from blockfold._transforms.markup.scanner import Markers, Reading, Scanner
from blockfold._transforms.markup.schemas import Schema
from blockfold._transforms.markup.templates import marker_of

if TYPE_CHECKING:
    from blockfold._transforms.markup.calls import Call

CODE_MARKERS = ("`", "~~~", "\n")


class Grammar(ABC):
    """How a call's arguments are written."""

    @abstractmethod
    def read(self, scanner: Scanner, call: "Call") -> Reading[None]:
        """Read up to the call's end: `call.begin()` once it is sure to be one, and then write its arguments as JSON."""

    def skip_malformed(self, scanner: Scanner, ends: list[str]) -> Reading[None]:
        """Move to where a malformed call ends: the next of these markers."""
        yield from scanner.until(Markers(*ends), lambda text: None)


class Form(NamedTuple):
    """One way to write calls: `opening`, then `head`, arguments and `tail` for each call, and then `closing`."""

    opening: str
    head: str
    grammar: Grammar
    tail: str = ""
    closing: str = ""
    name_pattern: str = "(.+)"  # Finds the tool's name in the head's `{name}`, or else in its `{id}`.
    is_marked: bool = True  # If not, it could be prose, and is a call only if it names an offered tool.
    marker: str | None = None  # What it starts with, where the templates do not say.

    @property
    def start(self) -> str:
        return self.marker or marker_of(self.opening or self.head)


class Family(NamedTuple):
    """A model's markup. `switches` are templates, each with the type of the prose that follows it."""

    forms: tuple[Form, ...]
    reasoning: tuple[str, str] | None = None
    switches: Mapping[str, str] = MappingProxyType({})


class Syntax:
    """A family with the offered tools, and the markers that are worth stopping at."""

    def __init__(self, family: Family, schemas: dict[str, Schema]) -> None:
        self.schemas = schemas
        self.reasoning = family.reasoning or ("", "")
        self.switches = family.switches
        # Models forget the opening, and servers strip it.
        unopened = [form for form in family.forms if form.opening and marker_of(form.head)]
        forms = [*family.forms, *(form._replace(opening="", is_marked=False) for form in unopened)]
        self.forms = [form for form in forms if form.is_marked or schemas]
        starts = [*(form.start for form in self.forms), *map(marker_of, self.switches)]
        # What starts like a word, as `to=` does, counts only before a block's prose has begun.
        self.at_start = Markers(*starts, *self.reasoning)
        anywhere = [start for start in starts if not start[:1].isalpha()]
        self.within = {
            "text": Markers(*anywhere, *CODE_MARKERS),
            "reasoning": Markers(*anywhere, *CODE_MARKERS, self.reasoning[1]),
        }
