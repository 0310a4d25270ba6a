"""Redis loses a name that is then published again, and a cluster goes away or reads from replicas."""

import asyncio

import pytest
from redis.asyncio import Redis, RedisCluster

from blockfold import Chunk, TruncatedStreamError, merge
from blockfold.redis import RedisBroadcast
from tests.helpers import Upstream
from tests.integration.processes import free_port
from tests.integration.test_redis_trouble import Server, read, redis  # noqa: F401
from tests.runs.made_up import text

END = Chunk(complete=True)


async def test_two_producers_answers_are_never_joined(redis):  # noqa: F811
    async with Redis.from_url(redis.url) as client:
        named, upstream = RedisBroadcast(client, "name", lease=30), Upstream(text("Do NOT "))
        first = asyncio.create_task(named.publish(upstream))
        reader = named.subscribe()
        await anext(reader)
        await client.flushall()
        await named.publish([text("Take "), text("both.", 1), END], interval=0)
        upstream.send(text("take it."), END, None)
        for going_on in (first, anext(reader), anext(named.subscribe(reader.cursor))):
            with pytest.raises(TruncatedStreamError, match="another has taken its name"):
                await going_on
        assert (await named.message()).text == "Take both."


async def test_a_producer_that_has_lost_its_name_does_not_spoil_the_other_ones_log(redis):  # noqa: F811
    async with Redis.from_url(redis.url) as client:
        named, loser, winner = RedisBroadcast(client, "name", lease=30), Upstream(text("A")), Upstream(text("B"))
        losing = asyncio.create_task(named.publish(loser))
        await anext(named.subscribe())
        await client.flushall()
        winning = asyncio.create_task(named.publish(winner))
        await anext(named.subscribe())
        loser.send(text("a"))
        with pytest.raises(TruncatedStreamError):
            await losing
        winner.send(text("b"), END, None)
        assert (await winning).text == (await named.message()).text == "Bb"


async def test_a_log_of_several_pipelines_is_written_again(redis):  # noqa: F811
    pieces = [text("x" * 300_000, index) for index in range(5)]
    async with Redis.from_url(redis.url) as client:
        named, upstream = RedisBroadcast(client, "name"), Upstream()
        publishing = asyncio.create_task(named.publish(upstream, interval=0))
        reader = named.subscribe()
        for piece in pieces:
            upstream.send(piece)
            await anext(reader)
        await client.flushall()
        upstream.send(END, None)
        assert await publishing == await read(named) == merge([*pieces, END])


async def until(server, wanted, *command):
    async with asyncio.timeout(30):
        while wanted not in server.run(*command):
            await asyncio.sleep(0.1)


def cluster_node(folder):
    folder.mkdir()
    bus = free_port()
    options = "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1"
    return Server(folder, *options, "--repl-diskless-sync-delay", 0).start(), bus


@pytest.fixture
async def primary(tmp_path):
    server, server.bus = cluster_node(tmp_path / "primary")
    with server.running:
        server.run("cluster", "addslotsrange", "0", "16383")
        await until(server, "cluster_state:ok", "cluster", "info")
        yield server


async def test_an_outage_of_a_whole_cluster_is_sat_out(primary):
    async with RedisCluster.from_url(primary.url) as client:
        named, upstream = RedisBroadcast(client, "name", lease=30), Upstream(text("At "))
        both = asyncio.gather(named.publish(upstream), read(named))
        await anext(named.subscribe())
        primary.running.close()
        upstream.send(text("noon."), END, None)
        await asyncio.sleep(6)  # Longer than redis-py tries by itself.
        primary.start()
        assert [message.text for message in await both] == ["At noon."] * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_a_client_that_reads_from_replicas_reads_logs_from_the_primary(primary, tmp_path):
    replica, _ = cluster_node(tmp_path / "replica")
    with replica.running:
        replica.run("cluster", "meet", "127.0.0.1", str(primary.port), str(primary.bus))
        await until(replica, "OK", "cluster", "replicate", primary.run("cluster", "myid").strip())
        await until(replica, "master_link_status:up", "info", "replication")
        primary.run("set", "any", "write")
        await until(primary, str(replica.port), "cluster", "slots")
        async with RedisCluster.from_url(primary.url, read_from_replicas=True) as client:
            for number in range(20):
                assert (await RedisBroadcast(client, str(number)).publish([text("Noon."), END])).text == "Noon."
        assert "cmdstat_xlen" not in replica.run("info", "commandstats")
