"""What the models of the other vendors that speak Chat Completions take."""

from typing import NamedTuple

from blockfold._contracts.models import row_for
from blockfold._contracts.settings import Effort


class ChatModel(NamedTuple):
    """One row of the tables below."""

    efforts: tuple[Effort, ...] = ()  # Empty for a model whose reasoning is only on or off.
    always_thinks: bool = False
    takes_sampling: bool = True
    takes_required: bool = True  # The choice of tools that forces any one of them.


_THREE_EFFORTS = ChatModel(("low", "medium", "high"))
_ALWAYS_THREE_EFFORTS = _THREE_EFFORTS._replace(always_thinks=True)
_UP_TO_MAX = ChatModel(("high", "low", "max"), always_thinks=True)  # As the first, "high" stands in for "medium".

# pydantic_ai/providers/moonshotai.py, and litellm/llms/moonshot/chat/transformation.py.
_KIMI = {
    r"kimi-(k2\.7|k2-thinking|thinking)": ChatModel(always_thinks=True, takes_sampling=False, takes_required=False),
    r"kimi-k2\.[56]": ChatModel(takes_sampling=False, takes_required=False),
    r"kimi-(k2|latest)|moonshot-v1": ChatModel(takes_required=False),
    r"kimi": _UP_TO_MAX._replace(takes_sampling=False),
}
# pydantic_ai/profiles/groq.py.
_GROQ = {r"qwen3": ChatModel(), r"gpt-oss": _ALWAYS_THREE_EFFORTS}
# pydantic_ai/providers/cerebras.py.
_CEREBRAS = {r"gpt-oss": _ALWAYS_THREE_EFFORTS, r"glm-4|kimi-k2": _THREE_EFFORTS, r"glm|kimi": _UP_TO_MAX}


def rules_for(server: str | None, model: str) -> ChatModel:
    if server == "kimi":
        return row_for(model, _KIMI, ChatModel())
    return row_for(model, {"groq": _GROQ, "cerebras": _CEREBRAS}.get(server or "", {}), _THREE_EFFORTS)
