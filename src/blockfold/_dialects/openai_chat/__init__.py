"""OpenAI's Chat Completions API, and the many servers that are compatible with it."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.openai_chat import blocks, stream

DIALECT = Dialect("openai-chat", stream.OpenAIChat, blocks.read_stored)
