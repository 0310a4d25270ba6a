"""History as the Interactions API's `input` steps and `system_instruction`."""

from collections.abc import Iterator
from itertools import groupby

from blockfold._data import exact_json, get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common.turns import (
    MEDIA_TYPES,
    UNSIGNED,
    Target,
    Turn,
)
from blockfold._dialects.gemini_interactions.blocks import SERVER_TOOLS

_CONTENT_TYPES = ("text", "refusal", *MEDIA_TYPES)
_STEP_NAMES = {standard: native for native, standard in SERVER_TOOLS.items()}
_WITHOUT_ARGUMENTS = ("file_search_call", "processing_call")
_WITHOUT_RESULT = ("file_search_result", "processing_result", "retrieval_result")


def build(turns: list[Turn], target: Target) -> JSON:
    system = "\n\n".join(turn.text() for turn in turns if turn.role == "system")
    steps = [step for turn in turns if turn.role != "system" for step in _steps(turn)]
    return get.rest({"system_instruction": system}) | {"input": steps}


def _steps(turn: Turn) -> Iterator[JSON]:
    if turn.role == "tool":
        only_images = [_content(turn, block) for block in turn.of_type("text", "image")]
        result = only_images if turn.of_type("image") else turn.text(*MEDIA_TYPES)
        fields = get.rest({"name": turn.call.get("name"), "is_error": turn.failed or None})
        yield {"type": "function_result", "call_id": turn.call["id"], "result": result, **fields}
        if others := turn.of_type("audio", "video", "file", "text-plain"):  # A result holds only text and images.
            yield {"type": "user_input", "content": [_content(turn, block) for block in others]}
        return
    if turn.role == "assistant" and turn.native and len(turn.blocks) > 1:  # Two texts in one step would be one.
        yield from (step for block in turn.blocks for step in _steps(turn._replace(blocks=[block])))
        return
    unsigned = [] if turn.native else turn.of_type("tool_call")[:1]
    for is_content, run in groupby(turn.blocks, lambda block: block["type"] in _CONTENT_TYPES):
        if is_content:
            kind = "model_output" if turn.role == "assistant" else "user_input"
            yield {"type": kind, "content": [_content(turn, block) for block in run]}
        else:
            for block in run:
                stand_in = {"signature": exact_json.to_base64(UNSIGNED.encode())} if block in unsigned else {}
                yield _step(turn, block) | stand_in


def _content(turn: Turn, block: JSON) -> JSON:
    if (text := turn.document_text(block)) is not None and not (turn.native and "base64" in block):
        return {"type": "text", "text": text, **get.rest({"annotations": _annotations(block)})}
    if block["type"] == "text-plain":
        raise turn.refuse(block, "give its text, or its content as base64")
    kind = block["type"] if block["type"] in ("image", "audio", "video") else "document"
    if "base64" in block:
        source = dict(zip(("mime_type", "data"), turn.inline(block), strict=True))
    else:
        source = {"uri": turn.google_uri(block), **get.only(block, "mime_type")}
    return {"type": kind, **source, **turn.extras(block, "resolution")}


def _annotations(block: JSON) -> list[JSON]:
    natives = []
    for annotation in block.get("annotations", ()):
        offsets = {
            key: len(block["text"][:at].encode())
            for key, at in get.only(annotation, "start_index", "end_index").items()
        }
        extras = annotation.get("extras", {})
        named = (
            get.only(annotation, "url")
            if "type" in extras
            else {"type": "url_citation", **get.only(annotation, "url", "title")}
        )
        natives.append(annotation.get("value") or named | offsets | extras)
    return natives


def _step(turn: Turn, block: JSON) -> JSON:
    kind, extras = block["type"], turn.extras(block, without=("tool_name",))
    if kind == "reasoning":
        summary = [{"type": "text", "text": block["reasoning"]}] if "reasoning" in block else []
        return {"type": "thought", **get.rest({"summary": summary}), **extras}
    if kind == "tool_call":
        return {"type": "function_call", "id": block["id"], "name": block["name"], "arguments": block["args"], **extras}
    if kind == "non_standard":
        return block["value"]  # type: ignore[no-any-return]
    marks = block.get("extras", {})
    extras |= get.rest({"name": marks.get("tool_name")})
    if kind == "server_tool_call":
        step_type, args = marks.get("block_type") or f"{_STEP_NAMES.get(block['name'])}_call", block["args"]
        if step_type == "google_search_call" and "query" in args:
            args = {"queries": [args["query"]]} | get.rest(args, ("query",))
        return {
            "type": step_type,
            "id": block["id"],
            **({} if step_type in _WITHOUT_ARGUMENTS else {"arguments": args}),
            **extras,
        }
    step_type = marks.get("block_type", "google_search_result")
    empty = None if step_type in _WITHOUT_RESULT else "" if step_type == "code_execution_result" else []
    result = {} if (output := block.get("output", empty)) is None else {"result": output}
    failed = {"is_error": True} if block["status"] == "error" else {}
    return {"type": step_type, "call_id": block["tool_call_id"], **result, **failed, **extras}
