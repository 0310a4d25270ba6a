"""The chat API's parts, annotations and server tools as standard fragments."""

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_GROQ_TOOL_NAMES = {
    "search": "web_search",
    "browser_search": "web_search",
    "visit": "web_fetch",
    "python": "code_interpreter",
}


def annotation(native: JSON) -> AnyAnnotation:
    if native.get("type") != "url_citation":
        return make.other_annotation(native)
    cited = get.obj(native, "url_citation") or native
    excerpt = get.text(cited, "content")  # OpenRouter quotes the source.
    return make.url_citation(get.non_empty(cited, ("content",))) | make.citation(cited_text=excerpt)


def sources(urls: list[str], results: list[JSON]) -> list[AnyAnnotation]:
    """Perplexity's sources, in the order that the numbers in its text refer to."""
    by_url: dict[str, JSON] = {url: {} for url in urls}
    by_url |= {get.text(result, "url"): result for result in results}
    return [
        make.citation(
            url=url,
            title=get.text(result, "title"),
            cited_text=get.text(result, "snippet"),
            extras=get.non_empty(result, ("url", "title", "snippet")),
        )
        for url, result in by_url.items()
    ]


def executed_tool(native: JSON, call_id: str) -> tuple[Fragment, Fragment | None]:
    """One of Groq's `executed_tools` as a call and, once it has one, its result."""
    kind, own_name = get.text(native, "type"), get.text(native, "name")
    name = _GROQ_TOOL_NAMES.get(kind) or _GROQ_TOOL_NAMES.get(own_name) or own_name or kind
    args = make.arguments(native.get("arguments"))
    if name == "code_interpreter" and args and exact_json.arguments_or_none(args) is None:
        args = exact_json.dumps({"code": args})  # Bare code, or JSON that the model got wrong.
    native_name = own_name if own_name in _GROQ_TOOL_NAMES and kind not in _GROQ_TOOL_NAMES else kind
    call = make.server_call(call_id, name, args, {"name": native_name} if native_name != name else None)
    found = native.get("search_results")
    results = found.get("results") if isinstance(found, dict) else found
    if native.get("output") is None and not results:
        return call, None
    extras = get.non_empty(native, ("type", "name", "index", "arguments", "search_results"))
    if not results:  # Beside search results, the output is only the same as text.
        extras.pop("output", None)
    return call, make.server_result(call_id, results or native["output"], extras=extras)


def thinking_text(part: JSON) -> str:
    """Mistral nests text parts inside a thinking part."""
    if not isinstance(part.get("thinking"), list):
        return get.text(part, "thinking")
    return "".join(get.text(inner, "text") for inner in get.objs(part, "thinking"))


def summary_entry(entry: JSON) -> tuple[str, JSON]:
    """The text and the extras of one entry in a Databricks `reasoning` part."""
    signatures = {"signature": get.text(entry, "signature"), "encrypted_content": get.text(entry, "data")}
    return get.text(entry, "text"), {"field": "summary", **get.non_empty(signatures)}


def read_stored(part: JSON) -> list[Fragment] | None:
    kind = part.get("type")
    if kind == "image_url":
        return [make.image_url(part)]
    if kind == "document_url":  # Mistral's file part.
        extras = {"block_type": kind, **get.non_empty(part, ("type", kind))}
        return [make.media("file", url=get.text(part, kind), extras=extras)]
    if kind == "thinking" and isinstance(part.get("thinking"), list):
        return [make.reasoning(thinking_text(part))]
    if kind == "input_audio" and isinstance(audio := part.get("input_audio"), dict):
        mime_type = f"audio/{get.text(audio, 'format').lower()}" if audio.get("format") else ""
        extras = get.non_empty(part, ("type", "input_audio"))
        return [make.media("audio", mime_type=mime_type, base64=get.text(audio, "data"), extras=extras)]
    if kind == "file" and isinstance(file := part.get("file"), dict):
        extras = get.non_empty(part, ("type", "file")) | get.non_empty(file, ("file_data", "file_id"))
        return [make.file(get.text(file, "file_data"), file_id=get.text(file, "file_id"), extras=extras)]
    return None
