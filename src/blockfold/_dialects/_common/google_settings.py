"""The settings that both of Google's formats spell alike."""

from blockfold._dialects._common.reasoning import Generation, as_effort
from blockfold._dialects._common.settings import Effort
from blockfold._dialects._common.settings_writer import SettingsWriter

NEWEST = Generation(efforts=("minimal", "low", "medium", "high"))
TOOL_NAMES = r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}"
TIERS = {"default": "standard", "flex": "flex", "priority": "priority"}


def thinking_level(out: SettingsWriter, reasoning: Effort | int) -> Effort:
    if reasoning is False:
        out.change("reasoning", "off", "minimal", "a model that takes a level cannot turn it off")
        return "minimal"
    return "high" if reasoning is True else as_effort(out, reasoning, NEWEST.efforts)  # That is its dynamic level.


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
