"""The other process of test_redis: publishes "a", "b", ... slowly, and says when its upstream has closed."""

import asyncio
import sys

from redis.asyncio import Redis

from blockfold.redis import RedisBroadcast
from tests.helpers import text_stream


async def upstream(count):
    try:
        for read in text_stream(*(chr(ord("a") + number % 26) for number in range(count))):
            yield read
            await asyncio.sleep(0.03)
    finally:
        print("upstream closed")


async def main(port, name, count):
    async with Redis(host="127.0.0.1", port=int(port)) as client:
        print((await RedisBroadcast(client, name, lease=1).publish(upstream(int(count)))).text)


asyncio.run(main(*sys.argv[1:]))
