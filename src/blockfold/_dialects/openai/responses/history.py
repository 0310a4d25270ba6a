"""History as the Responses API's `input` items. The encoder spells its items with the public functions here."""

from binascii import crc32
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import extras_of, streamed_text
from blockfold._chunks.marks import DECLARED
from blockfold._contracts.outbound import OutboundMessage, Target
from blockfold._contracts.servers import ANY_SERVER
from blockfold._dialects.openai.formats import openai_file
from blockfold._dialects.openai.responses.tools import RESULTS, TOOLS
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_ITEM_TYPES = {tool.name: kind for kind, tool in TOOLS.items()}
_ITEM_FIELDS = ("phase", "status")
# What the request types require of an item even where it is empty.
_REQUIRED: dict[str, JSON] = {
    "code_interpreter_call": {"code": None, "outputs": None},
    "file_search_call": {"queries": []},
    "computer_call": {"pending_safety_checks": []},
    "mcp_list_tools": {"tools": []},
    "tool_search_output": {"tools": []},
    "shell_call_output": {"output": []},
    "program_output": {"result": ""},
}
_WITHOUT_STATUS = (
    "function_call",
    "custom_tool_call",
    "mcp_list_tools",
    "program",
    "clock_call",
    "clock_call_output",
    "video_metadata_call",
    "video_metadata_call_output",
)


# A computer call takes no result but a screenshot, so one that failed gets a single transparent pixel.
_BLANK_SCREEN: Fragment = {
    "type": "image",
    "mime_type": "image/png",
    "base64": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=",
}


def build(conversation: list[OutboundMessage], target: Target) -> JSON:
    convert = {"assistant": _assistant, "tool": _tool_result}
    items: list[JSON] = []
    for outbound in conversation:
        items += _plain_items(outbound) or convert.get(outbound.role, _prompt)(outbound)
    return {"input": items}


def _plain_items(outbound: OutboundMessage) -> list[JSON] | None:
    """The items of a message with at most one bare text, and bare calls after it. Most of a history is such."""
    if outbound.failed or "extras" in outbound.call:
        return None
    items: list[JSON] = []
    for block in outbound.blocks:
        if block["type"] == "tool_call" and len(block) == 4 and block["id"] and block["name"]:
            arguments = exact_json.dumps_parsed(block["args"])
            items.append(
                {"type": "function_call", "call_id": block["id"], "name": block["name"], "arguments": arguments}
            )
        elif block["type"] != "text" or len(block) != 2 or items:
            return None
        elif outbound.role == "tool":
            items.append({"type": "function_call_output", "call_id": outbound.call["id"], "output": block["text"]})
        else:
            items.append({"role": outbound.role, "content": block["text"]})
    return items


def _is_item(block: Fragment) -> bool:
    """Whether a block is an item of its own, such as an approval, and not a part of a message."""
    return block["type"] == "non_standard" and not str(block["value"].get("type")).startswith("input_")


def _prompt(outbound: OutboundMessage) -> Iterator[JSON]:
    for is_item, run in groupby(outbound.blocks, _is_item):
        if is_item:
            yield from (block["value"] for block in run)
        else:
            yield {"role": outbound.role, "content": _input(outbound, list(run))}


def _input(outbound: OutboundMessage, blocks: list[Fragment]) -> str | list[JSON]:
    parts = [_input_part(outbound, block) for block in blocks]
    is_text = all(part.keys() == {"type", "text"} for part in parts)
    if is_text and (len(parts) < 2 or outbound.target.server.may_use_template):
        return "\n\n".join(part["text"] for part in parts)
    return parts


def _input_part(outbound: OutboundMessage, block: Fragment) -> JSON:
    kind = block["type"]
    if kind == "non_standard":
        return block["value"]
    if kind in ("text", "refusal"):
        return {"type": "input_text", "text": streamed_text(block), **_part_fields(outbound, block)}
    if kind == "image":
        source = get.only(block, "file_id") or {"image_url": outbound.url(block)}
        return {"type": "input_image", "detail": "auto", **source, **_part_fields(outbound, block, "detail")}
    if kind == "audio" and outbound.native:
        return {
            "type": "input_audio",
            **(get.only(block, "file_id") or {"audio_url": outbound.url(block)}),
            **outbound.extras(block),
        }
    if kind in ("audio", "video"):
        raise outbound.refuse(block)
    return {"type": "input_file", **openai_file(outbound, block, "file_url"), **_part_fields(outbound, block)}


def _part_fields(outbound: OutboundMessage, block: Fragment, *portable: str) -> JSON:
    markers = outbound.cache_markers(block)
    if outbound.target.server is ANY_SERVER:  # It may be OpenAI, which rejects this one.
        markers.pop("cache_control", None)
    return outbound.extras(block, *portable, without=_ITEM_FIELDS) | markers


def _assistant(outbound: OutboundMessage) -> Iterator[JSON]:
    results = {block["tool_call_id"]: block for block in outbound.of_type("server_tool_result")}
    message_ids: set[str | None] = set()
    for (kind, item_id), run in groupby(outbound.blocks, _item_key):
        blocks = list(run)
        if kind == "message":  # Markup may have split one item's text round a call, and an id names only one.
            yield _message(outbound, None if item_id in message_ids else item_id, blocks)
            message_ids.add(item_id)
        elif kind == "reasoning":
            yield from reasoning_items(outbound, item_id or _id_for_markup(blocks), blocks)
        else:
            yield from (item for block in blocks if (item := item_of(outbound, block, results)))


def _id_for_markup(reasoning: list[Fragment]) -> str | None:
    """Reasoning that was read from a model's text has had no item, and servers require an id of each."""
    if any(map(extras_of, reasoning)):
        return None
    return f"rs_bf_{crc32(exact_json.encode(reasoning)):08x}"


def _item_key(block: Fragment) -> tuple[str, str | None]:
    return "message" if block["type"] in ("text", "refusal") else block["type"], block.get("id")


def _message(outbound: OutboundMessage, item_id: str | None, blocks: list[Fragment]) -> JSON:
    fields = get.only(outbound.extras(blocks[0]), *_ITEM_FIELDS)
    if not item_id:  # Only the provider's own messages can be given as output items.
        return {"role": "assistant", "content": outbound.holding(*blocks).text(), **get.only(fields, "phase")}
    return message_item(list(map(output_part, blocks)), id=item_id) | fields


def message_item(content: list[JSON], **id_field: str) -> JSON:
    """A finished assistant's message as an output item."""
    return {"type": "message", **id_field, "role": "assistant", "status": "completed", "content": content}


def output_part(block: Fragment) -> JSON:
    """Text with its annotations, or a refusal, as a part of a message item."""
    if block["type"] == "refusal":
        return {"type": "refusal", "refusal": block["refusal"]}
    return {
        "type": "output_text",
        "text": block["text"],
        "annotations": list(map(annotation_of, block.get("annotations", ()))),
    }


def annotation_of(annotation: AnyAnnotation) -> JSON:
    if annotation["type"] != "citation":
        return annotation["value"]
    fields = get.only(annotation, "start_index", "end_index") | annotation.get("extras", {})
    if "url" in annotation:
        return {"type": "url_citation", "url": annotation["url"], "title": annotation.get("title", ""), **fields}
    if "file_index" in fields:  # LangChain's name for it.
        fields["index"] = fields.pop("file_index")
    return {"type": "file_citation", "filename": annotation.get("title", ""), **fields}


def reasoning_items(outbound: OutboundMessage, item_id: str | None, blocks: list[Fragment]) -> Iterator[JSON]:
    item: JSON = {}
    for block in blocks:
        extras = outbound.extras(block, without=("part",))
        part = {"text": block.get("reasoning", ""), **get.obj(outbound.extras(block), "part")}
        if "encrypted_content" in item and "encrypted_content" in extras:  # Two items that had no ids.
            yield item
            item = {}
        item = item or {"type": "reasoning", **get.non_empty({"id": item_id}), "summary": []}
        item |= extras
        if extras_of(block).get("block_type") == "reasoning_text":
            item["content"] = [*item.get("content", ()), {"type": "reasoning_text", **part}]
        elif "reasoning" in block:
            item["summary"].append({"type": "summary_text", **part})
    yield item


def item_of(outbound: OutboundMessage, block: Fragment, results: dict[str, Fragment]) -> JSON | None:
    kind, extras = block["type"], extras_of(block)
    if kind == "non_standard":
        return block["value"]
    if kind in ("tool_call", "server_tool_call"):
        return _call(outbound, block, results.get(block["id"] or "", {}))
    if kind == "server_tool_result":
        if (item_type := extras.get("block_type")) not in RESULTS:
            return None  # It is part of its call's item.
        is_linked = item_type != "tool_search_output" or extras.get("execution") == "client"
        fields = {
            "id": block.get("id"),
            "call_id": (is_linked and block["tool_call_id"]) or None,
            RESULTS[item_type]: block.get("output"),
        }
        return _blank(item_type) | get.non_empty(fields) | outbound.extras(block)
    if not outbound.native or kind not in ("image", "audio") or (kind == "image" and "id" not in block):
        raise outbound.refuse(block)
    if kind == "audio":
        return {"role": "assistant", "content": extras["transcript"]} if "transcript" in extras else None
    return image_item(block, id=block["id"]) | outbound.extras(block)


def image_item(image: Fragment, **id_field: str | None) -> JSON:
    """A generated image as the item of the call that made it."""
    return _blank("image_generation_call") | id_field | {"result": image.get("base64")}


def namespace_of(call: Fragment) -> JSON:
    """The `namespace` field of a call that another provider made, if the client declared the tool in one."""
    return get.only(get.optional_obj(extras_of(call), DECLARED), "namespace")


def _blank(item_type: str) -> JSON:
    status = {} if item_type in _WITHOUT_STATUS else {"status": "completed"}
    return {"type": item_type, **status, **_REQUIRED.get(item_type, {})}


def _call_type(block: Fragment) -> str:
    by_name = _ITEM_TYPES.get(block["name"] or "") if block["type"] == "server_tool_call" else None
    marked = extras_of(block).get("block_type")
    return marked if marked in TOOLS else by_name or "function_call"


def _call(outbound: OutboundMessage, block: Fragment, result: Fragment) -> JSON:
    item_type, args, extras = _call_type(block), block["args"], outbound.extras(block)
    tool = TOOLS[item_type]
    item = _blank(item_type)
    if "item_id" in extras or block["type"] == "tool_call":
        item |= get.non_empty({"id": extras.pop("item_id", None), "call_id": block["id"]})
    else:
        item["id"] = block["id"]
    item |= get.non_empty({"name": extras.pop("tool_name", None if tool.name else block["name"])})
    item |= namespace_of(block)

    if item_type == "custom_tool_call" and block["type"] == "server_tool_call":  # xAI's X search.
        item["input"] = exact_json.dumps(args)
    elif item_type == "web_search_call" and "name" not in extras:  # OpenAI's, where xAI's has a name.
        item["action"] = extras.pop("action", {"type": "search", **args})
    elif item_type in ("function_call", "mcp_call", "x_search_call", "web_search_call"):
        item["arguments"] = exact_json.dumps_parsed(args)
    else:
        # Only the tool's own fields, so that arguments cannot turn a call into another kind of item.
        item |= {tool.fields[0]: args} if tool.is_wrapper else {key: args[key] for key in tool.fields if key in args}
    if tool.outputs:
        return item | extras | _own_result(item, result)
    return item | extras


def _own_result(item: JSON, result: Fragment) -> JSON:
    """The fields of a server call's item that hold its result."""
    extras, output = extras_of(result), result.get("output")
    fields = get.only(extras, "error")
    if "action" in item:  # A web search has its sources in its action, and may have results beside them.
        if extras.get("block_type") == "results":
            sources = extras.get("sources")
        else:
            sources, output = output, None
        if isinstance(sources, dict):  # LangChain's spelling.
            sources = sources.get("sources")
        fields["action"] = item["action"] | get.non_empty({"sources": sources})
    output_key, *_ = TOOLS[item["type"]].outputs or ("",)
    return fields | get.non_empty({output_key: output})


def _tool_result(outbound: OutboundMessage) -> Iterator[JSON]:
    """Each kind of client call has its own kind of output item."""
    if outbound.blocks and all(map(_is_item, outbound.blocks)):
        yield from (block["value"] for block in outbound.blocks)
        return
    call_extras = outbound.call.get("extras", {})
    call_type = call_extras.get("block_type", "function_call")
    # `caller` links the result to the program that made the call and waits for it.
    item = {"type": f"{call_type}_output", "call_id": outbound.call["id"], **get.only(call_extras, "caller")}
    if call_type == "computer_call":
        images = outbound.of_type("image") or ([_BLANK_SCREEN] if outbound.failed else [])
        if len(images) != 1:
            raise outbound.refuse(
                outbound.blocks[0] if outbound.blocks else {"type": "text"},
                "a computer call's result is one screenshot",
            )
        source = get.only(images[0], "file_id") or {"image_url": outbound.url(images[0])}
        yield item | {"output": {"type": "computer_screenshot", **source}}
    elif call_type == "shell_call":
        streams = (
            {"stdout": "", "stderr": outbound.text()} if outbound.failed else {"stdout": outbound.text(), "stderr": ""}
        )
        yield item | {"output": [streams | {"outcome": {"type": "exit", "exit_code": int(outbound.failed)}}]}
    elif call_type == "apply_patch_call":
        yield item | {"status": "failed" if outbound.failed else "completed", "output": outbound.text()}
    elif call_type == "local_shell_call":
        yield {"type": item["type"], "id": item["call_id"], "output": outbound.marked(outbound.text())}
    elif call_type == "tool_search_call":
        yield item | {
            "type": "tool_search_output",
            "execution": "client",
            "status": "completed",
            "tools": _tools(outbound),
        }
    else:
        output = _input(outbound, outbound.blocks)
        if outbound.failed:
            output = (
                outbound.marked(output)
                if isinstance(output, str)
                else [{"type": "input_text", "text": "Error:"}, *output]
            )
        yield item | {"output": output}


def _tools(outbound: OutboundMessage) -> Any:
    tools = exact_json.loads_or_text(outbound.text().encode() or b"[]")
    if not outbound.failed and not isinstance(tools, list):
        raise outbound.refuse(outbound.blocks[0], "a tool search's result is a JSON list of tools")
    return [] if outbound.failed else tools
