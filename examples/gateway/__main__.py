"""A gateway that serves OpenAI's two APIs, Anthropic's and Gemini's in front of one upstream.

python -m examples.gateway        # replays a made-up sample, with no key
python -m examples.gateway --base-url http://localhost:11434/v1 --model qwen3

It checks no key, so it listens on loopback alone.
"""

import argparse
import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

import blockfold
from blockfold import BlockfoldError, InvalidDataError, ProviderError
from examples import provider
from examples.gateway import settings

MAX_BODY = 32_000_000
SAMPLE = blockfold.normalize(files("blockfold._cli").joinpath("demo.json").read_bytes())


async def read_body(request):
    # A web page cannot send this content type to another site without asking first, so it cannot spend the key.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise InvalidDataError("the content type must be application/json")
    body = bytearray()
    async for data in request.stream():
        body += data
        if len(body) > MAX_BODY:
            raise ProviderError(f"the request is longer than {MAX_BODY:,} bytes", status=413)
    return bytes(body)


def replay(history, tools):
    """The sample, without its web search. It calls the client's first tool, unless that has just answered."""
    blocks = [SAMPLE.content_blocks[0], SAMPLE.text]
    if tools and history[-1].role != "tool":
        blocks.append(SAMPLE.tool_calls[0] | {"name": tools[0]["name"], "extras": {"caller": {"type": "direct"}}})
    return blockfold.stream(blockfold.fake_stream(SAMPLE.replace(content=blocks), "anthropic"))


async def ask_upstream(state, history, wanted):
    if not state.options.base_url:
        return replay(history, wanted.tools)
    fields = settings.for_upstream(wanted, state.options.dialect)
    try:
        return await provider.ask(state.client, state.options, history, wanted.tools, **fields)
    except httpx.HTTPError as error:
        raise ProviderError(f"the upstream cannot be reached ({type(error).__name__})", status=502) from error


async def answer(dialect, request, data):
    history = blockfold.from_request(data, dialect)  # First, since it checks the size and the nesting.
    if not history:
        raise InvalidDataError("the request has no message")
    body = json.loads(data)
    model = request.path_params.get("model") or body.get("model")
    if not isinstance(model, str):
        raise InvalidDataError("the request must name a model")
    upstream = await ask_upstream(request.app.state, history, settings.read(body, dialect))
    if not (body.get("stream") or request.url.path.endswith(":streamGenerateContent")):
        return JSONResponse(blockfold.to_response(await upstream.collect(), dialect, model=model))
    events = blockfold.encode(upstream, dialect, model=model)
    await events.ready()
    return StreamingResponse(events, headers=events.headers)


async def serve(dialect, request):
    try:
        # Until the response begins, nothing else would notice that the client has left.
        answering = asyncio.create_task(answer(dialect, request, await read_body(request)))
        leaving = asyncio.create_task(request.receive())
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            has_left = answering.cancel()
        return Response(status_code=499) if has_left else answering.result()
    except BlockfoldError as error:
        status, body = blockfold.to_error(error, dialect)
        wait = getattr(error, "retry_after", None)
        return JSONResponse(body, status, headers={"retry-after": f"{wait:.0f}"} if wait else None)


@asynccontextmanager
async def lifespan(app):
    async with httpx.AsyncClient(timeout=120) as app.state.client:
        yield


PATHS = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
    "/{version}/models/{model}:generateContent": "gemini",
    "/{version}/models/{model}:streamGenerateContent": "gemini",
}
app = Starlette(
    routes=[Route(path, partial(serve, dialect), methods=["POST"]) for path, dialect in PATHS.items()],
    middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    lifespan=lifespan,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    app.state.options = provider.parse(parser)
    uvicorn.run(app, host="127.0.0.1", port=app.state.options.port, timeout_graceful_shutdown=1)
