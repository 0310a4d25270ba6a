"""What the gateway answers when it has no upstream."""

from importlib.resources import files
from typing import Any

import blockfold
from blockfold import Request, Stream

SAMPLE = blockfold.normalize(files("blockfold._cli").joinpath("demo.json").read_bytes())


def replay(request: Request) -> Stream:
    """The sample, without its web search. It calls the client's first tool, unless that has just answered."""
    sent = request.translate("anthropic")
    names = [tool["name"] for tool in sent.body.get("tools") or () if "input_schema" in tool]
    blocks: list[Any] = [SAMPLE.content_blocks[0], SAMPLE.text]
    if names and request.messages[-1].role != "tool":
        call = {**SAMPLE.tool_calls[0], "name": names[0], "extras": {"caller": {"type": "direct"}}}
        blocks.append(call)
    data = blockfold.fake_stream(SAMPLE.replace(content=blocks), "anthropic")
    return blockfold.stream(data, transforms=[sent.restore])
