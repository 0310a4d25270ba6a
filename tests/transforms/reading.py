"""Ways to read a model's text through transforms."""

import json

from blockfold import normalize
from blockfold.transforms import Markup
from tests.helpers import SAMPLES, chat, chat_body, cut, whole

PROPERTIES = {"port": {"type": "string"}, "days": {"type": "integer"}, "memo": {"type": ["string", "null"]}}
TOOLS = [{"name": name, "input_schema": {"type": "object", "properties": PROPERTIES}} for name in ("tide", "save")]
CASES = [json.loads(line) for path in sorted(SAMPLES.glob("markup/*.jsonl")) for line in path.read_bytes().splitlines()]


def streamed(pieces, *transforms, reason="stop"):
    return whole(*(chat(content=piece) for piece in pieces), chat(reason), transforms=transforms)


def at_once(text, *transforms, reason="stop"):
    return normalize(chat_body(reason, content=text), transforms=transforms)


def read(family, text, reason="stop", **options):
    """The message, which must be the same when the text comes a character at a time."""
    markup = Markup(family, **{"tools": TOOLS} | options)
    message = at_once(text, markup, reason=reason)
    assert streamed(cut(text, 1), markup, reason=reason).message == message
    return message


def calls_of(message):
    return [(call["name"], call["args"]) for call in message.tool_calls]


def facts_of(message):
    return message.reasoning.strip(), message.text.strip(), calls_of(message), len(message.invalid_tool_calls)
