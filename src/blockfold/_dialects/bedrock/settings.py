"""The settings of a request to Bedrock's Converse API."""

import re

from blockfold._contracts.schemas import as_parameters
from blockfold._contracts.settings import OBJECT, SAMPLING, Field, Tool, checked, function_tool
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.anthropic import caching
from blockfold._dialects.anthropic import claude_settings as claude
from blockfold._dialects.anthropic.models import is_claude
from blockfold._dialects.bedrock.models import rules_for
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

_TIERS = {"default": "default", "flex": "flex", "fast": "priority", "priority": "priority"}
_FIELDS = {
    "max_tokens": Field("inferenceConfig.maxTokens"),
    "temperature": Field("inferenceConfig.temperature", 0, 1),
    "top_p": Field("inferenceConfig.topP", 0, 1),
    "stop": Field("inferenceConfig.stopSequences"),
    "service_tier": Field("serviceTier.type", words=_TIERS),
}
_MODELS_OWN = "additionalModelRequestFields."
_SCHEMA = "outputConfig.textFormat.structure.jsonSchema"
# RequestMetadata, in botocore's model of bedrock-runtime.
_METADATA_TEXT = re.compile(r"[a-zA-Z0-9\s:_@$#=/+,.-]{0,256}", re.ASCII)
_MOST_METADATA = 16


def _read_tool(definition: JSON) -> list[Tool]:
    specification = checked(definition["toolSpec"], OBJECT, "toolSpec") or {}
    tool = function_tool(specification, "inputSchema")
    return [tool._replace(schema=checked((tool.schema or {}).get("json"), OBJECT, "json"))]


def _write(out: SettingsWriter) -> None:
    model = rules_for(out.model)
    if not model.takes_stop:
        out.drop("stop", "this model takes none on Bedrock")
    if not model.takes_sampling:
        out.drop_each(SAMPLING, "this model takes no sampling settings")
    if not model.takes_forced_tool:
        out.stop_forcing()
    _write_metadata(out)
    mode = _write_tools(out)
    if (schema := claude.answer_schema(out)) is not None:
        out.put("outputConfig.textFormat.type", "json_schema")
        out.put(f"{_SCHEMA}.schema", exact_json.dumps(schema))
        out.put(f"{_SCHEMA}.name", out.take("schema_name") or "answer")
        out.put(f"{_SCHEMA}.description", out.take("schema_description"))
    if is_claude(out.model):
        out.take("prompt_cache_key")  # `_finish` makes a cache point of it.
        claude.drop_blank_stops(out)
        claude.write_thinking(out, _MODELS_OWN, _FIELDS["max_tokens"].path, is_forced=mode == "required")
        out.put(f"{_MODELS_OWN}top_k", out.take("top_k"))
    else:
        out.drop("reasoning", "each model on Bedrock has its own field for it, and only Claude's is known")


def _write_metadata(out: SettingsWriter) -> None:
    kept: JSON = {}
    for key, value in (out.take("metadata") or {}).items():
        fits = key and isinstance(value, str) and _METADATA_TEXT.fullmatch(key) and _METADATA_TEXT.fullmatch(value)
        if fits and len(kept) < _MOST_METADATA:
            kept[key] = value
        else:
            out.warn(
                f"{key!r:.100} was dropped from {out.label('metadata')}: "
                f"Bedrock takes {_MOST_METADATA} short strings, with little punctuation."
            )
    out.put("requestMetadata", kept or None)


def _needs_answer_tool(out: SettingsWriter) -> bool:
    return not rules_for(out.model).enforces_schemas or claude.needs_answer_tool(out)


def _stand_ins(out: SettingsWriter) -> list[JSON]:
    """A tool for each that the history has calls of. Bedrock refuses such a history unless there are tools."""
    tools = [Tool("function", name, "No longer available. Do not call it.") for name in out.called_tools()]
    return list(map(_specification, tools))


def _write_tools(out: SettingsWriter) -> str | None:
    if out.settings.get("tool_choice") == "none" and out.tools:
        if out.called_tools():
            out.drop("tool_choice", "Bedrock has no choice of 'none', and a history with calls needs its tools")
        else:
            out.withhold_tools()
    claude.narrow(out)
    model = rules_for(out.model)
    strict = claude.strict_tools(out) if model.enforces_schemas else set()
    cache_points: dict[str, JSON] = {}

    def spell(tool: Tool, options: JSON) -> JSON | None:
        if not tool.is_clients:
            return None
        if model.caches_tools and isinstance(marker := options.pop("cache_control", None), dict):
            cache_points[tool.name] = {"cachePoint": {"type": "default", **get.only(marker, "ttl")}}
        is_strict = out.keeps_strict(tool, options, tool.name in strict)
        return _specification(tool._replace(schema=claude.parameters(out, tool)), is_strict)

    natives = out.spell_tools(spell)
    tools = [item for native in natives for item in (native, cache_points.get(native["toolSpec"]["name"])) if item]
    out.put("toolConfig.tools", tools or _stand_ins(out))
    mode, allowed = out.choice()
    if mode == "required":
        out.put("toolConfig.toolChoice", {"tool": {"name": allowed[0]}} if allowed else {"any": {}})
    return mode


def _specification(tool: Tool, is_strict: bool = False) -> JSON:
    named = get.non_empty({"name": tool.name, "description": tool.description, "strict": is_strict or None})
    return {"toolSpec": named | {"inputSchema": {"json": as_parameters(tool.schema)}}}


def _add_cache_point(body: JSON, out: SettingsWriter) -> None:
    if not body.get("messages") or not caching.needs_marker(body, out):
        caching.warn_of_unused_key(out)
        return
    *earlier, last = body["messages"]
    body["messages"] = [*earlier, last | {"content": [*last["content"], {"cachePoint": {"type": "default"}}]}]


def _finish(body: JSON, out: SettingsWriter) -> JSON:
    if is_claude(out.model):
        _add_cache_point(body, out)
    return {"modelId": out.model, **body} if out.target.sdk and out.model else body


SETTINGS = SettingsFormat(
    _FIELDS,
    _write,
    read_tool=_read_tool,
    needs_answer_tool=_needs_answer_tool,
    finish=_finish,
    is_tool=lambda definition: "toolSpec" in definition,
)
