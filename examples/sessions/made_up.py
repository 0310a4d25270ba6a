"""Made-up WebSocket servers on loopback, so that the examples run with no key. No model has said any of this."""

import asyncio
import json
import math
import struct
from base64 import b64encode
from contextlib import asynccontextmanager

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from blockfold import Message, fake_stream

RATE = 24_000


@asynccontextmanager
async def connection_to(server):
    """Start one of the servers below, and connect to it."""
    async with serve(server, "127.0.0.1", 0) as listener:
        port = listener.sockets[0].getsockname()[1]
        async with connect(f"ws://127.0.0.1:{port}", proxy=None) as connection:
            yield connection


async def responses_server(socket):
    """The Responses API. It calls the tool twice, and then reports the results that it is sent."""
    async for frame in socket:
        results = [item["output"] for item in json.loads(frame)["input"] if item.get("type") == "function_call_output"]
        if results:
            answer = Message(" ".join(results), id="resp_2")
        else:
            answer = Message(["Let me look.", _weather_call("Paris"), _weather_call("Tokyo")], id="resp_1")
        for line in fake_stream(answer, "openai-responses").decode().splitlines():
            if line.startswith("data: {"):
                await socket.send(line.removeprefix("data: "))
                await asyncio.sleep(0.01)


def _weather_call(city):
    return {"type": "tool_call", "id": f"call_{city}", "name": "get_weather", "args": {"city": city}}


async def voice_server(socket):
    """Gemini Live. The user cuts in on its first answer. Its voice is a beep for each word."""

    async def send(**content):
        await socket.send(json.dumps({"serverContent": content}))

    async def say(sentence):
        for word in sentence.split():
            await send(outputTranscription={"text": f"{word} "})
            await send(modelTurn={"parts": [{"inlineData": {"mimeType": f"audio/pcm;rate={RATE}", "data": _beep()}}]})
            await asyncio.sleep(0.1)

    await send(inputTranscription={"text": "When is low tide?"})
    await say("Low tide in Oban is")
    await send(interrupted=True)
    await send(turnComplete=True)
    await send(inputTranscription={"text": "No, in Brest."})
    await say("In Brest it is at noon.")
    await send(turnComplete=True)


def _beep():
    """A tenth of a second of 16-bit sound, as base64."""
    count = RATE // 10
    samples = (8000 * math.sin(math.pi * at / count) * math.sin(math.tau * 440 * at / RATE) for at in range(count))
    return b64encode(struct.pack(f"<{count}h", *map(round, samples))).decode()
