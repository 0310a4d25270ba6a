"""A tool loop on one connection of the Responses API. The server is made up, so it needs no key.

python -m examples.sessions.tool_loop
"""

import asyncio
import json

import blockfold
from blockfold import Message, Run, Session, Tools
from examples.sessions import made_up

MAX_STEPS = 8
WEATHER = {
    "type": "function",
    "name": "get_weather",
    "description": "The weather now in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


async def get_weather(city):
    return f"Sunny in {city}."


async def turn(connection, session, question):
    request = {"type": "response.create", "model": "made-up", "tools": [WEATHER]}
    news = [Message(question, "user")]
    for _ in range(MAX_STEPS):
        await connection.send(json.dumps(request | blockfold.to_request(news, "openai-responses")))
        answer = session.next()
        yield answer
        if not answer.message.tool_calls:
            return
        tools = Tools.for_calls(answer.message.tool_calls, {"get_weather": get_weather})
        yield tools
        # The server remembers the answer, so only the results are sent.
        request["previous_response_id"], news = answer.message.id, tools.results


async def main():
    async with (
        made_up.connection_to(made_up.responses_server) as connection,
        Session(connection) as session,
        Run(turn(connection, session, "What is the weather in Paris and in Tokyo?")) as run,
    ):
        async for item in run:
            if isinstance(item, Message):
                print(f"\n[result] {item.text}")
            else:
                print(item.text, end="", flush=True)
    print()


if __name__ == "__main__":
    asyncio.run(main())
