"""OpenAI's Responses API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.openai_responses import blocks, encoder, history, inbound, stream

DIALECT = Dialect(
    "openai-responses",
    stream.OpenAIResponses,
    history.build,
    blocks.read_stored,
    blocks.read_result,
    has_developer_role=True,
    is_directive=blocks.is_directive,
    keeps_history=True,
    encoder=encoder.ResponsesEncoder,
    read_request=inbound.read,
)
