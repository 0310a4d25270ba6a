"""Turn any model provider's stream into standard content blocks that add up to the non-streamed message."""

import importlib as _importlib
import typing as _typing

from blockfold import _old_pickles

_old_pickles.register()

if _typing.TYPE_CHECKING:
    from blockfold import blocks, otel, transforms
    from blockfold._chunks.chunk import Chunk
    from blockfold._chunks.fragment_types import FinishReason
    from blockfold._chunks.stored import Role
    from blockfold._contracts.servers import ServerName
    from blockfold._decode.decoder import Decoder, normalize
    from blockfold._dialects import DialectName, TargetName
    from blockfold._errors import (
        BlockfoldError,
        IdleTimeoutError,
        InvalidDataError,
        LimitError,
        MalformedStreamError,
        ProviderError,
        TruncatedStreamError,
        UnsupportedContentError,
    )
    from blockfold._errors.kinds import ErrorKind
    from blockfold._gateway.encode import encode
    from blockfold._gateway.encoder import Encoder, to_error, to_response
    from blockfold._gateway.fakes import fake_stream
    from blockfold._io.asynchronous import Stream, stream
    from blockfold._io.blocking import SyncStream, stream_sync
    from blockfold._io.session import Session
    from blockfold._json.partial_json import PartialJSON
    from blockfold._messages.accumulator import Accumulator, merge
    from blockfold._messages.message import Message
    from blockfold._requests.inbound import from_request
    from blockfold._requests.outbound import to_request
    from blockfold._requests.request import Request, Translation
    from blockfold._runs.broadcast import Broadcast, Subscription, frames
    from blockfold._runs.data import Data
    from blockfold._runs.items import Discard, Nested, RunItem
    from blockfold._runs.run import Run
    from blockfold._runs.tools import Tools
else:
    # Each name loads on first use, so that a program pays only for the parts that it needs.
    _MODULES = {
        "_chunks.fragment_types": ("FinishReason",),
        "_errors.kinds": ("ErrorKind",),
        "_dialects": ("DialectName", "TargetName"),
        "_contracts.servers": ("ServerName",),
        "_messages.accumulator": ("Accumulator", "merge"),
        "_chunks.chunk": ("Chunk",),
        "_runs.data": ("Data",),
        "_errors": (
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
        "_json.partial_json": ("PartialJSON",),
        "_chunks.stored": ("Role",),
        "_runs.items": ("Discard", "Nested", "RunItem"),
        "_decode.decoder": ("Decoder", "normalize"),
        "_requests.inbound": ("from_request",),
        "_requests.outbound": ("to_request",),
        "_requests.request": ("Request", "Translation"),
        "_io.asynchronous": ("Stream", "stream"),
        "_io.blocking": ("SyncStream", "stream_sync"),
        "_io.session": ("Session",),
        "_runs.broadcast": ("Broadcast", "Subscription", "frames"),
        "_runs.run": ("Run",),
        "_gateway.encode": ("encode",),
        "_runs.tools": ("Tools",),
        "_gateway.encoder": ("Encoder", "to_error", "to_response"),
        "_gateway.fakes": ("fake_stream",),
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
    "Session",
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
