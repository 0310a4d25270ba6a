"""`generateContent` of the Gemini API and Vertex AI."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.gemini import blocks, encoder, history, inbound, stream

DIALECT = Dialect(
    "gemini",
    stream.Gemini,
    history.build,
    blocks.read_stored,
    blocks.read_result,
    checks_own_calls=True,
    encoder=encoder.GeminiEncoder,
    read_request=inbound.read,
)
