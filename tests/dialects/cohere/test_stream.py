"""Cohere, beyond what the generated answers show."""

from blockfold import normalize


def test_a_cohere_citation_of_the_plan_is_kept_in_the_metadata():
    citation = {"start": 0, "end": 1, "type": "PLAN"}
    message = normalize({"finish_reason": "COMPLETE", "message": {"tool_plan": "p", "citations": [citation]}})
    assert (message.content_blocks, message.metadata["citations"]) == (
        [{"type": "reasoning", "reasoning": "p"}],
        [citation],
    )
