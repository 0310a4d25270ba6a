"""The settings of a request to Gemini's Interactions API."""

from blockfold._data import get
from blockfold._data.exact_json import JSON
from blockfold._dialects._common import google_settings as google
from blockfold._dialects._common.schemas import as_parameters
from blockfold._dialects._common.settings import Field, SettingsFormat, Tool
from blockfold._dialects._common.settings_writer import SettingsWriter

_CONFIG = "generation_config"
_FIELDS = {
    "model": Field("model"),
    "stream": Field("stream"),
    "max_tokens": Field(f"{_CONFIG}.max_output_tokens"),
    "temperature": Field(f"{_CONFIG}.temperature", 0, 2),
    "top_p": Field(f"{_CONFIG}.top_p", 0, 1),
    "stop": Field(f"{_CONFIG}.stop_sequences", most=5),
    "seed": Field(f"{_CONFIG}.seed", -(2**31), 2**31 - 1),
    "service_tier": Field("service_tier", words=google.TIERS),
}
_SERVER_TOOLS = {"web_search": "google_search", "code_execution": "code_execution", "web_fetch": "url_context"}


def _spell(tool: Tool, options: JSON) -> JSON | None:
    if not tool.is_clients:
        return {"type": _SERVER_TOOLS[tool.kind]} if tool.kind in _SERVER_TOOLS else None
    named = get.rest({"name": tool.name, "description": tool.description})
    return {"type": "function", **named, "parameters": as_parameters(tool.schema)}


def _write(out: SettingsWriter) -> None:
    out.put("store", False)  # Each request holds the whole history.
    if not {tool.name for tool in out.tools if tool.is_clients}.issuperset(out.settings.get("allowed_tools", ())):
        out.narrow(takes_one=False)
    out.put("tools", out.spell_tools(_spell))
    mode, allowed = google.calling_mode(out)
    out.put(f"{_CONFIG}.tool_choice", {"allowed_tools": {"mode": mode, "tools": allowed}} if allowed else mode)
    schema = out.take("schema")
    if out.take("json_mode") or schema is not None:
        out.put("response_format", {"type": "text", "mime_type": "application/json", **get.rest({"schema": schema})})
    if (reasoning := out.take("reasoning")) is not None:
        out.put(f"{_CONFIG}.thinking_level", google.thinking_level(out, reasoning))
    if (is_shown := out.take("show_reasoning")) is not None:
        out.put(f"{_CONFIG}.thinking_summaries", "auto" if is_shown else "none")


SETTINGS = SettingsFormat(_FIELDS, _write, tool_names=google.TOOL_NAMES)
