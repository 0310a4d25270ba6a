"""The rules of this provider's requests, and how a gateway serves its API."""

from blockfold._contracts.api import Allowlist, Api, Served
from blockfold._contracts.servers import Server
from blockfold._dialects.openai.chat import encoder, history, inbound


def _takes_answer(server: Server, model: str | None) -> bool:
    """A server's row says field by field what it takes, so only one that takes nothing of others is left out."""
    return server.models != ()


API = Api(
    "openai-chat",
    history.build,
    Allowlist(
        text_extras=("field", "format", "name", "transcript"),
        block_types=r"reasoning\.\w+|custom",
        reasoning_fields=r"reasoning\w*|thinking|content",
    ),
    Served(encoder.ChatEncoder, inbound.read),
    vendor="openai",
    max_id_length=40,
    has_developer_role=True,
    wants_unsigned_reasoning=True,  # DeepSeek and Kimi do.
    takes_answer=_takes_answer,
    serves_open_models=True,
    otel_provider="openai",
)
