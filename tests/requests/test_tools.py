"""Tools in every spelling, and their calls on the way back."""

import json

import pytest

from blockfold import Encoder, Message, Request, fake_stream, normalize, stream_sync, to_response, ui
from tests.requests.whole import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    GEMINI,
    HISTORIES,
    MAP,
    PORT,
    QUESTION,
    RESPONSES,
    SERVED,
    TARGETS,
    TIDE,
    WIND,
    asked,
    posted,
    warns_of,
)

NAMED = {"name": "tide", "description": "Low water."}
IN_CAPITALS = PORT | {"type": "OBJECT", "properties": {"port": {"type": "STRING"}}}
PATCH = '*** Begin\n+say("hé")\\n\n*** End\n'
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}
CUSTOM = {"type": "custom", "name": "patch", "format": GRAMMAR}
NAMESPACES = [{"type": "namespace", "name": name, "tools": [{"type": "function", **TIDE}]} for name in ("sea", "bay")]


class SdkObject:
    """Like an instance of a Pydantic model."""

    def model_dump(self, **options):
        return TIDE

    @classmethod
    def model_json_schema(cls):
        return PORT | {"description": "Low water."}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": TIDE},
        {"type": "function", **TIDE},
        NAMED | {"input_schema": PORT},
        NAMED | {"inputSchema": PORT},
        NAMED | {"parameters_json_schema": PORT},
        NAMED | {"parameters": IN_CAPITALS},
        {"functionDeclarations": [NAMED | {"parameters": IN_CAPITALS}]},
        {"toolSpec": NAMED | {"inputSchema": {"json": PORT}}},
        SdkObject(),
    ],
)
def test_every_spelling_of_a_tool_means_the_same(target, tool):
    assert asked(tools=[tool]).translate(target) == asked(tools=[TIDE]).translate(target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_class_is_a_plain_tool_that_only_openai_gets_as_a_strict_one(target):
    tool = TIDE
    if target in (CHAT, RESPONSES):
        tool = TIDE | {"parameters": PORT | {"additionalProperties": False}, "strict": True}
    assert asked(tools=[type("tide", (SdkObject,), {})]).translate(target) == asked(tools=[tool]).translate(target)


@pytest.mark.parametrize(
    "search",
    [
        {"type": "web_search"},
        {"type": "web_search_20250305", "name": "web_search"},
        {"googleSearch": {}},
        {"type": "google_search"},
    ],
)
def test_web_search_goes_to_each_format_that_has_it(search):
    request = asked(tools=[search])
    assert [request.translate(target).body["tools"] for target in (RESPONSES, ANTHROPIC, GEMINI)] == [
        [{"type": "web_search"}],
        [{"type": "web_search_20250305", "name": "web_search"}],
        [{"googleSearch": {}}],
    ]
    assert warns_of(request.translate(BEDROCK), "earch", "dropped")


def test_a_searchs_location_reaches_chat():
    search = {"type": "web_search", "user_location": {"type": "approximate", "city": "Brest"}}
    sent = asked(tools=[search]).translate(CHAT, server="openrouter")
    location = {"type": "approximate", "approximate": {"city": "Brest"}}
    assert (sent.body["web_search_options"], sent.warnings) == ({"user_location": location}, [])


def test_cache_control_goes_only_to_those_that_take_it():
    marker = {"cache_control": {"type": "ephemeral"}}
    for request in (
        posted(ANTHROPIC, tools=[NAMED | {"input_schema": PORT} | marker]),
        posted(CHAT, tools=[{"type": "function", "function": TIDE} | marker]),
    ):
        assert marker.items() <= request.translate(ANTHROPIC).body["tools"][0].items()
        assert marker.items() <= request.translate(CHAT, server="openrouter").body["tools"][0].items()
        assert request.translate(BEDROCK).body["toolConfig"]["tools"][1] == {"cachePoint": {"type": "default"}}
        for sent in (request.translate(CHAT, server="openai"), request.translate(GEMINI)):
            assert "cache_control" not in json.dumps(sent.body)
            assert warns_of(sent, "cache_control")


def test_a_second_tool_of_one_name_is_not_dropped_in_silence():
    assert asked(tools=[TIDE, TIDE]).translate(CHAT).warnings == []
    assert warns_of(asked(tools=[TIDE, TIDE | {"parameters": MAP}]).translate(CHAT), "second", "tide")


def test_renamed_tools_never_collide():
    names = ["a.b", "a:b", "a_b", "x" * 70, "x" * 71]
    sent = [tool["name"] for tool in asked(tools=[{"name": name} for name in names]).translate(ANTHROPIC).body["tools"]]
    assert (len(set(sent)), sent[2], max(map(len, sent))) == (5, "a_b", 64)


def test_a_custom_tool_keeps_its_kind_when_the_tools_are_narrowed():
    custom = {"type": "custom", "custom": {"name": "patch"}}
    request = posted(CHAT, tools=[custom, {"type": "function", "function": TIDE}]).replace(allowed_tools=["patch"])
    assert request.translate(CHAT).body["tools"] == [custom]


@pytest.mark.parametrize("change", [{"tools": [TIDE, WIND]}, {"tool_choice": "required"}])
def test_older_functions_and_their_choice_are_respelled_together(change):
    body = posted(CHAT, functions=[TIDE], function_call={"name": "tide"}).replace(**change).translate(CHAT).body
    assert body.keys() == {"messages", "tools", "tool_choice"}


def test_a_choice_by_name_means_that_tool_of_each_namespace():
    choice = {"type": "function", "name": "tide"}
    body = posted(RESPONSES, tools=[*NAMESPACES, CUSTOM], tool_choice=choice).translate(ANTHROPIC).body
    assert [tool["name"] for tool in body["tools"]] == ["sea__tide", "bay__tide"]
    assert body["tool_choice"] == {"type": "any"}


def test_a_grammar_goes_into_the_description():
    (tool,) = posted(RESPONSES, tools=[CUSTOM]).translate(ANTHROPIC).body["tools"]
    assert "start: /.+/" in tool["description"]
    assert tool["input_schema"]["required"] == ["input"]


def test_additional_tools_are_declared_elsewhere_and_stay_in_place_at_home():
    items = [{"type": "additional_tools", "role": "developer", "tools": [CUSTOM]}, *HISTORIES[RESPONSES]["input"]]
    request = posted(RESPONSES, input=items)
    assert request.translate(RESPONSES).body == {"input": items}
    assert request.translate(CHAT).body == posted(RESPONSES, tools=[CUSTOM]).translate(CHAT).body


def test_without_tool_search_a_deferred_tool_is_plain_and_its_reference_is_text():
    tools = [{"name": "find", "input_schema": PORT}, {"name": "tide", "input_schema": PORT, "defer_loading": True}]
    found = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "tool_reference", "tool_name": "tide"}]}
    messages = [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {}}]},
        {"role": "user", "content": [found]},
    ]
    body = posted(ANTHROPIC, tools=tools, messages=messages).translate(CHAT).body
    assert body["tools"][1] == {"type": "function", "function": {"name": "tide", "parameters": PORT}}
    assert "tide" in body["messages"][-1]["content"]


@pytest.mark.parametrize(
    "call",
    [{"type": "tool_call", "args": {}}, {"type": "tool_call_chunk", "args": "no JSON"}],
    ids=["valid", "malformed"],
)
def test_bedrock_gets_a_tool_for_a_history_with_calls(call):
    messages = [*QUESTION, Message([call | {"id": "c1", "name": "tide"}]), Message("Low.", "tool", tool_call_id="c1")]
    body = Request(messages).translate(BEDROCK).body
    assert [tool["toolSpec"]["name"] for tool in body["toolConfig"]["tools"]] == ["tide"]


def claudes_answer(*calls):
    uses = [
        {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": args} for n, (name, args) in enumerate(calls)
    ]
    thought = {"type": "thinking", "thinking": "Do it.", "signature": "c2lnbmVk"}
    return {"type": "message", "role": "assistant", "model": "claude-x", "content": [thought, *uses]} | {
        "id": "msg_1",
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 9, "output_tokens": 9},
    }


def for_the_client(answer, sent, dialect, is_streamed, verbatim):
    """The response as a body. A stream is written, and read again by a client."""
    if not is_streamed:
        return to_response(normalize(answer, transforms=[sent.restore]), dialect, verbatim=verbatim)
    encoder = Encoder(dialect, verbatim=verbatim)
    with stream_sync(fake_stream(normalize(answer), ANTHROPIC), transforms=[sent.restore]) as chunks:
        wire = b"".join([*map(encoder.feed, chunks), encoder.end()])
    events = [json.loads(line[6:]) for line in wire.splitlines() if line.startswith(b"data: {")]
    if dialect == RESPONSES:
        return {"output": [event["item"] for event in events if event["type"] == "response.output_item.done"]}
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
    return {"choices": [{"message": {"role": "assistant", "tool_calls": calls}}]}


every_way = pytest.mark.parametrize(("is_streamed", "verbatim"), [(0, False), (0, True), (1, False), (1, True)])


@every_way
def test_codexs_tools_come_back_as_declared_and_go_upstream_again(is_streamed, verbatim):
    tools = [CUSTOM, *NAMESPACES]
    sent = posted(RESPONSES, tools=tools).translate(ANTHROPIC)
    answer = claudes_answer(("patch", {"input": PATCH}), ("bay__tide", {"port": "A"}), ("sea__tide", {"port": "B"}))
    output = for_the_client(answer, sent, RESPONSES, is_streamed, verbatim)["output"]
    calls = [item for item in output if "call_id" in item]
    assert [(call["type"], call.get("namespace"), call["name"], call.get("input")) for call in calls] == [
        ("custom_tool_call", None, "patch", PATCH),
        ("function_call", "bay", "tide", None),
        ("function_call", "sea", "tide", None),
    ]

    results = [{"type": f"{call['type']}_output", "call_id": call["call_id"], "output": "Done."} for call in calls]
    following = posted(RESPONSES, tools=tools, input=[*HISTORIES[RESPONSES]["input"], *output, *results])
    assert following.translate(ANTHROPIC).body["messages"][1]["content"] == answer["content"]
    at_home = following.translate(RESPONSES).body["input"]
    assert [item.get("namespace") for item in at_home if item.get("name") == "tide"] == ["bay", "sea"]


@every_way
def test_chats_custom_tool_comes_back_as_declared_and_goes_upstream_again(is_streamed, verbatim):
    tools = [{"type": "custom", "custom": {"name": "patch"}}]
    answer = claudes_answer(("patch", {"input": PATCH}))
    response = for_the_client(answer, posted(CHAT, tools=tools).translate(ANTHROPIC), CHAT, is_streamed, verbatim)
    message = response["choices"][0]["message"]
    (call,) = message["tool_calls"]
    assert (call["type"], call["custom"]) == ("custom", {"name": "patch", "input": PATCH})

    messages = [*HISTORIES[CHAT]["messages"], message, {"role": "tool", "tool_call_id": call["id"], "content": "Done."}]
    following = posted(CHAT, tools=tools, messages=messages)
    assert following.translate(ANTHROPIC).body["messages"][1]["content"] == answer["content"]


@pytest.mark.parametrize("upstream", SERVED)
def test_a_programs_loop_keeps_its_own_names_on_any_provider(upstream):
    name = "sea/tide.v2"
    request = asked(tools=[TIDE | {"name": name}, WIND])
    sent = request.translate(upstream)
    (sent_name,) = (word for word in json.dumps(sent.body).split('"') if word.startswith("sea_tide"))
    call = {"type": "tool_call", "id": "c1", "name": sent_name, "args": {"port": "A"}}
    message = stream_sync(fake_stream(Message([call]), upstream), transforms=[sent.restore]).collect()
    assert message.tool_calls[0]["name"] == name
    following = request.replace(messages=[*QUESTION, message, Message("Low.", "tool", tool_call_id="c1")])
    assert name not in json.dumps(following.translate(upstream).body)


def test_the_answer_tools_call_becomes_the_answers_text():
    sent = asked(schema=MAP, tools=[TIDE | {"name": "final_answer"}]).translate(ANTHROPIC)
    own, stand_in = (tool["name"] for tool in sent.body["tools"])
    answer = claudes_answer((stand_in, {"Brest": "noon"}))
    whole = normalize(answer, transforms=[sent.restore])
    assert (json.loads(whole.text), whole.tool_calls, whole.finish_reason) == ({"Brest": "noon"}, [], "stop")
    assert stream_sync(fake_stream(normalize(answer), ANTHROPIC), transforms=[sent.restore]).collect() == whole
    called = normalize(claudes_answer((own, {})), transforms=[sent.restore])
    assert (called.tool_calls[0]["name"], called.finish_reason) == ("final_answer", "tool_call")


def restored_from(target, content, sent):
    """The same text and warnings must come of the stream and of the whole body."""
    answer = Message(content, id="m1")
    streamed = stream_sync(fake_stream(answer, target), transforms=[sent.restore]).collect()
    whole = normalize(to_response(answer, target), transforms=[sent.restore])
    assert (streamed.text, streamed.warnings) == (whole.text, whole.warnings)
    return streamed


def call_of(name, call_id="c1", **args):
    return {"type": "tool_call", "id": call_id, "name": name, "args": args}


@pytest.mark.parametrize("target", SERVED)
@pytest.mark.parametrize(
    ("content", "text", "warning"),
    [
        (["Here it is:", call_of("final_answer", a="x")], '{"a":"x"}', "was dropped"),
        ([call_of("final_answer", a="x"), call_of("final_answer", "c2", a="y")], '{"a":"x"}', "only the first"),
        (["Let me look.", call_of("tide")], "Let me look.", None),
        (['{"a":"x"}'], '{"a":"x"}', None),
    ],
)
def test_an_answer_that_came_as_a_call_is_the_only_text(target, content, text, warning):
    message = restored_from(target, content, asked(schema=MAP, tools=[TIDE]).translate(ANTHROPIC))
    assert message.text == text
    assert [warning in each for each in message.warnings] == ([True] if warning else [])


def test_an_answer_that_is_no_json_has_a_warning():
    call = {"id": "c1", "type": "function", "function": {"name": "final_answer", "arguments": '{"a": "x'}}
    body = {"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    message = normalize(body, transforms=[asked(schema=MAP).translate(ANTHROPIC).restore])
    assert (message.text, list(message.warnings)) == ('{"a": "x', ["the answer is not valid JSON"])


@pytest.mark.parametrize(("show", "read"), [(ui.to_vercel, ui.from_vercel), (ui.to_ag_ui, ui.from_ag_ui)])
def test_a_calls_namespace_comes_back_from_a_browser(show, read):
    request = asked(tools=NAMESPACES)
    answer = restored_from(ANTHROPIC, [call_of("bay__tide")], request.translate(ANTHROPIC))
    history = read(show([*QUESTION, answer, Message("Low.", "tool", tool_call_id="c1")]))
    sent = request.replace(messages=history).translate(ANTHROPIC)
    assert sent.body["messages"][1]["content"][0]["name"] == "bay__tide"


@pytest.mark.parametrize("target", [CHAT, BEDROCK, "ollama", "cohere"])
def test_tools_that_only_a_dropped_choice_kept_out_are_named(target):
    tools = [{"type": "web_search_20250305", "name": "web_search"}, {"name": "tide", "input_schema": PORT}]
    sent = posted(ANTHROPIC, tools=tools, tool_choice={"type": "tool", "name": "web_search"}).translate(target)
    assert warns_of(sent, "No tool was sent", "'tide'")


@pytest.mark.parametrize("target", [ANTHROPIC, BEDROCK])
@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
def test_claude_gets_one_object_for_alternatives_at_the_top(target, keyword):
    parts = [PORT, {"properties": {"port": {"type": "integer"}, "day": {"type": "string"}}}]
    sent = asked(tools=[{"name": "tide", "parameters": {keyword: parts}}]).translate(target)
    tool = (sent.body.get("toolConfig") or sent.body)["tools"][0]
    schema = tool["input_schema"] if target == ANTHROPIC else tool["toolSpec"]["inputSchema"]["json"]
    assert json.loads(schema.pop("description")) == {keyword: parts}
    assert schema == {"type": "object", "properties": {"port": {}, "day": {"type": "string"}}}
    assert warns_of(sent, "'tide'", "description")
