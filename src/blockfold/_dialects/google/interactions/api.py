"""The rules of this provider's requests."""

from blockfold._contracts.api import Allowlist, Api
from blockfold._dialects.google.interactions import history

API = Api(
    "gemini-interactions",
    history.build,
    Allowlist(text_extras=("search_type", "server_name", "tool_name"), block_types=".*(_call|_result)"),
    vendor="google",
    keeps_history=True,
    checks_own_calls=True,
    otel_provider="gcp.gemini",
)
