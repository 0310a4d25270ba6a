"""The rules of this provider's requests, and how a gateway serves its API."""

from blockfold._contracts.api import Allowlist, Api, Served
from blockfold._dialects.anthropic import encoder, history, inbound
from blockfold._json import get
from blockfold._json.exact_json import JSON

_FILE_IS_GONE = "[This file is no longer available.]"


def _only_names_file(value: JSON) -> bool:
    """A citation, or a file that code has written."""
    kind = value.get("type")
    return isinstance(kind, str) and kind.endswith(("_location", "code_execution_output"))


def _stand_in(value: JSON) -> JSON | None:
    """A document needs a source."""
    if value.get("type") == "document" and "file_id" in get.optional_obj(value, "source"):
        return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": _FILE_IS_GONE}}
    return None


API = Api(
    "anthropic",
    history.build,
    Allowlist(
        text_extras=("name", "server_name", "tool_name", "toolset_name"),
        block_types=".*_result",
        opaque_types=("compaction", "fallback", "mcp_tool_listing"),
        file_keys=("file_id",),
        only_names_file=_only_names_file,
        stand_in=_stand_in,
    ),
    Served(encoder.AnthropicEncoder, inbound.read),
    has_strict_ids=True,
    otel_provider="anthropic",
)
