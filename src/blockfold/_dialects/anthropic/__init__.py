"""Anthropic's Messages API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.anthropic import blocks, request, stream

DIALECT = Dialect("anthropic", stream.Anthropic, request.build, blocks.read_stored, blocks.read_result)
