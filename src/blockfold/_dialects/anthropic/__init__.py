"""Anthropic's Messages API."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.anthropic import blocks, stream

DIALECT = Dialect("anthropic", stream.Anthropic, blocks.read_stored, blocks.read_result)
