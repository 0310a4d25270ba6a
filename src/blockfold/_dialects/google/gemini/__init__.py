"""`generateContent` of the Gemini API and Vertex AI."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.google.gemini import blocks, stream

DIALECT = Dialect("gemini", stream.Gemini, blocks.read_stored, blocks.read_result)
