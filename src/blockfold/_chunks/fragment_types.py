"""The shapes that blockfold makes for itself. A misspelt key of any of them fails mypy."""

from typing import Any, Literal, TypedDict

from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

FinishReason = Literal["stop", "length", "tool_call", "content_filter", "refusal", "context_exceeded", "error", "other"]
CUT_SHORT = ("length", "content_filter", "context_exceeded", "error")
# The providers' own finish reasons for an answer that goes on if it is sent back.
PAUSE_WORDS = ("pause_turn", "compaction")

StreamedKey = Literal["text", "reasoning", "refusal", "args", "base64"]
OFFSET_KEYS: tuple[Literal["start_index", "end_index"], ...] = ("start_index", "end_index")


class AnyAnnotation(TypedDict, total=False):
    """An annotation of either type."""

    type: str
    id: str
    url: str
    title: str
    start_index: int
    end_index: int
    cited_text: str
    extras: JSON
    value: JSON


class Fragment(TypedDict, total=False):
    """A standard block of any type, or a piece of one.

    Users get the exact types of `blockfold.blocks`. The code inside treats most types alike, so it has this one.
    """

    type: str
    index: int
    replace: bool
    id: str | None
    extras: JSON
    # Prose
    text: str
    reasoning: str
    refusal: str
    annotations: list[AnyAnnotation]
    # Calls and results
    name: str | None
    args: Any  # JSON text in a fragment and in an invalid call. An object in a finished call.
    error: str | None
    tool_call_id: str
    status: str
    output: Any
    # Media
    url: str
    base64: str
    file_id: str
    mime_type: str
    title: str
    context: str
    # Anything else
    value: JSON


class Facts(TypedDict, total=False):
    """What chunks say of the answer as a whole, and of which the later value wins."""

    id: str
    model: str
    dialect: str
    usage: UsageMetadata
    finish_reason: FinishReason
    paused: bool
    complete: bool
