"""Decides how an SDK's stream is read. There are three ways, from the quickest to the plainest.

1. Bypassed: only the HTTP response under it is read. Those bytes are exact, and ten times cheaper than events.
2. Tapped: the SDK's iterator runs, and the bytes that it takes in are decoded. This is for a stream that something
   watches, since tracing and Anthropic's tool runner live in the iterator. `tap.py` says why it is worth a patch.
3. Iterated: the SDK's events are decoded. This always works, and loses only what the SDK drops.

The first two rest on the SDKs' insides. So each check here asks for what it knows, and all else gets the third way.
"""

from types import FunctionType
from typing import Any

from blockfold._io.failures import SDK_PACKAGES, is_from
from blockfold._io.tap import Tap

_PLAIN_STREAMS = ("Stream", "AsyncStream")
_ITERATION = ("_iterator", "__iter__", "__aiter__", "__next__", "__anext__", "__stream__", "_iter_events")


def is_sdk_stream(source: Any) -> bool:
    """Whether the source is a provider SDK's stream object, or a generator that such an SDK defines."""
    frame = getattr(source, "gi_frame", None) or getattr(source, "ag_frame", None)
    module = frame.f_globals.get("__name__", "") if frame else type(source).__module__
    return is_from(module, SDK_PACKAGES)


def response_under(source: Any) -> Any:
    """The HTTP response that an SDK's stream reads, if it shows one."""
    if not is_sdk_stream(source) or hasattr(source, "model_dump"):
        return None
    candidates = (getattr(source, name, None) for name in ("http_response", "response", "_response"))
    return next((response for response in candidates if hasattr(response, "is_stream_consumed")), None)


def can_be_bypassed(source: Any, response: Any) -> bool:
    """Whether the HTTP response can be read directly, because no code depends on the SDK's iterator running."""
    if hasattr(source, "http_response"):  # A raw response has no iterator.
        return True
    if response.is_stream_consumed:
        return False
    if is_from(type(source).__module__, ("mistralai",)):  # Its iterator only wraps each event.
        return True
    is_plain = is_from(type(source).__module__, ("openai", "anthropic")) and type(source).__name__ in _PLAIN_STREAMS
    return is_plain and not _is_watched(source)


def can_be_tapped(source: Any, response: Any, is_async: bool) -> bool:
    """Whether the iterator gives all the events of this one response, and a tap can stand in for its byte iterator."""
    is_resumed = getattr(source, "_starting_after", None) is not None
    is_known = is_from(type(source).__module__, ("openai", "anthropic"))
    return is_known and not is_resumed and not response.is_stream_consumed and Tap.fits(response, is_async)


def _is_watched(stream: Any) -> bool:
    """Whether other code has hooked into the iterator, or it is built in a way that would hide that from us."""
    if not hasattr(stream, "__dict__") or not hasattr(stream, "__stream__"):
        return True
    if getattr(stream, "_observer", None) is not None:  # Anthropic's own OpenTelemetry span.
        return True
    # Sentry and Langfuse put an iterator of their own on the stream, and others patch its class.
    replaced = vars(stream).keys() & {*_ITERATION, "close"}
    if "_iterator" in replaced and _is_the_streams_own(vars(stream)["_iterator"], stream):
        replaced.remove("_iterator")
    if replaced:
        return True
    members = vars(type(stream))
    return not all(_is_the_sdks_code(members[name]) for name in _ITERATION if name in members)


def _is_the_streams_own(iterator: Any, stream: Any) -> bool:
    """Whether this is the generator of the stream's `__stream__`, which openai's `AsyncStream` makes at once."""
    code = getattr(iterator, "gi_code", None) or getattr(iterator, "ag_code", None)
    return code is not None and code is getattr(stream.__stream__, "__code__", None)


def _is_the_sdks_code(member: Any) -> bool:
    """Whether a method or cached property was defined in openai or anthropic, and not patched in by other code."""
    function = getattr(member, "func", member)  # A cached property.
    if type(function) is not FunctionType:
        return False
    module = function.__globals__.get("__name__", "")  # Unlike `__module__`, functools.wraps cannot copy this.
    return is_from(module, ("openai", "anthropic"))
