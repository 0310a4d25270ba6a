"""Requests that single servers, or all of them, would reject."""

import base64
import re

import pytest

from blockfold import Message, normalize, to_request
from tests.helpers import chat, chat_body, chat_call, decode, sse

QUESTION = Message("When?", "user")
CALL = {"type": "tool_call", "id": "toolu_look", "name": "look", "args": {}}
FUNCTION = {"id": "toolu_look", "type": "function", "function": {"name": "look", "arguments": "{}"}}
RESULT = Message("Noon.", "tool", tool_call_id="toolu_look")
IMAGE = {"type": "image", "mime_type": "image/png", "base64": "QUJD"}
CACHE_POINT = {"cachePoint": {"type": "default"}}


def pdf(name):
    return {"type": "file", "mime_type": "application/pdf", "base64": "QUJD", "extras": {"filename": name}}


def messages(history, dialect="openai-chat", **options):
    return to_request(history, dialect, **options)["messages"]


@pytest.mark.parametrize(
    ("server", "own", "foreign"),
    [
        (None, {"reasoning_content": "Hm."}, {}),
        ("deepseek", {"reasoning_content": "Hm."}, {"reasoning_content": " "}),
        ("Kimi", {"reasoning_content": "Hm."}, {"reasoning_content": " "}),
        ("litellm", {"reasoning_content": "Hm."}, {}),
        ("cerebras", {"reasoning": "Hm."}, {}),
        ("openrouter", {"reasoning": "Hm."}, {}),
        ("groq", {}, {}),
        ("openai", {}, {}),
        ("other", {}, {}),
    ],
)
def test_each_server_gets_reasoning_as_it_takes_it(server, own, foreign):
    answers = normalize(chat_body(reasoning_content="Hm.", tool_calls=[FUNCTION])), Message([CALL], dialect="anthropic")
    for answer, fields in zip(answers, (own, foreign), strict=True):
        assert messages([answer], server=server) == [
            {
                "role": "assistant",
                "content": "" if server in (None, "other") else None,
                "tool_calls": [FUNCTION],
                **fields,
            }
        ]


@pytest.mark.parametrize(
    ("server", "keeps"), [(None, True), ("openrouter", True), ("groq", False), ("deepseek", False)]
)
def test_reasoning_details_go_only_where_they_are_known(server, keeps):
    answer = normalize(
        chat_body(content="a", reasoning_details=[{"type": "reasoning.text", "text": "b", "signature": "s"}])
    )
    assert ("reasoning_details" in messages([answer], server=server)[0]) == keeps


def test_an_unknown_server_is_refused():
    with pytest.raises(ValueError, match="deepseek"):
        to_request([], "openai-chat", server="deep")


def test_reasoning_content_goes_back_when_it_was_empty_or_the_answer_broke_off():
    empty = normalize(chat_body(reasoning_content="", tool_calls=[FUNCTION]))
    calls = [chat_call('{"a":1}', "look", id="toolu_look", index=0), chat_call("{", "look", id="2", index=1)]
    partial = decode(sse(chat(reasoning_content="Hm."), *calls)).message
    assert [messages([answer, RESULT])[0]["reasoning_content"] for answer in (empty, partial)] == [" ", "Hm."]


@pytest.mark.parametrize(
    ("model", "server", "keeps"),
    [
        ("glm-5", None, True),
        ("glm-5", "anthropic", False),
        ("us.anthropic.claude-5", "anthropic", True),
        ("claude-5", "other", False),
    ],
)
def test_a_signature_goes_only_to_the_server_that_made_it(model, server, keeps):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "a"}]
    answer = normalize({"model": model, "content": content, "stop_reason": "end_turn"})
    assert messages([answer], "anthropic", server=server)[0]["content"] == (content if keeps else content[1:])


def test_mistral_gets_short_ids_and_no_user_message_after_a_result():
    sent = messages([Message([CALL]), Message(["See.", IMAGE], "tool", tool_call_id="toolu_look")], server="mistral")
    assert [message["role"] for message in sent] == ["assistant", "tool", "assistant", "user"]
    assert re.fullmatch("[a-zA-Z0-9]{9}", sent[1]["tool_call_id"])[0] == sent[0]["tool_calls"][0]["id"]


@pytest.mark.parametrize("dialect", ["openai-chat", "ollama", "cohere"])
@pytest.mark.parametrize("complete", [True, False])
def test_results_directly_follow_their_calls(dialect, complete):
    answers = [Message([CALL], complete=complete), Message([CALL | {"id": "two"}]), Message("Looking.")]
    answer, *results = messages([*answers, RESULT, Message("Dusk.", "tool", tool_call_id="two")], dialect)
    assert (len(answer["tool_calls"]), answer.get("tool_plan", answer.get("content")), len(results)) == (
        2,
        "Looking.",
        2,
    )


@pytest.mark.parametrize(
    ("dialect", "options", "role"),
    [("openai-chat", {"server": "openai"}, "developer"), ("openai-chat", {}, "system"), ("ollama", {}, "system")],
)
def test_the_developer_role_is_system_where_it_is_unknown(dialect, options, role):
    assert messages([Message("Be brief.", "developer")], dialect, **options) == [{"role": role, "content": "Be brief."}]


@pytest.mark.parametrize("role", ["system", "user", "assistant", "tool"])
@pytest.mark.parametrize(
    "marker", [{"cache_control": {"type": "ephemeral"}}, {"prompt_cache_breakpoint": {"mode": "explicit"}}]
)
def test_cache_markers_are_kept(role, marker):
    part = {"type": "text", "text": "a", **marker}
    message = Message([part], role, tool_call_id="1")
    assert messages([message])[0]["content"] == [part]
    assert messages([message], server="groq")[0]["content"] == "a"
    if role != "assistant":
        assert next(iter(marker)) in str(to_request([message], "openai-responses", server="openrouter"))


def test_a_late_system_message_can_keep_its_place():
    history = [Message("First.", "system"), QUESTION, Message("Late.", "system")]
    request = to_request(history, "anthropic", system_in_place=True)
    assert (len(request["system"]), [message["role"] for message in request["messages"]]) == (1, ["user", "system"])
    assert len(to_request(history, "anthropic")["system"]) == 2


def test_a_result_repeats_what_links_it_to_its_call():
    use = {"type": "tool_use", "id": "toolu_look", "name": "look", "input": {}, "toolset_name": "browser"}
    assert messages([Message([use]), RESULT], "anthropic")[1]["content"][0]["toolset_name"] == "browser"
    caller = {"type": "program", "caller_id": "p1"}
    item = {"type": "function_call", "call_id": "toolu_look", "name": "look", "arguments": "{}", "caller": caller}
    assert to_request([Message([item]), RESULT], "openai-responses")["input"][1]["caller"] == caller


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock-converse"])
@pytest.mark.parametrize("text", ["", " \n"])
def test_an_empty_failed_result_gets_a_text(dialect, text):
    failed = Message(text, "tool", tool_call_id="toolu_look", is_error=True)
    assert "'text': 'Error'" in str(messages([Message([CALL]), failed], dialect)[-1])


def test_gemini_gets_a_stand_in_signature_on_a_foreign_steps_first_call():
    history, stand_in = [Message([CALL, CALL | {"id": "two"}])], "skip_thought_signature_validator"
    assert [part.get("thoughtSignature") for part in to_request(history, "gemini")["contents"][0]["parts"]] == [
        stand_in,
        None,
    ]
    steps = to_request(history, "gemini-interactions")["input"]
    assert [base64.b64decode(step.get("signature", "")).decode() for step in steps] == [stand_in, ""]
    assert stand_in in str(messages(history, server="gemini"))


def test_cohere_gets_text_beside_calls_as_its_plan():
    (sent,) = messages([Message(["Let me look.", CALL])], "cohere")
    assert sent == {"role": "assistant", "tool_plan": "Let me look.", "tool_calls": [FUNCTION]}


def test_bedrock_documents_get_a_text_and_names_of_their_own():
    (sent,) = messages([Message([pdf("report"), pdf("report"), pdf("report (2)")], "user")], "bedrock-converse")
    assert len({native["document"]["name"] for native in sent["content"][:3]}) == 3
    assert sent["content"][3]["text"].strip()


def test_a_cache_point_changes_nothing_beside_it():
    content = ["Sum this up.", pdf("a.pdf")]
    (plain,), (marked,) = (
        messages([Message(each, "user")], "bedrock-converse") for each in (content, [*content, CACHE_POINT])
    )
    assert marked["content"] == [*plain["content"], CACHE_POINT]
    history = [
        Message([CALL | {"name": "my.look"}, CACHE_POINT]),
        Message(["a", CACHE_POINT], "tool", tool_call_id="toolu_look"),
    ]
    assert [message["content"] for message in messages(history, "bedrock-converse")[1:]] == [
        [{"toolUse": {"toolUseId": "toolu_look", "name": "my_look", "input": {}}}, CACHE_POINT],
        [{"toolResult": {"toolUseId": "toolu_look", "content": [{"text": "a"}]}}, CACHE_POINT],
    ]
    assert "cachePoint" not in str(to_request(history, "anthropic"))


def test_adjacent_answers_with_one_call_id_each_get_their_result():
    answer, *results = messages([Message([CALL]), Message([CALL]), RESULT, RESULT])
    assert [call["id"] for call in answer["tool_calls"]] == [result["tool_call_id"] for result in results]
