"""The rules of this provider's requests, and how a gateway serves its API."""

from collections.abc import Callable

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import extras_of, without
from blockfold._contracts.api import Allowlist, Api, Served
from blockfold._dialects.openai.responses import encoder, history, inbound
from blockfold._json import get
from blockfold._json.exact_json import JSON


def _answered_id(item: JSON) -> str | None:
    """Each built-in tool has an output item of its own type."""
    return str(item.get("call_id") or item.get("id")) if "_output" in str(item.get("type")) else None


def _whole_blocks(blocks: list[Fragment], is_whole: Callable[[Fragment], bool]) -> list[Fragment]:
    """An image's preview is not whole. And OpenAI refuses an item by its id without the reasoning item before it."""
    whole, is_orphan = [], False
    for block in blocks:
        if block["type"] == "reasoning":
            is_orphan = "id" in block and not is_whole(block)
        if is_whole(block) and "partial_image_index" not in extras_of(block):
            whole += _without_item_id(block) if is_orphan else [block]
    return whole


def _without_item_id(block: Fragment) -> list[Fragment]:
    """The block as one that the client wrote, or nothing if only the provider can write it."""
    if block["type"] == "tool_call":
        return [block | {"extras": get.non_empty(extras_of(block), ("item_id",))}]
    if block["type"] in ("text", "refusal"):
        return [without(block, "id")]
    return []


def _only_names_file(value: JSON) -> bool:
    """A hit of a file search, a citation, or a file that code has written."""
    kind = value.get("type")
    if kind is None:
        return "filename" in value and "score" in value
    return isinstance(kind, str) and kind.endswith(("_citation", "file_path"))


API = Api(
    "openai-responses",
    history.build,
    Allowlist(
        text_extras=(
            *("approval_request_id", "container_id", "execution", "fingerprint", "item_id", "name", "namespace"),
            *("phase", "server_label", "status", "tool_name", "transcript"),
        ),
        block_types=r".*(call|_output)|reasoning_\w+|results|program|mcp_list_tools",
        opaque_types=("compaction", "mcp_approval_request"),
        file_keys=("file_id", "file_ids", "video_id"),
        only_names_file=_only_names_file,
    ),
    Served(encoder.ResponsesEncoder, inbound.read),
    vendor="openai",
    has_developer_role=True,
    keeps_history=True,
    answered_id=_answered_id,
    whole_blocks=_whole_blocks,
    serves_open_models=True,
    otel_provider="openai",
)
