"""What a plain delta looks like in the chat API, for the fast path. Servers add copies and counters of their own."""

from functools import cache

from blockfold._accumulate.delta_shape import DeltaShape, Path, labels
from blockfold._json.exact_json import JSON

_CHOICE = ("choices", 0)
_DELTA = (*_CHOICE, "delta")
CONTENT: Path = (*_DELTA, "content")
TEXT_PART: Path = (*CONTENT, 0, "text")
THINKING_PART: Path = (*CONTENT, 0, "thinking", 0, "text")  # Mistral's.
REFUSAL: Path = (*_DELTA, "refusal")
ARGUMENTS: Path = (*_DELTA, "tool_calls", 0, "function", "arguments")
_LABELS = labels("id object model index role type name format citations search_results")
# OpenAI and Mistral pad their events, Together and Hugging Face number each token, and Perplexity repeats the
# message so far, which counts only if no delta had content.
_NOISE: tuple[Path, ...] = (("obfuscation",), ("p",), (*_DELTA, "token_id"), (*_CHOICE, "message"))


class Deltas:
    """The reader shows it each event, and the parts that read a delta ask it for that event's shape."""

    __slots__ = ("choice", "has_own_id")

    def __init__(self) -> None:
        self.choice: JSON = {}
        self.has_own_id = False  # Groq's compound models give every event an id, of which only the first is read.

    def shape(self, piece: Path, *copies: Path) -> DeltaShape:
        if piece is CONTENT and self.choice.get("text"):  # Together repeats the content there.
            copies += ((*_CHOICE, "text"),)
        return _shape(piece, copies, self.has_own_id)

    def reasoning(self, path: Path, mirrors: list[str]) -> DeltaShape:
        """`path` leads from the delta to the reasoning, and the fields named in `mirrors` repeat it."""
        return self.shape((*_DELTA, *path), *[(*_DELTA, name) for name in mirrors])


@cache
def _shape(piece: Path, copies: tuple[Path, ...], has_own_id: bool) -> DeltaShape:
    return DeltaShape(piece, _LABELS, (*_NOISE, ("id",)) if has_own_id else _NOISE, copies)
