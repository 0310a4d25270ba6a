"""How efforts and budgets map to each other."""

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


def as_effort_or_none(
    out: SettingsWriter, reasoning: Effort | int, efforts: tuple[Effort, ...], always_thinks: bool = False
) -> str:
    """The nearest effort, or "none" for off. A model that always thinks gets its lowest effort for off."""
    if reasoning:
        return as_effort(out, reasoning, efforts)
    if not always_thinks:
        return "none"
    lowest = min(efforts, key=EFFORTS.index)
    out.change("reasoning", "off", lowest, "this model cannot turn it off")
    return lowest


def take_shown(out: SettingsWriter) -> Effort | int | None:
    """The reasoning, for a format that shows it without being asked."""
    reasoning: Effort | int | None = out.take("reasoning")
    if reasoning and out.settings.get("show_reasoning"):
        out.take("show_reasoning")
    return reasoning
