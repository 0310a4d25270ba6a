"""OpenAI's Chat Completions API, and the many servers that are compatible with it."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.openai_chat import blocks, posted, request, speaker, stream

DIALECT = Dialect(
    "openai-chat",
    stream.OpenAIChat,
    request.build,
    blocks.read_stored,
    max_id_length=40,
    has_developer_role=True,
    wants_unsigned_reasoning=True,  # DeepSeek and Kimi do.
    speaker=speaker.ChatSpeaker,
    read_request=posted.read,
)
