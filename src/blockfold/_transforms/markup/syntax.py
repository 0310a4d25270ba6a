"""The terms in which `families.py` describes a model's markup, and in which a grammar reads a call."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

from blockfold._transforms.markup.scanner import Emit, Markers, Mismatch, Reading, Scanner, ignore, markers
from blockfold._transforms.markup.schemas import NO_SCHEMA, Schema
from blockfold._transforms.markup.templates import marker_of

_CODE_OPENINGS = ("`", "~~~")
CODE_MARKERS = (*_CODE_OPENINGS, "\n")


class Grammar(ABC):
    """How a call's arguments are written."""

    @abstractmethod
    def read(self, scanner: Scanner, call: "Call") -> Reading[None]:
        """Read up to the call's end: `call.begin()` once it is sure to be one, and then write its arguments as JSON."""

    def skip_malformed(self, scanner: Scanner, call: "Call", ends: list[str]) -> Reading[None]:
        """Move to where a malformed call ends: the next of these markers."""
        yield from scanner.until(markers(*ends), ignore)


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
        in_text = [*anywhere, *_CODE_OPENINGS]
        self.within = {  # By the type of the prose, and whether a code span is open, which a newline ends.
            (kind, is_in_span): Markers(*in_text, end, "\n" if is_in_span else "")
            for kind, end in (("text", ""), ("reasoning", self.reasoning[1]))
            for is_in_span in (False, True)
        }
        of_calls = " ".join(f"{form.head} {form.tail}" for form in family.forms)
        switching = [start for start in map(marker_of, self.switches) if start in anywhere and start not in of_calls]
        self.reasoning_ends = [self.reasoning[1]] if family.reasoning else switching


class CallSink(Protocol):
    """Where the calls go."""

    def open_call(self, name: str | None, call_id: str | None) -> Emit:
        """Returns what takes its arguments."""

    def finish_call(self, name: str | None, call_id: str | None) -> None: ...

    def reject_call(self, written: str) -> None: ...

    def lacks_schema(self, tool: str | None, key: str) -> None: ...


class Call:
    """One call while a grammar reads it."""

    def __init__(self, form: Form, syntax: Syntax, sink: CallSink, needs_offer: bool) -> None:
        self.form = form
        self.sink = sink
        self.needs_offer = needs_offer
        self.name: str | None = None
        self.id: str | None = None
        self.has_begun = False
        self.write: Emit = ignore
        self.sound_until: int | None = None  # If it is malformed, its end may be anywhere from this offset on.
        self.offered = syntax.schemas

    @property
    def schema(self) -> Schema:
        return self.offered.get(self.name or "", NO_SCHEMA)

    @property
    def may_begin(self) -> bool:
        return not self.needs_offer or self.name in self.offered

    def take_id_and_model(self, fields: dict[str, str]) -> None:
        self.id = fields.get("id")
        if found := re.fullmatch(self.form.name_pattern, fields.get("name") or self.id or ""):
            self.name = found[1]

    def begin(self) -> None:
        if not self.may_begin:
            raise Mismatch
        if not self.has_begun:
            self.has_begun = True
            self.write = self.sink.open_call(self.name, self.id)
