"""OpenAI's Chat Completions API, and the many servers that are compatible with it."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.openai.chat import blocks, stream

DIALECT = Dialect("openai-chat", stream.OpenAIChat, blocks.read_stored)
