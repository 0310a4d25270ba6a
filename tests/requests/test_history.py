import json
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blockfold import Message, UnsupportedContentError, normalize, to_request
from tests import made_up
from tests.helpers import chat_body, decode, through_json
from tests.made_up.parts import TURN, Call, Thought

every_dialect = pytest.mark.parametrize("dialect", made_up.DIALECTS)
QUESTION = Message("When?", "user")
PNG = {"type": "image", "mime_type": "image/png", "base64": "QUJD"}
VIDEO = {"type": "video", "mime_type": "video/mp4", "base64": "QUJD"}
CALL = {"type": "tool_call", "id": "c1", "name": "f", "args": {"a": 1}}


def results_for(message):
    return [Message(f"done {call['name']}", "tool", tool_call_id=call["id"]) for call in message.tool_calls]


def as_body(dialect, fields):
    """The assistant's turn of a request, as if the provider had answered with it."""
    turn = next(iter(fields.values()))
    if dialect == "openai-responses":
        return {"object": "response", "output": turn}
    if dialect == "gemini-interactions":
        return {"object": "interaction", "steps": turn}
    return {
        "openai-chat": chat_body(**turn[0]),
        "anthropic": turn[0] | {"stop_reason": "end_turn"},
        "gemini": {"candidates": [{"content": turn[0]}], "responseId": "r1"},
        "bedrock-converse": {"output": {"message": turn[0]}},
        "ollama": {"message": turn[0], "done": True},
        "cohere": {"message": turn[0], "finish_reason": "COMPLETE"},
    }[dialect]


@every_dialect
@given(st.data())
def test_an_answer_goes_back_to_its_own_dialect_whole(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    # What these two report beside the content has no place in a request.
    beside = {"openai-chat": ("Search", "Code", "Audio"), "gemini": ("Search",)}.get(dialect, ())
    parts = [part for part in answer.parts if type(part).__name__ not in beside]
    parts = [type(p)(p.text) if beside and hasattr(p, "urls") else p for p in parts if getattr(p, "text", "x").strip()]
    message = normalize(made_up.write(dialect, [*parts, Call("last", {})]).body)
    fields = to_request([through_json(message)], dialect)
    assert json.loads(json.dumps(fields, allow_nan=False)) == fields == to_request([message], dialect)
    assert normalize(as_body(dialect, fields), dialect).content_blocks == message.content_blocks


@every_dialect
@pytest.mark.parametrize("origin", made_up.DIALECTS)
def test_to_another_dialect_go_only_text_calls_and_results(origin, dialect):
    message = normalize(made_up.write(origin, TURN).body)
    sent = json.dumps(
        to_request([Message("Be brief.", "system"), QUESTION, message, *results_for(message)], dialect),
        ensure_ascii=False,
    )
    for carried in ("Be brief.", "When?", TURN[2].text, "Grand Bé", "set_alarm", "done add_event", "done set_alarm"):
        assert carried in sent
    if origin != dialect:
        assert not [
            leak for leak in ("c2lnbmVk", "The tide decides", "Saint-Malo", "example.com", "item_") if leak in sent
        ]


def test_each_dialects_own_spelling_of_a_round_trip():
    history = [
        Message("S", "system"),
        QUESTION,
        Message(["Hm.", CALL]),
        Message("no", "tool", tool_call_id="c1", is_error=True),
    ]
    system, user, text = (
        {"role": "system", "content": "S"},
        {"role": "user", "content": "When?"},
        {"type": "text", "text": "Hm."},
    )
    function = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
    result = {"role": "tool", "tool_call_id": "c1", "content": "Error: no"}
    assert {dialect: to_request(history, dialect) for dialect in made_up.DIALECTS} == {
        "openai-chat": {
            "messages": [system, user, {"role": "assistant", "content": "Hm.", "tool_calls": [function]}, result]
        },
        "cohere": {
            "messages": [system, user, {"role": "assistant", "tool_plan": "Hm.", "tool_calls": [function]}, result]
        },
        "ollama": {
            "messages": [
                system,
                user,
                {
                    "role": "assistant",
                    "content": "Hm.",
                    "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": {"a": 1}}}],
                },
                result | {"tool_name": "f"},
            ]
        },
        "openai-responses": {
            "input": [
                system,
                user,
                {"role": "assistant", "content": "Hm."},
                {"type": "function_call", "call_id": "c1", "name": "f", "arguments": '{"a":1}'},
                {"type": "function_call_output", "call_id": "c1", "output": "Error: no"},
            ]
        },
        "anthropic": {
            "system": [text | {"text": "S"}],
            "messages": [
                {"role": "user", "content": [text | {"text": "When?"}]},
                {
                    "role": "assistant",
                    "content": [text, {"type": "tool_use", "id": "c1", "name": "f", "input": {"a": 1}}],
                },
                {
                    "role": "user",
                    "content": [
                        {
                            "type": "tool_result",
                            "tool_use_id": "c1",
                            "content": [text | {"text": "no"}],
                            "is_error": True,
                        }
                    ],
                },
            ],
        },
        "bedrock-converse": {
            "system": [{"text": "S"}],
            "messages": [
                {"role": "user", "content": [{"text": "When?"}]},
                {
                    "role": "assistant",
                    "content": [{"text": "Hm."}, {"toolUse": {"toolUseId": "c1", "name": "f", "input": {"a": 1}}}],
                },
                {
                    "role": "user",
                    "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "no"}], "status": "error"}}],
                },
            ],
        },
        "gemini": {
            "systemInstruction": {"parts": [{"text": "S"}]},
            "contents": [
                {"role": "user", "parts": [{"text": "When?"}]},
                {
                    "role": "model",
                    "parts": [
                        {"text": "Hm."},
                        {
                            "functionCall": {"id": "c1", "name": "f", "args": {"a": 1}},
                            "thoughtSignature": "skip_thought_signature_validator",
                        },
                    ],
                },
                {
                    "role": "user",
                    "parts": [{"functionResponse": {"id": "c1", "name": "f", "response": {"error": "no"}}}],
                },
            ],
        },
        "gemini-interactions": {
            "system_instruction": "S",
            "input": [
                {"type": "user_input", "content": [text | {"text": "When?"}]},
                {"type": "model_output", "content": [text]},
                {
                    "type": "function_call",
                    "id": "c1",
                    "name": "f",
                    "arguments": {"a": 1},
                    "signature": "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
                },
                {"type": "function_result", "call_id": "c1", "name": "f", "result": "no", "is_error": True},
            ],
        },
    }


def test_ids_are_made_legal_and_unique_and_results_follow_them():
    ids = ["functions.f:0", "functions_f_0", "x" * 90, "functions.f:0"]
    history = [m for i in ids for m in (Message([CALL | {"id": i}]), Message("ok", "tool", tool_call_id=i))]
    messages = to_request(history, "openai-chat")["messages"]
    sent = [message["tool_calls"][0]["id"] for message in messages[::2]]
    assert sent == [message["tool_call_id"] for message in messages[1::2]]
    assert len(set(sent)) == 4
    assert all(re.fullmatch(r"[\w-]{1,40}", call_id) for call_id in sent)


@every_dialect
def test_an_answer_stopped_at_any_event_is_safe_to_send(dialect):
    reads = made_up.write(dialect, TURN).reads
    for count in range(len(reads)):
        partial = decode(*reads[:count]).message
        if partial.complete:
            continue
        answers = [Message("bad", "tool", tool_call_id=call["id"]) for call in partial.invalid_tool_calls]
        sent = json.dumps(to_request([QUESTION, partial, *answers, QUESTION], dialect))
        assert not [left for left in ("add_event", "set_alarm", '"bad"') if left in sent]
        assert "The tide" not in sent or re.search("c2lnbmVk|ZG9uZQ==", sent)
        assert (partial.text[:3] in sent) and not re.search(r'"(content|parts)": \[\]', sent)


def test_a_finished_call_of_a_stopped_answer_goes_with_its_result():
    stopped = Message([CALL, CALL | {"id": "c2"}], complete=False)
    messages = to_request([stopped, Message("ok", "tool", tool_call_id="c1")], "openai-chat")["messages"]
    assert [call["id"] for call in messages[0]["tool_calls"]] == ["c1"]


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock-converse"])
def test_unsigned_thinking_is_left_out_where_it_must_be_signed(dialect):
    assert "hm" not in json.dumps(
        to_request([normalize(made_up.write(dialect, [Thought("hm", ""), TURN[2]]).body)], dialect)
    )


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_chat_reasoning_goes_back_in_the_field_that_it_came_in(field):
    turn = {"role": "assistant", "content": "a", field: "hm"}
    assert to_request([through_json(normalize(chat_body(**turn)))], "openai-chat") == {"messages": [turn]}


def test_think_tags_and_gemini_signatures_go_back_as_they_came():
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    turn = {
        "role": "assistant",
        "content": "<t>hm</t>a",
        "tool_calls": [call | {"extra_content": {"google": {"thought_signature": "s"}}}],
    }
    assert to_request([normalize(chat_body(**turn), think_tags=("<t>", "</t>"))], "openai-chat") == {"messages": [turn]}


@every_dialect
@pytest.mark.parametrize("role", ["user", "tool"])
def test_an_image_reaches_every_dialect(dialect, role):
    assert "QUJD" in json.dumps(to_request([Message([CALL]), Message([PNG], role, tool_call_id="c1")], dialect))


@every_dialect
@pytest.mark.parametrize("role", ["system", "user", "assistant", "tool"])
@pytest.mark.parametrize("kind", ["image", "audio", "video", "file", "text-plain"])
def test_media_is_sent_or_refused_but_never_dropped(dialect, role, kind):
    mime_type = {"image": "image/png", "audio": "audio/wav", "video": "video/mp4", "file": "application/pdf"}.get(
        kind, "text/plain"
    )
    for source in ({"base64": "QUJD"}, {"url": "https://a/QUJD"}, {"file_id": "QUJD"}):
        message = Message([{"type": kind, "mime_type": mime_type, **source}], role, tool_call_id="c1")
        with suppress(UnsupportedContentError):
            assert re.search(
                "QUJD|ABC" if role in ("system", "user") else "QUJD|ABC|A file .* is left out",
                json.dumps(to_request([Message([CALL]), message], dialect)),
            )


@pytest.mark.parametrize(
    ("block", "dialect", "words"),
    [
        (VIDEO, "anthropic", "anthropic cannot take this video block"),
        (
            {"type": "image", "url": "https://a"},
            "bedrock-converse",
            "bedrock-converse cannot take this image block .by url.",
        ),
        ({"type": "file", "file": {"file_id": "f"}}, "anthropic", "the file id belongs to openai-chat"),
        ({"type": "container_upload", "file_id": "f"}, "gemini", "spelling of anthropic"),
    ],
)
def test_what_the_target_cannot_take_is_named(block, dialect, words):
    with pytest.raises(UnsupportedContentError, match=words) as caught:
        to_request([Message([block], "user")], dialect)
    assert caught.value.partial.content_blocks == []


def test_native_content_keeps_its_signature_and_its_results_carry_over():
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": "s"},
        {"type": "tool_use", "id": "c1", "name": "f", "input": {}},
    ]
    results = [{"type": "tool_result", "tool_use_id": "c1", "content": "ok"}]
    history = [through_json(Message(blocks)), Message(results, "user")]
    assert [message["content"] for message in to_request(history, "anthropic")["messages"]] == [blocks, results]
    assert to_request(history, "openai-chat")["messages"][1:] == [
        {"role": "tool", "tool_call_id": "c1", "content": "ok"}
    ]


def test_the_sdk_option_gives_bytes_and_config():
    history = [Message("S", "system"), Message([PNG], "user")]
    assert to_request(history, "bedrock-converse", sdk=True)["messages"][0]["content"][0]["image"]["source"] == {
        "bytes": b"ABC"
    }
    assert to_request(history, "gemini", sdk=True).keys() == {"contents", "config"}


@pytest.mark.parametrize(
    "last",
    [{"type": "tool_use", "input": {}}, {"type": "server_tool_use", "input": {"query": "q"}}],
    ids=["cut call", "no result"],
)
def test_an_answer_that_hit_the_limit_goes_without_loose_ends(last):
    content = [{"type": "thinking", "thinking": "hm", "signature": "s"}, last | {"id": "1", "name": "web_search"}]
    answer = normalize({"type": "message", "content": content, "stop_reason": "max_tokens"})
    assert [message["role"] for message in to_request([QUESTION, answer, QUESTION], "anthropic")["messages"]] == [
        "user"
    ]


def test_responses_items_lose_their_ids_when_their_reasoning_is_left_out():
    blocks = [
        {"type": "reasoning", "id": "rs_1", "reasoning": "hm"},
        {"type": "server_tool_call", "id": "ws_1", "name": "web_search", "args": {}},
        {"type": "server_tool_result", "tool_call_id": "ws_1", "status": "success"},
        CALL | {"extras": {"item_id": "fc_1"}},
        {"type": "text", "id": "msg_1", "text": "a"},
    ]
    assert to_request([Message(blocks, dialect="openai-responses", complete=False)], "openai-responses")["input"] == [
        {"type": "function_call", "call_id": "c1", "name": "f", "arguments": '{"a":1}'},
        {"role": "assistant", "content": "a"},
    ]


@pytest.mark.parametrize("dialect", ["gemini", "ollama"])
def test_results_that_pair_by_position_go_in_the_order_of_their_calls(dialect):
    answer = Message([{"type": "tool_call", "name": "weather", "args": {"city": city}} for city in ("Paris", "Oslo")])
    results = [Message(call["args"]["city"], "tool", tool_call_id=call["id"]) for call in answer.tool_calls]
    assert re.findall("Paris|Oslo", json.dumps(to_request([answer, *results[::-1]], dialect))) == ["Paris", "Oslo"] * 2


def test_a_record_with_a_text_field_is_not_taken_for_a_text_block():
    record = {"text": "a", "author": "b"}
    assert Message([record]).content_blocks == [{"type": "non_standard", "value": record}]
