"""Each way in which servers dress a plain delta takes the short lane, and gives what the general path gives."""

from unittest import mock

import pytest

from blockfold._messages.chunk import Delta
from blockfold._reading.lane import Lane
from tests.helpers import chat, decode, sse

PIECES = ["a", "b", "c", 'd"', "é", "\\", "🌊", "f", '","x":"', "g", "\ud83c", "\udf0a", "h", "", "i"]


def together(at, piece):
    event = chat(content=piece, token_id=at)
    event["choices"][0]["text"] = piece
    return event


def gemini(at, piece):
    usage = {"promptTokenCount": 3, "candidatesTokenCount": at + 1, "totalTokenCount": at + 4}
    return {"candidates": [{"content": {"parts": [{"text": piece}]}}], "usageMetadata": usage}


SPELLINGS = {
    "plain": lambda at, piece: chat(content=piece),
    "padded": lambda at, piece: chat(content=piece) | {"obfuscation": "x" * at},
    "changing ids": lambda at, piece: chat(content=piece) | {"id": f"c{at}"},
    "together": together,
    "mirrored reasoning": lambda at, piece: chat(reasoning=piece, reasoning_content=piece),
    "details": lambda at, piece: chat(reasoning=piece, reasoning_details=[{"type": "reasoning.text", "text": piece}]),
    "running usage": lambda at, piece: (
        chat(content=piece) | {"usage": {"prompt_tokens": 3, "completion_tokens": at + 1}}
    ),
    "copilot": lambda at, piece: {
        "type": "response.output_text.delta",
        "output_index": 0,
        "item_id": f"i{at}",
        "delta": piece,
    },
    "gemini": gemini,
}


def in_both_ways(events):
    reads = [sse(event) for event in events]
    with mock.patch.object(Lane, "after", return_value=None):
        general = decode(*reads)
    return decode(*reads), general


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_it_takes_the_lane_and_agrees(spell):
    fast, general = in_both_ways(spell(at, piece) for at, piece in enumerate(PIECES))
    assert (fast.chunks, fast.message.metadata) == (general.chunks, general.message.metadata)
    assert sum(isinstance(chunk, Delta) for chunk in fast.chunks) > len(PIECES) // 3


@pytest.mark.parametrize("then", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("first", SPELLINGS.values(), ids=SPELLINGS)
def test_an_event_of_another_spelling_leaves_the_lane(first, then):
    fast, general = in_both_ways((then if at > 4 else first)(at, piece) for at, piece in enumerate(PIECES))
    assert (fast.chunks, str(fast.error)) == (general.chunks, str(general.error))


def test_a_copy_that_differs_leaves_the_lane():
    events = [SPELLINGS["details"](at, piece) for at, piece in enumerate("abcd")]
    events[3]["choices"][0]["delta"]["reasoning_details"][0]["text"] = "other"
    fast, general = in_both_ways(events)
    assert fast.message.reasoning == general.message.reasoning == "abcother"
