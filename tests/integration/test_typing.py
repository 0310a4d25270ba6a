from mypy import api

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
                    assert_type(block, blockfold.blocks.TextContentBlock)
                    block["args"]
    assert_type(sum([chunk], blockfold.Chunk()), blockfold.Chunk)
    blockfold.Message(stream.message.content_blocks, "user")
"""


def test_strict_mypy_narrows_a_block_by_its_type(tmp_path):
    report, _, _ = api.run(
        ["--strict", "--config-file=", "--no-error-summary", f"--cache-dir={tmp_path}", "-c", PROGRAM]
    )
    assert [line.partition("error: ")[2] for line in report.splitlines() if "error" in line] == [
        'TypedDict "TextContentBlock" has no key "args"  [typeddict-item]'
    ]
