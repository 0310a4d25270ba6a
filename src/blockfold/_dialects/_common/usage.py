"""Token counts."""

from collections.abc import Callable

from blockfold import _get
from blockfold._errors import MalformedStreamError
from blockfold._json import JSON
from blockfold.blocks import UsageMetadata

ReadUsage = Callable[[JSON], UsageMetadata | None]


def usage(
    input_tokens: int,
    output_tokens: int,
    *,
    cache_read: int = 0,
    cache_creation: int = 0,
    tool_use: int = 0,
    audio_in: int = 0,
    reasoning: int = 0,
    audio_out: int = 0,
) -> UsageMetadata:
    """Details of zero are left out, because streams and whole bodies differ in whether they send them."""
    if not -(2**63) < input_tokens + output_tokens < 2**63:
        raise MalformedStreamError("the token count is out of range")
    counts: UsageMetadata = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    if cache_read or cache_creation or tool_use or audio_in:
        details = {"cache_read": cache_read, "cache_creation": cache_creation, "tool_use": tool_use, "audio": audio_in}
        counts["input_token_details"] = {name: count for name, count in details.items() if count}
    if reasoning or audio_out:
        details = {"reasoning": reasoning, "audio": audio_out}
        counts["output_token_details"] = {name: count for name, count in details.items() if count}
    return counts


def openai_usage(raw: JSON, input_key: str, output_key: str) -> UsageMetadata | None:
    """Both of OpenAI's APIs count alike, under different names."""
    if input_key not in raw and output_key not in raw:
        return None
    read, written = _get.count(raw, input_key), _get.count(raw, output_key)
    inputs, outputs = _get.obj(raw, f"{input_key}_details"), _get.obj(raw, f"{output_key}_details")
    reasoning = _get.count(outputs, "reasoning_tokens") or _get.count(raw, "reasoning_tokens")
    if read + written + reasoning == _get.count(raw, "total_tokens"):  # xAI counts reasoning beside the output.
        written += reasoning
    # DeepSeek, Together and Mistral each have a name of their own for cached tokens.
    cached = (_get.count(raw, key) for key in ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"))
    return usage(
        read,
        written,
        cache_read=_get.count(inputs, "cached_tokens") or max(cached),
        cache_creation=_get.count(inputs, "cache_write_tokens") or _get.count(raw, "cache_creation_input_tokens"),
        audio_in=_get.count(inputs, "audio_tokens"),
        reasoning=reasoning,
        audio_out=_get.count(outputs, "audio_tokens"),
    )


class Counter:
    """Keeps the last value of each usage field, never a sum."""

    __slots__ = ("event_key", "raw", "read")
    read: ReadUsage

    def __init__(self) -> None:
        self.raw: JSON = {}
        self.event_key: str | None = None

    def update(self, news: JSON, read: ReadUsage, event_key: str | None) -> UsageMetadata | None:
        raw = self.raw | {key: value for key, value in news.items() if value is not None}
        counts = read(raw)
        self.raw, self.read, self.event_key = raw, read, event_key
        return counts
