"""History as the `messages` of Ollama's `/api/chat`."""

from blockfold._chunks import ids
from blockfold._chunks.fragment_types import Fragment
from blockfold._contracts.arranging import in_call_order, with_answers_joined
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._json import get
from blockfold._json.exact_json import JSON


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    return {"messages": with_answers_joined([_message(outbound) for outbound in in_call_order(conversation)])}


def _message(outbound: OutboundMessage) -> JSON:
    fields = {
        "thinking": "".join(block.get("reasoning", "") for block in outbound.of_type("reasoning")),
        "images": [block.get("base64") or outbound.inline(block)[1] for block in outbound.of_type("image")],
        "tool_calls": list(map(_call, outbound.of_type("tool_call"))),
        "tool_name": outbound.call.get("name"),
        "tool_call_id": _given_id(outbound.call),
    }
    return {
        "role": outbound.role,
        "content": outbound.marked(outbound.text("reasoning", "image", "tool_call")),
        **get.non_empty(fields),
    }


def _call(block: Fragment) -> JSON:
    return get.non_empty({"id": _given_id(block), "function": {"name": block["name"], "arguments": block["args"]}})


def _given_id(call: Fragment) -> str | None:
    """Ollama pairs calls and results by order where it gave no ids."""
    return None if ids.is_derived(call.get("id")) else call.get("id")
