"""The gateway itself: read a client's request, send it upstream, and write the answer in the client's format."""

import logging

from starlette.background import BackgroundTask
from starlette.requests import Request as HTTPRequest
from starlette.responses import JSONResponse, Response, StreamingResponse

import blockfold
from blockfold import InvalidDataError, Request, Stream, TargetName
from examples import provider
from examples.gateway.replay import replay

log = logging.getLogger("gateway")

# An upstream of the client's own format gets its request as it is, so the client has asked for any beta block or
# built-in call that comes back. Chat is left out: its servers add annotations unasked, which strict clients refuse.
VERBATIM = ("openai-responses", "anthropic", "gemini")


async def answer(dialect: TargetName, http: HTTPRequest, body: bytes) -> Response:
    request = Request.from_body(body, dialect)
    if dialect == "gemini":  # Its clients say these two things in the URL.
        streams = http.url.path.endswith(":streamGenerateContent")
        request = request.replace(model=http.path_params["model"], stream=streams)
    if not request.messages:
        raise InvalidDataError("the request has no message")
    if request.model is None:
        raise InvalidDataError("the request must name a model")

    # The upstream always streams, so that a long answer is not taken for a dead connection.
    upstream = ask_upstream(dialect, http, request.replace(stream=True))
    verbatim = dialect in VERBATIM
    afterwards = BackgroundTask(log_warnings, upstream, upstream.message.warnings)
    if not request.stream:
        whole = blockfold.to_response(await upstream.collect(), dialect, model=request.model, verbatim=verbatim)
        return JSONResponse(whole, background=afterwards)
    events = blockfold.encode(upstream, dialect, model=request.model, verbatim=verbatim)
    await events.ready()  # It raises an early failure, while the status can still be set.
    return StreamingResponse(events, headers=events.headers, background=afterwards)


def ask_upstream(dialect: TargetName, http: HTTPRequest, request: Request) -> Stream:
    options = http.app.state.options
    if not options.base_url:
        return replay(request)
    headers = beta_header(http) if dialect == options.dialect == "anthropic" else {}
    return provider.send(http.app.state.client, options, request, headers)


def beta_header(http: HTTPRequest) -> dict[str, str]:
    """Anthropic refuses a beta's fields without it. No other header of the client's goes upstream."""
    betas = ",".join(http.headers.getlist("anthropic-beta"))
    if not (betas.isascii() and betas.isprintable()):
        raise InvalidDataError("the header 'anthropic-beta' must be printable ASCII")
    return {"anthropic-beta": betas} if betas else {}


async def log_warnings(upstream: Stream, logged: list[str]) -> None:
    """Log the warnings about the answer. `provider.send` has logged those about the request."""
    for warning in upstream.message.warnings:
        if warning not in logged:
            log.warning("%s", warning)
