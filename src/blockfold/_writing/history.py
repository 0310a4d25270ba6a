"""`to_request`: what of a conversation may go to which provider. The dialects only spell it."""

import re
from binascii import crc32
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from blockfold import _dialects
from blockfold._chunks.shapes import CUT_SHORT
from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make, servers
from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects._common.servers import ServerName
from blockfold._dialects._common.turns import MEDIA_TYPES, Target, ToolResult, Turn, is_cache_point
from blockfold._messages.errors import MalformedStreamError
from blockfold._messages.message import Message
from blockfold._writing.unfinished import finished_blocks, without_loose_ends

_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]+").fullmatch
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}").fullmatch
_PORTABLE_TYPES = ("text", "refusal", "tool_call", *MEDIA_TYPES)


def to_request(
    messages: Iterable[Message],
    dialect: str,
    *,
    sdk: bool = False,
    server: ServerName | None = None,
    system_in_place: bool = False,
) -> dict[str, Any]:
    """The history fields of that provider's next request, to pass as `**fields`.

    A message goes back to its own dialect whole. To another go only its text, media, tool calls and results. Cut-off
    calls and unsigned thinking never go. Media that the target cannot take raises `UnsupportedContentError`.

    Many servers speak one dialect. `server` names the one that this request is for, so that it gets only what it
    accepts; `"other"` stands for any but the one that answered. `system_in_place=True` keeps a later system message
    where it is, which Anthropic's newer models take.

    The result is plain JSON. `sdk=True` gives what the official SDK takes where that differs: bytes for boto3, and
    `config` for google-genai's `generate_content`.
    """
    speaker = _dialects.named(dialect)
    target = Target(speaker.name, servers.named(server), sdk, system_in_place)
    history = _History(speaker, target)
    conversation = [part for message in messages for part in _with_results_apart(message, speaker)]
    for message, answered in zip(conversation, _answered_ids(conversation), strict=True):
        history.add(message, answered)
    return speaker.request(history.turns, target)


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


def _answered_ids(conversation: list[Message]) -> list[set[str | None] | None]:
    """For each message, the calls that the next results answer, or None if their results may be yet to come."""
    answers: list[set[str | None] | None] = []
    ahead: set[str | None] | None = None
    later_role = None
    for message in reversed(conversation):
        answers.append(ahead)
        if message.role == "tool":
            if ahead is None or later_role != "tool":
                ahead = set()
            ahead.add(message.tool_call_id)
        elif message.role != "assistant" or ahead is None:  # Adjacent answers share the results after them.
            ahead = set()
        later_role = message.role
    return answers[::-1]


class _History:
    def __init__(self, dialect: Dialect, target: Target) -> None:
        self.turns: list[Turn] = []
        self._dialect = dialect
        self._target = target
        self._used_ids: set[str] = set()
        # The calls as they were sent, by the id that their results know them by. None stands for one that was left out.
        self._calls: dict[str | None, list[JSON | None]] = {}
        self._unanswered: list[JSON] = []

    def add(self, message: Message, answered: set[str | None] | None) -> None:
        origin = _origin(message)
        native = origin == self._dialect.name and self._is_the_servers_own(message)
        blocks: list[JSON] = exact_json.plain(message.content_blocks)  # The request shares nothing with the message.
        if self._dialect.name != "bedrock-converse":
            blocks = [block for block in blocks if not is_cache_point(block)]
        metadata = message.metadata if native else {}
        turn = Turn(self._target, self._role(message), blocks, native, metadata, {}, message.is_error)
        if message.role == "assistant":
            blocks = self._assistant_blocks(turn, message, answered)
        else:
            for block in blocks:
                _check_input(turn, block, origin)
        if not native:
            blocks = [portable for block in blocks if (portable := _portable(turn, block, origin))]
        if message.role == "tool":
            if call := self._answered_call(message):
                self.turns.append(turn._replace(blocks=blocks, call=call))
        elif blocks:
            self.turns.append(turn._replace(blocks=blocks))

    def _is_the_servers_own(self, message: Message) -> bool:
        server = self._target.server
        if message.role != "assistant":
            return True
        if self._dialect.name == "openai-chat" and server.models:  # Its row says field by field what it takes.
            return True
        return servers.may_have_answered(server, message.model)

    def _role(self, message: Message) -> str:
        is_known = self._dialect.has_developer_role and self._target.server.has_developer_role
        return "system" if message.role == "developer" and not is_known else message.role

    def _assistant_blocks(self, turn: Turn, message: Message, answered: set[str | None] | None) -> list[JSON]:
        left_out = {block["id"] for block in turn.blocks if block["type"] == "invalid_tool_call"}
        blocks = [
            block
            for block in (turn.blocks if message.complete else finished_blocks(turn.blocks, answered))
            if block["type"] != "invalid_tool_call"
            and block.get("tool_call_id", "") not in left_out
            and (turn.native or block["type"] in _PORTABLE_TYPES or is_cache_point(block))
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
            self._calls[own_id].append(call if turn.native else get.rest(call, ("extras",)))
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
        if self._target.server.needs_short_ids:
            return self._short_id(call_id)
        if native and not make.is_derived(call_id):
            self._used_ids.add(call_id)
            return call_id
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", call_id)[: self._dialect.max_id_length - 16]
        for attempt in count(len(self._used_ids)):
            if call_id not in self._used_ids and _LEGAL_ID(call_id) and len(call_id) <= self._dialect.max_id_length:
                break
            call_id = f"{stem}_{crc32(f'{call_id}{attempt}'.encode()):08x}"
        self._used_ids.add(call_id)
        return call_id

    def _short_id(self, call_id: str) -> str:
        """Mistral wants exactly nine letters or digits."""
        attempts = count(len(self._used_ids))
        while call_id in self._used_ids or not _SHORT_ID(call_id):
            call_id = f"c{crc32(f'{call_id}{next(attempts)}'.encode()):08x}"
        self._used_ids.add(call_id)
        return call_id


def _check_input(turn: Turn, block: JSON, origin: str | None) -> None:
    """What the user gave in a system, user or tool message is never dropped in silence."""
    if block["type"] in ("text", "refusal", *MEDIA_TYPES) or is_cache_point(block):
        return
    if block["type"] != "non_standard":
        raise turn.refuse(block)
    if origin not in (None, turn.target.dialect):
        raise turn.refuse(block, f"it is in the spelling of {origin}")


def _portable(turn: Turn, block: JSON, origin: str | None) -> JSON | None:
    """A block without what only its own provider understands."""
    if "file_id" in block and origin and origin.partition("-")[0] != turn.target.dialect.partition("-")[0]:
        if "url" not in block and "base64" not in block:
            raise turn.refuse(block, f"the file id belongs to {origin}")
        del block["file_id"]
    if "base64" in block:
        block["base64"] = exact_json.standard_base64(block["base64"])
    if block["type"] == "audio" and turn.role == "assistant" and (said := block.get("extras", {}).get("transcript")):
        return make.text(said)
    if block["type"] in ("text", "refusal") and not block[block["type"]]:
        return None
    dropped = ("annotations",) if block["type"] == "tool_call" else ("annotations", "id")
    return {key: value for key, value in block.items() if key not in dropped}
