"""History as Cohere's `messages`."""

from collections.abc import Iterator
from itertools import groupby

from blockfold._chunks.fragments import extras_of
from blockfold._chunks.types import Fragment, Note
from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.arranging import function_call, with_answers_joined, with_media_after_results
from blockfold._dialects._common.turns import Target, Turn


def build(turns: list[Turn], target: Target) -> JSON:
    turns = list(with_media_after_results(turns))
    messages = [_message(turn) for turn in turns]
    as_they_came = {id(message) for message, turn in zip(messages, turns, strict=True) if turn.native}
    joined = with_answers_joined(messages)
    return {"messages": [message if id(message) in as_they_came else _with_text_as_plan(message) for message in joined]}


def _with_text_as_plan(message: JSON) -> JSON:
    """Cohere rejects text beside tool calls, and says to use `tool_plan`."""
    if "tool_calls" not in message:
        return message
    parts = message.get("content", [])
    texts = [part["text"] for part in parts if part["type"] == "text"]
    plan = "\n\n".join(filter(None, [message.get("tool_plan"), *texts]))
    return get.rest(message | {"content": [part for part in parts if part["type"] != "text"], "tool_plan": plan})


def _message(turn: Turn) -> JSON:
    if turn.role == "assistant":
        return _assistant(turn)
    addressed = get.rest({"role": turn.role, "tool_call_id": turn.call.get("id")})
    if turn.role != "system" and turn.of_type("image", "non_standard"):
        return addressed | {"content": [_part(turn, block) for block in turn.blocks]}
    return addressed | {"content": turn.marked(turn.text())}


def _part(turn: Turn, block: Fragment) -> JSON:
    if block["type"] == "image" and turn.role != "assistant":
        return {
            "type": "image_url",
            "image_url": {"url": turn.url(block), **get.only(extras_of(block), "detail")},
        }
    if block["type"] == "reasoning":
        return {"type": "thinking", "thinking": block.get("reasoning", "")}
    return block.get("value") or {"type": "text", "text": turn.holding(block).text()}


def _assistant(turn: Turn) -> JSON:
    content = [block for block in turn.blocks if block["type"] != "tool_call"]
    plan = None
    if turn.metadata.get("reasoning_field") == "tool_plan" and content and content[0]["type"] == "reasoning":
        plan = content.pop(0).get("reasoning")
    parts = [_part(turn, block) for block in content]
    if parts and not turn.native:  # Other providers split their text at citations.
        parts = [{"type": "text", "text": turn.text("tool_call")}]
    cited = [citation for block in turn.of_type("text") for citation in _citations(block)]
    fields = {
        "content": parts,
        "tool_plan": plan,
        "tool_calls": list(map(function_call, turn.of_type("tool_call"))),
        "citations": cited + turn.metadata.get("citations", []),  # Those of the plan are in the metadata.
    }
    return {"role": "assistant", **get.rest(fields)}


def _citations(block: Fragment) -> Iterator[JSON]:
    """Cohere has one citation for each span, where a block has one annotation for each source."""
    for span, annotations in groupby(block.get("annotations", ()), _span):
        sources = [annotation.get("extras", {}).get("source") for annotation in annotations]
        yield span | {"sources": list(filter(None, sources))}


def _span(annotation: Note) -> JSON:
    fields = {
        "start": annotation.get("start_index"),
        "end": annotation.get("end_index"),
        "text": annotation.get("cited_text"),
    }
    return get.rest(fields | annotation.get("extras", {}), ("source",))
