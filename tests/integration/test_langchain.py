from functools import reduce
from operator import add
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core import messages as lc
from langchain_core.messages import content as lc_content

import blockfold
from blockfold import Message
from blockfold.langchain import from_langchain, to_chunks, to_chunks_sync, to_langchain
from tests import made_up
from tests.helpers import DEMO, chat, chat_call, decode, whole
from tests.integration.corpus import bodies, name_of, needs_corpus, streams
from tests.integration.sdk_types import faults, fields_of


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
    assert (converted.content_blocks, from_langchain(converted)) == (message.content_blocks, message)
    if not any("contradicts what was streamed" in warning for warning in message.warnings):
        summed = reduce(add, to_chunks_sync(chunks))
        assert from_langchain(summed) == message
        assert sorted(summed.tool_calls, key=lambda call: call["id"]) == sorted(
            converted.tool_calls, key=lambda call: call["id"]
        )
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
