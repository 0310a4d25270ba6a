"""The history in a request to the Responses API."""

from collections.abc import Iterator

from blockfold._chunks.marks import CARRIED, SEAL_MARK, is_made_up, unsealed
from blockfold._contracts.inbound import InboundMessage, content_of, plain_call, role_of
from blockfold._dialects.openai.responses import blocks, tools
from blockfold._errors import InvalidDataError
from blockfold._json import exact_json, get, untrusted
from blockfold._json.exact_json import JSON

_STATELESS = "needs state on the server, which keeps none: send the whole history in 'input'"
# Items that the client writes, and that have no standard form.
_CLIENT_ITEMS = ("computer_call_output", "local_shell_call_output", "apply_patch_call_output")
# A client that has run one of these as a function has only text to give, so it stays a function call.
_NEED_SPECIAL_RESULTS = ("computer_call", "tool_search_call")
_BARE_TEXT = {"role", "content"}
_BARE_CALL = {"type", "call_id", "name", "arguments"}


def read(body: JSON) -> Iterator[InboundMessage]:
    for key in ("previous_response_id", "conversation"):
        if body.get(key):
            raise InvalidDataError(f"{key!r} {_STATELESS}")
    yield InboundMessage("instructions", "system", get.text(body, "instructions"))
    if isinstance(body.get("input"), str):
        yield InboundMessage("input", "user", body["input"])
        return
    answer: InboundMessage | None = None
    seals: list[str] = []
    client_calls: set[str] = set()
    with untrusted.each_within(untrusted.required(body, "input", list), "input") as history:
        for place, item in history:
            other = _from_the_client(place, item, client_calls)
            if other:
                yield from (answer, other) if answer else (other,)
                answer = None
                continue
            block = _plain_block(item)
            if answer and block and _is_another_message(answer, block):
                yield answer
                answer = None
            if answer is None:
                answer = InboundMessage(place, "assistant", [], seals=(seals := []), is_standard=True)
            assert isinstance(answer.content, list)
            if block:
                answer.content.append(block)
                if block["type"] == "tool_call":
                    client_calls.add(block["id"])
                continue
            answer.content.extend(_own_content(item, seals))
            answer.is_standard = False
            if tools.is_client_call(get.obj(item, CARRIED) or item):
                client_calls.add(get.text(item, "call_id"))
    if answer:
        yield answer


def _from_the_client(place: str, item: JSON, client_calls: set[str]) -> InboundMessage | None:
    """None for an item of the model's."""
    kind = get.text(item, "type") or ("message" if "role" in item else "item_reference")
    if kind == "function_call":
        return None
    if kind == "item_reference":
        raise InvalidDataError(f"an 'item_reference' {_STATELESS}, as clients do when 'store' is false")
    if kind == "message":
        role = role_of(item, "system", "developer", "user", "assistant")
        return None if role == "assistant" else InboundMessage(place, role, content_of(item))
    if kind in ("function_call_output", "custom_tool_call_output"):
        own_id = unsealed(get.text(item, "call_id"), [])  # The Codex app leaves it out where there was no call.
        return InboundMessage(place, "tool", content_of(item, "output"), own_id, get.text(item, "name"))
    call_id = get.text(item, "call_id") or get.text(item, "id")
    if kind.endswith("_output") and (kind in _CLIENT_ITEMS or call_id in client_calls):
        return InboundMessage(place, "tool", [{"type": "non_standard", "value": item}], call_id)
    return InboundMessage(place, "user", [item]) if blocks.is_directive(item) else None


def _is_another_message(answer: InboundMessage, block: JSON) -> bool:
    """Whether this bare text follows another. With no ids to keep them apart, one answer would run them together."""
    return block["type"] == "text" and answer.is_standard and answer.content[-1]["type"] == "text"  # type: ignore[index]


def _plain_block(item: JSON) -> JSON | None:
    """The standard block of an item that is a bare text or a bare call, with no seal."""
    if item.keys() == _BARE_TEXT and isinstance(item["content"], str) and item["content"]:
        return {"type": "text", "text": item["content"]}
    if item.keys() != _BARE_CALL or item["type"] != "function_call":
        return None
    call_id, text = item["call_id"], item["arguments"]
    if isinstance(call_id, str) and SEAL_MARK not in call_id and isinstance(text, str):
        return plain_call(call_id, item["name"], exact_json.arguments_or_none(text))
    return None


def _own_content(item: JSON, seals: list[str]) -> list[JSON]:
    """Without the ids and items that were made up to show another provider's answer."""
    if (carried := get.obj(item, CARRIED)).get("type") in _NEED_SPECIAL_RESULTS and item.get("type") == "function_call":
        return [get.only(item, "type", "call_id", "name", "arguments")]
    if carried:
        return [carried]
    kind = get.text(item, "type") or "message"
    if kind == "reasoning" and get.text(item, "encrypted_content").startswith(SEAL_MARK):
        seals.append(item["encrypted_content"])
        return []
    if get.text(item, "call_id") or kind == "function_call":
        item = item | {"call_id": unsealed(untrusted.required(item, "call_id", str), seals)}
    if not is_made_up(item.get("id")):
        return [item | {"type": kind}]
    is_real = kind == "message" or "call_id" in item or item.get("encrypted_content")
    return [{key: value for key, value in item.items() if key != "id"}] if is_real else []
