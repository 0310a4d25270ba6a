"""History as Cohere's `messages`."""

from collections.abc import Iterator
from itertools import groupby

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import extras_of
from blockfold._contracts.arranging import function_call, with_answers_joined, with_media_after_results
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._json import get
from blockfold._json.exact_json import JSON


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    conversation = list(with_media_after_results(conversation))
    messages = [_message(outbound) for outbound in conversation]
    as_they_came = {id(message) for message, outbound in zip(messages, conversation, strict=True) if outbound.native}
    joined = with_answers_joined(messages)
    return {"messages": [message if id(message) in as_they_came else _with_text_as_plan(message) for message in joined]}


def _with_text_as_plan(message: JSON) -> JSON:
    """Cohere rejects text beside tool calls, and says to use `tool_plan`."""
    if "tool_calls" not in message:
        return message
    parts = message.get("content", [])
    texts = [part["text"] for part in parts if part["type"] == "text"]
    plan = "\n\n".join(filter(None, [message.get("tool_plan"), *texts]))
    return get.non_empty(message | {"content": [part for part in parts if part["type"] != "text"], "tool_plan": plan})


def _message(outbound: OutboundMessage) -> JSON:
    if outbound.role == "assistant":
        return _assistant(outbound)
    addressed = get.non_empty({"role": outbound.role, "tool_call_id": outbound.call.get("id")})
    if outbound.role != "system" and outbound.of_type("image", "non_standard"):
        return addressed | {"content": [_part(outbound, block) for block in outbound.blocks]}
    return addressed | {"content": outbound.marked(outbound.text())}


def _part(outbound: OutboundMessage, block: Fragment) -> JSON:
    if block["type"] == "image" and outbound.role != "assistant":
        return {
            "type": "image_url",
            "image_url": {"url": outbound.url(block), **get.only(extras_of(block), "detail")},
        }
    if block["type"] == "reasoning":
        return {"type": "thinking", "thinking": block.get("reasoning", "")}
    return block.get("value") or {"type": "text", "text": outbound.holding(block).text()}


def _assistant(outbound: OutboundMessage) -> JSON:
    content = [block for block in outbound.blocks if block["type"] != "tool_call"]
    plan = None
    if outbound.metadata.get("reasoning_field") == "tool_plan" and content and content[0]["type"] == "reasoning":
        plan = content.pop(0).get("reasoning")
    parts = [_part(outbound, block) for block in content]
    if parts and not outbound.native:  # Other providers split their text at citations.
        parts = [{"type": "text", "text": outbound.text("tool_call")}]
    cited = [citation for block in outbound.of_type("text") for citation in _citations(block)]
    fields = {
        "content": parts,
        "tool_plan": plan,
        "tool_calls": list(map(function_call, outbound.of_type("tool_call"))),
        "citations": cited + outbound.metadata.get("citations", []),  # Those of the plan are in the metadata.
    }
    return {"role": "assistant", **get.non_empty(fields)}


def _citations(block: Fragment) -> Iterator[JSON]:
    """Cohere has one citation for each span, where a block has one annotation for each source."""
    for span, annotations in groupby(block.get("annotations", ()), _span):
        sources = [annotation.get("extras", {}).get("source") for annotation in annotations]
        yield span | {"sources": list(filter(None, sources))}


def _span(annotation: AnyAnnotation) -> JSON:
    fields = {
        "start": annotation.get("start_index"),
        "end": annotation.get("end_index"),
        "text": annotation.get("cited_text"),
    }
    return get.non_empty(fields | annotation.get("extras", {}), ("source",))
