"""What the offered tools' schemas say of a value's type. Bare values need that to tell `2` from `"2"`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from blockfold._json.exact_json import JSON

_GROUP_KEYS = ("functionDeclarations", "function_declarations", "tools")
_WRAPPER_KEYS = ("function", "toolSpec", "custom")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
ANY_TYPE = frozenset({*_JSON_TYPES.values(), "null"})


class Schema:
    """All the alternatives that a value may fit, with references followed. It has none where nothing is known."""

    def __init__(self, nodes: Iterable[Any], root: JSON) -> None:
        self._root = root
        self._alternatives = list(self._flattened(nodes))

    def __bool__(self) -> bool:
        return bool(self._alternatives)

    def _flattened(self, nodes: Iterable[Any]) -> Iterator[JSON]:
        waiting, seen = list(nodes), set()
        while waiting:
            node = waiting.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen.add(id(node))
            inner = [item for key in ("anyOf", "oneOf", "allOf") for item in _listed(node.get(key))]
            if isinstance(node.get("$ref"), str):
                inner.append(self._referred_to(node["$ref"]))
            waiting += inner
            if not inner or "type" in node or "properties" in node:
                yield node

    def _referred_to(self, reference: str) -> Any:
        node: Any = self._root
        for step in reference.split("/")[1:]:
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
        return node

    def of_key(self, key: str) -> "Schema":
        nodes = []
        for node in self._alternatives:
            properties = node.get("properties")
            is_named = isinstance(properties, dict) and key in properties
            nodes.append(node["properties"][key] if is_named else node.get("additionalProperties"))
        return Schema(nodes, self._root)

    @property
    def keys(self) -> list[str]:
        """The names of an object's declared properties."""
        declared = (node.get("properties") for node in self._alternatives)
        return list(dict.fromkeys(key for properties in declared if isinstance(properties, dict) for key in properties))

    @property
    def required(self) -> list[str]:
        """The properties that an object must have, whichever alternative it fits."""
        lists = [_listed(node.get("required")) for node in self._alternatives]
        return [key for key in self.keys if all(key in names for names in lists)]

    def has_the_keys(self, arguments: JSON) -> bool:
        """Whether the arguments have each required key, and no undeclared one."""
        return set(self.required) <= arguments.keys() <= set(self.keys)

    def of_items(self) -> "Schema":
        items = [
            item for node in self._alternatives for key in ("items", "prefixItems") for item in _listed(node.get(key))
        ]
        return Schema(items, self._root)

    @property
    def types(self) -> frozenset[str]:
        return frozenset(kind for node in self._alternatives for kind in _types_of(node))


def _types_of(node: JSON) -> Iterator[str]:
    if node.get("nullable"):
        yield "null"
    if "type" in node:
        yield from (str(kind).lower() for kind in _listed(node["type"]))
    elif "enum" in node or "const" in node:
        yield from map(type_of, _listed(node["enum"]) if "enum" in node else [node["const"]])
    elif "properties" in node or "items" in node:
        yield "object" if "properties" in node else "array"
    else:
        yield from ANY_TYPE


def type_of(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def fits(value: Any, types: frozenset[str]) -> bool:
    kind = type_of(value)
    if kind == "integer" or (kind == "number" and value.is_integer()):
        return "integer" in types or "number" in types
    return kind in types


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


NO_SCHEMA = Schema([], {})


def schemas_of(tools: Iterable[Any]) -> dict[str, Schema]:
    """By the tool's name. A server's own tools have no name, and are passed over."""
    schemas: dict[str, Schema] = {}
    for tool in tools:
        if hasattr(tool, "model_dump"):  # An SDK's object.
            tool = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
        if not isinstance(tool, Mapping):
            raise TypeError(f"tools are a list of definitions, each a dict, not {tool!r:.80}")
        inner = [item for key in (*_GROUP_KEYS, *_WRAPPER_KEYS) for item in _listed(tool.get(key))]
        if inner:
            schemas |= schemas_of(inner)
        elif isinstance(tool.get("name"), str):
            root: JSON = next((tool[key] for key in _SCHEMA_KEYS if isinstance(tool.get(key), dict)), {})
            root = root["json"] if root.keys() == {"json"} else root  # Bedrock's.
            schemas[tool["name"]] = Schema([root], root)
    return schemas
