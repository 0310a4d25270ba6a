"""The transforms as users write them. Each describes the work, and every stream starts a stage of its own from it."""

import re
from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from blockfold._chunks.fragments import CLIENT_CALLS, PROSE_TYPES
from blockfold._decode.engine import Engine
from blockfold._transforms.engine import TransformedEngine
from blockfold._transforms.markup.families import family_named
from blockfold._transforms.markup.recognition import family_of, start_by_prompt, start_by_template
from blockfold._transforms.markup.route import CallLimits, MarkupStage
from blockfold._transforms.markup.schemas import schemas_of
from blockfold._transforms.markup.syntax import Start, Syntax
from blockfold._transforms.markup.template_files import chosen_template, template_at
from blockfold._transforms.reach import reach_of
from blockfold._transforms.rewriting import RewritingStage
from blockfold._transforms.stage import DroppingStage, Stage
from blockfold._transforms.substitution import Replacement, Substitution
from blockfold._transforms.units import Unit, Units, ending_of
from blockfold.blocks import KNOWN_BLOCK_TYPES

ProseType = Literal["text", "reasoning", "refusal"]
# A call changes its type as it streams, so it is dropped in all its states or in none.
_CALL_STATES = (CLIENT_CALLS, ("server_tool_call", "server_tool_call_chunk"))


class Transform:
    """The base of every transform. To write your own, give a subclass a `change` method.

    `change` gets each whole `unit` of the blocks whose type is in `kinds`, so its result never depends on how the
    text was split. A unit is what `Regroup` takes. Each stream works on a shallow copy of the transform.

    ```pycon
    >>> class Shout(Transform):
    ...     def change(self, text):
    ...         return text.upper()
    >>> normalize("At noon.", "text", transforms=[Shout()]).text
    'AT NOON.'

    ```
    """

    __module__ = "blockfold.transforms"
    unit: Unit = "word"
    kinds: Iterable[ProseType] = ("text",)

    def change(self, text: str) -> str:
        """What to give in the place of one unit, which includes the white space that ends it."""
        return text

    def _engine_around(self, engine: Engine, transforms: "list[Transform]") -> TransformedEngine:
        return TransformedEngine(engine, [transform._stage() for transform in transforms])  # noqa: SLF001

    def _stage(self) -> Stage:
        own, ending = copy(self), ending_of(self.unit)
        has_change = getattr(own.change, "__func__", None) is not Transform.change
        return RewritingStage(_prose_types(self.kinds), lambda: Units(ending, own.change), may_hide_text=has_change)


class Regroup(Transform):
    """Gives text in whole units: `"word"`, `"line"`, `"sentence"`, or a pattern for what ends one.

    A chunk holds one unit or several, and the message is the same as without it.

    ```pycon
    >>> pieces = iter(["At no", "on. Or la", "ter."])
    >>> [chunk.text for chunk in stream_sync(pieces, "text", transforms=[Regroup("sentence")]) if chunk.text]
    ['At noon. ', 'Or later.']

    ```
    """

    __module__ = "blockfold.transforms"

    def __init__(self, by: Unit) -> None:
        self.unit = ending_of(by)


class Replace(Transform):
    """`re.sub` on the blocks whose type is in `kinds`. Adjacent text is searched as one, as the reader sees it.

    A match must show within `longest` characters, which is the most that is held back. One that is still growing then
    is replaced to its end. `replacement` is a template or a function of the match, as for `re.sub`.

    ```pycon
    >>> hide = Replace(r"\\d{4}", "####", longest=4)
    >>> stream_sync(iter(["The PIN is 12", "34."]), "text", transforms=[hide]).collect().text
    'The PIN is ####.'

    ```
    """

    __module__ = "blockfold.transforms"

    def __init__(
        self,
        pattern: str | re.Pattern[str],
        replacement: Replacement,
        *,
        longest: int,
        kinds: Iterable[ProseType] = ("text", "reasoning", "refusal"),
    ) -> None:
        if type(longest) is not int or longest < 1:
            raise ValueError("longest is a whole number of characters from 1 up")
        if not isinstance(replacement, str) and not callable(replacement):
            raise TypeError(f"replacement is text or a function of the match, not {type(replacement).__name__}")
        compiled = re.compile(pattern)
        compiled.sub(replacement if isinstance(replacement, str) else "", "")  # A bad template fails here.
        self.kinds = _prose_types(kinds)
        self._arguments = compiled, replacement, longest, reach_of(compiled)

    def _stage(self) -> Stage:
        return RewritingStage(_prose_types(self.kinds), partial(Substitution, *self._arguments), True, is_search=True)


class Drop(Transform):
    """Leaves out the blocks of these types. `"tool_call"` covers calls that are unfinished or invalid too.

    ```pycon
    >>> thoughtful = normalize("<think>Hm.</think>Noon.", "text", transforms=[Markup("hermes"), Drop("reasoning")])
    >>> thoughtful.content_blocks
    [{'type': 'text', 'text': 'Noon.'}]

    ```
    """

    __module__ = "blockfold.transforms"

    def __init__(self, *kinds: str) -> None:
        if unknown := [kind for kind in kinds if kind not in KNOWN_BLOCK_TYPES]:
            raise ValueError(f"unknown block type {unknown[0]!r}: choose from {', '.join(sorted(KNOWN_BLOCK_TYPES))}")
        self._dropped = frozenset(kinds)
        for states in _CALL_STATES:
            if states[0] in kinds:
                self._dropped |= set(states)
            elif named := self._dropped.intersection(states):
                raise ValueError(f"{min(named)!r} is only a state of a call: drop {states[0]!r}")

    def _stage(self) -> Stage:
        return DroppingStage(self._dropped)


class Markup(Transform):
    """Reads the reasoning and the tool calls that an open model writes as markup in its text.

    `family` names the model's markup. `tools` are the definitions that it was offered, in any format's spelling.
    `starts_in_reasoning` says that the prompt has opened the reasoning, so that only its end tag comes. If it
    is None, an end tag with no opening tag shows that, and the text before that tag is then taken back as reasoning.

    ```pycon
    >>> raw = '<tool_call>{"name": "tide", "arguments": {"port": "Oban"}}</tool_call>'
    >>> message = normalize(raw, "text", transforms=[Markup("hermes")])
    >>> message.tool_calls[0]["args"], message.finish_reason
    ({'port': 'Oban'}, 'tool_call')

    ```
    """

    __module__ = "blockfold.transforms"

    def __init__(
        self, family: str, *, tools: Iterable[Any] | None = (), starts_in_reasoning: bool | None = None
    ) -> None:
        self._family = family_named(family)
        self._syntax = Syntax(self._family, schemas_of(tools or ()))
        self._limits = CallLimits()
        self._start = Start.REASONING if starts_in_reasoning else Start.TEXT
        if starts_in_reasoning is None:
            self._start = self._family.start

    @classmethod
    def from_template(
        cls,
        template: str | Mapping[str, str] | PathLike[str],
        *,
        tools: Iterable[Any] | None = (),
        prompt: str | None = None,
    ) -> "Markup":
        """The `Markup` for a model's chat template, such as `tokenizer.chat_template`. Nothing in it is evaluated.

        A `Path` names a template's file or a model's folder. `prompt` is the rendered text, which tells whether the
        answer starts inside reasoning. A template of no known family raises `ValueError`.

        ```pycon
        >>> markup = Markup.from_template("... <tool_call>{{ call | tojson }}</tool_call> ...", prompt="... <think>")
        >>> normalize("Hm.</think>Noon.", "text", transforms=[markup]).reasoning
        'Hm.'

        ```
        """
        source = template_at(Path(template)) if isinstance(template, PathLike) else chosen_template(template)
        if source is None:
            raise TypeError(f"template is a chat template's text or a Path, not {template!r:.80}")
        if prompt is not None and not isinstance(prompt, str):
            raise TypeError(f"prompt is the rendered text, as tokenize=False gives it, not {type(prompt).__name__}")
        markup = cls(family_of(source), tools=tools)
        family = markup._family
        markup._start = start_by_template(source, family) if prompt is None else start_by_prompt(prompt, family)
        return markup

    def _stage(self) -> Stage:
        return MarkupStage(self._syntax, self._start, self._limits)


def for_request(markup: Markup, tools: Iterable[Any], limits: CallLimits) -> Markup:
    """A copy that knows a request's tools, unless it has its own, and which calls that request allows."""
    informed = copy(markup)
    own = vars(informed)
    own["_limits"] = limits
    if not own["_syntax"].schemas:
        own["_syntax"] = Syntax(own["_family"], schemas_of(tools))
    return informed


def _prose_types(kinds: Iterable[ProseType]) -> tuple[ProseType, ...]:
    listed = (kinds,) if isinstance(kinds, str) else tuple(kinds)
    if any(kind not in PROSE_TYPES for kind in listed):
        raise ValueError(f"kinds are some of {', '.join(PROSE_TYPES)}, not {listed!r}")
    return listed  # type: ignore[return-value]
