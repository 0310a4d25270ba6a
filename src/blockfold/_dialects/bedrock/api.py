"""The rules of this provider's requests."""

from blockfold._contracts.api import Allowlist, Api
from blockfold._dialects.bedrock import history

API = Api(
    "bedrock-converse",
    history.build,
    Allowlist(text_extras=("name",), block_types=".*_result|server_tool_use"),
    needs_user_first=True,
    otel_provider="aws.bedrock",
)
