"""A stream that was saved as events or as chunks, and is read again."""

import json

import pytest

from blockfold import TruncatedStreamError, normalize
from tests.helpers import sse, whole


def gemini(text, **fields):
    return {"candidates": [{"content": {"parts": [{"text": text}]}, **fields}]}


@pytest.mark.parametrize("saved", [list, json.dumps, lambda events: sse(*events)])
def test_normalize_reads_a_saved_stream_as_a_stream(saved):
    assert normalize(saved([gemini("Do "), gemini("not.", finishReason="STOP")])).text == "Do not."
    with pytest.raises(TruncatedStreamError):
        normalize(saved([gemini("Do ")]))


def test_chunks_that_are_read_again_end_as_their_bytes_did():
    first = whole(gemini("A", finishReason="MALFORMED_RESPONSE"))
    assert whole(*first.chunks).message == first.message
