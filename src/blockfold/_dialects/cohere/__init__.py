"""Cohere's v2 chat API."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.cohere import stream

DIALECT = Dialect("cohere", stream.Cohere)
