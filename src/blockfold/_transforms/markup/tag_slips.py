"""Slips in tagged arguments. A bare value takes any text, so a broken tag would become part of the value before it."""

import re
from collections.abc import Collection

from blockfold._transforms.markup.likeness import (
    any_of,
    count_markers,
    is_marker,
    loosely,
    markers_in,
    may_hold,
    near,
    tokens_of,
)
from blockfold._transforms.markup.literals import could_be
from blockfold._transforms.markup.schemas import Schema
from blockfold._transforms.markup.syntax import Form
from blockfold._transforms.markup.templates import marker_of

_ANY_KEY = r"[\w.-]{1,64}"
_IN_A_SENTENCE = tuple(" \"'`.,;:)")  # What follows a tag that a value only names.
_BEFORE_A_NAMED_TAG = tuple(" \"'`(")


def _is_only_named(tag: re.Match[str]) -> bool:
    """Whether a tag stands in a sentence or in quotes, where a template never puts one."""
    text = tag.string
    after = text[tag.start() + len(tag[0].rstrip()) :]
    return text[: tag.start()].endswith(_BEFORE_A_NAMED_TAG) and after.startswith(_IN_A_SENTENCE)


class TagSlips:
    """Knows the templates round each value of one call, and the schema of those values."""

    def __init__(self, opening: str, closing: str, form: Form, schema: Schema) -> None:
        self._opening, self._closing, self._form, self._schema = opening, closing, form, schema
        self._markers = markers_in(opening, closing)

    def _openings(self, text: str) -> list[re.Match[str]]:
        """The tags in any spelling that open one of the tool's arguments."""
        key = f"(?P<key>{any_of(self._schema.keys) if self._schema.keys else _ANY_KEY})"
        if '"' not in self._opening:  # Models put quotes round a key that should have none.
            key = f"[\"'=]?{key}[\"']?"
        pattern = loosely(self._opening, {"{key}": key, "{type}": r"(?P<type>[\w|\[\]]*)"}, keeps_ends=True)
        return [found for found in re.finditer(rf"(?=\S){pattern}", text) if count_markers(found)]

    def has_run_on(self, key: str, value: str, given: Collection[str]) -> bool:
        """Whether a value has taken in markup that was meant as such. `given` are all the keys of its call."""
        if not may_hold(value, self._markers):
            return False
        closing = self._closing.replace("{key}", key)
        opening = marker_of(self._opening)
        absent = [other for other in self._schema.keys if other not in given]
        before, has_closing, rest = value.rpartition(closing)
        # A value that is XML may have elements with the closing's name.
        opened = max(before.count(opening), before.count(closing.replace("</", "<").removesuffix(">")))
        is_unpaired = has_closing and before.count(closing) >= opened
        if is_unpaired and (not rest.strip() or self._could_be_another_value(rest, absent)):
            return True
        last_token = tokens_of(self._opening)[-1]
        if is_marker(last_token) and rest == value and value.startswith(last_token):
            return True
        if value.endswith(tokens_of(closing)[0]) and len(tokens_of(closing)) > 1:
            return True
        if re.search(rf"{re.escape(marker_of(self._form.head))}[^\n]{{1,200}}?\s*{re.escape(opening)}", rest):
            return True  # The next call.
        for found in self._openings(rest):
            if rest == value and not rest[: found.start()].strip():
                return True  # The value's own opening, doubled.
            if found["key"] not in given and (found["key"] in self._schema.required or not _is_only_named(found)):
                return True
        return False

    def _could_be_another_value(self, rest: str, absent: list[str]) -> bool:
        """Whether the text after an end tag with no opening could be an argument whose opening is missing."""
        if any(key in self._schema.required for key in absent):
            return True
        if rest.startswith(_IN_A_SENTENCE):
            return False
        if not self._schema.keys or may_hold(rest, self._markers):
            return True
        return any(could_be(rest.rpartition(">")[2], self._schema.of_key(key).types) for key in absent)

    def respelled(self, written: str, is_last: bool, is_padded: bool) -> str | None:
        """The arguments with their tags as they should be, or None unless they have exactly one reading.

        `is_last` says that no prose follows the call's end, which could otherwise be quoted in its last value.
        """
        openings = self._openings(written)
        first = openings[0].start() if openings else len(written)
        if re.sub("|".join(map(re.escape, self._markers)), "", written[:first]).strip():
            return None
        if len({found["key"] for found in openings}) < len(openings):
            return None
        arguments = []
        for found, following in zip(openings, [*openings[1:], None], strict=False):
            text = written[found.end() : following.start() if following else None]
            key = found["key"]
            closing = self._closing.replace("{key}", key)
            value = self._without_closing(text, closing)
            if value is None and self._needs_no_closing(text, following, is_last, is_padded):
                value = text
            if value is None or (value := self._without_stray_start(found, value)) is None:
                return None
            if re.search("|".join(map(near, self._markers)), value):
                return None
            if not could_be(value, self._schema.of_key(key).types):
                return None
            opening = self._opening.replace("{key}", key).replace("{type}", found.groupdict().get("type") or "")
            arguments.append(opening + value + closing)
        return "".join(arguments)

    def _without_closing(self, text: str, closing: str) -> str | None:
        first, *others = (near(token, keeps_ends=True) for token in tokens_of(closing))
        found = re.search(rf"(?:{first}{''.join(others)}\s*){{1,2}}\Z", text)
        return text[: found.start()] if found else None

    def _needs_no_closing(self, text: str, following: re.Match[str] | None, is_last: bool, is_padded: bool) -> bool:
        """Whether what follows a value with no end tag must be markup, and so is not a part of that value."""
        if text.removesuffix("\n" if is_padded else "").endswith("\n"):  # The value's newline, or the template's?
            return False
        if following is None:
            return is_last
        return text.endswith("\n") or following["key"] in self._schema.required

    def _without_stray_start(self, opening: re.Match[str], value: str) -> str | None:
        """The value after an opening tag, or None if that tag's end is too broken to tell where the value starts."""
        last_token = tokens_of(self._opening)[-1]
        if opening[0].endswith(last_token) or (is_marker(last_token) and opening[0].endswith(">")):
            return value
        if not is_marker(last_token) and value.startswith("="):  # Qwen3-Coder writes `<parameter=key=value`.
            return value[1:]
        return None
