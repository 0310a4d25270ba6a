"""With no `server`, a request is what every server takes, and its history loses nothing in silence."""

import json

import pytest

import blockfold
from blockfold import Message, Request, UnsupportedContentError, to_request
from blockfold.transforms import Markup

ASK = Message("When is low tide?", "user")
CALL = {"type": "tool_call", "id": "c1", "name": "tide", "args": {"port": "Oban"}}
RESULT = Message("Noon.", "tool", tool_call_id="c1")
PDF = {"type": "file", "mime_type": "application/pdf", "base64": "JVBERi0="}
OPEN_FORMATS = {"openai-chat": "messages", "openai-responses": "input", "ollama": "messages"}


def from_claude(*messages, **fields):
    return Request.from_body({"model": "m", "max_tokens": 99, "messages": list(messages), **fields}, "anthropic")


def from_chat(*messages):
    return Request.from_body({"model": "m", "messages": list(messages)}, "openai-chat")


@pytest.mark.parametrize("server", [None, "other"])
@pytest.mark.parametrize("dialect", OPEN_FORMATS)
def test_all_instructions_go_in_one_leading_system_message(dialect, server):
    history = [Message("Be brief.", "system"), Message("Use metres.", "developer"), ASK, Message("Be kind.", "system")]
    assert to_request(history, dialect, server=server)[OPEN_FORMATS[dialect]] == [
        {"role": "system", "content": "Be brief.\n\nUse metres.\n\nBe kind."},
        {"role": "user", "content": ASK.text},
    ]


@pytest.mark.parametrize(
    ("options", "role"), [({"server": "openai"}, "developer"), ({"system_in_place": True}, "system")]
)
def test_a_later_instruction_stays_in_place_on_request(options, role):
    messages = to_request([ASK, Message("Use metres.", "developer")], "openai-chat", **options)["messages"]
    assert [message["role"] for message in messages] == ["user", role]


def test_content_is_a_string_and_foreign_markers_stay_behind():
    marked = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}} for text in "ab"]
    request = from_claude({"role": "user", "content": marked}, system=marked)
    assert [message["content"] for message in request.translate("openai-chat").body["messages"]] == ["a\n\nb"] * 2
    assert "cache_control" in json.dumps(request.translate("openai-chat", server="openrouter").body)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "gemini", "bedrock-converse", "cohere"])
def test_a_summary_and_a_search_result_go_on_as_text(dialect):
    found = {"type": "search_result", "source": "s", "title": "Tides", "content": [{"type": "text", "text": "Noon."}]}
    summary = {"role": "assistant", "content": [{"type": "compaction", "content": "The port is Oban."}]}
    sent = from_claude(summary, {"role": "user", "content": [found]}).translate(dialect)
    assert "The port is Oban." in json.dumps(sent.body)
    assert "Tides\\ns\\nNoon." in json.dumps(sent.body)
    assert sent.warnings == []


def test_what_cannot_go_is_named_once():
    search = {"type": "server_tool_call", "id": "s1", "name": "web_search", "args": {}}
    sealed = {"type": "non_standard", "value": {"type": "compaction", "id": "cmp_1", "encrypted_content": "QUJD"}}
    answer = Message([search, sealed, "Noon."], dialect="openai-responses")
    sent = Request([ASK, answer, ASK, answer, ASK], model="m").translate("ollama")
    assert ["'web_search'" in sent.warnings[0], "'compaction'" in sent.warnings[1], len(sent.warnings)] == [
        True,
        True,
        2,
    ]


@pytest.mark.parametrize("dialect", ["ollama", "cohere"])
def test_a_line_stands_for_a_tools_file_but_the_users_own_is_refused(dialect):
    history = [ASK, Message([CALL]), Message(["Read it.", PDF], "tool", tool_call_id="c1")]
    sent = Request(history, model="m").translate(dialect)
    assert "Read it.\\n\\n[A file (application/pdf) is left out" in json.dumps(sent.body)
    assert "application/pdf" in sent.warnings[-1]
    with pytest.raises(UnsupportedContentError):
        to_request([*history, Message([PDF], "user")], dialect)


def test_a_speaker_keeps_their_name():
    request = from_chat({"role": "user", "name": "annika", "content": "Yes."})
    assert request.translate("openai-chat").body["messages"] == [{"role": "user", "content": "Yes.", "name": "annika"}]
    assert request.translate("ollama").body["messages"] == [{"role": "user", "content": "annika: Yes."}]
    named_answer = from_chat({"role": "user", "content": "Hi."}, {"role": "assistant", "name": "bot", "content": "Hi."})
    assert "'bot'" in named_answer.translate("ollama").warnings[0]


@pytest.mark.parametrize(
    ("dialect", "key"), [("gemini", "contents"), ("bedrock-converse", "messages"), *OPEN_FORMATS.items()]
)
def test_a_trimmed_history_opens_with_the_user(dialect, key):
    body = Request([Message([CALL]), RESULT, ASK], model="m").translate(dialect).body
    assert body[key][0]["role"] == "user"
    assert "left out" in json.dumps(body[key][0])


@pytest.mark.parametrize("dialect", ["anthropic", "bedrock-converse"])
def test_only_the_last_answer_loses_its_final_white_space(dialect):
    messages = to_request([ASK, Message("At "), ASK, Message("<answer>\n")], dialect)["messages"]
    assert [message["content"][0]["text"] for message in messages[1::2]] == ["At ", "<answer>"]


@pytest.mark.parametrize(("model", "is_signed"), [("gemini-3-flash", True), ("gemini-2.5-flash", False)])
def test_gemini_3_gets_a_signature_for_an_unsigned_call_in_its_own_format(model, is_signed):
    history = [ASK, Message([CALL], dialect="gemini"), RESULT]
    (part,) = Request(history, model=model).translate("gemini").body["contents"][1]["parts"]
    assert ("thoughtSignature" in part) == is_signed


@pytest.mark.parametrize(
    ("answered", "goes_back"), [("qwen3:latest", True), ("Qwen/qwen3", True), (None, True), ("qwen3-coder", False)]
)
def test_another_server_gets_back_the_reasoning_of_the_model_that_is_asked(answered, goes_back):
    message = {"role": "assistant", "content": "Noon.", "reasoning": "Hm."}
    answer = blockfold.normalize({"model": answered, "choices": [{"message": message, "finish_reason": "stop"}]})
    body = Request([ASK, answer, ASK], model="qwen3").translate("openai-chat", server="other").body
    assert (body["messages"][1] == message) == goes_back


def test_a_bare_chat_template_gets_objects_and_answers_in_text():
    def generate(messages, tools, **settings):
        assert messages[1]["tool_calls"][0]["function"]["arguments"] == {"port": "Oban"}
        assert (messages[1]["content"], tools[0]["function"]["name"]) == ("", "tide")
        yield '<tool_call>{"name": "tide", "arguments": {"port": "Wick"}}</tool_call>'

    request = Request([ASK, Message([CALL]), RESULT], tools=[{"name": "tide", "input_schema": {"type": "object"}}])
    answer = request.send_sync(generate, "openai-chat", server="template", transforms=[Markup("hermes")]).collect()
    assert [call["args"] for call in answer.tool_calls] == [{"port": "Wick"}]


@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "ollama", "openai-chat", "openai-responses"])
def test_changing_a_request_leaves_its_messages_as_they_were(dialect):
    def empty(value):
        for inner in list(value.values() if isinstance(value, dict) else value):
            if isinstance(inner, (dict, list)):
                empty(inner)
        value.clear()

    history = [ASK, Message(["Looking.", CALL]), RESULT]
    before = [message.to_dict() for message in history]
    empty(to_request(history, dialect))
    assert [message.to_dict() for message in history] == before


def test_a_file_beside_a_result_or_in_one_that_lost_its_call_becomes_a_line():
    call = {"role": "model", "parts": [{"functionCall": {"name": "read", "args": {}}}]}
    result = {"functionResponse": {"name": "read", "response": {"output": "Read."}}}
    video = {"inlineData": {"mimeType": "video/mp4", "data": "QUJD"}}
    beside = Request.from_body({"contents": [call, {"role": "user", "parts": [result, video]}]}, "gemini")
    held = {"type": "image", "source": {"type": "file", "file_id": "file_1"}}
    orphan = from_claude({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [held]}]})
    for request in beside, orphan:
        assert any("A line went" in warning for warning in request.translate("openai-chat").warnings)


def test_adjacent_user_messages_are_joined_unless_the_server_or_the_speakers_are_named():
    assert to_request([ASK, ASK], "openai-chat")["messages"] == [
        {"role": "user", "content": f"{ASK.text}\n\n{ASK.text}"}
    ]
    assert len(to_request([ASK, ASK], "openai-chat", server="openai")["messages"]) == 2
    two = from_chat(*({"role": "user", "name": name, "content": "Hi."} for name in "ab"))
    assert len(two.translate("openai-chat").body["messages"]) == 2


def test_a_documents_title_and_a_screenshot_arrive():
    source = {"type": "text", "media_type": "text/plain", "data": "Noon."}
    request = from_claude({"role": "user", "content": [{"type": "document", "source": source, "title": "Tides"}]})
    assert request.translate("ollama").body["messages"][0]["content"] == "Tides\n\nNoon."
    screen = {"type": "computer_screenshot", "image_url": "data:image/png;base64,QUJD"}
    items = [
        {"type": "computer_call", "id": "cu_1", "call_id": "c1", "action": {"type": "screenshot"}},
        {"type": "computer_call_output", "call_id": "c1", "output": screen},
    ]
    body = Request.from_body({"model": "m", "input": items}, "openai-responses").translate("anthropic").body
    assert body["messages"][-1]["content"][0]["content"][0]["source"]["data"] == "QUJD"


def test_an_empty_question_is_named():
    sent = Request([ASK, Message("Noon."), Message("", "user")], model="m").translate("ollama")
    assert sent.warnings == ["The last message was dropped: it is empty."]


def test_a_function_in_the_place_of_its_definition_gets_advice():
    with pytest.raises(blockfold.InvalidDataError, match="definitions, not functions"):
        Request([ASK], tools=[from_chat])


def output_item(text, **fields):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}], **fields}


@pytest.mark.parametrize(
    "answers",
    [
        [{"role": "assistant", "content": "One."}, {"role": "assistant", "content": "Two."}],
        [output_item("One.", id="msg_1", phase="commentary"), output_item("Two.", id="msg_2", phase="final_answer")],
    ],
    ids=["bare", "with ids"],
)
def test_adjacent_answers_become_one_message_whose_words_stay_apart(answers):
    items = [{"role": "user", "content": "When?"}, *answers, {"role": "user", "content": "And?"}]
    request = blockfold.Request.from_body({"model": "m", "input": items}, "openai-responses")
    messages = request.translate("openai-chat").body["messages"]
    assert [message["content"] for message in messages] == ["When?", "One.\n\nTwo.", "And?"]
    assert len(request.translate("openai-responses").body["input"]) == len(items)
