"""A chat page with Stop, and a reload that carries on.

python -m examples.web_chat        # replays a made-up sample, with no key
python -m examples.web_chat --base-url http://localhost:11434/v1 --model qwen3
"""

import argparse
import asyncio
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import FileResponse, JSONResponse, StreamingResponse
from starlette.routing import Route

import blockfold
import blockfold.ui
from blockfold import Broadcast, Message
from examples import provider

HERE = Path(__file__).parent
CALENDAR = {
    "name": "add_event",
    "description": "Offer the user a calendar entry.",
    "parameters": {
        "type": "object",
        "properties": {name: {"type": "string"} for name in ("title", "day", "start", "end", "notes")},
        "required": ["title", "day"],
    },
}

chats: dict[str, list[tuple[str, Broadcast]]] = {}  # Each chat's questions and answers, for as long as this runs.


async def replay(options):
    for line in options.sample.read_bytes().splitlines(keepends=True):
        yield line
        if not line.strip():
            await asyncio.sleep(options.pause)


async def answer(state, history):
    """The request is made inside the source, so that Stop works while it connects and its errors reach the page."""
    async with await provider.ask(state.client, state.options, history, [CALENDAR]) as stream:
        async for chunk in stream:
            yield chunk


def history_of(turns, question):
    history = []
    for asked, broadcast in turns:
        message = broadcast.message
        history += [Message(asked, "user"), message]
        history += [Message("Shown to the user.", "tool", tool_call_id=call["id"]) for call in message.tool_calls]
    return [*history, Message(question, "user")]


def broadcast_of(request):
    try:
        return chats[request.path_params["chat"]][request.path_params["turn"]][1]
    except LookupError:
        raise HTTPException(404) from None


async def page(request):
    return FileResponse(HERE / "index.html")


async def questions(request):
    return JSONResponse([question for question, _ in chats.get(request.path_params["chat"], [])])


async def ask(request):
    # Another site cannot send this content type without asking first, so it cannot spend the key.
    if request.headers.get("content-type") != "application/json":
        raise HTTPException(415)
    try:
        question = (await request.json())["question"].strip()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise HTTPException(400, 'send {"question": "..."}') from None
    state, turns = request.app.state, chats.setdefault(request.path_params["chat"], [])
    source = answer(state, history_of(turns, question)) if state.options.base_url else replay(state.options)
    turns.append((question, Broadcast(source)))
    return JSONResponse({"turn": len(turns) - 1})


async def events(request):
    try:
        reader = broadcast_of(request).subscribe(request.headers.get("last-event-id"), interval=0.03)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
    body = blockfold.ui.chunks(reader)
    return StreamingResponse(body, headers=body.headers)


async def stop(request):
    await broadcast_of(request).stop()
    return JSONResponse({})


@asynccontextmanager
async def lifespan(app):
    async with httpx.AsyncClient(timeout=120) as app.state.client:
        yield


app = Starlette(
    routes=[
        Route("/", page),
        Route("/chats/{chat}", questions),
        Route("/chats/{chat}", ask, methods=["POST"]),
        Route("/chats/{chat}/{turn:int}", events),
        Route("/chats/{chat}/{turn:int}/stop", stop, methods=["POST"]),
    ],
    middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    lifespan=lifespan,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument(
        "--sample", type=Path, default=HERE / "../../src/blockfold/_cli/demo.sse", help="what to replay"
    )
    parser.add_argument("--pause", type=float, default=0.07, help="seconds between replayed events")
    app.state.options = provider.parse(parser)
    uvicorn.run(app, host="127.0.0.1", port=app.state.options.port, timeout_graceful_shutdown=1)
