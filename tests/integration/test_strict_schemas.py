"""Generated Pydantic classes, against the strict-schema functions of OpenAI's and Anthropic's SDKs."""

import copy
import datetime
import enum
import itertools
import pickle
import random
from typing import Annotated, Any, Literal

import anthropic
import openai
import pytest
from openai.lib._pydantic import _ensure_strict_json_schema, to_strict_json_schema
from pydantic import BaseModel, Field, create_model

from tests.requests.whole import ANTHROPIC, CHAT, RESPONSES, asked, warns_of

SEEDS = range(60)
Unit = enum.Enum("Unit", {"METRE": "m", "FOOT": "ft"})
PLAIN = [str, int, float, bool, datetime.date, Unit, Literal["ebb", "flood"], Annotated[int, Field(ge=1)]]
WITH_NO_STRICT_FORM = [Any, list, dict[str, int]]


class Classes:
    """Makes a random class, and notes whether any of its fields has no strict form."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self._numbers = itertools.count()
        self.can_be_strict = True
        self.top = self._class(depth=2)

    def _class(self, depth, **fields):
        for number in range(self._random.randint(1, 3)):
            kind = self._type(depth)
            described = Field(description="Described.")
            fields[f"field_{number}"] = self._random.choice([(kind, ...), (kind, described), (kind | None, None)])
        return create_model(f"Class{next(self._numbers)}", **fields)

    def _type(self, depth):
        shape = self._random.choice(["plain", "list", "class", "union", "tagged"]) if depth else "plain"
        if shape == "list":
            return list[self._type(depth - 1)]
        if shape == "class":
            return self._class(depth - 1)
        if shape == "union":
            return self._class(depth - 1) | int
        if shape == "tagged":
            first, second = (self._class(depth - 1, tag=(Literal[tag], ...)) for tag in "ab")
            return Annotated[first | second, Field(discriminator="tag")]
        if self._random.random() < 0.07:
            self.can_be_strict = False
            return self._random.choice(WITH_NO_STRICT_FORM)
        return self._random.choice(PLAIN)


def shape_of(node, top):
    """What a schema allows, with references followed and nothing that only describes."""
    if "$ref" in node:
        return shape_of(top["$defs"][node["$ref"].rpartition("/")[2]], top)
    if parts := node.get("anyOf") or node.get("oneOf"):
        shapes = [shape_of(part, top) for part in parts]
        return shapes if len(shapes) > 1 else shapes[0]
    if "enum" in node or "const" in node:
        return node.get("enum") or [node["const"]]
    shape = {key: node.get(key) for key in ("type", "format", "minimum", "required", "additionalProperties")}
    inner = node.get("properties") or ({"items": node["items"]} if "items" in node else {})
    return shape | {"inner": {name: shape_of(each, top) for name, each in inner.items()}}


def is_left_alone_by_openais_sdk(schema):
    checked = copy.deepcopy(schema)
    return _ensure_strict_json_schema(checked, path=(), root=checked) == schema


@pytest.mark.parametrize("seed", SEEDS)
def test_a_class_is_made_strict_as_openais_sdk_does(seed):
    classes = Classes(seed)
    body = asked("gpt-5.6", schema=classes.top, tools=[classes.top]).translate(RESPONSES).body
    answer, (tool,) = body["text"]["format"], body["tools"]
    assert answer["strict"] == tool["strict"] == classes.can_be_strict
    if classes.can_be_strict:
        theirs = to_strict_json_schema(classes.top)
        for ours in (answer["schema"], tool["parameters"]):
            assert is_left_alone_by_openais_sdk(ours)
            assert shape_of(ours, ours) == shape_of(theirs, theirs)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_class_is_closed_as_anthropics_sdk_does(seed):
    classes = Classes(seed)
    body = asked("claude-sonnet-4-6", schema=classes.top).translate(ANTHROPIC).body
    assert ("output_config" in body) == classes.can_be_strict
    if classes.can_be_strict:
        ours, theirs = body["output_config"]["format"]["schema"], anthropic.transform_schema(classes.top)
        assert shape_of(ours, ours) == shape_of(theirs, theirs)


class Channel(BaseModel):
    name: str
    branches: list["Channel"]


def test_a_recursive_class_is_strict_for_openai():
    answer = asked(schema=Channel).translate(RESPONSES).body["text"]["format"]
    assert (answer["strict"], answer["schema"]) == (True, to_strict_json_schema(Channel))


def test_a_class_stays_a_strict_tool_in_a_copy_of_its_request():
    request = pickle.loads(pickle.dumps(asked(tools=[Channel])))
    (tool,) = request.replace(tools=request.tools).translate(CHAT).body["tools"]
    assert tool == openai.pydantic_function_tool(Channel)


def test_what_openai_cannot_enforce_of_a_class_goes_into_a_description():
    sent = asked(schema=create_model("Visited", ports=(set[str], ...))).translate(RESPONSES)
    answer = sent.body["text"]["format"]
    assert (answer["strict"], answer["schema"]["properties"]["ports"]["description"]) == (True, '{"uniqueItems":true}')
    assert warns_of(sent, "uniqueItems")
