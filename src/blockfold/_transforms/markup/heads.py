"""Finds what a slip has left of a call's beginning in the prose before it, and of its end in the prose after it."""

import re
from collections import deque
from typing import NamedTuple

from blockfold._json import exact_json
from blockfold._transforms.markup.likeness import (
    ANY_NAME,
    any_of,
    count_markers,
    halves_of,
    is_marker,
    loosely,
    markers_in,
    may_hold,
    near,
    tokens_of,
)
from blockfold._transforms.markup.scanner import Ended, Mismatch, Reading, Scanner
from blockfold._transforms.markup.syntax import Form, MarkupCall, Syntax

LONGEST_HEAD = 200
_LONGEST_MARKER = 40
_OBJECT_START = re.compile(r'\{\s*["}]')
_MOST_OBJECTS = 64  # In the arguments of a call with no head. Each is tried as the outermost, which reads the rest.


class SlippedHead(NamedTuple):
    """A call's head that was read as prose. `length` counts back from the arguments."""

    form: Form
    name: str | None
    id: str | None
    length: int


def may_end_in_a_head(prose: str, form: Form, syntax: Syntax) -> bool:
    """A quick test that spares most prose `slipped_head`."""
    last_words = prose.rstrip()[-_LONGEST_MARKER:]
    return may_hold(prose, markers_in(form.opening, form.head)) or last_words.endswith(tuple(syntax.schemas))


def signs_of_a_head(forms: list[Form], syntax: Syntax) -> re.Pattern[str]:
    """A pattern for what `may_end_in_a_head` looks for in the prose before a brace."""
    halves = [half for form in forms for marker in markers_in(form.opening, form.head) for half in halves_of(marker)]
    return re.compile(rf"{any_of(halves)}|(?:{any_of(syntax.schemas)})\s*+\{{")


def slipped_head(prose: str, form: Form, syntax: Syntax, next_marker: str) -> SlippedHead | None:
    """The head that this prose ends in, if it does. `next_marker` is what the arguments begin with.

    An offered tool's name and one marker make a call. Any other name needs the call's first marker and a second one.
    """
    found = _head_pattern(form, any_of(syntax.schemas)).search(prose)
    needed = 1
    if found is None:
        found, needed = _head_pattern(form, ANY_NAME).search(prose), 2
        if found is None or not found.groupdict().get("marker0"):
            return None
    has_keyword = any(token.endswith(":") and token in found[0] for token in tokens_of(form.head))  # Gemma's `call:`.
    if count_markers(found) + is_marker(next_marker) + has_keyword < needed:
        return None
    before_name = prose[: found.start("named")]
    if found.start() == found.start("named") and re.search(r"[\w-]\Z", before_name):  # The end of a longer name.
        return None
    call_id = found["named"] if "{name}" not in form.head else None
    return SlippedHead(form, found["name"], call_id, len(prose) - found.start())


def lacks_a_head(scanner: Scanner, prose: str, form: Form, trial: MarkupCall) -> Reading[bool]:
    """Whether whole tagged arguments and a call's end come next, with no head before them. It moves the cursor."""
    if any(
        marker in prose for marker in markers_in(form.head, *form.grammar.all_markers()) if marker not in form.opening
    ):
        return False
    try:
        yield from form.grammar.read(scanner, trial)
    except (Mismatch, Ended):
        return False
    return True


def headless_arguments(prose: str, syntax: Syntax) -> str:
    """The JSON object that this prose ends in, with any white space after it, or else an empty text.

    It is empty too if the prose has the start of a head, as XML with a tag of the same name has.
    """
    if any(marker.rstrip("=") in prose for marker in syntax.openings):
        return ""
    for found in deque(_OBJECT_START.finditer(prose), _MOST_OBJECTS):
        if exact_json.arguments_or_none(prose[found.start() :]) is not None:
            return prose[found.start() :]
    return ""


def _head_pattern(form: Form, names: str) -> re.Pattern[str]:
    field = "{name}" if "{name}" in form.head else "{id}"
    named = rf"(?P<named>(?:functions\.)?(?P<name>{names})(?::\d+|\.call)?)"
    return re.compile(rf"(?=\S){loosely(f'{form.opening} {form.head}', {field: named})}\s*\Z")


def length_of_remains(prose: str, syntax: Syntax) -> int:
    """How much of the prose before a call is a doubled or misspelt opening of that call."""
    if not (may_hold(prose, syntax.openings) or prose.rstrip().endswith("[")):
        return 0
    bracket = r"|\[" if syntax.has_lists else ""
    found = re.search(rf"(?:(?:{'|'.join(map(near, syntax.openings))}{bracket})\s*){{1,4}}\Z", prose)
    lengths = [len(found[0]) if found else 0]
    for opening in {form.opening for form in syntax.family.forms if len(markers_in(form.opening)) > 1}:
        found = re.search(rf"(?=\S){loosely(opening, {})}\s*\Z", prose)  # It has words between its markers.
        lengths.append(len(found[0]) if found and count_markers(found) else 0)
    return max(lengths)


def skip_remains(scanner: Scanner, form: Form, syntax: Syntax) -> Reading[None]:
    """Pass the doubled and misspelt end markers that follow a call."""
    tokens = tokens_of(f"{form.tail} {form.closing}")
    markers = markers_in(form.tail, form.closing)
    for _ in range(2 * len(tokens)):
        start = scanner.offset
        yield from scanner.skip_space()
        ahead = "" if (yield from scanner.peek(syntax.at_start)) else (yield from scanner.ahead(_LONGEST_MARKER))
        found = None
        # MiniMax M3's tags all start alike, and an argument's is no end marker.
        is_an_argument = re.match(rf"{re.escape(form.grammar.first_markers(form)[0])}(?!/)", ahead)
        if may_hold(ahead, markers) and not is_an_argument:
            found = re.match("|".join(map(near, sorted(tokens, key=len, reverse=True))), ahead)
        if found is None:
            scanner.go_to(start)
            return
        scanner.at += found.end()
