"""Each target's rules for schemas."""

import json

import pytest

from blockfold import Message, fake_stream, normalize, stream_sync, to_response
from tests.requests.whole import ANTHROPIC, CHAT, CLOSED, MAP, PORT, RESPONSES, asked, posted, warns_of

TEXT = {"type": "string"}
PORTS = {"type": "array", "items": {"$ref": "#/$defs/Port"}, "$defs": {"Port": CLOSED}}
CLAUDE = "claude-sonnet-4-6"


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def nested(levels):
    return closed(inner=nested(levels - 1)) if levels else TEXT


def format_for_openai(schema):
    return asked("gpt-5.6", schema=schema).translate(RESPONSES).body["text"]["format"]


@pytest.mark.parametrize(
    "field",
    [
        {},
        True,
        {"type": "array"},
        {"type": "array", "items": {}},
        {"anyOf": [TEXT, {"description": "Anything."}]},
        {"$ref": "#/properties/start"},
        {"$ref": "#/$defs/Missing"},
        TEXT | {"pattern": "^(?!x)"},
        TEXT | {"enum": list(map(str, range(1001)))},
        CLOSED | {"required": ["port", "day"]},
        nested(10),
    ],
)
def test_a_schema_that_breaks_one_of_openais_rules_is_not_strict(field):
    assert not format_for_openai(closed(start=TEXT, field=field))["strict"]


@pytest.mark.parametrize("field", [nested(9), TEXT | {"pattern": r"\(?=x"}, {"type": "array", "items": {"$ref": "#"}}])
def test_a_schema_just_inside_openais_rules_is_strict(field):
    assert format_for_openai(closed(field=field))["strict"]


def test_a_described_reference_stands_alone_for_openai():
    sent = format_for_openai(
        closed(port={"$ref": "#/$defs/Port", "description": "Where."}) | {"$defs": {"Port": CLOSED}}
    )
    assert sent["strict"]
    assert sent["schema"]["properties"]["port"] == {"description": "Where.", "anyOf": [{"$ref": "#/$defs/Port"}]}


@pytest.mark.parametrize(
    ("server", "schema", "properties"),
    [
        ("openai", {"type": "object", "title": "Nothing"}, {}),
        ("openai", PORT | {"anyOf": [{"required": ["port"]}]}, {"port": TEXT}),
        ("openai", {"oneOf": [{"$ref": "#/$defs/Port"}], "$defs": {"Port": PORT}}, {"port": TEXT}),
        ("openrouter", closed(stops={"type": "array"}), {"stops": {"type": "array", "items": {}}}),
    ],
)
def test_a_tools_schema_gets_what_the_server_needs(server, schema, properties):
    tools = [{"type": "function", "function": {"name": "tide", "parameters": schema}}]
    for request in (asked(tools=tools), posted(CHAT, tools=tools)):
        sent = request.translate(CHAT, server=server).body["tools"][0]["function"]["parameters"]
        assert sent["properties"] == properties
        assert sent.keys().isdisjoint({"anyOf", "oneOf"})


@pytest.mark.parametrize(
    ("model", "server", "strict_tools"),
    [(CLAUDE, "anthropic", 4), ("claude-opus-5-6", None, 4), ("claude-opus-5-6", "anthropic", 6)],
)
def test_claudes_strict_tools_share_their_limits_with_the_answer(model, server, strict_tools):
    unions = closed(**{name: {"type": ["string", "null"]} for name in "abc"})
    tools = [{"name": f"tide_{number}", "strict": True, "parameters": unions} for number in range(6)]
    sent = asked(model, tools=tools, schema=unions).translate(ANTHROPIC, server=server)
    assert sum(tool.get("strict", False) for tool in sent.body["tools"]) == strict_tools
    assert warns_of(sent, "strict") == (strict_tools < 6)


@pytest.mark.parametrize(
    "schema",
    [
        closed(**{f"hour_{number}": TEXT for number in range(25)}) | {"required": []},
        closed(value={"title": "Value"}),
        closed(values={"type": "array", "items": {}}),
        closed(pair={"enum": [[1, 2]]}),
    ],
)
def test_an_answer_that_claude_cannot_enforce_goes_as_a_tool(schema):
    body = asked(CLAUDE, schema=schema).translate(ANTHROPIC).body
    assert ("output_config" in body, body["tools"][0]["input_schema"]) == (False, schema)


def restored(sent, content, target):
    """The answer's text, which must be the same from a stream and from a whole body."""
    answer = Message(content, id="m1")
    text = stream_sync(fake_stream(answer, target), transforms=[sent.restore]).collect().text
    assert normalize(to_response(answer, target), transforms=[sent.restore]).text == text
    return text


@pytest.mark.parametrize("target", [CHAT, RESPONSES])
def test_a_list_is_asked_of_openai_as_a_field_and_comes_back_as_a_list(target):
    sent = asked("gpt-5", schema=PORTS).translate(target)
    answer_format = sent.body["response_format"]["json_schema"] if target == CHAT else sent.body["text"]["format"]
    assert (answer_format["strict"], list(answer_format["schema"]["properties"])) == (True, ["value"])
    assert warns_of(sent, "restore")
    assert json.loads(restored(sent, '{"value": [{"port": "Oban"}]}', target)) == [{"port": "Oban"}]
    assert restored(sent, "I cannot say.", target) == "I cannot say."


def test_a_list_goes_as_it_is_to_a_server_that_takes_one():
    assert asked("qwen3", schema=PORTS).translate(CHAT).body["response_format"]["json_schema"]["schema"] == PORTS


def test_a_list_that_goes_as_a_tool_keeps_its_references_and_comes_back_as_a_list():
    sent = asked(schema={"type": "array", "items": {"anyOf": [MAP, {"$ref": "#"}]}}).translate(ANTHROPIC)
    value = sent.body["tools"][0]["input_schema"]["properties"]["value"]
    assert value["items"]["anyOf"][1] == {"$ref": "#/properties/value"}
    call = {"type": "tool_call", "id": "c1", "name": "final_answer", "args": {"value": [{"Oban": "noon"}]}}
    assert restored(sent, [call], ANTHROPIC) == '[{"Oban":"noon"}]'
