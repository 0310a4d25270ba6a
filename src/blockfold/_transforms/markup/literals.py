"""Arguments written as Python's or JSON's literals, turned into JSON as they come. Nothing is evaluated."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from blockfold._json import exact_json
from blockfold._transforms.markup import templates
from blockfold._transforms.markup.likeness import any_of
from blockfold._transforms.markup.scanner import Emit, Ended, Markers, Mismatch, Reading, Scanner, ignore, markers
from blockfold._transforms.markup.schemas import Schema, fits
from blockfold._transforms.markup.syntax import Form, Grammar, MarkupCall

MAX_DEPTH = 64  # Each level is a generator that every piece passes through.
_PYTHON_QUOTES = ('"', "'", '"""', "'''")
_BRACKETS = {"{": "}", "[": "]", "(": ")"}
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_WORD = re.compile(r"[\w.+$@-]*")
_BARE_KEY = re.compile(r"[^:=,{}()\[\]<>\n]*")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_LONGEST_WORD = 4096
_NEXT_CALL = re.compile(r"\s*,\s*([\w.-]+)\(")
_LONGEST_NAME = 128
_LONGEST_KEY = 40
_ESCAPES = dict(zip("\\'\"/nrtbfav0", "\\'\"/\n\r\t\b\f\a\v\0", strict=True)) | {"\n": ""}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_AFTER_A_STRING = Markers(",", ":", "}", "]")


@dataclass(frozen=True)
class Literals(Grammar):
    """`(key=value, ...)` or `{key:value,...}`.

    `quote` is a marker that stands round strings, which then have no escapes. With `quotes_all` it stands round
    values of any type, so the schema must tell.
    """

    bracket: str
    quote: str = ""
    quotes_all: bool = False

    def read(self, scanner: Scanner, call: MarkupCall) -> Reading[None]:
        yield from scanner.expect(self.bracket)
        call.begin()

        def read_argument(key: str) -> Reading[None]:
            yield from scanner.skip_space()
            if self.quotes_all and (yield from scanner.take(self.quote)):
                yield from read_bare(call, key, call.schema.of_key(key), reader.read_quoted)
            else:
                yield from reader.read_value(depth=1)

        reader = _Reader(scanner, call.write, self.quote, call)
        yield from reader.read_members(_BRACKETS[self.bracket], read_argument)
        yield from templates.skip(scanner, call.form.tail, may_be_cut=True)

    def first_markers(self, form: Form) -> tuple[str, ...]:
        return (self.bracket,)

    def respelled(self, written: str, call: MarkupCall, is_last: bool) -> str | None:
        """Gemma leaves out the comma between a string and the next key."""
        if not self.quote:
            return None
        pieces = written.split(self.quote)
        next_key = re.compile(rf"\s*(?:{any_of(call.schema.keys)}):")
        for at in range(2, len(pieces), 2):  # What stands after each string.
            if next_key.match(pieces[at]):
                pieces[at] = "," + pieces[at]
        return self.quote.join(pieces)

    def skip_malformed(self, scanner: Scanner, call: MarkupCall, ends: list[str]) -> Reading[None]:
        """In Python's list, no marker stands between two calls."""
        wanted = markers(*ends, ")" if self.bracket == "(" else "")
        while (yield from scanner.until(wanted, ignore)) == ")":
            scanner.at += 1
            found = _NEXT_CALL.match((yield from scanner.ahead(_LONGEST_NAME)))
            if found and found[1] in call.offered:
                return


class _Reader:
    """Reads Python's or Gemma's literals from the scanner, and emits them as JSON text while they arrive."""

    def __init__(self, scanner: Scanner, emit: Emit, quote: str = "", call: MarkupCall | None = None) -> None:
        self._scanner = scanner
        self._call = call
        self._emit = emit
        self._quote = quote

    def read_value(self, depth: int) -> Reading[None]:
        scanner, emit = self._scanner, self._emit
        if depth > MAX_DEPTH:
            raise Mismatch
        yield from scanner.skip_space()
        opening = yield from scanner.take(self._quote, *_PYTHON_QUOTES, *_BRACKETS)
        if opening == "{":
            yield from self.read_members("}", lambda key: self.read_value(depth + 1))
        elif opening in _BRACKETS:
            emit("[")
            yield from self._read_items(_BRACKETS[opening], lambda: self.read_value(depth + 1))
            emit("]")
        elif opening:
            emit('"')
            yield from self._read_string(opening, lambda text: emit(exact_json.escape(text)))
            emit('"')
        else:
            yield from self._read_word()

    def _read_word(self) -> Reading[None]:
        word = yield from self._scanner.word(_WORD, _LONGEST_WORD)
        if word.lower() in _CONSTANTS or _NUMBER.fullmatch(word):
            self._emit(_CONSTANTS.get(word.lower(), word))
        else:
            raise Ended if self._scanner.ends_within(self._quote or '"') else Mismatch

    def read_members(self, closing: str, read_value: Callable[[str], Reading[None]]) -> Reading[None]:
        def read_member() -> Reading[None]:
            key = yield from self._read_key()
            yield from self._scanner.expect(":", "=")
            self._emit(exact_json.dumps(key) + ":")
            yield from read_value(key)

        self._emit("{")
        yield from self._read_items(closing, read_member)
        self._emit("}")

    def _read_items(self, closing: str, read_item: Callable[[], Reading[None]]) -> Reading[None]:
        scanner, separator = self._scanner, ""
        while True:
            yield from scanner.skip_space()
            if (yield from scanner.take(closing)):
                return
            self._emit(separator)
            yield from read_item()
            if (separator := (yield from scanner.expect(",", closing))) == closing:
                return

    def _read_key(self) -> Reading[str]:
        if quote := (yield from self._scanner.take(self._quote, *_PYTHON_QUOTES)):
            pieces: list[str] = []
            yield from self._read_string(quote, pieces.append)
            return "".join(pieces)
        return (yield from self._scanner.word(_BARE_KEY, _LONGEST_WORD)).strip()

    def _read_string(self, quote: str, emit: Emit) -> Reading[None]:
        if quote == self._quote:
            yield from self.read_quoted(emit)
            return
        scanner, wanted = self._scanner, markers(quote, "\\")
        while (yield from scanner.until(wanted, emit)) == "\\":
            emit((yield from self._read_escape()))
        yield from scanner.expect(quote)

    def _read_escape(self) -> Reading[str]:
        scanner = self._scanner
        letter = (yield from scanner.ahead(2))[1:]
        size = 2 + _HEX_DIGITS.get(letter, 0)
        digits = (yield from scanner.ahead(size))[2:]
        if len(digits) == size - 2 and re.fullmatch("[0-9a-fA-F]+", digits) and int(digits, 16) <= 0x10FFFF:
            scanner.at += size
            return (yield from self._whole_character(chr(int(digits, 16))))
        scanner.at += 1 + len(letter)
        return _ESCAPES.get(letter, "\\" + letter)  # Python keeps an escape that it does not know.

    def _whole_character(self, character: str) -> Reading[str]:
        """JSON writes an emoji as two escapes."""
        if "\ud800" <= character <= "\udbff":
            second = yield from self._scanner.ahead(6)
            if re.fullmatch(r"\\u[dD][c-fC-F][0-9a-fA-F]{2}", second):
                self._scanner.at += len(second)
                character += chr(int(second[2:], 16))
        return exact_json.mend(character)

    def read_quoted(self, emit: Emit) -> Reading[None]:
        """A string with no escapes. Its quote ends it only where the syntax goes on."""
        scanner = self._scanner
        first = scanner.offset
        if self._call:
            self._call.value_start = first
        while (yield from scanner.until(markers(self._quote), emit)):
            start = scanner.offset
            scanner.at += len(self._quote)
            yield from scanner.skip_space()
            if (yield from scanner.peek(_AFTER_A_STRING)):
                return
            if (yield from self._is_misplaced_quote(first, start)):
                if self._call:
                    self._call.sound_until, self._call.slip = first, "a string's quotes do not pair up"
                raise Mismatch
            emit(scanner.since(start))
        raise Ended

    def _is_misplaced_quote(self, string_start: int, quote_start: int) -> Reading[bool]:
        """Whether a quote inside a string is doubled, opens the next string, or has the next key after it."""
        scanner = self._scanner
        before = scanner.before(quote_start, 2, string_start)
        if not before or before.endswith((":", ",", "[", "{", ": ", ", ")):
            return True
        return bool(re.match(rf"[\w-]+:|{re.escape(self._quote)}", (yield from scanner.ahead(_LONGEST_KEY))))


def read_bare(
    call: MarkupCall, key: str, schema: Schema | frozenset[str], read_text: Callable[[Emit], Reading[None]]
) -> Reading[None]:
    """A value that does not show its type. It is a string if it may be one, or if it fits no type that it may have."""
    types = schema.types if isinstance(schema, Schema) else schema
    write = call.write
    if not types:
        call.sink.lacks_schema(call.name, key)
    if not types or "string" in types:
        write('"')
        yield from read_text(lambda text: write(exact_json.escape(text)))
        write('"')
        return
    pieces: list[str] = []
    try:
        yield from read_text(pieces.append)
    except Ended:
        write("".join(pieces))
        raise
    text = "".join(pieces)
    write(_as_json(text, types) or exact_json.dumps(text))


def could_be(text: str, types: frozenset[str]) -> bool:
    """Whether a bare value can be read as one of these types. Any text can, if no type is known."""
    return not types or "string" in types or _as_json(text, types) is not None


def _as_json(text: str, types: frozenset[str]) -> str | None:
    if not text.strip() and not types.isdisjoint({"array", "object"}):  # Nested tags with nothing inside.
        return "[]" if "array" in types else "{}"
    for spelling in (str.strip, _respelled):
        written = spelling(text)
        parsed = exact_json.arguments_or_none(f'{{"value":[{written}]}}')
        if parsed is not None and len(parsed) == len(parsed["value"]) == 1:
            value = parsed["value"][0]
            return exact_json.dumps(value) if fits(value, types) else None
    return None


def _respelled(literal: str) -> str:
    """A whole literal as JSON, or "" if it is none."""
    scanner = Scanner()
    pieces: list[str] = []
    scanner.feed(literal.strip())
    scanner.is_over = True
    try:
        next(_Reader(scanner, pieces.append).read_value(depth=1), None)
    except (Mismatch, Ended):
        return ""
    return "".join(pieces) if scanner.at == len(scanner.text) else ""
