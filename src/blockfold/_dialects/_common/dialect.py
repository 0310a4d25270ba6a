"""What a dialect's folder offers to the rest of blockfold."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from blockfold._chunks.fragment_types import Fragment
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.encoder import DialectEncoder
from blockfold._dialects._common.inbound import InboundMessage
from blockfold._dialects._common.outbound import OutboundMessage, Target, ToolResult
from blockfold._dialects._common.reader import Reader


def _nothing(_: JSON) -> None:
    return None


def _never(_: JSON) -> bool:
    return False


class Dialect(NamedTuple):
    name: str
    reader: type[Reader]
    # The history fields of a request.
    request: Callable[[list[OutboundMessage], Target], JSON]
    # The fragments for a block of stored content, or None if it is not in this dialect's spelling.
    read_block: Callable[[JSON], list[Fragment] | None] = _nothing
    # A tool result that stands among stored content, or None if this block is not one.
    read_result: Callable[[JSON], ToolResult | None] = _nothing
    max_id_length: int = 64  # Of a call's id in a request.
    has_developer_role: bool = False
    # Whether this non_standard value only steers the provider, as a cache marker does. No other provider misses it.
    is_directive: Callable[[JSON], bool] = _never
    keeps_history: bool = False  # The provider may hold the earlier messages, so a result may come without its call.
    checks_own_calls: bool = False  # Its calls must come back as its own, even if they are not signed.
    wants_unsigned_reasoning: bool = False  # It reads the reasoning that led to a call again.
    # For a format that blockfold can serve: how it writes an answer, and how it reads a request's history.
    encoder: type[DialectEncoder] | None = None
    read_request: Callable[[JSON], Iterable[InboundMessage]] | None = None
