"""Token counts: how a provider's usage objects become one standard usage.

A dialect gives a `UsageFormat`, and reads each count with `tokens`. The `UsageTracker` has the rules that all share.
"""

from collections.abc import Callable
from typing import NamedTuple

from blockfold._errors import MalformedStreamError
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_MAX_COUNT = 2**53  # The most that JavaScript can hold exactly.
_MAX_GROWTH = 2**20
_ZEROS = (0, "0")
_INPUT_DETAILS = ("cache_read", "cache_creation", "tool_use", "audio", "compaction")
_OUTPUT_DETAILS = ("reasoning", "audio", "compaction")
_OTHER_VENDORS_KEYS = frozenset(
    {"reasoning_tokens", "cache_creation_input_tokens", "prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"}
)


class UsageFormat(NamedTuple):
    """How one dialect counts. The keys name its input and output counts, so that padding can be told."""

    read: Callable[[JSON], UsageMetadata | None]
    input_keys: tuple[str, ...] = ()
    output_keys: tuple[str, ...] = ()
    running: tuple[str, str] | None = None  # The output count and the total, where every delta may carry them.


class _UnreadableCount(Exception):
    """Says where the count stands, so that it can be dropped and the rest read."""

    def __init__(self, parent: JSON, key: str) -> None:
        self.parent = parent
        self.key = key


def tokens(parent: JSON, key: str) -> int:
    """One count, or zero if it is left out."""
    if key not in parent:
        return 0
    value = parent[key]
    if type(value) is not int:
        try:
            value = get.count(parent, key)
        except MalformedStreamError:
            raise _UnreadableCount(parent, key) from None
    if value < 0 or value >= _MAX_COUNT:
        raise _UnreadableCount(parent, key)
    return value


def group(parent: JSON, key: str) -> JSON:
    """An object of counts inside a usage object."""
    value = parent.get(key) or {}
    if type(value) is not dict:
        raise _UnreadableCount(parent, key)
    return value


def usage(
    input_tokens: int,
    output_tokens: int,
    *,
    cache_read: int = 0,
    cache_creation: int = 0,
    tool_use: int = 0,
    audio_in: int = 0,
    compaction_in: int = 0,
    reasoning: int = 0,
    audio_out: int = 0,
    compaction_out: int = 0,
) -> UsageMetadata:
    """A standard usage. Details of zero are left out, since streams and bodies differ in whether they send them."""
    counts: UsageMetadata = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    if cache_read or cache_creation or tool_use or audio_in or compaction_in:
        inputs = (cache_read, cache_creation, tool_use, audio_in, compaction_in)
        counts["input_token_details"] = _not_zero(_INPUT_DETAILS, inputs)
    if audio_out or compaction_out:
        counts["output_token_details"] = _not_zero(_OUTPUT_DETAILS, (reasoning, audio_out, compaction_out))
    elif reasoning:
        counts["output_token_details"] = {"reasoning": reasoning}
    return counts


def _not_zero(names: tuple[str, ...], counts: tuple[int, ...]) -> dict[str, int]:
    return {name: count for name, count in zip(names, counts, strict=True) if count}


def summed(first: UsageMetadata | None, second: UsageMetadata | None) -> UsageMetadata | None:
    """The usage of two requests together."""
    if first is None or second is None:
        return first or second
    total = usage(first["input_tokens"] + second["input_tokens"], first["output_tokens"] + second["output_tokens"])
    if inputs := _added(first.get("input_token_details", {}), second.get("input_token_details", {})):
        total["input_token_details"] = inputs
    if outputs := _added(first.get("output_token_details", {}), second.get("output_token_details", {})):
        total["output_token_details"] = outputs
    return total


def _added(ones: dict[str, int], others: dict[str, int]) -> dict[str, int]:
    return {name: ones.get(name, 0) + others.get(name, 0) for name in ones | others}


def openai_usage(
    raw: JSON, input_key: str, output_key: str, detail_keys: tuple[str, str] | None = None
) -> UsageMetadata | None:
    """Read the usage of OpenAI's chat or Responses API, which count alike under different names."""
    if input_key not in raw and output_key not in raw:
        return None
    read, written = tokens(raw, input_key), tokens(raw, output_key)
    reasoning = audio_in = audio_out = cache_read = cache_creation = 0
    inputs_key, outputs_key = detail_keys or (f"{input_key}_details", f"{output_key}_details")
    if inputs := group(raw, inputs_key):
        cache_read, cache_creation = tokens(inputs, "cached_tokens"), tokens(inputs, "cache_write_tokens")
        audio_in = tokens(inputs, "audio_tokens")
    if outputs := group(raw, outputs_key):
        reasoning, audio_out = tokens(outputs, "reasoning_tokens"), tokens(outputs, "audio_tokens")
    if not _OTHER_VENDORS_KEYS.isdisjoint(raw):
        reasoning = reasoning or tokens(raw, "reasoning_tokens")
        cache_read = cache_read or _cached_under_another_name(raw)
        cache_creation = cache_creation or tokens(raw, "cache_creation_input_tokens")

    # The server's own total shows what it counts beside the input and the output.
    uncounted = tokens(raw, "total_tokens") - read - written
    if uncounted > 0 and read and output_key in raw:
        if uncounted == reasoning:  # xAI's reasoning.
            written += uncounted
        elif uncounted in (audio_in, cache_read + cache_creation):  # Mistral's audio, or a bridge's cached tokens.
            read += uncounted
        elif not reasoning:  # Gemini's thoughts, which it does not name here.
            written += uncounted
            reasoning = uncounted
    return usage(
        read,
        written,
        cache_read=cache_read,
        cache_creation=cache_creation,
        audio_in=audio_in,
        reasoning=reasoning,
        audio_out=audio_out,
    )


def _cached_under_another_name(raw: JSON) -> int:
    """The cached tokens of DeepSeek, Together or Mistral, each of which has a name of its own for them."""
    return tokens(raw, "prompt_cache_hit_tokens") or tokens(raw, "cached_tokens") or tokens(raw, "num_cached_tokens")


class UsageTracker:
    """Keeps the last value of each usage field, never a sum."""

    __slots__ = ("_counts", "_earlier_requests", "_last", "raw")

    def __init__(self) -> None:
        self.raw: JSON = {}
        self._earlier_requests: UsageMetadata | None = None
        self._counts: UsageMetadata | None = None
        self._last: JSON | None = None  # A copy of the last usage object, if all of it has gone into `_counts`.

    def update(self, news: JSON, usage_format: UsageFormat, warn: Callable[[str], None]) -> UsageMetadata | None:
        """Take in one usage object, and give the usage so far if it holds any."""
        # Gemini, Perplexity and vLLM on request send one with every delta, in which little or nothing is new.
        last, running = self._last, usage_format.running
        if last and ((running and self._add_output(last, news, running)) or news == last):
            return self._counts
        given = news
        if None in news.values():
            news = {key: value for key, value in news.items() if value is not None}
        if self.raw:
            for key in usage_format.input_keys:
                if news.get(key) in _ZEROS:
                    news = _without_padding(news, usage_format, warn)
        merged = self.raw | news  # Fields from earlier events count too.
        self._last = given.copy() if news is given else None
        try:
            counts = usage_format.read(merged)
        except _UnreadableCount:
            _read_what_can_be_read(news, usage_format, warn)  # So an earlier count outlives an unreadable one.
            merged, self._last = self.raw | news, None
            counts = _read_what_can_be_read(merged, usage_format, warn)
        if counts and self._earlier_requests:
            counts = summed(self._earlier_requests, counts)
        self.raw, self._counts = merged, counts
        return counts

    def _add_output(self, last: JSON, news: JSON, running: tuple[str, str]) -> bool:
        """Update the usage cheaply if only the output and the total have grown, and alike. Returns whether it did.

        `last` gets that growth, so that it can be compared with `news`.
        """
        counts, (output_key, total_key) = self._counts, running
        if output_key not in last or counts is None:
            return False
        try:
            growth = news[output_key] - last[output_key]
            if type(growth) is not int or not 0 < growth < _MAX_GROWTH:
                return False
            last[total_key] += growth
        except (KeyError, TypeError):
            return False
        last[output_key] += growth
        if news != last:
            return False
        self.raw[output_key], self.raw[total_key] = last[output_key], last[total_key]
        counts = self._counts = counts.copy()
        counts["output_tokens"] += growth
        counts["total_tokens"] += growth
        return True

    def next_request(self, usage_so_far: UsageMetadata | None) -> None:
        """The answer goes on in another request, whose counts add to those so far."""
        self._earlier_requests = usage_so_far
        self.raw, self._last = {}, None


def _read_what_can_be_read(raw: JSON, usage_format: UsageFormat, warn: Callable[[str], None]) -> UsageMetadata | None:
    """Read a usage object. Each unreadable count is deleted from `raw`, with a warning."""
    while True:
        try:
            return usage_format.read(raw)
        except _UnreadableCount as count:
            warn(f"the token count {count.key!r} cannot be read, and was dropped")
            del count.parent[count.key]


def _without_padding(news: JSON, usage_format: UsageFormat, warn: Callable[[str], None]) -> JSON:
    """A usage object without the zeros that bridges fill in. The sign is an input of zero, which no request has."""
    counts = _read_what_can_be_read(news, usage_format, warn)
    if not counts or counts["input_tokens"]:  # All of the input may have come from a cache.
        return news
    if any(news.get(key) in _ZEROS for key in usage_format.output_keys):
        return {}
    return {key: value for key, value in news.items() if not _is_all_zero(value)}


def _is_all_zero(value: object) -> bool:
    if isinstance(value, dict):
        return not any(value.values())
    return value in _ZEROS
