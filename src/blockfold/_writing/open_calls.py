"""A history that goes on past a call with no result is refused by every provider, so such a call gets a failed one."""

from collections import Counter
from collections.abc import Iterator

from blockfold import _dialects
from blockfold._chunks.types import Fragment
from blockfold._data.faults import Malformed
from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects._common.turns import ToolResult
from blockfold._messages.message import Message, blocks_of, origin_of
from blockfold._messages.transcript import failed_result

_REASON = "The call gave no result."
_BY_ORDER = ""  # Gemini's own results may have no id.


def native_result(block: Fragment, source: Dialect) -> ToolResult | None:
    """A result that stands among a message's blocks, in that dialect's own spelling."""
    try:
        result = source.read_result(block["value"]) if block["type"] == "non_standard" else None
    except Malformed:
        return None
    return result if result and isinstance(result.content, (str, list)) else None


def with_open_calls_failed(conversation: list[Message]) -> list[Message]:
    """The calls of the last answer stay open, and those of an incomplete one are left out later."""
    cured: list[Message] = []  # Last first.
    results: list[Message] = []  # The tool messages that follow the message at hand.
    unclaimed: Counter[object] = Counter()  # The ids of all later results whose calls have not been met.
    goes_on = False
    for message in reversed(conversation):
        unclaimed.update(_answered_ids(message))
        if message.role == "tool":
            results.append(message)
            continue
        open_ids = [call["id"] for call in message.tool_calls if not _claim(unclaimed, call["id"])]
        if goes_on and message.complete and message.role == "assistant":
            cured += [failed_result(call_id, _REASON) for call_id in reversed(open_ids)]
        cured += [*results, message]
        results, goes_on = [], True
    return [*cured, *results][::-1]


def _claim(unclaimed: Counter[object], call_id: str | None) -> bool:
    for key in (call_id, _BY_ORDER):
        if unclaimed[key]:
            unclaimed[key] -= 1
            return True
    return False


def _answered_ids(message: Message) -> Iterator[object]:
    if message.role == "tool":
        yield message.tool_call_id
        return
    source = _dialects.every().get(origin_of(message) or "")
    for block in blocks_of(message):
        if block["type"] == "server_tool_result":
            yield block["tool_call_id"] or None
        elif source and (result := native_result(block, source)):
            yield result.call_id
        elif block["type"] == "non_standard" and "_output" in str(block["value"].get("type")):  # Responses has many.
            yield str(block["value"].get("call_id") or block["value"].get("id"))
