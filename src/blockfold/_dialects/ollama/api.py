"""The rules of this provider's requests."""

from blockfold._contracts.api import Allowlist, Api
from blockfold._dialects.ollama import history

API = Api(
    "ollama",
    history.build,
    Allowlist(),
    serves_open_models=True,
    otel_provider="ollama",
)
