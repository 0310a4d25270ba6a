"""History as the Interactions API's `input` steps and `system_instruction`."""

from collections.abc import Iterator
from itertools import groupby

from blockfold._chunks.fragment_types import OFFSET_KEYS, AnyAnnotation, Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._dialects.google.formats import UNSIGNED, google_uri
from blockfold._dialects.google.interactions.blocks import SERVER_TOOLS
from blockfold._json import binary, get
from blockfold._json.exact_json import JSON

_CONTENT_TYPES = ("text", "refusal", *MEDIA_TYPES)
_STEP_NAMES = {standard: native for native, standard in SERVER_TOOLS.items()}
_WITHOUT_ARGUMENTS = ("file_search_call", "processing_call")
_WITHOUT_RESULT = ("file_search_result", "processing_result", "retrieval_result")


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    system = "\n\n".join(outbound.text() for outbound in conversation if outbound.role == "system")
    steps = [step for outbound in conversation if outbound.role != "system" for step in _steps(outbound)]
    return get.non_empty({"system_instruction": system}) | {"input": steps}


def _steps(outbound: OutboundMessage) -> Iterator[JSON]:
    if outbound.role == "tool":
        yield from _result(outbound)
        return
    if (
        outbound.role == "assistant" and outbound.native and len(outbound.blocks) > 1
    ):  # Two texts in one step would be one.
        yield from (step for block in outbound.blocks for step in _steps(outbound.holding(block)))
        return
    unsigned = [] if outbound.native else outbound.of_type("tool_call")[:1]
    for is_content, run in groupby(outbound.blocks, lambda block: block["type"] in _CONTENT_TYPES):
        if is_content:
            kind = "model_output" if outbound.role == "assistant" else "user_input"
            yield {"type": kind, "content": [_content(outbound, block) for block in run]}
        else:
            for block in run:
                stand_in = {"signature": binary.to_base64(UNSIGNED.encode())} if block in unsigned else {}
                yield _step(outbound, block) | stand_in


def _result(outbound: OutboundMessage) -> Iterator[JSON]:
    """A result holds only text and images, so any other media follows it as the user's."""
    result: str | list[JSON]
    if outbound.of_type("image"):
        result = [_content(outbound, block) for block in outbound.of_type("text", "image")]
    else:
        result = outbound.text(*MEDIA_TYPES)
    fields = get.non_empty({"name": outbound.call.get("name"), "is_error": outbound.failed or None})
    yield {"type": "function_result", "call_id": outbound.call["id"], "result": result, **fields}
    if others := outbound.of_type("audio", "video", "file", "text-plain"):
        yield {"type": "user_input", "content": [_content(outbound, block) for block in others]}


def _content(outbound: OutboundMessage, block: Fragment) -> JSON:
    came_as_data = outbound.native and "base64" in block
    if (text := outbound.document_text(block)) is not None and not came_as_data:
        return {"type": "text", "text": text, **get.non_empty({"annotations": _annotations(block)})}
    if block["type"] == "text-plain":
        raise outbound.refuse(block, "give its text, or its content as base64")
    kind = block["type"] if block["type"] in ("image", "audio", "video") else "document"
    if "base64" in block:
        source = dict(zip(("mime_type", "data"), outbound.inline(block), strict=True))
    else:
        source = {"uri": google_uri(outbound, block), **get.only(block, "mime_type")}
    return {"type": kind, **source, **outbound.extras(block, "resolution")}


def _annotations(block: Fragment) -> list[JSON]:
    return [_annotation(annotation, block["text"]) for annotation in block.get("annotations", ())]


def _annotation(annotation: AnyAnnotation, text: str) -> JSON:
    if annotation.get("value"):
        return annotation["value"]
    extras = annotation.get("extras", {})
    named = get.only(annotation, "url")
    if "type" not in extras:  # A file or a place has its type and its name in the extras.
        named |= {"type": "url_citation", **get.only(annotation, "title")}
    byte_offsets = {key: len(text[: annotation[key]].encode()) for key in OFFSET_KEYS if key in annotation}
    return named | byte_offsets | extras


def _step(outbound: OutboundMessage, block: Fragment) -> JSON:
    kind, extras = block["type"], outbound.extras(block, without=("tool_name",))
    if kind == "reasoning":
        summary = [{"type": "text", "text": block["reasoning"]}] if "reasoning" in block else []
        return {"type": "thought", **get.non_empty({"summary": summary}), **extras}
    if kind == "tool_call":
        return {"type": "function_call", "id": block["id"], "name": block["name"], "arguments": block["args"], **extras}
    if kind == "non_standard":
        return block["value"]
    step = _server_call(block) if kind == "server_tool_call" else _server_result(block)
    return step | extras | get.non_empty({"name": extras_of(block).get("tool_name")})


def _server_call(block: Fragment) -> JSON:
    step_type = extras_of(block).get("block_type") or f"{_STEP_NAMES.get(block['name'] or '')}_call"
    step: JSON = {"type": step_type, "id": block["id"]}
    args = block["args"]
    if step_type == "google_search_call" and "query" in args:
        args = {"queries": [args["query"]]} | get.non_empty(args, ("query",))
    if step_type not in _WITHOUT_ARGUMENTS:
        step["arguments"] = args
    return step


def _server_result(block: Fragment) -> JSON:
    step_type = extras_of(block).get("block_type", "google_search_result")
    step: JSON = {"type": step_type, "call_id": block["tool_call_id"]}
    if "output" in block:
        step["result"] = block["output"]
    elif step_type not in _WITHOUT_RESULT:  # The others require one, even if it is empty.
        step["result"] = "" if step_type == "code_execution_result" else []
    if block["status"] == "error":
        step["is_error"] = True
    return step
