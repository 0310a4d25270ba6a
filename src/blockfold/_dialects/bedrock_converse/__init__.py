"""Amazon Bedrock's Converse API."""

from blockfold._dialects._common.dialect import Dialect
from blockfold._dialects.bedrock_converse import blocks, history, stream

DIALECT = Dialect(
    "bedrock-converse",
    stream.BedrockConverse,
    history.build,
    blocks.read_stored,
    blocks.read_result,
    is_directive=blocks.is_cache_point,
)
