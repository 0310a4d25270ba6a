"""Which characters a pattern can start with and can look at, so that `Replace` can tell where no match is under way.

`re` has no partial matching, and shows a pattern's parts only through private modules. If those should change, or a
pattern has a part that is not known here, every character counts as both, which only holds back more.
"""

import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

_Node = tuple[Any, Any]
_CHARACTERS = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
_UNBOUNDED = 1 << 16
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")


class Reach(NamedTuple):
    """How far a pattern's match may extend, which tells how much of a stream must be held back."""

    first: re.Pattern[str]  # Matches where a match could start.
    run: re.Pattern[str]  # Matches as many characters as could be part of one.
    longest: int = sys.maxsize  # The most characters that a match can have.
    anchor: str = ""  # A character that every match has, if one is known.
    longest_unit: int = 0  # The most characters in one round of a repeated group.


_UNKNOWN = Reach(re.compile(""), re.compile(".*", re.DOTALL))


def reach_of(pattern: re.Pattern[str]) -> Reach:
    try:
        return _analysed(pattern)
    except Exception:
        return _UNKNOWN


def _analysed(pattern: re.Pattern[str]) -> Reach:
    from re import _compiler, _parser  # type: ignore[attr-defined]

    tree = _parser.parse(pattern.pattern, pattern.flags)

    def sequence(*nodes: _Node) -> Any:
        return _parser.SubPattern(tree.state, list(nodes))

    def any_of(nodes: list[_Node]) -> Any:
        return sequence((_parser.BRANCH, (None, [sequence(node) for node in nodes])))

    characters = list(_characters(tree))
    if "$" in pattern.pattern:  # It looks past a last newline.
        characters.append((_parser.LITERAL, ord("\n")))
    run = _compiler.compile(sequence((_parser.MAX_REPEAT, (0, _parser.MAXREPEAT, any_of(characters)))))
    shortest, longest = tree.getwidth()
    first = _compiler.compile(any_of(list(_first_characters(tree)))) if shortest else _UNKNOWN.first
    literals = (chr(value) for kind, value in tree if kind is _parser.LITERAL)
    caseless = (character for character in literals if character.lower() == character.upper())
    return Reach(first, run, longest, next(caseless, ""), max(_unit_widths(tree), default=0))


def _parts(node: _Node) -> list[Any]:
    """The sequences inside a node."""
    name, value = node[0].name, node[1]
    if name in _REPEATS:
        return [value[2]]
    if name == "BRANCH":
        return list(value[1])
    if name in ("ASSERT", "ASSERT_NOT"):
        return [value[1]]
    if name == "SUBPATTERN" and not (value[1] or value[2]):  # With no flags of its own.
        return [value[3]]
    if name == "AT":
        return []
    raise LookupError(name)


def _unit_widths(sequence: Any) -> Iterator[int]:
    """A round with no bound grows by itself, so its shortest width stands for it."""
    for node in sequence:
        for part in () if node[0].name in _CHARACTERS else _parts(node):
            if node[0].name in _REPEATS:
                shortest, longest = part.getwidth()
                yield longest if longest < _UNBOUNDED else shortest
            yield from _unit_widths(part)


def _characters(sequence: Any) -> Iterator[_Node]:
    for node in sequence:
        if node[0].name in _CHARACTERS:
            yield node
        else:
            for part in _parts(node):
                yield from _characters(part)


def _first_characters(sequence: Any) -> Iterator[_Node]:
    for position, node in enumerate(sequence):
        if node[0].name in _CHARACTERS:
            yield node
        else:
            for part in _parts(node):
                yield from _first_characters(part)
        takes_a_character = sequence[position : position + 1].getwidth()[0] > 0
        if takes_a_character:
            return
