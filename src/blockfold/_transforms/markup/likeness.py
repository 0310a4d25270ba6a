"""Patterns for markup as a model writes it when it slips: a marker is left out, doubled or misspelt."""

import re
from collections.abc import Iterable
from functools import cache

from blockfold._transforms.markup.templates import is_field, parts_of

_TOKEN = re.compile(r"\]<\]minimax\[>\[|<[^<>]*>?|\[[A-Z_]+\]|[^<]+")
_FIELDS = {"{rest}": r"[\w .=]{0,40}?"}
_ANY_FIELD = r"[\w.:/@$-]{0,64}?"
ANY_NAME = r"[\w.:/@$-]{1,64}?"


@cache
def tokens_of(template: str) -> tuple[str, ...]:
    """A template's fields, its markers, and the words between them."""
    return tuple(token for part in parts_of(template) for token in _TOKEN.findall(part))


def is_marker(token: str) -> bool:
    """Whether this is a marker that prose would hardly hold, unlike a bracket or a word."""
    return len(token) > 4 and token[0] in "<[]"


def markers_in(*templates: str) -> list[str]:
    return list(dict.fromkeys(token for template in templates for token in tokens_of(template) if is_marker(token)))


@cache
def near(token: str, keeps_ends: bool = False) -> str:
    """A pattern for the token with a few adjacent characters wrong, missing or added.

    Beside a value, a token must keep its first and last character, or nobody could tell where the value ends.
    """
    if len(token) < 5:
        return re.escape(token)
    width = 2 if len(token) < 12 else 3
    spellings = [re.escape(token)]
    for at in range(1, len(token) - width):
        spellings.append(rf"{re.escape(token[:at])}[^\n<>]{{0,{width + 1}}}?{re.escape(token[at + width :])}")
    if not keeps_ends:
        first, last = re.escape(token[:-1]), re.escape(token[1:])
        swapped = [re.escape(token[:-2] + token[-1] + token[-2]), re.escape(token[1] + token[0] + token[2:])]
        spellings += [*swapped, rf"{first}[^\s<{{\[]{{0,2}}?", rf"[<\[(]?{last}"]
    return f"(?i:{'|'.join(spellings)})"


def any_of(words: Iterable[str]) -> str:
    """A pattern for one of these words, in which the longest wins."""
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"


def loosely(template: str, fields: dict[str, str], keeps_ends: bool = False) -> str:
    """A pattern for the template in which any token may have slipped. `fields` has patterns for some of its fields.

    Each marker that is there in some spelling fills a group, which `count_markers` counts.
    """
    pieces = []
    for position, token in enumerate(tokens_of(template)):
        if is_field(token):
            pieces.append(fields.get(token) or _FIELDS.get(token, _ANY_FIELD))
        else:
            group = f"?P<marker{position}>" if is_marker(token) else "?:"
            pieces.append(rf"({group}{near(token, keeps_ends)}(?:\s?{re.escape(token)})?)?")
    return r"\s{0,8}".join(pieces)


def count_markers(found: re.Match[str]) -> int:
    """How many markers a match of a `loosely` pattern has."""
    return sum(name.startswith("marker") and text is not None for name, text in found.groupdict().items())


@cache
def halves_of(marker: str) -> tuple[str, str]:
    middle = len(marker) // 2
    return marker[:middle], marker[middle:]


def may_hold(text: str, markers: Iterable[str]) -> bool:
    """A quick test that spares most texts the patterns: a misspelt marker still has its beginning or its end."""
    return any(half in text for marker in markers for half in halves_of(marker))
