"""`to_request`: what of a conversation may go to which provider. The dialects only spell it."""

import re
from binascii import crc32
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from blockfold import _dialects, _get, _json
from blockfold._dialects._common import make
from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects._common.turns import MEDIA_TYPES, ToolResult, Turn
from blockfold._errors import MalformedStreamError
from blockfold._json import JSON
from blockfold._message import Message
from blockfold._shapes import CUT_SHORT
from blockfold._unfinished import finished_blocks, without_loose_ends

_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]+").fullmatch
_PORTABLE_TYPES = ("text", "refusal", "tool_call", *MEDIA_TYPES)


def to_request(messages: Iterable[Message], dialect: str, *, sdk: bool = False) -> dict[str, Any]:
    """The history fields of that provider's next request, to pass as `**fields`.

    A message goes back to its own dialect whole. To another go only its text, media, tool calls and results. Cut-off
    calls and unsigned thinking never go. Media that the target cannot take raises `UnsupportedContentError`.

    The result is plain JSON. `sdk=True` gives what the official SDK takes where that differs: bytes for boto3, and
    `config` for google-genai's `generate_content`.
    """
    target = _dialects.named(dialect)
    history = _History(target)
    conversation = [part for message in messages for part in _with_results_apart(message, target)]
    for position, message in enumerate(conversation):
        history.add(message, _answered_ids(conversation, position + 1) if message.role == "assistant" else None)
    return target.request(history.turns, sdk)


def _origin(message: Message) -> str | None:
    return message.dialect or message._blocks_and_spelling()[1]


def _with_results_apart(message: Message, target: Dialect) -> Iterator[Message]:
    """Another dialect's tool results that stand inside a user message become tool messages."""
    if not isinstance(message, Message):
        raise TypeError(
            f"expected a Message, not {type(message).__name__}: use Message(content, role) or from_langchain"
        )
    source = _dialects.every().get(_origin(message) or "")
    if message.role != "user" or source is None or source is target:
        yield message
        return
    others = []
    for block in message._blocks_and_spelling()[0]:
        if result := _native_result(block, source):
            yield Message(
                result.content, "tool", tool_call_id=result.call_id, is_error=result.failed, dialect=source.name
            )
        else:
            others.append(block)
    yield Message(others, "user", dialect=source.name)


def _native_result(block: JSON, source: Dialect) -> ToolResult | None:
    try:
        result = source.read_result(block["value"]) if block["type"] == "non_standard" else None
    except MalformedStreamError:
        return None
    return result if result and isinstance(result.content, (str, list)) else None


def _answered_ids(conversation: list[Message], start: int) -> set[str | None] | None:
    """The calls that the next messages answer, or None if their results may be yet to come."""
    answered: set[str | None] = set()
    for position in range(start, len(conversation)):
        if conversation[position].role != "tool":
            return answered
        answered.add(conversation[position].tool_call_id)
    return answered or None


class _History:
    def __init__(self, target: Dialect) -> None:
        self.turns: list[Turn] = []
        self._target = target
        self._used_ids: set[str] = set()
        # The calls as they were sent, by the id that their results know them by. None stands for one that was left out.
        self._calls: dict[str | None, list[JSON | None]] = {}
        self._unanswered: list[JSON] = []

    def add(self, message: Message, answered: set[str | None] | None) -> None:
        origin = _origin(message)
        native = origin == self._target.name
        blocks: list[JSON] = _json.plain(message.content_blocks)  # The request shares nothing with the message.
        turn = Turn(
            self._target.name, message.role, blocks, native, message.metadata if native else {}, {}, message.is_error
        )
        if message.role == "assistant":
            blocks = self._assistant_blocks(turn, message, answered)
        else:
            blocks = [block for block in blocks if _is_input(turn, block, origin)]
        if not native:
            blocks = [portable for block in blocks if (portable := _portable(turn, block, origin))]
        if message.role == "tool":
            if call := self._answered_call(message):
                self.turns.append(turn._replace(blocks=blocks, call=call))
        elif blocks:
            self.turns.append(turn._replace(blocks=blocks))

    def _assistant_blocks(self, turn: Turn, message: Message, answered: set[str | None] | None) -> list[JSON]:
        left_out = {block["id"] for block in turn.blocks if block["type"] == "invalid_tool_call"}
        blocks = [
            block
            for block in (turn.blocks if message.complete else finished_blocks(turn.blocks, answered))
            if block["type"] != "invalid_tool_call"
            and block.get("tool_call_id", "") not in left_out
            and (turn.native or block["type"] in _PORTABLE_TYPES)
        ]
        was_cut = left_out or message.finish_reason in CUT_SHORT
        if not message.complete or (was_cut and answered is not None):
            blocks = without_loose_ends(blocks)
        self._unanswered = [block for block in blocks if block["type"] == "tool_call"]
        for call_id in left_out:
            self._calls[call_id] = [None]
        for call in self._unanswered:
            self._calls[call["id"]] = []
        for call in self._unanswered:
            own_id, call["id"] = (
                call["id"],
                self._legal_id(call["id"] or make.derived_id(None, 0, call["name"]), turn.native),
            )
            self._calls[own_id].append(call if turn.native else _get.rest(call, ("extras",)))
        return blocks

    def _answered_call(self, message: Message) -> JSON | None:
        if message.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        if not message.tool_call_id and self._unanswered:  # Gemini's own results may go by order alone.
            return self._unanswered.pop(0)
        calls = self._calls.get(message.tool_call_id)
        if not calls:  # Its call is in history that the provider holds.
            return {"id": message.tool_call_id}
        return calls.pop(0) if len(calls) > 1 else calls[0]

    def _legal_id(self, call_id: str, native: bool) -> str:
        """Ids must be unique, which derived ones are only within their own message."""
        if native and not make.is_derived(call_id):
            self._used_ids.add(call_id)
            return call_id
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", call_id)[: self._target.max_id_length - 16]
        for attempt in count(len(self._used_ids)):
            if call_id not in self._used_ids and _LEGAL_ID(call_id) and len(call_id) <= self._target.max_id_length:
                break
            call_id = f"{stem}_{crc32(f'{call_id}{attempt}'.encode()):08x}"
        self._used_ids.add(call_id)
        return call_id


def _is_input(turn: Turn, block: JSON, origin: str | None) -> bool:
    """Whether a block of a system, user or tool message is sent. What the user gave is never dropped in silence."""
    if block["type"] in ("text", "refusal", *MEDIA_TYPES):
        return True
    if block["type"] == "non_standard" and origin in (None, turn.target):
        return True
    if block["type"] == "non_standard" and "cachePoint" in block["value"]:  # A hint to Bedrock, and no content.
        return False
    raise turn.refuse(block, f"it is in the spelling of {origin}" if block["type"] == "non_standard" else "")


def _portable(turn: Turn, block: JSON, origin: str | None) -> JSON | None:
    """A block without what only its own provider understands."""
    if "file_id" in block and origin and origin.partition("-")[0] != turn.target.partition("-")[0]:
        if "url" not in block and "base64" not in block:
            raise turn.refuse(block, f"the file id belongs to {origin}")
        del block["file_id"]
    if "base64" in block:
        block["base64"] = _json.standard_base64(block["base64"])
    if block["type"] == "audio" and turn.role == "assistant" and (said := block.get("extras", {}).get("transcript")):
        return make.text(said)
    if block["type"] in ("text", "refusal") and not block[block["type"]]:
        return None
    dropped = ("annotations",) if block["type"] == "tool_call" else ("annotations", "id")
    return {key: value for key, value in block.items() if key not in dropped}
