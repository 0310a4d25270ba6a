"""An agent loop: stream an answer, start each tool the moment its call finishes, and send the results back.

python examples/agent_loop.py        # a made-up replay, with no key
python examples/agent_loop.py --base-url http://localhost:11434/v1 --model qwen3 "Weather in Lima?"
"""

import argparse
import asyncio
import json

import httpx
import provider

import blockfold
from blockfold import Message, Run

MAX_STEPS = 8
WEATHER = {
    "name": "get_weather",
    "description": "The weather now in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


async def get_weather(city):
    await asyncio.sleep(0.2)
    return f"Sunny in {city}."


TOOLS = {"get_weather": get_weather}


def show(text, end="\n"):
    """Model text must not reach the terminal as escape sequences."""
    print("".join(char for char in text if char.isprintable() or char in "\n\t"), end=end, flush=True)


async def run_tool(call):
    show(f"\n[start] {call['name']} {json.dumps(call['args'])}")
    try:
        output, failed = await TOOLS[call["name"]](**call["args"]), False
    except Exception as error:  # The model may name no such tool, or give it wrong arguments. It can try again.
        output, failed = repr(error), True
    return Message(output, "tool", tool_call_id=call["id"], is_error=failed)


async def turn(client, options, history, settings):
    """It yields the chunks itself, and not the stream, so that a tool starts the moment its call finishes."""
    messages = list(history)
    for _ in range(MAX_STEPS):
        running = []
        try:
            async with provider.ask(client, options, messages, [WEATHER], **settings) as stream:
                async for chunk in stream:
                    yield chunk
                    calls = [block for block in chunk.finished if block["type"] == "tool_call"]
                    running += [asyncio.create_task(run_tool(call)) for call in calls]
            messages.append(stream.message)
            for task in running:
                messages.append(await task)
                yield messages[-1]
        finally:
            for task in running:
                task.cancel()
        if not running:
            return


async def converse(client, options, history, /, **settings):
    async with Run(turn(client, options, history, settings)) as run:
        async for item in run:
            if isinstance(item, Message):
                show(f"[result] {item.text}")
            else:
                show(item.text + item.refusal, end="")
    show("")
    history += run.messages


def replay(request):
    """A made-up server: it calls the tool twice, and then reports the results that it was sent."""
    results = [message["content"] for message in json.loads(request.content)["messages"] if message["role"] == "tool"]
    deltas = [{"content": word + " "} for word in (" ".join(results) or "Let me look.").split()]
    for index, city in enumerate([] if results else ["Paris", "Tokyo"]):
        deltas.append({"tool_calls": [{"index": index, "id": f"call_{index}", "function": {"name": "get_weather"}}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in ('{"city":', f'"{city}"}}')
        ]

    async def events():
        for delta in deltas:
            await asyncio.sleep(0.05)
            yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}\n\n".encode()
        yield b"data: [DONE]\n\n"

    return httpx.Response(200, content=events())


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question", nargs="?", default="What is the weather in Paris and in Tokyo?")
    provider.add_arguments(parser)
    options = provider.parse(parser)
    transport = None
    if not options.base_url:
        transport = httpx.MockTransport(replay)
        options.base_url, options.dialect = "http://replay.invalid", "openai-chat"
    async with httpx.AsyncClient(transport=transport, timeout=120) as client:
        try:
            await converse(client, options, [Message(options.question, "user")])
        except blockfold.BlockfoldError as error:
            raise SystemExit(f"failed: {str(error)!r}") from None


if __name__ == "__main__":
    asyncio.run(main())
