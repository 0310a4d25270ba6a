"""The rules of this provider's requests, and how a gateway serves its API."""

from blockfold._data.exact_json import JSON
from blockfold._dialects._common.api import Allowlist, Api, Served
from blockfold._dialects.openai_responses import encoder, history, inbound


def _answered_id(item: JSON) -> str | None:
    """Each built-in tool has an output item of its own type."""
    return str(item.get("call_id") or item.get("id")) if "_output" in str(item.get("type")) else None


API = Api(
    "openai-responses",
    history.build,
    Allowlist(
        text_extras=(
            *("approval_request_id", "container_id", "execution", "fingerprint", "item_id", "name", "namespace"),
            *("phase", "server_label", "status", "tool_name", "transcript"),
        ),
        other_extras=("action", "caller", "environment", "error", "pending_safety_checks", "sources"),
        block_types=r".*(call|_output)|reasoning_\w+|results|program|mcp_list_tools",
        opaque_types=("compaction", "mcp_approval_request"),
    ),
    Served(encoder.ResponsesEncoder, inbound.read),
    vendor="openai",
    has_developer_role=True,
    keeps_history=True,
    answered_id=_answered_id,
    otel_provider="openai",
)
