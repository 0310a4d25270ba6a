"""Reads a model's whole text: which of it is reasoning, which is prose, and where calls stand."""

import re
from functools import lru_cache
from typing import Protocol

from blockfold._transforms.markup import heads, templates
from blockfold._transforms.markup.brackets import BRACKETS, PlainBrackets
from blockfold._transforms.markup.calls import Calls, Rehearsal
from blockfold._transforms.markup.code_spans import CodeSpans
from blockfold._transforms.markup.effort import Effort
from blockfold._transforms.markup.heads import SlippedHead
from blockfold._transforms.markup.likeness import is_marker
from blockfold._transforms.markup.scanner import Reading, Scanner
from blockfold._transforms.markup.syntax import CODE_MARKERS, CallSink, Form, MarkupCall, Start, Syntax
from blockfold._transforms.markup.templates import marker_of

_REPEAT_LENGTH = 32  # Characters in which a text must agree with the server's reasoning, to count as its repeat.


class Sink(CallSink, Protocol):
    """Where all of it goes."""

    def write_prose(self, text: str) -> None: ...

    def switch_to(self, kind: str) -> None:
        """Markup has ended here, and prose of this type may follow."""

    def servers_reasoning(self) -> str:
        """What the server has given as reasoning already, without white space."""

    def hold_calls(self, is_holding: bool) -> None:
        """Calls that finish while this is on may yet turn out to be drafts, so nobody hears that they are whole."""

    def start_over(self) -> None:
        """Take back all that was written. The text comes again from its start."""

    def lacks_end_of_reasoning(self) -> None: ...


class _WrongStart(Exception):
    """The text has shown that it starts on the other side of the reasoning's end than was assumed."""


@lru_cache(maxsize=256)
def _plain_prose(marker_start: str) -> re.Pattern[str]:
    """A pattern for prose with whole code spans in it, and with nothing that a marker could start with."""
    return re.compile(rf"(?s)(?:(?:(?!{marker_start}).)*`(?:(?!{marker_start})[^\n])+`(?=[^`]))*")


class Parser:
    """Passes prose on up to the next marker, and then reads the reasoning or the call that this marker opens."""

    def __init__(self, scanner: Scanner, syntax: Syntax, sink: Sink) -> None:
        self._scanner, self._syntax, self._sink = scanner, syntax, sink
        self._code = CodeSpans(scanner)
        self._kind = "text"
        self._effort = Effort(scanner)
        self._brackets = PlainBrackets(scanner, syntax)
        self._quoted_until = 0  # The end of the last whole calls that were only quoted.
        self._markup_end = 0  # The offset after the last call or switch.
        self._stray_tail_end = 0  # The offset after the last tail of a call that was only prose.
        self._is_start_in_doubt = False
        self._has_left_the_start = False  # Markup has ended the stretch that the text starts with.

    def read(self, start: Start) -> Reading[None]:
        is_reasoning = start in (Start.REASONING, Start.LIKELY_REASONING)
        self._is_start_in_doubt = start in (Start.LIKELY_TEXT, Start.LIKELY_REASONING) and bool(self._syntax.end_tags)
        try:
            yield from self._read_all(is_reasoning)
        except _WrongStart:
            self._sink.start_over()
            self._settle_the_start()
            self._scanner.go_to(0)
            self._code, self._effort = CodeSpans(self._scanner), Effort(self._scanner)
            self._kind, self._quoted_until, self._markup_end = "text", 0, 0
            self._stray_tail_end = 0
            yield from self._read_all(not is_reasoning)

    def _read_all(self, starts_in_reasoning: bool) -> Reading[None]:
        scanner, syntax, write = self._scanner, self._syntax, self._sink.write_prose
        yield from scanner.skip_space()
        write(scanner.since(0))
        if starts_in_reasoning and (yield from self._is_reasoning_still_to_come()):
            self._switch_to("reasoning")
        elif starts_in_reasoning:
            self._settle_the_start()
        self._has_left_the_start = False
        self._sink.hold_calls(self._is_start_in_doubt and starts_in_reasoning)
        yield from self._read_leading_markup()
        if self._has_left_the_start and self._kind == "text" and not starts_in_reasoning:
            self._settle_the_start()  # Reasoning does not open with a call.
        elif not starts_in_reasoning:
            self._sink.hold_calls(self._is_start_in_doubt)
        while marker := (yield from scanner.until(syntax.within[self._kind, self._code.is_in_span], write)):
            if marker in CODE_MARKERS:
                if not self._skip_plain_spans():
                    yield from self._code.read(marker, write)
            elif (yield from self._read_markup(marker)) or (yield from self._read_slipped_call(marker)):
                yield from self._read_leading_markup()
            else:
                self._pass_as_prose(marker)
        if starts_in_reasoning and not scanner.is_cut:
            if self._is_start_in_doubt:
                raise _WrongStart
            if self._kind == "reasoning" and not self._has_left_the_start:
                self._sink.lacks_end_of_reasoning()

    def _pass_as_prose(self, marker: str) -> None:
        scanner = self._scanner
        start = scanner.offset
        if is_marker(marker) and start >= self._quoted_until and marker not in self._syntax.telling_tails:
            self._effort.note_dead_end()
        scanner.go_to(max(start + len(marker), self._quoted_until))
        if marker in BRACKETS:
            scanner.go_to(self._end_of_plain_brackets())
        self._sink.write_prose(scanner.since(start))

    def _end_of_plain_brackets(self) -> int:
        """The offset up to which the text at the cursor is prose, whatever brackets it holds."""
        end = self._brackets.next_stop(self._kind, self._code.is_in_span)
        if not self._forms_whose_arguments_start_with("{"):
            return end
        start = max(self._scanner.offset, self._effort.next_search)
        return self._brackets.next_head(start, end, floor=self._markup_end)

    def _skip_plain_spans(self) -> bool:
        """The hot path of text with much inline code. Returns whether it has passed any."""
        scanner = self._scanner
        if self._code.opening:
            return False
        found = _plain_prose(self._syntax.within[self._kind, False].start_pattern).match(scanner.text, scanner.at)
        if not (found and found[0]):
            return False
        scanner.at = found.end()
        self._sink.write_prose(found[0])
        return True

    def _settle_the_start(self) -> None:
        self._is_start_in_doubt = False
        self._sink.hold_calls(False)

    def _read_slipped_call(self, marker: str) -> Reading[bool]:
        """Read a call whose arguments start or end here, and whose broken head has been taken for prose."""
        scanner, syntax = self._scanner, self._syntax
        if marker in syntax.telling_tails:
            return self._read_headless_call(marker)
        forms = self._forms_whose_arguments_start_with(marker)
        if not forms:
            return False
        prose = scanner.before(scanner.offset, heads.LONGEST_HEAD, self._markup_end)
        head = self._longest_head(prose, forms, marker) or (yield from self._missing_head(prose, forms[0], marker))
        if head is None:
            return False
        calls = Calls(scanner, syntax, head.form, self._sink, self._effort)
        if not (yield from calls.read(head)):
            return False
        self._switch_to("text")
        self._markup_end = calls.end
        return True

    def _forms_whose_arguments_start_with(self, marker: str) -> list[Form]:
        """The forms that a call with a slipped head could have here."""
        forms = self._syntax.forms_by_arguments.get(marker, []) if self._kind == "text" else []
        if self._code.opening:  # DeepSeek V3's head ends in a fence of its own.
            return [form for form in forms if self._code.opening == "```" and "```" in form.head]
        return forms

    def _read_headless_call(self, tail: str) -> bool:
        """Make an invalid call of the JSON object before this tail, if there is one. It has been taken for prose."""
        scanner = self._scanner
        prose = scanner.since(max(self._markup_end, self._stray_tail_end))
        self._stray_tail_end = scanner.offset + len(tail)
        arguments = "" if self._code.opening else heads.headless_arguments(prose, self._syntax)
        if not arguments:
            return False
        self._effort.note_dead_end()
        self._sink.drop_prose_from(scanner.offset - len(arguments))
        self._sink.open_call(None, None)
        self._sink.reject_call(arguments.strip(), "its head is missing, so it names no tool")
        scanner.at += len(tail)
        self._switch_to("text")
        self._markup_end = scanner.offset
        return True

    def _longest_head(self, prose: str, forms: list[Form], marker: str) -> SlippedHead | None:
        likely = [form for form in forms if heads.may_end_in_a_head(prose, form, self._syntax)]
        if not likely or not self._effort.may_search():
            return None
        found = filter(None, (heads.slipped_head(prose, form, self._syntax, marker) for form in likely))
        return max(found, key=lambda head: (head.name in self._syntax.schemas, head.length), default=None)

    def _missing_head(self, prose: str, form: Form, marker: str) -> Reading[SlippedHead | None]:
        """A head with no name, if tagged arguments start here that are whole without one."""
        if not is_marker(marker) or marker == form.tail or not self._effort.may_search():
            return None
        start = self._scanner.offset
        trial = MarkupCall(form, self._syntax, Rehearsal(), needs_offer=False)
        is_a_call = yield from heads.lacks_a_head(self._scanner, prose, form, trial)
        self._effort.go_back(start)
        return SlippedHead(form, None, None, 0) if is_a_call else None

    def _is_reasoning_still_to_come(self) -> Reading[bool]:
        """A server that has parsed the reasoning has mostly taken it out of the text."""
        if not self._sink.servers_reasoning():
            return True
        beginning = "".join((yield from self._scanner.ahead(_REPEAT_LENGTH)).split())
        repeat = self._sink.servers_reasoning() + "".join(self._syntax.end_tags[:1])
        return repeat.startswith(beginning) or beginning.startswith(repeat)

    def _switch_to(self, kind: str) -> None:
        self._kind = kind
        self._has_left_the_start = True
        self._quoted_until = 0
        self._code.leave()
        self._sink.switch_to(kind)

    def _read_leading_markup(self) -> Reading[None]:
        """Before a block's prose has begun, more can be markup: reasoning can open, and a header needs no marker."""
        scanner = self._scanner
        while True:
            yield from scanner.skip_space()
            marker = yield from scanner.peek(self._syntax.at_start)
            if marker in self._syntax.reasoning_openings or marker in self._syntax.end_tags:
                self._effort.note_dead_end()
                if marker in self._syntax.end_tags:
                    self._check_the_start()
                self._settle_the_start()
                scanner.at += len(marker)
                self._switch_to("text" if marker in self._syntax.end_tags else "reasoning")
            elif not (yield from self._read_markup(marker)):
                return

    def _check_the_start(self) -> None:
        """An end tag has come. With no opening tag before it, it shows that the text so far was reasoning."""
        if self._is_start_in_doubt and self._kind == "text" and self._scanner.since(0).strip():
            raise _WrongStart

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
        for form in self._syntax.forms_by_start.get(marker, ()):
            calls = Calls(self._scanner, self._syntax, form, sink, self._effort)
            if (yield from calls.read()):
                self._markup_end = calls.end if sink is self._sink else self._markup_end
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
        self._effort.go_back(start)
        return are_real

    def _was_the_backtick_stray(self) -> Reading[bool]:
        """A span that has not closed by the end of its line was none."""
        if self._kind != "text" or not self._code.is_in_span:
            return False
        return not (yield from self._code.closes_later()) and not self._scanner.is_cut

    def _read_switch(self, marker: str) -> Reading[bool]:
        scanner, syntax = self._scanner, self._syntax
        switches = {template: kind for template, kind in syntax.switches.items() if marker_of(template) == marker}
        is_end_tag = marker in syntax.end_tags
        if is_end_tag and (self._kind == "reasoning" or self._is_start_in_doubt):
            switches[marker] = "text"
        if not switches or (self._code.opening and (yield from self._code.closes_later())):
            return False
        if is_end_tag:
            self._check_the_start()
            self._settle_the_start()
        for template, kind in switches.items():
            if (yield from templates.skip(scanner, template)):
                self._effort.note_dead_end()
                self._switch_to(kind)
                return True
        for template in switches if scanner.is_cut else ():  # Half a header is no prose either.
            if (yield from templates.skip(scanner, template, may_be_cut=True)):
                return True
        return False
