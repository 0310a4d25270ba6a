"""OpenAI's rules for schemas: what any tool's must meet, and what strict mode adds.

The sources are openai/lib/_pydantic.py in OpenAI's SDK, pydantic_ai/profiles/openai.py, and
https://platform.openai.com/docs/guides/structured-outputs#supported-schemas
"""

from blockfold._contracts import schemas
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON

REFUSED_AT_THE_TOP = schemas.COMBINATORS | {"enum", "not"}  # Of any tool's schema, strict or not.
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
# Without one of these, a schema still describes values of the same shape.
_UNENFORCED = frozenset(
    {"uniqueItems", "contains", "minContains", "maxContains", "minProperties", "maxProperties", "propertyNames"}
)
_REFUSED = frozenset(
    {"allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas", "patternProperties"}
    | {"unevaluatedProperties", "unevaluatedItems", "prefixItems"}
)
_MOST_LEVELS = 10
_MOST_PROPERTIES = 5000
_MOST_CHOICES = 1000  # Of all its enums together.


def has_object_at_the_top(schema: JSON) -> bool:
    """OpenAI takes no other schema for an answer, strict or not."""
    top = schemas.with_top_inlined(schema)
    return top.get("type", "object") == "object" and schemas.is_object(top) and "anyOf" not in top


def is_strict(schema: JSON) -> bool:
    """Whether a schema meets every rule of strict mode as it is."""
    if schema.get("type") != "object" or "anyOf" in schema:
        return False
    parts = schemas.parts_by_reference(schema)
    choices = 0
    for node in schemas.subschemas(schema):
        if not _is_strict_node(node):
            return False
        if "$ref" in node and (len(node) > 1 or str(node["$ref"]) not in parts):
            return False  # A reference stands alone, and names a whole definition or the whole schema.
        if isinstance(node.get("enum"), list):
            choices += len(node["enum"])
    return choices <= _MOST_CHOICES and all(map(_is_small_enough, parts.values()))


def _is_strict_node(node: JSON) -> bool:
    if not _REFUSED.isdisjoint(node) or _unenforced_in(node):
        return False
    if schemas.is_array(node) and not isinstance(node.get("items"), dict):
        return False
    if schemas.is_object(node) and not _is_closed_and_all_required(node):
        return False
    return all(map(schemas.has_a_type, schemas.values_in(node)))


def _is_closed_and_all_required(node: JSON) -> bool:
    properties = node.get("properties")
    if node.get("additionalProperties") is not False or not isinstance(properties, dict):
        return False
    return schemas.required_names(node) == properties.keys()


def _is_small_enough(part: object) -> bool:
    """OpenAI measures each definition by itself, and follows no `$ref`."""
    properties = 0
    for node, level in schemas.objects_in_place(part):
        properties += len(node["properties"])
        if level > _MOST_LEVELS or properties > _MOST_PROPERTIES:
            return False
    return True


def _unenforced_in(node: JSON) -> list[str]:
    keywords = [key for key in node if key in _UNENFORCED]
    if node.get("format", "uuid") not in _FORMATS:
        keywords.append("format")
    if schemas.has_irregular_pattern(node):
        keywords.append("pattern")
    return keywords


def strict_spelling(schema: JSON) -> JSON | None:
    """A schema that allows the same values and meets the rules of strict mode, or None if there is none."""
    if is_strict(schema):
        return schema
    copy: JSON = exact_json.plain(schema)
    for node in schemas.subschemas(copy):
        _set_reference_apart(node)
    return copy if is_strict(copy) else None


def strict_for_class(schema: JSON) -> tuple[JSON | None, list[str]]:
    """A Pydantic class's schema made strict, or None, and the keywords that had to go into descriptions.

    Each object is closed and requires all its fields, since a field with a default also takes a value. A map, a tuple
    and a value of any type have no strict form.
    """
    copy: JSON = exact_json.plain(schemas.with_top_inlined(schema))
    described: set[str] = set()
    for node in schemas.subschemas(copy):
        if isinstance(node.get("properties"), dict):
            node.setdefault("additionalProperties", False)
            node["required"] = list(node["properties"])
        if node.get("default", ...) is None:
            del node["default"]
        if "discriminator" in node and "oneOf" in node and "anyOf" not in node:
            del node["discriminator"]
            node["anyOf"] = node.pop("oneOf")  # The tags differ, so no value fits two of the parts.
        keywords = _unenforced_in(node)
        schemas.move_to_description(node, keywords)
        described.update(keywords)
        _set_reference_apart(node)
    return (copy, sorted(described)) if is_strict(copy) else (None, [])


def _set_reference_apart(node: JSON) -> None:
    """Strict mode takes nothing beside a `$ref`. The SDK unfolds such a reference, which has no bound."""
    if "$ref" in node and len(node) > 1 and "anyOf" not in node:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
