"""Turn any model provider's stream into standard content blocks that add up to the non-streamed message."""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from blockfold import blocks, otel, transforms
    from blockfold._chunks.fragment_types import FinishReason
    from blockfold._data.error_kinds import ErrorKind
    from blockfold._dialects import DialectName, TargetName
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
    from blockfold._messages.run_items import Discard, Nested, RunItem
    from blockfold._messages.stored import Role
    from blockfold._reading.decoder import Decoder, normalize
    from blockfold._request import Request, Translation
    from blockfold._requests.inbound import from_request
    from blockfold._requests.outbound import to_request
    from blockfold._streams.asynchronous import Stream, stream
    from blockfold._streams.blocking import SyncStream, stream_sync
    from blockfold._streams.broadcast import Broadcast, Subscription, frames
    from blockfold._streams.run import Run
    from blockfold._streams.serving import encode
    from blockfold._streams.tools import Tools
    from blockfold._writing.encoder import Encoder, to_error, to_response
    from blockfold._writing.fakes import fake_stream
else:
    # Each name loads on first use, so that a program pays only for the parts that it needs.
    _MODULES = {
        "_chunks.fragment_types": ("FinishReason",),
        "_data.error_kinds": ("ErrorKind",),
        "_dialects": ("DialectName", "TargetName"),
        "_dialects._common.servers": ("ServerName",),
        "_messages.accumulator": ("Accumulator", "merge"),
        "_messages.chunk": ("Chunk",),
        "_messages.data": ("Data",),
        "_messages.errors": (
            "BlockfoldError",
            "IdleTimeoutError",
            "InvalidDataError",
            "LimitError",
            "MalformedStreamError",
            "ProviderError",
            "TruncatedStreamError",
            "UnsupportedContentError",
        ),
        "_messages.message": ("Message",),
        "_messages.partial_json": ("PartialJSON",),
        "_messages.stored": ("Role",),
        "_messages.run_items": ("Discard", "Nested", "RunItem"),
        "_reading.decoder": ("Decoder", "normalize"),
        "_requests.inbound": ("from_request",),
        "_requests.outbound": ("to_request",),
        "_request": ("Request", "Translation"),
        "_streams.asynchronous": ("Stream", "stream"),
        "_streams.blocking": ("SyncStream", "stream_sync"),
        "_streams.broadcast": ("Broadcast", "Subscription", "frames"),
        "_streams.run": ("Run",),
        "_streams.serving": ("encode",),
        "_streams.tools": ("Tools",),
        "_writing.encoder": ("Encoder", "to_error", "to_response"),
        "_writing.fakes": ("fake_stream",),
    }
    _SUBMODULES = ("blocks", "otel", "transforms")

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _importlib.import_module(f"blockfold.{name}")
        for module, names in _MODULES.items():
            if name in names:
                return globals().setdefault(name, getattr(_importlib.import_module(f"blockfold.{module}"), name))
        raise AttributeError(f"module 'blockfold' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Accumulator",
    "BlockfoldError",
    "Broadcast",
    "Chunk",
    "Data",
    "Decoder",
    "DialectName",
    "Discard",
    "Encoder",
    "ErrorKind",
    "FinishReason",
    "IdleTimeoutError",
    "InvalidDataError",
    "LimitError",
    "MalformedStreamError",
    "Message",
    "Nested",
    "PartialJSON",
    "ProviderError",
    "Request",
    "Role",
    "Run",
    "RunItem",
    "ServerName",
    "Stream",
    "Subscription",
    "SyncStream",
    "TargetName",
    "Tools",
    "Translation",
    "TruncatedStreamError",
    "UnsupportedContentError",
    "blocks",
    "encode",
    "fake_stream",
    "frames",
    "from_request",
    "merge",
    "normalize",
    "otel",
    "stream",
    "stream_sync",
    "to_error",
    "to_request",
    "to_response",
    "transforms",
]
