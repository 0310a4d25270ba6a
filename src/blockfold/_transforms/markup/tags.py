"""Arguments written as tags round bare values."""

import re
from dataclasses import dataclass

from blockfold._json import exact_json
from blockfold._transforms.markup import templates
from blockfold._transforms.markup.literals import MAX_DEPTH, read_bare
from blockfold._transforms.markup.scanner import Emit, Ended, Mismatch, Reading, Scanner, markers
from blockfold._transforms.markup.schemas import ANY_TYPE, Schema
from blockfold._transforms.markup.syntax import Form, Grammar, MarkupCall
from blockfold._transforms.markup.tag_slips import TagSlips
from blockfold._transforms.markup.templates import marker_of

_CDATA = ("<![CDATA[", "]]>")
_ITEM = "item"  # The key of each item in a list of nested tags.


@dataclass(frozen=True)
class Tags(Grammar):
    """`opening` and `closing` are the templates round each value. The form's tail ends the call."""

    opening: str
    closing: str
    is_padded: bool = False  # One newline on each side of a value is framing.
    string_type: str = ""  # What the opening's `{type}` says of a string.
    has_cdata: bool = False
    is_nested: bool = False  # Objects and lists are tags too.
    typed_opening: str = ""  # Another template for the opening, which starts alike and has a `{type}`.

    def read(self, scanner: Scanner, call: MarkupCall) -> Reading[None]:
        marker = yield from scanner.expect(marker_of(self.opening), call.form.tail)
        scanner.at -= len(marker)
        call.begin()
        yield from self._read_members(scanner, call, call.schema, call.form.tail, depth=0)

    def first_markers(self, form: Form) -> tuple[str, ...]:
        return marker_of(self.opening), form.tail

    def all_markers(self) -> tuple[str, ...]:
        return self.opening, self.closing

    def respelled(self, written: str, call: MarkupCall, is_last: bool) -> str | None:
        return TagSlips(self.opening, self.closing, call.form, call.schema).respelled(written, is_last, self.is_padded)

    def _read_members(
        self, scanner: Scanner, call: MarkupCall, schema: Schema, end: str, depth: int, is_list: bool = False
    ) -> Reading[None]:
        call.write("[" if is_list else "{")
        separator = ""
        given: list[str] = []
        doubtful: list[tuple[str, int, str]] = []  # The values that hold tags, each with its key and its offset.
        while (marker := (yield from scanner.expect(marker_of(self.opening), end))) != end:
            scanner.at -= len(marker)
            call.sound_until = scanner.offset
            fields: dict[str, str] = {}
            if not (self.typed_opening and (yield from self._read_typed_opening(scanner, fields))):
                yield from templates.read(scanner, self.opening, fields)
            key = fields["key"]
            if depth > MAX_DEPTH or (self.is_nested and key.startswith("/")):
                raise Mismatch
            if key.strip("'=") != key and key not in schema.keys:
                raise Mismatch
            given.append(key)
            call.sound_until = None
            call.write(separator if is_list else f"{separator}{exact_json.dumps(key)}:")
            separator = ","
            yield from self._read_value(
                scanner, call, fields, schema.of_items() if is_list else schema.of_key(key), end, depth
            )
            start, call.value_start = call.value_start, None
            if start is not None and "<" in (value := self._text_of(scanner.since(start), key)):
                doubtful.append((key, start, value))
        for key, start, value in doubtful:
            if TagSlips(self.opening, self.closing, call.form, schema).has_run_on(key, value, given):
                call.sound_until, call.slip = start, f"the tags do not show where the value of {key!r} ends"
                raise Mismatch
        call.write("]" if is_list else "}")

    def _read_typed_opening(self, scanner: Scanner, fields: dict[str, str]) -> Reading[bool]:
        start = scanner.offset
        if not (yield from templates.skip(scanner, self.typed_opening)):
            return False
        scanner.go_to(start)
        yield from templates.read(scanner, self.typed_opening, fields)
        return True

    def _text_of(self, written: str, key: str) -> str:
        """A value without its end tag, or "" for CDATA, inside which no tag can have been meant."""
        if self.has_cdata and written.startswith(_CDATA[0]) and written.count(_CDATA[1]) == 1:
            return ""
        return written.rpartition(self.closing.replace("{key}", key))[0]

    def _read_value(
        self, scanner: Scanner, call: MarkupCall, fields: dict[str, str], schema: Schema, end: str, depth: int
    ) -> Reading[None]:
        key = fields["key"]
        closing = self.closing.replace("{key}", key)
        if self.is_nested:
            opening, first_item = marker_of(self.opening), self.opening.replace("{key}", _ITEM)
            inner = yield from scanner.peek(markers(opening, first_item, closing))
            if inner and inner != closing:
                is_list = inner == first_item and ("array" in schema.types or "object" not in schema.types)
                yield from self._read_members(scanner, call, schema, closing, depth + 1, is_list)
                return
        types: Schema | frozenset[str] = schema
        if "type" in fields and self.typed_opening:
            types = frozenset(re.findall(r"\w+", fields["type"].partition("[")[0])) & ANY_TYPE or schema
        elif "type" in fields:
            types = ANY_TYPE if fields["type"] == self.string_type else ANY_TYPE - {"string"}
        followers = (marker_of(self.opening), end, marker_of(call.form.closing))
        yield from read_bare(call, key, types, lambda emit: self._read_text(scanner, call, closing, followers, emit))

    def _read_text(
        self, scanner: Scanner, call: MarkupCall, closing: str, followers: tuple[str, ...], emit: Emit
    ) -> Reading[None]:
        """A value may hold its own closing tag, so that ends it only where the next argument or the end follows."""
        closings = [closing]
        call.value_start = scanner.offset
        if self.is_padded:
            closings.append(((yield from scanner.take("\n", "\r\n")) or "\n") + closing)
        if self.has_cdata and (yield from scanner.take(_CDATA[0])):
            closings = [_CDATA[1] + closing]
        while marker := (yield from scanner.until(markers(*closings), emit)):
            start = scanner.offset
            scanner.at += len(marker)
            yield from scanner.skip_space()
            if (yield from scanner.peek(markers(*followers))) or scanner.ends_within(*followers):
                return
            if (yield from self._does_another_call_begin(scanner, call)):
                call.sound_until, call.slip = start + len(marker), "the next call begins before its end"
                raise Mismatch
            scanner.go_to(start + len(marker))
            emit(marker)
        raise Ended

    def _does_another_call_begin(self, scanner: Scanner, call: MarkupCall) -> Reading[bool]:
        """The model has left out this call's end. Reading on would make the next call part of the value."""
        yield from templates.skip(scanner, call.form.opening)
        return (yield from templates.skip(scanner, f"{call.form.head} {marker_of(self.opening)}"))
