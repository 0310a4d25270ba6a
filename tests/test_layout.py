"""The import order of docs/architecture.md. Imports for typing, and those inside functions, count too."""

import ast
import graphlib
import subprocess
import sys

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "src" / "blockfold"
CORE = [
    "_data",
    "blocks",
    "_wire",
    "_chunks",
    "_dialects",
    "_messages",
    "_transforms",
    "transforms",
    "_reading",
    "_requests",
    "_writing",
    "_streams",
    "_sending",
    "_request",
    "otel",
]
EDGES = ["ui", "redis", "langchain", "_cli", "__main__"]
FOR_OLD_PICKLES = ["_message", "_chunk", "_errors"]
# A module may import those before it, and those in its own folder.
ORDER = [*CORE, "__init__", *EDGES, *FOR_OLD_PICKLES]
LIBRARIES = {
    "json": {"_data"},
    "orjson": {"_data"},
    "typing_extensions": {"blocks", "_streams"},
    "anyio": {"_streams", "ui", "redis", "langchain"},
    "redis": {"redis"},
    "langchain_core": {"langchain"},
}
MODULES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in sorted(PACKAGE.rglob("*.py"))}
TREES = {module: ast.parse(path.read_bytes()) for module, path in MODULES.items()}


def imports_of(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*(node.module or "").split("."), alias.name] for alias in node.names)


def is_allowed(module, name):
    if name[0] != "blockfold":
        return module[0] in LIBRARIES[name[0]] if name[0] in LIBRARIES else name[0] in sys.stdlib_module_names
    layer = name[1] if name[1] in ORDER else "__init__"
    is_one_dialect = layer == "_dialects" and name[2:] and name[2] != "_common" and (PACKAGE / layer / name[2]).is_dir()
    if is_one_dialect:
        return tuple(name[1:3]) == module[:2]
    return ORDER.index(layer) <= ORDER.index(module[0]) and layer not in FOR_OLD_PICKLES


def module_of(name):
    """The file that a dotted name is in."""
    parts = tuple(name[1:])
    candidates = (parts, (*parts, "__init__"), parts[:-1], (*parts[:-1], "__init__"))
    return next(candidate for candidate in candidates if candidate in MODULES)


def test_imports_point_one_way():
    imports = [(module, name) for module, tree in TREES.items() for name in imports_of(tree)]
    assert len(imports) > len(MODULES)
    assert [(module, name) for module, name in imports if not is_allowed(module, name)] == []


def test_no_files_import_each_other_in_a_circle():
    graph = {
        module: {module_of(name) for name in imports_of(tree) if name[0] == "blockfold"}
        for module, tree in TREES.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_chunks.fold", "blockfold._messages.message"),
        ("_wire.sse", "blockfold._chunks.make"),
        ("_dialects.cohere.stream", "blockfold._dialects.ollama.stream"),
        ("_dialects.cohere.stream", "blockfold._errors"),
        ("__init__", "blockfold.ui"),
        ("_reading.decoder", "anyio"),
        ("_chunks.fold", "json"),
        ("_streams.sources", "httpx"),
    ],
)
def test_a_wrong_import_is_noticed(module, name):
    assert not is_allowed(tuple(module.split(".")), name.split("."))


def test_nothing_is_patched_at_import():
    statements = [(module, node) for module, tree in TREES.items() for node in tree.body]
    targets = [(module, target) for module, node in statements for target in getattr(node, "targets", ())]
    assert [module for module, target in targets if isinstance(target, (ast.Attribute, ast.Subscript))] == []


def test_every_module_says_what_it_is_for_and_few_reach_into_others():
    assert [module for module, tree in TREES.items() if not ast.get_docstring(tree)] == []
    assert sum(path.read_text().count("noqa: SLF001") for path in MODULES.values()) <= 10


def test_every_class_says_what_it_is_for():
    trees = [tree for module, tree in TREES.items() if module[-1] != "typing_aids"]
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    assert [node.name for node in classes if not ast.get_docstring(node)] == []


def test_the_core_loads_no_edge_and_no_event_loop():
    code = "import sys, blockfold; blockfold.Decoder('ollama'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "blockfold._dialects.ollama" in loaded
    assert not loaded & {"asyncio", "trio", "blockfold._transforms", *(f"blockfold.{edge}" for edge in EDGES)}
