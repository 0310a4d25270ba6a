"""The settings of a request to Gemini's `generateContent`."""

from blockfold._contracts.paths import key_in
from blockfold._contracts.reasoning import as_budget
from blockfold._contracts.settings import (
    LIST,
    OBJECT,
    TEXT,
    TEXTS,
    WHOLE,
    Effort,
    Field,
    Tool,
    ToolKind,
    checked,
    function_tool,
    options_of,
)
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.google import settings as google
from blockfold._dialects.google.gemini.inbound import HISTORY_FIELDS
from blockfold._dialects.google.gemini.schema import in_either_spelling, json_schema
from blockfold._dialects.google.models import rules_for
from blockfold._errors import InvalidDataError
from blockfold._json import get, untrusted
from blockfold._json.exact_json import JSON

_CONFIG, _CALLING = "generationConfig", "toolConfig.functionCallingConfig"
_THINKING = f"{_CONFIG}.thinkingConfig"
_FIELDS = {
    "max_tokens": Field(f"{_CONFIG}.maxOutputTokens"),
    "temperature": Field(f"{_CONFIG}.temperature", 0, 2),
    "top_p": Field(f"{_CONFIG}.topP", 0, 1),
    "top_k": Field(f"{_CONFIG}.topK", least=0),
    "stop": Field(f"{_CONFIG}.stopSequences", most=5),
    "seed": Field(f"{_CONFIG}.seed", -(2**31), 2**31 - 1),
    "frequency_penalty": Field(f"{_CONFIG}.frequencyPenalty", -2, 2),
    "presence_penalty": Field(f"{_CONFIG}.presencePenalty", -2, 2),
    "logprobs": Field(f"{_CONFIG}.responseLogprobs"),
    "top_logprobs": Field(f"{_CONFIG}.logprobs", 0, 20),
    "show_reasoning": Field(f"{_THINKING}.includeThoughts"),
    "service_tier": Field("serviceTier", words=google.TIERS),
}
_SERVER_TOOLS: dict[ToolKind, str] = {
    "web_search": "googleSearch",
    "code_execution": "codeExecution",
    "web_fetch": "urlContext",
}
_MODES = {"auto": "auto", "validated": "auto", "mode_unspecified": "auto", "any": "required", "none": "none"}
_DYNAMIC = -1  # The budget that the model chooses itself.
_NO_KINDS_OF_TOOL = frozenset(
    {"name", "type", "description", "parameters", "function", "custom", "toolSpec", "cachePoint"}
)


def _is_tool(definition: JSON) -> bool:
    """It is an object of tools by kind, with no name or type."""
    return bool(definition) and _NO_KINDS_OF_TOOL.isdisjoint(definition)


def _read_tool(definition: JSON) -> list[Tool]:
    functions = key_in(definition, "functionDeclarations")
    kinds = {key_in(definition, key): kind for kind, key in _SERVER_TOOLS.items()}
    declarations = checked(definition.get(functions), LIST, functions) or []
    with untrusted.each_within(declarations, functions) as listed:
        tools = [_read_function(declaration) for _, declaration in listed]
    for key, config in definition.items():
        if key != functions and config is not None:
            options = options_of(checked(config, OBJECT, key)) if key in kinds else {}
            tools.append(Tool(kinds.get(key, "other"), key, options=options))
    return tools


def _read_function(declaration: JSON) -> Tool:
    if declaration.get(key := key_in(declaration, "parametersJsonSchema")) is not None:
        tool = function_tool(declaration, key)
        schema = in_either_spelling(tool.schema)
    else:
        tool = function_tool(declaration, "parameters")
        schema = json_schema(tool.schema)
    return tool if schema is tool.schema else tool._replace(schema=schema)


def _read_bare_function(definition: JSON) -> Tool | None:
    has_own_schema = get.optional_obj(definition, "parameters").get("type") == "OBJECT"
    return _read_function(definition) if has_own_schema else None


def _read(fields: SettingsReader) -> None:
    fields.take("model", "model")
    fields.pass_over_default(f"{_CONFIG}.candidateCount", WHOLE, 1)
    fields.pass_over_default(f"{_CONFIG}.responseModalities", TEXTS, ["TEXT"])
    if isinstance(fields.peek("tools"), dict):  # The API takes one object where a list is due.
        fields.add_tools([fields.peek("tools")], "tools")
        fields.sources["tools"] = ["tools"]
        fields.pass_over("tools")
    else:
        fields.take_tools("tools")
    _read_choice(fields)
    _read_answer_format(fields)
    fields.take_effort(f"{_THINKING}.thinkingLevel")
    if "reasoning" not in fields.settings and (budget := fields.peek(f"{_THINKING}.thinkingBudget", WHOLE)) is not None:
        fields.set("reasoning", budget if budget > 0 else budget < 0, f"{_THINKING}.thinkingBudget")


def _read_choice(fields: SettingsReader) -> None:
    mode = (fields.peek(f"{_CALLING}.mode", TEXT) or "auto").lower()
    if mode not in _MODES:
        raise InvalidDataError(f"'{_CALLING}.mode' must be one of AUTO, ANY, NONE and VALIDATED")
    names = fields.peek(f"{_CALLING}.allowedFunctionNames", TEXTS) or []
    if fields.tools and not any(tool.is_clients for tool in fields.tools) and mode != "auto":
        return  # It is about functions alone.
    fields.choose(
        None if mode == "auto" else _MODES[mode], names, f"{_CALLING}.mode", f"{_CALLING}.allowedFunctionNames"
    )
    if mode == "validated":
        fields.tools = [tool._replace(strict=tool.is_clients) for tool in fields.tools]


def _read_answer_format(fields: SettingsReader) -> None:
    path = f"{_CONFIG}.responseJsonSchema"
    fields.set("schema", in_either_spelling(fields.peek(path)), path)
    if "schema" not in fields.settings:
        fields.set("schema", json_schema(fields.peek(f"{_CONFIG}.responseSchema")), f"{_CONFIG}.responseSchema")
    path = f"{_CONFIG}.responseMimeType"
    fields.pass_over_default(path, TEXT, "text/plain")
    if fields.peek(path, TEXT) == "application/json":
        name = "schema" if "schema" in fields.settings else "json_mode"
        fields.set(name, fields.settings.get(name, True), path)


def _needs_answer_tool(out: SettingsWriter) -> bool:
    return bool(out.functions) and not rules_for(out.model).mixes_tools


def _write(out: SettingsWriter) -> None:
    out.drop_each(("frequency_penalty", "presence_penalty"), "the Gemini API refuses it on every model")
    _write_tools(out)
    schema = out.take("schema")
    if out.take("json_mode") or schema is not None:
        out.put(f"{_CONFIG}.responseMimeType", "application/json")
        out.put(f"{_CONFIG}.responseJsonSchema", schema)
    if (reasoning := out.take("reasoning")) is None:
        return
    if budgets := rules_for(out.model).budgets:
        out.put(f"{_THINKING}.thinkingBudget", _budget(out, reasoning, budgets))
    else:
        out.put(f"{_THINKING}.thinkingLevel", google.thinking_level(out, reasoning).upper())


def _budget(out: SettingsWriter, reasoning: Effort | int, budgets: range) -> int:
    if reasoning is True:
        return _DYNAMIC
    if reasoning is False:
        if not rules_for(out.model).always_thinks:
            return 0
        out.change("reasoning", "off", budgets[0], "this model cannot turn it off")
        return budgets[0]
    wanted = as_budget(reasoning)
    budget = min(max(wanted, budgets[0]), budgets[-1])
    if budget != wanted:
        out.change("reasoning", wanted, budget, "that is the nearest budget that this model takes")
    return budget


def _write_tools(out: SettingsWriter) -> None:
    out.narrow_to_server_tools()
    has_functions = bool(out.functions)
    takes_server_tools = not has_functions or rules_for(out.model).mixes_tools
    group: JSON = {"functionDeclarations": []}

    def spell(tool: Tool, options: JSON) -> JSON | None:
        if not tool.is_clients:
            return {_SERVER_TOOLS[tool.kind]: {}} if tool.kind in _SERVER_TOOLS and takes_server_tools else None
        declared = {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema}
        group["functionDeclarations"].append(get.non_empty(declared))
        return group

    out.put("tools", out.spell_tools(spell))
    mode, allowed = google.calling_mode(out)
    out.put(f"{_CALLING}.mode", mode and mode.upper())
    out.put(f"{_CALLING}.allowedFunctionNames", allowed)
    if has_functions and not all(tool.is_clients for tool in out.tools):  # The two kinds go together only with this.
        out.put("toolConfig.includeServerSideToolInvocations", True)


def _finish(body: JSON, out: SettingsWriter) -> JSON:
    """google-genai takes the model as an argument, and all the settings side by side in `config`."""
    body.pop("model", None)
    generation = get.optional_obj(body, key_in(body, _CONFIG))
    if (generation.get(count := key_in(generation, "candidateCount")) or 1) > 1:
        del generation[count]
        out.warn_of_choices(count)
    if not out.target.sdk:
        return body
    arguments = {"model": out.model, "contents": body.pop("contents")}
    config = body.pop("config", {}) | (body.pop(key_in(body, _CONFIG), None) or {}) | body
    return get.non_empty(arguments | {"config": config})


SETTINGS = SettingsFormat(
    _FIELDS,
    _write,
    _read,
    _read_tool,
    HISTORY_FIELDS,
    google.TOOL_NAMES,
    _needs_answer_tool,
    finish=_finish,
    is_tool=_is_tool,
    read_bare_function=_read_bare_function,
    has_snake_case=True,
)
