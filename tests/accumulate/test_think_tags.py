"""Reasoning between tags in the text, alone or beside a reasoning field."""

import pytest

from blockfold import normalize
from tests.helpers import DONE, chat, chat_body, cut, sse, whole

TAGS = ("<think>", "</think>")


STARTS_INSIDE = {"think_tags": ("", "</think>")}


@pytest.mark.parametrize("size", [1, 4, 100])
def test_a_think_tag_after_the_text_has_begun_is_text(size):
    content = "<think>Hm.</think>Use the `<think>` tag."
    message = whole(sse(*(chat(content=piece) for piece in cut(content, size))), DONE, think_tags=TAGS).message
    assert (message.reasoning, message.text) == ("Hm.", "Use the `<think>` tag.")


@pytest.mark.parametrize(("field", "reasoning"), [("Hm.", "Hm."), ("Other.", "Other.\nHm.\n")])
def test_tags_are_dropped_only_where_they_repeat_the_field(field, reasoning):
    body = chat_body(reasoning_content=field, content="<think>\nHm.\n</think>Yes.")
    assert normalize(body, think_tags=TAGS).reasoning == reasoning


@pytest.mark.parametrize("field", ["reasoning_details", "thinking_blocks"])
def test_reasoning_that_any_field_mirrors_comes_once(field):
    def both(content, thought):
        key = "text" if field == "reasoning_details" else "thinking"
        return chat(content=content, **{field: [{"type": "reasoning.text", key: thought}]})

    events = both("<think>Pl", "Pl"), both("an.", "an."), chat("stop", content="</think>Noon.")
    message = whole(sse(*events), DONE, think_tags=("<think>", "</think>")).message
    assert (message.reasoning, message.text) == ("Plan.", "Noon.")


@pytest.mark.parametrize(
    ("apart", "content"),
    [
        ("Plan.", "Noon."),
        ("Plan.", "Plan.</think>Noon."),
        ("Plan.", "</think>Noon."),
        ("", "\n<think>Plan.</think>Noon."),
    ],
)
def test_an_answer_that_should_start_in_reasoning_is_not_swallowed(apart, content):
    events = chat(reasoning_content=apart), *(chat(content=letter) for letter in content), chat("stop")
    message = whole(*events, **STARTS_INSIDE).message
    assert (message.reasoning, message.text) == ("Plan.", "Noon.")
    assert message == normalize(chat_body(reasoning_content=apart, content=content), **STARTS_INSIDE)


def test_a_closing_tag_that_never_comes_is_a_warning():
    assert "never came" in normalize(chat_body(content="Noon."), **STARTS_INSIDE).warnings[0]
