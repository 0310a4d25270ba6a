"""A stream's time to first token, and its duration."""

import blockfold
from blockfold import Message
from tests.helpers import replay
from tests.runs.made_up import text


async def test_a_stream_tells_its_times_outside_its_message():
    opening = blockfold.Chunk([{"type": "text", "index": 0, "text": ""}], id="1")

    async def source():
        yield opening
        assert (stream.time_to_first_token, stream.duration) == (None, None)
        yield text("Noon")
        assert stream.time_to_first_token > 0 and stream.duration is None
        yield blockfold.Chunk(complete=True)

    stream = blockfold.stream(source())
    assert await stream.collect() == Message("Noon", id="1")
    assert stream.time_to_first_token < stream.duration and not stream.message.metadata


async def test_a_stream_without_a_token_still_has_a_duration():
    stream = blockfold.stream(replay([], pause=0))
    await stream.aclose()
    assert stream.time_to_first_token is None and stream.duration > 0


def test_a_blocking_stream_tells_its_times():
    stream = blockfold.stream_sync(blockfold.fake_stream("Noon.", "anthropic").splitlines(keepends=True))
    stream.collect()
    assert 0 < stream.time_to_first_token < stream.duration
