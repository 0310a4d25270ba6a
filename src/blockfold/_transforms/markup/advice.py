"""Warnings for a text in which `Markup` found no call because it was set up wrongly."""

import re
from functools import cache

from blockfold._transforms.markup.families import FAMILIES
from blockfold._transforms.markup.likeness import ANY_NAME
from blockfold._transforms.markup.syntax import Family, Form, Syntax
from blockfold._transforms.markup.templates import is_field, parts_of

_CODE = re.compile(r"(`{3,}|~{3,})(?!json\n\{[^\n]*\n```<|<｜|`).*?(?:\1|\Z)|`[^`\n]+`(?!`)", re.DOTALL)
_MOST_TEXT = 8192  # From each end of a text. Reasoning opens it, and calls end it.
_MOST_NAMES = 3


@cache
def _beginning(form: Form) -> re.Pattern[str]:
    """A pattern for a call up to the start of its arguments."""
    parts = parts_of(f"{form.opening} {form.head}")
    pieces = [
        (r"[\w .=]{0,40}" if part == "{rest}" else ANY_NAME) if is_field(part) else re.escape(part) for part in parts
    ]
    return re.compile(r"\s*".join([*pieces, f"(?:{form.grammar.beginning(form)})"]))


def _evidence(family: Family, text: str, prose: str) -> int:
    """The length of the longest piece of the text that only this family's markup explains."""
    lengths = [
        len(found[0])
        for form in family.forms
        if form.is_marked and form.start and form.start in text and (found := _beginning(form).search(text))
    ]
    lengths += [len(end) for _, end in family.reasoning_tags if end in prose]
    for template, kind in family.switches.items():
        if kind == "reasoning" and (header := template.replace(" ", "")) in prose:
            lengths.append(len(header))
    return max(lengths, default=0)


def _unquoted(text: str) -> str:
    return _CODE.sub("", text if len(text) <= 2 * _MOST_TEXT else f"{text[:_MOST_TEXT]}\n{text[-_MOST_TEXT:]}")


def advice_on(text: str, prose: str, syntax: Syntax) -> str | None:
    """A warning for a model's whole text that gave no runnable call. `prose` is the part that stayed text."""
    if "<" not in text and "[" not in text and "{" not in text:
        return None
    text, prose = _unquoted(text), _unquoted(prose)
    evidence = {name: _evidence(family, text, prose) for name, family in FAMILIES.items()}
    most = max(evidence.values())
    if most > _evidence(syntax.family, text, prose):
        names = sorted((name for name in evidence if evidence[name] == most), key=lambda name: name != "hermes")
        listed = " or ".join(map(repr, names[:_MOST_NAMES]))
        return f"the text has markup of the family {listed}: name that family, or use the model's chat template"
    unmarked = [form for form in syntax.family.forms if not form.is_marked]
    if not syntax.schemas and any(_beginning(form).match(prose.lstrip()) for form in unmarked):
        return "the text looks like a call with no marker, which is read only if it names a tool in tools="
    return None
