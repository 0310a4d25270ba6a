"""Makes the HTTP request for the examples. blockfold sends none itself."""

import logging
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import httpx

import blockfold
from blockfold import Message, Request, Stream, Translation
from blockfold.transforms import Markup, Transform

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
    parser.add_argument("--markup", metavar="FAMILY", help="read calls and reasoning in the text, such as 'hermes'")


def parse(parser: ArgumentParser) -> Namespace:
    options = parser.parse_args()
    if options.base_url and not options.model:
        parser.error("--base-url needs --model")
    if options.markup:
        try:
            Markup(options.markup)
        except ValueError as error:
            parser.error(str(error))
    return options


async def ask(
    client: httpx.AsyncClient, options: Namespace, history: Sequence[Message], tools: Sequence[Any], /, **settings: Any
) -> Stream:
    """Start an answer. The tools and the settings are those of `Request`, and so the same for every provider."""
    return await send(client, options, Request(history, tools=tools, **{"stream": True, **settings}))


async def send(
    client: httpx.AsyncClient, options: Namespace, request: Request, headers: Mapping[str, str] | None = None
) -> Stream:
    """Start an answer, and return it as a stream that owns the response. httpx's own errors pass through."""
    sent = request.replace(model=options.model).translate(options.dialect, server=options.server)
    for warning in sent.warnings:
        log.warning("%s", warning)
    if options.server is None and "max_completion_tokens" in sent.body:  # Local servers know only the older name.
        sent.body["max_tokens"] = sent.body.pop("max_completion_tokens")
    transforms = transforms_for(sent, options.markup)
    url = options.base_url.rstrip("/") + PATHS[options.dialect].format(model=options.model)
    post = client.build_request(
        "POST", url, json=sent.body, headers={**(headers or {}), **headers_for(options.dialect)}
    )
    return blockfold.stream(await client.send(post, stream=True), transforms=transforms, idle_timeout=120)


def transforms_for(sent: Translation, markup: str | None) -> list[Transform]:
    """The model knows the tools as they were sent, so its markup is read before they get their own names back."""
    if markup:
        return [Markup(markup, tools=sent.body.get("tools") or ()), sent.restore]
    return [sent.restore]


def headers_for(dialect: str) -> dict[str, str]:
    headers = {"anthropic-version": "2023-06-01"} if dialect == "anthropic" else {}
    if key := os.environ.get("API_KEY"):
        headers |= {KEY_HEADERS[dialect]: key} if dialect in KEY_HEADERS else {"authorization": f"Bearer {key}"}
    return headers
