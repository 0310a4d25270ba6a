"""Makers of standard fragments, which leave out what is empty."""

from binascii import crc32
from typing import Any

from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._messages.errors import MalformedStreamError
from blockfold.blocks import parse_data_url

_DERIVED_PREFIX = "call_bf"


def block(kind: str, /, **fields: Any) -> JSON:
    return {"type": kind, **get.rest(fields)}


def text(content: str = "", /, **fields: Any) -> JSON:
    return {"type": "text", "text": content, **get.rest(fields)}


def refusal(content: str = "", /, **fields: Any) -> JSON:
    return {"type": "refusal", "refusal": content, **get.rest(fields)}


def reasoning(content: str = "", /, **fields: Any) -> JSON:
    return block("reasoning", reasoning=content, **fields)


def call(id: str = "", name: str = "", args: str = "", extras: JSON | None = None) -> JSON:
    return (
        block("tool_call_chunk") | {"id": id or None, "name": name or None, "args": args} | get.rest({"extras": extras})
    )


def server_call(id: str, name: str, args: str, extras: JSON | None = None) -> JSON:
    return block("server_tool_call_chunk", id=id, name=name, args=args, extras=extras)


def server_result(call_id: str, output: Any, failed: bool = False, **fields: Any) -> JSON:
    outcome = {"type": "server_tool_result", "tool_call_id": call_id, "status": "error" if failed else "success"}
    return outcome | get.rest({"output": output, **fields})


def non_standard(value: JSON) -> JSON:
    return {"type": "non_standard", "value": value}


def citation(**fields: Any) -> JSON:
    return block("citation", **fields)


def other_annotation(value: JSON) -> JSON:
    return {"type": "non_standard_annotation", "value": value}


def url_citation(native: JSON) -> JSON:
    """OpenAI's and Google's `url_citation`, whose fields are the standard ones."""
    return citation(
        url=get.text(native, "url"),
        title=get.text(native, "title"),
        start_index=get.integer(native, "start_index"),
        end_index=get.integer(native, "end_index"),
        extras=get.rest(native, ("type", "url", "title", "start_index", "end_index")),
    )


def media(kind: str | None = None, /, *, mime_type: str = "", url: str = "", **fields: Any) -> JSON:
    """A data block. A `data:` URL becomes base64, and without a kind the MIME type decides it."""
    if inline := parse_data_url(url):
        (mime_type, fields["base64"]), url = inline, ""
    family = mime_type.partition("/")[0].lower()
    return block(
        kind or (family if family in ("image", "audio", "video") else "file"), mime_type=mime_type, url=url, **fields
    )


def image_type(base64: str) -> str:
    """The MIME type of a generated image whose provider names none."""
    return "image/jpeg" if base64.startswith("/9j/") else "image/webp" if base64.startswith("UklGR") else "image/png"


def file(data: str, /, **fields: Any) -> JSON:
    """A file by OpenAI's `file_data`, which is a URL of any kind or bare base64."""
    return media("file", **fields | {"url" if ":" in data[:8] else "base64": data}) if data else media("file", **fields)


def image_url(part: JSON) -> JSON:
    """The `image_url` part of OpenAI's chat API, which Cohere and LangChain use too."""
    image = {"url": part["image_url"]} if isinstance(part.get("image_url"), str) else get.obj(part, "image_url")
    extras = get.rest(part, ("type", "image_url", "index")) | get.rest(image, ("url",))
    return media("image", url=get.text(image, "url"), extras=extras)


def arguments(value: Any) -> str:
    """Arguments as JSON text, whether they came as text or as an object."""
    if value is None or isinstance(value, str):
        return value or ""
    return exact_json.dumps(value)


def search_arguments(native: JSON) -> JSON:
    """A web search's arguments. There is always a `query`, and `queries` only where there are several."""
    queries = native.get("queries")
    if not isinstance(queries, list) or not queries:
        return get.rest(native)
    query = native.get("query") or queries[0]
    return {"query": query, **get.rest(native, ("query", "queries") if queries == [query] else ("query",))}


def decoded(base64: str) -> bytes:
    try:
        return exact_json.from_base64(base64)
    except ValueError:
        raise MalformedStreamError("the binary data is not base64") from None


def joined_base64(pieces: list[str]) -> str:
    return pieces[0] if len(pieces) == 1 else exact_json.to_base64(b"".join(map(decoded, pieces)))


def derived_id(response_id: str | None, position: int, name: str | None) -> str:
    """An id for a call that has none, made of what the stream and the whole body share."""
    return f"{_DERIVED_PREFIX}{crc32(exact_json.encode(exact_json.clean([response_id, name or '']))):08x}_{position}"


def is_derived(call_id: str) -> bool:
    return call_id.startswith(_DERIVED_PREFIX) and call_id[len(_DERIVED_PREFIX) + 8 :].startswith("_")


def with_arguments(call_id: str, args: JSON | None) -> str:
    """Without a response id, every turn's first `weather` call would share one derived id. Its arguments differ."""
    stem, _, position = call_id.rpartition("_")
    return f"{_DERIVED_PREFIX}{crc32(exact_json.encode([stem, args])):08x}_{position}"
