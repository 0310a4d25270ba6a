"""The settings of a request to Chat Completions."""

from functools import partial

from blockfold._contracts.reasoning import take_shown
from blockfold._contracts.settings import (
    FLAG,
    OBJECT,
    SAMPLING,
    TEXT,
    WHOLE,
    Field,
    Tool,
    checked,
    function_tool,
    options_of,
)
from blockfold._contracts.settings_format import SettingsFormat
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.anthropic import caching
from blockfold._dialects.anthropic import claude_settings as claude
from blockfold._dialects.anthropic import models as claude_models
from blockfold._dialects.openai import models as openai_models
from blockfold._dialects.openai import settings as shared
from blockfold._dialects.openai.chat.models import ChatModel, rules_for
from blockfold._dialects.openai.chat.servers import OPENAI_FIELDS, ChatServer, server_of
from blockfold._json import get
from blockfold._json.exact_json import JSON

_FIELDS = shared.FIELDS | {
    "stop": Field("stop", most=4),
    "logprobs": Field("logprobs"),
    "frequency_penalty": Field("frequency_penalty", -2, 2),
    "presence_penalty": Field("presence_penalty", -2, 2),
    "verbosity": shared.verbosity("verbosity"),
}
_CACHE_OPTIONS = {"mode": ("implicit", "explicit"), "ttl": ("30m",)}  # The Responses API has more.
# OpenRouter's, Anthropic's and Qwen's, and then vLLM's.
_BUDGETS = ("reasoning.max_tokens", "thinking.budget_tokens", "thinking_budget")
_SWITCHES = ("reasoning.enabled", "enable_thinking", "chat_template_kwargs.enable_thinking")


def _read_tool(definition: JSON) -> list[Tool] | None:
    for key, read in (("function", partial(function_tool, schema_key="parameters")), ("custom", shared.custom_tool)):
        if key in definition or definition.get("type") == key:
            tool = read(checked(definition.get(key), OBJECT, key) or {})
            return [tool._replace(options={**tool.options, **options_of(definition, "type", key)})]
    return None


def _read(fields: SettingsReader) -> None:
    fields.pass_over_checked(stream_options=OBJECT, store=FLAG)
    fields.peek("stream_options.include_usage", FLAG)
    fields.pass_over_default("n", WHOLE, 1)
    for name in ("parallel_tool_calls", "seed", "top_k", "metadata", "cache_control"):
        fields.take(name, name)
    fields.take("max_tokens", "max_completion_tokens")
    fields.take("max_tokens", "max_tokens")
    fields.take("seed", "random_seed")
    _read_tools(fields)
    shared.read_choice(fields, "tool_choice" if fields.peek("tool_choice") is not None else "function_call")
    shared.read_answer_format(fields, "response_format", "response_format.json_schema")
    _read_reasoning(fields)


def _read_tools(fields: SettingsReader) -> None:
    fields.take_tools("tools")
    functions = get.objs(fields.native, "functions")
    fields.add_tools([{"type": "function", "function": function} for function in functions], "functions")
    fields.sources["tools"].append("functions")
    if functions:  # The older `functions` and `function_call` do not mix with `tools` and `tool_choice`.
        fields.tied = frozenset({"tools", "tool_choice", "allowed_tools"})
    if (search := fields.peek("web_search_options", OBJECT)) is not None:
        options = options_of(search) | get.non_empty(
            {"user_location": get.obj(get.obj(search, "user_location"), "approximate")}
        )
        fields.tools.append(Tool("web_search", "web_search", options=options, origin=fields.dialect))
    fields.pass_over("functions", "web_search_options")


def _read_reasoning(fields: SettingsReader) -> None:
    switches = {path: fields.peek(path, FLAG) for path in _SWITCHES}
    switches["thinking.type"] = {"enabled": True, "adaptive": True, "disabled": False}.get(
        fields.peek("thinking.type", TEXT)
    )
    switches["reasoning_effort"] = fields.peek("reasoning_effort") == "default" or None  # Groq's word for on.
    given = {path: is_on for path, is_on in switches.items() if is_on is not None}
    fields.sources["reasoning"] = ["reasoning_effort"]  # Whichever spelling the client has used, a change goes here.
    if all(given.values()):
        fields.take_effort("reasoning_effort")
        fields.take_effort("reasoning.effort")
        for path in _BUDGETS:
            if "reasoning" not in fields.settings and (budget := fields.peek(path, WHOLE)) is not None:
                fields.set("reasoning", budget if budget > 0 else budget < 0, path)
    if given and "reasoning" not in fields.settings:
        fields.set("reasoning", all(given.values()), *given)
    elif given:  # Beside an effort or a budget in the same object, the switch says nothing more.
        objects = {path.partition(".")[0] for path in fields.sources["reasoning"] if fields.peek(path) is not None}
        fields.sources["reasoning"] += given
        fields.pass_over(*(path for path in given if path.partition(".")[0] in objects))


def _write(out: SettingsWriter) -> None:
    server = server_of(out.server_name)
    out.put(server.max_tokens, out.take("max_tokens"))
    out.put(server.seed, out.take("seed"))
    out.put("top_k", out.take("top_k") if server.takes_top_k else None)
    out.put("cache_control", out.take("cache_control") if server.is_gateway else None)
    if not out.settings.get("logprobs"):
        out.drop("top_logprobs", "it needs 'logprobs'")
    if server.tiers:
        out.write_fields({"service_tier": Field("service_tier", words=server.tiers)})
    _write_cache_options(out)
    model = rules_for(out.server_name, out.model)
    _narrow(out, server, model)
    _write_tools(out, server)
    shared.write_answer_format(out, "response_format", "response_format.json_schema")
    if out.server_name == "openai" and out.tools:
        _stop_thinking_beside_tools(out)
    _write_reasoning(out, server, model)
    if server.runs_claude:
        claude.drop_sampling(out, thinks=False)
    if server.runs_gpt:
        shared.drop_sampling(out, out.fields.get("reasoning_effort"))
    if not model.takes_sampling:
        out.drop_each(SAMPLING, "this model takes no sampling settings")
    out.write_fields({"temperature": Field("temperature", 0, server.most_temperature)})


def _write_cache_options(out: SettingsWriter) -> None:
    kept = {}
    for key, value in (out.take("prompt_cache_options") or {}).items():
        if value in _CACHE_OPTIONS.get(key, ()):
            kept[key] = value
        elif value:
            out.warn(f"{key!r:.100} was dropped from 'prompt_cache_options': openai-chat does not take this value.")
    out.put("prompt_cache_options", kept or None)


def _narrow(out: SettingsWriter, server: ChatServer, model: ChatModel) -> None:
    """Leave the tools that may be called, and a choice among them that the model takes."""
    if server.runs_claude:
        claude.narrow(out)
        return
    # Where thinking must stop for a tool to be named and it cannot, that tool is the only one that is sent.
    can_name_a_tool = server.forces_while_thinking or not model.always_thinks
    names_a_tool = can_name_a_tool and len(out.settings.get("allowed_tools", ())) == 1
    if not model.takes_required and not names_a_tool:
        out.stop_forcing()
    out.narrow(takes_one=can_name_a_tool)


def _stop_thinking_beside_tools(out: SettingsWriter) -> None:
    """OpenAI's newer models refuse tools in this format unless their reasoning is off."""
    model = openai_models.rules_for(out.model)
    thinks = model.always_thinks or out.settings.get("reasoning", model.thinks_unasked)
    if model.calls_while_thinking_in_chat or not thinks:
        return
    if model.always_thinks:
        out.warn("OpenAI takes tools for this model only in openai-responses.")
    else:
        out.override("reasoning", False, "this model reasons beside tools only in openai-responses")


def _write_reasoning(out: SettingsWriter, server: ChatServer, model: ChatModel) -> None:
    always_thinks = server.runs_claude and claude_models.rules_for(out.model).thinking_off != "disabled"
    is_forced = out.fields.get("tool_choice") not in (None, "auto", "none")
    thinks = out.settings.get("reasoning", server.thinks_unasked)
    must_stop = is_forced and thinks and not server.forces_while_thinking and not model.always_thinks
    if always_thinks and must_stop:
        out.drop("reasoning", "a thinking budget cannot stand beside a forced tool")
    elif always_thinks and not thinks:
        out.drop("reasoning", "this model cannot turn it off")
    elif must_stop:
        out.take("reasoning")
        out.warn(f"{out.label('reasoning')} was turned off: {out.server_name} takes no forced tool beside it.")
        server.write_reasoning(out, False)
    elif (reasoning := take_shown(out)) is not None:
        server.write_reasoning(out, reasoning)


def _write_search(out: SettingsWriter, search: Tool) -> None:
    options = dict(search.options)
    place = get.non_empty(shared.user_location(options).get("user_location", {}), ("type",))
    location = {"type": "approximate", "approximate": place} if place else None
    size = options.pop("search_context_size", None)
    out.put("web_search_options", get.non_empty({"search_context_size": size, "user_location": location}))
    for key in options:
        out.warn(f"{key!r:.100} was dropped from the web search.")


def _write_tools(out: SettingsWriter, server: ChatServer) -> None:
    is_gateway = server.is_gateway
    search = next((tool for tool in out.tools if tool.kind == "web_search"), None)
    if search and (is_gateway or "search" in out.model):  # OpenAI's other models refuse it.
        out.tools = [tool for tool in out.tools if tool is not search]
        _write_search(out, search)

    def spell(tool: Tool, options: JSON) -> JSON | None:
        if not tool.is_clients:
            return None
        marker = get.non_empty({"cache_control": options.pop("cache_control", None)}) if is_gateway else {}
        function = shared.function_of(out, tool, options, server.takes_alternatives)
        return {"type": "function", "function": function, **marker}

    out.put("tools", out.spell_tools(spell))
    mode, allowed = out.choice()
    if allowed:
        kind = out.functions[allowed[0]].kind
        out.put("tool_choice", {"type": kind, kind: {"name": allowed[0]}})
    elif out.tools:
        out.put("tool_choice", mode)
    out.put("parallel_tool_calls", out.take("parallel_tool_calls") if out.tools else None)


def _finish(body: JSON, out: SettingsWriter) -> JSON:
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True} | get.optional_obj(body, "stream_options")
    else:
        body.pop("stream_options", None)
    if (body.get("n") or 1) > 1:
        del body["n"]
        out.warn_of_choices("n")
    if out.server_name:
        _drop_refused(body, out)
        _fit_schemas(body, out)
    if server_of(out.server_name).is_gateway and claude_models.is_claude(out.model) and caching.needs_marker(body, out):
        body["cache_control"] = {"type": "ephemeral"}
    return shared.with_extra_body(body, out, OPENAI_FIELDS)


def _fit_schemas(body: JSON, out: SettingsWriter) -> None:
    """A named server's rules also hold for the tools that came in this format."""
    takes_alternatives = server_of(out.server_name).takes_alternatives
    for tool in get.optional_objs(body, "tools"):
        function = get.optional_obj(tool, "function")
        if schema := get.optional_obj(function, "parameters"):
            function["parameters"] = shared.fitted_parameters(out, function["name"], schema, takes_alternatives)


def _drop_refused(body: JSON, out: SettingsWriter) -> None:
    """Fields and tools that came in this format have passed all other rules untouched."""
    server = server_of(out.server_name)
    refused = [key for key in body if server.fields and key not in server.fields]
    for key in refused:
        if body.pop(key) is not None and key not in ("stream_options", "store"):
            out.warn(f"{key!r:.100} was dropped: {out.server_name} refuses it.")
    if not server.is_gateway:
        markers = [tool.pop("cache_control", None) for tool in get.optional_objs(body, "tools")]
        if any(markers):
            out.warn(f"'cache_control' was dropped from the tools: {out.server_name} does not take it.")


SETTINGS = SettingsFormat(
    _FIELDS,
    _write,
    _read,
    _read_tool,
    history_fields=("messages",),
    needs_answer_tool=lambda out: not server_of(out.server_name).takes_schema,
    needs_answer_field=shared.needs_answer_field,
    finish=_finish,
    has_servers=True,
    is_tool=lambda definition: "function" in definition or "custom" in definition,
)
