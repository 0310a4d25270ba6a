"""Token counts that are padded, unreadable or counted apart."""

import pytest

from blockfold import normalize
from tests.helpers import DONE, chat, chat_body, sse, whole


def counts(*usages):
    message = whole(sse(chat(content="a"), *(chat(content="b") | {"usage": usage} for usage in usages)), DONE).message
    return message.usage and (message.usage["input_tokens"], message.usage["output_tokens"]), len(message.warnings)


@pytest.mark.parametrize(
    ("later", "expected", "warnings"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, (5, 2), 0),
        ({"prompt_tokens": 0, "completion_tokens": 3}, (5, 3), 0),
        ({"prompt_tokens": 5, "completion_tokens": 0}, (5, 0), 0),
        ({"completion_tokens": 0}, (5, 0), 0),
        ({"prompt_tokens": "6", "completion_tokens": "7"}, (6, 7), 0),
        ({"prompt_tokens": "n/a", "completion_tokens": 7}, (5, 7), 1),
        ({"prompt_tokens": -1, "completion_tokens": 7, "prompt_tokens_details": 3}, (5, 7), 2),
        ("many", (5, 2), 1),
    ],
)
def test_padding_and_unreadable_counts_erase_nothing(later, expected, warnings):
    first = {"prompt_tokens": 5, "completion_tokens": 2}
    assert counts(first, first, later) == (expected, warnings)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (
            {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109},
            {"input_tokens": 35, "output_tokens": 74, "total_tokens": 109, "output_token_details": {"reasoning": 62}},
        ),
        (
            {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 390}
            | {"prompt_tokens_details": {"audio_tokens": 375}},
            {"input_tokens": 385, "output_tokens": 5, "total_tokens": 390, "input_token_details": {"audio": 375}},
        ),
    ],
    ids=["Gemini", "Mistral"],
)
def test_the_total_shows_what_a_server_counts_apart(raw, expected):
    assert normalize(chat_body(content="a") | {"usage": raw}).usage == expected
