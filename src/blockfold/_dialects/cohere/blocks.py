"""Cohere's content, calls and citations as standard fragments."""

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._json import get
from blockfold._json.exact_json import JSON


def content(native: JSON) -> Fragment:
    kind = get.text(native, "type")
    if kind == "thinking" or (not kind and "thinking" in native):
        return make.reasoning(get.text(native, "thinking"), extras=get.non_empty(native, ("type", "thinking")))
    if kind in ("text", ""):
        return make.text(get.text(native, "text"), extras=get.non_empty(native, ("type", "text")))
    return make.non_standard(native)


def call(native: JSON) -> Fragment:
    function = get.obj(native, "function")
    extras = get.non_empty(native, ("id", "type", "function"))
    return make.call(
        get.text(native, "id"), get.text(function, "name"), make.arguments(function.get("arguments")), extras
    )


def citations(native: JSON) -> list[AnyAnnotation]:
    """One for each source of the cited span."""
    span = make.span(native, "start", "end")
    extras = get.non_empty(native, ("start", "end", "text", "sources"))
    made = []
    for source in get.objs(native, "sources") or [{}]:
        # A document or tool output is the user's own data, so its fields may have any type.
        document = get.obj(source, "document") or get.obj(source, "tool_output")
        named = {key: value for key, value in document.items() if isinstance(value, str)}
        citation = make.citation(
            url=named.get("url", ""),
            title=named.get("title", ""),
            cited_text=get.text(native, "text"),
            extras=extras | get.non_empty({"source": source}),
        )
        made.append(citation | span)
    return made
