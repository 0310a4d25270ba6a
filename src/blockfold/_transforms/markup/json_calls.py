"""Calls whose arguments are JSON. That text is passed on as it is, and ends by its own syntax."""

import re
from dataclasses import dataclass

from blockfold._json import exact_json
from blockfold._transforms.markup import templates
from blockfold._transforms.markup.likeness import is_marker
from blockfold._transforms.markup.scanner import Emit, Ended, Markers, Mismatch, Reading, Scanner, ignore, markers
from blockfold._transforms.markup.syntax import Form, Grammar, MarkupCall

_BETWEEN_STRINGS = re.compile(r"[\s,:0-9.eE+\-truefalsn]*")
_SCALAR = re.compile(r"[\w.+-]*")
_SPACE = re.compile(r"\s*")
_IN_STRING = re.compile(r'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_STRAY_JSON = Markers('"', "}", ',"', ', "')
_LONGEST_LABEL = 256

_NAME_KEYS = ("name", "tool_name")
_ID_KEYS = ("id", "tool_call_id")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_BARE_KEYS = [f"{key}:" for key in _NAME_KEYS + _ARGUMENT_KEYS]
_LABEL = rf'\s*"(?:type|{"|".join(_ID_KEYS + _NAME_KEYS)})":\s*"[^"]*",'
_ENVELOPE_START = rf'\{{(?:{_LABEL})+\s*"(?:{"|".join(_ARGUMENT_KEYS)})":'
_NEXT_ENVELOPE = re.compile(rf"[\s,;]*{_ENVELOPE_START}")
_NEXT_NAMED_OBJECT = re.compile(r'[\s,;]*\{\s*"([^"]*)":\s*\{')


class JSONArguments(Grammar):
    """The head has named the tool, and an object follows."""

    def read(self, scanner: Scanner, call: MarkupCall) -> Reading[None]:
        yield from scanner.expect("{")
        scanner.at -= 1
        call.begin()
        yield from _read_value(scanner, call, call.write)
        yield from _read_end(scanner, call)

    def first_markers(self, form: Form) -> tuple[str, ...]:
        return ("{",)


@dataclass(frozen=True)
class Envelope(Grammar):
    """One object holds the name, the arguments and perhaps an id. With `name_is_key` it is `{name: arguments}`."""

    name_is_key: bool = False

    def read(self, scanner: Scanner, call: MarkupCall) -> Reading[None]:
        yield from scanner.expect("{")
        yield from scanner.skip_space()
        if (yield from scanner.take(*_BARE_KEYS)):
            call.begin()
            raise Mismatch
        yield from scanner.expect('"', "'")
        scanner.at -= 1
        try:
            has_arguments = yield from self._read_members(scanner, call)
        except Mismatch:
            call.begin()
            raise
        if not has_arguments:
            if call.needs_offer:
                raise Mismatch
            call.begin()
            call.write("{}")
        yield from _read_end(scanner, call)

    def first_markers(self, form: Form) -> tuple[str, ...]:
        return ("{",)

    def beginning(self, form: Form) -> str:
        return r'\{\s*"[^"]*":\s*\{' if self.name_is_key else _ENVELOPE_START

    def _read_members(self, scanner: Scanner, call: MarkupCall) -> Reading[bool]:
        has_arguments = has_other_members = False
        while True:
            key = yield from _read_label(scanner)
            yield from scanner.expect(":")
            yield from scanner.skip_space()
            if self.name_is_key:
                call.name = key
            if self.name_is_key or key in _ARGUMENT_KEYS:
                call.begin()
                start = scanner.offset
                yield from _read_arguments(scanner, call)
                has_arguments = True
                if (yield from _lacks_only_its_brace(scanner, call, start)):
                    break
            elif key in _NAME_KEYS:
                call.name = yield from _read_label(scanner)
            elif key in _ID_KEYS:
                call.id = (yield from _read_label(scanner, may_be_number=True)) or None
            elif key == "type":
                yield from _read_label(scanner)
            elif call.needs_offer and not call.has_begun:
                call.name = None  # It is a record that happens to have a name.
                raise Mismatch
            else:
                yield from _read_value(scanner, call, ignore)
                has_other_members = True
            if (yield from scanner.expect(",", "}")) == "}":
                break
        if has_other_members and not has_arguments:  # Those were its arguments, and it must not run without them.
            raise Mismatch
        return has_arguments

    def skip_malformed(self, scanner: Scanner, call: MarkupCall, ends: list[str]) -> Reading[None]:
        """In a list, no marker stands between two calls. An object counts as the next call only after a brace."""
        wanted = markers(*ends, "}")
        while not self._is_a_call((yield from scanner.ahead(_LONGEST_LABEL)), call):
            if (yield from scanner.until(wanted, ignore)) != "}":
                return
            scanner.at += 1

    def _is_a_call(self, ahead: str, call: MarkupCall) -> bool:
        if not self.name_is_key:
            return bool(_NEXT_ENVELOPE.match(ahead))
        found = _NEXT_NAMED_OBJECT.match(ahead)
        return found is not None and found[1] in call.offered


def _lacks_only_its_brace(scanner: Scanner, call: MarkupCall, arguments_start: int) -> Reading[bool]:
    """Whether the end tag follows whole arguments at once. Hermes models forget the outer object's brace."""
    end = scanner.offset
    yield from scanner.skip_space()
    end_tag = templates.marker_of(call.form.tail or call.form.closing)
    if not is_marker(end_tag) or call.name not in call.offered or not (yield from scanner.peek(markers(end_tag))):
        return False
    arguments = exact_json.arguments_or_none(scanner.before(end, end - arguments_start))
    if arguments is None or not call.schema.has_the_keys(arguments):
        return False
    # The missing brace could also be that of an inner object, which has then taken in the arguments after it.
    last = next(reversed(arguments.values()), None)
    return not isinstance(last, dict) or set(call.schema.keys).isdisjoint(list(last)[1:])


def _read_label(scanner: Scanner, may_be_number: bool = False) -> Reading[str]:
    """A short string: a key, a name or an id."""
    yield from scanner.skip_space()
    if may_be_number and (number := (yield from scanner.word(_SCALAR, _LONGEST_LABEL))):
        return "" if number == "null" else number
    yield from scanner.expect('"')
    label = yield from scanner.word(re.compile(r'[^"\n]*'), _LONGEST_LABEL)
    yield from scanner.expect('"')
    return _decoded(f'"{label}"')


def _decoded(string: str) -> str:
    parsed = exact_json.arguments_or_none(f'{{"value":{string}}}')
    if parsed is None:
        raise Mismatch
    return exact_json.mend(parsed["value"])


def _read_arguments(scanner: Scanner, call: MarkupCall) -> Reading[None]:
    if (yield from scanner.ahead(1)) != '"':
        yield from _read_value(scanner, call, call.write)
        return
    pieces: list[str] = []  # Some models write the object inside a string, as OpenAI's API does.
    yield from _read_value(scanner, call, pieces.append)
    call.write(_decoded("".join(pieces)))


def _read_value(scanner: Scanner, call: MarkupCall, emit: Emit) -> Reading[None]:
    """It checks only enough to find the end. The finished call is parsed in full."""
    depth = 0
    while True:
        if depth:
            yield from scanner.run(_BETWEEN_STRINGS, emit)
        character = yield from scanner.ahead(1)
        if not character:
            raise Ended
        if character in '"{[':
            call.sound_until = scanner.offset + (character == "{")
        if character == '"':
            yield from _read_string(scanner, emit)
        elif character in "{[" or (depth and character in "}]"):
            depth += 1 if character in "{[" else -1
            scanner.at += 1
            emit(character)
        elif not depth and (scalar := (yield from scanner.word(_SCALAR, _LONGEST_LABEL))):
            emit(scalar)
        else:
            raise Mismatch
        if not depth:
            call.sound_until = None
            return


def _read_string(scanner: Scanner, emit: Emit) -> Reading[None]:
    scanner.at += 1
    emit('"')
    while True:
        yield from scanner.run(_IN_STRING, emit)
        if not scanner.text.startswith("\\", scanner.at):
            break
        escape = yield from scanner.ahead(2)  # It is split between two pieces.
        scanner.at += len(escape)
        emit(escape)
    yield from scanner.expect('"')
    emit('"')
    # After a quote that should have been escaped, strings and what is between them would change places.
    yield from scanner.run(_SPACE, emit)
    if (yield from scanner.ahead(1)) not in ",:}]":
        raise Mismatch


def _read_end(scanner: Scanner, call: MarkupCall) -> Reading[None]:
    """A whole object needs no end marker, which servers often take for a stop word. More JSON means a stray brace."""
    form = call.form
    if not (form.tail or form.closing):
        return
    end = scanner.offset
    yield from scanner.skip_space()
    if (yield from scanner.peek(_STRAY_JSON)):
        raise Mismatch
    scanner.go_to(end)
    for part in templates.parts_of(form.tail):
        yield from templates.skip(scanner, part, may_be_cut=True)
