"""What each Claude model takes, on Anthropic's API and on Bedrock alike."""

from typing import NamedTuple

from blockfold._contracts.models import row_for
from blockfold._contracts.settings import EFFORTS, Effort


class Claude(NamedTuple):
    """One row of the table below."""

    takes_budget: bool = False  # The others think adaptively, at an effort.
    efforts: tuple[Effort, ...] = EFFORTS[1:]
    thinking_off: str | None = "disabled"  # The `thinking.type` for that, or None if the model always thinks.
    takes_sampling: bool = False
    takes_forced_tool: bool = True
    enforces_schemas: bool = True  # Both the answer's and those of strict tools.
    has_raised_schema_limits: bool = False
    most_tokens: int | None = None


_WITH_BUDGET = Claude(takes_budget=True, takes_sampling=True, most_tokens=64_000)
_NEVER_FORCED = Claude(thinking_off=None, takes_forced_tool=False)
_END = r"(?![-.]?\d(?!\d{7}))"  # The version ends here. Only a date may follow it.

# The sources are pydantic_ai/profiles/anthropic.py, and model_prices_and_context_window.json in LiteLLM.
_MODELS = {
    rf"claude-(3|4-|[a-z]+-4([-.]0)?{_END})": _WITH_BUDGET._replace(enforces_schemas=False),
    rf"claude-[a-z]+-4[-.][15]{_END}": _WITH_BUDGET,
    rf"claude-[a-z]+-4[-.]6{_END}": Claude(efforts=("low", "medium", "high", "max"), takes_sampling=True),
    rf"claude-((opus|sonnet)-(4[-.][78]|5([-.]0)?)|haiku-5[-.]5){_END}": Claude(),
    rf"claude-(fable|mythos)-(5([-.]0)?{_END}|preview)": Claude(thinking_off=None),
    rf"claude-sonnet-5[-.]5{_END}": _NEVER_FORCED._replace(thinking_off="between_tools"),
    rf"claude-(opus-5[-.]5|(fable|mythos)-5[-.][12]){_END}": _NEVER_FORCED,
    "claude": _NEVER_FORCED._replace(has_raised_schema_limits=True),
}
_ANOTHER_VENDORS = Claude(takes_sampling=True)


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def rules_for(model: str) -> Claude:
    return row_for(model, _MODELS, _ANOTHER_VENDORS)
