"""Each hostile input runs in a process of its own, under a memory cap."""

import subprocess
import sys

import pytest

from blockfold import LimitError
from tests.helpers import DEMO, ROOT, chat, chat_call, cut, decode, sse, through_json, whole

PRELUDE = """
import itertools, resource, struct, zlib
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from tests.helpers import *
import blockfold
def endless(first, again, **options):
    try:
        blockfold.stream_sync(itertools.chain([first], itertools.repeat(again)), **options).collect()
    except blockfold.BlockfoldError as error:
        return Outcome(error.partial, [], error)
def gemini(path):
    call = {"name": "f", "willContinue": True, "partialArgs": [{"jsonPath": path, "numberValue": 1}]}
    return {"candidates": [{"content": {"parts": [{"text": "kept"}, {"functionCall": call}]}}]}
kept = sse(chat(content="kept"))
prelude = struct.pack(">II", 2**32 - 1, 0)
huge_frame = prelude + struct.pack(">I", zlib.crc32(prelude))
"""
HOSTILE = {
    "an endless line": 'endless(kept + b"data: ", b"x" * 2**16)',
    "an endless stream": 'endless(kept, sse(chat(content="x" * 2**13)))',
    "an endless stream of comments": 'endless(kept, b":" * 2**16 + b"\\n\\n")',
    "an endless stream of events": 'endless(chat(content="kept"), chat(content="x"), max_bytes=10**6)',
    "an endless stream of chunks": "endless(whole(kept, DONE).chunks[0], blockfold.Chunk(), max_bytes=10**6)",
    "an endless JSON body": 'endless(kept[6:] + b\'{"a":"\', b"x" * 2**16)',
    "deep nesting": 'decode(kept, b\'data: {"a":\' + b"[" * 10**5 + b"]" * 10**5 + b"}\\n\\n")',
    "a frame that claims 4 GB": 'decode(aws({"contentBlockDelta": {"delta": {"text": "kept"}}}), huge_frame)',
    "a huge array position": 'decode(gemini("$.a[1000000000000]"))',
    "a deep path": 'decode(gemini("$" + ".a" * 10**5))',
}


def run(code):
    result = subprocess.run(
        [sys.executable, "-c", PRELUDE + code], cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    assert result.stderr == ""
    return result.stdout.split()


capped = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")


@capped
@pytest.mark.parametrize("attack", HOSTILE.values(), ids=HOSTILE)
def test_past_a_limit_comes_a_limit_error(attack):
    assert run(f"outcome = {attack}; print(type(outcome.error).__name__, outcome.message.text[:4])") == [
        "LimitError",
        "kept",
    ]


@capped
def test_a_huge_index_is_only_a_label():
    code = """
for events in (
    [chat_call("{}", "f", index=10**12, id="1"), chat("stop")],
    [{"type": "content_block_delta", "index": 10**12, "delta": {"type": "text_delta", "text": "a"}},
     {"type": "message_stop"}],
    [{"type": "response.output_text.delta", "output_index": 10**12, "content_index": 10**12, "delta": "a"},
     {"type": "response.completed"}],
):
    print([block["index"] < 2**53 for block in whole(*events).finished])
"""
    assert run(code) == ["[True]"] * 3


@pytest.mark.parametrize(
    ("depth", "kind"), [(400, "tool_call"), (401, "invalid_tool_call"), (10**5, "invalid_tool_call")]
)
def test_arguments_that_nest_too_deep_make_an_invalid_call(depth, kind):
    message = whole(sse(chat_call('{"a":' * depth + "1" + "}" * depth, "f", id="1"), chat("tool_calls"))).message
    assert through_json(message).content_blocks[0]["type"] == kind


def test_max_bytes_keeps_the_same_part_however_the_input_is_cut():
    outcomes = [decode(*cut(DEMO, size), max_bytes=6000) for size in (1, 999, len(DEMO))]
    assert all(
        type(outcome.error) is LimitError and outcome.message == decode(DEMO[:6000]).message for outcome in outcomes
    )
    assert whole(DEMO, max_bytes=len(DEMO)).message.complete


def test_a_huge_first_frame_is_known_by_its_checksum():
    assert type(decode(bytes.fromhex("ffffffff00000000ffffffff")).error) is LimitError
