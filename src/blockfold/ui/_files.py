"""Files as the browser has them: by a URL, which may hold the data."""

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import MEDIA_TYPES
from blockfold._errors import InvalidDataError
from blockfold._json import binary, get
from blockfold._json.urls import is_web_url


def mime_type_of(block: Fragment) -> str:
    by_kind = {"text-plain": "text/plain", "file": "application/octet-stream"}
    return block.get("mime_type") or by_kind.get(block["type"]) or f"{block['type']}/*"


def url_of(block: Fragment) -> str | None:
    """The URL of a media block, or None if a browser cannot show the file, as when only the provider has it."""
    if "base64" in block or "text" in block:
        data = block["base64"] if "base64" in block else binary.to_base64(block["text"].encode())
        return f"data:{mime_type_of(block)};base64,{data}"
    return block["url"] if is_web_url(block.get("url", "")) else None


def as_inbound(block: Fragment) -> Fragment:
    """A result's block as a browser may post it back. What it may not is named, so that the chat can go on."""
    if block["type"] == "text" or (block["type"] in MEDIA_TYPES and url_of(block)):
        return block
    if block["type"] == "non_standard":
        return make.text(make.arguments(block["value"]))
    return make.text(f"[The {block['type']} of this result is no longer available.]")


def inbound_file(url: str, mime_type: str, filename: str = "", kind: str | None = None) -> Fragment:
    url, mime_type = url.strip(), mime_type.strip().lower()
    block = make.media(kind, url=url, mime_type=mime_type, extras=get.non_empty({"filename": filename}))
    if "base64" in block:
        try:
            binary.from_base64(block["base64"])
        except ValueError:
            raise InvalidDataError("the file's data is not base64") from None
    elif not is_web_url(url):
        raise InvalidDataError("a file's URL must be http, https or data, and the file must not be empty")
    if block.get("mime_type", "").endswith("/*"):
        del block["mime_type"]
    if block["type"] != "file":  # Providers take no name for an image or a sound.
        block.pop("extras", None)
    return block
