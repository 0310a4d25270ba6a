"""An answer goes to a client of another format, and comes back in whatever history that client makes of it."""

import json
import re

import anyio
import pytest

from blockfold import (
    Chunk,
    InvalidDataError,
    MalformedStreamError,
    Message,
    encode,
    from_request,
    normalize,
    to_request,
    to_response,
)
from tests import made_up
from tests.gateway.test_encoder import CALL, every_target, written
from tests.helpers import chat_body, decode, whole
from tests.runs.made_up import QUESTION, call, result, text

END = Chunk(complete=True, finish_reason="tool_call")
every_dialect = pytest.mark.parametrize("dialect", made_up.DIALECTS)


def calling(arguments, **fields):
    function = {"name": "tide", "arguments": arguments}
    return normalize(chat_body("tool_calls", tool_calls=[{"id": "1", "function": function}], **fields))


def echoed(chunks, target):
    """The history that the gateway reads, after a client has sent the answer back with a result for each call."""
    seen = whole(*written(chunks, target)).message
    history = [QUESTION, seen, *(result(each["id"]) for each in seen.tool_calls)]
    return from_request(to_request(history, target), target)


def fragment(kind, index, piece="", **extras):
    return Chunk([{"type": kind, "index": index, kind: piece, "extras": extras}])


@every_target
def test_a_call_without_arguments_keeps_its_place(target):
    header = Chunk([{"type": "tool_call_chunk", "index": 0, "id": "0", "name": "now", "args": ""}])
    closing = Chunk(finished=[{"type": "tool_call", "index": 0, "id": "0", "name": "now", "args": {}}])
    for options in ({}, {"live_arguments": True}):
        seen = whole(*written([header, call("1", 1), closing, END], target, **options)).message
        assert [each["name"] for each in seen.tool_calls] == ["now", "look"]


@every_target
@pytest.mark.parametrize("arguments", ["{'port': 1}", '{"port": 1'])
def test_a_malformed_call_goes_out_as_it_is_or_as_an_error(target, arguments):
    if target.startswith("openai") and arguments.endswith("}"):
        seen = normalize(to_response(calling(arguments), target))
        assert (seen.invalid_tool_calls[0]["args"], seen.finish_reason) == (arguments, "tool_call")
    else:
        with pytest.raises(MalformedStreamError, match="not a JSON object; what"):
            to_response(calling(arguments), target)


@every_dialect
def test_the_answer_to_a_malformed_call_reaches_the_model(dialect):
    sent = json.dumps(to_request([QUESTION, calling("{'port': 1}"), result("1", "No JSON.")], dialect))
    assert "No JSON." in sent and "invalid_json" in sent


@every_target
def test_unsigned_reasoning_comes_back_for_a_provider_that_wants_it(target):
    chunks = [Chunk(dialect="openai-chat"), fragment("reasoning", 0, "Plan."), call("1", 1), END]
    history = echoed(chunks, target)
    assert to_request(history, "openai-chat", server="deepseek")["messages"][1]["reasoning_content"] == "Plan."
    assert "thinking" not in json.dumps(to_request(history, "anthropic"))


@every_target
def test_a_signature_that_comes_after_the_last_call_comes_back(target):
    late = fragment("reasoning", 0, signature="bGF0ZQ==")
    chunks = [Chunk(dialect="bedrock-converse"), fragment("reasoning", 0, "Plan."), call("1", 1), late, END]
    assert "bGF0ZQ==" in json.dumps(to_request(echoed(chunks, target), "bedrock-converse"))


@every_target
def test_a_signed_block_that_another_interrupts_comes_back_whole(target):
    pieces = [fragment("reasoning", 0, "Pl"), text("Hm.", 1), fragment("reasoning", 0, "an.", signature="c2ln")]
    history = echoed([Chunk(dialect="anthropic"), *pieces, call("1", 2), END], target)
    thinking = to_request(history, "anthropic")["messages"][1]["content"][0]
    assert thinking == {"type": "thinking", "thinking": "Plan.", "signature": "c2ln"}


def test_a_signature_survives_a_client_that_shortens_call_ids():
    thought = {"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "c2ln"}}
    items = to_response(Message([thought, CALL], dialect="anthropic"), "openai-responses")["output"]
    items[-1]["call_id"] = items[-1]["call_id"][:64]
    output = {"type": "function_call_output", "call_id": items[-1]["call_id"], "output": "Noon."}
    answer, outcome = from_request({"input": [*items, output]}, "openai-responses")
    assert (answer.content_blocks, outcome.tool_call_id) == ([thought, CALL], "1")


def test_an_anthropic_client_gets_a_legal_id():
    (block,) = to_response(Message([CALL | {"id": "functions.tide:0"}]), "anthropic")["content"]
    assert re.fullmatch(r"[A-Za-z0-9_-]+", block["id"])


@every_target
def test_a_result_whose_call_was_trimmed_away_becomes_the_users_words(target):
    body = to_request([QUESTION, Message([CALL]), result("1", "Noon.")], target)
    for messages in body.values():
        del messages[:2]
    (message,) = from_request(body, target)
    assert (message.role, message.text.endswith("Noon.")) == ("user", True)


def test_to_request_puts_a_late_result_after_its_call_and_a_second_one_into_words():
    sent = to_request([Message([CALL]), QUESTION, result("1"), result("1")], "openai-chat", server="openai")["messages"]
    assert [message["role"] for message in sent] == ["assistant", "tool", "user", "user"]


def test_results_alone_may_continue_an_earlier_request():
    assert to_request([result("1")], "openai-chat")["messages"][0]["role"] == "tool"


@every_dialect
def test_a_result_that_holds_another_providers_block_goes_as_text(dialect):
    found = Message([{"type": "tool_reference", "tool_name": "AddEvent"}], "tool", tool_call_id="1")
    assert "AddEvent" in json.dumps(to_request([QUESTION, Message([CALL]), found], dialect))


@every_dialect
@pytest.mark.parametrize("kind", ["additional_tools", "compaction_trigger"])
def test_an_item_that_only_steers_the_server_goes_to_its_own_dialect_alone(dialect, kind):
    history = from_request({"input": [{"type": kind}, {"role": "user", "content": "When?"}]}, "openai-responses")
    assert [message.role for message in history] == ["user", "user"]
    assert (kind in json.dumps(to_request(history, dialect))) == (dialect == "openai-responses")


def test_gemini_pairs_by_name_and_takes_one_part_for_a_list():
    outcome = {"functionResponse": {"id": "own", "name": "tide", "response": {"output": "Noon."}}}
    contents = [{"role": "model", "parts": {"functionCall": {"name": "tide"}}}, {"parts": [outcome]}]
    body = {"system_instruction": {"parts": {"text": "Be brief."}}, "contents": contents}
    system, answer, outcome = from_request(body, "gemini")
    assert (system.text, outcome.tool_call_id) == ("Be brief.", answer.tool_calls[0]["id"])


@pytest.mark.parametrize(
    ("dialect", "body", "words"),
    [
        ("gemini", {"systemInstruction": {"parts": "Be brief."}, "contents": []}, "must be an object"),
        ("gemini", {"cached_content": "cachedContents/1", "contents": []}, "needs state"),
        ("openai-responses", {"input": [{"type": "item_reference", "id": "1"}]}, "'store' is false"),
    ],
)
def test_a_refusal_names_the_cause(dialect, body, words):
    with pytest.raises(InvalidDataError, match=words):
        from_request(body, dialect)


async def test_a_responses_keep_alive_is_an_event_even_before_the_answer_begins():
    thought = fragment("reasoning", 0, "Hm.", encrypted_content="c2ln")
    has_waited = anyio.Event()

    async def upstream():
        await has_waited.wait()
        for chunk in (Chunk(dialect="openai-responses", id="resp_1"), thought, Chunk(complete=True)):
            yield chunk

    reads = []
    async for data in encode(upstream(), "openai-responses", keepalive=0.01):
        reads.append(data)
        has_waited.set()
    assert all(read.startswith(b"event: ") for read in reads)
    assert decode(*reads).blocks[0]["extras"]["encrypted_content"] == "c2ln"


def test_a_result_that_comes_after_a_later_answer_stays_last():
    history = [Message([CALL]), QUESTION, Message("I wait."), result("1", "Noon.")]
    assert to_request(history, "anthropic")["messages"][-1]["content"][-1]["text"] == "Noon."


def test_ids_that_an_anthropic_client_got_elsewhere_are_made_legal_and_unique():
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "functions.f:0", "name": "f", "input": {}}]}
    outcome = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "functions.f:0"}]}
    sent = to_request(from_request({"messages": [use, outcome] * 2}, "anthropic"), "anthropic")["messages"]
    ids = {message["content"][0]["id"] for message in sent[::2]}
    assert len(ids) == 2 and all(re.fullmatch(r"[A-Za-z0-9_-]+", each) for each in ids)


def test_another_providers_file_in_a_result_is_named_in_its_place():
    file = Message([{"type": "document", "source": {"type": "file", "file_id": "f"}}], "tool", tool_call_id="1")
    assert "file" in to_request([Message([CALL]), file], "openai-chat")["messages"][1]["content"]


def test_two_answers_of_another_format_never_share_an_id_in_anthropics():
    answer = Message("At noon.", id="chatcmpl-7", dialect="openai-chat")
    assert to_response(answer, "anthropic")["id"] != to_response(answer, "anthropic")["id"]
    assert to_response(answer.replace(id="msg_7", dialect="anthropic"), "anthropic")["id"] == "msg_7"
