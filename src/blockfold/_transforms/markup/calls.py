"""Reads the calls at the cursor in one form, and decides of each whether it is whole, cut off or malformed."""

import re

from blockfold._transforms.markup import heads, templates
from blockfold._transforms.markup.effort import Effort
from blockfold._transforms.markup.heads import LONGEST_HEAD, SlippedHead
from blockfold._transforms.markup.likeness import markers_in, near, tokens_of
from blockfold._transforms.markup.mending import only_reading
from blockfold._transforms.markup.scanner import Emit, Ended, Mismatch, Reading, Scanner, ignore, markers
from blockfold._transforms.markup.syntax import CallSink, Form, MarkupCall, Syntax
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

    def reject_call(self, written: str, slip: str) -> None:
        pass

    def replace_arguments(self, arguments: str) -> None:
        pass

    def drop_prose_from(self, offset: int) -> None:
        pass

    def lacks_schema(self, tool: str | None, key: str) -> None:
        pass


class Calls:
    """Reads one run of calls."""

    def __init__(self, scanner: Scanner, syntax: Syntax, form: Form, sink: CallSink, effort: Effort) -> None:
        self._scanner, self._syntax, self._form, self._sink, self._effort = scanner, syntax, form, sink, effort
        self._start = scanner.offset
        self._count = 0
        self.end = scanner.offset  # Of the last call, with as much of its closing as was written rightly.

    def read(self, head: SlippedHead | None = None) -> Reading[bool]:
        """Returns whether there was a call. If not, the cursor is where it was. `head` has been passed already."""
        scanner, form = self._scanner, self._form
        if head is None and not (yield from templates.skip(scanner, form.opening)):
            return False
        while (yield from self._read_call(None if self._count else head)):
            self._count += 1
            if not (form.opening or form.closing):
                break
            yield from self._skip_separator()
        if not self._count:
            scanner.go_to(self._start)
            return False
        for part in templates.parts_of(form.closing):
            yield from templates.skip(scanner, part, may_be_cut=True)
        if form.may_echo:
            yield from self._skip_echo()
        self.end = scanner.offset
        yield from heads.skip_remains(scanner, form, self._syntax)
        return True

    def _skip_echo(self) -> Reading[None]:
        """LFM2 writes its list of calls a second time, with only the end marker."""
        scanner, end = self._scanner, self._scanner.offset
        written = scanner.since(self._start).removeprefix(self._form.start)
        calls = written.removesuffix(templates.parts_of(self._form.closing)[-1]).strip()
        while calls:
            yield from scanner.skip_space()
            if not (yield from scanner.take_repeat(calls)):
                break
            yield from templates.skip(scanner, templates.parts_of(self._form.closing)[-1], may_be_cut=True)
            end = scanner.offset
        scanner.go_to(end)

    def _skip_separator(self) -> Reading[None]:
        start = self._scanner.offset
        yield from self._scanner.skip_space()
        if not (yield from self._scanner.take(",", ";")):
            self._scanner.go_to(start)

    def _read_call(self, head: SlippedHead | None) -> Reading[bool]:
        scanner, form = self._scanner, self._form
        call = MarkupCall(form, self._syntax, self._sink, needs_offer=not (form.is_marked or self._count))
        start = scanner.offset
        if not self._count:
            call.on_begin = lambda: self._drop_remains(self._start - (head.length if head else 0))
        arguments_start = None
        try:
            if head:
                call.name, call.id = head.name, head.id
            else:
                yield from self._read_head(call)
            arguments_start = scanner.offset
            yield from form.grammar.read(scanner, call)
        except Ended:
            if not call.has_begun and (head or not self._was_a_call_under_way(call, start)):
                scanner.go_to(start)
                return False
            call.begin()
            scanner.at = len(scanner.text)
            if arguments_start is not None and self._has_run_past_its_end(call):
                call.sound_until, call.slip = call.value_start, "a value has no end marker"
                yield from self._mend_or_reject(call, arguments_start)
            # Otherwise it never finishes, which makes it invalid.
        except Mismatch:
            if not call.has_begun and (head or not (yield from self._is_meant_as_a_call(call, arguments_start))):
                scanner.go_to(start)
                return False
            call.begin()
            yield from self._mend_or_reject(call, arguments_start or start)
        else:
            if head and call.name not in call.offered:
                self._sink.reject_call(scanner.since(start), "its head is broken, and names no offered tool")
            else:
                self._sink.finish_call(call.name, call.id)
        return True

    def _read_head(self, call: MarkupCall) -> Reading[None]:
        scanner, head = self._scanner, self._form.head
        start = scanner.offset
        fields: dict[str, str] = {}
        try:
            yield from templates.read(scanner, head, fields)
        finally:
            call.take_id_and_model(fields)
        if markers_in(head):  # The model may have doubled the head, or its last marker.
            yield from scanner.take(scanner.since(start).strip(), *markers_in(tokens_of(head)[-1]))

    def _drop_remains(self, start: int) -> None:
        """Take what belongs to the first call out of the prose before it."""
        start -= heads.length_of_remains(self._scanner.before(start, LONGEST_HEAD // 2), self._syntax)
        self._sink.drop_prose_from(start)

    def _has_run_past_its_end(self, call: MarkupCall) -> bool:
        """Whether the model has stopped by itself, and the value that is still open holds the call's end."""
        if call.value_start is None or self._scanner.is_cut or isinstance(self._sink, Rehearsal):
            return False
        value = self._scanner.since(call.value_start)
        ends = [self._form.tail, *markers_in(self._form.closing)[:1]]
        return any(end and end in value for end in ends) or self._without_tail(value) is not None

    def _is_meant_as_a_call(self, call: MarkupCall, arguments_start: int | None) -> Reading[bool]:
        """No arguments follow as they should. Prose may name one marker, but hardly two, or a tool and a bracket."""
        scanner, form = self._scanner, self._form
        if arguments_start is None or not (form.head and call.may_begin):
            return False
        if sum("<" in part or "[" in part for part in templates.parts_of(f"{form.opening} {form.head}")) > 1:
            return True
        scanner.go_to(arguments_start)
        yield from scanner.skip_space()
        if not (marker_of(form.head) and call.name):
            return False
        following = yield from scanner.ahead(1)
        if call.name in call.offered and following in _BRACKETS:
            # Mistral's shortest head is also the start of its others, whose slips `heads` can read.
            return not (following == "[" and form.start.startswith("["))
        tags = markers_in(*form.grammar.all_markers())
        if call.name.startswith(tuple(call.offered)):
            ahead = yield from scanner.ahead(LONGEST_HEAD // 4)
            return any(tag in ahead for tag in tags)
        return bool((yield from scanner.peek(markers(*tags))))

    def _was_a_call_under_way(self, call: MarkupCall, start: int) -> bool:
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
        return scanner.is_cut or (form.is_marked and call.name in call.offered) or not _PROSE.fullmatch(after_marker)

    def _mend_or_reject(self, call: MarkupCall, arguments_start: int) -> Reading[None]:
        """Find the end of a malformed call, and finish it if it has closed and has only one reading."""
        scanner, form = self._scanner, self._form
        self._effort.note_dead_end()
        if call.sound_until is not None:
            self._effort.go_back(call.sound_until)
        templates_after = [form.tail, form.head, form.opening, *form.closing.split(), *self._syntax.switches]
        ends = [marker for marker in map(marker_of, templates_after) if len(marker) > 3]  # Not a mere bracket.
        yield from form.grammar.skip_malformed(scanner, call, ends)
        written, end = scanner.since(arguments_start), scanner.offset
        for part in templates.parts_of(form.tail):
            yield from templates.skip(scanner, part)
        has_tail = scanner.offset > end
        reading = None
        if call.offered and not isinstance(self._sink, Rehearsal) and self._effort.may_search():
            reading = yield from self._reading_if_closed(call, written, has_tail)
        if reading:
            self._sink.replace_arguments(reading[1])
            self._sink.finish_call(reading[0], call.id)
        else:
            self._sink.reject_call(written.strip(), call.slip)

    def _reading_if_closed(self, call: MarkupCall, written: str, has_tail: bool) -> Reading[tuple[str, str] | None]:
        scanner, form = self._scanner, self._form
        end = scanner.offset
        yield from scanner.skip_space()
        closing, head = marker_of(form.closing), marker_of(form.head)
        following = yield from scanner.peek(markers(closing, head))
        is_last = bool(following) or not ((yield from scanner.ahead(1)) or scanner.is_cut)
        scanner.go_to(end)
        if not has_tail:
            if (before_tail := self._without_tail(written)) is not None:
                written = before_tail
            elif not (closing and following == closing):
                return None
        return only_reading(call, written, is_last)

    def _without_tail(self, written: str) -> str | None:
        """The text before the misspelt tail that it ends in, or None if it ends in none."""
        tail = "".join(near(token, keeps_ends=True) for token in tokens_of(self._form.tail))
        found = re.compile(rf"{tail}\s*\Z").search(written, max(len(written) - LONGEST_HEAD, 0)) if tail else None
        return written[: found.start()] if found else None
