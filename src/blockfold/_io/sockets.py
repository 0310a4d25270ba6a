"""Finds the frames in what a user passes to `Session`, by its shape, so that no WebSocket library is imported."""

from collections.abc import AsyncGenerator, AsyncIterator
from traceback import walk_tb
from typing import Any

from blockfold._errors import BlockfoldError
from blockfold._json import exact_json

_CLEAN_CLOSES = (1000, 1001, 1005, 0)  # A close frame with no code is 1005, and to aiohttp 0.
_UNKNOWN_FRAME = b"?"  # It stands for a frame that an SDK could not parse, and has not kept.


def frames_of(source: Any) -> AsyncIterator[Any]:
    """The connection's frames, each in any form that `as_bytes` takes."""
    if hasattr(source, "send_realtime_input"):
        return _of_genai(source)
    if not hasattr(source, "__aiter__"):
        advice = "enter it with `async with` first" if hasattr(source, "__aenter__") else "pass an async connection"
        raise TypeError(f"cannot read frames from a {type(source).__name__}: {advice}")
    if hasattr(source, "receive_str") and hasattr(source, "close_code"):
        return _of_aiohttp(source)
    return _of_openai(source) if hasattr(source, "parse_event") else aiter(source)


async def _of_openai(connection: Any) -> AsyncGenerator[Any, None]:
    """The SDK's iterator, which may reconnect, ends at a frame that it cannot parse. Another goes on from there."""
    while True:
        events = aiter(connection)
        try:
            async for event in events:
                yield event if isinstance(event, dict) or hasattr(event, "model_dump") else _UNKNOWN_FRAME
            return
        except ValueError as failure:
            if not hasattr(failure, "doc") and not isinstance(failure, UnicodeDecodeError):
                raise
            yield getattr(failure, "doc", _UNKNOWN_FRAME)
        finally:
            await events.aclose()


async def _of_genai(session: Any) -> AsyncGenerator[Any, None]:
    """google-genai's `receive()` ends with each turn, and raises at any close."""
    while True:
        messages = session.receive()
        try:
            async for message in messages:
                yield message
        except Exception as failure:
            if getattr(failure, "code", None) in _CLEAN_CLOSES:
                return
            # The SDK makes an APIError of any close, even of a lost network. The close of `websockets` is behind it.
            if (close := failure.__context__) and hasattr(close, "rcvd"):
                raise close from None
            if (frame := _frame_refused_by_genai(failure)) is None:
                raise
            yield frame
        finally:
            await messages.aclose()


def _frame_refused_by_genai(failure: Exception) -> Any:
    """The frame at which google-genai has raised, or None if the failure is not about a frame.

    For the server's error frame the SDK raises a bare `TypeError`, so the server's words are only in the traceback.
    """
    for call, _ in walk_tb(failure.__traceback__):
        if call.f_globals.get("__name__") == "google.genai.live" and "raw_response" in call.f_locals:
            return call.f_locals["raw_response"]
    return _UNKNOWN_FRAME if isinstance(failure, ValueError) else None


async def _of_aiohttp(socket: Any) -> AsyncGenerator[Any, None]:
    """aiohttp's own iterator ends at an abnormal close as quietly as at a clean one."""
    while (message := await socket.receive()).type.name not in ("CLOSE", "CLOSING", "CLOSED"):
        yield message
    if message.type.name == "CLOSING":  # The application is closing it.
        return
    code = socket.close_code if message.data is None else message.data
    if code not in _CLEAN_CLOSES:
        raise ConnectionError(f"closed with code {code} {message.extra or ''}".rstrip())


def as_bytes(frame: Any) -> bytes:
    """A frame's JSON text. It may be text, bytes, a dict, an SDK's event or one of aiohttp's messages."""
    if isinstance(frame, str):
        return frame.encode("utf-8", "surrogatepass")
    if isinstance(frame, (bytes, bytearray, memoryview)):
        return bytes(frame)
    if isinstance(frame, dict) or hasattr(frame, "model_dump"):
        try:
            return exact_json.encode(frame)
        except BlockfoldError:  # It is too deep, or holds a cycle.
            return _UNKNOWN_FRAME
    if hasattr(frame, "data") and hasattr(frame, "extra"):
        return _data_of_aiohttp(frame)
    raise TypeError(f"a frame is text, bytes, a dict or an SDK's event, not {type(frame).__name__}")


def _data_of_aiohttp(message: Any) -> bytes:
    if isinstance(message.data, Exception):
        raise ConnectionError(str(message.data)) from message.data
    return as_bytes(message.data) if message.type.name in ("TEXT", "BINARY") else b""
