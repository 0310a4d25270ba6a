"""An incremental JSON parser that never reads a character twice."""

import re
from typing import Any

from blockfold._errors import BlockfoldError, InvalidDataError
from blockfold._json import exact_json

Path = tuple[str | int, ...]

# What comes next. The states up to _AFTER_VALUE lie between tokens.
_VALUE, _FIRST_ITEM, _KEY, _FIRST_KEY, _COLON, _AFTER_VALUE, _IN_STRING, _IN_KEY, _IN_WORD = range(9)
_EXPECTED = ("a value", "a value or ']'", "a key", "a key or '}'", "':'", "',' or the end of the value")

_STRING_RUN = re.compile(r'[^"\\]*').match
_WORD_RUN = re.compile(r"[-+.0-9a-zA-Z]*").match
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NUMBER_START = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.|(?:\.[0-9]+)?(?:[eE][-+]?[0-9]*)?))?").fullmatch
_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt])|u([0-9a-fA-F]{4}))').match
_ESCAPE_START = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?").fullmatch
_UNESCAPED = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))
_LITERALS = {"true": True, "false": False, "null": None}
_MAX_NUMBER_LENGTH = 4300  # Python's own limit for int().


class PartialJSON:
    """Parses one JSON document as it arrives, such as a tool call's arguments or structured output.

    `value` is the document so far, and is updated in place. It shows the string that is being written, but never half
    an escape, half a surrogate pair, a key whose value has not begun, or a nested number that may still grow.

    `feed` returns what grew, so an editor can append to a large field. Invalid JSON raises a `MalformedStreamError`
    with its `position`.

    ```pycon
    >>> parser = PartialJSON()
    >>> parser.feed('{"ports": ["Brest", "Saint-M')
    [(('ports', 0), 'Brest'), (('ports', 1), 'Saint-M')]
    >>> parser.value, parser.complete
    ({'ports': ['Brest', 'Saint-M']}, False)

    ```
    """

    __module__ = "blockfold"
    __slots__ = ("_error", "_half", "_held", "_key", "_offset", "_open", "_path", "_root", "_state", "_word")

    def __init__(self) -> None:
        self._root: list[Any] = [None]
        self._open: list[Any] = [self._root]  # The containers around the current value, outermost first.
        self._path: list[Any] = [0]  # The current key or position in each of them.
        self._state = _VALUE
        self._key: list[str] = []
        self._word = ""  # A number or literal that is not over yet.
        self._held = ""  # An escape that is not over yet.
        self._half = ""  # A high surrogate that waits for its other half.
        self._offset = 0
        self._error: BlockfoldError | None = None

    @property
    def value(self) -> Any:
        """The document so far, or None before it has begun."""
        return self._root[0]

    @property
    def complete(self) -> bool:
        """Whether the text so far is one whole JSON document."""
        if self._error or len(self._open) > 1:
            return False
        if self._state == _IN_WORD:  # Nothing ends a document that is one number.
            return bool(_NUMBER.fullmatch(self._word))
        return self._state == _AFTER_VALUE

    def feed(self, text: str) -> list[tuple[tuple[str | int, ...], str]]:
        """Read more text, and return a (path, new text) pair for each string value that grew.

        Invalid JSON raises a `MalformedStreamError` that is also a `ValueError` and has the `position`. The error
        stays, and `value` keeps what came before it.
        """
        if self._error:
            raise self._error
        if self._held:
            text, self._held = self._held + text, ""
        grown: list[tuple[Path, str]] = []
        # One flat loop, because a delta holds only two or three tokens and a call for each would double the cost.
        state, path, containers = self._state, self._path, self._open
        at, end = 0, len(text)
        while at < end:
            if _IN_STRING <= state <= _IN_KEY:
                piece, at, closed = self._read_string(text, at)
                if state == _IN_KEY:
                    self._key.append(piece)
                    if closed:
                        path[-1] = "".join(self._key)
                        self._key.clear()
                        state = _COLON
                    continue
                if piece:
                    grown.append((tuple(path[1:]), piece))
                    # With the only reference in a local, CPython grows the string without copying it.
                    container, key = containers[-1], path[-1]
                    string = container[key]
                    container[key] = None
                    string += piece
                    container[key] = string
                    del string
                if closed:
                    state = _AFTER_VALUE
                continue
            if state == _IN_WORD:
                at, state = self._read_word(text, at)
                continue

            # Between tokens, one character decides what comes next.
            char = text[at]
            if char in " \n\r\t":
                pass
            elif state == _COLON and char == ":":
                state = _VALUE
            elif state == _AFTER_VALUE and len(path) > 1 and char in ",]}":
                in_list = type(containers[-1]) is list
                if char == ",":
                    state = _VALUE if in_list else _KEY
                elif char == ("]" if in_list else "}"):
                    del containers[-1], path[-1]
                else:
                    raise self._fail(at, f"{char!r} does not match the open bracket")
            elif _KEY <= state <= _FIRST_KEY and char == '"':
                state = _IN_KEY
            elif (state == _FIRST_KEY and char == "}") or (state == _FIRST_ITEM and char == "]"):
                del containers[-1], path[-1]
                state = _AFTER_VALUE
            elif state <= _FIRST_ITEM and char == '"':
                self._put("")
                state = _IN_STRING
            elif state <= _FIRST_ITEM and char in "{[":
                if len(path) > exact_json.MAX_DEPTH:
                    self._error = exact_json.too_deep()
                    raise self._error
                opened: Any = {} if char == "{" else []
                self._put(opened)
                containers.append(opened)
                path.append(0)
                state = _FIRST_KEY if char == "{" else _FIRST_ITEM
            elif state <= _FIRST_ITEM and char in "-0123456789tfn":
                state = _IN_WORD
                continue
            else:
                done = state == _AFTER_VALUE and len(path) == 1
                raise self._fail(at, f"expected {'nothing more' if done else _EXPECTED[state]}, not {char!r}")
            at += 1
        self._state = state
        self._offset += end - len(self._held)
        return grown

    def _put(self, value: Any) -> None:
        container = self._open[-1]
        if type(container) is list and container is not self._root:
            self._path[-1] = len(container)
            container.append(value)
        else:
            container[self._path[-1]] = value

    def _read_string(self, text: str, at: int) -> tuple[str, int, bool]:
        """The whole characters from `at` on, where reading stopped, and whether the string closed there."""
        piece, closed, start, end = self._half, False, at, len(text)
        while True:
            stop = _STRING_RUN(text, at).end()  # type: ignore[union-attr]
            piece += text[at:stop]
            if stop == end:
                at = end
                break
            if text[stop] == '"':
                at, closed = stop + 1, True
                break
            if escape := _ESCAPE(text, stop):
                piece += _UNESCAPED[escape[1]] if escape[1] else chr(int(escape[2], 16))
                at = escape.end()
            elif _ESCAPE_START(text, stop):
                self._held, at = text[stop:], end
                break
            elif stop == start:
                raise self._fail(stop, "invalid escape")
            else:
                at = stop  # Hand over the text before the bad escape first.
                break
        if not piece.isascii():
            ends_in_half = not closed and "\ud800" <= piece[-1] <= "\udbff"
            self._half = piece[-1] if ends_in_half else ""
            # This joins surrogate pairs, and leaves lone ones as `json.loads` does.
            piece = piece.removesuffix(self._half).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return piece, at, closed

    def _read_word(self, text: str, at: int) -> tuple[int, int]:
        """Read on in a number or literal. Returns where reading stopped, and the next state."""
        stop = _WORD_RUN(text, at).end()  # type: ignore[union-attr]
        start = at - len(self._word)
        word = self._word = self._word + text[at:stop]
        going_on = stop == len(text)
        if len(word) > _MAX_NUMBER_LENGTH:
            raise self._fail(start, f"a number may have {_MAX_NUMBER_LENGTH} characters at most")
        number = _NUMBER.match(word)
        is_number = number is not None and number.end() == len(word)
        # Nothing ends a document that is one number, so it shows as far as it goes.
        if number and (len(self._open) == 1 or (is_number and not going_on)):
            self._put(float(number[0]) if number.lastindex else int(number[0]))
        if is_number:
            if going_on:
                return stop, _IN_WORD
        elif (literal := word[: 5 if word[0] == "f" else 4]) in _LITERALS:
            self._put(_LITERALS[literal])
            stop = start + len(literal)
        elif going_on and (_NUMBER_START(word) or any(name.startswith(word) for name in _LITERALS)):
            return stop, _IN_WORD
        else:
            raise self._fail(start, "expected a number, true, false or null")
        self._word = ""
        return stop, _AFTER_VALUE

    def _fail(self, at: int, reason: str) -> BlockfoldError:
        error = self._error = InvalidDataError(f"invalid JSON at position {self._offset + at}: {reason}")
        error.position = self._offset + at
        return error
