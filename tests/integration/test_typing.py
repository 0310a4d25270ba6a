import re
import shutil
import subprocess
import sys

import pytest
from mypy import api

from tests.helpers import ROOT

PROGRAM = """
from typing import Any, assert_type
import blockfold

async def main(response: object) -> None:
    async with blockfold.stream(response) as stream:
        async for chunk in stream:
            assert_type(chunk.text, str)
            for block in chunk.finished:
                if block["type"] == "tool_call":
                    assert_type(block["args"], dict[str, Any])
                elif block["type"] == "text":
                    indexed: blockfold.blocks.TextContentBlock = block
                    assert_type(block["index"], int)
    for whole in stream.message.content_blocks:
        if whole["type"] == "text":
            assert_type(whole, blockfold.blocks.TextContentBlock)
            whole["args"]
    assert_type(sum([chunk], blockfold.Chunk()), blockfold.Chunk)
    blockfold.Message(stream.message.content_blocks, "user")
"""
# The first lines must pass, and each that follows "# Mistakes" must fail.
USES = """
from langchain_core.messages import AIMessage
import blockfold
from blockfold import Message, blocks

def show(block: blocks.ContentBlock, item: blockfold.RunItem) -> None: ...

def use(chunk: blockfold.Chunk, message: Message) -> None:
    for fragment in chunk.content_blocks:
        print(fragment["index"] + 1)
        show(fragment, chunk)
    AIMessage(content_blocks=message.content_blocks)
    message.replace(content="Noon.", role="user")
    # Mistakes
    blockfold.stream(b"", "antropic")
    blockfold.to_request([message], "openai")
    blockfold.encode(message, "ollama")
    Message("", "asistant")
    Message("", dialect="antropic")
    message.replace(contents="Noon.")
    print(message.tool_calls[0]["arguments"])
    print([block["txet"] for block in message.content_blocks if block["type"] == "text"])
    print(last["txet"] if (last := message.content_blocks.pop())["type"] == "text" else "")
    message.content_blocks.append({"type": "text", "txet": "Noon."})
"""


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_type_checker_finds_each_mistake_and_nothing_else(checker, tmp_path):
    (tmp_path / "uses.py").write_text(USES)
    commands = {
        "mypy": [sys.executable, "-m", "mypy", "--strict"],
        "pyright": [ROOT / "tests/integration/js/node_modules/.bin/pyright", "--pythonpath", sys.executable],
    }
    report = subprocess.run([*commands[checker], "uses.py"], cwd=tmp_path, capture_output=True, text=True).stdout
    lines = USES.splitlines()
    mistakes = range(lines.index("    # Mistakes") + 2, len(lines) + 1)
    assert {int(number) for number in re.findall(r"uses.py:(\d+).* error:", report)} == set(mistakes), report


def test_strict_mypy_narrows_a_block_by_its_type(tmp_path):
    report, _, _ = api.run(
        ["--strict", "--config-file=", "--no-error-summary", f"--cache-dir={tmp_path}", "-c", PROGRAM]
    )
    assert [line.partition("error: ")[2] for line in report.splitlines() if "error" in line] == [
        'TypedDict "TextContentBlock" has no key "args"  [typeddict-item]'
    ]


MISSPELLINGS = [
    ("_chunks/fragments.py", 'return {"type": kind, "text": piece', 'return {"type": kind, "txet": piece'),
    ("_dialects/anthropic/blocks.py", "annotations=annotations", "anotations=annotations"),
    ("_dialects/anthropic/history.py", 'block["tool_call_id"]', 'block["tool_callid"]'),
    ("_dialects/openai/chat/reasoning.py", "id=detail_id", "idd=detail_id"),
    ("_dialects/cohere/blocks.py", "cited_text=", "cited_txt="),
    ("_chunks/usage.py", '"total_tokens": input_tokens', '"totl_tokens": input_tokens'),
    ("_accumulate/answer.py", 'self._fold.facts["usage"] =', 'self._fold.facts["usgae"] ='),
    ("_messages/message.py", '"is_error": bool', '"iserror": bool'),
    ("redis/_log.py", 'record["request_id"] =', 'record["requestid"] ='),
    ("_requests/portable.py", 'block["base64"] =', 'block["base46"] ='),
]


def test_a_misspelt_key_fails_mypy(tmp_path):
    package = shutil.copytree(ROOT / "src" / "blockfold", tmp_path / "blockfold")
    for name, right, wrong in MISSPELLINGS:
        (package / name).write_text((package / name).read_text().replace(right, wrong))
    options = "--strict", "--config-file=", "--follow-imports=skip", f"--cache-dir={tmp_path / 'cache'}"
    report, _, _ = api.run([*options, str(package)])
    misspelt = [line for line in report.splitlines() if "[typeddict" in line or "[call-arg]" in line]
    assert [name for name, _, _ in MISSPELLINGS if not any(name in line for line in misspelt)] == []
