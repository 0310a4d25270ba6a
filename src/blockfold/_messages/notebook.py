"""Draws a message as HTML for a notebook.

A notebook trusts this HTML, and anyone may have written the message. So every value goes through `_text`, and there
is no link and no image: nothing is run or fetched.
"""

from collections.abc import Iterable, Sequence
from html import escape

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import PROSE_TYPES, streamed_text, without
from blockfold._errors import BlockfoldError
from blockfold._json import exact_json
from blockfold.blocks import UsageMetadata

# In characters. An answer is there to be read, and data only to be recognised.
_LONGEST_PROSE, _LONGEST_DATA, _LONGEST_LABEL = 20_000, 2_000, 200
_MOST_BLOCKS = 100
_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "server_tool_call", "server_tool_call_chunk")
# With no colour of their own, these suit a light theme and a dark one.
_FRAME = "border-left:3px solid #8888;padding-left:.8em;text-align:left"
_PLAIN = "margin:.3em 0;white-space:pre-wrap;overflow-wrap:anywhere;background:none"
_PROSE, _LABEL = f"{_PLAIN};font-family:inherit", f"{_PLAIN};opacity:.7"


def message_html(
    heading: Iterable[str | None], blocks: Sequence[Fragment], usage: UsageMetadata | None, warnings: Sequence[str]
) -> str:
    """A message's HTML: a line of the facts in `heading` that are set, then the blocks, the warnings and the usage."""
    parts = [_label(*heading), *map(_block, blocks[:_MOST_BLOCKS])]
    if len(blocks) > _MOST_BLOCKS:
        parts.append(_label(f"... ({len(blocks):,} blocks)"))
    if warnings:
        parts.append(_text("\n".join(f"warning: {warning}" for warning in warnings), _LABEL, _LONGEST_DATA))
    if usage:
        parts.append(_label(f"{usage.get('input_tokens', 0)} tokens in, {usage.get('output_tokens', 0)} out"))
    return f'<div style="{_FRAME}">{"".join(parts)}</div>'


def _block(block: Fragment) -> str:
    kind = block["type"]
    if kind in PROSE_TYPES:
        return _prose(block)
    if kind in _CALLS:
        return _label(kind, block.get("name"), block.get("id"), block.get("error")) + _data(block.get("args"))
    return _label(kind) + _data(without(block, "type", "extras"))


def _prose(block: Fragment) -> str:
    words = _text(streamed_text(block), _PROSE, _LONGEST_PROSE)
    if block["type"] == "reasoning":
        return f'<details open style="opacity:.7"><summary>reasoning</summary>{words}</details>'
    return _label("refusal") + words if block["type"] == "refusal" else words


def _data(value: object) -> str:
    """A value as JSON. A string, such as the arguments of a call that was cut off, is shown as it came."""
    try:
        text = value if isinstance(value, str) else exact_json.dumps(exact_json.shortened(value))
    except (BlockfoldError, RecursionError, TypeError):  # An application may put any object in a block.
        text = "(not JSON)"
    return _text(text, _PLAIN, _LONGEST_DATA)


def _label(*facts: str | None) -> str:
    return _text(" · ".join(_cut(str(fact), _LONGEST_LABEL) for fact in facts if fact), _LABEL, _LONGEST_DATA)


def _text(text: str, style: str, longest: int) -> str:
    """Escaped text in a `pre`, which keeps its line breaks, and in which MathJax does not read `$` as mathematics."""
    return f'<pre style="{style}">{escape(exact_json.mend(_cut(text, longest)))}</pre>'


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}... ({len(text):,} characters)"
