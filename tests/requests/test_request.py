"""`Request` as a value, its own format, and damaged settings."""

import copy
import json
import os
import pickle
import subprocess
import sys

import pytest

from blockfold import InvalidDataError, LimitError, Message, Request
from tests.helpers import ROOT
from tests.requests.whole import (
    ANTHROPIC,
    CHAT,
    CLOSED,
    FULL,
    GEMINI,
    HISTORIES,
    MAP,
    PORT,
    RESPONSES,
    SERVED,
    TARGETS,
    TIDE,
    WIND,
    asked,
    posted,
    warns_of,
)

served = pytest.mark.parametrize("dialect", SERVED)


def empty(value):
    """Empty every list and object in it."""
    if isinstance(value, (dict, list)):
        for item in list(value.values() if isinstance(value, dict) else value):
            empty(item)
        value.clear()


@served
def test_its_own_format_loses_nothing(dialect):
    sent = posted(dialect, **FULL[dialect]).translate(dialect)
    assert (sent.body, sent.warnings) == (HISTORIES[dialect] | FULL[dialect], [])


@served
@pytest.mark.parametrize(
    "change",
    [
        {"max_tokens": 8000},
        {"reasoning": False},
        {"reasoning": "low"},
        {"reasoning": None},
        {"schema": None},
        {"schema": CLOSED | {"description": "Another."}},
        {"schema": None, "tools": ()},
        {"tool_choice": "none"},
        {"tool_choice": "wind", "reasoning": None},
        {"tool_choice": None},
        {"temperature": 0.25, "reasoning": None},
        {"temperature": None},
        {"top_p": 0.5, "reasoning": None},
        {"stop": ()},
        {"messages": [Message("Where?", "user")]},
    ],
    ids=str,
)
def test_a_change_arrives_in_its_own_format_and_all_else_stays(dialect, change):
    request = posted(dialect, **FULL[dialect]).replace(**change)
    body = request.translate(dialect).body
    again = Request.from_body(body, dialect)
    assert body["novelty"] == {"a": 1}
    assert [message.text for message in again.messages] == [message.text for message in request.messages]
    for name in ("max_tokens", "temperature", "top_p", "schema", "stop", "tools", "allowed_tools"):
        assert getattr(again, name) == getattr(request, name), name
    if request.tools:
        assert (again.tool_choice or "auto") == (request.tool_choice or "auto")
    off = "low" if dialect == GEMINI else False
    assert again.reasoning == (off if request.reasoning is False else request.reasoning)


def test_a_lower_limit_takes_the_clients_budget_down_with_it():
    sent = posted(ANTHROPIC, model="claude-sonnet-4-5", **FULL[ANTHROPIC]).replace(max_tokens=3000).translate(ANTHROPIC)
    assert sent.body["thinking"] == {"type": "enabled", "budget_tokens": 1500}
    assert warns_of(sent, "budget_tokens", "1500")


def test_a_schema_takes_the_place_of_json_mode():
    sent = posted(CHAT, response_format={"type": "json_object"}).replace(schema=CLOSED)
    assert sent.translate(CHAT).body["response_format"]["type"] == "json_schema"
    assert sent.translate(ANTHROPIC).warnings == []


def test_a_gateways_metadata_stays_in_its_own_format_and_is_named_elsewhere():
    request = posted(CHAT, metadata={"tags": ["a"]})
    assert request.translate(CHAT).body["metadata"] == {"tags": ["a"]}
    sent = request.translate(RESPONSES)
    assert "metadata" not in sent.body
    assert warns_of(sent, "metadata")


@served
@pytest.mark.parametrize("twin", [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_translates_alike(dialect, twin):
    request = posted(dialect, **FULL[dialect])
    assert twin(request) == request
    for target in TARGETS:
        assert twin(request).translate(target) == twin(request.translate(target))


def test_a_request_cannot_be_changed():
    request = asked(seed=1)
    with pytest.raises(AttributeError):
        request.seed = 2
    assert (request.replace(seed=2).seed, request.seed) == (2, 1)
    with pytest.raises(TypeError, match="sead"):
        request.replace(sead=2)


@served
@pytest.mark.parametrize("target", TARGETS)
def test_nothing_is_shared_with_the_client_or_the_body(dialect, target):
    body = copy.deepcopy(HISTORIES[dialect] | FULL[dialect])
    request = Request.from_body(body, dialect)
    sent = request.translate(target).body
    assert body == HISTORIES[dialect] | FULL[dialect]
    text = json.dumps(sent)
    empty([body, sent])
    assert json.dumps(request.translate(target).body) == text


def test_a_programs_tools_and_schema_are_copied():
    tools, schema = [copy.deepcopy(TIDE)], copy.deepcopy(CLOSED)
    request = asked(tools=tools, schema=schema)
    empty([tools, schema])
    assert request.translate(CHAT) == asked(tools=[TIDE], schema=CLOSED).translate(CHAT)


def test_the_bytes_do_not_depend_on_the_hash_seed():
    code = """if True:
        from tests.requests.whole import *
        search = {"type": "web_search_20250305", "name": "web_search", "max_uses": 1, "allowed_domains": ["a"], "b": 1}
        requests = [posted(dialect, **FULL[dialect]) for dialect in SERVED] + [asked(tools=[search])]
        for request in requests:
            for target in TARGETS:
                changed = request.replace(reasoning="low", schema=MAP, max_tokens=2000)
                print(request.translate(target, server="openrouter"), changed.translate(target, server="mistral"))
    """
    printed = {
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "123"
    }
    assert len(printed) == 1


def paths_in(value, path=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*path, key)
        if isinstance(item, (dict, list)):
            yield from paths_in(item, (*path, key))


def damaged(dialect, path, value):
    parent = body = json.loads(json.dumps(HISTORIES[dialect] | FULL[dialect]))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return body


@served
@pytest.mark.parametrize("value", [float("nan"), float("inf"), "\ud800", {"\ud800": 1}], ids=ascii)
def test_what_json_cannot_hold_is_refused_by_name_wherever_it_stands(dialect, value):
    for path in paths_in(FULL[dialect]):
        body = damaged(dialect, path, value)
        for form in (body, json.dumps(body).replace("Infinity", "1e999").encode()):
            with pytest.raises(InvalidDataError, match=path[0]):
                Request.from_body(form, dialect)


def test_a_number_of_too_many_digits_is_refused_by_name():
    with pytest.raises(InvalidDataError, match="seed"):
        posted(CHAT, seed=10**5000)


@served
@pytest.mark.parametrize("value", [None, True, -1, 10**400, "x", [[]], {"type": []}], ids=lambda value: f"{value!s:.9}")
def test_a_wrong_type_is_refused_by_name_or_does_no_harm(dialect, value):
    refusals = {}
    for path in paths_in(FULL[dialect]):
        try:
            request = Request.from_body(damaged(dialect, path, value), dialect)
        except InvalidDataError as error:
            refusals[path] = str(error)
            continue
        if request.schema is None or request.schema.get("properties"):  # Others may be refused as no object's.
            assert all(request.translate(target).body for target in TARGETS)
    assert {path: said for path, said in refusals.items() if not any(str(key) in said for key in path)} == {}


@pytest.mark.parametrize(
    ("dialect", "field", "value"),
    [
        (CHAT, "stream_options", "usage"),
        (CHAT, "stream_options", {"include_usage": "yes"}),
        (CHAT, "store", "no"),
        (CHAT, "n", True),
        (CHAT, "max_tokens", 1.5),
        (CHAT, "tool_choice", {"type": "function", "function": {"name": "absent"}}),
        (RESPONSES, "include", "reasoning.encrypted_content"),
        (RESPONSES, "background", 0),
        (RESPONSES, "tools", [{"type": "namespace", "name": "n" * 2000, "tools": [WIND]}]),
        (ANTHROPIC, "tool_choice", {"type": "tool"}),
        (GEMINI, "generationConfig", {"responseModalities": "TEXT"}),
    ],
)
def test_a_damaged_setting_is_named(dialect, field, value):
    with pytest.raises(InvalidDataError, match=field):
        posted(dialect, **{field: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("tools", 7),
        ("tools", TIDE),
        ("tools", [{}]),
        ("tools", [{"description": "It has no name.", "parameters": PORT}]),
        ("tool_choice", "absent"),
        ("allowed_tools", ["absent"]),
        ("schema", "object"),
        ("reasoning", "hard"),
        ("temperature", float("nan")),
        ("stop", [1]),
    ],
)
def test_a_programs_bad_argument_is_named(name, value):
    with pytest.raises(InvalidDataError, match=name):
        asked(**{name: value})


def test_a_schema_that_holds_itself_is_past_the_limits():
    schema = {"type": "object"}
    schema["properties"] = {"next": schema}
    with pytest.raises(LimitError):
        asked(schema=schema)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("last", [{"type": "string"}, MAP, {"$ref": "#/$defs/0"}], ids=["bomb", "open", "cycle"])
def test_references_are_never_unfolded(target, last):
    parts = {str(level): {"anyOf": [{"$ref": f"#/$defs/{level + 1}"}] * 4} for level in range(1200)}
    schema = {"type": "object", "properties": {"a": {"$ref": "#/$defs/0"}}, "$defs": parts | {"1200": last}}
    sent = asked(schema=schema, tools=[{"name": "f", "parameters": schema, "strict": True}]).translate(target)
    assert json.dumps(sent.body).count("$ref") == 2 * json.dumps(schema).count("$ref")
