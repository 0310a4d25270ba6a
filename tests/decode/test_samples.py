import json

import pytest

import blockfold
from tests.helpers import SAMPLES, cut, decode, without_ids

OUTCOMES = {
    type(None): "complete",
    blockfold.ProviderError: "provider_error",
    blockfold.TruncatedStreamError: "truncated",
}
THINK_TAGS = {True: ("<think>", "</think>"), "open": ("", "</think>"), None: None}


def streams(folder):
    return [
        pytest.param(path, id=f"{path.parent.name}/{path.stem}")
        for path in sorted(folder.glob("*/*"))
        if path.suffix != ".json"
    ]


@pytest.mark.parametrize("size", [1, 10**6])
@pytest.mark.parametrize("path", streams(SAMPLES / "quirks"))
def test_quirk_gives_its_facts(path, size):
    facts = json.loads(path.with_suffix(".facts.json").read_bytes())
    tags = THINK_TAGS[facts.get("options", {}).get("think_tags")]
    message, chunks, error = decode(*cut(path.read_bytes(), size), think_tags=tags)
    assert OUTCOMES[type(error)] == facts["outcome"]
    assert (message.dialect, message.text, message.reasoning) == (path.parent.name, facts["text"], facts["reasoning"])
    calls = [block for block in message.content_blocks if block["type"] in ("tool_call", "invalid_tool_call")]
    for call, expected in zip(calls, facts["tool_calls"], strict=True):
        args = call["args"] if call["type"] == "tool_call" else None
        assert (call["id"], call["name"], args) == (expected["id"] or call["id"], expected["name"], expected["args"])
    assert all(signature in json.dumps(message.content_blocks) for signature in facts["signatures"])
    assert (message.usage or {}).get("output_tokens") == facts["output_tokens"]
    assert blockfold.merge(chunks) == message


@pytest.mark.parametrize("path", streams(SAMPLES / "pairs"))
def test_recorded_stream_equals_its_whole_body(path):
    body = blockfold.normalize(path.with_suffix(".whole.json").read_bytes())
    assert without_ids(blockfold.stream_sync(path.open("rb")).collect()) == without_ids(body)
