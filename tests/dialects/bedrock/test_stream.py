"""Bedrock Converse, beyond what the generated answers show."""

from blockfold import normalize
from tests.helpers import whole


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


def test_an_unknown_bedrock_block_that_comes_as_a_delta_is_kept():
    delta = {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"new": {"a": 1}}}}
    assert whole(delta, {"messageStop": {}}).blocks == [{"type": "non_standard", "value": {"new": {"a": 1}}}]


def test_redacted_reasoning_may_be_named_data():
    redacted = {"reasoningContent": {"data": "UkVE"}}
    streamed = whole({"contentBlockDelta": {"contentBlockIndex": 0, "delta": redacted}}, {"messageStop": {}})
    body = normalize({"output": {"message": {"content": [redacted]}}, "stopReason": "end_turn"})
    assert streamed.blocks == body.content_blocks == [{"type": "reasoning", "extras": {"redacted_content": "UkVE"}}]
