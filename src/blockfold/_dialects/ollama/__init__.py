"""Ollama's own `/api/chat` and `/api/generate`."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.ollama import stream

DIALECT = Dialect("ollama", stream.Ollama)
