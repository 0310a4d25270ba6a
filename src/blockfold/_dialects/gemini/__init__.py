"""`generateContent` of the Gemini API and Vertex AI."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.gemini import blocks, posted, request, speaker, stream

DIALECT = Dialect(
    "gemini",
    stream.Gemini,
    request.build,
    blocks.read_stored,
    blocks.read_result,
    checks_own_calls=True,
    speaker=speaker.GeminiSpeaker,
    read_request=posted.read,
)
