"""The history in a request to the chat API."""

from collections.abc import Iterator

from blockfold._chunks.marks import SEAL_MARK, unsealed
from blockfold._contracts.inbound import InboundMessage, content_of, plain_call, role_of
from blockfold._contracts.servers import CACHE_MARKERS
from blockfold._json import exact_json, get, untrusted
from blockfold._json.exact_json import JSON

_PLAIN_FIELDS = frozenset({"role", "content", "tool_calls"})


def read(body: JSON) -> Iterator[InboundMessage]:
    with untrusted.each_within(untrusted.required(body, "messages", list), "messages") as history:
        for place, message in history:
            role = role_of(message, "system", "developer", "user", "assistant", "tool", "function")
            content = content_of(message)
            if role == "assistant":
                yield _answer(place, message, content)
            elif role == "tool":
                yield InboundMessage(
                    place, role, content, unsealed(untrusted.required(message, "tool_call_id", str), [])
                )
            elif role == "function":  # The older form of a result.
                yield InboundMessage(place, "tool", content, "", get.text(message, "name"))
            else:
                yield InboundMessage(place, role, content, name=get.text(message, "name"))


def _answer(place: str, message: JSON, content: str | list[JSON]) -> InboundMessage:
    """It has the shape of a response's message, with every server's own fields, so it is read as one."""
    seals: list[str] = []
    calls = get.objs(message, "tool_calls")
    for call in calls:
        call["id"] = unsealed(get.text(call, "id"), seals)
    if (blocks := _plain_blocks(message, content, calls)) is not None:
        return InboundMessage(place, "assistant", blocks, seals=seals, is_standard=True)
    details = get.optional_objs(message, "reasoning_details")
    if late_seals := [data for detail in details if (data := get.text(detail, "data")).startswith(SEAL_MARK)]:
        seals += late_seals
        message = get.non_empty(message, ("reasoning_details",))
    parts = [] if isinstance(content, str) else content
    refusal = "".join(get.text(part, "refusal") for part in (message, *parts))
    said = content if isinstance(content, str) else [part for part in parts if part.get("type") != "refusal"]
    whole = get.non_empty(message, ("name",)) | {"content": said, "refusal": refusal, "tool_calls": calls}
    body = {"id": place, "choices": [{"message": whole}]}
    markers = {key: part[key] for part in parts for key in CACHE_MARKERS if key in part}
    return InboundMessage(
        place, "assistant", parts, seals=seals, body=body, text_extras=markers, name=get.text(message, "name")
    )


def _plain_blocks(message: JSON, content: str | list[JSON], calls: list[JSON]) -> list[JSON] | None:
    """The standard blocks of an answer that has only text and whole calls, or None for any other.

    Most of an agent's history is such, and the reader of responses would take several times as long to say the same.
    """
    has_other_fields = not _PLAIN_FIELDS.issuperset(message) and get.non_empty(message, _PLAIN_FIELDS)
    if has_other_fields or not isinstance(content, str):
        return None
    if content[:1].isspace() or content.startswith("<"):  # Think tags may follow.
        return None
    blocks = [block for call in calls if (block := _plain_call(call))]
    if len({block["id"] for block in blocks}) < len(calls):
        return None
    return [{"type": "text", "text": content}, *blocks] if content else blocks


def _plain_call(call: JSON) -> JSON | None:
    function = get.optional_obj(call, "function")
    is_bare = len(call) == 3 and call.get("type") == "function" and len(function) == 2
    if not is_bare or not isinstance(text := function.get("arguments"), str):
        return None
    return plain_call(call["id"], function.get("name"), exact_json.arguments_or_none(text))
