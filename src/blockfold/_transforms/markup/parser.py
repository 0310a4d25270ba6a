"""Reads a model's whole text: which of it is reasoning, which is prose, and where calls stand."""

from typing import Protocol

from blockfold._errors import LimitError
from blockfold._transforms.markup import templates
from blockfold._transforms.markup.calls import Calls, Rehearsal
from blockfold._transforms.markup.code_spans import CodeSpans
from blockfold._transforms.markup.scanner import Reading, Scanner
from blockfold._transforms.markup.syntax import CODE_MARKERS, CallSink, Syntax
from blockfold._transforms.markup.templates import marker_of

_REREADS = 8  # How many times over the text may be read, for markup that turns out to be quoted.
_FREE_REREADING = 1 << 16
_REPEAT_LENGTH = 32  # Characters in which a text must agree with the server's reasoning, to count as its repeat.


class Sink(CallSink, Protocol):
    """Where all of it goes."""

    def write_prose(self, text: str) -> None: ...

    def switch_to(self, kind: str) -> None:
        """Markup has ended here, and prose of this type may follow."""

    def servers_reasoning(self) -> str:
        """What the server has given as reasoning already, without white space."""


class Parser:
    """Passes prose on up to the next marker, and then reads the reasoning or the call that this marker opens."""

    def __init__(self, scanner: Scanner, syntax: Syntax, sink: Sink) -> None:
        self._scanner, self._syntax, self._sink = scanner, syntax, sink
        self._code = CodeSpans(scanner)
        self._kind = "text"
        self._reread = 0
        self._quoted_until = 0  # The end of the last whole calls that were only quoted.

    def read(self, starts_in_reasoning: bool) -> Reading[None]:
        scanner, syntax, write = self._scanner, self._syntax, self._sink.write_prose
        yield from scanner.skip_space()
        write(scanner.since(0))
        if starts_in_reasoning and (yield from self._is_reasoning_still_to_come()):
            self._switch_to("reasoning")
        yield from self._read_leading_markup()
        while marker := (yield from scanner.until(syntax.within[self._kind, self._code.is_in_span], write)):
            if marker in CODE_MARKERS:
                yield from self._code.read(marker, write)
            elif (yield from self._read_markup(marker)):
                yield from self._read_leading_markup()
            else:
                start = scanner.offset
                scanner.go_to(max(start + len(marker), self._quoted_until))
                write(scanner.since(start))

    def _is_reasoning_still_to_come(self) -> Reading[bool]:
        """A server that has parsed the reasoning has mostly taken it out of the text."""
        if not self._sink.servers_reasoning():
            return True
        beginning = "".join((yield from self._scanner.ahead(_REPEAT_LENGTH)).split())
        repeat = self._sink.servers_reasoning() + self._syntax.reasoning[1]
        return repeat.startswith(beginning) or beginning.startswith(repeat)

    def _switch_to(self, kind: str) -> None:
        self._kind = kind
        self._quoted_until = 0
        self._code.leave()
        self._sink.switch_to(kind)

    def _read_leading_markup(self) -> Reading[None]:
        """Before a block's prose has begun, more can be markup: reasoning can open, and a header needs no marker."""
        scanner = self._scanner
        while True:
            yield from scanner.skip_space()
            marker = yield from scanner.peek(self._syntax.at_start)
            if marker and marker in self._syntax.reasoning:
                scanner.at += len(marker)
                self._switch_to("reasoning" if marker == self._syntax.reasoning[0] else "text")
            elif not (yield from self._read_markup(marker)):
                return

    def _read_markup(self, marker: str) -> Reading[bool]:
        """Returns whether this was markup. If not, the cursor is still at the marker."""
        if self._scanner.offset < self._quoted_until:
            return False
        may_be_quoted = self._kind == "reasoning" or self._code.opening
        if may_be_quoted and not (yield from self._are_calls_real(marker)):
            return self._scanner.offset >= self._quoted_until and (yield from self._read_switch(marker))
        if (yield from self._read_calls(marker, self._sink)):
            self._switch_to("text")
            yield from self._skip_cut_marker()
            return True
        return (yield from self._read_switch(marker))

    def _read_calls(self, marker: str, sink: CallSink) -> Reading[bool]:
        for form in self._syntax.forms:
            if form.start == marker and (yield from Calls(self._scanner, self._syntax, form, sink).read()):
                return True
        return False

    def _skip_cut_marker(self) -> Reading[None]:
        """Straight after a call, the beginning of a marker is no prose."""
        scanner, wanted = self._scanner, self._syntax.at_start
        yield from scanner.skip_space()
        if not (yield from scanner.peek(wanted)) and scanner.is_cut and scanner.ends_within(*wanted.longest_first):
            scanner.at = len(scanner.text)

    def _are_calls_real(self, marker: str) -> Reading[bool]:
        """Calls in reasoning or in code are drafts and examples, unless the model stops with them."""
        scanner, rehearsal = self._scanner, Rehearsal()
        start = scanner.offset
        if not (yield from self._read_calls(marker, rehearsal)):
            return False
        while True:
            end = scanner.offset
            yield from scanner.skip_space()
            if not (yield from self._read_calls((yield from scanner.peek(self._syntax.at_start)), rehearsal)):
                break
        is_last = not (yield from scanner.ahead(1)) and not scanner.is_cut
        # An unfinished draft runs on through the end of the reasoning, and may take the real call's end for its own.
        written = scanner.since(start)
        closings = [self._code.opening] if self._code.opening else self._syntax.reasoning_ends
        closed_at = min((at for at in map(written.find, closings) if at >= 0), default=None)
        has_overrun = closed_at is not None and (rehearsal.unfinished or marker in written[closed_at:])
        are_real = is_last and not has_overrun
        if marker and not is_last and closed_at is None and not rehearsal.unfinished:
            scanner.go_to(end)
            are_real = yield from self._was_the_backtick_stray()
            self._quoted_until = 0 if are_real else end
        self._go_back(start)
        return are_real

    def _was_the_backtick_stray(self) -> Reading[bool]:
        """A span that has not closed by the end of its line was none."""
        if self._kind != "text" or not self._code.is_in_span:
            return False
        return not (yield from self._code.closes_later()) and not self._scanner.is_cut

    def _go_back(self, offset: int) -> None:
        self._reread += self._scanner.offset - offset
        if self._reread > _REREADS * self._scanner.offset + _FREE_REREADING:
            raise LimitError("the text has too much markup that is unclosed or only quoted")
        self._scanner.go_to(offset)

    def _read_switch(self, marker: str) -> Reading[bool]:
        scanner, syntax = self._scanner, self._syntax
        switches = {template: kind for template, kind in syntax.switches.items() if marker_of(template) == marker}
        if marker and marker == syntax.reasoning[1]:
            switches[marker] = "text"
        if not switches or (self._code.opening and (yield from self._code.closes_later())):
            return False
        for template, kind in switches.items():
            if (yield from templates.skip(scanner, template)):
                self._switch_to(kind)
                return True
        for template in switches if scanner.is_cut else ():  # Half a header is no prose either.
            if (yield from templates.skip(scanner, template, may_be_cut=True)):
                return True
        return False
