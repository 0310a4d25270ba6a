"""Claude's rules for the schemas that it enforces: the answer's, and those of strict tools.

The sources are anthropic/lib/_parse/_transform.py in Anthropic's SDK, and
pydantic_ai/models/_anthropic_schema_limits.py.
"""

import math
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from blockfold._contracts import schemas
from blockfold._json import exact_json
from blockfold._json.exact_json import JSON

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri")
_UNENFORCED = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
    | {"maxItems", "uniqueItems", "contains", "minContains", "maxContains", "prefixItems", "unevaluatedItems"}
    | {"minProperties", "maxProperties", "patternProperties", "propertyNames", "unevaluatedProperties"}
    | {"not", "if", "then", "else", "dependentRequired", "dependentSchemas", "discriminator"}
)


class Complexity(NamedTuple):
    """What Claude counts, over all the schemas that it is to enforce in one request."""

    strict_tools: float = 0
    optional_parameters: float = 0
    unions: float = 0

    def plus(self, other: "Complexity") -> "Complexity":
        return Complexity(*map(sum, zip(self, other, strict=True)))

    def is_within(self, limits: "Complexity") -> bool:
        return all(count <= limit for count, limit in zip(self, limits, strict=True))


USUAL_LIMITS = Complexity(strict_tools=20, optional_parameters=24, unions=16)
RAISED_LIMITS = Complexity(strict_tools=256, optional_parameters=math.inf, unions=math.inf)


def complexity_of(schema: JSON, is_tool: bool = False) -> Complexity:
    """Claude counts only the parameters that it reaches without following a `$ref`."""
    optional = unions = 0
    for node, _ in schemas.objects_in_place(schema):
        optional += len(node["properties"].keys() - schemas.required_names(node))
        unions += sum(map(_is_union, node["properties"].values()))
    return Complexity(int(is_tool), optional, unions)


def _is_union(node: object) -> bool:
    return isinstance(node, dict) and ("anyOf" in node or "oneOf" in node or isinstance(node.get("type"), list))


def is_strict(schema: JSON) -> bool:
    """Whether Claude can enforce a tool's schema as it is."""
    if not schemas.COMBINATORS.isdisjoint(schema):
        return False
    for node in schemas.subschemas(schema):
        is_open = schemas.is_object(node) and node.get("additionalProperties") is not False
        if is_open or "oneOf" in node or _unenforced_in(node):
            return False
    return can_be_closed(schema)


def can_be_closed(schema: JSON) -> bool:
    """Whether Claude can enforce a schema once `closed` has rewritten it."""
    for node in schemas.subschemas(schema):
        if schemas.is_map(node) or _joins_schemas(node):  # Closing a map would leave it empty.
            return False
        if not all(map(_has_a_type, schemas.values_in(node))):
            return False
    return _has_a_type(schema) and _has_simple_references(schema)


def _has_a_type(node: object) -> bool:
    """Claude has no value of any type, and its literals are never lists or objects."""
    if not isinstance(node, dict) or not schemas.has_a_type(node):
        return False
    choices = node["enum"] if isinstance(node.get("enum"), list) else [node.get("const")]
    return bool(choices) and not any(isinstance(choice, (dict, list)) for choice in choices)


def _joins_schemas(node: JSON) -> bool:
    """No value fits two closed objects at once, and a `oneOf` has nowhere to go beside an `anyOf`."""
    parts = node.get("allOf")
    return (isinstance(parts, list) and len(parts) > 1) or ("oneOf" in node and "anyOf" in node)


def _has_simple_references(schema: JSON) -> bool:
    """Whether each `$ref` names a whole definition, and none leads back to itself."""
    parts = schemas.parts_by_reference(schema)
    references = {
        name: [str(node["$ref"]) for node in schemas.subschemas(part) if "$ref" in node] for name, part in parts.items()
    }
    try:
        TopologicalSorter(references).prepare()
    except CycleError:
        return False
    return all(target in parts for targets in references.values() for target in targets)


def closed(schema: JSON) -> tuple[JSON, list[str]]:
    """A copy of a schema that Claude takes, and the keywords that had to go into descriptions."""
    copy: JSON = exact_json.plain(schema)
    described: set[str] = set()
    for node in schemas.subschemas(copy):
        if schemas.is_object(node):
            node["additionalProperties"] = False
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        keywords = _unenforced_in(node)
        schemas.move_to_description(node, keywords)
        described.update(keywords)
    return copy, sorted(described)


def _unenforced_in(node: JSON) -> list[str]:
    keywords = [key for key in node if key in _UNENFORCED]
    if node.get("format", "uri") not in _FORMATS:
        keywords.append("format")
    if node.get("minItems", 0) not in (0, 1):
        keywords.append("minItems")
    if schemas.has_irregular_pattern(node):
        keywords.append("pattern")
    return keywords
