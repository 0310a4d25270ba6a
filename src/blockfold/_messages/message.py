"""`Message`: one turn of a conversation, as standard blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from importlib import import_module
from typing import Any, NamedTuple, TypeVar, Unpack, cast, get_args, overload

from blockfold._chunks import own_metadata, shapes, stored
from blockfold._chunks.chunk import Chunk, trusted_chunk
from blockfold._chunks.fold import Fold
from blockfold._chunks.fragment_types import CUT_SHORT, PAUSE_WORDS, Facts, FinishReason, Fragment
from blockfold._chunks.fragments import FINISHED_CALL, as_fragment
from blockfold._chunks.names import DialectName
from blockfold._chunks.own_metadata import Ending, OwnMetadata
from blockfold._chunks.stored import MessageRecord, Role
from blockfold._chunks.typing_aids import Blocks, MessageChanges
from blockfold._errors import BlockfoldError, InvalidDataError, TruncatedStreamError
from blockfold._json import exact_json
from blockfold._json.fence import json_in
from blockfold._messages import tool_output
from blockfold._messages.content import Content, read_content, snapshot
from blockfold.blocks import KNOWN_BLOCK_TYPES, InvalidToolCall, ToolCall, UsageMetadata

_ROLES = get_args(Role)
_COMPARED = (
    *("role", "tool_call_id", "is_error", "id", "model", "dialect"),
    *("usage", "finish_reason", "complete", "paused"),
)
_ModelT = TypeVar("_ModelT")


class AlreadyRead(NamedTuple):
    """Content whose blocks are known, which `Message` takes in the place of content so as not to read it again."""

    given: str | Sequence[Any]
    content: Content


class Message:
    """A message. `content` is a string, or a list of blocks in any provider's or LangChain's spelling.

    A tool result has the role "tool" and the `tool_call_id` that it answers; `is_error` marks it as failed. Its
    content may also be data, such as a dict or a list of rows, which becomes JSON text.
    `complete` is false for an answer that was stopped or that failed. `paused` says that the provider goes on with the
    answer if it is sent back. `==` compares `content_blocks` and not `content`, and leaves out `metadata` and
    `warnings`.

    ```pycon
    >>> question = Message("When is low tide?", "user")
    >>> question.content_blocks
    [{'type': 'text', 'text': 'When is low tide?'}]
    >>> Message.from_dict(question.to_dict()) == question
    True

    ```
    """

    __module__ = "blockfold"

    def __init__(
        self,
        content: str | Sequence[Any] | Mapping[str, Any],
        role: Role = "assistant",
        *,
        tool_call_id: str | None = None,
        is_error: bool = False,
        id: str | None = None,
        model: str | None = None,
        dialect: DialectName | None = None,
        usage: UsageMetadata | None = None,
        finish_reason: FinishReason | None = None,
        complete: bool = True,
        metadata: Mapping[str, Any] | None = None,
        warnings: Iterable[str] = (),
        paused: bool = False,
    ) -> None:
        if str(role).lower() == "tool" and _may_be_data(content, dialect):
            content = tool_output.as_content(content)
        if not isinstance(content, (str, list, tuple)):
            raise TypeError(
                f"content is a string or a list of blocks, not {type(content).__name__}: use json.dumps for data"
            )
        if str(role).lower() not in _ROLES:
            raise ValueError(f"the role is one of {', '.join(_ROLES)}, not {role!r}")
        # Pickles hold these two names, and a plain pair in the second.
        self._content: str | Sequence[Any]
        self._read: Content | None = None
        if isinstance(content, AlreadyRead):
            self._content, self._read = content
        else:  # It is read later, by when the caller may have used the list again.
            self._content = snapshot(content)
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
        self.paused = paused

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from before format version 4 has no `paused`, and its metadata in the older layout."""
        vars(self).update(state)
        if "paused" not in state:
            self._migrate()

    def _migrate(self) -> None:
        self.paused = self.metadata.get("finish_reason") in PAUSE_WORDS
        self.metadata = own_metadata.migrated(self.metadata)

    @property
    def content(self) -> str | Sequence[Any]:
        """The content as it was given."""
        return self._content

    def _blocks_and_spelling(self) -> Content:
        if self._read is None:
            self._read = read_content(self._content, self.dialect)
        return self._read

    @property
    def content_blocks(self) -> Blocks:
        """The content as a list of standard blocks.

        They are worked out on first use, and the content that you gave is never changed.
        """
        blocks, _ = self._read or self._blocks_and_spelling()
        return blocks  # type: ignore[return-value]  # `cast` would cost a call, and all history passes through here.

    @property
    def text(self) -> str:
        """The text alone."""
        return "".join([block["text"] for block in self.content_blocks if block["type"] == "text"])

    @property
    def reasoning(self) -> str:
        """The reasoning text alone."""
        return "".join([block.get("reasoning", "") for block in self.content_blocks if block["type"] == "reasoning"])

    @property
    def refusal(self) -> str:
        """The words of a refusal, which a provider gives in the place of text."""
        return "".join([block["refusal"] for block in self.content_blocks if block["type"] == "refusal"])

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The finished calls for the client to run."""
        return [block for block in self.content_blocks if block["type"] == "tool_call"]

    @property
    def invalid_tool_calls(self) -> list[InvalidToolCall]:
        """The calls that must not be run: cut off, taken back, or with arguments that are no JSON object."""
        return [block for block in self.content_blocks if block["type"] == "invalid_tool_call"]

    @property
    def ending(self) -> Ending | None:
        """`"stopped"` or `"failed"` on the last message of a run that ended so, and None on any other."""
        return own_of(self).get("ending")

    @overload
    def parse(self, cls: None = None) -> Any: ...
    @overload
    def parse(self, cls: type[_ModelT]) -> _ModelT: ...
    def parse(self, cls: Any = None) -> Any:
        """The answer's JSON, also from a Markdown code fence, validated by a Pydantic class if one is given.

        An answer that was cut off raises `TruncatedStreamError`. One that was refused, is no JSON or does not fit the
        class raises `InvalidDataError`. Either has this message in `partial`.

        A paused answer counts as cut off.

        ```pycon
        >>> Message('{"ports": ["Brest"]}').parse()
        {'ports': ['Brest']}

        ```
        """
        try:
            return self._parsed(cls)
        except BlockfoldError as error:
            error.partial = self
            raise

    def _parsed(self, cls: Any) -> Any:
        if self.refusal or self.finish_reason in ("refusal", "content_filter"):
            raise InvalidDataError("the answer was refused, so it has no JSON")
        if not self.complete or self.paused or self.finish_reason in CUT_SHORT:
            cause = "paused" if self.paused else self.finish_reason or "stopped"
            error = TruncatedStreamError(f"the answer was cut off ({cause}), so its JSON may not be whole")
            error.retryable = False
            raise error
        try:
            value = json_in(self._final_text())
        except ValueError as failure:
            what = "calls a tool, and is no JSON" if self.tool_calls else f"is no JSON ({failure})"
            raise InvalidDataError(f"the answer {what}") from None
        if cls is None:
            return value
        try:
            return _validator_of(cls)(exact_json.dumps(value))  # A strict class takes a date only from JSON.
        except ValueError as failure:
            name = getattr(cls, "__name__", "its type")
            raise InvalidDataError(f"the answer does not fit {name}: {failure}") from failure

    def _final_text(self) -> str:
        """The text without the commentary that OpenAI's models write before their final answer."""
        texts = [block for block in blocks_of(self) if block["type"] == "text"]
        final = [block for block in texts if block.get("extras", {}).get("phase") != "commentary"]
        return "".join(block["text"] for block in final or texts)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Message):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in ("content_blocks", *_COMPARED))

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name in _COMPARED if (value := getattr(self, name)) or name == "complete")
        return f"Message({exact_json.shortened(self.content_blocks)!r}, {', '.join(shown)})"

    def _repr_html_(self) -> str:
        """The message as a notebook shows it. All of its text is escaped, and nothing is fetched."""
        from blockfold._messages.notebook import message_html  # Only a notebook should pay for importing `html`.

        flags = {"error": self.is_error, "paused": self.paused, "incomplete": not self.complete}
        states = [name for name, is_set in flags.items() if is_set]
        heading = (self.role, self.tool_call_id, self.model, self.finish_reason, *states)
        return message_html(heading, blocks_of(self), self.usage, self.warnings)

    def replace(self, **changes: Unpack[MessageChanges]) -> Message:
        """A copy in which the named arguments of `Message` have new values, as for editing or redacting."""
        kept = {name: getattr(self, name) for name in (*_COMPARED, "metadata", "warnings")}
        if "content" not in changes:
            kept["content"] = AlreadyRead(*deepcopy((self._content, self._blocks_and_spelling())))
        elif self.role == "assistant":  # Standard blocks no longer show whose spelling they were in.
            kept["dialect"] = origin_of(self)
        return type(self)(**{**kept, **changes})

    __replace__ = replace  # For copy.replace, from Python 3.13.

    def to_dict(self) -> dict[str, Any]:
        """The message as plain JSON data, with a format version."""
        blocks, spelling = self._blocks_and_spelling()
        record: MessageRecord = {
            "role": self.role,
            "tool_call_id": self.tool_call_id,
            "is_error": bool(self.is_error),
            "id": self.id,
            "model": self.model,
            "dialect": self.dialect,
            "usage": self.usage,
            "finish_reason": self.finish_reason,
            "complete": bool(self.complete),
            "metadata": self.metadata,
            "warnings": self.warnings,
            "content_blocks": cast(list[Any], blocks),
        }
        if self._content != blocks:
            record["content"] = cast(Any, self._content)
        if spelling:
            record["spelling"] = spelling
        if self.paused:
            record["paused"] = True
        return stored.store("message", record, MessageRecord, self._lowest_version())

    def _lowest_version(self) -> int:
        would_seem_paused = self.metadata.get("finish_reason") in PAUSE_WORDS
        if self.paused or would_seem_paused or own_metadata.needs_version_4(self.metadata):
            return 4
        return 2 if self.role == "developer" else 1

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Message:
        """Open what `to_dict()` gave. Damaged data and newer formats raise `InvalidDataError`."""
        record: MessageRecord = stored.opened(data, "message", MessageRecord)
        blocks = list(map(_checked, record["content_blocks"]))
        content = AlreadyRead(
            record.get("content", blocks), (blocks, cast("DialectName | None", record.get("spelling")))
        )
        fields: dict[str, Any] = {key: value for key, value in record.items() if key in _COMPARED}
        message = cls(content, metadata=record["metadata"], warnings=record["warnings"], **fields)
        if data["version"] < 4:
            message._migrate()
        return message

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> dict[str, Any]:
        """A pydantic field takes a message or its `to_dict()`, and dumps the latter. A core schema is a plain dict."""

        def validate(value: Any) -> Message:
            return value if isinstance(value, cls) else cls.from_dict(value)

        as_stored = {"type": "dict"}
        return {
            "type": "function-plain",
            "function": {"type": "no-info", "function": validate},
            "json_schema_input_schema": as_stored,
            "serialization": {"type": "function-plain", "function": cls.to_dict, "return_schema": as_stored},
        }


def _may_be_data(content: object, dialect: str | None) -> bool:
    """Whether a result's content needs a closer look. Where a dialect is named, a list is in its spelling."""
    if isinstance(content, (str, AlreadyRead)):
        return False
    if not isinstance(content, (list, tuple)):
        return True
    return dialect is None and not all(isinstance(entry, str) for entry in content)


def _checked(block: Mapping[str, Any]) -> Fragment:
    if not shapes.is_block(block) or block["type"] not in KNOWN_BLOCK_TYPES or block["type"] in FINISHED_CALL:
        raise stored.damaged("message", f"{block!r:.80} is not a standard block")
    return as_fragment(block)


_EMPTY_ANSWER = {**vars(Message([]))}  # The instance's own dict shares its keys, and copies more slowly.


def trusted_message(blocks: list[Fragment], fields: dict[str, Any]) -> Message:
    """A message of standard blocks and fields that blockfold has made itself, which need no check and no copy."""
    message = object.__new__(Message)
    attributes = message.__dict__ = _EMPTY_ANSWER.copy()
    attributes["_content"], attributes["_read"] = blocks, (blocks, None)
    attributes["metadata"], attributes["warnings"] = {}, []
    attributes.update(fields)
    return message


def _validator_of(cls: Any) -> Callable[[str], Any]:
    """What validates JSON text for a Pydantic model, a `TypeAdapter`, or any other type that Pydantic knows."""
    if hasattr(cls, "model_validate_json"):
        return cls.model_validate_json  # type: ignore[no-any-return]
    adapter = cls if hasattr(cls, "validate_json") else import_module("pydantic").TypeAdapter(cls)
    return adapter.validate_json  # type: ignore[no-any-return]


def message_of(fold: Fold) -> Message:
    """The message that a running sum stands for."""
    message = trusted_message(fold.blocks(), fold.facts)  # type: ignore[arg-type]
    message.metadata, message.warnings = fold.metadata.copy(), fold.warnings.copy()
    return message


def blocks_of(message: Message) -> list[Fragment]:
    """A message's standard blocks, in the type that the code inside uses."""
    read = message._read  # noqa: SLF001 - it saves a call, and all history passes through here several times.
    return read[0] if read else message.content_blocks


def spelling_of(message: Message) -> DialectName | None:
    """The dialect whose spelling the content was given in, if any shows."""
    return message._blocks_and_spelling()[1]  # noqa: SLF001 - a method would be public, and so a promise.


def origin_of(message: Message) -> DialectName | None:
    """The dialect that may have this message back whole."""
    return message.dialect or spelling_of(message)


def own_of(message: Message) -> OwnMetadata:
    """What blockfold itself has recorded in the message's metadata."""
    return own_metadata.own_fields(message.metadata)


def with_own(message: Message, **fields: Unpack[OwnMetadata]) -> Message:
    """A copy with these fields of blockfold's own metadata set. It shares the content with the original."""
    marked = copy(message)
    marked.metadata = own_metadata.with_own_fields(message.metadata, fields)
    return marked


def chunk_of(message: Message, step: int = 0) -> Chunk:
    """A whole message as one chunk, in which every block has finished."""
    blocks: list[Fragment] = [block | {"index": index} for index, block in enumerate(blocks_of(message))]
    facts = {name: getattr(message, name) for name in Facts.__annotations__} | {"dialect": origin_of(message)}
    return trusted_chunk(blocks, blocks, cast(Facts, facts), message.metadata, message.warnings, step)


def failed_result(call_id: str | None, reason: str) -> Message:
    return Message(reason, "tool", tool_call_id=call_id or "", is_error=True)
