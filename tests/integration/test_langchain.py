import json
from functools import reduce
from operator import add
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_anthropic import ChatAnthropic
from langchain_core import messages as lc
from langchain_core.messages import content as lc_content
from langchain_openai import ChatOpenAI

import blockfold
from blockfold import Message
from blockfold.langchain import from_langchain, to_chunks, to_chunks_sync, to_langchain
from tests import made_up
from tests.helpers import DEMO, chat, chat_call, decode, whole
from tests.integration.corpus import bodies, name_of, needs_corpus, streams
from tests.integration.sdk_types import faults, fields_of
from tests.made_up.parts import TURN


def test_the_block_types_are_langchains_key_for_key():
    assert blockfold.blocks.KNOWN_BLOCK_TYPES == lc_content.KNOWN_BLOCK_TYPES
    for ours in (*get_args(blockfold.blocks.ContentBlock), *get_args(blockfold.blocks.Annotation)):
        hints, required = fields_of(getattr(lc_content, ours.__name__))
        assert (ours.__annotations__.keys(), ours.__required_keys__) == (hints.keys(), required)


def check(outcome):
    message, chunks, _ = outcome
    fragments = [
        {k: v for k, v in block.items() if k != "replace"} for chunk in chunks for block in chunk.content_blocks
    ]
    assert faults([*message.content_blocks, *outcome.finished, *fragments], list[lc_content.ContentBlock]) == []
    converted = to_langchain(message)
    assert (from_langchain(converted), converted.text) == (message, message.text)
    if message.dialect not in ("anthropic", "openai-chat", "openai-responses"):
        assert converted.content_blocks == message.content_blocks
    if not any("contradicts what was streamed" in warning for warning in message.warnings):
        summed = reduce(add, to_chunks_sync(chunks))
        assert from_langchain(summed) == message
        assert {call["id"]: call["args"] for call in summed.tool_calls} == {
            call["id"]: call["args"] for call in message.tool_calls
        }
        assert summed.usage_metadata == message.usage


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
@given(st.data())
def test_generated_answers_convert_and_add_up(dialect, data):
    check(whole(data.draw(made_up.answers(dialect)).data))


@needs_corpus
@pytest.mark.parametrize("path", [*streams(), *bodies()], ids=name_of)
def test_recordings_convert_and_add_up(path):
    check(decode(path.read_bytes()))


async def test_text_streams_as_it_comes():
    pieces = [chunk.text async for chunk in to_chunks(blockfold.stream(DEMO)) if chunk.text]
    assert (len(pieces) > 10, "".join(pieces)) == (True, whole(DEMO).message.text)


def test_langchain_never_gets_to_repair_a_cut_off_call():
    chunks = list(to_chunks_sync(whole(chat_call('{"path": "/ho', "delete", id="1"), chat("length")).chunks))
    assert not any(reduce(add, chunks[:count]).tool_calls for count in range(1, len(chunks) + 1))
    assert [call["name"] for call in reduce(add, chunks).invalid_tool_calls] == ["delete"]


@pytest.mark.parametrize(
    "message",
    [
        Message("a", "system"),
        Message([{"type": "image_url", "image_url": "u"}], "user"),
        Message("no", "tool", tool_call_id="c", is_error=True),
    ],
)
def test_the_other_roles_convert_both_ways(message):
    assert from_langchain(to_langchain(message)) == message


def test_a_message_from_one_of_langchains_own_models_keeps_its_signature_and_calls():
    content = [
        {"type": "thinking", "thinking": "hm", "signature": "s"},
        {"type": "tool_use", "id": "1", "name": "f", "input": {}},
    ]
    calls = [{"id": call_id, "name": "f", "args": {}} for call_id in "12"]
    message = from_langchain(lc.AIMessage(content, tool_calls=calls, response_metadata={"model_provider": "anthropic"}))
    assert blockfold.to_request([message], "anthropic")["messages"][0]["content"] == [
        *content,
        content[1] | {"id": "2"},
    ]


def anthropic_model(server):
    return ChatAnthropic(model="m", api_key="dummy", base_url=server.url, max_retries=0)


def test_signed_thinking_goes_back_through_langchains_model(server):
    answer = made_up.write("anthropic", [TURN[0], TURN[2]])
    server.answer(*answer.reads)
    list(anthropic_model(server).stream(["When?", to_langchain(whole(answer.data).message), "Why?"]))
    assert json.loads(server.requests[0])["messages"][1]["content"] == answer.body["content"]


@pytest.mark.parametrize("convert", [lambda total: total, lc.message_chunk_to_message], ids=["chunk", "message"])
def test_a_call_that_langchains_model_repaired_is_invalid_again(server, convert):
    events = [{"type": "message_start", "message": made_up.write("anthropic", TURN).events[0]["message"]}]
    for index, text in enumerate(['{"path": "/a"}', '{"path": "/']):
        call = {"type": "tool_use", "id": f"c{index}", "name": "rm", "input": {}}
        events += [
            {"type": "content_block_start", "index": index, "content_block": call},
            {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": "input_json_delta", "partial_json": text},
            },
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 1}})
    server.answer(*made_up.framed("anthropic", [*events, {"type": "message_stop"}]))
    model = anthropic_model(server).bind_tools([{"name": "rm", "description": "", "input_schema": {"type": "object"}}])
    message = from_langchain(convert(reduce(add, model.stream("Go"))))
    assert [call["args"] for call in message.tool_calls] == [{"path": "/a"}]
    assert ([call["id"] for call in message.invalid_tool_calls], message.finish_reason) == (["c1"], "length")


@pytest.mark.parametrize(("args", "position", "runs"), [('{"a": "/', "last", 0), ("", None, 0), ("", "last", 1)])
def test_langchains_chunks_give_only_calls_that_the_model_finished(args, position, runs):
    chunk = lc.AIMessageChunk("", tool_call_chunks=[{"id": "1", "name": "f", "args": args}], chunk_position=position)
    message = from_langchain(chunk)
    assert (len(message.tool_calls), len(message.invalid_tool_calls)) == (runs, 1 - runs)


@pytest.mark.parametrize("convert", [from_langchain, to_langchain])
def test_a_list_is_not_a_message(convert):
    with pytest.raises(TypeError, match="expected one"):
        convert([])


def test_redacted_thinking_and_renamed_server_tools_go_back_through_langchains_model(server):
    content = [
        {"type": "redacted_thinking", "data": "abc"},
        {"type": "server_tool_use", "id": "s1", "name": "bash_code_execution", "input": {"command": "ls"}},
        {"type": "bash_code_execution_tool_result", "tool_use_id": "s1", "content": {"stdout": "a"}},
    ]
    message = blockfold.normalize({"content": content, "stop_reason": "end_turn"})
    server.answer(*made_up.write("anthropic", [TURN[2]]).reads)
    list(anthropic_model(server).stream(["When?", to_langchain(message), "Why?"]))
    assert json.loads(server.requests[0])["messages"][1]["content"] == content


def sent_by_chat_openai(server, message, dialect):
    server.answer(*made_up.write(dialect, [TURN[2]]).reads)
    model = ChatOpenAI(model="m", api_key="dummy", base_url=server.url, use_responses_api=dialect != "openai-chat")
    list(model.stream([to_langchain(message)]))
    return json.loads(server.requests[0])


def test_responses_items_go_back_through_langchains_model(server):
    text = {"type": "output_text", "text": "a", "annotations": []}
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "q"}},
        {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": [text]},
        {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "run", "input": "x = 1"},
        {"type": "apply_patch_call", "id": "ap_1", "call_id": "c2", "status": "completed", "operation": {"diff": "+"}},
    ]
    hosted = {"environment": {"type": "container_reference"}, "action": {"commands": ["ls"]}}
    shell = [  # ChatOpenAI leaves these out, also from its own messages.
        {"type": "shell_call", "id": "sh_1", "call_id": "c3", **hosted},
        {"type": "shell_call_output", "id": "sho_1", "call_id": "c3", "output": [{"stdout": "a"}]},
    ]
    message = blockfold.normalize({"object": "response", "output": [*items, *shell]})
    assert sent_by_chat_openai(server, message, "openai-responses")["input"] == items


def test_groqs_tools_are_no_content_parts(server):
    tool = {"type": "search", "arguments": '{"query": "q"}', "output": "found"}
    message = blockfold.normalize({"choices": [{"message": {"content": "a", "executed_tools": [tool]}}]})
    (sent,) = sent_by_chat_openai(server, message, "openai-chat")["messages"]
    assert sent["content"] == [{"type": "text", "text": "a"}]


def test_all_chunks_of_an_answer_have_one_id():
    assert {chunk.id for chunk in to_chunks_sync(whole(DEMO).chunks)} == {whole(DEMO).message.id}


@pytest.mark.parametrize(("thought", "sent"), [("Hm.", "Hm."), ("", " ")])
def test_deepseeks_reasoning_goes_back(thought, sent):
    message = lc.AIMessage(
        "",
        tool_calls=[{"id": "1", "name": "f", "args": {}}],
        additional_kwargs={"reasoning_content": thought},
        response_metadata={"model_provider": "deepseek"},
    )
    assert blockfold.to_request([from_langchain(message)], "openai-chat")["messages"][0]["reasoning_content"] == sent


def test_the_developer_role_converts_both_ways():
    message = Message("Be brief.", "developer")
    assert from_langchain(to_langchain(message)) == message
    assert from_langchain(lc.ChatMessage("Be brief.", role="developer")).role == "developer"
