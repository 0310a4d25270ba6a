"""Decides how an SDK's stream is read.

Tracing, Anthropic's tool runner, resumed Responses and Gemini's continuations all live in a stream's iterator, so that
is the rule. The bytes under it are exact and ten times cheaper, so where nothing can be watching, they alone are read.
"""

from types import FunctionType
from typing import Any

from blockfold._streams.failures import SDK_PACKAGES, is_from

_PLAIN_STREAMS = ("Stream", "AsyncStream")
_ITERATION = ("_iterator", "__iter__", "__aiter__", "__next__", "__anext__", "__stream__", "_iter_events")


def is_sdks(source: Any) -> bool:
    """Whether this is an SDK's own stream object, or a generator of its own."""
    frame = getattr(source, "gi_frame", None) or getattr(source, "ag_frame", None)
    module = frame.f_globals.get("__name__", "") if frame else type(source).__module__
    return is_from(module, SDK_PACKAGES)


def response_under(source: Any) -> Any:
    """The HTTP response that an SDK's stream reads, if it shows one."""
    if not is_sdks(source) or hasattr(source, "model_dump"):
        return None
    candidates = (getattr(source, name, None) for name in ("http_response", "response", "_response"))
    return next((response for response in candidates if hasattr(response, "is_stream_consumed")), None)


def can_be_bypassed(source: Any, response: Any) -> bool:
    if hasattr(source, "http_response"):  # A raw response has no iterator.
        return True
    if response.is_stream_consumed:
        return False
    if is_from(type(source).__module__, ("mistralai",)):  # Its iterator only wraps each event.
        return True
    is_plain = is_from(type(source).__module__, ("openai", "anthropic")) and type(source).__name__ in _PLAIN_STREAMS
    return is_plain and not _is_watched(source)


def can_be_tapped(source: Any, response: Any) -> bool:
    """Whether the iterator gives the events of this one response, and all of them."""
    is_resumed = getattr(source, "_starting_after", None) is not None
    is_known = is_from(type(source).__module__, ("openai", "anthropic"))
    return is_known and not is_resumed and not response.is_stream_consumed


def _is_watched(stream: Any) -> bool:
    if getattr(stream, "_observer", None) is not None:  # Anthropic's own OpenTelemetry span.
        return True
    # Sentry and Langfuse put an iterator of their own on the stream, and others patch its class.
    if any(name in vars(stream) for name in (*_ITERATION, "close")):
        return True
    members = vars(type(stream))
    return not all(_is_the_sdks_code(members[name]) for name in _ITERATION if name in members)


def _is_the_sdks_code(member: Any) -> bool:
    function = getattr(member, "func", member)  # A cached property.
    if type(function) is not FunctionType:
        return False
    module = function.__globals__.get("__name__", "")  # Unlike `__module__`, functools.wraps cannot copy this.
    return is_from(module, ("openai", "anthropic"))
