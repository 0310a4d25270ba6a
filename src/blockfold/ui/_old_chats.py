"""Stored messages as each client's own. A turn goes through the live writer, and its events are added up here."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of
from blockfold._errors import UnsupportedContentError
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message, blocks_of, own_of, with_own
from blockfold._requests.outbound import with_results_apart
from blockfold._requests.pairing import with_results_in_place
from blockfold.ui import _files
from blockfold.ui._adapter import Adapter
from blockfold.ui._ag_ui.writing import AgUi
from blockfold.ui._approvals import ApprovalId
from blockfold.ui._asking import Asking
from blockfold.ui._earlier import Earlier, answer_id, digest, with_prompt_ids
from blockfold.ui._inbound import reason_of_denial
from blockfold.ui._vercel.writing import Vercel

_TOOL_STATES = {
    "tool-input-available": "input-available",
    "tool-input-error": "output-error",
    "tool-output-available": "output-available",
    "tool-output-error": "output-error",
}


def _turns(messages: Iterable[Message]) -> Iterator[tuple[str, list[Message]]]:
    """Each user message alone, and all that answers it together, under an id. The system prompt stays on the server."""
    apart = [part for message in with_prompt_ids(messages) for part in _parts_of(message)]
    in_place = with_results_in_place(apart, may_continue=True)
    shown = (message for message in in_place if message.role in ("assistant", "tool") or _is_prompt(message))
    prompt = None
    for is_prompt, group in groupby(shown, _is_prompt):
        turn = list(group)
        if not is_prompt:
            yield answer_id(prompt) if prompt else f"answer-{digest(turn[0].id, turn[0].content_blocks)}", turn
            continue
        for prompt in turn:
            if prompt.id is None:  # It stands for a result whose call is missing.
                prompt.id = f"result-{digest(prompt.text)}"
            yield str(prompt.id), [prompt]


def _parts_of(message: Message) -> Iterator[Message]:
    """The message with its results apart. Data that a user or system message holds gets an answer to hold it."""
    *results, rest = with_results_apart(message, None)
    yield from results
    if rest is not message:
        rest.id = message.id
    own = own_of(message)
    has_data = message.role not in ("assistant", "tool") and ("data_before" in own or "data_after" in own)
    yield rest
    if has_data:
        yield with_own(Message([]), data_after=[*own.get("data_before", ()), *own.get("data_after", ())])


def _is_prompt(message: Message) -> bool:
    return message.role == "user" and bool(message.content_blocks)


def _events(adapter: Adapter, turn: list[Message]) -> list[JSON]:
    for message in turn:
        adapter.add(message)
    adapter.close(None, "", False)
    events: list[JSON] = exact_json.plain(adapter.events)
    return events


def _upload(block: Fragment) -> tuple[str, JSON]:
    """The URL of a user's file, and its name if it has one."""
    url = _files.url_of(block) if block["type"] in MEDIA_TYPES else None
    if url is None:
        raise UnsupportedContentError(
            f"a browser cannot hold this {block['type']} block: it takes text, data and web URLs"
        )
    return url, get.only(extras_of(block), "filename")


def _nothing_earlier() -> Earlier:
    earlier = Earlier()
    earlier.is_known = True
    return earlier


def _ending_of(turn: list[Message]) -> JSON:
    return get.non_empty({"ending": turn[-1].ending})


def to_vercel(messages: Iterable[Message], asking: Asking) -> list[JSON]:
    made: list[JSON] = []
    earlier, turns = _nothing_earlier(), list(_turns(messages))
    for message_id, turn in turns:
        if turn[0].role == "user":
            made.append({"id": message_id, "role": "user", "parts": list(map(_vercel_part, blocks_of(turn[0])))})
        else:
            adapter = Vercel(message_id, earlier, asking if turn is turns[-1][1] else Asking())
            answer = _vercel_answer(_events(adapter, turn))
            answer["metadata"] |= _ending_of(turn)
            made.append({"id": message_id, "role": "assistant", **answer})
        earlier.extend(turn)
    return made


def _vercel_part(block: Fragment) -> JSON:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    url, named = _upload(block)
    return {"type": "file", "mediaType": _files.mime_type_of(block), "url": url, **named}


def _vercel_answer(events: list[JSON]) -> JSON:
    parts: list[JSON] = []
    by_id: dict[str, JSON] = {}
    data_parts: dict[tuple[str, str], JSON] = {}
    metadata: JSON = {"steps": {}}
    for event in events:
        kind = event["type"]
        if kind == "start-step":
            parts.append({"type": "step-start"})
        elif kind in ("text-start", "reasoning-start"):
            marks = get.only(event, "providerMetadata")
            by_id[event["id"]] = {"type": kind.removesuffix("-start"), "text": "", "state": "done", **marks}
            parts.append(by_id[event["id"]])
        elif kind in ("text-delta", "reasoning-delta"):
            by_id[event["id"]]["text"] += event["delta"]
        elif kind == "tool-input-start":
            about = get.only(event, "toolCallId", "providerExecuted")
            by_id[event["toolCallId"]] = {"type": f"tool-{event['toolName']}", **about}
            parts.append(by_id[event["toolCallId"]])
        elif kind in _TOOL_STATES:
            _call_of(by_id, event).update(_tool_fields(event))
        elif kind == "tool-approval-request":
            _call_of(by_id, event).update(state="approval-requested", approval={"id": event["approvalId"]})
        elif kind in ("file", "source-url", "source-document"):
            parts.append(event)
        elif kind.startswith("data-"):
            _add_data_part(event, parts, data_parts)
        elif news := event.get("messageMetadata"):
            metadata["steps"].update(news.pop("steps", {}))
            metadata.update(news)
    return {"metadata": metadata, "parts": parts}


def _add_data_part(event: JSON, parts: list[JSON], by_id: dict[tuple[str, str], JSON]) -> None:
    part = by_id.setdefault((event["type"], event["id"]), event) if "id" in event else event
    if part is event:
        parts.append(part)
    part["data"] = event["data"]


def _call_of(calls: dict[str, JSON], event: JSON) -> JSON:
    if event["toolCallId"] not in calls:
        raise UnsupportedContentError(
            f"a browser cannot hold a result without its call, which has the id {event['toolCallId']!r}"
        )
    return calls[event["toolCallId"]]


def _tool_fields(event: JSON) -> JSON:
    names = {"providerMetadata": "resultProviderMetadata"}
    if event["type"] == "tool-input-error":
        names["input"] = "rawInput"
    said = (key for key in ("input", "output", "errorText", "providerMetadata") if key in event)
    fields = {"state": _TOOL_STATES[event["type"]], **{names.get(key, key): event[key] for key in said}}
    reason = reason_of_denial(event["errorText"]) if event["type"] == "tool-output-error" else None
    if reason is None:
        return fields
    approval = {
        "id": str(ApprovalId(event["toolCallId"])),
        "approved": False,
        **get.non_empty({"reason": reason or None}),
    }
    return get.non_empty(fields, ("errorText",)) | {"state": "output-denied", "approval": approval}


def to_ag_ui(messages: Iterable[Message], asking: Asking) -> list[JSON]:
    made: list[JSON] = []
    earlier, turns = _nothing_earlier(), list(_turns(messages))
    for message_id, turn in turns:
        if turn[0].role == "user":
            parts = list(map(_ag_ui_part, blocks_of(turn[0])))
            is_plain = [part["type"] for part in parts] == ["text"]
            made.append({"id": message_id, "role": "user", "content": parts[0]["text"] if is_plain else parts})
        else:
            adapter = AgUi("", message_id, message_id, earlier, asking if turn is turns[-1][1] else Asking())
            answer = _ag_ui_answer(_events(adapter, turn))
            if answer and turn[-1].ending:
                answer[-1]["metadata"] = answer[-1].get("metadata", {}) | _ending_of(turn)
            made += answer
        earlier.extend(turn)
    return made


def _ag_ui_part(block: Fragment) -> JSON:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    url, named = _upload(block)
    is_inline = url.startswith("data:")
    source = {"type": "data", "value": url.partition(",")[2]} if is_inline else {"type": "url", "value": url}
    kind = block["type"] if block["type"] in ("image", "audio", "video") else "document"
    return {
        "type": kind,
        "source": source | {"mimeType": _files.mime_type_of(block)},
        **get.non_empty({"metadata": named}),
    }


def _ag_ui_answer(events: list[JSON]) -> list[JSON]:
    messages: dict[str, JSON] = {}
    calls: dict[str, JSON] = {}
    for event in events:
        kind = event["type"]
        if kind.endswith("_MESSAGE_START"):
            messages[event["messageId"]] = {
                "id": event["messageId"],
                "content": "",
                **get.only(event, "role", "subagentRunId", "metadata"),
            }
        elif kind.endswith("_MESSAGE_CONTENT"):
            messages[event["messageId"]]["content"] += event["delta"]
        elif kind == "TOOL_CALL_START":
            function = {"name": event["toolCallName"], "arguments": ""}
            call = calls[event["toolCallId"]] = {"id": event["toolCallId"], "type": "function", "function": function}
            parent = {"id": event["parentMessageId"], "role": "assistant"}
            messages.setdefault(parent["id"], parent).setdefault("toolCalls", []).append(call)
        elif kind == "TOOL_CALL_ARGS":
            calls[event["toolCallId"]]["function"]["arguments"] += event["delta"]
        elif kind == "TOOL_CALL_RESULT":
            _call_of(calls, event)
            said = {key: event[key] for key in ("role", "toolCallId", "content", "metadata")}
            messages[event["messageId"]] = {"id": event["messageId"], **said}
        elif kind == "ACTIVITY_SNAPSHOT":
            said = {key: event[key] for key in ("activityType", "content")}
            messages[event["messageId"]] = {"id": event["messageId"], "role": "activity", **said}
        elif kind == "REASONING_ENCRYPTED_VALUE":
            entities = messages if event["subtype"] == "message" else calls
            entities[event["entityId"]]["encryptedValue"] = event["encryptedValue"]
        elif event.get("name") == "citation" and "part" in event["value"]:
            metadata = messages[event["value"]["part"]].setdefault("metadata", {"citations": []})
            metadata["citations"].append(event["value"])
        elif interrupts := event.get("outcome", {}).get("interrupts"):
            holders = (message for message in reversed(messages.values()) if "toolCalls" in message)
            next(holders, {}).setdefault("metadata", {})["interrupts"] = interrupts
    return list(messages.values())
