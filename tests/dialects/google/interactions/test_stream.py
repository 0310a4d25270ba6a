"""Gemini Interactions, beyond what the generated answers show."""

import pytest

from blockfold import ProviderError, normalize
from tests.helpers import decode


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
