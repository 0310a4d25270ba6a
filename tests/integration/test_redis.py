"""A real redis-server, with the producer in another process."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager, suppress

import anyio
import pytest
from redis.asyncio import Redis

from blockfold import Chunk, Discard, Message, ProviderError, Run, Tools, TruncatedStreamError, merge, ui
from blockfold.redis import RedisBroadcast
from tests.helpers import DEMO, ROOT, SAMPLES, Upstream, chat, replay, sse, whole
from tests.runs.made_up import step
from tests.runs.test_run import eager
from tests.runs.test_tools import sub_agent

A = sse(chat(content="a"))
PAY = {"type": "tool_call", "id": "1", "name": "pay", "args": {}}


@pytest.fixture(params=[{"protocol": 2}, {"protocol": 3, "decode_responses": True}], ids=["bytes", "text"])
async def client(request, redis_port):
    async with Redis(host="127.0.0.1", port=redis_port, **request.param) as client:
        await client.flushall()
        yield client


@contextmanager
def producer(redis_port, count):
    command = [sys.executable, "-m", "tests.integration.redis_producer", str(redis_port), "name", str(count)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


async def everything(chunks):
    async with asyncio.timeout(30):
        return [chunk async for chunk in chunks]


async def test_a_reader_in_another_process_follows_and_resumes(client, redis_port):
    with producer(redis_port, 26):
        first = RedisBroadcast(client, "name").subscribe()
        early = [await anext(first), await anext(first)]
        rest = await everything(RedisBroadcast(client, "name").subscribe(str(first.cursor)))
    message = merge([*early, *rest])
    assert (message.text, message.complete) == ("abcdefghijklmnopqrstuvwxyz", True)
    assert [merge([chunk]) for chunk in await everything(RedisBroadcast(client, "name").subscribe())] == [message]


async def test_stop_from_another_process_closes_the_upstream(client, redis_port):
    shared = RedisBroadcast(client, "name")
    with producer(redis_port, 2000) as process:
        await anext(shared.subscribe())
        await shared.stop()
        message = merge(await everything(shared.subscribe()))
        assert process.communicate(timeout=30)[0].splitlines() == ["upstream closed", message.text]
    assert (message.complete, message) == (False, await shared.message())


async def test_readers_get_an_error_and_the_partial_message_when_the_producer_is_killed(client, redis_port):
    reader = RedisBroadcast(client, "name").subscribe()
    with producer(redis_port, 2000) as process:
        first = await anext(reader)
        process.kill()
        with pytest.raises(TruncatedStreamError, match="producer has died") as caught:
            await everything(reader)
    assert caught.value.partial.text.startswith(first.text)
    assert 0 < await client.ttl("blockfold:{name}:log") <= 3600


async def test_a_stalled_upstream_is_not_a_dead_producer_but_a_cancelled_one_is(client):
    shared, source = RedisBroadcast(client, "name", lease=0.5), Upstream(A)
    task = asyncio.create_task(shared.publish(source))
    reading = asyncio.create_task(everything(shared.subscribe()))
    await asyncio.sleep(1.2)
    assert not reading.done()
    task.cancel()
    with pytest.raises(TruncatedStreamError, match="cancelled"):
        await reading
    await asyncio.wait([task])
    assert source.closes == 1


async def test_a_providers_error_reaches_every_process_whole(client):
    shared = RedisBroadcast(client, "name")
    with pytest.raises(ProviderError):
        await shared.publish([A, sse({"error": {"message": "boom", "code": 503}})])
    with pytest.raises(ProviderError) as caught:
        await everything(shared.subscribe())
    assert (str(caught.value), caught.value.retryable, caught.value.partial.text) == ("boom (HTTP 503)", True, "a")


async def test_a_name_is_published_once_and_its_keys_expire(client):
    shared = RedisBroadcast(client, "name", ttl=0.5, lease=0.2)
    assert await shared.publish(replay([DEMO])) == await shared.message() == whole(DEMO).message
    with pytest.raises(ValueError, match="already"):
        await shared.publish([DEMO])
    await shared.stop()
    await asyncio.sleep(0.7)
    assert await client.keys() == []
    with pytest.raises(TruncatedStreamError, match="expired"):
        await everything(shared.subscribe())


async def test_a_subscription_feeds_a_browser_response_through_keep_alives(client):
    shared = RedisBroadcast(client, "name")
    task = asyncio.create_task(shared.publish(replay([A, A, b"data: [DONE]\n\n"], pause=0.2)))
    body = b"".join(await everything(ui.vercel(shared.subscribe(), keepalive=0.05)))
    await task
    assert (body.count(b'"delta":"a"'), b": keep-alive" in body, b'"finish"' in body) == (2, True, True)


async def test_the_frozen_log_opens(client):
    frozen = json.loads((SAMPLES / "formats" / "v1-redis.json").read_bytes())
    for entry_id, fields in frozen["entries"]:
        await client.xadd(frozen["key"], fields, id=entry_id)
    with pytest.raises(ProviderError, match="boom") as caught:
        await everything(RedisBroadcast(client, "name").subscribe())
    assert caught.value.partial == Message(
        "a", id="c1", model="m", dialect="openai-chat", finish_reason="error", complete=False
    )


async def test_a_run_goes_through_redis_and_resumes_from_any_cursor(client):
    shared, run = RedisBroadcast(client, "name"), Run(replay(eager(), pause=0.003))
    await shared.publish(run, interval=0)
    reader = shared.subscribe()
    placed = [(item, reader.cursor) async for item in reader]
    items = [item for item, _ in placed]
    assert [item.text for item in items if isinstance(item, Chunk)] == ["ab", "cd"]
    assert await shared.messages() == run.messages == await Run(items).collect()
    for at, (_, cursor) in enumerate(placed, 1):
        assert await everything(shared.subscribe(cursor)) == items[at:]


async def test_discards_and_sub_agents_reach_another_worker(client):
    def turn():
        yield Message("At n", complete=False)
        yield Discard()
        yield from step("Hm", "1", "2")
        yield Tools({"1": sub_agent("Noon."), "2": sub_agent("Ten.")})

    run, shared = Run(turn()), RedisBroadcast(client, "name")
    await shared.publish(run)
    assert [each.to_dict() for each in await shared.messages()] == [each.to_dict() for each in run.messages]
    assert {message.text for message in run.messages} == {"Hm", "Noon.", "Ten."}
    assert b"reset-step" in b"".join(await everything(ui.vercel(shared.subscribe())))


async def test_a_stopped_run_in_a_log_of_version_2_opens(client):
    for number, record in enumerate(json.loads((SAMPLES / "formats" / "v2-run.json").read_bytes()), 1):
        await client.xadd("blockfold:{name}:log", {record["type"]: json.dumps(record)}, id=f"{number}-0")
    shared = RedisBroadcast(client, "name")
    assert [message.text for message in await shared.messages()] == ["ab", "Seen.", "c"]
    assert b'"abort"' in b"".join(await everything(ui.vercel(shared.subscribe())))


async def test_the_lease_is_renewed_while_a_stopped_run_is_saved(client):
    async def waiting():
        yield Message("So far.")
        await anyio.sleep_forever()

    async def save(run):
        await client.delete("blockfold:{name}:alive")
        while not await client.exists("blockfold:{name}:alive"):
            await anyio.sleep(0.02)
        saved.append(run.messages)

    saved, shared = [], RedisBroadcast(client, "name", lease=2)
    async with anyio.create_task_group() as group:
        group.start_soon(shared.publish, Run(waiting(), on_end=save))
        await anext(shared.subscribe())
        await shared.stop()
    assert saved == [[Message("So far.")]]


async def test_a_refused_publish_runs_no_tool(client):
    ran, endings = [], []

    async def save(run):
        endings.append(run.ending)

    def paying():
        tools = Tools.for_calls([PAY], {"pay": lambda: ran.append("paid") or "Paid."})
        return Run([tools, Message("Done.")], on_end=save)

    posts = (RedisBroadcast(client, "name").publish(paying()) for _ in range(2))
    outcomes = await asyncio.gather(*posts, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {Message, ValueError}
    with pytest.raises(ValueError, match="already"):
        await RedisBroadcast(client, "name").publish(paying())
    assert (ran, sorted(endings)) == (["paid"], ["finished", "stopped", "stopped"])


async def test_a_cancelled_producer_leaves_no_call_without_a_result(client):
    saved, is_paying = [], anyio.Event()

    async def pay():
        is_paying.set()
        await anyio.sleep_forever()

    async def save(run):
        saved.extend(run.messages)

    shared = RedisBroadcast(client, "name")
    task = asyncio.create_task(shared.publish(Run([Message([PAY]), Tools.for_calls([PAY], {"pay": pay})], on_end=save)))
    await is_paying.wait()
    task.cancel()
    await asyncio.wait([task])
    messages = await shared.messages()
    assert [(message.role, message.is_error) for message in messages] == [("assistant", False), ("tool", True)]
    assert [message.to_dict() for message in messages] == [message.to_dict() for message in saved]
    with pytest.raises(TruncatedStreamError, match="cancelled"):
        await everything(shared.subscribe())


@pytest.mark.parametrize("ending", ["finished", "stopped", "failed"])
async def test_another_worker_learns_how_a_run_ended(client, ending):
    async def turn():
        yield Message("So far.")
        if ending == "failed":
            raise ProviderError("boom")
        if ending == "stopped":
            await shared.stop()
            await anyio.sleep_forever()

    shared, run = RedisBroadcast(client, "name"), Run(turn())
    with suppress(ProviderError):
        await shared.publish(run)
    (stored,) = await RedisBroadcast(client, "name").messages()
    assert (run.ending, stored.ending) == (ending, None if ending == "finished" else ending)
    assert stored.to_dict() == run.messages[0].to_dict()
