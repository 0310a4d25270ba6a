"""Reads the calls at the cursor in one form, and decides of each whether it is whole, cut off or malformed."""

import re

from blockfold._transforms.markup import templates
from blockfold._transforms.markup.scanner import Emit, Ended, Mismatch, Reading, Scanner, ignore
from blockfold._transforms.markup.syntax import Call, CallSink, Form, Syntax
from blockfold._transforms.markup.templates import marker_of

_PROSE = re.compile(r"[\s\w.:]*")
_BRACKETS = frozenset("{[(<")


class Rehearsal:
    """A sink that only counts, for calls that may turn out to be quoted."""

    def __init__(self) -> None:
        self.unfinished = 0

    def open_call(self, name: str | None, call_id: str | None) -> Emit:
        self.unfinished += 1
        return ignore

    def finish_call(self, name: str | None, call_id: str | None) -> None:
        self.unfinished -= 1

    def reject_call(self, written: str) -> None:
        pass

    def lacks_schema(self, tool: str | None, key: str) -> None:
        pass


class Calls:
    """Reads one run of calls."""

    def __init__(self, scanner: Scanner, syntax: Syntax, form: Form, sink: CallSink) -> None:
        self._scanner, self._syntax, self._form, self._sink = scanner, syntax, form, sink
        self._start = scanner.offset
        self._count = 0

    def read(self) -> Reading[bool]:
        """Returns whether there was a call. If not, the cursor is where it was."""
        scanner, form = self._scanner, self._form
        if not (yield from templates.skip(scanner, form.opening)):
            return False
        while (yield from self._read_call()):
            self._count += 1
            if not (form.opening or form.closing):
                break
            yield from self._skip_separator()
        if not self._count:
            scanner.go_to(self._start)
            return False
        for part in templates.parts_of(form.closing):
            yield from templates.skip(scanner, part, may_be_cut=True)
        return True

    def _skip_separator(self) -> Reading[None]:
        start = self._scanner.offset
        yield from self._scanner.skip_space()
        if not (yield from self._scanner.take(",", ";")):
            self._scanner.go_to(start)

    def _read_call(self) -> Reading[bool]:
        scanner, form = self._scanner, self._form
        call = Call(form, self._syntax, self._sink, needs_offer=not (form.is_marked or self._count))
        start = scanner.offset
        fields: dict[str, str] = {}
        arguments_start = None
        try:
            try:
                yield from templates.read(scanner, form.head, fields)
            finally:
                call.take_id_and_model(fields)
            arguments_start = scanner.offset
            yield from form.grammar.read(scanner, call)
        except Ended:
            if not call.has_begun and not self._was_a_call_under_way(call, start):
                scanner.go_to(start)
                return False
            call.begin()  # It never finishes, which makes it invalid.
            scanner.at = len(scanner.text)
        except Mismatch:
            if not call.has_begun and not (yield from self._is_meant_as_a_call(call, arguments_start)):
                scanner.go_to(start)
                return False
            call.begin()
            yield from self._reject(call, arguments_start or start)
        else:
            self._sink.finish_call(call.name, call.id)
        return True

    def _is_meant_as_a_call(self, call: Call, arguments_start: int | None) -> Reading[bool]:
        """No arguments follow as they should. Prose may name one marker, but hardly two, or a tool and a bracket."""
        scanner, form = self._scanner, self._form
        if arguments_start is None or not (form.head and call.may_begin):
            return False
        if sum("<" in part or "[" in part for part in templates.parts_of(f"{form.opening} {form.head}")) > 1:
            return True
        scanner.go_to(arguments_start)
        yield from scanner.skip_space()
        return bool(marker_of(form.head)) and call.name in call.offered and (yield from scanner.ahead(1)) in _BRACKETS

    def _was_a_call_under_way(self, call: Call, start: int) -> bool:
        """The text has ended before the arguments. A marker with only words after it may be prose that names it."""
        scanner, form = self._scanner, self._form
        scanner.at = len(scanner.text)
        written = scanner.since(start).strip()
        if not call.may_begin or not form.start:
            return False
        if self._count:
            return not marker_of(form.closing).startswith(written)
        if any(marker_of(switch) == form.start for switch in self._syntax.switches):
            return call.name is not None
        after_marker = scanner.since(self._start).strip().removeprefix(form.start)
        return scanner.is_cut or not _PROSE.fullmatch(after_marker)

    def _reject(self, call: Call, arguments_start: int) -> Reading[None]:
        scanner, form = self._scanner, self._form
        if call.sound_until is not None:
            scanner.go_to(call.sound_until)
        templates_after = [form.tail, form.head, form.opening, *form.closing.split(), *self._syntax.switches]
        ends = [marker for marker in map(marker_of, templates_after) if len(marker) > 3]  # Not a mere bracket.
        yield from form.grammar.skip_malformed(scanner, call, ends)
        self._sink.reject_call(scanner.since(arguments_start).strip())
        for part in templates.parts_of(form.tail):
            yield from templates.skip(scanner, part)
