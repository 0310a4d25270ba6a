"""Each way in which servers dress a plain delta takes the fast path, and gives what the general path gives."""

import json
import re
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

from blockfold._accumulate.prose import Prose
from blockfold._decode import stencil
from blockfold._decode.fast_path import FastPath
from blockfold._dialects.anthropic import stream as anthropic
from blockfold._dialects.openai.chat.stream import OpenAIChat
from tests.helpers import SAMPLES, chat, decode, sse
from tests.integration.corpus import name_of, streams

PIECES = [*"abcdefgh", 'd"', "é", "\\", "🌊", "f", '","x":"', "g", "\ud83c", "\udf0a", "h", "", "i"]


def together(at, piece):
    event = chat(content=piece, token_id=at)
    event["choices"][0]["text"] = piece
    return event


def perplexity(at, piece):
    event = chat(role="assistant", content=piece)
    event["choices"][0]["message"] = {"role": "assistant", "content": "x" * at}
    return event | {"citations": ["https://example.com"], "usage": {"prompt_tokens": 3, "completion_tokens": at + 1}}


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
    "mistral": lambda at, piece: (
        chat(content=[{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]) | {"p": "x" * at}
    ),
    "perplexity": perplexity,
    "a constant field": lambda at, piece: chat(content=piece, channel="final", tool_calls=[]),
}


@contextmanager
def with_no_wait_for_a_long_stream():
    """Anthropic's first events take the general path, which would leave a short test nothing to compare."""
    with ExitStack() as patches:
        for shape in (anthropic._TEXT_DELTA, anthropic._THINKING_DELTA, anthropic._INPUT_DELTA):
            patches.enter_context(mock.patch.object(shape, "general_event_count", 0))
        yield


@with_no_wait_for_a_long_stream()
def assert_both_paths_agree(reads, **options):
    """Returns how many events took the fast path."""
    with mock.patch.object(FastPath, "piece_of", return_value=None):
        general = decode(*reads, **options)
    whole = b"".join(reads)
    for cut in [whole], [whole[at : at + 700] for at in range(0, len(whole), 700)], reads:
        with mock.patch.object(FastPath, "deliver", autospec=True, side_effect=FastPath.deliver) as deliver:
            fast = decode(*cut, **options)
        assert (fast.chunks, str(fast.error)) == (general.chunks, str(general.error))
        assert fast.message.to_dict() == general.message.to_dict()
    return deliver.call_count


def compact(events):
    return [f"data: {json.dumps(event, separators=(',', ':'))}\n\n".encode() for event in events]


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_it_takes_the_fast_path_and_agrees(spell):
    events = [spell(at, piece) for at, piece in enumerate(PIECES)]
    assert assert_both_paths_agree(list(map(sse, events))) > len(PIECES) // 2
    assert assert_both_paths_agree(compact(events)) > len(PIECES) // 2


@pytest.mark.parametrize("then", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("first", SPELLINGS.values(), ids=SPELLINGS)
def test_an_event_of_another_spelling_leaves_the_fast_path(first, then):
    assert_both_paths_agree(compact((then if at > 7 else first)(at, piece) for at, piece in enumerate(PIECES)))


@pytest.mark.parametrize("before", [[], [{"id": "", "choices": []}]], ids=["first", "after an event with no id"])
def test_a_retry_is_noticed_where_the_event_that_names_the_answer_is_a_plain_delta(before):
    first, retry = ([chat(role="assistant", content=piece) | {"id": name} for piece in "abcdef"] for name in "AB")
    reads = compact([*before, *first, *retry])
    assert assert_both_paths_agree(reads)
    result = decode(*reads)
    assert ("a second response" in str(result.error), result.message.text) == (True, "abcdef")


@pytest.mark.parametrize("before", ["abc", "abcdefgh"], ids=["parsed", "by its stencil"])
def test_a_copy_that_differs_leaves_the_fast_path(before):
    events = [SPELLINGS["details"](at, piece) for at, piece in enumerate(f"{before}z")]
    events[-1]["choices"][0]["delta"]["reasoning_details"][0]["text"] = "other"
    assert decode(*compact(events)).message.reasoning == f"{before}other"


@pytest.mark.parametrize(
    "ending", [b'"z" }  } \n\n', b'"z"}}\n \n', b'"z"} \n}\n\n', b'"z","x":"y"}}\n\n', b'"z"}\n\n']
)
def test_events_that_are_padded_with_spaces_read_the_same(ending):
    start = b'data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":'
    reads = [start + b'"%d"}%s}%s\n\n' % (at, b" " * at, b" " * (at % 3)) for at in range(12)]
    assert assert_both_paths_agree([*reads, start + ending, *reads]) > 8


@pytest.mark.parametrize("damage", [b'\n"z"', b'"z","refusal":"No."', b"1", b'"z', b"null"])
def test_other_bytes_in_the_place_of_the_piece_are_read_in_full(damage):
    reads = compact(chat(content=piece) for piece in "abcdefghz")
    assert_both_paths_agree([*reads, reads[-1].replace(b'"z"', damage), *reads])


@pytest.mark.parametrize(
    "noise", [b'"x"', b"7", b'""', b'"\\u00e9"', b"0", b"007", b'"x', b'"\xff"', b'"x","refusal":"No."']
)
@pytest.mark.parametrize(
    "piece", [b'"z"', b'"\\"\\n"', b'"\\ud83c"', b'"\\x"', b'"\xff"', b"null", b'"z","refusal":"No."']
)
def test_a_long_run_reads_the_same_by_its_pattern(monkeypatch, noise, piece):
    monkeypatch.setattr(stencil, "_LONG_RUN", 2)
    reads = compact({"p": at + 1} | chat(content="a") | {"obfuscation": "N"} for at in range(12))
    odd = reads[-1].replace(b'"N"', noise).replace(b'"a"', piece)
    assert assert_both_paths_agree([*reads, odd, *reads]) > 8


def test_a_field_that_is_no_label_keeps_its_events_on_the_general_path():
    assert assert_both_paths_agree(compact([chat(content="a", audio={"transcript": "a"})] * 9)) == 0


def test_code_in_a_sink_runs_for_every_piece(monkeypatch):
    content = Prose.content

    def shouting(self, piece):
        content(self, piece.replace("z", "!"))  # It returns no block, so it stays the sink.

    monkeypatch.setattr(Prose, "content", shouting)
    assert decode(*compact(chat(content=piece) for piece in "abcdefghz")).message.text == "abcdefgh!"


def test_a_new_rule_that_reads_a_constant_field_runs_for_every_event(monkeypatch):
    read_content = OpenAIChat._read_content

    def with_suffix(self, delta, thought):
        read_content(self, delta, thought)
        self._prose.content(delta["suffix"])

    monkeypatch.setattr(OpenAIChat, "_read_content", with_suffix)
    assert decode(*compact(chat(content=piece, suffix="|") for piece in "abcde")).message.text == "a|b|c|d|e|"


@pytest.mark.parametrize(("pieces", "text"), [("<thi", "<thi"), ("<think>", "")])
def test_a_message_beside_the_deltas_is_not_read_after_content_that_made_no_block(pieces, text):
    events = [chat(content=piece) for piece in pieces]
    for length, event in enumerate(events, 1):
        event["choices"][0]["message"] = {"content": pieces[:length]}
    reads, options = compact([*events, chat("stop")]), {"think_tags": ("<think>", "</think>")}
    assert_both_paths_agree(reads, **options)
    message = decode(*reads, **options).message
    assert (message.text, message.reasoning) == (text, "")


STREAMS = [path for path in (*SAMPLES.glob("*/*/*"), *streams()) if path.suffix in (".sse", ".ndjson")]


@pytest.mark.parametrize("path", sorted(STREAMS), ids=name_of)
def test_every_sample_reads_the_same_both_ways(path):
    reads = re.findall(rb".*?(?:\r\n\r\n|\n\n)|.+", path.read_bytes(), re.DOTALL)
    assert_both_paths_agree(reads)
    assert_both_paths_agree(reads, think_tags=("<think>", "</think>"))


def test_a_growing_usage_changes_no_chunk_that_has_gone_out():
    counts = [{"prompt_tokens": 10, "completion_tokens": count, "total_tokens": 10 + count} for count in (1, 5, 6)]
    chunks = decode(*(chat(content="a") | {"x_groq": {"usage": usage}} for usage in counts)).chunks
    assert [chunk.metadata["x_groq"]["usage"] for chunk in chunks[:3]] == counts
    assert [chunk.usage["total_tokens"] for chunk in chunks[:3]] == [11, 15, 16]
