"""A chat page with a tool, Stop, and a reload that carries on. The server keeps each chat for as long as it runs.

python -m examples.web_chat        # replays a made-up sample, with no key
python -m examples.web_chat --base-url http://localhost:11434/v1 --model qwen3
"""

import argparse
import json
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import nh3
import uvicorn
from markdown_it import MarkdownIt
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from blockfold import Broadcast, Message, Run, ui
from examples import provider
from examples.web_chat import agent

MAX_BODY = 1_000_000
# An image in a model's answer would make the browser fetch a URL of the model's choice.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


class Chat:
    def __init__(self):
        self.history = []  # Up to the last question.
        self.turn = None  # Its answer, which may still be running.

    async def ask(self, question, state):
        earlier = self.turn
        if earlier:
            await earlier.stop()
        if self.turn is not earlier:
            raise HTTPException(409, "another tab has just asked")
        self.history += [*(earlier.messages if earlier else []), Message(question, "user")]
        self.turn = Broadcast(Run(agent.turn(state.client, state.options, self.history)))


chats: dict[str, Chat] = {}


async def posted_text(request, key):
    # Another site cannot send this content type without asking first, so it cannot spend the key.
    if request.headers.get("content-type") != "application/json":
        raise HTTPException(415)
    body = b""
    async for data in request.stream():
        body += data
        if len(body) > MAX_BODY:
            raise HTTPException(413, f"the limit is {MAX_BODY:,} bytes")
    try:
        return json.loads(body)[key].rstrip().encode(errors="replace").decode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise HTTPException(400, f'send {{"{key}": "..."}}') from None


def turn_of(request):
    chat = chats.get(request.path_params["chat"])
    if chat is None or chat.turn is None:
        raise HTTPException(404)
    return chat.turn


async def history(request):
    return JSONResponse(ui.to_vercel(chats.get(request.path_params["chat"], Chat()).history))


async def ask(request):
    question = await posted_text(request, "question")
    if not question:
        raise HTTPException(400, "the question is empty")
    await chats.setdefault(request.path_params["chat"], Chat()).ask(question, request.app.state)
    return JSONResponse({})


async def last_turn(request):
    """From its start: a reader that is late gets each step so far in one piece."""
    events = ui.vercel(turn_of(request).subscribe(interval=0.03))
    return StreamingResponse(events, headers=events.headers)


async def stop(request):
    await turn_of(request).stop()
    return JSONResponse({})


async def markdown(request):
    html = MARKDOWN.render(await posted_text(request, "text"))
    allowed = {"a": {"href", "title"}, "ol": {"start"}}
    return JSONResponse(nh3.clean(html, attributes=allowed, url_schemes={"http", "https"}, url_relative="deny"))


@asynccontextmanager
async def lifespan(app):
    async with httpx.AsyncClient(timeout=120) as app.state.client:
        yield


app = Starlette(
    routes=[
        Route("/chats/{chat}", history),
        Route("/chats/{chat}", ask, methods=["POST"]),
        Route("/chats/{chat}/turn", last_turn),
        Route("/chats/{chat}/stop", stop, methods=["POST"]),
        Route("/markdown", markdown, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
    ],
    middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    lifespan=lifespan,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--sample", type=Path, default=agent.DEMO, help="what to replay")
    parser.add_argument("--pause", type=float, default=0.07, help="seconds between replayed events")
    app.state.options = provider.parse(parser)
    uvicorn.run(app, host="127.0.0.1", port=app.state.options.port, timeout_graceful_shutdown=1)
