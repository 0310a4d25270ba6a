"""OpenAI's Responses API."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.openai.responses import blocks, stream

DIALECT = Dialect(
    "openai-responses", stream.OpenAIResponses, blocks.read_stored, blocks.read_result, blocks.is_directive
)
