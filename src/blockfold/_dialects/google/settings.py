"""The settings that both of Google's formats spell alike."""

from blockfold._contracts.reasoning import as_effort
from blockfold._contracts.settings import Effort
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.google.models import rules_for

TOOL_NAMES = r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}"
# "fast" is OpenAI's other word for "priority". Of two words for one tier, the later is read.
TIERS = {"default": "standard", "flex": "flex", "fast": "priority", "priority": "priority"}


def thinking_level(out: SettingsWriter, reasoning: Effort | int) -> Effort:
    levels = rules_for(out.model).levels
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
