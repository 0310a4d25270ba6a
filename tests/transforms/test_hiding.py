"""What a transform has hidden shows nowhere, however the text was split or quoted."""

import json
import random
import re

import pytest

from blockfold import ProviderError, normalize
from blockfold.transforms import Drop, Regroup, Replace, Transform
from tests.helpers import chat, cut, decode, sse, whole
from tests.transforms.reading import streamed

SECRET = "ann@example.com"
ADDRESS = r"[\w.+-]+@[\w.-]+\w"
HIDE = Replace(ADDRESS, "[address]", longest=40)
every_hiding = pytest.mark.parametrize("transform", [HIDE, Drop("text")], ids=["Replace", "Drop"])


def anthropic_events(texts, pick):
    yield {"type": "message_start", "message": {"id": "m"}}
    for index, text in enumerate(texts):
        yield {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}
        for piece in cut(text, pick.randint(1, 5)):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": piece}}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}


@pytest.mark.parametrize(("pattern", "longest"), [("ab", 2), ("a{1,3}", 3), (r"\bab?\b", 3), ("b{0,2}", 2), ("a+", 4)])
def test_adjacent_blocks_are_searched_as_one_text(pattern, longest):
    pick, transforms = random.Random(pattern), [Replace(pattern, r"<\g<0>>", longest=longest)]
    for _ in range(80):
        texts = ["".join(pick.choices("aaab ", k=pick.randint(1, 6))) for _ in range(pick.randint(1, 5))]
        outcome = whole(*anthropic_events(texts, pick), transforms=transforms)
        assert outcome.message.text == re.sub(pattern, r"<\g<0>>", "".join(texts)), texts
        assert "".join(block["text"] for block in outcome.finished) == outcome.message.text
        body = {"id": "m", "content": [{"type": "text", "text": text} for text in texts], "stop_reason": "end_turn"}
        assert normalize(body, transforms=transforms) == outcome.message


@pytest.mark.parametrize("pattern", [r"sk-\w+", r"sk-(?:\w\w-?)+", r"sk-[\w-]*\w\b"])
@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_a_match_that_is_still_growing_is_replaced_to_its_end(pattern, size):
    pick = random.Random(pattern)
    for _ in range(12):
        keys = ["sk-" + "ab" * pick.randint(1, 300) for _ in range(3)]
        text = pick.choice([" ", ",x", "+"]).join(keys) + pick.choice(["", "."])
        assert streamed(cut(text, size), Replace(pattern, "[key]", longest=20)).message.text == re.sub(
            pattern, "[key]", text
        )


def test_a_unit_that_looks_ahead_does_not_depend_on_the_pieces():
    class Bracket(Transform):
        unit = r"\.(?!\s\d)"

        def change(self, text):
            return f"[{text}]"

    assert streamed(cut("No. 5 is free. Go.", 1), Bracket()).message.text == "[No. 5 is free.][ Go.]"


@every_hiding
@pytest.mark.parametrize(
    "quotation", [SECRET, [SECRET[:4], SECRET[4:]], list(SECRET.encode())], ids=["whole", "split", "bytes"]
)
def test_a_field_that_may_quote_hidden_text_is_dropped_also_if_it_came_first(transform, quotation):
    events = [chat(role="assistant") | {"novel": {"quote": quotation}, "created": 7}, chat("stop", content=SECRET)]
    outcome = whole(*events, transforms=[transform])
    assert outcome.message.metadata == {"created": 7, "finish_reason": "stop"}
    assert "novel" not in str(outcome.chunks)


@pytest.mark.parametrize("transform", [HIDE, Drop("reasoning"), Regroup("word")])
def test_metadata_stays_where_nothing_was_hidden(transform):
    assert (
        whole(chat("stop", content="Noon.") | {"novel": "x"}, transforms=[transform]).message.metadata["novel"] == "x"
    )


def test_a_blocks_unknown_field_does_not_keep_its_replaced_text():
    block = {"type": "text", "text": f"Ask {SECRET}", "tokens": ["ann@", "example.com"]}
    message = normalize({"content": [block], "stop_reason": "end_turn"}, transforms=[HIDE])
    assert message.content_blocks == [{"type": "text", "text": "Ask [address]"}]


@every_hiding
def test_an_error_keeps_its_kind_and_none_of_the_hidden_text(transform):
    failure = {"message": f"The prompt is too long after {SECRET}", "failed_generation": SECRET}
    error = decode(chat("error", content=SECRET) | {"error": failure}, transforms=[transform]).error
    assert isinstance(error, ProviderError) and error.kind == "context_overflow"
    assert SECRET not in json.dumps([str(error), repr(error), error.body, error.partial.to_dict()])


@every_hiding
def test_a_damaged_event_is_not_quoted(transform):
    damaged = b'data: {"choices":[{"delta":{"content":"%s\n\n' % SECRET.encode()
    assert SECRET in str(decode(sse(chat(content="Ask ")), damaged).error)
    assert SECRET not in str(decode(sse(chat(content="Ask ")), damaged, transforms=[transform]).error)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"KEY(?:\n[A-Z]{64})+", "KEY" + ("\n" + "A" * 64) * 5 + "\nend"),
        (r"\b\d+\b", f"id {'1' * 150}abc {'2' * 150}."),
    ],
    ids=["long lines", "no boundary"],
)
@pytest.mark.parametrize("size", [1, 1000])
def test_the_end_of_what_was_searched_is_not_the_end_of_a_match(pattern, text, size):
    assert streamed(cut(text, size), Replace(pattern, "#", longest=100)).message.text == re.sub(pattern, "#", text)


def test_a_field_beside_a_call_and_an_error_that_quotes_a_part_keep_no_hidden_text():
    made = {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}, "thought": SECRET}
    events = [chat(content=SECRET), chat(tool_calls=[made]), {"error": {"message": "Flagged: '...example.com'"}}]
    outcome = decode(*events, transforms=[HIDE])
    assert "example.com" not in str([outcome.error, outcome.chunks])


def test_a_calls_caller_stays_although_its_id_matches():
    caller = {"type": "code_execution_20250825", "tool_id": "srvtoolu_01"}
    call = {"type": "tool_use", "id": "t", "name": "tide", "input": {}, "caller": caller}
    body = {"type": "message", "role": "assistant", "content": [call], "stop_reason": "tool_use"}
    message = normalize(body, "anthropic", transforms=[Replace(r"\d\d", "#", longest=2)])
    assert message.tool_calls[0]["extras"]["caller"] == caller


def test_a_summary_and_a_citations_source_in_words_are_searched():
    citation = {"type": "search_result_location", "source": f"Mail from {SECRET}", "cited_text": "Hi."}
    content = [
        {"type": "compaction", "content": f"The user is {SECRET}."},
        {"type": "text", "text": "Hello.", "citations": [citation]},
    ]
    stored = json.dumps(normalize({"content": content, "stop_reason": "end_turn"}, transforms=[HIDE]).to_dict())
    assert SECRET not in stored and stored.count("[address]") == 2
