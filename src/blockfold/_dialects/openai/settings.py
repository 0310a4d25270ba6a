"""The settings that both of OpenAI's formats spell alike."""

import re

from blockfold._contracts import schemas
from blockfold._contracts.settings import MODES, OBJECT, TEXT, Field, Tool, checked, function_tool
from blockfold._contracts.settings_reader import SettingsReader
from blockfold._contracts.settings_writer import SettingsWriter
from blockfold._errors import InvalidDataError
from blockfold._json import get
from blockfold._json.exact_json import JSON

_TIERS = ("auto", "default", "flex", "scale", "priority")
_VERBOSITIES = ("low", "medium", "high")
FIELDS = {
    **{name: Field(name) for name in ("model", "stream", "moderation", "prompt_cache_options")},
    **{name: Field(name, most=64) for name in ("user", "safety_identifier", "prompt_cache_key")},
    "prompt_cache_retention": Field("prompt_cache_retention", words={"24h": "24h", "in_memory": "in_memory"}),
    "service_tier": Field("service_tier", words=dict(zip(_TIERS, _TIERS, strict=True))),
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
    if out.is_schema_a_class and schemas.is_strict_for_openai(closed := schemas.closed_for_openai(schema)):
        schema = closed
    wants_strict, can_be_strict = out.take("strict_schema"), schemas.is_strict_for_openai(schema)
    if wants_strict and not can_be_strict:
        out.warn("'strict' was dropped from the answer's schema: it does not meet the target's rules for that.")
    out.put(f"{path}.type", "json_schema")
    out.put(f"{schema_path}.name", re.sub(r"[^A-Za-z0-9_-]", "_", out.take("schema_name") or "answer")[:64])
    out.put(f"{schema_path}.description", out.take("schema_description"))
    out.put(f"{schema_path}.schema", schema)
    out.put(f"{schema_path}.strict", can_be_strict and wants_strict is not False)


def function_of(out: SettingsWriter, tool: Tool, options: JSON, takes_strict: bool = True) -> JSON:
    parameters = schemas.as_parameters(tool.schema)
    can_be_strict = tool.strict and takes_strict and schemas.is_strict_for_openai(parameters)
    strict = {"strict": True} if out.keeps_strict(tool, options, can_be_strict) else {}
    return {"name": tool.name, **get.non_empty({"description": tool.description}), "parameters": parameters, **strict}


def plain_function(out: SettingsWriter, tool: Tool, options: JSON) -> JSON | None:
    """Chat's spelling without `strict`, which Ollama and Cohere have taken over."""
    if not tool.is_clients:
        return None
    return {"type": "function", "function": function_of(out, tool, options, takes_strict=False)}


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
