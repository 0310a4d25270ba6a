"""One item of an answer that is written, from its blocks. An answer of this dialect gives its own items again."""

from collections import Counter

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import CLIENT_CALLS, PROSE_TYPES, extras_of, is_malformed, streamed_text, without
from blockfold._chunks.marks import CARRIED, DECLARED
from blockfold._contracts.encoder import Heading, Stretch, search_query, web_pages
from blockfold._contracts.outbound import own_message
from blockfold._dialects.openai.formats import custom_input, is_custom, url_citation
from blockfold._dialects.openai.responses import history
from blockfold._dialects.openai.responses.tools import RESULTS
from blockfold._json import get
from blockfold._json.exact_json import JSON

_OWN = own_message("openai-responses")
# The items that any client takes, with the fields that other servers leave out. A call that the client must run is
# always a function call, since a client that knows no other kind would pass it over.
_KNOWN_ITEMS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("reasoning", "function_call", "file_search_call", "image_generation_call", "compaction"), ()),
    **dict.fromkeys(("mcp_list_tools", "mcp_approval_request", "program", "program_output"), ()),
    **dict.fromkeys(("shell_call", "shell_call_output", "tool_search_call", "tool_search_output"), ()),
    "web_search_call": ("action",),
    "code_interpreter_call": ("container_id",),
    "mcp_call": ("server_label", "name"),
}


def logprobs_of(part_type: str) -> JSON:
    return {"logprobs": []} if part_type == "output_text" else {}


def has_item(block: Fragment, is_native: bool) -> bool:
    """Whether this whole block is an item. Of another provider's, only a web search and an image have a shape here."""
    if block["type"] == "image":
        return "base64" in block
    if not is_native:
        return search_query(block) is not None
    if block["type"] == "server_tool_result":
        return extras_of(block).get("block_type") in RESULTS
    return block["type"] in ("server_tool_call", "non_standard")


class Output:
    """Where an item of this dialect has to differ from what came, it carries that in one more field."""

    def __init__(self, first: Stretch, heading: Heading, made_up_id: str) -> None:
        self.entries = [first]
        self.seal = ""  # For a reasoning item that is only there to carry one.
        self._is_native = heading.is_native
        self._is_verbatim = heading.is_verbatim
        self._parts: Counter[str] = Counter()
        block = first.block()
        self._own_id = block.get("id") if self._is_native else None
        self.is_function = not (is_custom(block) or (self._is_verbatim and "block_type" in extras_of(block)))
        self.id = made_up_id
        if self._is_native:
            self.id = self._as_it_came([block]).get("id") or made_up_id

    def takes(self, entry: Stretch) -> bool:
        """Whether this prose is another part of the item."""
        kinds = {self.entries[0].kind, entry.kind}
        if not (kinds == {"reasoning"} or kinds <= {"text", "refusal"}):
            return False
        if self._is_native:
            return self._own_id is not None and entry.block().get("id") == self._own_id
        return True

    def holds_call_of(self, result: Fragment) -> bool:
        call = self.entries[0].block()
        is_its_call = call["type"] == "server_tool_call" and call["id"] == result["tool_call_id"]
        return is_its_call and not has_item(result, self._is_native)

    def count_part(self, index_key: str) -> int:
        self._parts[index_key] += 1
        return self._parts[index_key] - 1

    def part_type(self, entry: Stretch) -> str:
        if entry.kind != "reasoning":
            return "output_text" if entry.kind == "text" else "refusal"
        is_raw = self._is_native and extras_of(entry.block()).get("block_type") == "reasoning_text"
        return "reasoning_text" if is_raw else "summary_text"

    def part(self, entry: Stretch) -> JSON:
        block, kind = entry.block(), self.part_type(entry)
        if entry.kind == "reasoning":
            return {"type": kind, "text": streamed_text(block)}
        if entry.kind == "refusal":
            return history.output_part(block)
        annotations = []
        for note in block.get("annotations", ()):
            if "url" in note:
                own = note.get("extras", {}) if self._is_native else {}
                annotations.append({**own, "type": "url_citation", **url_citation(note, entry)})
            elif self._is_native:
                annotations.append(history.annotation_of(note))
        return history.output_part(without(block, "annotations")) | {"annotations": annotations, "logprobs": []}

    def opening(self) -> JSON:
        item = self.whole()
        if self.entries[0].kind == "reasoning":
            return get.non_empty(item, ("content", "encrypted_content", CARRIED)) | {"summary": []}
        if self.entries[0].kind in PROSE_TYPES:
            return get.non_empty(item, (CARRIED,)) | {"content": [], "status": "in_progress"}
        return item | {"arguments": "", "status": "in_progress"} if item["type"] == "function_call" else item

    def whole(self) -> JSON:
        if self.seal:
            return {"id": self.id, "type": "reasoning", "summary": [], "encrypted_content": self.seal}
        blocks = [entry.block() for entry in self.entries]
        if not self._is_native:
            return {"id": self.id} | self._plain(blocks[0], blocks)
        own = self._as_it_came(blocks)
        item = own if self._is_verbatim else self._within_schema(own, blocks)
        is_unchanged = item == own and own.get("id", self.id) == self.id
        return item | {"id": self.id} | ({} if is_unchanged else {CARRIED: own})

    def _plain(self, first: Fragment, blocks: list[Fragment]) -> JSON:
        """The item in a shape that every client takes."""
        kind = first["type"]
        if kind in ("text", "refusal"):
            return history.message_item([self.part(entry) for entry in self.entries])
        if kind == "reasoning":
            return {"type": kind, "summary": [self.part(entry) for entry in self.entries if not entry.is_empty]}
        if kind in CLIENT_CALLS:
            return _client_call(first)
        if kind == "image":
            return history.image_item(first)
        if search_query(first) is not None:
            return _web_search(first, blocks[-1])
        return history.message_item([])

    def _as_it_came(self, blocks: list[Fragment]) -> JSON:
        first = blocks[0]
        kind, extras = first["type"], extras_of(first)
        if kind in ("text", "refusal"):
            item = self._plain(first, blocks) | get.only(first, "id") | get.only(extras, "phase", "status")
            for part, block in zip(item["content"], blocks, strict=False):
                if "annotations" in part:
                    part["annotations"] = list(map(history.annotation_of, block.get("annotations", ())))
            return item
        if kind == "reasoning":
            return next(history.reasoning_items(_OWN, first.get("id"), blocks))
        if kind == "image":
            return self._plain(first, blocks) | get.only(first, "id") | extras
        if kind in CLIENT_CALLS and (kind != "tool_call" or "block_type" not in extras):
            own = get.non_empty({"id": extras.get("item_id")}) | get.non_empty(
                extras, ("item_id", "status", "block_type", DECLARED)
            )
            return own | self._plain(first, blocks)
        return history.item_of(_OWN, first, {block["tool_call_id"]: block for block in blocks[1:]}) or {}

    def _within_schema(self, own: JSON, blocks: list[Fragment]) -> JSON:
        kind = own.get("type")
        if kind == "message" and self.entries[0].kind in PROSE_TYPES:
            return own | self._plain(blocks[0], blocks)
        sources = get.optional_objs(get.optional_obj(own, "action"), "sources")
        is_known = kind in _KNOWN_ITEMS and all(key in own for key in _KNOWN_ITEMS[kind])
        is_built_in_call = blocks[0]["type"] in CLIENT_CALLS and kind != "function_call"
        if is_known and not is_built_in_call and all(source.get("type") == "url" for source in sources):
            return own
        return self._plain(blocks[0], blocks)


def _client_call(call: Fragment) -> JSON:
    is_whole = call["type"] == "tool_call" or is_malformed(call)
    item = {"call_id": call["id"], "name": call["name"], **history.namespace_of(call)}
    if is_custom(call):
        item = {"type": "custom_tool_call", **item, "input": custom_input(call)}
    else:
        item = {"type": "function_call", **item, "arguments": make.arguments(call.get("args"))}
    return item | {"status": "completed" if is_whole else "incomplete"}


def _web_search(call: Fragment, result: Fragment) -> JSON:
    sources = [{"type": "url", "url": page["url"]} for page in web_pages(result)]
    action = {"type": "search", "query": search_query(call), **get.non_empty({"sources": sources})}
    status = "failed" if result.get("status") == "error" else "completed"
    return {"type": "web_search_call", "status": status, "action": action}
