"""The orders and groupings of messages that several dialects need."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, is_plain
from blockfold._contracts.outbound import OutboundMessage
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_TRIMMED = "[The start of this conversation is left out.]"


def with_media_after_results(conversation: list[OutboundMessage]) -> Iterator[OutboundMessage]:
    """For a dialect whose tool results are text alone: their media follows them, in a user message."""
    for is_result, run in groupby(conversation, lambda outbound: outbound.role == "tool"):
        if not is_result:
            yield from run
            continue
        moved = []
        for outbound in run:
            media = [block for block in outbound.blocks if block["type"] != "text" and _is_media(outbound, block)]
            if media:
                label = make.text(f"The result of tool call {outbound.call['id']} includes:")
                moved.append(replace(outbound, role="user", blocks=[label, *media], metadata={}))
                moved_ids = set(map(id, media))
                rest = [block for block in outbound.blocks if id(block) not in moved_ids]
                outbound = outbound.holding(*rest or [make.text("See the next message.")])
            yield outbound
        yield from moved


def _is_media(outbound: OutboundMessage, block: Fragment) -> bool:
    return block["type"] in MEDIA_TYPES and outbound.document_text(block) is None


def with_answers_joined(messages: list[JSON], must_alternate: bool = False) -> list[JSON]:
    """For a dialect whose results must directly follow their calls: adjacent answers with calls become one.

    With `must_alternate` so do those of one speaker that have no calls, as the templates of Gemma and Mistral need.
    """
    joined: list[JSON] = []
    for role, group in groupby(messages, lambda message: message["role"]):
        run = list(group)
        if role == "assistant" and len(run) > 1 and _must_be_joined(run, must_alternate):
            keys = dict.fromkeys(key for message in run for key in message)
            fields = {key: _joined([message[key] for message in run if message.get(key)]) for key in keys}
            joined.append(run[0] | get.non_empty(fields) | get.only(run[0], "role", "name"))
        else:
            joined += run
    return joined


def _must_be_joined(answers: list[JSON], must_alternate: bool) -> bool:
    if any("tool_calls" in answer for answer in answers):
        return True
    return must_alternate and all(answer.get("name") == answers[0].get("name") for answer in answers)


def _joined(values: list[Any]) -> Any:
    """One field of several messages."""
    if all(isinstance(value, str) for value in values):
        return "\n\n".join(value for value in values if value.strip()) or next(iter(values), "")
    if any(isinstance(value, dict) for value in values):
        return values[0]
    as_lists = ([{"type": "text", "text": value}] if isinstance(value, str) else value for value in values)
    return [item for items in as_lists for item in items]


def in_call_order(conversation: list[OutboundMessage]) -> list[OutboundMessage]:
    """For a dialect that may pair results with calls by position, while tools finish in any order."""
    calls = (call for outbound in conversation for call in outbound.of_type("tool_call"))
    places = {call["id"]: place for place, call in enumerate(calls)}
    ordered: list[OutboundMessage] = []
    for _, run in groupby(conversation, lambda outbound: outbound.role == "tool"):
        ordered += sorted(run, key=lambda outbound: places.get(outbound.call.get("id"), 0))
    return ordered


def alternating(
    conversation: list[OutboundMessage], convert: Callable[[OutboundMessage], list[JSON]], assistant: str, key: str
) -> list[JSON]:
    """Messages for a dialect whose roles alternate, and where tool results open the user's message."""
    roles = {"assistant": assistant, "system": "system"}
    messages: list[JSON] = []
    results = 0  # How many parts at the start of the last message are tool results.
    for outbound in conversation:
        parts, role = convert(outbound), roles.get(outbound.role, "user")
        if not parts:
            continue
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, key: []})
            results = 0
        if outbound.role == "tool":
            messages[-1][key][results:results] = parts
            results += len(parts)
        else:
            messages[-1][key] += parts
    return messages


def system_apart(conversation: list[OutboundMessage]) -> tuple[list[OutboundMessage], list[OutboundMessage]]:
    """The system messages and the others, for a dialect that has a field for the first."""
    return [outbound for outbound in conversation if outbound.role == "system"], [
        outbound for outbound in conversation if outbound.role != "system"
    ]


def with_one_system_message(conversation: list[OutboundMessage]) -> list[OutboundMessage]:
    """All the system messages as one, at the start. Chat templates refuse or drop any other."""
    instructions, others = system_apart(conversation)
    if not instructions:
        return conversation
    blocks = [block for outbound in instructions for block in outbound.blocks]
    if len(blocks) > 1 and all(map(is_plain, blocks)):
        blocks = [make.text("\n\n".join(block["text"] for block in blocks))]
    return [instructions[0].holding(*blocks), *others]


def with_user_messages_joined(conversation: list[OutboundMessage]) -> list[OutboundMessage]:
    """Adjacent messages of one user as one. The templates of Gemma and Mistral refuse roles that do not alternate."""
    joined: list[OutboundMessage] = []
    for outbound in conversation:
        last = joined[-1] if joined and outbound.role == "user" else None
        if last and last.role == "user" and last.metadata.get("name") == outbound.metadata.get("name"):
            last.blocks += outbound.blocks
            last.native |= outbound.native
        else:
            joined.append(outbound.holding(*outbound.blocks) if outbound.role == "user" else outbound)
    return joined


def with_user_first(conversation: list[OutboundMessage]) -> list[OutboundMessage]:
    """A history that was trimmed may open with an answer. It gets a user message that says so."""
    start = next((at for at, outbound in enumerate(conversation) if outbound.role != "system"), len(conversation))
    spoken = conversation[start:]
    goes_on = any(outbound.role in ("user", "tool") for outbound in spoken)
    if not goes_on or spoken[0].role != "assistant":
        return conversation
    opening = OutboundMessage(spoken[0].target, "user", [make.text(_TRIMMED)], False, {}, {}, False)
    return [*conversation[:start], opening, *spoken]


def without_final_space(messages: list[JSON]) -> None:
    """Claude refuses a last assistant message that ends in white space. `messages` are changed in place."""
    content = messages[-1]["content"] if messages and messages[-1]["role"] == "assistant" else []
    while content and isinstance(text := content[-1].get("text"), str) and text != text.rstrip():
        content[-1]["text"] = text.rstrip()
        if text.isspace():
            content.pop()


def function_call(block: Fragment) -> JSON:
    """A call as OpenAI's chat API and Cohere write it."""
    function = {"name": block["name"], "arguments": exact_json.dumps_parsed(block["args"])}
    return {"id": block["id"], "type": "function", "function": function}
