"""What a dialect's folder offers to the rest of blockfold."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from blockfold._chunks.types import Fragment
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.posted import Posted
from blockfold._dialects._common.reader import Reader
from blockfold._dialects._common.speaker import Speaker
from blockfold._dialects._common.turns import Target, ToolResult, Turn


def _nothing(_: JSON) -> None:
    return None


class Dialect(NamedTuple):
    name: str
    reader: type[Reader]
    # The history fields of a request.
    request: Callable[[list[Turn], Target], JSON]
    # The fragments for a block of stored content, or None if it is not in this dialect's spelling.
    read_block: Callable[[JSON], list[Fragment] | None] = _nothing
    # A tool result that stands among stored content, or None if this block is not one.
    read_result: Callable[[JSON], ToolResult | None] = _nothing
    max_id_length: int = 64  # Of a call's id in a request.
    has_developer_role: bool = False
    # For a format that blockfold can serve: how it writes an answer, and how it reads a request's history.
    speaker: type[Speaker] | None = None
    read_request: Callable[[JSON], Iterable[Posted]] | None = None
