"""1,000 streams at once over real sockets, from a server in another process."""

import asyncio
import multiprocessing
import resource
import socket
from functools import partial

import aiohttp
import httpx2

from benchmarks import workloads
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import race, with_blockfold

STREAMS = 1000
WORKLOAD = workloads.text("openai-chat", 100)
PAUSE = 0.25  # Long enough for the client to keep up, so that a read brings one event, as it does from a model.


def _serve(listener):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n")
        for event in (*WORKLOAD.events, b""):
            writer.write(b"%x\r\n%s\r\n" % (len(event), event))
            await asyncio.sleep(PAUSE)
        writer.close()

    async def main():
        await (await asyncio.start_server(answer, sock=listener, backlog=STREAMS)).serve_forever()

    asyncio.run(main())


async def _size(reads):
    return sum([len(data) async for data in reads])


async def _with_aiohttp(url, decode):
    async def one():
        async with session.get(url) as response:
            return await (with_blockfold(response, "text") if decode else _size(response.content.iter_any()))

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return set(await asyncio.gather(*(one() for _ in range(STREAMS))))


async def _with_httpx(url, decode):
    async def one():
        async with client.stream("GET", url) as response:
            return await (with_blockfold(response, "text") if decode else _size(response.aiter_bytes()))

    async with httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=300, trust_env=False) as client:
        return set(await asyncio.gather(*(one() for _ in range(STREAMS))))


def concurrent_streams():
    columns = "Client", "Reading the bytes alone", "With blockfold", "The client's share"
    table = Table("1,000 streams over loopback", *columns)
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * STREAMS, hard_limit % 2**62), hard_limit))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server = multiprocessing.Process(target=_serve, args=(listener,), daemon=True)
        server.start()
        answers = {False: {sum(map(len, WORKLOAD.events))}, True: {WORKLOAD.answer}}
        for name, read in (("aiohttp", _with_aiohttp), ("httpx2", _with_httpx)):
            runners = {decode: (partial(read, url, decode), answer) for decode, answer in answers.items()}
            bare, ours = race(runners, rounds=2).values()
            each = [microseconds(seconds, STREAMS * len(WORKLOAD.events)) for seconds in (bare, ours)]
            table.add(name, *each, Figure(bare / ours * 100, "%"))
        server.terminate()
    return table
