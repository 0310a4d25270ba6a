"""The settings that both of Google's formats spell alike."""

from blockfold._contracts.reasoning import NEWEST_GEMINI, Generation, as_effort, generation_of
from blockfold._contracts.settings import Effort
from blockfold._contracts.settings_writer import SettingsWriter

TOOL_NAMES = r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}"
TIERS = {"default": "standard", "flex": "flex", "priority": "priority"}


def generation(model: str) -> Generation:
    return generation_of(model, NEWEST_GEMINI)


def thinking_level(out: SettingsWriter, reasoning: Effort | int) -> Effort:
    levels = generation(out.model).efforts
    if reasoning is False:
        out.change("reasoning", "off", levels[0], "this model cannot turn it off")
        return levels[0]
    return "high" if reasoning is True else as_effort(out, reasoning, levels)  # That is its dynamic level.


def calling_mode(out: SettingsWriter) -> tuple[str | None, list[str]]:
    """Strictness belongs to the mode here, and only the strict modes take a list of allowed tools."""
    if not out.functions:
        return None, []
    mode, allowed = out.choice()
    if mode in (None, "auto") and (allowed or any(tool.strict for tool in out.tools)):
        return "validated", allowed
    if mode == "none":
        return mode, []
    return "any" if mode == "required" else mode, allowed
