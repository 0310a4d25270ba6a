"""Anthropic's Messages API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.anthropic import blocks, posted, request, speaker, stream

DIALECT = Dialect(
    "anthropic",
    stream.Anthropic,
    request.build,
    blocks.read_stored,
    blocks.read_result,
    speaker=speaker.AnthropicSpeaker,
    read_request=posted.read,
)
