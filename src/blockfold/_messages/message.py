"""`Message`: a merged answer, or any message of a conversation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, cast, get_args

from blockfold._chunks import shapes
from blockfold._chunks.fragments import FINISHED_CALL, is_blank
from blockfold._chunks.shapes import FinishReason
from blockfold._data import exact_json
from blockfold._data.exact_json import JSON
from blockfold._messages.chunk import Fold, joined
from blockfold._messages.content import read_content
from blockfold._messages.errors import BlockfoldError
from blockfold.blocks import KNOWN_BLOCK_TYPES, ContentBlock, InvalidToolCall, ToolCall, UsageMetadata

Role = Literal["system", "developer", "user", "assistant", "tool"]

_FIELDS = {"role": Role, "tool_call_id": str | None, "is_error": bool, **shapes.ANSWER_FIELDS}
_COMPARED = ("content_blocks", *(name for name in _FIELDS if name not in ("metadata", "warnings")))
_STORED = {**_FIELDS, "content_blocks": list[dict[str, Any]], "content": str | list[Any], "spelling": str}


class Message:
    """A message. `content` is a string, or a list of blocks in any provider's or LangChain's spelling.

    A tool result has the role "tool" and the `tool_call_id` that it answers; `is_error` marks it as failed.
    `complete` is false for an answer that was stopped or that failed. `==` compares `content_blocks` and not
    `content`, and leaves out `metadata` and `warnings`.
    """

    def __init__(
        self,
        content: str | Sequence[Any],
        role: Role = "assistant",
        *,
        tool_call_id: str | None = None,
        is_error: bool = False,
        id: str | None = None,
        model: str | None = None,
        dialect: str | None = None,
        usage: UsageMetadata | None = None,
        finish_reason: FinishReason | None = None,
        complete: bool = True,
        metadata: Mapping[str, Any] | None = None,
        warnings: Iterable[str] = (),
    ) -> None:
        if not isinstance(content, (str, list, tuple)):
            raise TypeError(
                f"content is a string or a list of blocks, not {type(content).__name__}: use json.dumps for data"
            )
        if str(role).lower() not in get_args(Role):
            raise ValueError(f"the role is one of {', '.join(get_args(Role))}, not {role!r}")
        self._content = content
        self._read: tuple[list[JSON], str | None] | None = None
        self.role = cast(Role, role.lower())
        self.tool_call_id = tool_call_id
        self.is_error = is_error
        self.id = id
        self.model = model
        self.dialect = dialect
        self.usage = usage
        self.finish_reason = finish_reason
        self.complete = complete
        self.metadata = dict(metadata or {})
        self.warnings = list(warnings)

    @property
    def content(self) -> str | Sequence[Any]:
        """The content as it was given."""
        return self._content

    def _blocks_and_spelling(self) -> tuple[list[JSON], str | None]:
        if self._read is None:
            self._read = read_content(self._content, self.dialect)
        return self._read

    @property
    def content_blocks(self) -> list[ContentBlock]:
        """The content as standard blocks."""
        return cast(list[ContentBlock], self._blocks_and_spelling()[0])

    @property
    def text(self) -> str:
        """The text alone."""
        return joined(self.content_blocks, "text")

    @property
    def reasoning(self) -> str:
        """The reasoning text alone."""
        return joined(self.content_blocks, "reasoning")

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The finished calls for the client to run."""
        return [block for block in self.content_blocks if block["type"] == "tool_call"]

    @property
    def invalid_tool_calls(self) -> list[InvalidToolCall]:
        """The calls that were cut off, or whose arguments are no JSON object."""
        return [block for block in self.content_blocks if block["type"] == "invalid_tool_call"]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Message):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in _COMPARED)

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name in _COMPARED[1:] if (value := getattr(self, name)) or name == "complete")
        return f"Message({exact_json.shortened(self.content_blocks)!r}, {', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        """The message as plain JSON data, with a format version."""
        blocks, spelling = self._blocks_and_spelling()
        fields = {name: getattr(self, name) for name in _FIELDS} | {"content_blocks": blocks}
        if self._content != blocks:
            fields["content"] = self._content
        if spelling:
            fields["spelling"] = spelling
        return shapes.store("message", fields, version=2 if self.role == "developer" else 1)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Message:
        """Open what `to_dict()` gave. Damaged data and newer formats raise `MalformedStreamError`."""
        fields = shapes.open_stored(data, "message", _STORED, required=("content_blocks", *_FIELDS))
        blocks, spelling = fields.pop("content_blocks"), fields.pop("spelling", None)
        for block in blocks:
            if not shapes.is_block(block) or block["type"] not in KNOWN_BLOCK_TYPES - FINISHED_CALL.keys():
                raise shapes.damaged("message", f"{block!r:.80} is not a standard block")
        message = cls(fields.pop("content", blocks), **fields)
        message._read = blocks, spelling
        return message

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> dict[str, Any]:
        """A pydantic field takes a message or its `to_dict()`, and dumps the latter. A core schema is a plain dict."""

        def validate(value: Any) -> Message:
            return value if isinstance(value, cls) else cls.from_dict(value)

        stored = {"type": "dict"}
        return {
            "type": "function-plain",
            "function": {"type": "no-info", "function": validate},
            "json_schema_input_schema": stored,
            "serialization": {"type": "function-plain", "function": cls.to_dict, "return_schema": stored},
        }


def message_of(fold: Fold) -> Message:
    blocks = [block for draft in fold.in_order() if not is_blank(block := draft.block())]
    message = Message(blocks, metadata=fold.metadata, warnings=fold.warnings, **fold.fields)
    message._read = blocks, None
    return message


BlockfoldError._empty_message = lambda: message_of(Fold())
