"""Interactions, Bedrock, Ollama and Cohere, beyond what the generated answers show."""

import pytest

from blockfold import ProviderError, normalize
from tests.helpers import decode, whole


def test_interactions_offsets_count_bytes_of_their_own_content_item():
    note = {"type": "url_citation", "url": "u", "start_index": 3, "end_index": 7}
    content = [{"type": "text", "text": "海 "}, {"type": "text", "text": "é tide", "annotations": [note]}]
    (block,) = normalize(
        {"object": "interaction", "steps": [{"type": "model_output", "content": content}]}
    ).content_blocks
    assert block["text"][block["annotations"][0]["start_index"] : block["annotations"][0]["end_index"]] == "tide"


@pytest.mark.parametrize(
    "event",
    [
        {"event_type": "error", "error": {"message": "boom"}},
        {"event_type": "interaction.completed", "interaction": {"status": "failed"}},
    ],
)
def test_a_failed_interaction_raises(event):
    message, _, error = decode({"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": "a"}}, event)
    assert (type(error), message.text) == (ProviderError, "a")


def test_a_bedrock_citation_may_have_a_block_of_its_own():
    citation = {"location": {"web": {"url": "u"}}}
    deltas = [
        {"contentBlockDelta": {"contentBlockIndex": n, "delta": d}}
        for n, d in enumerate([{"text": "a"}, {"citation": citation}])
    ]
    stop = {"stopReason": "guardrail_intervened"}
    message = whole(*deltas, {"messageStop": stop}).message
    assert message == normalize(
        {"output": {"message": {"content": [{"text": "a"}, {"citationsContent": {"citations": [citation]}}]}}, **stop}
    )
    assert (message.content_blocks[1]["annotations"][0]["url"], message.finish_reason) == ("u", "content_filter")


def test_ollama_generate_is_read_like_chat():
    lines = [{"model": "m", "response": "", "thinking": piece, "done": False} for piece in "hmmm"]
    lines += [{"model": "m", "response": piece, "done": False} for piece in "noon"]
    last = {"model": "m", "response": "", "done": True, "done_reason": "length"}
    message = whole(*lines, last).message
    assert message == normalize(last | {"response": "noon", "thinking": "hmmm"})
    assert (message.reasoning, message.text, message.finish_reason) == ("hmmm", "noon", "length")


def test_a_cohere_citation_of_the_plan_is_kept_in_the_metadata():
    citation = {"start": 0, "end": 1, "type": "PLAN"}
    message = normalize({"finish_reason": "COMPLETE", "message": {"tool_plan": "p", "citations": [citation]}})
    assert (message.content_blocks, message.metadata["citations"]) == (
        [{"type": "reasoning", "reasoning": "p"}],
        [citation],
    )


def test_an_unknown_bedrock_block_that_comes_as_a_delta_is_kept():
    delta = {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"new": {"a": 1}}}}
    assert whole(delta, {"messageStop": {}}).blocks == [{"type": "non_standard", "value": {"new": {"a": 1}}}]
