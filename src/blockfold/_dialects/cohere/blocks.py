"""Cohere's content, calls and citations as standard fragments."""

from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make


def content(native: JSON) -> JSON:
    kind = get.text(native, "type") or ("thinking" if "thinking" in native else "text")
    if kind not in ("text", "thinking"):
        return make.non_standard(native)
    maker = make.text if kind == "text" else make.reasoning
    return maker(get.text(native, kind), extras=get.rest(native, ("type", kind)))


def call(native: JSON) -> JSON:
    function = get.obj(native, "function")
    extras = get.rest(native, ("id", "type", "function"))
    return make.call(
        get.text(native, "id"), get.text(function, "name"), make.arguments(function.get("arguments")), extras
    )


def citations(native: JSON) -> list[JSON]:
    """One for each source of the cited span."""
    span = {
        "start_index": get.integer(native, "start"),
        "end_index": get.integer(native, "end"),
        "cited_text": get.text(native, "text"),
    }
    extras = get.rest(native, ("start", "end", "text", "sources"))
    made = []
    for source in get.objs(native, "sources") or [{}]:
        # A document or tool output is the user's own data, so its fields may have any type.
        document = get.obj(source, "document") or get.obj(source, "tool_output")
        named = {key: document[key] for key in ("url", "title") if isinstance(document.get(key), str)}
        made.append(make.citation(**named, **span, extras=extras | get.rest({"source": source})))
    return made
