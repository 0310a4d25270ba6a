"""History as the request builders get it. `_requests/outbound.py` has cleared it of all that must not be sent."""

from dataclasses import dataclass
from typing import NamedTuple

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._chunks.marks import DECLARED
from blockfold._contracts.servers import ANY_SERVER, Server
from blockfold._errors import UnsupportedContentError
from blockfold._json import binary, get
from blockfold._json.exact_json import JSON
from blockfold._json.urls import is_web_url


class Target(NamedTuple):
    """Whom a request is for, and the caller's options."""

    dialect: str
    server: Server
    sdk: bool  # Give what the official SDK takes, where that is not plain JSON.
    system_in_place: bool
    model: str | None = None  # A `Request` may name it.


@dataclass(slots=True)
class OutboundMessage:
    """One message, cleared of all that must not be sent, and with ids that the target accepts."""

    target: Target
    role: str
    blocks: list[Fragment]
    native: bool  # It came from the target's own dialect.
    metadata: JSON
    call: Fragment  # For a tool result, the call that it answers. Only its id is sure to be there.
    failed: bool
    is_tools: bool = False  # It has the user's role, but holds what a tool has given.

    def of_type(self, *kinds: str) -> list[Fragment]:
        return [block for block in self.blocks if block["type"] in kinds]

    def holding(self, *blocks: Fragment) -> "OutboundMessage":
        """A copy of this message that has these blocks in the place of its own."""
        return OutboundMessage(
            self.target, self.role, list(blocks), self.native, self.metadata, self.call, self.failed, self.is_tools
        )

    def with_call(self, call: Fragment) -> "OutboundMessage":
        return OutboundMessage(self.target, self.role, self.blocks, self.native, self.metadata, call, self.failed)

    def cache_markers(self, block: Fragment) -> JSON:
        """OpenAI's and OpenRouter's marks on a block, as far as the server takes them."""
        if "extras" not in block:
            return {}
        return get.only(extras_of(block), *self.target.server.cache_markers)

    def with_text_if_failed(self) -> "OutboundMessage":
        """Anthropic and Bedrock reject a failed result that is empty, now and in every later request."""
        if self.role != "tool" or not self.failed:
            return self
        is_blank = all(block["type"] == "text" and not block["text"].strip() for block in self.blocks)
        return self.holding({"type": "text", "text": "Error"}) if is_blank else self

    def extras(self, block: Fragment, *portable: str, without: tuple[str, ...] = ()) -> JSON:
        """All of a block's extras for its own dialect, and for any other only those that the target knows."""
        if "extras" not in block:
            return {}
        if self.native:
            return get.non_empty(extras_of(block), ("block_type", DECLARED, *without))
        return get.only(extras_of(block), *portable)

    def refuse(self, block: Fragment, why: str = "") -> UnsupportedContentError:
        """The fault for a block that the target cannot take, which names the block and says why."""
        source = next((key for key in ("url", "base64", "file_id") if key in block), None)
        traits = ", ".join(filter(None, (block.get("mime_type"), source and f"by {source}")))
        described = f"{block['type']} block ({traits})" if traits else f"{block['type']} block"
        advice = f": {why}" if why else ""
        return UnsupportedContentError(
            f"{self.target.dialect} cannot take this {described} from the {self.role} role{advice}"
        )

    def inline(self, block: Fragment) -> tuple[str, str]:
        """The MIME type and base64 of media that must come with its data."""
        if "text" in block:
            return "text/plain", binary.to_base64(block["text"].encode())
        if "base64" not in block:
            raise self.refuse(block, "give its content as base64")
        if "mime_type" not in block:
            raise self.refuse(block, "it needs a mime_type")
        return block["mime_type"], block["base64"]

    def url(self, block: Fragment) -> str:
        """Media as a web URL or a `data:` URL."""
        if "url" not in block:
            return "data:{};base64,{}".format(*self.inline(block))
        url: str = block["url"]
        if not self.native and not is_web_url(url):
            raise self.refuse(block, "it can fetch only http and https URLs")
        return url

    def decoded(self, block: Fragment, base64: str) -> bytes:
        try:
            return binary.from_base64(base64)
        except ValueError:
            raise self.refuse(block, "its data is not base64") from None

    def document_text(self, block: Fragment) -> str | None:
        """The content of a text block, or of a text document that comes with its data."""
        if block["type"] in ("text", "refusal", "text-plain") and "base64" not in block:
            return block.get("text", block.get("refusal"))
        if "base64" in block and block.get("mime_type", "").startswith("text/"):
            try:
                return self.decoded(block, block["base64"]).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise self.refuse(block, "its text is not UTF-8") from None
        return None

    def text(self, *allowed: str) -> str:
        """All the text, for a field that takes nothing else. The caller sends the allowed types itself."""
        pieces = []
        for block in self.blocks:
            if block["type"] == "text":
                pieces.append(block["text"])
            elif block["type"] not in allowed:
                if (piece := self.document_text(block)) is None:
                    raise self.refuse(block)
                pieces.append(piece)
        if self.role == "assistant":  # A model's text is split at citations, even inside a sentence.
            return "".join(pieces)
        return "\n\n".join(pieces)

    def marked(self, text: str) -> str:
        """A tool result for a dialect that has no flag for failure."""
        if self.failed and not text.lower().startswith("error"):
            return f"Error: {text}"
        return text


def own_message(dialect: str) -> OutboundMessage:
    """An empty answer, for spelling single blocks as they came."""
    return OutboundMessage(Target(dialect, ANY_SERVER, False, False), "assistant", [], True, {}, {}, False)
