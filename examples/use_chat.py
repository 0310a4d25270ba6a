"""A back end for the AI SDK's `useChat`, with the history in SQLite, retries, approvals and sub-agents.

python -m examples.use_chat        # a made-up model, with no key: ask it about "tides", or to "book"
python -m examples.use_chat --base-url http://localhost:11434/v1 --model qwen3

The page posts to /api/chat, and after a reload gets its messages from /api/chat/ID. Add your own sign-in.
"""

import argparse
import json
import sqlite3
from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

import httpx
import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse

from blockfold import BlockfoldError, Discard, Message, Run, Stream, Tools, fake_stream, stream, ui
from blockfold.blocks import ToolCall
from examples import provider

PORT = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
TOOLS = [
    {"name": "research", "description": "Ask a colleague about a port's tides.", "parameters": PORT},
    {"name": "book", "description": "Book a berth.", "parameters": PORT},
]
MAX_STEPS, MAX_TRIES = 8, 3

app = FastAPI()
client = httpx.AsyncClient(timeout=120)
running: set[str] = set()  # The chats in mid-turn. Several workers would keep this in the database.


def needs_approval(call: ToolCall) -> bool:
    return call["name"] == "book"


def load(chat_id: str) -> list[Message]:
    row = app.state.db.execute("select messages from chats where id = ?", [chat_id]).fetchone()
    return [Message.from_dict(data) for data in json.loads(row[0])] if row else []


def store(chat_id: str, history: list[Message]) -> None:
    messages = json.dumps([message.to_dict() for message in history])
    app.state.db.execute("replace into chats values (?, ?)", [chat_id, messages])


async def ask(history: list[Message], tools: list[dict[str, Any]]) -> Stream:
    if app.state.options.base_url:
        return await provider.ask(client, app.state.options, history, tools)
    said = history[-1].text if tools and history[-1].role == "user" else ""
    wanted = [("research", "Brest"), ("research", "Oban")] * ("tides" in said) + [("book", "Brest")] * ("book" in said)
    calls = [{"type": "tool_call", "id": uuid4().hex, "name": name, "args": {"port": port}} for name, port in wanted]
    words = f"You have sent {len(history)} messages, and the last says: {history[-1].text}"
    return stream(fake_stream(Message([words, *calls]), "anthropic"))


async def research(port: str) -> AsyncIterator[Stream]:
    """A sub-agent. Its text shows live under its call."""
    yield await ask([Message(f"When is low water at {port}?", "user")], [])


async def book(port: str) -> str:
    return f"A berth at {port} is booked."


async def unknown(port: str) -> Message:
    return Message("There is no such tool.", "tool", is_error=True)


def tools_for(calls: list[ToolCall]) -> Tools:
    tools = {"research": research, "book": book}
    return Tools({call["id"]: tools.get(call["name"], unknown)(str(call["args"].get("port"))) for call in calls})


async def turn(history: list[Message]) -> AsyncIterator[Stream | Tools | Discard]:
    yield (tools := tools_for(ui.approved_calls(history)))
    history, failures = [*history, *tools.results], 0
    for _ in range(MAX_STEPS):
        answer = await ask(history, TOOLS)
        try:
            yield answer
        except BlockfoldError as error:
            failures += 1
            if not error.retryable or failures == MAX_TRIES:
                raise
            yield Discard()
            continue
        calls = answer.message.tool_calls
        yield (tools := tools_for([call for call in calls if not needs_approval(call)]))
        if not calls or any(map(needs_approval, calls)):  # Then the page asks the user.
            return
        history += [answer.message, *tools.results]


@app.post("/api/chat")
async def chat(post: dict[str, Any]) -> StreamingResponse:
    chat_id = str(post.get("id") or uuid4())
    if chat_id in running:
        raise HTTPException(409, "this chat is still answering")
    try:
        history = ui.extend_history(load(chat_id), post, needs_approval=needs_approval)
    except BlockfoldError as error:
        raise HTTPException(400, str(error)) from None
    store(chat_id, history)  # From now on, the same post is refused.
    running.add(chat_id)

    async def save(run: Run) -> None:
        running.discard(chat_id)
        store(chat_id, history + run.messages)

    events = ui.vercel(Run(turn(history), on_end=save), history=history, needs_approval=needs_approval)
    return StreamingResponse(events, headers=events.headers)


@app.get("/api/chat/{chat_id}")
async def reload(chat_id: str) -> list[dict[str, Any]]:
    return ui.to_vercel(load(chat_id), needs_approval=needs_approval)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--database", default=":memory:", help="a file in which the chats outlive the server")
    app.state.options = provider.parse(parser)
    app.state.db = sqlite3.connect(app.state.options.database, isolation_level=None)
    app.state.db.execute("create table if not exists chats (id text primary key, messages text)")
    uvicorn.run(app, host="127.0.0.1", port=app.state.options.port)
