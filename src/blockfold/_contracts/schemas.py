"""Providers' rules for the JSON Schemas that they enforce. No `$ref` is ever unfolded, so all of it is linear."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

COMBINATORS = frozenset({"anyOf", "oneOf", "allOf"})
_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_HOLDERS = frozenset({*_MAPS, "items", "prefixItems", "anyOf", "oneOf", "allOf", "not", "additionalProperties"})
# https://platform.openai.com/docs/guides/structured-outputs#supported-schemas
_REFUSED_BY_OPENAI = frozenset(
    {"allOf", "oneOf", "not", "if", "dependentRequired", "dependentSchemas", "patternProperties", "propertyNames"}
    | {"uniqueItems", "contains", "minProperties", "maxProperties", "unevaluatedProperties", "prefixItems"}
)
_OPENAI_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
# anthropic/lib/_parse/_transform.py, in Anthropic's SDK.
_CLAUDE_FORMATS = (*_OPENAI_FORMATS, "uri")
_REFUSED_BY_CLAUDE = (_REFUSED_BY_OPENAI - {"allOf", "oneOf"}) | {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "maxItems"),
    "discriminator",
}


def subschemas(schema: JSON) -> Iterator[JSON]:
    """The schema and all that stand in it."""
    waiting: list[Any] = [schema]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            yield node
            for key, inner in node.items():
                if key in _HOLDERS:
                    waiting.append(list(inner.values()) if key in _MAPS and isinstance(inner, dict) else inner)


def as_parameters(schema: JSON | None) -> JSON:
    """Providers want to be told that a tool's arguments are an object, and some that it has properties."""
    if not schema:
        return {"type": "object", "properties": {}}
    return schema if "type" in schema else {"type": "object", **schema}


def as_one_object(schema: JSON) -> JSON:
    """Claude refuses a combinator at the top of a tool's schema. Its parts' properties take its place."""
    combined = {key: value for key, value in schema.items() if key in COMBINATORS}
    properties: JSON = {}
    for key in combined:
        for part in get.optional_objs(schema, key):
            for name, inner in get.optional_obj(part, "properties").items():
                properties[name] = inner if properties.get(name, inner) == inner else {}  # The parts may disagree.
    description = f"{schema.get('description', '')} {exact_json.dumps(combined)}".lstrip()
    rest = {key: value for key, value in schema.items() if key not in COMBINATORS}
    return rest | {"properties": properties | get.optional_obj(schema, "properties"), "description": description}


def is_object(node: JSON) -> bool:
    kind = node.get("type")
    return "properties" in node or kind == "object" or (isinstance(kind, list) and "object" in kind)


def is_strict_for_openai(schema: JSON) -> bool:
    """Every object is closed, and requires all of its properties."""
    if schema.get("type") != "object" or "anyOf" in schema:
        return False
    for node in subschemas(schema):
        if not _REFUSED_BY_OPENAI.isdisjoint(node) or node.get("format", "uuid") not in _OPENAI_FORMATS:
            return False
        if is_object(node) and (node.get("additionalProperties") is not False or _has_optional(node)):
            return False
    return True


def closed_for_openai(schema: JSON) -> JSON:
    """A copy of a class's schema in which each object is closed and requires all its properties.

    The class's other values stay valid, since a field with a default also takes a value. A map cannot be closed.
    """
    closed: JSON = exact_json.plain(schema)
    for node in subschemas(closed):
        if isinstance(node.get("properties"), dict):
            node.setdefault("additionalProperties", False)
            node["required"] = list(node["properties"])
        if node.get("default", ...) is None:
            del node["default"]
        if "$ref" in node and len(node) > 1:  # OpenAI takes nothing beside a reference.
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return closed


def _has_optional(node: JSON) -> bool:
    properties, required = node.get("properties"), node.get("required")
    names = set(map(str, required)) if isinstance(required, list) else set()
    return isinstance(properties, dict) and not names.issuperset(properties)


def _refused_by_claude(node: JSON) -> list[str]:
    refused = [key for key in node if key in _REFUSED_BY_CLAUDE]
    if node.get("format", "uri") not in _CLAUDE_FORMATS:
        refused.append("format")
    if node.get("minItems", 0) not in (0, 1):
        refused.append("minItems")
    return refused


def is_strict_for_claude(schema: JSON) -> bool:
    for node in subschemas(schema):
        is_open = is_object(node) and node.get("additionalProperties") is not False
        if is_open or "oneOf" in node or _refused_by_claude(node):
            return False
    return _has_simple_references(schema)


def can_be_closed(schema: JSON) -> bool:
    """Whether Claude can enforce it once its objects are closed. Closing a map would leave it empty."""
    for node in subschemas(schema):
        extra = node.get("additionalProperties")
        if is_object(node) and extra is not False and (extra or "properties" not in node):
            return False
        if _joins_schemas(node):
            return False
    return _has_simple_references(schema)


def _joins_schemas(node: JSON) -> bool:
    """No value fits two closed objects at once, and a `oneOf` has nowhere to go beside an `anyOf`."""
    parts = node.get("allOf")
    return (isinstance(parts, list) and len(parts) > 1) or ("oneOf" in node and "anyOf" in node)


def closed_for_claude(schema: JSON) -> tuple[JSON, list[str]]:
    """A copy that Claude takes, and the keywords that it could only be told of in a description."""
    closed: JSON = exact_json.plain(schema)
    described: set[str] = set()
    for node in subschemas(closed):
        if is_object(node):
            node["additionalProperties"] = False
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if refused := {key: node.pop(key) for key in _refused_by_claude(node)}:
            node["description"] = f"{node.get('description', '')} {exact_json.dumps(refused)}".lstrip()
            described.update(refused)
    return closed, sorted(described)


def _has_simple_references(schema: JSON) -> bool:
    """Each `$ref` names a whole definition, and none leads back to itself."""
    groups = {key: schema[key] for key in ("$defs", "definitions") if isinstance(schema.get(key), dict)}
    parts = {f"#/{key}/{name}": part for key, group in groups.items() for name, part in group.items()}
    parts["#"] = {key: value for key, value in schema.items() if key not in groups}
    references = {
        name: [str(node["$ref"]) for node in subschemas(part) if "$ref" in node] for name, part in parts.items()
    }
    try:
        TopologicalSorter(references).prepare()
    except CycleError:
        return False
    return all(target in parts for targets in references.values() for target in targets)
