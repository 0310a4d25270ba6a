"""What each of Google's models takes."""

from typing import NamedTuple

from blockfold._contracts.models import row_for
from blockfold._contracts.settings import EFFORTS, Effort


class Gemini(NamedTuple):
    """One row of the table below."""

    levels: tuple[Effort, ...] = ("low", "medium", "high")  # The lowest comes first.
    budgets: range | None = None  # For the models that take a budget in the place of a level.
    always_thinks: bool = True
    mixes_tools: bool = True  # It takes functions beside a server's tools, or beside the answer's schema.


_FROM_MINIMAL = EFFORTS[:4]
_WITH_BUDGET = Gemini(_FROM_MINIMAL, range(1, 24_577), always_thinks=False, mixes_tools=False)

# The sources are pydantic_ai/profiles/google.py and pydantic_ai/models/google.py.
_MODELS = {
    r"gemini-2\.5-pro": _WITH_BUDGET._replace(budgets=range(128, 32_769), always_thinks=True),
    r"gemini-2\.5-flash-lite": _WITH_BUDGET._replace(budgets=range(512, 24_577)),
    # Google serves this name with a later model, which refuses a budget of 0.
    r"gemini-2\.5-flash$": _WITH_BUDGET._replace(budgets=range(128, 24_577), always_thinks=True),
    r"gemini-[12]\.": _WITH_BUDGET,
    r"gemma|gemini-3\.1-flash(-lite)?-image": Gemini(("minimal", "high")),
    r"gemini-nano-banana": Gemini(("minimal", "medium", "high")),
    r"gemini-3-pro": Gemini(("low", "high")),
    r"gemini-3(\.[0-6])?-flash": Gemini(_FROM_MINIMAL),
    r"gemini-(3(\.[0-8])?-|4-argon|4-carbon|.*latest)": Gemini(),
    r"gemini-helium": Gemini(EFFORTS[:5]),
    r"gemini": Gemini(EFFORTS[1:5]),
}


def rules_for(model: str) -> Gemini:
    return row_for(model, _MODELS, Gemini())
