"""Tools and schemas as a program gives them: in any format's spelling, or as Pydantic models."""

from collections.abc import Iterable, Mapping
from typing import Any

from blockfold import _dialects
from blockfold._data import untrusted
from blockfold._data.exact_json import JSON
from blockfold._data.faults import BadData
from blockfold._dialects._common.settings import Tool, function_tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
_WITH_TOOLS = ("openai-chat", "anthropic", "openai-responses", "gemini", "bedrock-converse")


def is_model(value: object) -> bool:
    return hasattr(value, "model_json_schema")


def as_json(value: Any, name: str) -> Any:
    """A checked copy, with each Pydantic model's schema in its place."""
    untrusted.check_size(value, name)
    plain = _with_schemas(value)
    untrusted.check_undamaged({name: plain})
    return untrusted.copied(plain, name)


def _with_schemas(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_schemas(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_with_schemas, value))
    return value.model_json_schema() if is_model(value) else value


def definitions_of(tools: Iterable[Any]) -> list[JSON]:
    if isinstance(tools, (Mapping, str)):
        raise BadData("'tools' must be a list")
    listed = [_model_as_tool(tool) if is_model(tool) else tool for tool in tools]
    definitions: list[JSON] = as_json(listed, "tools")
    return definitions


def _model_as_tool(model: Any) -> JSON:
    schema = model.model_json_schema()
    return {"name": model.__name__, "description": schema.pop("description", ""), "parameters": schema}


def tools_in(definitions: list[JSON]) -> list[Tool]:
    tools = []
    for place, definition in untrusted.each(definitions, "tools"):
        with untrusted.within(place):
            tools += _tools_of(definition)
    return tools


def _tools_of(definition: JSON) -> list[Tool]:
    for dialect in _WITH_TOOLS:
        spelling = _dialects.settings_named(dialect)
        if spelling.is_tool(definition):
            tools = spelling.read_tool(definition) or ()
            # A program's plain function is spelled anew even for its own format, to get a legal name and no default.
            return [
                tool if _is_plain(tool, len(tools)) else tool._replace(origin=dialect, native=definition)
                for tool in tools
            ]
    # A name, a description and a schema, as Gemini declares a function and MCP lists a tool.
    key = next((key for key in _SCHEMA_KEYS if key in definition), _SCHEMA_KEYS[0])
    return [function_tool(definition, key)]


def _is_plain(tool: Tool, count: int) -> bool:
    return tool.kind == "function" and count == 1 and not (tool.options or tool.namespace or tool.strict)
