"""Reading and rewriting JSON Schemas. What a vendor asks of one is in the `schemas.py` in that vendor's folder.

A client's schema is untrusted, so no `$ref` is followed further than one step, and all of this is linear.
"""

import re
from collections.abc import Iterator
from typing import Any

from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON

COMBINATORS = frozenset({"anyOf", "oneOf", "allOf"})
_DEFINITIONS = ("$defs", "definitions")
_MAPS = frozenset({*_DEFINITIONS, "properties", "patternProperties"})
_HOLDERS = _MAPS | COMBINATORS | {"items", "prefixItems", "not", "additionalProperties"}
_TYPE_KEYS = COMBINATORS | {"type", "$ref", "enum", "const"}
# An escaped character, or the start of a lookaround or of a named backreference.
_PATTERN_TOKEN = re.compile(r"\\.|\(\?(?:<?[=!]|P=)", re.DOTALL)


def subschemas(schema: object) -> Iterator[JSON]:
    """A schema and all that stand in it. The caller may change each, and its parts are then read as changed."""
    waiting: list[Any] = [schema]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            for key in node:
                if key in _HOLDERS:
                    inner = node[key]
                    waiting += inner.values() if key in _MAPS and isinstance(inner, dict) else (inner,)
        elif isinstance(node, list):
            waiting += node


def values_in(node: JSON) -> Iterator[object]:
    """The schemas directly in a node that each stand for a whole value: properties, items, parts and definitions."""
    for key in ("properties", *_DEFINITIONS):
        yield from get.optional_obj(node, key).values()
    for key in COMBINATORS:
        if isinstance(node.get(key), list):
            yield from node[key]
    if "items" in node:
        yield node["items"]


def objects_in_place(schema: object) -> Iterator[tuple[JSON, int]]:
    """Each object with `properties` that is reached without following a `$ref`, and its level from 1."""
    waiting: list[tuple[object, int]] = [(schema, 1)]
    while waiting:
        node, level = waiting.pop()
        if not isinstance(node, dict):
            continue
        parts = (part for key in COMBINATORS for part in get.optional_objs(node, key))
        waiting += [(inner, level) for inner in (node.get("items"), *parts)]
        if isinstance(node.get("properties"), dict):
            yield node, level
            waiting += [(inner, level + 1) for inner in node["properties"].values()]


def parts_by_reference(schema: JSON) -> dict[str, Any]:
    """Each of a schema's definitions by the `$ref` that names it, and the rest of the schema as `#`."""
    parts = {f"#/{key}/{name}": part for key in _DEFINITIONS for name, part in get.optional_obj(schema, key).items()}
    return parts | {"#": {key: value for key, value in schema.items() if key not in _DEFINITIONS}}


def _is_of_type(node: JSON, wanted: str) -> bool:
    kind = node.get("type")
    return kind == wanted or (isinstance(kind, list) and wanted in kind)


def is_object(node: JSON) -> bool:
    return "properties" in node or _is_of_type(node, "object")


def is_array(node: JSON) -> bool:
    return _is_of_type(node, "array")


def is_map(node: JSON) -> bool:
    """Whether a node is an object that is meant to hold keys which it does not list."""
    others = node.get("additionalProperties")
    return is_object(node) and others is not False and (bool(others) or "properties" not in node)


def has_a_type(node: object) -> bool:
    """False for a schema that any value fits, such as `{}`, `true` or a description alone."""
    return isinstance(node, dict) and not _TYPE_KEYS.isdisjoint(node)


def required_names(node: JSON) -> set[str]:
    required = node.get("required")
    return set(map(str, required)) if isinstance(required, list) else set()


def has_irregular_pattern(node: JSON) -> bool:
    """Whether a node's `pattern` has a lookaround or a backreference, of which no server can make a grammar."""
    pattern = node.get("pattern")
    tokens = _PATTERN_TOKEN.findall(pattern) if isinstance(pattern, str) else ()
    return any(token[0] == "(" or token[1].isdigit() for token in tokens)


def move_to_description(node: JSON, keywords: list[str]) -> None:
    """Take keywords out of a node and tell the model of them in words."""
    if keywords:
        moved = exact_json.dumps({key: node.pop(key) for key in keywords})
        node["description"] = f"{node.get('description', '')} {moved}".lstrip()


def as_parameters(schema: JSON | None) -> JSON:
    """Providers want to be told that a tool's arguments are an object, and some that it has properties."""
    if not schema:
        return {"type": "object", "properties": {}}
    return schema if "type" in schema else {"type": "object", **schema}


def with_top_inlined(schema: JSON) -> JSON:
    """A schema with the definition in the place of a `$ref` at its top. Pydantic writes one for a recursive class."""
    if "$ref" not in schema:
        return schema
    definition = parts_by_reference(schema).get(str(schema["$ref"]))
    if not isinstance(definition, dict):
        return schema
    return definition | {key: value for key, value in schema.items() if key != "$ref"}


def with_items(schema: JSON) -> JSON:
    """A schema in which each array has `items`. It allows the same values, and is a copy only if one had none."""
    for node in subschemas(schema):  # Each tool of each request comes here, so the usual case is kept flat.
        kind = node.get("type")
        if (kind == "array" or (type(kind) is list and "array" in kind)) and "items" not in node:
            break
    else:
        return schema
    copy: JSON = exact_json.plain(schema)
    for node in filter(is_array, subschemas(copy)):
        node.setdefault("items", {})
    return copy


def as_one_object(schema: JSON, refused: frozenset[str] = COMBINATORS) -> JSON:
    """A tool's schema with no `refused` keyword at its top. Their parts' properties take their place."""
    definitions = parts_by_reference(schema)
    keywords = [key for key in schema if key in refused]
    properties: JSON = {}
    for part in (part for key in keywords if key in COMBINATORS for part in get.optional_objs(schema, key)):
        definition = definitions.pop(str(part.get("$ref")), None)  # Each is read once, however often it is named.
        for name, inner in get.optional_obj(definition if isinstance(definition, dict) else part, "properties").items():
            properties[name] = inner if properties.get(name, inner) == inner else {}  # The parts may disagree.
    merged = schema | {"properties": properties | get.optional_obj(schema, "properties")}
    move_to_description(merged, keywords)
    return merged


def as_field(schema: JSON, name: str) -> JSON:
    """The schema of an object whose one field has the given schema. The definitions stay at the top."""
    inner: JSON = exact_json.plain(schema)
    for node in subschemas(inner):
        reference = node.get("$ref")
        is_local = isinstance(reference, str) and reference.partition("/")[0] == "#"
        if is_local and not node["$ref"].startswith(("#/$defs/", "#/definitions/")):
            node["$ref"] = f"#/properties/{name}{node['$ref'][1:]}"
    top = {key: inner.pop(key) for key in ("$schema", *_DEFINITIONS) if key in inner}
    return {"type": "object", "properties": {name: inner}, "required": [name], "additionalProperties": False, **top}
