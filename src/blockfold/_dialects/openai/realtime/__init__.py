"""OpenAI's Realtime API, which Azure and xAI speak too."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.openai.realtime import stream

DIALECT = Dialect("openai-realtime", stream.OpenAIRealtime)
