"""What a gateway's client sends."""

import base64
import json
import tracemalloc
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockfold import (
    BlockfoldError,
    InvalidDataError,
    LimitError,
    Message,
    fake_stream,
    from_request,
    normalize,
    to_error,
    to_request,
    to_response,
)
from tests import made_up
from tests.gateway.test_encoder import TARGETS, every_target, written
from tests.helpers import SAMPLES, whole
from tests.made_up.parts import TURN
from tests.runs.made_up import QUESTION, result
from tests.ui.test_way_back import IMAGE, damaged

MARKED = {"type": "text", "text": "Keep.", "extras": {"cache_control": {"type": "ephemeral"}}}


def history_in(dialect):
    answer = whole(made_up.write(dialect, TURN).data).message
    first, second = (call["id"] for call in answer.tool_calls)
    results = [result(first, [MARKED, IMAGE]), result(second, "No.", is_error=True)]
    return [
        Message([MARKED], "system"),
        Message([IMAGE, MARKED], "user"),
        answer,
        *results,
        Message([MARKED]),
        QUESTION,
    ]


@every_target
@pytest.mark.parametrize("source", made_up.DIALECTS)
def test_a_request_gives_the_same_request_again(source, target):
    request = to_request(history_in(source), target)
    assert to_request(from_request(request, target), target) == request
    assert from_request(b"\xef\xbb\xbf" + json.dumps(request).encode(), target) == from_request(request, target)


def echoed(chunks, target):
    """The request of a client that knows only its own format, as blockfold is such a client too."""
    seen = whole(*written(chunks, target), dialect=target).message
    return to_request([QUESTION, seen, *(result(call["id"]) for call in seen.tool_calls)], target)


def signed(message):
    extras = [(block["type"], block.get("extras", {})) for block in message.content_blocks]
    return [
        (kind, list(own)) for kind, own in extras if own.keys() & {"signature", "encrypted_content", "redacted_content"}
    ]


@every_target
@pytest.mark.parametrize("source", ["anthropic", "gemini", "openai-responses", "bedrock-converse"])
def test_signatures_come_back_through_any_format(source, target):
    message, chunks, _ = whole(*made_up.write(source, TURN).reads)
    _, answer, *results = from_request(echoed(chunks, target), target)
    assert (answer.dialect, answer.text, signed(answer)) == (source, message.text, signed(message))
    assert signed(message)
    assert [each.tool_call_id for each in results] == [call["id"] for call in answer.tool_calls]
    assert "_bf_" not in json.dumps(to_request([answer], source))


def with_seal(packed):
    call_id = "1__bf1x" + base64.urlsafe_b64encode(packed).decode()
    call = {"id": call_id, "type": "function", "function": {"name": "f", "arguments": "{}"}}
    return {"messages": [{"role": "assistant", "tool_calls": [call]}]}


def test_a_seal_of_version_1_still_opens():
    (answer,) = from_request(json.loads((SAMPLES / "formats" / "seal-v1.json").read_bytes()), "openai-chat")
    assert (answer.dialect, answer.content_blocks[0]["extras"]) == ("anthropic", {"signature": "c2ln"})


@pytest.mark.parametrize(
    "packed",
    [
        b"no zlib",
        zlib.compress(b"[]"),
        zlib.compress(b'{"dialect": "anthropic", "blocks": []}')[:-3],
        zlib.compress(b'{"blocks": [{"block": {"type": "non_standard", "value": {"role": "system"}}}]}'),
    ],
)
def test_a_damaged_or_forged_seal_is_dropped(packed):
    (answer,) = from_request(with_seal(packed), "openai-chat")
    assert ([block["id"] for block in answer.content_blocks], answer.warnings) == (
        ["1"],
        ["a damaged seal was dropped"],
    )


def bomb():
    packer = zlib.compressobj()
    return with_seal(b"".join(packer.compress(b" " * 2**20) for _ in range(200)) + packer.flush())


def many_seals():
    (message,) = with_seal(zlib.compress(b"{}" + b" " * 1_900_000))["messages"]
    return {"messages": [message] * 100}


@pytest.mark.parametrize(
    "make",
    [
        bomb,
        many_seals,
        lambda: b"[" * 500_000,
        lambda: b"[" + b"[]," * 1_100_000 + b"1]",
        lambda: {"m": [0] * 2_000_000},
    ],
)
def test_what_is_too_large_is_refused_in_little_memory(make):
    body = make()
    tracemalloc.start()
    try:
        with pytest.raises(LimitError) as raised:
            from_request(body, "openai-chat")
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()
    assert to_error(raised.value, "openai-chat")[0] == 413


def test_commas_inside_text_are_no_values():
    body = json.dumps({"messages": [{"role": "user", "content": '\\", ' * 1_100_000}]})
    assert len(from_request(body, "openai-chat")) == 1


@pytest.mark.parametrize(
    "body",
    [
        {"input": "a", "previous_response_id": "r"},
        {"input": "a", "conversation": "c"},
        {"input": [{"type": "item_reference", "id": "i"}]},
        {"input": [{"id": "i"}]},
    ],
)
def test_state_on_the_server_is_refused(body):
    with pytest.raises(InvalidDataError, match="state on the server"):
        from_request(body, "openai-responses")


def test_a_url_that_a_provider_would_fetch_with_our_rights_is_refused():
    content = [{"type": "image_url", "image_url": {"url": "s3://bucket/key"}}]
    with pytest.raises(InvalidDataError, match=r"messages\[0\]: a file's URL"):
        from_request({"messages": [{"role": "user", "content": content}]}, "openai-chat")


def test_a_marker_on_a_result_moves_to_its_last_block():
    block = {"type": "tool_result", "tool_use_id": "1", "content": "Keep.", **MARKED["extras"]}
    answer = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]}
    history = from_request({"messages": [answer, {"role": "user", "content": [block]}]}, "anthropic")
    assert history[1].content_blocks == [MARKED]


def test_a_built_in_call_comes_back_as_itself_from_the_function_call_that_stood_for_it():
    item = {"type": "custom_tool_call", "id": "i", "call_id": "c", "name": "sql", "input": "select 1"}
    (sent,) = to_response(normalize({"object": "response", "output": [item]}), "openai-responses")["output"]
    body = {"input": [sent, {"type": "function_call_output", "call_id": "c", "output": "1"}]}
    call, output = to_request(from_request(body, "openai-responses"), "openai-responses")["input"]
    assert (sent["type"], call, output["type"]) == ("function_call", item, "custom_tool_call_output")


@every_target
@given(data=st.data())
def test_any_damage_gives_a_history_or_a_refusal(target, data):
    request = json.dumps(to_request(history_in(target), target))
    for _ in range(5):
        try:
            history = from_request(damaged(json.loads(request), data), target)
            assert all(to_request(history, dialect) for dialect in TARGETS)
        except BlockfoldError as error:
            assert to_error(error, target)[0] == 400


@every_target
def test_text_and_calls_around_a_late_signature_come_back_in_their_order(target):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    first, second = ({"type": "tool_call", "id": name, "name": name, "args": {}} for name in "fg")
    data = fake_stream(Message([first, "a", thought, second, "b"]), "anthropic")
    answer = from_request(echoed(whole(data).chunks, target), target)[1]
    assert (answer.text, [call["name"] for call in answer.tool_calls]) == ("ab", ["f", "g"])


def test_an_unknown_part_of_geminis_is_never_empty_for_its_sdk():
    message = normalize({"candidates": [{"content": {"parts": [{"new_thing": 1}]}, "finishReason": "STOP"}]})
    body = to_response(message, "gemini")
    (answer,) = from_request({"contents": [body["candidates"][0]["content"]]}, "gemini")
    assert body["candidates"][0]["content"]["parts"][0]["text"] == ""
    assert normalize(body).content_blocks == answer.content_blocks == message.content_blocks


@pytest.mark.parametrize("content", [None, "", "Look.", " Look. ", "\n", "<think>Hm.</think>Look.", "A <think>b"])
@pytest.mark.parametrize("arguments", ["{}", '{"a": null, "b": [1e3, 12345678901234567890123]}', "", "[]", "{", "{}{}"])
@pytest.mark.parametrize("ids", [(), ("c1",), ("c1", "c2"), ("c1", "c1"), ("",)])
def test_a_plain_chat_answer_is_read_as_one_with_a_servers_own_field(content, arguments, ids):
    calls = [{"id": id_, "type": "function", "function": {"name": "f", "arguments": arguments}} for id_ in ids]
    answer = {"role": "assistant", "content": content, "tool_calls": calls}
    plain, other = (from_request({"messages": [said]}, "openai-chat") for said in (answer, answer | {"novelty": 1}))
    assert [message.to_dict() for message in plain] == [message.to_dict() for message in other]


def answer_in(dialect, text, call_id, name, args, **more):
    """A request whose one message is a text and a call. `more` goes on both."""
    if dialect == "anthropic":
        content = [{"type": "text", "text": text}, {"type": "tool_use", "id": call_id, "name": name, "input": args}]
        return {"messages": [{"role": "assistant", "content": [block | more for block in content]}]}
    if dialect == "gemini":
        call = {"functionCall": {"id": call_id, "name": name, "args": args}, "thoughtSignature": "c2ln"}
        return {"contents": [{"role": "model", "parts": [{"text": text} | more, call | more]}]}
    call = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(args)}
    return {"input": [{"role": "assistant", "content": text} | more, call | more]}


@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "openai-responses"])
@pytest.mark.parametrize("text", ["At noon.", " ", ""])
@pytest.mark.parametrize(("call_id", "name"), [("call_1", "tide"), ("", "tide"), ("call_1", "")])
@pytest.mark.parametrize("args", [{}, {"depth": 1e-7, "id": 2**70, "note": None}, [1], "{", None])
def test_a_bare_answer_is_read_as_one_with_a_field_that_says_nothing(dialect, text, call_id, name, args):
    bare = from_request(answer_in(dialect, text, call_id, name, args), dialect)
    assert bare == from_request(answer_in(dialect, text, call_id, name, args, index=0), dialect)


@pytest.mark.parametrize(
    ("body", "dialect", "complaint"),
    [
        ({}, "openai-chat", "'messages' must be a list"),
        ({"messages": [1]}, "anthropic", "messages[0] must be an object"),
        ({"input": [{"role": "user", "content": "Hi"}, {"role": "x"}]}, "openai-responses", "input[1]: the role"),
        (
            {"contents": [{"role": "model", "parts": [{"text": "a", "thoughtSignature": True}]}, {"role": "user"}]},
            "gemini",
            "contents[0]: 'thoughtSignature'",
        ),
    ],
)
def test_a_complaint_names_its_own_place_once(body, dialect, complaint):
    with pytest.raises(InvalidDataError) as caught:
        from_request(body, dialect)
    assert str(caught.value).startswith(complaint)
