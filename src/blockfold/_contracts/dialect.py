"""What a dialect's folder offers for reading. `api.py` has the rest, which loads only when something is written."""

from collections.abc import Callable
from typing import Any, NamedTuple

from blockfold._accumulate.reader import Reader
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.names import DialectName, LiveDialectName
from blockfold._json.exact_json import JSON


class ToolResult(NamedTuple):
    """A tool result that was stored in a provider's own spelling."""

    call_id: str
    content: str | list[Any]
    failed: bool = False


class Dialect(NamedTuple):
    """How one provider's responses and stored content are read."""

    name: DialectName | LiveDialectName
    reader: type[Reader]
    # The fragments for a block of stored content, or None if it is not in this dialect's spelling.
    read_block: Callable[[JSON], list[Fragment] | None] = lambda _: None
    # A tool result that stands among stored content, or None if this block is not one.
    read_result: Callable[[JSON], ToolResult | None] = lambda _: None
    # Whether this non_standard value only steers the provider, as a cache marker does. No other provider misses it.
    is_directive: Callable[[JSON], bool] = lambda _: False
