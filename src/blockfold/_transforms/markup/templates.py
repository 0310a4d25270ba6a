"""Markers with fields in them, such as `<function={name}>`. White space may stand between any two parts."""

import re
from functools import cache

from blockfold._transforms.markup.scanner import Ended, Mismatch, Reading, Scanner

_NAME = re.compile(r"[\w.:/@$-]*")
_TEXT = re.compile(r'[^<>"\n]*')
_FIELDS = {
    "key": _TEXT,
    "type": _TEXT,
    "garble": re.compile(r"(?:\w[^\s<>]*)?"),
    "rest": re.compile(r"(?:\w|[^\S\n]|[.=])*"),
}  # Any other is a name.
_LONGEST_FIELD = 256


@cache
def parts_of(template: str) -> list[str]:
    return re.findall(r"\{\w+\}|(?:(?!\{\w+\})\S)+", template)


@cache
def marker_of(template: str) -> str:
    """The fixed text that it starts with, if any."""
    first = "".join(parts_of(template)[:1])
    return "" if is_field(first) else first


def is_field(part: str) -> bool:
    return len(part) > 2 and part[0] == "{" and part[-1] == "}"


def read(scanner: Scanner, template: str, fields: dict[str, str]) -> Reading[None]:
    """Pass the template, and fill in its fields as far as it gets. `{rest}` is words that may be left out."""
    for part in parts_of(template):
        if not is_field(part):
            yield from scanner.expect(part)
            continue
        name = part[1:-1]
        yield from scanner.skip_space()
        value = yield from scanner.word(_FIELDS.get(name, _NAME), _LONGEST_FIELD)
        if not value and name != "rest":
            raise Mismatch if (yield from scanner.ahead(1)) else Ended
        fields[name] = value.strip()


def skip(scanner: Scanner, template: str, may_be_cut: bool = False) -> Reading[bool]:
    """Pass the template if it is next. With `may_be_cut`, as much of it as the text still has will do."""
    start = scanner.offset
    try:
        yield from read(scanner, template, {})
    except (Mismatch, Ended) as failure:
        if may_be_cut and isinstance(failure, Ended):
            scanner.at = len(scanner.text)
        else:
            scanner.go_to(start)
            return False
    return True
