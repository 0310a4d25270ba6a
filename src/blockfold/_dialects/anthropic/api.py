"""The rules of this provider's requests, and how a gateway serves its API."""

from blockfold._dialects._common.api import Allowlist, Api, Served
from blockfold._dialects.anthropic import encoder, history, inbound

API = Api(
    "anthropic",
    history.build,
    Allowlist(
        text_extras=("name", "server_name", "tool_name", "toolset_name"),
        other_extras=("caller",),
        block_types=".*_result",
        opaque_types=("compaction", "fallback", "mcp_tool_listing"),
    ),
    Served(encoder.AnthropicEncoder, inbound.read),
    has_strict_ids=True,
    otel_provider="anthropic",
)
