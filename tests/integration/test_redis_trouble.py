"""A real redis-server that is crowded, restarts, refuses writes, loses data and drops connections."""

import asyncio
import subprocess
from contextlib import ExitStack, asynccontextmanager

import pytest
from redis import RedisError
from redis.asyncio import Redis, RedisCluster

from blockfold import TruncatedStreamError, merge
from blockfold.redis import RedisBroadcast
from tests.helpers import replay, text_stream
from tests.integration.processes import free_port, listening

PIECES = [f"{number} " for number in range(30)]
TEXT = "".join(PIECES)
LOG = "blockfold:{name}:log"


class Server:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self._command = "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", "", *options
        self._folder = folder
        self.running = ExitStack()

    def start(self):
        self.running.enter_context(listening(self.port, *self._command, cwd=self._folder))
        return self

    def run(self, *command):
        done = subprocess.run(["redis-cli", "-p", str(self.port), *command], capture_output=True, text=True, check=True)
        return done.stdout


@pytest.fixture
def redis(tmp_path):
    server = Server(tmp_path).start()
    with server.running:
        yield server


async def read(broadcast):
    return merge([chunk async for chunk in broadcast.subscribe()])


@asynccontextmanager
async def half_way(redis, lease=3):
    """An answer with a reader, both half way."""
    async with asyncio.timeout(60), Redis.from_url(redis.url) as client:
        broadcast = RedisBroadcast(client, "name", lease=lease)
        tasks = [
            asyncio.create_task(job) for job in (broadcast.publish(replay(text_stream(*PIECES), 0.04)), read(broadcast))
        ]
        while "10" not in (await broadcast.message()).text:
            await asyncio.sleep(0.02)
        yield broadcast, *tasks


async def refuse_writes(redis):
    redis.run("config", "set", "maxmemory", "1")
    await asyncio.sleep(0.3)
    redis.run("config", "set", "maxmemory", "0")


async def drop_connections(redis):
    for _ in range(10):
        redis.run("client", "kill", "type", "normal")
        await asyncio.sleep(0.03)


async def restart(redis):
    redis.running.close()
    await asyncio.sleep(0.3)
    redis.start()


async def flush(redis):
    redis.run("flushall")


async def lose_an_entry(redis):
    redis.run("xdel", LOG, "3-0")


async def fail_over(redis):
    redis.run("replicaof", "127.0.0.1", str(redis.port))  # As its own replica it is read-only.
    await asyncio.sleep(0.3)
    redis.run("replicaof", "no", "one")


@pytest.mark.parametrize("trouble", [refuse_writes, drop_connections, restart, flush, lose_an_entry, fail_over])
async def test_a_moments_trouble_costs_nothing(redis, trouble):
    async with half_way(redis) as (broadcast, publishing, reading):
        await trouble(redis)
        messages = await asyncio.gather(publishing, reading, read(broadcast))
        assert [(message.text, message.complete) for message in (*messages, await broadcast.message())] == [
            (TEXT, True)
        ] * 4


async def test_a_long_outage_is_an_error_of_both_kinds_with_what_had_arrived(redis):
    async with half_way(redis, lease=0.4) as (_, publishing, reading):
        redis.running.close()
        for error in await asyncio.gather(publishing, reading, return_exceptions=True):
            assert isinstance(error, TruncatedStreamError) and isinstance(error, RedisError)
            assert error.partial.text.startswith("0 1 2") and not error.partial.complete


@pytest.mark.parametrize("lost", ["1-0", "3-0", "last"])
async def test_a_gap_in_a_finished_log_never_reads_as_complete(redis, lost):
    async with Redis.from_url(redis.url) as client:
        broadcast = RedisBroadcast(client, "name", lease=0.3)
        await broadcast.publish(replay(text_stream(*PIECES[:8]), 0.03), interval=0)
        await client.xdel(LOG, f"{await client.xlen(LOG) - 1}-0" if lost == "last" else lost)
        for reading in (read(broadcast), broadcast.message()):
            with pytest.raises(TruncatedStreamError, match="lost") as caught:
                await asyncio.wait_for(reading, 30)
            assert TEXT.startswith(caught.value.partial.text)


async def test_a_waiting_reader_takes_its_cancellation_and_leaves_no_task(redis):
    async with Redis.from_url(redis.url) as client:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(read(RedisBroadcast(client, "name")), 0.1)
        await asyncio.sleep(0.1)
        assert asyncio.all_tasks() == {asyncio.current_task()}


async def crowd(client, count):
    async def one(number):
        broadcast = RedisBroadcast(client, f"answer {number}")
        source = replay(text_stream(f"{number}:", *PIECES), 0.03 + number % 8 * 0.01)
        return [
            message.text
            for message in await asyncio.gather(broadcast.publish(source), read(broadcast), read(broadcast))
        ]

    assert await asyncio.gather(*map(one, range(count))) == [[f"{number}:{TEXT}"] * 3 for number in range(count)]


async def test_500_answers_share_one_connection(redis):
    def connections():
        return int(redis.run("info", "stats").partition("total_connections_received:")[2].split()[0])

    before = connections()
    async with Redis.from_url(redis.url) as client:
        await crowd(client, 500)
    assert connections() - before == 2  # The client's, and the one that asks.


@pytest.mark.parametrize("kind", [RedisCluster, Redis])
async def test_many_answers_on_a_cluster(tmp_path, kind):
    options = "--cluster-enabled", "yes", "--cluster-port", free_port(), "--cluster-announce-ip", "127.0.0.1"
    server = Server(tmp_path, *options).start()
    with server.running:
        server.run("cluster", "addslotsrange", "0", "16383")
        while "cluster_state:ok" not in server.run("cluster", "info"):
            await asyncio.sleep(0.1)
        async with kind.from_url(server.url) as client:
            await crowd(client, 20)
