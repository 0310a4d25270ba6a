"""What the page can ask of the server. It posts only the new question, so it cannot forge the history."""

import json
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import httpx
import nh3
from markdown_it import MarkdownIt
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from blockfold import ui
from examples.web_chat import agent
from examples.web_chat.chats import Chat, Turn

MAX_BODY_BYTES = 1_000_000  # For a question, and for a text to render. No other route reads a body.
FRAME_SECONDS = 0.03
# An image in a model's answer would make the browser fetch a URL of the model's choice.
MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")


async def posted_text(request: Request, key: str) -> str:
    # Another site cannot send this content type without asking first, so it cannot spend the key.
    if request.headers.get("content-type") != "application/json":
        raise HTTPException(415)
    body = bytearray()
    async for data in request.stream():
        body += data
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The {key} is too long: the limit is {MAX_BODY_BYTES:,} bytes.")
    try:
        text: str = json.loads(body)[key].rstrip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise HTTPException(400, f'Send {{"{key}": "..."}}.') from None
    return text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair, and UTF-8 cannot.


def turns_of(request: Request) -> dict[str, Turn]:
    chat: Chat | None = request.app.state.chats.get(request.path_params["chat"])
    return chat.turns if chat else {}


def turn_of(request: Request) -> Turn:
    turn = turns_of(request).get(request.path_params["turn"])
    if turn is None:
        raise HTTPException(404, "The server does not have this answer.")
    return turn


async def list_turns(request: Request) -> Response:
    return JSONResponse(list(turns_of(request)))


async def ask(request: Request) -> Response:
    question = await posted_text(request, "question")
    if not question:
        raise HTTPException(400, "The question is empty.")
    state = request.app.state
    chat = state.chats.setdefault(request.path_params["chat"], Chat(state.answer))
    await chat.ask(question)
    return JSONResponse({})


async def show_turn(request: Request) -> Response:
    """A turn that still runs has no ending, and its answer comes from `follow_turn`."""
    turn = turn_of(request)
    if turn.ending is None:
        return JSONResponse({"question": turn.question})
    answers = ui.to_vercel(turn.shown_messages)  # One, or none if the provider gave nothing.
    return JSONResponse({"question": turn.question, "answer": next(iter(answers), None), "ending": turn.ending})


async def follow_turn(request: Request) -> Response:
    """From its start: a reader that is late gets each step so far in one piece."""
    events = ui.vercel(turn_of(request).broadcast.subscribe(interval=FRAME_SECONDS))
    return StreamingResponse(events, headers=events.headers)


async def stop_turn(request: Request) -> Response:
    await turn_of(request).stop()
    return JSONResponse({})


async def render_markdown(request: Request) -> Response:
    html = MARKDOWN.render(await posted_text(request, "text"))
    allowed = {"a": {"href", "title"}, "ol": {"start"}}
    return JSONResponse(nh3.clean(html, attributes=allowed, url_schemes={"http", "https"}, url_relative="deny"))


def make_app(options: Namespace) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with httpx.AsyncClient(timeout=120) as client:
            app.state.chats = {}
            app.state.answer = partial(agent.turn, client, options)
            yield

    return Starlette(
        routes=[
            Route("/chats/{chat}/turns", list_turns),
            Route("/chats/{chat}/turns", ask, methods=["POST"]),
            Route("/chats/{chat}/turns/{turn}", show_turn),
            Route("/chats/{chat}/turns/{turn}/events", follow_turn),
            Route("/chats/{chat}/turns/{turn}/stop", stop_turn, methods=["POST"]),
            Route("/markdown", render_markdown, methods=["POST"]),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        lifespan=lifespan,
    )
