"""What agents ask beside answers: which models there are, and how many tokens a request has."""

import json
from typing import Any

from starlette.requests import Request as HTTPRequest
from starlette.responses import JSONResponse, Response

from blockfold import Request, TargetName

BYTES_PER_TOKEN = 4
TOKENS_PER_FILE = 1500  # About one image. The length of its base64 would say a hundred times that.
FILE_TYPES = ("image", "audio", "video", "file")


async def list_models(http: HTTPRequest) -> Response:
    """There is one model: whichever name a client asks for, it gets the upstream's."""
    name = http.app.state.options.model or "replay"
    dialect = dialect_of(http)
    model = described(name, dialect)
    if dialect == "gemini":
        return JSONResponse({"models": [model]})
    if dialect == "anthropic":
        return JSONResponse({"data": [model], "has_more": False, "first_id": name, "last_id": name})
    return JSONResponse({"object": "list", "data": [model]})


async def get_model(http: HTTPRequest) -> Response:
    return JSONResponse(described(http.path_params["model"], dialect_of(http)))


def dialect_of(http: HTTPRequest) -> TargetName:
    """All three vendors have /v1/models, so the headers must tell their clients apart."""
    if "anthropic-version" in http.headers:
        return "anthropic"
    if http.path_params["version"] != "v1" or "x-goog-api-key" in http.headers:
        return "gemini"
    return "openai-chat"


def described(name: str, dialect: TargetName) -> dict[str, Any]:
    if dialect == "gemini":
        methods = ["generateContent", "countTokens"]
        return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": methods}
    if dialect == "anthropic":
        return {"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"object": "model", "id": name, "created": 0, "owned_by": "gateway"}


async def count_tokens(dialect: TargetName, http: HTTPRequest, body: bytes) -> Response:
    """The gateway has no tokenizer. The count goes by length, and says so in the field `estimated`."""
    tokens = estimate(Request.from_body(unwrapped(body) if dialect == "gemini" else body, dialect))
    if dialect == "gemini":
        return JSONResponse({"totalTokens": tokens, "estimated": True})
    kind = {"object": "response.input_tokens"} if dialect == "openai-responses" else {}
    return JSONResponse({**kind, "input_tokens": tokens, "estimated": True})


def unwrapped(body: bytes) -> Any:
    """Gemini takes either the contents alone, or a whole request inside a field."""
    try:
        return json.loads(body)["generateContentRequest"]
    except (ValueError, RecursionError, TypeError, KeyError):
        return body  # If it is damaged, `from_body` says how.


def estimate(request: Request) -> int:
    blocks = [block for message in request.messages for block in message.content_blocks]
    # The extras hold signatures, which are long and cost nothing.
    written = [{**block, "extras": None} for block in blocks if block["type"] not in FILE_TYPES]
    size = len(json.dumps([written, request.tools, request.schema], ensure_ascii=False).encode())
    return size // BYTES_PER_TOKEN + (len(blocks) - len(written)) * TOKENS_PER_FILE
