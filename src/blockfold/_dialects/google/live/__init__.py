"""The Gemini Live API, on the Gemini API and Vertex AI."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.google.live import stream

DIALECT = Dialect("gemini-live", stream.GeminiLive)
