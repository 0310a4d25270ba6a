"""What is known not to hold an answer's text.

Providers quote the text in ever new places: guardrail traces, log probabilities, explanations and error bodies. So once
a transform has hidden some, only what is listed here goes on.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from blockfold._chunks.fragments import WITHDRAWN
from blockfold._chunks.marks import DECLARED, OWN_KEY
from blockfold._json.exact_json import JSON

_SAFE_METADATA = frozenset(
    {OWN_KEY, "finish_reason", "native_finish_reason", "stop_sequence", "usage", "metrics", "created_at", "createTime"}
    | {"provider", "service_tier", "system_fingerprint", "container", "reasoning_field", "think_tags"}
)
_OWN_EXTRAS = {DECLARED, WITHDRAWN, "redacted_content", "extra_content"}  # The last holds Gemini's signature.
_SAFE_EXTRAS = frozenset(
    {"block_type", "type", "field", "format", "phase", "status", "category"}
    | {"caller"}  # Anthropic's type and id of the server tool that made a call, which it needs back.
    | _OWN_EXTRAS
)
# Fields whose strings name or prove something. The provider refuses them if they are changed.
_OPAQUE_KEY = re.compile(r"type|source|signature|encrypted_\w+|(.*_)?(id|ids|url|uri)|.*(Id|Uri|Url)")


def _is_opaque(key: str, value: str) -> bool:
    """Whether a string names or proves something. A `source` may be a URL, or a label in words."""
    return bool(_OPAQUE_KEY.fullmatch(key)) and not (key == "source" and " " in value)


def _is_number(value: object) -> bool:
    """A single number or flag spells no text. A list of numbers may be its tokens."""
    return isinstance(value, (int, float))


def split_metadata(metadata: JSON) -> tuple[JSON, JSON]:
    """The fields that hold no text of the answer, and those that may."""
    safe = {key: value for key, value in metadata.items() if key in _SAFE_METADATA or _is_number(value)}
    return safe, {key: value for key, value in metadata.items() if key not in safe}


def split_extras(extras: JSON) -> tuple[JSON, JSON]:
    """The extras of a block that hold none of its text, and those that may."""
    safe = {
        key: value
        for key, value in extras.items()
        if key in _SAFE_EXTRAS or _is_number(value) or (isinstance(value, str) and _is_opaque(key, value))
    }
    return safe, {key: value for key, value in extras.items() if key not in safe}


def with_strings_changed(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """A copy in which each string has been changed, apart from ids, URLs and proofs."""
    if isinstance(value, dict):
        return {name: with_strings_changed(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_strings_changed(item, change, key) for item in value]
    return change(value) if isinstance(value, str) and not _is_opaque(key, value) else value


def strings_in(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            waiting += (*item, *item.values())
        elif isinstance(item, list):
            waiting += item
