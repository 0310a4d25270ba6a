"""The names of the dialects. `_dialects/__init__.py` says which folder each has."""

from typing import Literal, get_args

DialectName = Literal[
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "gemini-interactions",
    "bedrock-converse",
    "ollama",
    "cohere",
]
TargetName = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]  # Those that a gateway can serve.
NAMES: tuple[str, ...] = get_args(DialectName)

# Dialects that are spoken only over WebSocket. They are read, and no request is written in them.
LiveDialectName = Literal["openai-realtime", "gemini-live"]
SessionDialectName = Literal["openai-responses"] | LiveDialectName
READ_NAMES: tuple[str, ...] = (*NAMES, *get_args(LiveDialectName))
SESSION_NAMES = ("openai-responses", *get_args(LiveDialectName))
