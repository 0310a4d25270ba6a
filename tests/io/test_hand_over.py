"""Whatever takes a stream or a run gets all of it, or refuses it."""

import logging

import anyio
import pytest

from blockfold import (
    Broadcast,
    Message,
    Run,
    Tools,
    TruncatedStreamError,
    encode,
    frames,
    merge,
    stream,
    stream_sync,
    ui,
)
from tests.runs.made_up import step
from tests.ui.test_responses import body_of, events_of


async def through_broadcast(source):
    async with Broadcast(source) as broadcast:
        return (await broadcast.wait()).text


async def through_frames(source):
    items = [item async for item in frames(source)]
    return items[0].text if isinstance(items[0], Message) else merge(items).text


async def through_page(source):
    return "".join(event.get("delta", "") for event in await events_of(ui.vercel(source)))


async def through_gateway(source):
    return stream_sync(await body_of(encode(source, "anthropic"))).collect().text


async def through_run(source):
    return (await Run(source if isinstance(source, Run) else [source]).collect())[0].text


async def through_tools(source):
    return (await Run([Tools({"1": source})]).collect())[0].text


async def through_stream(source):
    return (await stream(source).collect()).text


def answer():
    return stream(step(["Do not ", "pay."]))


TAKERS = [through_broadcast, through_frames, through_page, through_gateway, through_run, through_tools]
every_pair = pytest.mark.parametrize(
    ("make", "take"),
    [(answer, through_stream), *((make, take) for make in (answer, lambda: Run([answer()])) for take in TAKERS)],
)


@every_pair
async def test_a_source_that_was_read_in_part_is_refused(make, take):
    async with make() as source:
        await anext(source)
        with pytest.raises(ValueError, match="read in part"):
            await take(source)


@every_pair
async def test_a_source_that_has_ended_is_given_whole(make, take):
    await (source := make()).collect()
    assert await take(source) == "Do not pay."


@pytest.mark.parametrize("take", [through_broadcast, through_run, through_stream])
async def test_a_stream_that_has_failed_fails_its_next_reader(take):
    with pytest.raises(TruncatedStreamError):
        await (source := stream(step("Cut")[:-1])).collect()
    with pytest.raises(TruncatedStreamError):
        await take(source)


async def test_only_a_protocol_with_cursors_takes_a_subscription_from_the_middle():
    async with Broadcast(answer()) as broadcast:
        await broadcast.wait()
        assert "pay." in await body_of(ui.chunks(broadcast.subscribe(3)))
        with pytest.raises(ValueError, match="read in part"):
            ui.vercel(broadcast.subscribe(3))


async def test_a_failed_save_is_logged_by_a_broadcast_and_raised_to_the_one_reader_of_frames(caplog):
    async def save(run):
        raise OSError("database is locked")

    with caplog.at_level(logging.WARNING):
        with pytest.raises(OSError, match="locked"):
            async with frames(Run([Message("Noon.")], on_end=save)) as batches:
                async for _ in batches:
                    pass
        assert caplog.text == ""
        Broadcast(Run([Message("Noon.")], on_end=save))
        await anyio.wait_all_tasks_blocked()
    assert "database is locked" in caplog.text


async def test_a_stream_that_a_request_gives_follows_the_same_rule():
    partly_read, ended = stream(step(["At ", "noon."])), stream(step(["At ", "noon."]))
    await anext(partly_read)
    await ended.collect()
    async with partly_read:
        with pytest.raises(ValueError, match="read in part"):
            await stream(lambda: partly_read).collect()
    assert (await stream(lambda: ended).collect()).text == "At noon."
