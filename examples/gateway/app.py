"""The routes, and what they share: a bound on the body, errors in the client's format, and clients that leave."""

import asyncio
from argparse import Namespace
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial

import httpx
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HTTPRequest
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import blockfold
from blockfold import BlockfoldError, InvalidDataError, ProviderError, TargetName
from examples.gateway.answers import answer, log
from examples.gateway.side_routes import count_tokens, get_model, list_models

Handler = Callable[[TargetName, HTTPRequest, bytes], Coroutine[None, None, Response]]

MAX_BODY = 32_000_000
POSTS: dict[str, tuple[TargetName, Handler]] = {
    "/v1/chat/completions": ("openai-chat", answer),
    "/v1/responses": ("openai-responses", answer),
    "/v1/responses/input_tokens": ("openai-responses", count_tokens),
    "/v1/messages": ("anthropic", answer),
    "/v1/messages/count_tokens": ("anthropic", count_tokens),
    "/{version}/models/{model:path}:generateContent": ("gemini", answer),
    "/{version}/models/{model:path}:streamGenerateContent": ("gemini", answer),
    "/{version}/models/{model:path}:countTokens": ("gemini", count_tokens),
}


def create_app(options: Namespace) -> Starlette:
    """`options` are those of `provider.add_arguments`."""
    routes = [Route(path, partial(serve, *served), methods=["POST"]) for path, served in POSTS.items()]
    routes += [Route("/{version}/models", list_models), Route("/{version}/models/{model:path}", get_model)]
    loopback_only = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app = Starlette(routes=routes, middleware=[loopback_only], lifespan=lifespan)
    app.state.options = options
    return app


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    async with httpx.AsyncClient(timeout=120) as app.state.client:
        yield


async def serve(dialect: TargetName, handler: Handler, http: HTTPRequest) -> Response:
    try:
        return await unless_client_leaves(http, handler(dialect, http, await read_body(http)))
    except ClientDisconnect:
        return Response(status_code=499)
    except httpx.HTTPError as error:  # httpx would not make the request. Its words may quote the key.
        return refusal(ProviderError(f"the upstream cannot be reached ({type(error).__name__})", status=502), dialect)
    except BlockfoldError as error:
        return refusal(error, dialect)


def refusal(error: BlockfoldError, dialect: TargetName) -> Response:
    status, body = blockfold.to_error(error, dialect)
    log.warning("%d for %r", status, str(error))
    wait = getattr(error, "retry_after", None)
    return JSONResponse(body, status, headers={"retry-after": f"{wait:.0f}"} if wait else None)


async def read_body(http: HTTPRequest) -> bytes:
    # A web page cannot send this content type to another site without asking first, so it cannot spend the key.
    if not http.headers.get("content-type", "").lower().startswith("application/json"):
        raise InvalidDataError("the content type must be application/json")
    body = bytearray()
    async for data in http.stream():
        body += data
        if len(body) > MAX_BODY:
            raise ProviderError(f"the request is longer than {MAX_BODY:,} bytes", status=413)
    return bytes(body)


async def unless_client_leaves(http: HTTPRequest, work: Coroutine[None, None, Response]) -> Response:
    """Until the response begins, nothing else would notice that the client has left."""
    working = asyncio.create_task(work)
    leaving = asyncio.ensure_future(http.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        has_left = working.cancel()
    if has_left:
        raise ClientDisconnect
    return working.result()
