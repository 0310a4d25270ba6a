"""A Responses client finds the format that it asked for in the response."""

import json

import pytest

from blockfold import Encoder, Request, fake_stream, stream_sync, to_response

PORT = {"type": "object", "properties": {"port": {"type": "string"}}}
SCHEMA = {"type": "json_schema", "name": "Port", "description": "A port.", "schema": PORT, "strict": False}
ANSWER = '{"port": "Oban"}'


def asking_for(wanted):
    body = {"model": "m", "input": "Which port?", "max_output_tokens": 99, "text": {"format": wanted}}
    return Request.from_body(body, "openai-responses")


@pytest.mark.parametrize("upstream", ["anthropic", "openai-chat", "openai-responses"])
@pytest.mark.parametrize("wanted", [SCHEMA, {"type": "json_object"}, {"type": "text"}])
def test_a_stream_and_a_body_repeat_the_format(wanted, upstream):
    answer = asking_for(wanted).send_sync(lambda **_: fake_stream(ANSWER, upstream), upstream)
    encoder = Encoder("openai-responses")
    data = b"".join(map(encoder.feed, answer)) + encoder.end()
    events = [json.loads(line[6:]) for line in data.splitlines() if line.startswith(b"data: {")]
    responses = [events[0]["response"], events[-1]["response"], to_response(answer.message, "openai-responses")]
    assert [response["text"]["format"] for response in responses] == [wanted] * 3


def test_restore_alone_carries_the_format():
    sent = asking_for(SCHEMA).translate("anthropic")
    answer = stream_sync(fake_stream(ANSWER, "anthropic"), transforms=[sent.restore]).collect()
    assert to_response(answer, "openai-responses")["text"]["format"] == SCHEMA
