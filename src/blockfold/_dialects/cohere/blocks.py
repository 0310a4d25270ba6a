"""Cohere's content, calls and citations as standard fragments."""

from blockfold import _get
from blockfold._dialects._common import make
from blockfold._json import JSON


def content(native: JSON) -> JSON:
    kind = _get.text(native, "type") or ("thinking" if "thinking" in native else "text")
    if kind not in ("text", "thinking"):
        return make.non_standard(native)
    maker = make.text if kind == "text" else make.reasoning
    return maker(_get.text(native, kind), extras=_get.rest(native, ("type", kind)))


def call(native: JSON) -> JSON:
    function = _get.obj(native, "function")
    extras = _get.rest(native, ("id", "type", "function"))
    return make.call(
        _get.text(native, "id"), _get.text(function, "name"), make.arguments(function.get("arguments")), extras
    )


def citations(native: JSON) -> list[JSON]:
    """One for each source of the cited span."""
    span = {
        "start_index": _get.integer(native, "start"),
        "end_index": _get.integer(native, "end"),
        "cited_text": _get.text(native, "text"),
    }
    extras = _get.rest(native, ("start", "end", "text", "sources"))
    made = []
    for source in _get.objs(native, "sources") or [{}]:
        # A document or tool output is the user's own data, so its fields may have any type.
        document = _get.obj(source, "document") or _get.obj(source, "tool_output")
        named = {key: document[key] for key in ("url", "title") if isinstance(document.get(key), str)}
        made.append(make.citation(**named, **span, extras=extras | _get.rest({"source": source})))
    return made
