"""The import order of docs/architecture.md."""

import ast
import subprocess
import sys

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "src" / "blockfold"
EDGES = ("ui", "redis", "langchain", "_cli", "__main__")
# A module may import those before it, and those in its own folder.
ORDER = [
    *("_errors", "_json", "_get", "blocks", "_shapes", "_fragments", "_chunk", "_partial_json", "_wire", "_dialects"),
    *("_content", "_message", "_accumulator", "_events", "_decoder", "_unfinished", "_history"),
    *("_streams", "__init__", *EDGES),
]
LIBRARIES = {
    "json": {"_json"},
    "orjson": {"_json"},
    "typing_extensions": {"blocks"},
    "anyio": {"_streams", "ui", "redis"},
    "redis": {"redis"},
    "langchain_core": {"langchain"},
}
MODULES = {path.relative_to(PACKAGE).with_suffix("").parts: path for path in sorted(PACKAGE.rglob("*.py"))}


def imports_of(node):
    """Each dotted name that the code imports when it runs."""
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ([*(node.module or "").split("."), alias.name] for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_of(child)


def is_allowed(module, name):
    if name[0] != "blockfold":
        return module[0] in LIBRARIES[name[0]] if name[0] in LIBRARIES else name[0] in sys.stdlib_module_names
    layer = name[1] if name[1] in ORDER else "__init__"
    if layer == "_dialects" and name[2:] and (PACKAGE / layer / name[2]).is_dir():
        return (name[2] == "_common" and ORDER.index(module[0]) >= ORDER.index(layer)) or tuple(name[1:3]) == module[:2]
    return ORDER.index(layer) <= ORDER.index(module[0])


@pytest.mark.xfail(reason="the modules are being moved into their layers")
def test_imports_point_one_way():
    imports = [(module, name) for module, path in MODULES.items() for name in imports_of(ast.parse(path.read_bytes()))]
    assert len(imports) > len(MODULES)
    assert [(module, name) for module, name in imports if not is_allowed(module, name)] == []


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_chunk", "blockfold._messages.message"),
        ("_wire.sse", "blockfold._dialects._common.make"),
        ("_dialects.cohere.stream", "blockfold._dialects.ollama.stream"),
        ("__init__", "blockfold.ui"),
        ("_decoder", "anyio"),
        ("_chunk", "json"),
        ("_streams.sources", "httpx"),
    ],
)
def test_a_wrong_import_is_noticed(module, name):
    assert not is_allowed(tuple(module.split(".")), name.split("."))


def test_the_core_loads_no_edge_and_no_event_loop():
    code = "import sys, blockfold; blockfold.Decoder('ollama'); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "blockfold._dialects.ollama" in loaded
    assert not loaded & {"asyncio", "trio", *(f"blockfold.{edge}" for edge in EDGES)}
