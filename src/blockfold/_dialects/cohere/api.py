"""The rules of this provider's requests."""

from blockfold._contracts.api import Allowlist, Api
from blockfold._dialects.cohere import history

API = Api(
    "cohere",
    history.build,
    Allowlist(reasoning_fields="tool_plan"),
    otel_provider="cohere",
)
