"""Google's Interactions API."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.google.interactions import blocks, stream

DIALECT = Dialect("gemini-interactions", stream.GeminiInteractions, blocks.read_stored, blocks.read_result)
