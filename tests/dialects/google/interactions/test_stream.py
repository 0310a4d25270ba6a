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


def output(*content, **fields):
    return {"type": "model_output", "content": list(content), **fields}


def completed(*steps):
    interaction = {"status": "completed", "steps": list(steps), "usage": {"total_input_tokens": 3}}
    return {"event_type": "interaction.completed", "interaction": interaction}


def deltas(*sent):
    return [{"event_type": "step.delta", "index": 0, "delta": delta} for delta in sent]


AT = {"type": "text", "text": "At"}
FAILED = output(AT, error={"code": 13, "message": "The decoder gave up."})


def test_each_streamed_image_has_its_own_annotations_as_in_a_body():
    image = {"type": "image", "mime_type": "image/png", "data": "AAAA"}
    a, b, c = ({"type": "url_citation", "url": url} for url in "abc")
    notes = [{"type": "image_annotation_delta", "annotations": [note]} for note in (a, b, c)]
    streamed = decode(*deltas(image, notes[0], notes[1], image, notes[2]), completed()).message
    body = completed(output(image | {"annotations": [a, b]}, image | {"annotations": [c]}))["interaction"]
    assert streamed.content_blocks == normalize(body).content_blocks


@pytest.mark.parametrize(
    "events",
    [
        [completed(FAILED)],
        [{"event_type": "step.start", "index": 0, "step": FAILED}, completed()],
        [*deltas(AT), completed(FAILED)],
    ],
)
def test_the_error_of_the_last_output_step_fails_the_answer(events):
    message, _, error = decode(*events)
    assert (error.message, error.kind) == ("The decoder gave up.", "server_error")
    assert (message.text, message.usage["input_tokens"]) == ("At", 3)


def test_an_error_that_the_model_got_past_is_a_warning():
    message = normalize(completed(FAILED, output(AT, error={"code": 0}))["interaction"])
    assert message.complete and message.warnings
    assert message.metadata["step_errors"][0]["message"] == "The decoder gave up."
