"""What each of OpenAI's models takes."""

from typing import NamedTuple

from blockfold._contracts.models import row_for
from blockfold._contracts.settings import EFFORTS, Effort


class GPT(NamedTuple):
    """One row of the table below."""

    efforts: tuple[Effort, ...]  # Empty for a model that does not reason.
    always_thinks: bool = False
    thinks_unasked: bool = True
    samples_while_thinking: bool = False
    calls_while_thinking_in_chat: bool = True  # The newer ones do that only in the Responses API.


_UP_TO_HIGH, _UP_TO_XHIGH, _UP_TO_MAX = EFFORTS[1:4], EFFORTS[1:5], EFFORTS[1:]
_START = r"(?:^|[/:]|openai\.)"  # A gateway, a cloud or a fine-tune puts its own words first.
ANOTHER_VENDORS = GPT(EFFORTS, thinks_unasked=False, samples_while_thinking=True)

# The source is pydantic_ai/profiles/openai.py.
_MODELS = {
    r"gpt-oss": ANOTHER_VENDORS._replace(efforts=_UP_TO_HIGH, always_thinks=True),
    rf"{_START}(chatgpt-4|gpt-([34]|5-chat|5-search|audio))": GPT((), thinks_unasked=False),
    rf"{_START}(o[134]\b|gpt-5(\.1)?-codex(?!-max))": GPT(_UP_TO_HIGH, always_thinks=True),
    rf"{_START}gpt-5-pro": GPT(("high",), always_thinks=True),
    rf"{_START}gpt-5(?![.\d])": GPT(EFFORTS[:4], always_thinks=True),
    rf"{_START}gpt-5\.[1-3]-chat": GPT(("medium",), always_thinks=True),
    rf"{_START}gpt-5\.[2-5]-pro": GPT(("medium", "high", "xhigh"), always_thinks=True),
    rf"{_START}gpt-5\.1-codex-max": GPT(_UP_TO_XHIGH, always_thinks=True),
    rf"{_START}gpt-5\.1\b": GPT(_UP_TO_HIGH, thinks_unasked=False),
    rf"{_START}gpt-5\.[23]\b": GPT(_UP_TO_XHIGH, thinks_unasked=False),
    rf"{_START}gpt-5\.4\b": GPT(_UP_TO_XHIGH, thinks_unasked=False, calls_while_thinking_in_chat=False),
    rf"{_START}gpt-5\.5\b": GPT(_UP_TO_XHIGH),
    rf"{_START}gpt-(5\.6\b|6-sol|6-luna|6\.1-terra)": GPT(_UP_TO_MAX, calls_while_thinking_in_chat=False),
    rf"{_START}gpt-\d": GPT(_UP_TO_MAX, always_thinks=True, calls_while_thinking_in_chat=False),
}


def rules_for(model: str) -> GPT:
    return row_for(model, _MODELS, ANOTHER_VENDORS)
