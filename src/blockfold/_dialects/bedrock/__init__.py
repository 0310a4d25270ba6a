"""Amazon Bedrock's Converse API."""

from blockfold._contracts.dialect import Dialect
from blockfold._dialects.bedrock import blocks, stream

DIALECT = Dialect(
    "bedrock-converse", stream.BedrockConverse, blocks.read_stored, blocks.read_result, blocks.is_cache_point
)
