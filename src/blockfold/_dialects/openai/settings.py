"""The settings that both of OpenAI's formats spell alike."""

import re

from blockfold._contracts.reasoning import as_effort_or_none
from blockfold._contracts.schemas import as_one_object, as_parameters, with_items, with_top_inlined
from blockfold._contracts.settings import MODES, OBJECT, TEXT, Effort, Field, Tool, checked, function_tool
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._dialects.openai import schemas
from blockfold._dialects.openai.models import ANOTHER_VENDORS, GPT, rules_for
from blockfold._errors import InvalidDataError
from blockfold._json import get
from blockfold._json.exact_json import JSON

TIERS = {tier: tier for tier in ("auto", "default", "flex", "scale", "priority", "fast")}
_NOT_BESIDE_THINKING = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs")
_VERBOSITIES = ("low", "medium", "high")
FIELDS = {
    **{name: Field(name) for name in ("model", "stream", "moderation", "prompt_cache_options")},
    **{name: Field(name, most=64) for name in ("user", "safety_identifier", "prompt_cache_key")},
    "prompt_cache_retention": Field("prompt_cache_retention", words={"24h": "24h", "in_memory": "in_memory"}),
    "service_tier": Field("service_tier", words=TIERS),
    "temperature": Field("temperature", 0, 2),
    "top_p": Field("top_p", 0, 1),
    "top_logprobs": Field("top_logprobs", 0, 20),
}


def verbosity(path: str) -> Field:
    return Field(path, words=dict(zip(_VERBOSITIES, _VERBOSITIES, strict=True)))


def custom_tool(definition: JSON) -> Tool:
    """A tool whose input is free text. Chat keeps the grammar one level deeper."""
    tool = function_tool(definition, "parameters", "format")
    spelled = checked(definition.get("format"), OBJECT, "format") or {}
    grammar = checked(spelled.get("grammar"), OBJECT, "grammar") or spelled
    if not (rules := checked(grammar.get("definition"), TEXT, "definition")):
        return tool._replace(kind="custom")
    description = f"{tool.description}\n\nThe input must follow this {grammar.get('syntax', '')} grammar:\n{rules}"
    return tool._replace(kind="custom", description=description.lstrip(), options={**tool.options, "format": spelled})


def read_choice(fields: SettingsReader, path: str) -> None:
    choice = fields.peek(path)
    if choice is None:
        return
    if isinstance(choice, str):
        mode = {"any": "required"}.get(choice.lower(), choice.lower())  # Mistral's word.
        if mode not in MODES:
            raise InvalidDataError(f"{path!r} must be an object or one of {', '.join(MODES)}")
        fields.choose(mode, [], path)
    elif checked(choice, OBJECT, path).get("type") == "allowed_tools":
        allowed = get.obj(choice, "allowed_tools") or choice
        mode = "required" if allowed.get("mode") == "required" else "auto"
        names = list(map(_name_in, get.objs(allowed, "tools")))
        fields.choose(mode if names else "none", names, path)
    elif choice.get("type") in MODES:
        fields.choose(choice["type"], [], path)
    else:
        fields.choose("required", [_name_in(choice)], path)


def _name_in(choice: JSON) -> object:
    """A server's own tool goes by its type."""
    named = get.obj(choice, "function") or get.obj(choice, "custom") or choice
    return named.get("name") if "name" in named and choice.get("type") != "mcp" else server_tool_name(choice)


def server_tool_name(definition: JSON) -> str:
    kind = get.text(definition, "type")
    return "web_search" if kind.startswith("web_search") else kind


def read_answer_format(fields: SettingsReader, path: str, schema_path: str) -> None:
    kind = fields.peek(f"{path}.type", TEXT)
    if kind == "json_schema":
        fields.take("schema", f"{schema_path}.schema")
        if "schema" not in fields.settings:
            raise InvalidDataError(f"'{schema_path}.schema' is missing")
        fields.set("schema", None, f"{path}.type")
        fields.take("schema_name", f"{schema_path}.name")
        fields.take("schema_description", f"{schema_path}.description")
        fields.take("strict_schema", f"{schema_path}.strict")
        fields.settings.setdefault("strict_schema", False)
    elif kind in ("json_object", "text"):
        fields.set("json_mode", kind == "json_object" or None, f"{path}.type")


def write_answer_format(out: SettingsWriter, path: str, schema_path: str) -> None:
    schema = out.take("schema")
    if out.take("json_mode") and schema is None:
        out.put(f"{path}.type", "json_object")
    if schema is None:
        return
    schema = _with_plain_top(out, schema)
    wants_strict, strict = out.take("strict_schema"), None
    if out.is_schema_a_class:
        strict, described = schemas.strict_for_class(schema)
        out.warn_of_described(described, "the answer's schema")
    elif wants_strict is not False:
        strict = schemas.strict_spelling(schema)
    if wants_strict and not strict:
        out.warn("'strict' was dropped from the answer's schema: it does not meet the target's rules for that.")
    out.put(f"{path}.type", "json_schema")
    out.put(f"{schema_path}.name", re.sub(r"[^A-Za-z0-9_-]", "_", out.take("schema_name") or "answer")[:64])
    out.put(f"{schema_path}.description", out.take("schema_description"))
    out.put(f"{schema_path}.schema", strict or with_items(schema))
    out.put(f"{schema_path}.strict", strict is not None)


def needs_answer_field(out: SettingsWriter) -> bool:
    """OpenAI wants an object at the top of the answer's schema. Other servers of its formats take any."""
    return _goes_to_openai(out) and not schemas.has_object_at_the_top(out.settings["schema"])


def _goes_to_openai(out: SettingsWriter) -> bool:
    return out.server_name == "openai" or rules_for(out.model) is not ANOTHER_VENDORS


def _with_plain_top(out: SettingsWriter, schema: JSON) -> JSON:
    """OpenAI does not follow a `$ref` at the top of a schema."""
    return with_top_inlined(schema) if "$ref" in schema and _goes_to_openai(out) else schema


def function_of(out: SettingsWriter, tool: Tool, options: JSON, takes_alternatives: bool = False) -> JSON:
    """A function's name, description, schema and strictness."""
    parameters = as_parameters(tool.schema)
    strict = None
    if tool.is_class and out.server_name in (None, "openai"):
        strict, described = schemas.strict_for_class(parameters)
        out.warn_of_described(described, f"the schema of the tool {tool.name!r:.100}")
    elif tool.strict:
        strict = schemas.strict_spelling(_with_plain_top(out, parameters))
        out.keeps_strict(tool, options, strict is not None)
    if strict:
        return _function(tool, strict) | {"strict": True}
    return _function(tool, fitted_parameters(out, tool.name, parameters, takes_alternatives))


def fitted_parameters(out: SettingsWriter, name: str, schema: JSON, takes_alternatives: bool) -> JSON:
    """A tool's schema as OpenAI wants it even outside strict mode. Gemini, too, refuses an array with no `items`."""
    schema = _with_plain_top(out, schema)
    if not takes_alternatives and not schemas.REFUSED_AT_THE_TOP.isdisjoint(schema):
        out.warn_of_merged(name)
        schema = as_one_object(schema, schemas.REFUSED_AT_THE_TOP)
    return with_items(schema if "properties" in schema else schema | {"properties": {}})


def _function(tool: Tool, parameters: JSON) -> JSON:
    if tool.description:
        return {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"name": tool.name, "parameters": parameters}


def plain_function(out: SettingsWriter, tool: Tool, options: JSON) -> JSON | None:
    """Chat's spelling without `strict`, which Ollama and Cohere have taken over."""
    if not tool.is_clients:
        return None
    out.keeps_strict(tool, options, is_possible=False)
    return {"type": "function", "function": _function(tool, as_parameters(tool.schema))}


def effort_for(out: SettingsWriter, reasoning: Effort | int, model: GPT) -> str | None:
    """The effort that one of OpenAI's models gets, or None if it takes none."""
    if model.efforts:
        return as_effort_or_none(out, reasoning, model.efforts, model.always_thinks)
    if reasoning:
        out.warn(f"{out.label('reasoning')} was dropped: this model does not reason.")
    return None


def drop_sampling(out: SettingsWriter, effort: str | None) -> None:
    """OpenAI's models take no sampling settings while they reason, which many do with no effort given."""
    model = rules_for(out.model)
    thinks = model.thinks_unasked if effort is None else effort != "none"
    if thinks and not model.samples_while_thinking:
        out.drop_each(_NOT_BESIDE_THINKING, "this model does not take it while it reasons")


def user_location(options: JSON) -> JSON:
    """Take it out of a web search's options. Anthropic spells it as Responses does."""
    place = get.only(get.optional_obj(options, "user_location"), "city", "country", "region", "timezone")
    options.pop("user_location", None)
    return {"user_location": {"type": "approximate", **place}} if place else {}


def with_extra_body(body: JSON, out: SettingsWriter, known: frozenset[str]) -> JSON:
    """OpenAI's and Anthropic's SDKs take a field that they do not list only in `extra_body`."""
    if not out.target.sdk or known.issuperset(body):
        return body
    listed = {key: value for key, value in body.items() if key in known}
    return listed | {"extra_body": {key: value for key, value in body.items() if key not in known}}
