"""An odd field beside the content must not cost the answer."""

import pytest

from tests.helpers import DONE, chat, sse, whole


@pytest.mark.parametrize(
    "event",
    [
        chat(content="a", annotations="none", extra_content=3, tool_calls=[None], audio=[]),
        chat(content="a") | {"x_groq": "id", "search_results": 3, "model": {"name": "m"}, "id": 7},
        {"choices": [{"index": "0", "delta": {"content": "a"}, "logprobs": [1, 2], "finish_reason": "null"}]},
        {"candidates": [{"content": {"parts": [{"text": "a"}]}, "groundingMetadata": 1, "finishReason": "STOP"}]},
        {"message": {"content": "a"}, "logprobs": 1, "eval_count": "x", "done": True},
    ],
)
def test_an_odd_side_field_does_not_cost_the_answer(event):
    message = whole(sse(event), DONE).message
    assert (message.text, message.finish_reason) == ("a", "stop")
