"""How efforts and budgets map to each other, and which of the two a model takes."""

import re
from typing import NamedTuple

from blockfold._contracts.settings import EFFORTS, Effort
from blockfold._contracts.settings_writer import SettingsWriter

BUDGETS: dict[Effort, int] = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 28_000,
}
_USUAL_EFFORT: Effort = "medium"


class Generation(NamedTuple):
    """What the models of one age take."""

    takes_budget: bool = False
    takes_sampling: bool = True
    efforts: tuple[Effort, ...] = ("low", "medium", "high")
    always_thinks: bool = False
    takes_forced_tool: bool = True


_NEWEST_CLAUDE = Generation(takes_sampling=False, efforts=EFFORTS[1:])
NEWEST_GEMINI = Generation(always_thinks=True)

# The only list of models. The first pattern that is found in the name counts, so a new model gets the newest rules.
# The source is model_prices_and_context_window.json in LiteLLM.
_GENERATIONS = {
    r"claude-(3|[a-z]+-4([-.][015])?(?![-.]?\d(?!\d{7})))": Generation(takes_budget=True),
    r"claude-[a-z]+-4[-.]6": Generation(efforts=("low", "medium", "high", "max")),
    r"claude-((opus|sonnet)-5[-.]5|(fable|mythos)-5[-.]\d(?!\d))": _NEWEST_CLAUDE._replace(
        always_thinks=True, takes_forced_tool=False
    ),
    r"claude-(fable|mythos)": _NEWEST_CLAUDE._replace(always_thinks=True),
    r"claude": _NEWEST_CLAUDE,
    r"gemini-2\.5-pro": Generation(takes_budget=True, efforts=EFFORTS[:4], always_thinks=True),
    r"gemini-[12]\.": Generation(takes_budget=True, efforts=EFFORTS[:4]),
    r"gemini-3(\.[0-6])?-flash": NEWEST_GEMINI._replace(efforts=EFFORTS[:4]),
}


def generation_of(model: str, unknown: Generation) -> Generation:
    name = model.lower()
    return next((generation for pattern, generation in _GENERATIONS.items() if re.search(pattern, name)), unknown)


def as_budget(reasoning: Effort | int) -> int:
    if reasoning is True:
        return BUDGETS[_USUAL_EFFORT]
    return BUDGETS[reasoning] if isinstance(reasoning, str) else reasoning


def as_effort(out: SettingsWriter, reasoning: Effort | int, efforts: tuple[Effort, ...] = EFFORTS) -> Effort:
    """The nearest of the efforts that the target takes. Of two that are as near, it is the one listed first.

    A budget never becomes "minimal", which is next to none.
    """
    if reasoning is True:
        wanted = _USUAL_EFFORT
    elif isinstance(reasoning, str):
        wanted = reasoning
    else:
        wanted = next((effort for effort in EFFORTS[1:] if reasoning <= BUDGETS[effort]), EFFORTS[-1])
    effort = min(efforts, key=lambda offered: abs(EFFORTS.index(offered) - EFFORTS.index(wanted)))
    if reasoning is True:
        out.change("reasoning", "on", effort, "the target needs an effort")
    elif effort != wanted:
        out.change("reasoning", reasoning, effort, "that is the nearest effort that the target takes")
    return effort


def take_shown(out: SettingsWriter) -> Effort | int | None:
    """The reasoning, for a format that shows it without being asked."""
    reasoning: Effort | int | None = out.take("reasoning")
    if reasoning and out.settings.get("show_reasoning"):
        out.take("show_reasoning")
    return reasoning
