"""What a plain delta looks like in the chat API, for the short lane. Servers add copies and counters of their own."""

from functools import cache

from blockfold._data.exact_json import JSON
from blockfold._dialects._common.plain import Path, Plain

_CHOICE = ("choices", 0)
_DELTA = (*_CHOICE, "delta")
CONTENT: Path = (*_DELTA, "content")
REFUSAL: Path = (*_DELTA, "refusal")
ARGUMENTS: Path = (*_DELTA, "tool_calls", 0, "function", "arguments")


class Deltas:
    """The reader shows it each event, and the parts that read a delta ask it how that event was spelled."""

    __slots__ = ("choice", "has_own_id")

    def __init__(self) -> None:
        self.choice: JSON = {}
        self.has_own_id = False  # Groq's compound models give every event an id, of which only the first is read.

    def plain(self, piece: Path, *copies: Path) -> Plain:
        delta = self.choice.get("delta") or {}
        if piece is CONTENT and self.choice.get("text"):  # Together repeats the content there.
            copies += ((*_CHOICE, "text"),)
        return _plain(piece, copies, self.has_own_id, "token_id" in delta)

    def reasoning(self, field: str, mirrors: list[str]) -> Plain:
        return self.plain((*_DELTA, field), *((*_DELTA, name) for name in mirrors))

    def detail(self, key: str, mirrors: list[str]) -> Plain:
        """OpenRouter's one entry of `reasoning_details`, which plain fields repeat."""
        return self.plain((*_DELTA, "reasoning_details", 0, key), *((*_DELTA, name) for name in mirrors))


@cache
def _plain(piece: Path, copies: tuple[Path, ...], has_own_id: bool, has_token_id: bool) -> Plain:
    noise = ("obfuscation", "id") if has_own_id else ("obfuscation",)
    token_id = ((_DELTA, "token_id"),) if has_token_id else ()  # Together's and Hugging Face's.
    return Plain(piece, noise, token_id, copies)
