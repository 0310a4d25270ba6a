"""Turn any model provider's stream into standard content blocks that add up to the non-streamed message."""

import importlib as _importlib
import typing as _typing

from blockfold import blocks
from blockfold._chunks.fragment_types import FinishReason
from blockfold._data.error_kinds import ErrorKind
from blockfold._dialects import DialectName
from blockfold._dialects._common.servers import ServerName
from blockfold._messages.accumulator import Accumulator, merge
from blockfold._messages.chunk import Chunk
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

if _typing.TYPE_CHECKING:
    from blockfold._messages.data import Data
    from blockfold._requests.inbound import from_request
    from blockfold._requests.outbound import to_request
    from blockfold._streams.broadcast import Broadcast, Subscription, frames
    from blockfold._streams.run import Run
    from blockfold._streams.serving import encode
    from blockfold._writing.encoder import Encoder, TargetName, to_error, to_response
    from blockfold._writing.fakes import fake_stream
else:
    # Reading a stream needs none of these, so they load on first use. That keeps `import blockfold` quick.
    _LOADED_LATER = {
        "Data": "_messages.data",
        "Run": "_streams.run",
        **dict.fromkeys(("Broadcast", "Subscription", "frames"), "_streams.broadcast"),
        "encode": "_streams.serving",
        "to_request": "_requests.outbound",
        **dict.fromkeys(("Encoder", "TargetName", "to_error", "to_response"), "_writing.encoder"),
        "fake_stream": "_writing.fakes",
        "from_request": "_requests.inbound",
    }

    def __getattr__(name: str) -> object:
        if name not in _LOADED_LATER:
            raise AttributeError(f"module 'blockfold' has no attribute {name!r}")
        module = _importlib.import_module(f"blockfold.{_LOADED_LATER[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LOADED_LATER})


__all__ = [
    "Accumulator",
    "BlockfoldError",
    "Broadcast",
    "Chunk",
    "Data",
    "Decoder",
    "DialectName",
    "Encoder",
    "ErrorKind",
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
