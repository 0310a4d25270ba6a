"""What a provider takes back of an answer that was stopped, that failed or that hit a limit."""

from blockfold import _dialects
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import is_signed


def finished_blocks(blocks: list[Fragment], answered: set[str | None] | None, origin: str | None) -> list[Fragment]:
    """For an answer that is not complete. `answered` are the calls with results, or None if those are yet to come."""
    if blocks and blocks[-1]["type"] == "server_tool_result" and "output" not in blocks[-1]:  # It had only opened.
        blocks = blocks[:-1]
    signed_ids = {block.get("id") for block in blocks if is_signed(block)} - {None}
    has_call = any(block["type"] == "tool_call" and (answered is None or block["id"] in answered) for block in blocks)

    def is_whole(block: Fragment) -> bool:
        if block["type"] == "reasoning" and "id" in block:
            return is_signed(block) or block["id"] in signed_ids
        if block["type"] == "reasoning":  # DeepSeek signs nothing, and wants the reasoning that led to a call.
            return is_signed(block) or has_call
        if block["type"] == "text":  # Its citations may have come first.
            return bool(block["text"]) or is_signed(block)
        if block["type"] == "tool_call":
            return answered is None or block["id"] in answered
        if block["type"] == "non_standard":  # A compaction that had only opened.
            return list(block["value"]) != ["type"]
        return True

    if origin in _dialects.NAMES:
        return _dialects.api_named(origin).whole_blocks(blocks, is_whole)
    return list(filter(is_whole, blocks))


def without_loose_ends(blocks: list[Fragment]) -> list[Fragment]:
    """Providers reject a server call with no result, and reasoning that leads to nothing."""
    with_result = {block["tool_call_id"] for block in blocks if block["type"] == "server_tool_result"}
    kept = [block for block in blocks if block["type"] != "server_tool_call" or block["id"] in with_result]
    while kept and kept[-1]["type"] == "reasoning":
        kept.pop()
    return kept
