"""Makes the HTTP request for the examples. blockfold sends none itself."""

import logging
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import httpx

import blockfold
from blockfold import Message, Request, Stream
from blockfold.transforms import Markup

log = logging.getLogger("provider")

# What follows the base URL. Bedrock is missing, because its requests must be signed.
PATHS = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
    "gemini": "/models/{model}:streamGenerateContent?alt=sse",
    "gemini-interactions": "/interactions",
    "ollama": "/api/chat",
    "cohere": "/chat",
}
KEY_HEADERS = {"anthropic": "x-api-key", "gemini": "x-goog-api-key", "gemini-interactions": "x-goog-api-key"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--base-url", help="such as http://localhost:11434/v1; the key, if any, is read from API_KEY")
    parser.add_argument("--dialect", choices=PATHS, default="openai-chat")
    parser.add_argument("--model", help="needed with --base-url")
    parser.add_argument(
        "--server", choices=get_args(blockfold.ServerName), help="whose rules to follow, such as openai"
    )
    parser.add_argument(
        "--markup",
        metavar="MODEL",
        type=markup_for,
        help="read calls and reasoning in the text, by a model's folder, its chat template's file, or a family",
    )


def markup_for(name: str) -> Markup:
    try:
        return Markup.from_template(Path(name)) if Path(name).exists() else Markup(name)
    except (OSError, ValueError) as error:
        raise ArgumentTypeError(str(error)) from None


def parse(parser: ArgumentParser) -> Namespace:
    options = parser.parse_args()
    if options.base_url and not options.model:
        parser.error("--base-url needs --model")
    if options.base_url and not options.base_url.lower().startswith(("http://", "https://")):
        parser.error("--base-url begins with http:// or https://")
    return options


def ask(
    client: httpx.AsyncClient, options: Namespace, history: Sequence[Message], tools: Sequence[Any], /, **settings: Any
) -> Stream:
    """The model's answer. The tools and the settings are those of `Request`, and so the same for every provider."""
    return send(client, options, Request(history, tools=tools, **settings))


def send(
    client: httpx.AsyncClient, options: Namespace, request: Request, headers: Mapping[str, str] | None = None
) -> Stream:
    """The answer to a request, which the stream's first read sends. A failed connection is a `BlockfoldError`."""
    post = poster(client, options, options.model, headers)
    answer = request.replace(model=options.model).send(post, options.dialect, **send_options(options))
    for warning in answer.message.warnings:  # So far, those about the request.
        log.warning("%s", warning)
    return answer


def poster(
    client: httpx.AsyncClient, options: Namespace, model: str, headers: Mapping[str, str] | None = None
) -> Callable[..., Awaitable[httpx.Response]]:
    """The function that `Request.send` calls with the body, in the place of an SDK's method."""
    url = options.base_url.rstrip("/") + PATHS[options.dialect].format(model=model)
    all_headers = {**(headers or {}), **headers_for(options.dialect)}

    async def post(**body: Any) -> httpx.Response:
        if options.server is None and "max_completion_tokens" in body:  # Local servers know only the older name.
            body["max_tokens"] = body.pop("max_completion_tokens")
        return await client.send(client.build_request("POST", url, json=body, headers=all_headers), stream=True)

    return post


def send_options(options: Namespace) -> dict[str, Any]:
    """The keyword arguments of `Request.send` that go with a function from `poster`."""
    transforms = [options.markup] if options.markup else []
    return {"sdk": False, "server": options.server, "transforms": transforms, "idle_timeout": 120}


def headers_for(dialect: str) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"} if dialect == "anthropic" else {}
    if key := os.environ.get("API_KEY"):
        headers |= {KEY_HEADERS[dialect]: key} if dialect in KEY_HEADERS else {"authorization": f"Bearer {key}"}
    return headers
