"""Google's Interactions API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.gemini_interactions import blocks, stream

DIALECT = Dialect("gemini-interactions", stream.GeminiInteractions, blocks.read_stored, blocks.read_result)
