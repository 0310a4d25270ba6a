"""Gemini's own `Schema`, a part of OpenAPI, as JSON Schema."""

from typing import Any

from blockfold._contracts.paths import key_in
from blockfold._json.exact_json import JSON

_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")  # They may be strings.
_TWO_WORD_KEYS = (*_COUNTS, "anyOf", "additionalProperties", "propertyOrdering")
_RENAMED = {"ref": "$ref", "defs": "$defs"}


def json_schema(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(json_schema, node))
    if not isinstance(node, dict):
        return node
    names = _RENAMED | {key_in(node, key): key for key in _TWO_WORD_KEYS}
    schema: JSON = {names.get(key) or key: value for key, value in node.items() if value is not None}
    schema.pop("propertyOrdering", None)
    for key, value in schema.items():
        schema[key] = _respelled(key, value)
    if schema.get("type") == "type_unspecified":
        del schema["type"]
    if schema.get("format") == "enum":
        del schema["format"]
    return _with_null(schema) if schema.pop("nullable", False) else schema


def in_either_spelling(schema: Any) -> Any:
    """For a field that is meant for JSON Schema. gemini-cli puts Gemini's own there too, and the capitals show it."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    return json_schema(schema) if isinstance(kind, str) and kind.isupper() else schema


def _respelled(key: str, value: Any) -> Any:
    if key in ("properties", "$defs") and isinstance(value, dict):
        return {name: json_schema(inner) for name, inner in value.items()}
    if key in ("items", "anyOf", "additionalProperties"):
        return json_schema(value)
    if not isinstance(value, str):
        return value
    if key in _COUNTS and value.isdecimal() and len(value) < 19:
        return int(value)
    if key == "$ref":
        return value.replace("#/defs/", "#/$defs/")
    return value.lower() if key == "type" else value


def _with_null(schema: JSON) -> JSON:
    if isinstance(schema.get("type"), str) and "enum" not in schema:
        return schema | {"type": [schema["type"], "null"]}
    if isinstance(schema.get("anyOf"), list):
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    return {"anyOf": [schema, {"type": "null"}]}
