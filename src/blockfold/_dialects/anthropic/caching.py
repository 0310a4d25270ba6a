"""Turns on Claude's prompt cache for a client that expects one.

OpenAI caches every prompt, and a client that counts on that sends `prompt_cache_key`.
Claude caches nothing without a marker.
"""

from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._json import get
from blockfold._json.exact_json import JSON

_MARKERS = frozenset({"cache_control", "cachePoint"})


def needs_marker(body: JSON, out: SettingsWriter) -> bool:
    """Whether the client expects a cache, and has left it to the server where the cached part ends."""
    is_explicit = out.settings.get("prompt_cache_options", {}).get("mode") == "explicit"
    return "prompt_cache_key" in out.settings and not is_explicit and not _has_marker(body)


def warn_of_unused_key(out: SettingsWriter) -> None:
    if "prompt_cache_key" in out.settings:
        out.warn(f"{out.label('prompt_cache_key')} was dropped: the request's own cache markers say what is cached.")


def _has_marker(body: JSON) -> bool:
    """Claude takes only four markers, whose lifetimes must be in order. So none is added to the client's own."""
    waiting = [body, get.optional_obj(body, "toolConfig")]
    while waiting:
        holder = waiting.pop()
        if not _MARKERS.isdisjoint(holder):
            return True
        for key in ("tools", "system", "messages", "content"):
            waiting += get.optional_objs(holder, key)
    return False
