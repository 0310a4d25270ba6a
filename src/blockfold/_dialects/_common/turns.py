"""History as the request builders get it, and the steps that they share."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.servers import Server
from blockfold._messages.errors import UnsupportedContentError

MEDIA_TYPES = ("image", "audio", "video", "file", "text-plain")
# Gemini 3 rejects a step whose first call is not signed. Google documents this stand-in for other models' calls.
UNSIGNED = "skip_thought_signature_validator"


class ToolResult(NamedTuple):
    call_id: str
    content: str | list[Any]
    failed: bool = False


class Target(NamedTuple):
    """Whom a request is for, and the caller's options."""

    dialect: str
    server: Server
    sdk: bool  # Give what the official SDK takes, where that is not plain JSON.
    system_in_place: bool


class Turn(NamedTuple):
    """One message, cleared of all that must not be sent, and with ids that the target accepts."""

    target: Target
    role: str
    blocks: list[JSON]
    native: bool  # It came from the target's own dialect.
    metadata: JSON
    call: JSON  # For a tool result, the call that it answers. Only its id is sure to be there.
    failed: bool

    def of_type(self, *kinds: str) -> list[JSON]:
        return [block for block in self.blocks if block["type"] in kinds]

    def cache_markers(self, block: JSON) -> JSON:
        """OpenAI's and OpenRouter's marks on a block, as far as the server takes them."""
        return get.only(block.get("extras", {}), *self.target.server.cache_markers)

    def with_text_if_failed(self) -> "Turn":
        """Anthropic and Bedrock reject a failed result that is empty, now and in every later request."""
        is_blank = all(block["type"] == "text" and not block["text"].strip() for block in self.blocks)
        if self.role == "tool" and self.failed and is_blank:
            return self._replace(blocks=[{"type": "text", "text": "Error"}])
        return self

    def extras(self, block: JSON, *portable: str, without: tuple[str, ...] = ()) -> JSON:
        """All of a block's extras for its own dialect, and for any other only those that the target knows."""
        extras = block.get("extras", {})
        return get.rest(extras, ("block_type", *without)) if self.native else get.only(extras, *portable)

    def refuse(self, block: JSON, why: str = "") -> UnsupportedContentError:
        source = next((key for key in ("url", "base64", "file_id") if key in block), None)
        traits = ", ".join(filter(None, (block.get("mime_type"), source and f"by {source}")))
        described = f"{block['type']} block ({traits})" if traits else f"{block['type']} block"
        advice = f": {why}" if why else ""
        return UnsupportedContentError(
            f"{self.target.dialect} cannot take this {described} from the {self.role} role{advice}"
        )

    def inline(self, block: JSON) -> tuple[str, str]:
        """The MIME type and base64 of media that must come with its data."""
        if "text" in block:
            return "text/plain", exact_json.to_base64(block["text"].encode())
        if "base64" not in block:
            raise self.refuse(block, "give its content as base64")
        if "mime_type" not in block:
            raise self.refuse(block, "it needs a mime_type")
        return block["mime_type"], block["base64"]

    def url(self, block: JSON) -> str:
        """Media as a web URL or a `data:` URL."""
        if "url" not in block:
            return "data:{};base64,{}".format(*self.inline(block))
        url: str = block["url"]
        if not self.native and not url.lower().startswith(("http://", "https://")):
            raise self.refuse(block, "it can fetch only http and https URLs")
        return url

    def google_uri(self, block: JSON) -> str:
        uri: str = block.get("url") or block.get("file_id") or ""
        if not self.native and not uri.startswith(("http://", "https://", "gs://", "files/")):
            raise self.refuse(block, "it takes http, https and gs URLs, and files of its own Files API")
        return uri

    def openai_file(self, block: JSON, url_key: str | None) -> JSON:
        """The fields of a file in either of OpenAI's APIs. Inline data needs a filename."""
        named = get.only(block.get("extras", {}), "filename")
        if "file_id" in block:
            return {"file_id": block["file_id"], **named}
        if "url" in block and url_key:
            return {url_key: self.url(block), **named}
        if self.native and "mime_type" not in block:
            return {"file_data": block.get("base64", ""), **named}
        mime_type, data = self.inline(block)
        if not named and not self.native:
            from mimetypes import guess_extension  # Rarely needed, and slow to import.

            named = {"filename": "document" + (guess_extension(mime_type) or "")}
        return {"file_data": f"data:{mime_type};base64,{data}", **named}

    def decoded(self, block: JSON, base64: str) -> bytes:
        try:
            return exact_json.from_base64(base64)
        except ValueError:
            raise self.refuse(block, "its data is not base64") from None

    def document_text(self, block: JSON) -> str | None:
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
            if block["type"] not in allowed:
                if (piece := self.document_text(block)) is None:
                    raise self.refuse(block)
                pieces.append(piece)
        # A model's text is split at citations, even inside a sentence.
        return ("" if self.role == "assistant" else "\n\n").join(pieces)

    def marked(self, text: str) -> str:
        """A tool result for a dialect that has no flag for failure."""
        return f"Error: {text}" if self.failed and not text.lower().startswith("error") else text


def with_media_after_results(turns: list[Turn]) -> Iterator[Turn]:
    """For a dialect whose tool results are text alone: their media follows them, in a user message."""
    for is_result, run in groupby(turns, lambda turn: turn.role == "tool"):
        moved = []
        for turn in run:
            media = [b for b in turn.of_type(*MEDIA_TYPES) if turn.document_text(b) is None] if is_result else []
            if media:
                label = {"type": "text", "text": f"The result of tool call {turn.call['id']} includes:"}
                moved.append(turn._replace(role="user", blocks=[label, *media]))
                rest = [block for block in turn.blocks if block not in media]
                turn = turn._replace(blocks=rest or [{"type": "text", "text": "See the next message."}])
            yield turn
        yield from moved


def is_cache_point(block: JSON) -> bool:
    """Bedrock's cache marker is a block of its own. It is no content, and says nothing of the blocks beside it."""
    return block["type"] == "non_standard" and "cachePoint" in block["value"]


def with_answers_joined(messages: list[JSON]) -> list[JSON]:
    """For a dialect whose results must directly follow their calls: adjacent answers with calls become one."""
    joined: list[JSON] = []
    for role, group in groupby(messages, lambda message: message["role"]):
        run = list(group)
        if role == "assistant" and len(run) > 1 and any("tool_calls" in message for message in run):
            keys = dict.fromkeys(key for message in run for key in message)
            fields = {key: _joined([message[key] for message in run if message.get(key)]) for key in keys}
            joined.append(run[0] | get.rest(fields) | {"role": role})
        else:
            joined += run
    return joined


def _joined(values: list[Any]) -> Any:
    """One field of several messages."""
    if all(isinstance(value, str) for value in values):
        return "\n\n".join(value for value in values if value.strip()) or next(iter(values), "")
    if any(isinstance(value, dict) for value in values):
        return values[0]
    as_lists = ([{"type": "text", "text": value}] if isinstance(value, str) else value for value in values)
    return [item for items in as_lists for item in items]


def in_call_order(turns: list[Turn]) -> list[Turn]:
    """For a dialect that may pair results with calls by position, while tools finish in any order."""
    calls = (call for turn in turns for call in turn.of_type("tool_call"))
    places = {call["id"]: place for place, call in enumerate(calls)}
    runs = groupby(turns, lambda turn: turn.role == "tool")
    return [turn for _, run in runs for turn in sorted(run, key=lambda turn: places.get(turn.call.get("id"), 0))]


def alternating(turns: list[Turn], convert: Callable[[Turn], list[JSON]], assistant: str, key: str) -> list[JSON]:
    """Messages for a dialect whose roles take turns, and where tool results open the user's turn."""
    roles = {"assistant": assistant, "system": "system"}
    speaking = [(turn, parts) for turn in turns if (parts := convert(turn))]
    messages = []
    for role, run in groupby(speaking, lambda pair: roles.get(pair[0].role, "user")):
        results_first = sorted(run, key=lambda pair: pair[0].role != "tool")
        messages.append({"role": role, key: [part for _, parts in results_first for part in parts]})
    return messages


def system_apart(turns: list[Turn]) -> tuple[list[Turn], list[Turn]]:
    """The system messages and the others, for a dialect that has a field for the first."""
    return [turn for turn in turns if turn.role == "system"], [turn for turn in turns if turn.role != "system"]


def function_call(block: JSON) -> JSON:
    """A call as OpenAI's chat API and Cohere write it."""
    function = {"name": block["name"], "arguments": exact_json.dumps(block["args"])}
    return {"id": block["id"], "type": "function", "function": function}
