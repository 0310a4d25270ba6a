"""`to_request`: what of a conversation may go to which provider. The dialects only spell it."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from blockfold import _dialects
from blockfold._chunks import ids
from blockfold._chunks.fragment_types import CUT_SHORT, Fragment
from blockfold._chunks.fragments import (
    is_malformed,
    is_signed,
    without,
)
from blockfold._chunks.names import DialectName
from blockfold._contracts import servers
from blockfold._contracts.api import Api
from blockfold._contracts.arranging import with_one_system_message, with_user_first, with_user_messages_joined
from blockfold._contracts.dialect import Dialect
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._contracts.servers import ServerName
from blockfold._errors import UnsupportedContentError
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message, blocks_of, origin_of
from blockfold._requests.call_ids import CallIds
from blockfold._requests.pairing import (
    as_content,
    is_paired,
    native_result,
    with_open_calls_failed,
    with_results_in_place,
)
from blockfold._requests.portable import (
    Warn,
    checked_input,
    foreign_answer,
    portable,
    with_lines_for_refused_media,
    with_speaker_named,
)
from blockfold._requests.unfinished import finished_blocks, without_loose_ends

_ONLY_SIGNED = {"signature"}
_PLAIN_CALL_KEYS = frozenset({"type", "id", "name", "args", "extras"})


def to_request(
    messages: Iterable[Message],
    dialect: DialectName,
    *,
    sdk: bool = False,
    server: ServerName | None = None,
    system_in_place: bool = False,
) -> dict[str, Any]:
    """The history fields of that provider's next request, to pass as `**fields`.

    A message goes back to its own dialect whole. To another go only its text, media, tool calls and results. Cut-off
    calls and unsigned thinking never go. If the history goes on past a call with no result, that call gets a failed
    one. The user's media raises `UnsupportedContentError` if the target cannot take it, and a tool's becomes a line.

    Many servers speak one dialect. With no `server`, the fields are what all of them take, with one system message at
    the start. `server` names the one that this request is for; `"other"` stands for any but the one that answered.
    `system_in_place=True` keeps a later system message where it is.

    The result is plain JSON. `sdk=True` gives what the official SDK takes where that differs: bytes for boto3, and
    `config` for google-genai's `generate_content`.

    `to_request` mends what providers would reject:

    - From an incomplete answer it leaves out unsigned thinking, image previews, server calls with no result, and calls
      that the next messages do not answer.
    - If it leaves out a Responses reasoning item, it also takes the item ids from the text and calls after it, and
      leaves out the other items after it. OpenAI refuses an item without the reasoning that led to it.
    - An answer that hit a limit or a filter goes whole while it is the last message, since the provider may continue
      it. Later, `to_request` leaves out a server call with no result, and reasoning at the very end.
    - If the history goes on past a call that has no result, or answers only some calls of its last answer, it adds
      failed results.
    - It puts a result directly after its call, and makes a user message of one that answers no call. Results at the
      very start stay, and so do all results for Responses and Interactions, since the provider may hold their calls. A
      `Request` is a whole conversation, so it makes neither exception.
    - A block in a result that only another provider understands goes as its text, or else as its JSON.
    - If a trimmed history opens with an answer, it puts a user message first for Gemini and Bedrock. A `Request` does
      so for servers of open models too.
    - It removes white space from the end of a last assistant message for Anthropic and Bedrock.
    - It gives another provider's calls the stand-in signature that Gemini documents for them. A `Request` for Gemini 3
      or later gives it to any unsigned call.

    For `gemini` and `ollama`, `to_request` puts results in the order of their calls. Where a dialect has no flag for
    failure, it starts a failed result with `Error: `. Where results are text alone (`openai-chat`, `cohere`), it sends
    their media in a user message after them.

    ```pycon
    >>> to_request([Message("Be brief.", "system"), Message("When?", "user")], "anthropic")["system"]
    [{'type': 'text', 'text': 'Be brief.'}]

    ```
    """
    api = _dialects.api_named(dialect)
    return history_fields(messages, Target(api.name, servers.named(server), sdk, system_in_place))


def history_fields(
    messages: Iterable[Message], target: Target, is_whole: bool = False, warn: Warn = lambda _: None
) -> JSON:
    """The history fields of a request. `warn` is told of what could not go.

    `is_whole` says that the provider holds no earlier part of the conversation, so a result needs its call here.
    """
    api, dialect = _dialects.api_named(target.dialect), _dialects.named(target.dialect)
    conversation: list[Message] = []
    for message in messages:
        if isinstance(message, Message) and message.role != "user":
            conversation.append(message)
        else:
            conversation += with_results_apart(message, dialect)
    if not is_paired(conversation):
        conversation = [message for message in conversation if message.role != "assistant" or message.content_blocks]
        if is_whole or not api.keeps_history:
            conversation = with_results_in_place(conversation, may_continue=not is_whole)
        conversation = with_open_calls_failed(conversation)
    history = _History(api, target, warn)
    for message, answered in zip(conversation, _answered_ids(conversation), strict=True):
        history.add(message, answered)
    try:
        return api.history(_arranged(history.conversation, api, target, is_whole), target)
    except UnsupportedContentError:
        mended = [with_lines_for_refused_media(outbound, api, warn) for outbound in history.conversation]
        return api.history(_arranged(mended, api, target, is_whole), target)


def _arranged(conversation: list[OutboundMessage], api: Api, target: Target, is_whole: bool) -> list[OutboundMessage]:
    """The messages in an order that the target takes."""
    may_meet_template = api.serves_open_models and target.server.may_use_template
    if may_meet_template and not target.system_in_place:
        conversation = with_one_system_message(conversation)
    if may_meet_template:
        conversation = with_user_messages_joined(conversation)
    if api.needs_user_first or (may_meet_template and is_whole):
        conversation = with_user_first(conversation)
    return conversation


def with_results_apart(message: Message, target: Dialect | None) -> Iterator[Message]:
    """Another dialect's tool results that stand inside a user message become tool messages."""
    if not isinstance(message, Message):
        raise TypeError(
            f"expected a Message, not {type(message).__name__}: use Message(content, role) or from_langchain"
        )
    origin = origin_of(message)
    source = _dialects.every().get(origin or "") if message.role == "user" else None
    if source is None or source is target:
        yield message
        return
    others = []
    for block in blocks_of(message):
        if result := native_result(block, source):
            yield Message(result.content, "tool", tool_call_id=result.call_id, is_error=result.failed, dialect=origin)
        else:
            others.append(block)
    yield Message(others, "user", dialect=origin, metadata=message.metadata)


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
    """Clears each message of what its target must not get, and gives calls and results matching ids."""

    def __init__(self, api: Api, target: Target, warn: Warn) -> None:
        self.conversation: list[OutboundMessage] = []
        self._api = api
        self._warn = warn
        self._sends_objects = api.vendor != "openai" or target.server.takes_argument_objects
        self._dialect = _dialects.named(api.name)
        self._target = target
        self._as_it_came = target._replace(server=servers.ANY_SERVER)
        self._ids = CallIds(api.max_id_length, target.server.needs_short_ids)
        # The calls as they were sent, by the id that their results know them by. None stands for one that was left out.
        self._calls: dict[str | None, deque[Fragment | None]] = {}
        self._unanswered: deque[Fragment] = deque()
        self._open_ids: set[str | None] = set()

    def add(self, message: Message, answered: set[str | None] | None) -> None:
        """Add the next message. `answered` are the calls that the results after it answer, if any may follow."""
        origin, role, target = origin_of(message), message.role, self._target
        native = origin == self._dialect.name and (role != "assistant" or self._is_the_servers_own(message))
        if native and role == "assistant" and target.server.models == ():
            target = self._as_it_came
        if role == "developer" and not (self._api.has_developer_role and target.server.has_developer_role):
            role = "system"
        metadata = message.metadata if native else {}
        plain_blocks = _copy_if_plain(message, native, self._sends_objects)
        if plain_blocks is not None and role == "tool":  # Half of an agent's history.
            if call := self._answered_call(message):
                self.conversation.append(
                    OutboundMessage(target, role, plain_blocks, native, metadata, call, message.is_error)
                )
            return
        # The request shares nothing with the message.
        blocks = exact_json.plain(blocks_of(message)) if plain_blocks is None else plain_blocks
        outbound = OutboundMessage(target, role, blocks, native, metadata, {}, message.is_error)
        if plain_blocks is None:
            outbound.is_tools = role == "user" and self._holds_a_tools_output(message)
            outbound = self._cleared(outbound, message, answered)
        elif role == "assistant":
            self._expect_results(outbound, message, outbound.of_type("tool_call"), ())
        if role == "tool":
            if call := self._answered_call(message):
                self.conversation.append(outbound.with_call(call))
        elif outbound.blocks:
            if origin == "openai-chat" and not native and (speaker := message.metadata.get("name")):
                outbound = with_speaker_named(outbound, str(speaker), self._warn)
            self.conversation.append(outbound)

    def _holds_a_tools_output(self, message: Message) -> bool:
        """Whether a user message is a result that has lost its call, or files that a client has put beside a result."""
        follows_result = bool(self.conversation) and self.conversation[-1].role == "tool"
        return "result_of" in message.metadata or (follows_result and message.dialect is not None)

    def _cleared(
        self, outbound: OutboundMessage, message: Message, answered: set[str | None] | None
    ) -> OutboundMessage:
        """Without the blocks and fields that the target must not get. An answer's calls get their ids here."""
        origin = origin_of(message)
        blocks = [block for block in outbound.blocks if _dialects.owner_of_directive(block) in (None, self._dialect)]
        if message.role == "tool":
            blocks = [block if self._takes_in_result(block, origin) else as_content(block) for block in blocks]
        if message.role == "assistant":
            blocks = self._assistant_blocks(outbound.holding(*blocks), message, answered)
        else:
            blocks = [checked_input(outbound, block, origin) for block in blocks]
        if not outbound.native:
            blocks = [kept for block in blocks if (kept := portable(outbound, block, origin, self._warn))]
        return outbound.holding(*blocks)

    def _takes_in_result(self, block: Fragment, origin: str | None) -> bool:
        is_own = origin in (None, self._dialect.name) or _dialects.owner_of_directive(block)
        return block["type"] == "non_standard" and bool(is_own)

    def _is_the_servers_own(self, message: Message) -> bool:
        """Whether this answer, which is in the target's dialect, may have come from the target's server."""
        if self._api.takes_answer(self._target.server, message.model):
            return True
        asked = self._target.model
        if asked is None or self._target.server.models != ():
            return False
        if message.model is None:  # A client's copy. Only a signature would be refused by another server.
            return self._api.wants_unsigned_reasoning and not any(map(is_signed, blocks_of(message)))
        return servers.is_same_model(message.model, asked)

    def _assistant_blocks(
        self, outbound: OutboundMessage, message: Message, answered: set[str | None] | None
    ) -> list[Fragment]:
        blocks = outbound.blocks if message.complete else finished_blocks(outbound.blocks, answered, origin_of(message))
        if answered and message.finish_reason not in CUT_SHORT:
            blocks = [
                _as_valid_call(block) if is_malformed(block) and block["id"] in answered else block for block in blocks
            ]
        # Any other invalid call never goes, and neither does a result for it.
        invalid_ids = {block["id"] for block in blocks if block["type"] == "invalid_tool_call"}
        blocks = [
            block
            for block in blocks
            if block["type"] != "invalid_tool_call" and block.get("tool_call_id", "") not in invalid_ids
        ]
        if not outbound.native:
            blocks = foreign_answer(blocks, self._warn)
        # An answer that hit a limit goes whole while it is the last message, since the provider may go on with it.
        was_cut = invalid_ids or message.finish_reason in CUT_SHORT
        if not message.complete or (was_cut and answered is not None):
            blocks = without_loose_ends(blocks)
        self._expect_results(
            outbound, message, [block for block in blocks if block["type"] == "tool_call"], invalid_ids
        )
        return blocks

    def _expect_results(
        self, outbound: OutboundMessage, message: Message, calls: list[Fragment], invalid_ids: Iterable[str | None]
    ) -> None:
        """Give the calls the ids that the target takes, and remember them by the ids that their results have."""
        # Adjacent answers share the results after them.
        if not self.conversation or self.conversation[-1].role != "assistant":
            self._unanswered, self._open_ids = deque(), set()
        self._unanswered += calls
        for call_id in invalid_ids:
            if call_id not in self._open_ids:
                self._calls[call_id] = deque([None])
        for call in calls:
            own_id = call["id"]
            if own_id not in self._open_ids:
                self._open_ids.add(own_id)
                self._calls[own_id] = deque()
            call["id"] = self._legal_id(own_id or ids.derived(None, 0, call["name"]), outbound, message)
            has_foreign_extras = "extras" in call and not outbound.native
            self._calls[own_id].append({"id": call["id"], "name": call["name"]} if has_foreign_extras else call)

    def _legal_id(self, call_id: str, outbound: OutboundMessage, message: Message) -> str:
        """A message that names no model is a client's copy, whose ids may be from anywhere."""
        is_in_doubt = self._api.has_strict_ids and message.model is None
        return self._ids.legal(call_id, outbound.native and not is_in_doubt)

    def _answered_call(self, message: Message) -> Fragment | None:
        if message.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        if not message.tool_call_id and self._unanswered:  # Gemini's own results may go by order alone.
            return self._unanswered.popleft()
        calls = self._calls.get(message.tool_call_id)
        if not calls:  # Its call is in history that the provider holds.
            return {"id": message.tool_call_id}
        if len(calls) > 1:  # Some servers give all calls of an answer one id, so these go by order.
            return calls.popleft()
        if calls[0] is None:
            self._warn(f"The result for {message.tool_call_id!r:.100} was left out with its call, which is invalid.")
        return calls[0]


def _copy_if_plain(message: Message, native: bool, shares_objects: bool) -> list[Fragment] | None:
    """A copy of the blocks, if they are plain text or a complete answer's plain calls, which any provider takes.

    Most of a history is nothing else. `shares_objects` says that the request will hold the arguments as objects.
    """
    if not message.complete:
        return None
    copies = []
    for block in blocks_of(message):
        if block["type"] == "text" and len(block) == 2 and block["text"]:
            copies.append(block)  # No dialect changes one, or puts it into a request as it is.
        elif message.role == "assistant" and block["type"] == "tool_call" and _PLAIN_CALL_KEYS.issuperset(block):
            if not (block["id"] and block["name"]):
                return None
            args = exact_json.plain(block["args"]) if shares_objects else block["args"]
            call: Fragment = {"type": "tool_call", "id": block["id"], "name": block["name"], "args": args}
            extras = block.get("extras")
            if extras and (native or extras.keys() != _ONLY_SIGNED):  # No other provider reads a signature.
                call["extras"] = exact_json.plain(extras)
            copies.append(call)
        else:
            return None
    return copies


def _as_valid_call(malformed: Fragment) -> Fragment:
    """A model should hear the answer to its malformed call. Providers take only an object as the arguments."""
    return without(malformed, "error") | {"type": "tool_call", "args": {"invalid_json": malformed["args"]}}
