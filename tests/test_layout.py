"""The import order of docs/architecture.md. Imports for typing, and those inside functions, count too."""

import ast
import graphlib
import subprocess
import sys

import pytest

from tests import made_up
from tests.helpers import ROOT
from tests.made_up.parts import TURN

PACKAGE = ROOT / "src" / "blockfold"
CORE = [
    "_errors",
    "_json",
    "blocks",
    "_wire",
    "_chunks",
    "_accumulate",
    "_contracts",
    "_dialects",
    "_messages",
    "_decode",
    "_io",
]
# `blockfold/__init__.py` names these features, and the rest may import from it.
EXPORTED_FEATURES = ["_transforms", "transforms", "_requests", "_runs", "_serving", "_gateway", "otel"]
OUTER_FEATURES = ["ui", "redis", "langchain", "_cli", "__main__"]
# A module may import those before it, and those in its own folder.
ORDER = [*CORE, *EXPORTED_FEATURES, "_old_pickles", "__init__", *OUTER_FEATURES]
# An error names the `Message` in its `partial`, and makes an empty one through the package's lazy attribute.
MESSAGE_IN_ERRORS = {"blockfold._messages.message.Message", "blockfold"}
# A vendor's formats may share that vendor's files. These are the only files of a vendor that anyone else imports.
BORROWED = {
    # Claude and Gemini are also served through other vendors' formats.
    "anthropic.caching": {"bedrock.settings", "openai.chat.settings"},
    "anthropic.claude_settings": {"bedrock.settings", "openai.chat.servers", "openai.chat.settings"},
    "anthropic.models": {"bedrock.settings", "openai.chat.settings"},
    "google.formats": {"openai.chat.history"},
    "google.models": {"openai.chat.servers"},
    # A vendor's WebSocket format reuses the reading of its HTTP one.
    "google.gemini.blocks": {"google.live.stream"},
    "openai.responses.stream": {"openai.realtime.stream"},
    # Others have copied OpenAI's spelling of tools.
    "openai.settings": {"anthropic.settings", "cohere.settings", "ollama.settings"},
    "openai.formats": {"_gateway.answer_writer"},
}
LIBRARIES = {
    "json": {"_json"},
    "orjson": {"_json"},
    "typing_extensions": {"blocks", "_runs"},
    "anyio": {"_io", "_runs", "_serving", "redis", "langchain"},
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
    if is_message_in_errors(module, name):
        return True
    imported = module_of(name)
    if imported[0] == "_dialects" and len(imported) > 2:
        importer = ".".join(module).removeprefix("_dialects.")
        folder = imported[:-1]
        return module[: len(folder)] == folder or importer in BORROWED.get(".".join(imported[1:]), ())
    return ORDER.index(imported[0]) <= ORDER.index(module[0])


def is_message_in_errors(module, name):
    return module == ("_errors", "__init__") and ".".join(name) in MESSAGE_IN_ERRORS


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
        module: {
            module_of(name)
            for name in imports_of(tree)
            if name[0] == "blockfold" and not is_message_in_errors(module, name)
        }
        for module, tree in TREES.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_chunks.fold", "blockfold._messages.message"),
        ("_wire.sse", "blockfold._chunks.make"),
        ("_errors.kinds", "blockfold._messages.message.Message"),
        ("_decode.decoder", "blockfold._transforms.stage"),
        ("_io.intake", "blockfold._runs.run"),
        ("_io.intake", "blockfold.Run"),
        ("_dialects.cohere.stream", "blockfold._dialects.ollama.stream"),
        ("_dialects.cohere.stream", "blockfold._dialects.openai.settings"),
        ("_dialects.openai.chat.stream", "blockfold._dialects.openai.responses.stream"),
        ("_decode.decoder", "blockfold._dialects.anthropic.stream"),
        ("__init__", "blockfold.ui"),
        ("_decode.decoder", "anyio"),
        ("_chunks.fold", "json"),
        ("_io.sources", "httpx"),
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


def modules_loaded_by(code, data=b""):
    """The modules that a fresh interpreter has after it has run the code, with the data as its input."""
    command = [sys.executable, "-c", f"import sys, blockfold; {code}; print(*sys.modules)"]
    return set(subprocess.check_output(command, input=data).decode().split())


def test_the_core_loads_no_feature_and_no_event_loop():
    loaded = modules_loaded_by("blockfold.Decoder('ollama')")
    assert "blockfold._dialects.ollama" in loaded
    assert not loaded & {"asyncio", "trio", *(f"blockfold.{name}" for name in EXPORTED_FEATURES + OUTER_FEATURES)}


def test_recognising_a_dialect_loads_no_other():
    data = b"".join(made_up.write("anthropic", TURN).reads)
    loaded = modules_loaded_by("assert blockfold.stream_sync(sys.stdin.buffer).collect().complete", data)
    folders = {name.split(".")[2] for name in loaded if name.startswith("blockfold._dialects.")}
    assert folders & {module[1] for module in MODULES if module[0] == "_dialects"} == {"anthropic"}
