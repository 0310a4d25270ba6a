"""The settings of a request to Gemini's Interactions API."""

from blockfold._contracts.schemas import as_parameters
from blockfold._contracts.settings import Field, Tool, ToolKind, options_of
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.google import settings as google
from blockfold._json import get
from blockfold._json.exact_json import JSON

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
_SERVER_TOOLS: dict[ToolKind, str] = {
    "web_search": "google_search",
    "code_execution": "code_execution",
    "web_fetch": "url_context",
}


def _read_server_tool(definition: JSON) -> list[Tool]:
    """Its functions are spelled as those of Responses, which reads them."""
    kinds = (kind for kind, name in _SERVER_TOOLS.items() if name == definition.get("type"))
    return [Tool(kind, definition["type"], options=options_of(definition, "type")) for kind in kinds]


def _is_tool(definition: JSON) -> bool:
    return definition.get("type") in _SERVER_TOOLS.values()


def _spell(tool: Tool, options: JSON) -> JSON | None:
    if not tool.is_clients:
        return {"type": _SERVER_TOOLS[tool.kind]} if tool.kind in _SERVER_TOOLS else None
    named = get.non_empty({"name": tool.name, "description": tool.description})
    return {"type": "function", **named, "parameters": as_parameters(tool.schema)}


def _write(out: SettingsWriter) -> None:
    out.put("store", False)  # Each request holds the whole history.
    out.narrow_to_server_tools()
    out.put("tools", out.spell_tools(_spell))
    mode, allowed = google.calling_mode(out)
    out.put(f"{_CONFIG}.tool_choice", {"allowed_tools": {"mode": mode, "tools": allowed}} if allowed else mode)
    schema = out.take("schema")
    if out.take("json_mode") or schema is not None:
        out.put(
            "response_format", {"type": "text", "mime_type": "application/json", **get.non_empty({"schema": schema})}
        )
    if (reasoning := out.take("reasoning")) is not None:
        out.put(f"{_CONFIG}.thinking_level", google.thinking_level(out, reasoning))
    if (is_shown := out.take("show_reasoning")) is not None:
        out.put(f"{_CONFIG}.thinking_summaries", "auto" if is_shown else "none")


SETTINGS = SettingsFormat(_FIELDS, _write, read_tool=_read_server_tool, tool_names=google.TOOL_NAMES, is_tool=_is_tool)
