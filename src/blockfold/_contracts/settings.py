"""All of a request but its history, in terms that no format owns. Each dialect's `settings.py` spells them."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, get_args

from blockfold._errors import InvalidDataError
from blockfold._json.exact_json import JSON

Effort = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
MODES = ("auto", "none", "required")
SAMPLING = ("temperature", "top_p", "top_k")
ToolKind = Literal["function", "custom", "web_search", "web_fetch", "code_execution", "tool_search", "other"]
Settings = dict[str, Any]  # By the names in `CHECKS`. One that says nothing is left out.


class Tool(NamedTuple):
    """One tool of any kind."""

    kind: ToolKind
    name: str
    description: str = ""
    schema: JSON | None = None
    namespace: str = ""
    strict: bool = False
    options: Mapping[str, Any] = {}  # The rest of its definition, by the provider's names.
    origin: str = ""  # The dialect in whose spelling it came.
    native: JSON | None = None  # The definition that holds it, as it came.
    is_class: bool = False  # It is a Pydantic class, whose schema may be made stricter.

    @property
    def is_clients(self) -> bool:
        return self.kind in ("function", "custom")


class Field(NamedTuple):
    """Where a format keeps a setting that differs from the others' only in name, and which values it takes."""

    path: str  # With dots.
    least: float = -math.inf
    most: float = math.inf  # For a string, a list or an object of strings, of its length.
    words: Mapping[str, str] | None = None  # The format's own word for each of ours.


class Check(NamedTuple):
    """What a setting's value must be."""

    wanted: str
    passes: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return (type(value) is int and abs(value) < 2**64) or (type(value) is float and math.isfinite(value))


def _is_whole(value: Any) -> bool:
    return _is_number(value) and value == int(value)


def _is_reasoning(value: Any) -> bool:
    return type(value) is bool or (type(value) is int and 0 < value < 2**32) or value in EFFORTS


def are_texts(values: Iterable[Any]) -> bool:
    return all(type(value) is str for value in values)


TEXT = Check("a string", lambda value: type(value) is str)
FLAG = Check("true or false", lambda value: type(value) is bool)
OBJECT = Check("an object", lambda value: type(value) is dict)
LIST = Check("a list", lambda value: type(value) is list)
TEXTS = Check("a list of strings", lambda value: type(value) in (list, tuple) and are_texts(value))
WHOLE = Check("a whole number", _is_whole)
_COUNT = Check("a whole number from 1 up", lambda value: _is_whole(value) and value > 0)
_NUMBER = Check("a number", _is_number)
_FROM_ZERO = Check("a number from 0 up", lambda value: _is_number(value) and value >= 0)

CHECKS = {
    **dict.fromkeys(("model", "tool_choice", "schema_name", "schema_description", "user", "verbosity"), TEXT),
    **dict.fromkeys(("service_tier", "prompt_cache_key", "prompt_cache_retention", "safety_identifier"), TEXT),
    **dict.fromkeys(
        ("stream", "parallel_tool_calls", "json_mode", "strict_schema", "show_reasoning", "logprobs"), FLAG
    ),
    **dict.fromkeys(("schema", "metadata", "moderation", "prompt_cache_options", "cache_control"), OBJECT),
    **dict.fromkeys(("frequency_penalty", "presence_penalty"), _NUMBER),
    **dict.fromkeys(("seed", "top_k", "top_logprobs"), WHOLE),
    **dict.fromkeys(("stop", "allowed_tools"), TEXTS),
    **dict.fromkeys(("temperature", "top_p"), _FROM_ZERO),
    "max_tokens": _COUNT,
    "reasoning": Check(f"True, False, a budget of tokens, or one of {', '.join(EFFORTS)}", _is_reasoning),
}
# What every format does anyway, so that it is no loss where there is no field for it.
DEFAULTS = {
    **dict.fromkeys(("frequency_penalty", "presence_penalty", "top_logprobs"), 0),
    **dict.fromkeys(("logprobs", "json_mode", "strict_schema"), False),
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}


def checked(value: Any, check: Check, place: str) -> Any:
    if value is None:
        return None
    if not check.passes(value):
        raise InvalidDataError(f"{place!r} must be {check.wanted}")
    return int(value) if check in (WHOLE, _COUNT) else value


def function_tool(definition: JSON, schema_key: str, *known: str) -> Tool:
    """A function in the spelling that most formats share. `known` are fields that say nothing more."""
    name = checked(definition.get("name"), TEXT, "name")
    if not name:
        raise InvalidDataError("'name' is missing")
    read = ("type", "name", "description", "strict", schema_key, *known)
    return Tool(
        "function",
        name,
        checked(definition.get("description"), TEXT, "description") or "",
        checked(definition.get(schema_key), OBJECT, schema_key),
        strict=bool(checked(definition.get("strict"), FLAG, "strict")),
        options=options_of(definition, *read),
    )


def options_of(definition: JSON, *known: str) -> JSON:
    return {key: value for key, value in definition.items() if key not in known and value not in (None, [], {})}
