"""The settings of a request to Anthropic's Messages API."""

import re
from functools import partial

from blockfold._contracts.settings import FLAG, TEXT, WHOLE, Field, Tool, ToolKind, checked, function_tool, options_of
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.anthropic import caching
from blockfold._dialects.anthropic import claude_settings as claude
from blockfold._dialects.openai.settings import user_location, with_extra_body
from blockfold._errors import InvalidDataError
from blockfold._json import get
from blockfold._json.exact_json import JSON

_FIELDS = {
    **{name: Field(name) for name in ("model", "stream", "max_tokens", "cache_control")},
    "top_k": Field("top_k", least=0),
    "temperature": Field("temperature", 0, 1),
    "top_p": Field("top_p", 0, 1),
    "stop": Field("stop_sequences"),
    "user": Field("metadata.user_id", most=256),
    "service_tier": Field("service_tier", words={"auto": "auto", "default": "standard_only"}),
}
_HISTORY_FIELDS = ("messages", "system")
_SDK_FIELDS = frozenset(
    {*_HISTORY_FIELDS, "model", "stream", "max_tokens", "stop_sequences", "metadata", "service_tier", "cache_control"}
    | {"tools", "tool_choice", "thinking", "output_config"}
)
_MODES = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}
# The versions that need no beta header.
_SERVER_TOOLS: dict[ToolKind, JSON] = {
    "web_search": {"type": "web_search_20250305", "name": "web_search"},
    "web_fetch": {"type": "web_fetch_20250910", "name": "web_fetch"},
    "code_execution": {"type": "code_execution_20250825", "name": "code_execution"},
    "tool_search": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
}


def _read_tool(definition: JSON) -> list[Tool] | None:
    spelled = checked(definition.get("type"), TEXT, "type")
    if "input_schema" in definition or spelled in (None, "custom"):
        return [function_tool(definition, "input_schema", "eager_input_streaming")]
    kind: ToolKind = next((kind for kind in _SERVER_TOOLS if spelled.startswith(kind)), "other")
    name = checked(definition.get("name"), TEXT, "name") or spelled
    return [Tool(kind, name, options=options_of(definition, "type", "name"))]


def _is_tool(definition: JSON) -> bool:
    return "input_schema" in definition or bool(re.search(r"_\d{8}$", str(definition.get("type"))))


def _read(fields: SettingsReader) -> None:
    fields.take_tools("tools")
    if spelled := fields.peek("tool_choice.type", TEXT):
        if spelled not in _MODES:
            raise InvalidDataError(f"'tool_choice.type' must be one of {', '.join(_MODES)}")
        names = [fields.peek("tool_choice.name", TEXT) or ""] if spelled == "tool" else []
        fields.choose(_MODES[spelled], names, "tool_choice.type", "tool_choice.name")
    if (is_serial := fields.peek("tool_choice.disable_parallel_tool_use", FLAG)) is not None:
        fields.set("parallel_tool_calls", not is_serial, "tool_choice.disable_parallel_tool_use")
    for path in ("output_config.format", "output_format"):
        if "schema" not in fields.settings and fields.peek(f"{path}.schema") is not None:
            fields.set("schema", fields.peek(f"{path}.schema"), f"{path}.type", f"{path}.schema")
            fields.settings["strict_schema"] = True
    _read_thinking(fields)


def _read_thinking(fields: SettingsReader) -> None:
    kind = fields.peek("thinking.type", TEXT)
    if kind == "disabled":
        fields.set("reasoning", False, "thinking.type")
        return
    if kind == "enabled":
        budget = fields.peek("thinking.budget_tokens", WHOLE)
        fields.set("reasoning", budget or True, "thinking.type", "thinking.budget_tokens")
    fields.take_effort("output_config.effort")
    if kind == "adaptive":
        fields.set("reasoning", fields.settings.get("reasoning", True), "thinking.type")
    if kind in ("enabled", "adaptive"):
        fields.set("show_reasoning", fields.peek("thinking.display", TEXT) != "omitted", "thinking.display")
    elif "reasoning" in fields.settings:
        fields.doubts.append("'output_config.effort' became the reasoning effort, although 'thinking' is not on.")


def _spell(
    out: SettingsWriter, strict: set[str], taken: set[str], can_search: bool, tool: Tool, options: JSON
) -> JSON | None:
    marker = get.non_empty({"cache_control": options.pop("cache_control", None)})
    if tool.is_clients:
        native = {"name": tool.name, **get.non_empty({"description": tool.description})}
        native["input_schema"] = claude.parameters(out, tool)
        if out.keeps_strict(tool, options, tool.name in strict):
            native["strict"] = True
        if can_search and options.pop("defer_loading", None):
            native["defer_loading"] = True
        return native | marker
    own = _SERVER_TOOLS.get(tool.kind)
    if own is None or own["name"] in taken or (tool.kind == "tool_search" and not can_search):
        return None
    taken.add(own["name"])
    if tool.kind != "web_search":
        return dict(own)
    key = "allowed_domains" if "allowed_domains" in options else "blocked_domains"  # It takes only one of them.
    return own | get.non_empty({key: options.pop(key, None)}) | user_location(options)


def _write(out: SettingsWriter) -> None:
    out.take("prompt_cache_key")  # `_finish` makes a cache marker of it.
    claude.drop_blank_stops(out)
    claude.narrow(out)
    spell = partial(_spell, out, claude.strict_tools(out), set(out.functions), out.can_search_tools)
    out.put("tools", out.spell_tools(spell))
    mode, allowed = out.choice()
    is_serial = bool(out.tools) and mode != "none" and out.take("parallel_tool_calls") is False
    if allowed:
        out.put("tool_choice.type", "tool")
        out.put("tool_choice.name", allowed[0])
    elif mode or is_serial:
        out.put("tool_choice.type", "any" if mode == "required" else mode or "auto")
    out.put("tool_choice.disable_parallel_tool_use", is_serial or None)
    if (schema := claude.answer_schema(out)) is not None:
        out.put("output_config.format.type", "json_schema")
        out.put("output_config.format.schema", schema)
    claude.write_thinking(out, "", "max_tokens", is_forced=mode == "required")


def _finish(body: JSON, out: SettingsWriter) -> JSON:
    if caching.needs_marker(body, out):
        body["cache_control"] = {"type": "ephemeral"}  # At the top it marks the end of the conversation.
    else:
        caching.warn_of_unused_key(out)
    return with_extra_body(body, out, _SDK_FIELDS)


SETTINGS = SettingsFormat(
    _FIELDS,
    _write,
    _read,
    _read_tool,
    _HISTORY_FIELDS,
    needs_answer_tool=claude.needs_answer_tool,
    finish=_finish,
    is_tool=_is_tool,
)
