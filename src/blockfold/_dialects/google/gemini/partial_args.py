"""Writes arguments that Vertex streams as (JSON path, value) pairs as JSON text."""

import re
from functools import partial
from itertools import pairwise
from typing import Any

from blockfold._accumulate import closing
from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape
from blockfold._chunks.rope import Rope
from blockfold._dialects.google.gemini.blocks import LABELS
from blockfold._errors import LimitError, MalformedStreamError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

Path = list[str | int]

_MAX_SKIPPED_POSITIONS = 64
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d+)\]|\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]""").match


_PIECE = ("candidates", 0, "content", "parts", 0, "functionCall", "partialArgs", 0, "stringValue")
_STRING_DELTA = DeltaShape(_PIECE, LABELS)


class PartialArguments:
    """Paths nearly always come in document order, and then stream. From the first that does not, a tree is kept."""

    def __init__(self, out: Builder, call: Block) -> None:
        self._out = out
        self.call = call
        self._path: Path = []
        self._last_read: tuple[str | None, Path] = None, []
        self._keys: list[set[str | int]] = []  # The keys so far of each open container.
        self._in_string = False
        self.is_mid_value = False  # The last entry promised more of its value.
        self._tree: JSON | None = exact_json.arguments_or_none(str(call.streamed)) if len(call.streamed) else None

    def read(self, entry: JSON) -> None:
        text, value = get.text(entry, "jsonPath"), _value(entry)
        if text != self._last_read[0]:  # A string's pieces all have the same path.
            self._last_read = text, _parse_path(text)
        path = self._last_read[1]
        continues = self.is_mid_value = bool(entry.get("willContinue"))
        if self._tree is None and self._in_string and path == self._path and isinstance(value, str):
            self._go_on_with_string(entry, continues)
            return
        if self._tree is None and (lead_in := self._move_to(path)) is not None:
            self._in_string = continues and isinstance(value, str)
            text = exact_json.dumps(value)
            if self._in_string:
                text = text.removesuffix('"')
            self._out.append(self.call, lead_in + text)
            return
        if self._tree is None:
            self._tree = exact_json.arguments_or_none(str(self.call.streamed) + self._closing(0)) or {}
        _store(self._tree, path, value)

    def _go_on_with_string(self, entry: JSON, continues: bool) -> None:
        self._in_string = continues
        if continues:
            self._out.read_piece(entry, _STRING_DELTA, partial(self._out.append_escaped, self.call))
        else:
            self._out.append(self.call, exact_json.escape(get.text(entry, "stringValue")) + '"')

    def close(self) -> None:
        if self._tree is None:
            self._out.append(self.call, self._closing(0) or "{}")
        else:
            closing.settle_text(self._out, self.call, exact_json.dumps(_joined(self._tree)))

    def _closing(self, depth: int) -> str:
        """The quote and the brackets that close all that is open below this depth."""
        brackets = ("]" if isinstance(step, int) else "}" for step in reversed(self._path[depth:]))
        return ('"' if self._in_string else "") + "".join(brackets)

    def _move_to(self, path: Path) -> str | None:
        """The text that leads from the last value to this one, or None if that would go backwards."""
        # How many steps the two paths share. None if one leads through the other.
        shared = _first_difference(self._path, path)
        text = ""
        if self._path:
            if shared is None or type(path[shared]) is not type(self._path[shared]):
                return None
            step, keys = path[shared], self._keys[shared]
            if step in keys or (isinstance(step, int) and step != len(keys)):
                return None  # A key comes again, or a list's items come out of order.
            text = self._closing(shared + 1) + "," + _key_text(step)
        depth = 0 if shared is None else shared + 1
        if any(step for step in path[depth:] if isinstance(step, int)):
            return None  # A new list starts at another position than 0.
        if depth:
            self._keys[depth - 1].add(path[depth - 1])
        self._path, self._keys[depth:] = path, [{step} for step in path[depth:]]
        return text + "".join("[" if isinstance(step, int) else "{" + _key_text(step) for step in path[depth:])


def _first_difference(one: Path, other: Path) -> int | None:
    for at, step in enumerate(one[: len(other)]):
        if step != other[at]:
            return at
    return None


def _key_text(step: str | int) -> str:
    return "" if isinstance(step, int) else f'"{exact_json.escape(step)}":'


def _value(entry: JSON) -> Any:
    for key in ("numberValue", "boolValue"):
        if (value := entry.get(key)) is not None:
            is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
            return int(value) if is_whole else value  # The SDK turns every number into a float.
    if "nullValue" in entry and not entry.get("stringValue"):
        return None
    return get.text(entry, "stringValue")


def _parse_path(text: str) -> Path:
    path: Path = []
    at = 1
    while step := _STEP(text, at):
        if len(path) == exact_json.MAX_DEPTH:
            raise exact_json.too_deep()
        name, position, quoted = step[1], step[2], step[3] or step[4] or ""
        if position and len(position) > 18:
            raise _too_far()
        path.append(int(position) if position else name or re.sub(r"\\(.)", r"\1", quoted))
        at = step.end()
    if not text.startswith("$") or at != len(text) or not path or isinstance(path[0], int):
        raise MalformedStreamError(f"{text!r:.100} is not a JSON path into an object")
    return path


def _too_far() -> LimitError:
    return LimitError(f"a partialArgs path skips more than {_MAX_SKIPPED_POSITIONS} array positions")


def _store(tree: JSON, path: Path, value: Any) -> None:
    """Put a value into the tree. A string is added to the one that is there."""
    node: Any = tree
    for step, next_step in pairwise(path):
        if _slot(node, step) is None:
            node[step] = [] if isinstance(next_step, int) else {}
        node = node[step]
    held = _slot(node, path[-1])
    if not isinstance(value, str):
        node[path[-1]] = value
        return
    if not isinstance(held, Rope):
        node[path[-1]] = Rope()
    if isinstance(held, str):
        value = held + value
    node[path[-1]].append(value)


def _slot(node: Any, step: str | int) -> Any:
    """What the container holds at this step. A list grows to have the position."""
    if isinstance(step, str) and isinstance(node, dict):
        return node.get(step)
    if isinstance(step, str) or not isinstance(node, list):
        raise MalformedStreamError("two partialArgs paths disagree about the type of a value")
    if step > len(node) + _MAX_SKIPPED_POSITIONS:
        raise _too_far()
    node += [None] * (step + 1 - len(node))
    return node[step]


def _joined(node: Any) -> Any:
    if isinstance(node, dict):
        return dict(zip(node, map(_joined, node.values()), strict=True))
    if isinstance(node, list):
        return list(map(_joined, node))
    return str(node) if isinstance(node, Rope) else node
