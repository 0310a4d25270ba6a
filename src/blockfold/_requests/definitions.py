"""Tools and schemas as a program gives them: in any format's spelling, or as Pydantic models."""

from collections.abc import Iterable, Mapping
from typing import Any

from blockfold import _dialects
from blockfold._contracts.settings import Tool, function_tool
from blockfold._errors import InvalidDataError
from blockfold._json import untrusted
from blockfold._json.exact_json import JSON

_SCHEMA_KEYS = ("parameters", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


class _OfAClass(dict[str, Any]):
    """A tool's definition that was made from a Pydantic class."""


def is_model(value: object) -> bool:
    """A Pydantic class. An instance, such as an SDK's object for a tool, is data."""
    return isinstance(value, type) and hasattr(value, "model_json_schema")


def as_json(value: Any, name: str) -> Any:
    """A checked copy, with each Pydantic model's schema in its place."""
    if value is None:
        return None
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


def definitions_of(tools: object) -> list[JSON]:
    if isinstance(tools, (Mapping, str)) or not isinstance(tools, Iterable):
        raise InvalidDataError("'tools' must be a list")
    listed = [_model_as_tool(tool) if is_model(tool) else tool for tool in tools]
    if any(map(callable, listed)):
        raise InvalidDataError(
            "'tools' takes definitions, not functions: give a Pydantic class or a dict with a 'name', a 'description' "
            "and 'parameters', and the functions themselves to Tools.for_calls"
        )
    copies = zip(listed, as_json(listed, "tools"), strict=True)
    return [_OfAClass(copy) if isinstance(given, _OfAClass) else copy for given, copy in copies]


def _model_as_tool(model: Any) -> JSON:
    schema = model.model_json_schema()
    return _OfAClass(name=model.__name__, description=schema.pop("description", ""), parameters=schema)


def tools_in(definitions: list[JSON]) -> list[Tool]:
    tools = []
    plain = [dict(each) if isinstance(each, _OfAClass) else each for each in definitions]
    for given, (place, definition) in zip(definitions, untrusted.each(plain, "tools"), strict=True):
        with untrusted.within(place):
            read = _tools_of(definition)
        tools += [tool._replace(is_class=True) for tool in read] if isinstance(given, _OfAClass) else read
    return tools


def _tools_of(definition: JSON) -> list[Tool]:
    dialect = _dialect_of(definition)
    if dialect is None:
        return _bare_function(definition)
    tools = _dialects.settings_named(dialect).read_tool(definition) or []
    if len(tools) == 1 and _is_plain(tools[0]):
        return tools  # It is spelled anew even for its own format, to get a legal name and no default.
    return [tool._replace(origin=dialect, native=definition) for tool in tools]


def _dialect_of(definition: JSON) -> str | None:
    formats = {name: _dialects.settings_named(name) for name in _dialects.NAMES}
    for name, spelling in formats.items():
        if spelling.is_tool(definition):
            return name
    if definition.get("type") is None:
        return None
    return next(name for name, spelling in formats.items() if spelling.owns_other_tools)


def _bare_function(definition: JSON) -> list[Tool]:
    """A name, a description and a schema, as MCP lists a tool and some formats declare a function."""
    for name in _dialects.NAMES:
        if tool := _dialects.settings_named(name).read_bare_function(definition):
            return [tool]
    key = next((key for key in _SCHEMA_KEYS if key in definition), _SCHEMA_KEYS[0])
    return [function_tool(definition, key)]


def _is_plain(tool: Tool) -> bool:
    return tool.kind == "function" and not (tool.options or tool.namespace or tool.strict)
