"""`generateContent` of the Gemini API and Vertex AI."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.gemini import blocks, stream

DIALECT = Dialect("gemini", stream.Gemini, blocks.read_stored, blocks.read_result)
