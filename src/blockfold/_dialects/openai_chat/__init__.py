"""OpenAI's Chat Completions API, and the many servers that are compatible with it."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.openai_chat import blocks, encoder, history, inbound, stream

DIALECT = Dialect(
    "openai-chat",
    stream.OpenAIChat,
    history.build,
    blocks.read_stored,
    max_id_length=40,
    has_developer_role=True,
    wants_unsigned_reasoning=True,  # DeepSeek and Kimi do.
    encoder=encoder.ChatEncoder,
    read_request=inbound.read,
)
