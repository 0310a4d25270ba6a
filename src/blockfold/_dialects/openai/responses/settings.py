"""The settings of a request to the Responses API."""

from functools import partial

from blockfold._contracts.settings import (
    FLAG,
    LIST,
    OBJECT,
    TEXT,
    TEXTS,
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
from blockfold._dialects.openai import settings as shared
from blockfold._dialects.openai.models import rules_for
from blockfold._errors import InvalidDataError
from blockfold._json import get, untrusted
from blockfold._json.exact_json import JSON

_FIELDS = shared.FIELDS | {
    "max_tokens": Field("max_output_tokens", least=16),
    "metadata": Field("metadata", most=16),
    "service_tier": Field("service_tier", words=shared.TIERS | {"ultrafast": "ultrafast"}),
    "verbosity": shared.verbosity("text.verbosity"),
}
_HISTORY_FIELDS = ("input", "instructions")
_SDK_FIELDS = frozenset(
    {*_HISTORY_FIELDS, "tools", "tool_choice", "parallel_tool_calls", "reasoning", "store", "include"}
    | {field.path.partition(".")[0] for field in _FIELDS.values()}
)
_SERVER_TOOLS: dict[str, ToolKind] = {
    "web_search": "web_search",
    "code_interpreter": "code_execution",
    "tool_search": "tool_search",
}
_LONGEST_NAMESPACE = 1024  # It goes into the name of each of its tools.
_ITEMS_WITH_TOOLS = ("additional_tools", "tool_search_output")


def _read_tool(definition: JSON) -> list[Tool] | None:
    kind = checked(definition.get("type"), TEXT, "type")
    if kind == "function":
        return [function_tool(definition, "parameters")]
    if kind == "custom":
        return [shared.custom_tool(definition)]
    if kind == "namespace":
        return _read_namespace(definition)
    return [_server_tool(definition)] if kind else None


def _read_namespace(definition: JSON) -> list[Tool]:
    namespace, tools = function_tool(definition, "parameters"), []
    if len(namespace.name) > _LONGEST_NAMESPACE:
        raise InvalidDataError(f"'name' is longer than {_LONGEST_NAMESPACE} characters")
    for place, inner in untrusted.each(checked(definition.get("tools"), LIST, "tools") or [], "tools"):
        with untrusted.within(place):
            tool = shared.custom_tool(inner) if inner.get("type") == "custom" else function_tool(inner, "parameters")
        tools.append(tool._replace(namespace=namespace.name))
    if tools and namespace.description:  # It is said once, since it may be long.
        tools[0] = tools[0]._replace(description=f"{namespace.description}\n\n{tools[0].description}".rstrip())
    return tools


def _server_tool(definition: JSON) -> Tool:
    name, options = shared.server_tool_name(definition), options_of(definition, "type")
    # Another provider's search would reach the live web, and would not ask the client.
    if options.pop("external_web_access", True) is False or options.pop("execution", None) == "client":
        return Tool("other", name)
    if options.get("container") == {"type": "auto"}:
        del options["container"]
    if name == "web_search":
        options |= get.obj(options, "filters")
        options.pop("filters", None)
    return Tool(_SERVER_TOOLS.get(name, "other"), name, options=options)


def _read(fields: SettingsReader) -> None:
    fields.pass_over_checked(stream_options=OBJECT, store=FLAG, include=TEXTS)
    fields.pass_over_default("background", FLAG, False)
    fields.take("parallel_tool_calls", "parallel_tool_calls")
    if fields.settings.get("top_logprobs"):
        fields.settings["logprobs"] = True
    fields.take_tools("tools")
    shared.read_choice(fields, "tool_choice")
    shared.read_answer_format(fields, "text.format", "text.format")
    fields.take_effort("reasoning.effort")
    if summary := fields.peek("reasoning.summary", TEXT):
        fields.set("show_reasoning", summary != "none", "reasoning.summary")


def _read_beside_messages(fields: SettingsReader, body: JSON) -> None:
    if instructions := body.get("instructions"):
        fields.native["instructions"] = instructions
        fields.pass_over("instructions")
    for position, item in enumerate(get.optional_objs(body, "input")):
        if item.get("type") in _ITEMS_WITH_TOOLS:
            fields.add_tools(get.listed(item, "tools"), f"input[{position}].tools", is_declared=False)


def _spell(out: SettingsWriter, can_search: bool, tool: Tool, options: JSON) -> JSON | None:
    if tool.is_clients:
        deferred = {"defer_loading": True} if can_search and options.pop("defer_loading", None) else {}
        return {"type": "function", "strict": False, **shared.function_of(out, tool, options), **deferred}
    if tool.kind == "web_search":
        domains = get.non_empty({"allowed_domains": options.pop("allowed_domains", None)})
        size = options.pop("search_context_size", None)
        return {
            "type": "web_search",
            **get.non_empty({"filters": domains, "search_context_size": size}),
            **shared.user_location(options),
        }
    if tool.kind == "code_execution":
        return {"type": "code_interpreter", "container": {"type": "auto"}}
    return {"type": "tool_search"} if tool.kind == "tool_search" and can_search else None


def _write(out: SettingsWriter) -> None:
    out.put("store", False)
    _write_reasoning(out)
    logprobs = ["message.output_text.logprobs"] if out.take("logprobs") else []
    out.put("include", ["reasoning.encrypted_content", *logprobs])
    _write_tools(out)
    shared.write_answer_format(out, "text.format", "text.format")


def _write_reasoning(out: SettingsWriter) -> None:
    model, effort = rules_for(out.model), None
    if (reasoning := out.take("reasoning")) is not None:
        effort = shared.effort_for(out, reasoning, model)
        out.put("reasoning.effort", effort)
    if model.efforts and reasoning is not False and out.settings.get("show_reasoning"):
        out.take("show_reasoning")
        out.put("reasoning.summary", "auto")
    shared.drop_sampling(out, effort)


def _write_tools(out: SettingsWriter) -> None:
    out.narrow_to_server_tools()
    functions = out.functions
    out.put("tools", out.spell_tools(partial(_spell, out, out.can_search_tools)))
    mode, allowed = out.choice()
    named = [{"type": functions[name].kind, "name": name} for name in allowed]
    if len(named) == 1 and mode == "required":
        out.put("tool_choice", named[0])
    else:
        out.put("tool_choice", {"type": "allowed_tools", "mode": mode or "auto", "tools": named} if named else mode)
    out.put("parallel_tool_calls", out.take("parallel_tool_calls") if out.tools else None)


def _finish(body: JSON, out: SettingsWriter) -> JSON:
    # A client's instructions are also its first message. They keep their own field for as long as that is unchanged.
    if "instructions" in body:
        if body["input"][:1] == [{"role": "system", "content": body["instructions"]}]:
            del body["input"][0]
        else:
            del body["instructions"]
    return shared.with_extra_body(body, out, known=_SDK_FIELDS)


SETTINGS = SettingsFormat(
    _FIELDS,
    _write,
    _read,
    _read_tool,
    _HISTORY_FIELDS,
    needs_answer_field=shared.needs_answer_field,
    finish=_finish,
    owns_other_tools=True,
    read_beside_messages=_read_beside_messages,
)
