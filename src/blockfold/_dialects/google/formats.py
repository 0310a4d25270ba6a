"""What both of Google's formats take alike."""

from blockfold._chunks.fragment_types import Fragment
from blockfold._contracts.outbound import OutboundMessage
from blockfold._json.urls import is_web_url

# Gemini 3 rejects a step whose first call is not signed. Google documents this stand-in for other models' calls.
UNSIGNED = "skip_thought_signature_validator"
OWN_URL_PREFIXES = ("gs://", "files/")


def google_uri(outbound: OutboundMessage, block: Fragment) -> str:
    """Media as a URI that Google can fetch."""
    uri: str = block.get("url") or block.get("file_id") or ""
    if not outbound.native and not is_web_url(uri) and not uri.startswith(OWN_URL_PREFIXES):
        raise outbound.refuse(block, "it takes http, https and gs URLs, and files of its own Files API")
    return uri
