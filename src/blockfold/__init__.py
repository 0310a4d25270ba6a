"""Turn any model provider's stream into standard content blocks that add up to the non-streamed message."""

from blockfold import blocks
from blockfold._chunks.types import FinishReason
from blockfold._dialects import DialectName
from blockfold._dialects._common.servers import ServerName
from blockfold._messages.accumulator import Accumulator, merge
from blockfold._messages.chunk import Chunk
from blockfold._messages.data import Data
from blockfold._messages.errors import (
    BlockfoldError,
    IdleTimeoutError,
    InvalidDataError,
    LimitError,
    MalformedStreamError,
    ProviderError,
    TruncatedStreamError,
    UnsupportedContentError,
)
from blockfold._messages.message import Message
from blockfold._messages.partial_json import PartialJSON
from blockfold._messages.stored import Role
from blockfold._reading.decoder import Decoder, normalize
from blockfold._streams.asynchronous import Stream, stream
from blockfold._streams.blocking import SyncStream, stream_sync
from blockfold._streams.broadcast import Broadcast, Subscription, frames
from blockfold._streams.run import Run
from blockfold._streams.serving import encode
from blockfold._writing.encoder import Encoder, TargetName, to_error, to_response
from blockfold._writing.fakes import fake_stream
from blockfold._writing.history import to_request
from blockfold._writing.requests import from_request

__all__ = [
    "Accumulator",
    "BlockfoldError",
    "Broadcast",
    "Chunk",
    "Data",
    "Decoder",
    "DialectName",
    "Encoder",
    "FinishReason",
    "IdleTimeoutError",
    "InvalidDataError",
    "LimitError",
    "MalformedStreamError",
    "Message",
    "PartialJSON",
    "ProviderError",
    "Role",
    "Run",
    "ServerName",
    "Stream",
    "Subscription",
    "SyncStream",
    "TargetName",
    "TruncatedStreamError",
    "UnsupportedContentError",
    "blocks",
    "encode",
    "fake_stream",
    "frames",
    "from_request",
    "merge",
    "normalize",
    "stream",
    "stream_sync",
    "to_error",
    "to_request",
    "to_response",
]
