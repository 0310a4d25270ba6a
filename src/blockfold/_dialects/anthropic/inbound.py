"""The history in a request to Anthropic's API."""

from collections.abc import Iterator

from blockfold._chunks.marks import CARRIED, SEAL_MARK, is_made_up
from blockfold._contracts.inbound import InboundMessage, content_of, plain_call, role_of
from blockfold._json import get, untrusted
from blockfold._json.exact_json import JSON


def read(body: JSON) -> Iterator[InboundMessage]:
    yield InboundMessage("system", "system", content_of(body, "system"))
    with untrusted.each_within(untrusted.required(body, "messages", list), "messages") as history:
        for place, message in history:
            role, content = role_of(message, "user", "assistant", "system"), content_of(message)
            if isinstance(content, str) or role == "system":
                yield InboundMessage(place, role, content)
            elif role == "assistant":
                yield _answer(place, content)
            else:
                others = []
                for block in content:
                    if block.get("type") == "tool_result":
                        yield _result(place, block)
                    else:
                        others.append(block)
                if others:
                    yield InboundMessage(place, role, others)


def _result(place: str, block: JSON) -> InboundMessage:
    content = content_of(block)
    if content and block.get("cache_control"):  # It marks the same point on the result's last block.
        *others, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
        content = [*others, last | get.only(block, "cache_control")]
    call_id = untrusted.required(block, "tool_use_id", str)
    return InboundMessage(place, "tool", content, call_id, failed=block.get("is_error") is True)


def _answer(place: str, content: list[JSON]) -> InboundMessage:
    """Without what was made up to show another provider's answer."""
    blocks, seals = [], []
    for block in content:
        signature = get.text(block, "signature")
        if signature == SEAL_MARK:
            blocks.append(block | {"signature": ""})
        elif signature.startswith(SEAL_MARK):
            seals.append(signature)
        elif CARRIED in block:
            blocks.append(get.obj(block, CARRIED))
        elif not is_made_up(block.get("id")) and not is_made_up(block.get("tool_use_id")):
            blocks.append(_plain_call(block) or block)
    return InboundMessage(place, "assistant", blocks, seals=seals)


def _plain_call(block: JSON) -> JSON | None:
    if len(block) == 4 and block.get("type") == "tool_use":
        return plain_call(block.get("id"), block.get("name"), block.get("input"))
    return None
