"""Makers of standard fragments and annotations, which leave out what is empty."""

from contextlib import suppress
from typing import Any, Unpack, cast

from blockfold._chunks.fragment_types import OFFSET_KEYS, AnyAnnotation, Fragment
from blockfold._chunks.fragments import trimmed
from blockfold._errors import MalformedStreamError
from blockfold._json import binary, exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._json.urls import is_web_url
from blockfold.blocks import parse_data_url

# How the base64 of an image starts, for providers that name no MIME type.
_IMAGE_SIGNS = {"/9j/": "image/jpeg", "UklGR": "image/webp"}


def block(kind: str, /, **fields: Unpack[Fragment]) -> Fragment:
    return {"type": kind, **trimmed(fields)}


def text(content: str = "", /, **fields: Unpack[Fragment]) -> Fragment:
    fragment: Fragment = {"type": "text", "text": content}
    if fields:
        fragment.update(trimmed(fields))
    return fragment


def refusal(content: str = "", /, **fields: Unpack[Fragment]) -> Fragment:
    return {"type": "refusal", "refusal": content, **trimmed(fields)}


def reasoning(content: str = "", /, **fields: Unpack[Fragment]) -> Fragment:
    return trimmed({"type": "reasoning", "reasoning": content, **fields})


def call(id: str = "", name: str = "", args: str = "", extras: JSON | None = None) -> Fragment:
    fragment: Fragment = {"type": "tool_call_chunk", "id": id or None, "name": name or None, "args": args}
    if extras:
        fragment["extras"] = extras
    return fragment


def server_call(id: str, name: str, args: str, extras: JSON | None = None) -> Fragment:
    return block("server_tool_call_chunk", id=id, name=name, args=args, extras=extras or {})


def server_result(call_id: str, result: Any, failed: bool = False, /, **fields: Unpack[Fragment]) -> Fragment:
    status = "error" if failed else "success"
    return {
        "type": "server_tool_result",
        "tool_call_id": call_id,
        "status": status,
        **trimmed({"output": result, **fields}),
    }


def non_standard(value: JSON) -> Fragment:
    return {"type": "non_standard", "value": value}


def citation(**fields: Unpack[AnyAnnotation]) -> AnyAnnotation:
    return cast(AnyAnnotation, {"type": "citation", **get.non_empty(fields)})


def span(native: JSON, start_key: str = "start_index", end_key: str = "end_index") -> AnyAnnotation:
    """A citation's offsets, as far as the provider gives them."""
    offsets: AnyAnnotation = {}
    for key, native_key in zip(OFFSET_KEYS, (start_key, end_key), strict=True):
        with suppress(MalformedStreamError):  # Without offsets, it is still a source.
            if (offset := get.integer(native, native_key)) is not None:
                offsets[key] = offset
    return offsets


def other_annotation(value: JSON) -> AnyAnnotation:
    return {"type": "non_standard_annotation", "value": value}


def url_citation(native: JSON) -> AnyAnnotation:
    """OpenAI's and Google's `url_citation`, whose fields are the standard ones."""
    named = citation(url=get.text(native, "url"), title=get.text(native, "title"))
    extras = get.non_empty(native, ("type", "url", "title", "start_index", "end_index"))
    return named | span(native) | citation(extras=extras)


def web_url(text: str) -> str:
    """The text if it is a web URL, and else an empty one. Some providers have one field for any kind of source."""
    return text if is_web_url(text) else ""


def media(kind: str | None = None, /, **fields: Unpack[Fragment]) -> Fragment:
    """A data block. A `data:` URL becomes base64, and without a kind the MIME type decides it."""
    if inline := parse_data_url(fields.get("url", "")):
        fields["mime_type"], fields["base64"] = inline
        del fields["url"]
    if kind is None:
        family = fields.get("mime_type", "").partition("/")[0].lower()
        kind = family if family in ("image", "audio", "video") else "file"
    return block(kind, **fields)


def image_type(base64: str) -> str:
    """The MIME type of a generated image whose provider names none."""
    return next((mime_type for sign, mime_type in _IMAGE_SIGNS.items() if base64.startswith(sign)), "image/png")


def file(data: str, /, **fields: Unpack[Fragment]) -> Fragment:
    """A file by OpenAI's `file_data`, which is a URL of any kind or bare base64."""
    if ":" in data[:8]:
        fields["url"] = data
    else:
        fields["base64"] = data
    return media("file", **fields)


def image_url(part: JSON) -> Fragment:
    """The `image_url` part of OpenAI's chat API, which Cohere and LangChain use too, also with a bare URL."""
    image = {"url": part["image_url"]} if isinstance(part.get("image_url"), str) else get.obj(part, "image_url")
    extras = get.non_empty(part, ("type", "image_url", "index")) | get.non_empty(image, ("url",))
    return media("image", url=get.text(image, "url"), extras=extras)


def arguments(value: Any) -> str:
    """Arguments as JSON text, whether they came as text or as an object."""
    if value is None or isinstance(value, str):
        return value or ""
    return exact_json.dumps_parsed(value)


def opening_arguments(value: Any) -> str:
    """Arguments as JSON text, with `{}` as no text: a call starts as that, and a cut-off one is left as that."""
    return "" if value == {} else arguments(value)


def search_arguments(native: JSON) -> JSON:
    """A web search's arguments. There is always a `query`, and `queries` only where there are several."""
    queries = native.get("queries")
    if not isinstance(queries, list) or not queries:
        return get.non_empty(native)
    query = native.get("query") or queries[0]
    said_already = ("query", "queries") if queries == [query] else ("query",)
    return {"query": query, **get.non_empty(native, said_already)}


def decoded(base64: str) -> bytes:
    try:
        return binary.from_base64(base64)
    except ValueError:
        raise MalformedStreamError("the binary data is not base64") from None


def joined_base64(pieces: list[str]) -> str:
    """Join pieces of base64. Each may be padded, so their bytes are joined and not their text."""
    if len(pieces) == 1:
        return pieces[0]
    return binary.to_base64(b"".join(map(decoded, pieces)))
