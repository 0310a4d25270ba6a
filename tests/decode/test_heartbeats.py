"""Events that only keep the connection alive."""

import pytest

from blockfold import MalformedStreamError, normalize
from tests import made_up
from tests.helpers import DONE, chat, cut, decode, sse, whole
from tests.made_up.parts import Text


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini", "cohere"])
@pytest.mark.parametrize(
    "beat", [b"data: null", b"data: : hi", b"data: PING", b"data: keep-alive", b"event: heartbeat\ndata: {12:00"]
)
def test_a_heartbeat_is_skipped_anywhere(dialect, beat):
    answer = made_up.write(dialect, [Text("some words")])
    data = b"".join(beat + b"\n\n" + read for read in answer.reads) + beat
    for size in (3, len(data)):
        message = whole(*cut(data, size)).message
        assert (message, message.warnings) == (normalize(answer.body), [])


def test_other_data_that_does_not_parse_is_malformed():
    assert type(decode(sse(chat(content="a")), b"data: pong\n\n", DONE).error) is MalformedStreamError
