"""Types that only annotations use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NotRequired, SupportsIndex, TypedDict, overload

from blockfold import blocks
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.names import DialectName
from blockfold._chunks.stored import Role
from blockfold.blocks import ContentBlock, UsageMetadata


class Blocks(list[Any]):
    """A list whose items read as standard blocks. As a list of `Any`, it also passes for a list of LangChain's."""

    def __iter__(self) -> Iterator[ContentBlock]: ...  # type: ignore[empty-body]

    def append(self, block: ContentBlock, /) -> None: ...

    def pop(self, at: SupportsIndex = -1, /) -> ContentBlock: ...  # type: ignore[empty-body]

    @overload
    def __getitem__(self, at: SupportsIndex, /) -> ContentBlock: ...
    @overload
    def __getitem__(self, at: slice, /) -> list[ContentBlock]: ...
    def __getitem__(self, at: Any, /) -> Any: ...


class MessageChanges(TypedDict, total=False):
    """The arguments of `Message`."""

    content: str | Sequence[Any]
    role: Role
    tool_call_id: str | None
    is_error: bool
    id: str | None
    model: str | None
    dialect: DialectName | None
    usage: UsageMetadata | None
    finish_reason: FinishReason | None
    complete: bool
    metadata: Mapping[str, Any] | None
    warnings: Iterable[str]
    paused: bool


class ChunkChanges(TypedDict, total=False):
    """The arguments of `Chunk`."""

    content_blocks: Iterable[Mapping[str, Any]]
    finished: Iterable[Mapping[str, Any]]
    id: str | None
    model: str | None
    dialect: DialectName | None
    usage: UsageMetadata | None
    finish_reason: FinishReason | None
    complete: bool
    metadata: Mapping[str, Any] | None
    warnings: Iterable[str]
    step: int
    paused: bool


# In a chunk every block has its index, and a fragment may have the mark `replace`.
class Text(blocks.TextContentBlock):
    index: int
    replace: NotRequired[bool]


class Reasoning(blocks.ReasoningContentBlock):
    index: int
    replace: NotRequired[bool]


class Refusal(blocks.RefusalContentBlock):
    index: int
    replace: NotRequired[bool]


class ClientCall(blocks.ToolCall):
    index: int
    replace: NotRequired[bool]


class CallChunk(blocks.ToolCallChunk):
    index: int
    replace: NotRequired[bool]


class InvalidCall(blocks.InvalidToolCall):
    index: int
    replace: NotRequired[bool]


class ServerCall(blocks.ServerToolCall):
    index: int
    replace: NotRequired[bool]


class ServerCallChunk(blocks.ServerToolCallChunk):
    index: int
    replace: NotRequired[bool]


class ServerResult(blocks.ServerToolResult):
    index: int
    replace: NotRequired[bool]


class Image(blocks.ImageContentBlock):
    index: int
    replace: NotRequired[bool]


class Audio(blocks.AudioContentBlock):
    index: int
    replace: NotRequired[bool]


class Video(blocks.VideoContentBlock):
    index: int
    replace: NotRequired[bool]


class File(blocks.FileContentBlock):
    index: int
    replace: NotRequired[bool]


class PlainText(blocks.PlainTextContentBlock):
    index: int
    replace: NotRequired[bool]


class NonStandard(blocks.NonStandardContentBlock):
    index: int
    replace: NotRequired[bool]


IndexedBlock = (
    Text
    | Reasoning
    | Refusal
    | ClientCall
    | CallChunk
    | InvalidCall
    | ServerCall
    | ServerCallChunk
    | ServerResult
    | Image
    | Audio
    | Video
    | File
    | PlainText
    | NonStandard
)
