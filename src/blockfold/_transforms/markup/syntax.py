"""The terms in which `families.py` describes a model's markup, and in which a grammar reads a call."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple, Protocol

from blockfold._transforms.markup.likeness import markers_in
from blockfold._transforms.markup.scanner import Emit, Markers, Mismatch, Reading, Scanner, ignore, markers
from blockfold._transforms.markup.schemas import NO_SCHEMA, Schema
from blockfold._transforms.markup.templates import marker_of

WRONG_MARKUP = "the model wrote the call's markup wrongly"  # How the error of such a call starts.
_CODE_OPENINGS = ("`", "~~~")
CODE_MARKERS = (*_CODE_OPENINGS, "\n")


class Start(Enum):
    """Where an answer starts. A likely start is given up if the reasoning's end tag, or its lack, tells otherwise."""

    TEXT = auto()
    REASONING = auto()
    LIKELY_TEXT = auto()
    LIKELY_REASONING = auto()


class Grammar(ABC):
    """How a call's arguments are written."""

    @abstractmethod
    def read(self, scanner: Scanner, call: "MarkupCall") -> Reading[None]:
        """Read up to the call's end: `call.begin()` once it is sure to be one, and then write its arguments as JSON."""

    @abstractmethod
    def first_markers(self, form: "Form") -> tuple[str, ...]:
        """What can come straight after a call's head."""

    def all_markers(self) -> tuple[str, ...]:
        """The templates of the tags that arguments are written in."""
        return ()

    def beginning(self, form: "Form") -> str:
        """A pattern for the start of the arguments, by which a call is told from another family's."""
        return "|".join(map(re.escape, self.first_markers(form)))

    def respelled(self, written: str, call: "MarkupCall", is_last: bool) -> str | None:
        """Arguments with a slip as they should have been written, or None unless they have exactly one reading."""
        return None

    def skip_malformed(self, scanner: Scanner, call: "MarkupCall", ends: list[str]) -> Reading[None]:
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
    run_on: str = ""  # A pattern for the field after the name, which joins the name if the marker between is lost.
    may_echo: bool = False  # The model may write its calls once more after the closing, without the opening.

    @property
    def start(self) -> str:
        return self.marker or marker_of(self.opening or self.head)


class Family(NamedTuple):
    """A model's markup. `switches` are templates, each with the type of the prose that follows it."""

    forms: tuple[Form, ...]
    reasoning: tuple[str, str] | None = None
    switches: Mapping[str, str] = MappingProxyType({})
    other_reasoning: tuple[tuple[str, str], ...] = ()  # More spellings of the reasoning's tags.
    start: Start = Start.LIKELY_TEXT

    @property
    def reasoning_tags(self) -> tuple[tuple[str, str], ...]:
        return (self.reasoning, *self.other_reasoning) if self.reasoning else ()


class Syntax:
    """A family with the offered tools, and the markers that are worth stopping at."""

    def __init__(self, family: Family, schemas: dict[str, Schema]) -> None:
        self.family = family
        self.schemas = schemas
        self.reasoning_openings = [opening for opening, _ in family.reasoning_tags]
        self.end_tags = [end for _, end in family.reasoning_tags]
        self.switches = family.switches
        self.forms = [form for form in (*family.forms, *_unopened(family)) if form.is_marked or schemas]
        self.openings = markers_in(*(f"{form.opening} {marker_of(form.head)}" for form in family.forms))
        self.has_lists = any(form.opening.endswith(" [") for form in family.forms)
        self.forms_by_start: dict[str, list[Form]] = {}
        for form in self.forms:
            self.forms_by_start.setdefault(form.start, []).append(form)
        # A head in which the model has slipped is first read as prose. The start of its arguments gives it away.
        self.forms_by_arguments: dict[str, list[Form]] = {}
        for form in family.forms:
            if markers_in(form.head) and re.search(r"\{(?:name|id)\}", form.head):
                for marker in form.grammar.first_markers(form):
                    self.forms_by_arguments.setdefault(marker, []).append(form)
        # Where a head has only one marker, a slip can take all of it. Then the call's tail gives it away.
        json_forms = self.forms_by_arguments.get("{", [])
        tails = [form.tail for form in json_forms if len(markers_in(form.opening, form.head)) == 1]
        self.telling_tails = markers_in(*tails)
        starts = [*self.forms_by_start, *map(marker_of, self.switches)]
        # What starts like a word, as `to=` does, counts only before a block's prose has begun.
        self.at_start = Markers(*starts, *self.reasoning_openings, *self.end_tags)
        anywhere = [start for start in starts if not start[:1].isalpha()]
        in_prose = [*anywhere, *_CODE_OPENINGS, *self.end_tags]
        self.within = {  # By the type of the prose, and whether a code span is open, which a newline ends.
            (kind, is_in_span): markers(*in_prose, *more, "\n" if is_in_span else "")
            for kind, more in (("text", (*self.forms_by_arguments, *self.telling_tails)), ("reasoning", ()))
            for is_in_span in (False, True)
        }
        of_calls = " ".join(f"{form.head} {form.tail}" for form in family.forms)
        switching = [start for start in map(marker_of, self.switches) if start in anywhere and start not in of_calls]
        self.reasoning_ends = self.end_tags or switching


def _unopened(family: Family) -> list[Form]:
    """The family's forms without their openings, which models forget and servers strip."""
    forms = []
    for form in family.forms:
        if form.opening and marker_of(form.head):
            forms.append(form._replace(opening="", is_marked=False))
        elif form.opening and not form.head and not any(other.marker == "{" for other in family.forms):
            forms.append(form._replace(opening="", is_marked=False, marker="{"))
    return forms


class CallSink(Protocol):
    """Where the calls go."""

    def open_call(self, name: str | None, call_id: str | None) -> Emit:
        """Returns what takes its arguments."""

    def finish_call(self, name: str | None, call_id: str | None) -> None: ...

    def reject_call(self, written: str, slip: str) -> None: ...

    def replace_arguments(self, arguments: str) -> None: ...

    def drop_prose_from(self, offset: int) -> None:
        """The end of the last prose has turned out to be markup."""

    def lacks_schema(self, tool: str | None, key: str) -> None: ...


class MarkupCall:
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
        self.value_start: int | None = None  # The offset of the bare value or the string that is being read.
        self.slip = "its arguments do not follow the family's syntax"  # What is wrong, if it is malformed.
        self.on_begin: Callable[[], None] | None = None
        self._syntax = syntax

    def trial(self, name: str) -> "MarkupCall":
        """A call of this tool in the same form, whose arguments go nowhere until `write` is set."""
        trial = MarkupCall(self.form, self._syntax, self.sink, needs_offer=False)
        trial.name, trial.has_begun = name, True
        return trial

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
        if self.name and self.offered and self.name not in self.offered:
            # A doubled or lost marker has joined the name, which must not run as that of another tool.
            found = re.fullmatch(rf"(?:\w*:)*[.:]?(.+?)(?:{self.form.run_on})?", self.name)
            if found and found[1] in self.offered and (":" in self.form.head or self.form.run_on):
                self.name = found[1]

    def begin(self) -> None:
        if not self.may_begin:
            raise Mismatch
        if not self.has_begun:
            self.has_begun = True
            if self.on_begin:
                self.on_begin()
            self.write = self.sink.open_call(self.name, self.id)
