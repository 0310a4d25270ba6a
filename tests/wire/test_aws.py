import base64
import json

import pytest

from blockfold import MalformedStreamError, ProviderError, normalize
from tests import made_up
from tests.helpers import aws, aws_frame, cut, decode, whole
from tests.made_up.parts import TURN

START = aws({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "a"}}})
STOP = aws({"messageStop": {"stopReason": "end_turn"}})


def test_a_flipped_bit_anywhere_in_a_frame_fails_a_crc():
    for position in range(len(STOP)):
        damaged = bytearray(STOP)
        damaged[position] ^= 1
        message, _, error = decode(START + damaged)
        assert (type(error), message.text) == (MalformedStreamError, "a")
        assert "event 2" in str(error) and "CRC" in str(error)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({":message-type": "exception", ":exception-type": "throttlingException"}, b'{"message": "Slow down"}'),
        ({":message-type": "error", ":error-code": "throttlingException", ":error-message": "Slow down"}, b""),
    ],
)
def test_an_exception_frame_is_a_provider_error(headers, body):
    message, _, error = decode(START + aws_frame(headers, body))
    assert (type(error), error.message, error.code, error.retryable) == (
        ProviderError,
        "Slow down",
        "throttlingException",
        True,
    )
    assert message.text == "a"


def test_invoke_model_frames_come_out_as_anthropic():
    answer = made_up.write("anthropic", TURN)
    data = aws(
        *({"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}} for event in answer.events)
    )
    assert whole(*cut(data, 5)).message == normalize(answer.body)
