"""What a tool has returned, as the content of its result: blocks stay blocks, and other data becomes JSON text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from itertools import islice
from typing import Any

from blockfold._chunks.fragments import MEDIA_TYPES, PROSE_TYPES, extras_of
from blockfold._errors import LimitError
from blockfold._json import exact_json
from blockfold._messages.content import read_json

_MEDIA_DATA = frozenset({"url", "base64", "file_id", "text"})
# Blocks that providers take in a result and that have no standard form, each with a required field and its type.
_NATIVE_TYPES = {
    "non_standard": ("value", dict),
    "search_result": ("content", list),
    "tool_reference": ("tool_name", str),
    "document": ("source", dict),
    "browser_state": ("tabs", list),
}
_NATIVE_KEYS = ("json", "searchResult", "cachePoint")  # Bedrock's have no type, and hold an object.
_BLOCK_EXTRAS = frozenset(
    {"cache_control", "prompt_cache_breakpoint", "citations", "detail", "filename", "_meta", "meta"}
)


def as_content(output: object) -> str | Sequence[Any]:
    """A string or a list of content blocks as it is, and anything else as JSON text."""
    if isinstance(output, str):
        return output
    data = _as_json(output)
    if isinstance(data, list) and _is_content(data):
        return data
    return exact_json.dumps(data)


def _is_content(entries: list[Any]) -> bool:
    """Strings may stand among blocks. A list of strings alone is data, since joining them would lose their borders."""
    others = [entry for entry in entries if not isinstance(entry, str)]
    return bool(others) and all(map(_is_block, others))


def _is_block(entry: object) -> bool:
    """A row of data may have a field named `type` or `text` too. It shows by fields that no such block has."""
    if not isinstance(entry, dict):
        return False
    is_typed = "type" in entry
    if not is_typed and len(entry) != 1:
        return False
    if "id" in entry and not str(entry["id"]).startswith("lc_"):  # Only LangChain names the blocks of a result.
        return False
    blocks, spelling = read_json([entry], None)
    if not blocks:  # An empty text.
        return "text" in entry
    (block, *_) = blocks
    if block["type"] == "non_standard":
        return _is_native_block(entry)
    if block["type"] in MEDIA_TYPES and _MEDIA_DATA.isdisjoint(block):
        return False
    if block["type"] not in (*PROSE_TYPES, *MEDIA_TYPES):
        return False
    strays = extras_of(block).keys() & entry.keys()
    return strays <= _BLOCK_EXTRAS or (spelling is not None and block["type"] in MEDIA_TYPES)


def _is_native_block(entry: dict[str, Any]) -> bool:
    if "type" not in entry:
        return any(isinstance(entry.get(key), dict) for key in _NATIVE_KEYS)
    if str(entry["type"]) not in _NATIVE_TYPES:
        return False
    field, kind = _NATIVE_TYPES[entry["type"]]
    return isinstance(entry.get(field), kind)


def drained(rows: Iterator[Any]) -> list[Any]:
    """All that a generator, a cursor or another iterator gives. An endless one raises `LimitError`."""
    listed = list(islice(rows, exact_json.MAX_VALUES + 1))
    if len(listed) > exact_json.MAX_VALUES:
        raise LimitError(f"a tool's result has more than {exact_json.MAX_VALUES:,} items")
    return listed


def _has_labels(array: Any) -> bool:
    """Whether this is a pandas Series whose index says more than each value's position."""
    return hasattr(array, "keys") and list(array.keys()) != list(range(len(array)))


def _as_json(value: Any, depth: int = 0) -> Any:
    """The tool has run, so its result must not be lost over a type. What JSON has no form for goes as its `str`."""
    if depth > exact_json.MAX_DEPTH // 2:
        raise exact_json.too_deep()
    if value is None or isinstance(value, (str, int, float)):
        return exact_json.clean(value)
    if isinstance(value, (bytes, bytearray)) or hasattr(value, "isoformat"):
        return exact_json.plain(value)
    if hasattr(value, "tolist") and not _has_labels(value):  # NumPy's arrays and numbers.
        return _as_json(value.tolist(), depth + 1)
    if isinstance(value, Enum):
        return _as_json(value.value, depth + 1)
    if hasattr(value, "model_dump"):
        return _as_json(value.model_dump(by_alias=True), depth + 1)
    if is_dataclass(value):
        return {field.name: _as_json(getattr(value, field.name), depth + 1) for field in fields(value)}
    if isinstance(value, Mapping) or hasattr(value, "keys"):  # sqlite3's rows have only `keys`.
        return {str(key): _as_json(item, depth + 1) for key, item in dict(value).items()}
    if isinstance(value, Collection):
        return [_as_json(item, depth + 1) for item in value]
    if isinstance(value, Iterator):
        return _as_json(drained(value), depth)
    return str(value)
