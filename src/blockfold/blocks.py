"""The standard content blocks: plain dicts, key for key those of `langchain_core.messages.content`.

`index` is on the fragments and snapshots in a `Chunk`. A message's blocks have none.

A type checker narrows a block by its `type`. `Message` also takes a provider's own spelling, so annotate the blocks
that you write as `ContentBlock` to have them checked. Do the same for a block from `enumerate`, `reversed` or `list`:
`message.content_blocks` is a list of `Any` to those, so that LangChain takes it.

- blockfold leaves out optional keys that are null or empty. It keeps an empty text block only if it has a signature or
  an annotation, and an empty reasoning block only if it has a signature or an id.
- If a call comes with no id, blockfold makes one from the response's id, the call's position and its name. If the
  response has no id either, it uses the arguments too. The id is the same streamed and whole. A call that repeats an id
  of the same answer gets a number added when it finishes.
- An audio block's transcript comes live, for captions. Each `extras["transcript"]` holds all of it so far.
"""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NotRequired, get_args

from blockfold._json import binary

if sys.version_info >= (3, 12):
    from typing import TypedDict
else:  # pydantic rejects Python 3.11's own. anyio depends on this package there.
    from typing_extensions import TypedDict

__all__ = [
    "KNOWN_BLOCK_TYPES",
    "Annotation",
    "AudioContentBlock",
    "Citation",
    "ContentBlock",
    "DataContentBlock",
    "FileContentBlock",
    "ImageContentBlock",
    "InvalidToolCall",
    "NonStandardAnnotation",
    "NonStandardContentBlock",
    "PlainTextContentBlock",
    "ReasoningContentBlock",
    "RefusalContentBlock",
    "ServerToolCall",
    "ServerToolCallChunk",
    "ServerToolResult",
    "TextContentBlock",
    "ToolCall",
    "ToolCallChunk",
    "UsageMetadata",
    "VideoContentBlock",
    "is_data_block",
    "parse_data_url",
    "to_javascript",
]


class Citation(TypedDict):
    """A source for the text. The offsets count characters of the block's own `text`; without them it is all cited."""

    type: Literal["citation"]
    id: NotRequired[str]
    url: NotRequired[str]
    title: NotRequired[str]
    start_index: NotRequired[int]
    end_index: NotRequired[int]
    cited_text: NotRequired[str]
    extras: NotRequired[dict[str, Any]]


class NonStandardAnnotation(TypedDict):
    """A provider's annotation that is no citation, kept as it came."""

    type: Literal["non_standard_annotation"]
    id: NotRequired[str]
    value: dict[str, Any]


Annotation = Citation | NonStandardAnnotation


if TYPE_CHECKING:
    from typing_extensions import ReadOnly

    class _Placed(TypedDict):
        """Only a read-only key may become a required one, as `index` does in a chunk."""

        index: ReadOnly[NotRequired[int]]

else:

    class _Placed(TypedDict):
        """The key that a block has in a chunk."""

        index: NotRequired[int]


class _Block(_Placed):
    """The keys that nearly all blocks have."""

    extras: NotRequired[dict[str, Any]]


class TextContentBlock(_Block):
    """Text, with its citations."""

    type: Literal["text"]
    id: NotRequired[str]
    text: str
    annotations: NotRequired[list[Annotation]]


class ReasoningContentBlock(_Block):
    """The model's reasoning. A signature, or reasoning that is encrypted or redacted, is in `extras`."""

    type: Literal["reasoning"]
    id: NotRequired[str]
    reasoning: NotRequired[str]


class RefusalContentBlock(_Block):
    """Why the model or its provider declined to answer."""

    type: Literal["refusal"]
    id: NotRequired[str]
    refusal: str


class ToolCall(_Block):
    """A finished call for the client to run."""

    type: Literal["tool_call"]
    id: str | None
    name: str
    args: dict[str, Any]


class ToolCallChunk(_Block):
    """A fragment of a call. `args` is a piece of JSON text."""

    type: Literal["tool_call_chunk"]
    id: str | None
    name: str | None
    args: str | None


class InvalidToolCall(_Block):
    """A call that must not be run, with its raw arguments and the reason."""

    type: Literal["invalid_tool_call"]
    id: str | None
    name: str | None
    args: str | None
    error: str | None


class ServerToolCall(_Block):
    """A finished call that the provider runs itself."""

    type: Literal["server_tool_call"]
    id: str
    name: str
    args: dict[str, Any]


class ServerToolCallChunk(_Block):
    """A fragment of a call that the provider runs itself."""

    type: Literal["server_tool_call_chunk"]
    id: NotRequired[str]
    name: NotRequired[str]
    args: NotRequired[str]


class ServerToolResult(_Block):
    """What a provider-run tool returned."""

    type: Literal["server_tool_result"]
    id: NotRequired[str]
    tool_call_id: str
    status: Literal["success", "error"]
    output: NotRequired[Any]


class _Data(_Block):
    """The keys that say where a file's data is."""

    id: NotRequired[str]
    url: NotRequired[str]
    base64: NotRequired[str]
    file_id: NotRequired[str]


class ImageContentBlock(_Data):
    """An image, by `url`, `base64` or `file_id`."""

    type: Literal["image"]
    mime_type: NotRequired[str]


class AudioContentBlock(_Data):
    """Audio, by `url`, `base64` or `file_id`."""

    type: Literal["audio"]
    mime_type: NotRequired[str]


class VideoContentBlock(_Data):
    """A video, by `url`, `base64` or `file_id`."""

    type: Literal["video"]
    mime_type: NotRequired[str]


class FileContentBlock(_Data):
    """Any other file, such as a PDF, by `url`, `base64` or `file_id`."""

    type: Literal["file"]
    mime_type: NotRequired[str]


class PlainTextContentBlock(_Data):
    """A plain-text document, by `text`, `url`, `base64` or `file_id`."""

    type: Literal["text-plain"]
    mime_type: Literal["text/plain"]
    text: NotRequired[str]
    title: NotRequired[str]
    context: NotRequired[str]


class NonStandardContentBlock(_Placed):
    """A provider's block that has no standard form, kept as it came."""

    type: Literal["non_standard"]
    id: NotRequired[str]
    value: dict[str, Any]


class UsageMetadata(TypedDict):
    """Token counts. Input includes cached tokens and output includes reasoning; the details say how many."""

    input_tokens: int
    output_tokens: int
    total_tokens: int
    input_token_details: NotRequired[dict[str, int]]
    output_token_details: NotRequired[dict[str, int]]


DataContentBlock = ImageContentBlock | AudioContentBlock | VideoContentBlock | FileContentBlock | PlainTextContentBlock
ContentBlock = (
    TextContentBlock
    | ReasoningContentBlock
    | RefusalContentBlock
    | ToolCall
    | ToolCallChunk
    | InvalidToolCall
    | ServerToolCall
    | ServerToolCallChunk
    | ServerToolResult
    | DataContentBlock
    | NonStandardContentBlock
)


def _type_name(shape: Any) -> str:
    name: str = get_args(shape.__annotations__["type"])[0]
    return name


KNOWN_BLOCK_TYPES = frozenset(map(_type_name, get_args(ContentBlock)))
_DATA_TYPES = tuple(map(_type_name, get_args(DataContentBlock)))


def is_data_block(block: Mapping[str, Any]) -> bool:
    """Whether this is an image, audio, video, file or text-plain block that has its data or says where it is.

    ```python
    assert blocks.is_data_block({"type": "image", "url": "https://example.com/tide.png"})
    ```
    """
    sources = ("url", "base64", "file_id", "text")
    return block.get("type") in _DATA_TYPES and ("source_type" in block or any(key in block for key in sources))


def parse_data_url(url: str) -> tuple[str, str] | None:
    """The MIME type and the base64 content of a `data:` URL, or None for any other URL.

    ```python
    assert blocks.parse_data_url("data:image/png;base64,QUJD") == ("image/png", "QUJD")
    ```
    """
    if url[:5].lower() != "data:" or "," not in url:
        return None
    header, _, content = url[5:].partition(",")
    mime_type, *parameters = (part.strip() for part in header.lower().split(";"))
    if "%" in content or "base64" not in parameters:
        from urllib.parse import unquote, unquote_to_bytes  # Rarely needed, and slow to import.

        content = unquote(content) if "base64" in parameters else binary.to_base64(unquote_to_bytes(content))
    return mime_type or "text/plain", content


_JAVASCRIPT_KEYS = {
    "base64": "data",
    "mime_type": "mimeType",
    "file_id": "fileId",
    "tool_call_id": "toolCallId",
    "start_index": "startIndex",
    "end_index": "endIndex",
    "cited_text": "citedText",
}


def to_javascript(block: Mapping[str, Any]) -> dict[str, Any]:
    """A block or fragment in LangChain.js's spelling, for a front end. `Message` reads that spelling back.

    ```python
    assert blocks.to_javascript({"type": "image", "base64": "QUJD"}) == {"type": "image", "data": "QUJD"}
    ```
    """
    spelled = {_JAVASCRIPT_KEYS.get(key, key): value for key, value in block.items()}
    if spelled.get("type") == "server_tool_result":
        spelled["type"] = "server_tool_call_result"
    if spelled.get("annotations"):
        spelled["annotations"] = [to_javascript(annotation) for annotation in spelled["annotations"]]
    return spelled
