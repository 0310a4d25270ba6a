"""Tool definitions and the usual settings, from the client's format to the upstream's. blockfold leaves them to us."""

from typing import NamedTuple

from blockfold import InvalidDataError

NO_PARAMETERS = {"type": "object", "properties": {}}
MODES = {"auto": "auto", "none": "none", "any": "required", "required": "required", "validated": "auto"}


class Settings(NamedTuple):
    tools: list  # Each has a name, a description and parameters.
    choice: str | None  # "auto", "none" or "required".
    forced: str | None  # The one tool that must be called.
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    stop: list | None


def read(body, dialect):
    try:
        return (read_gemini if dialect == "gemini" else read_others)(body)
    except (TypeError, LookupError, AttributeError):
        raise InvalidDataError("the tools or the settings are not what this API takes") from None


def tool(name, description, parameters):
    return {"name": name, "description": description or "", "parameters": parameters or NO_PARAMETERS}


def read_others(body):
    tools = []
    for native in body.get("tools") or []:
        if native.get("type", "function") != "function" and "input_schema" not in native:
            raise InvalidDataError("this gateway takes only function tools")
        fields = native.get("function", native)
        tools.append(
            tool(fields["name"], fields.get("description"), fields.get("parameters") or fields.get("input_schema"))
        )
    choice, forced = body.get("tool_choice"), None
    if isinstance(choice, dict):
        forced = choice.get("function", choice).get("name")
        choice = "required" if forced else choice["type"]
    limit = body.get("max_tokens") or body.get("max_completion_tokens") or body.get("max_output_tokens")
    stop = body.get("stop") or body.get("stop_sequences")
    stop = [stop] if isinstance(stop, str) else stop
    return Settings(tools, choice and MODES[choice], forced, limit, body.get("temperature"), body.get("top_p"), stop)


def read_gemini(body):
    tools = []
    for group in body.get("tools") or []:
        for native in field(group, "functionDeclarations") or [None]:  # Any other kind of tool is refused.
            schema = field(native, "parametersJsonSchema") or json_schema(native.get("parameters"))
            tools.append(tool(native["name"], native.get("description"), schema))
    calling = field(field(body, "toolConfig") or {}, "functionCallingConfig") or {}
    allowed = field(calling, "allowedFunctionNames") or []
    config = field(body, "generationConfig") or {}
    numbers = (field(config, name) for name in ("maxOutputTokens", "temperature", "topP", "stopSequences"))
    return Settings(
        tools, MODES.get(calling.get("mode", "").lower()), allowed[0] if len(allowed) == 1 else None, *numbers
    )


def field(parent, name):
    """Gemini takes snake_case too."""
    return parent.get(name, parent.get("".join(f"_{c.lower()}" if c.isupper() else c for c in name)))


def json_schema(schema):
    """Gemini's own schemas name their types in capitals."""
    if isinstance(schema, list):
        return [json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {k: v.lower() if k == "type" and isinstance(v, str) else json_schema(v) for k, v in schema.items()}


def for_upstream(settings, dialect):
    sampling = {"temperature": settings.temperature, "top_p": settings.top_p}
    if dialect == "ollama":
        return {"options": given(sampling | {"num_predict": settings.max_tokens, "stop": settings.stop})}
    own = {
        "openai-chat": {"max_tokens": settings.max_tokens, "stop": settings.stop},
        "openai-responses": {"max_output_tokens": settings.max_tokens},
        "anthropic": {"max_tokens": settings.max_tokens, "stop_sequences": settings.stop},
    }
    return given(sampling | own[dialect] | {"tool_choice": tool_choice(settings, dialect) if settings.tools else None})


def tool_choice(settings, dialect):
    name = settings.forced
    if dialect == "anthropic":
        mode = settings.choice and {"type": settings.choice.replace("required", "any")}
        return {"type": "tool", "name": name} if name else mode
    named = {"function": {"name": name}} if dialect == "openai-chat" else {"name": name}
    return {"type": "function", **named} if name else settings.choice


def given(fields):
    return {name: value for name, value in fields.items() if value is not None}
