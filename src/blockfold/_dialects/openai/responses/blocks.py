"""The Responses API's items as standard fragments. One item may make several."""

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import extras_of, to_block
from blockfold._chunks.marks import CARRIED
from blockfold._contracts.dialect import ToolResult
from blockfold._dialects.openai.responses import tools
from blockfold._json import get
from blockfold._json.exact_json import JSON

# An item's parts come in two lists, and its blocks are named by list and position.
SUMMARY = 0
CONTENT = 1
Slot = tuple[int, int]
FIRST: Slot = (SUMMARY, 0)

_FILE_CITATIONS = ("file_citation", "container_file_citation")
_CLIENT_RESULTS = ("function_call_output", "custom_tool_call_output")
# Items that a client writes to steer the server.
DIRECTIVES = ("additional_tools", "compaction_trigger", "mcp_approval_response")
_OPAQUE_TYPES = (
    *_CLIENT_RESULTS,
    *DIRECTIVES,
    *("compaction", "item_reference", "mcp_approval_request"),
    *("computer_call_output", "local_shell_call_output", "apply_patch_call_output"),
)


def annotation(native: JSON) -> AnyAnnotation:
    kind = native.get("type")
    if kind == "url_citation":
        return make.url_citation(native)
    if kind not in _FILE_CITATIONS:
        return make.other_annotation(native)
    extras = get.non_empty(native, ("filename", "start_index", "end_index"))
    return make.citation(title=get.text(native, "filename"), extras=extras) | make.span(native)


def blank_part(part_type: str, item: JSON) -> Fragment:
    """A part of this item before any of its text."""
    item_id = get.text(item, "id")
    if part_type == "output_text":
        return make.text(id=item_id, extras=get.only(item, "phase"))
    if part_type == "refusal":
        return make.refusal(id=item_id, extras=get.only(item, "phase"))
    if part_type == "reasoning_text":
        return make.reasoning(id=item_id, extras={"block_type": part_type})
    return make.reasoning(id=item_id, extras=get.only(item, "phase"))


def _part(part: JSON, item_id: str = "", item_extras: JSON | None = None) -> Fragment:
    kind = get.text(part, "type")
    extras = (item_extras or {}) | get.non_empty(part, ("type", "text", "refusal", "annotations", "logprobs", "parsed"))
    if kind in ("output_text", "input_text", "text"):
        annotations = [annotation(native) for native in get.optional_objs(part, "annotations")]
        return make.text(get.text(part, "text"), id=item_id, annotations=annotations, extras=extras)
    if kind == "refusal":
        return make.refusal(get.text(part, "refusal"), id=item_id, extras=extras)
    return _input_media(part) or make.non_standard(part)


def _input_media(part: JSON) -> Fragment | None:
    kind, file_id = part.get("type"), get.text(part, "file_id")
    extras = get.non_empty(part, ("type", "file_id", "image_url", "audio_url", "file_url", "file_data"))
    if kind in ("input_image", "input_audio") and "input_audio" not in part:
        name = kind.removeprefix("input_")
        return make.media(name, url=get.text(part, f"{name}_url"), file_id=file_id, extras=extras)
    if kind == "input_file":
        return make.file(get.text(part, "file_data") or get.text(part, "file_url"), file_id=file_id, extras=extras)
    return None


def _message(item: JSON) -> dict[Slot, Fragment]:
    text = item.get("content")
    parts = [{"type": "text", "text": text}] if isinstance(text, str) else get.objs(item, "content")
    item_id, extras = get.text(item, "id"), tools.item_extras(item, "role", "content")
    return {(CONTENT, position): _part(part, item_id, extras) for position, part in enumerate(parts)}


def _reasoning(item: JSON) -> dict[Slot, Fragment]:
    """A block for each part of the summary and of the text. The item's own fields go on the first."""
    item_id = get.text(item, "id")
    blocks = {}
    for side, field, mark in ((SUMMARY, "summary", {}), (CONTENT, "content", {"block_type": "reasoning_text"})):
        for position, part in enumerate(get.objs(item, field)):
            extras = mark | get.non_empty({"part": get.non_empty(part, ("type", "text"))})
            blocks[side, position] = make.reasoning(get.text(part, "text"), id=item_id, extras=extras)
    if not blocks:
        blocks[FIRST] = make.reasoning(id=item_id)
    first = next(iter(blocks.values()))
    if extras := extras_of(first) | tools.item_extras(item, "summary", "content"):
        first["extras"] = extras
    return blocks


def image(fields: JSON, item_id: str, data: str, extras: JSON) -> Fragment:
    image_format = get.text(fields, "output_format").replace("svg", "svg+xml")
    mime_type = f"image/{image_format}" if image_format else make.image_type(data)
    return make.media("image", id=item_id, mime_type=mime_type, base64=data, extras=extras)


def fragments(item: JSON, fallback_id: str = "", cut: bool = False) -> dict[Slot, Fragment]:
    """`fallback_id` stands in for a call id that the item lacks. `cut` says that the model did not finish it."""
    if CARRIED in item:  # A gateway that is built on blockfold has wrapped an item that OpenAI's schema lacks.
        item = get.obj(item, CARRIED)
    kind = get.text(item, "type")
    if kind == "message":
        return _message(item)
    if kind == "reasoning":
        return _reasoning(item)
    if kind == "image_generation_call" and (data := get.text(item, "result")):
        return {FIRST: image(item, get.text(item, "id"), data, tools.item_extras(item, "result"))}
    if kind in tools.RESULTS:
        return {FIRST: tools.result(item, fallback_id)}
    if kind not in tools.TOOLS:
        return {FIRST: make.non_standard(item)}
    tool = tools.tool_of(item)
    if cut:
        return {FIRST: tools.call(item, tools.unclosed(item, tool), fallback_id)}
    call = tools.call(item, tools.arguments(item, tool), fallback_id)
    if result := tools.own_result(item, call.get("id") or ""):
        return {FIRST: call, (CONTENT, 0): result}
    return {FIRST: call}


def read_stored(native: JSON) -> list[Fragment] | None:
    kind = get.text(native, "type")
    annotations = native.get("annotations") if kind == "text" else None
    if kind in ("output_text", "input_text"):
        return [_part(native)]
    if isinstance(annotations, list) and any(_is_native_annotation(annotation) for annotation in annotations):
        # LangChain's older form: a text block with the message's id and OpenAI's annotations.
        return [_part(get.non_empty(native, ("id",)), get.text(native, "id"))]
    if media := _input_media(native):
        return [media]
    # Chat, Anthropic, Google and LangChain's alphas use some of the same type names, and then only the fields tell.
    ours = {
        "reasoning": "summary" in native,
        "function_call": "call_id" in native,
        "compaction": "id" in native,
        "file_search_call": "queries" in native,
        "tool_search_call": "execution" in native,
        "web_search_call": "query" not in native and "status" in native,
        "code_interpreter_call": "container_id" in native or "status" in native,
    }.get(kind, kind in ("message", "image_generation_call", *tools.TOOLS, *tools.RESULTS, *_OPAQUE_TYPES))
    if not ours:
        return None
    cut = native.get("status") == "incomplete"
    return [to_block(fragment, finished=not cut) for fragment in fragments(native, cut=cut).values()]


def _is_native_annotation(annotation: object) -> bool:
    return isinstance(annotation, dict) and annotation.get("type") in ("url_citation", "file_path", *_FILE_CITATIONS)


def read_result(native: JSON) -> ToolResult | None:
    if native.get("type") not in _CLIENT_RESULTS:
        return None
    return ToolResult(get.text(native, "call_id"), native.get("output") or "")


def is_directive(native: JSON) -> bool:
    return native.get("type") in DIRECTIVES
