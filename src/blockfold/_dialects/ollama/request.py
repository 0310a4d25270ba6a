"""History as the `messages` of Ollama's `/api/chat`."""

from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import make
from blockfold._dialects._common.turns import (
    Target,
    Turn,
    in_call_order,
    with_answers_joined,
)


def build(turns: list[Turn], target: Target) -> JSON:
    return {"messages": with_answers_joined([_message(turn) for turn in in_call_order(turns)])}


def _message(turn: Turn) -> JSON:
    fields = {
        "thinking": "".join(block.get("reasoning", "") for block in turn.of_type("reasoning")),
        "images": [block.get("base64") or turn.inline(block)[1] for block in turn.of_type("image")],
        "tool_calls": [
            _id("id", block) | {"function": {"name": block["name"], "arguments": block["args"]}}
            for block in turn.of_type("tool_call")
        ],
        "tool_name": turn.call.get("name"),
        **(_id("tool_call_id", turn.call) if turn.call else {}),
    }
    return {
        "role": turn.role,
        "content": turn.marked(turn.text("reasoning", "image", "tool_call")),
        **get.rest(fields),
    }


def _id(key: str, call: JSON) -> JSON:
    return {} if make.is_derived(call["id"]) else {key: call["id"]}
