import json
import subprocess
import sys

import pytest

import blockfold
from blockfold import Message, otel

USAGE = {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13, "input_token_details": {"cache_read": 0}}
BLOCKS = [
    {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "c2ln"}},
    {"type": "text", "text": "Noon."},
    {"type": "tool_call", "id": "1", "name": "tide", "args": {"port": "Brest"}},
]
ANSWER = Message(BLOCKS, id="msg_1", model="claude-x", dialect="anthropic", usage=USAGE, finish_reason="tool_call")


def test_the_attributes_hold_no_content():
    assert otel.attributes(ANSWER) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.response.id": "msg_1",
        "gen_ai.response.model": "claude-x",
        "gen_ai.response.finish_reasons": ["tool_call"],
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 4,
        "gen_ai.usage.cache_read.input_tokens": 0,
    }


def test_content_comes_when_asked_for_and_without_signatures():
    parts = [
        {"type": "reasoning", "content": "Hm."},
        {"type": "text", "content": "Noon."},
        {"type": "tool_call", "id": "1", "name": "tide", "arguments": {"port": "Brest"}},
    ]
    said = json.loads(otel.attributes(ANSWER, content=True)["gen_ai.output.messages"])
    assert said == [{"role": "assistant", "parts": parts, "finish_reason": "tool_call"}]


def test_a_result_is_a_tools_span():
    failure = Message("No such port.", "tool", tool_call_id="1", is_error=True)
    expected = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "1", "error.type": "_OTHER"}
    assert otel.attributes(failure) == expected
    assert otel.attributes(failure, content=True) == expected | {"gen_ai.tool.call.result": "No such port."}


def test_a_stream_adds_its_time_to_the_first_token():
    stream = blockfold.stream_sync(blockfold.fake_stream("Noon.", "gemini"))
    stream.collect()
    found = otel.attributes(stream, provider="gcp.vertex_ai")
    assert found["gen_ai.response.time_to_first_chunk"] == stream.time_to_first_token
    assert (found["gen_ai.operation.name"], found["gen_ai.provider.name"]) == ("generate_content", "gcp.vertex_ai")


def test_it_imports_nothing_of_opentelemetry():
    code = "import sys, blockfold.otel; print([name for name in sys.modules if 'opentelemetry' in name])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("block", "modality", "mime_type"),
    [
        ({"type": "image", "url": "data:image/png;base64,Tm9vbi4="}, "image", "image/png"),
        ({"type": "file", "base64": "Tm9vbi4=", "mime_type": "application/pdf"}, "document", "application/pdf"),
        ({"type": "text-plain", "text": "Noon.", "mime_type": "text/plain"}, "document", "text/plain"),
    ],
)
def test_inline_data_is_a_blob(block, modality, mime_type):
    (said,) = json.loads(otel.attributes(Message([block]), content=True)["gen_ai.output.messages"])
    assert said["parts"] == [{"type": "blob", "modality": modality, "mime_type": mime_type, "content": "Tm9vbi4="}]


def test_a_run_is_not_one_span():
    with pytest.raises(TypeError, match="each step"):
        otel.attributes(blockfold.Run([]))


def test_a_failed_stream_tells_the_kind_of_its_error():
    error = blockfold.ProviderError("Private words.", status=529)
    stream = blockfold.stream_sync(blockfold.fake_stream("At noon.", "anthropic", after=1, error=error))
    with pytest.raises(blockfold.ProviderError):
        stream.collect()
    assert otel.attributes(stream)["error.type"] == "overloaded"
    assert otel.attributes(stream.message)["error.type"] == "_OTHER"


def test_cache_writes_have_the_conventions_name():
    answer = Message("Noon.", usage=USAGE | {"input_token_details": {"cache_creation": 4}})
    assert otel.attributes(answer)["gen_ai.usage.cache_write.input_tokens"] == 4


def test_an_answer_that_broke_off_has_the_finish_reason_error():
    stream = blockfold.stream_sync(blockfold.fake_stream("At twenty past two.", "anthropic", after=2))
    with pytest.raises(blockfold.TruncatedStreamError):
        stream.collect()
    for source in (stream, stream.message):
        assert otel.attributes(source)["gen_ai.response.finish_reasons"] == ["error"]
