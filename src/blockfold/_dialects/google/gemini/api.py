"""The rules of this provider's requests, and how a gateway serves its API."""

from blockfold._contracts.api import Allowlist, Api, Served
from blockfold._dialects.google.formats import OWN_URL_PREFIXES
from blockfold._dialects.google.gemini import encoder, history, inbound

API = Api(
    "gemini",
    history.build,
    Allowlist(
        text_extras=("language", "outcome", "toolType"),
        block_types=".*Result",
        file_keys=("fileId", "fileUri", "file_uri"),
    ),
    Served(encoder.GeminiEncoder, inbound.read, OWN_URL_PREFIXES),
    vendor="google",
    checks_own_calls=True,
    needs_user_first=True,
    otel_provider="gcp.gemini",
    otel_operation="generate_content",
)
