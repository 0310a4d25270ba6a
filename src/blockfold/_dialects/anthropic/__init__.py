"""Anthropic's Messages API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.anthropic import blocks, encoder, history, inbound, stream

DIALECT = Dialect(
    "anthropic",
    stream.Anthropic,
    history.build,
    blocks.read_stored,
    blocks.read_result,
    encoder=encoder.AnthropicEncoder,
    read_request=inbound.read,
)
