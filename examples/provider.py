"""Makes the HTTP request for the examples. blockfold sends none itself."""

import os

import blockfold

PATHS = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
    "ollama": "/api/chat",
}


def add_arguments(parser):
    parser.add_argument("--base-url", help="such as http://localhost:11434/v1; the key, if any, is read from API_KEY")
    parser.add_argument("--dialect", choices=PATHS, default="openai-chat")
    parser.add_argument("--model", help="needed with --base-url")


def parse(parser):
    options = parser.parse_args()
    if options.base_url and not options.model:
        parser.error("--base-url needs --model")
    return options


def tool_fields(dialect, tool):
    if dialect == "anthropic":
        return {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
    return {"type": "function", **tool} if dialect == "openai-responses" else {"type": "function", "function": tool}


async def ask(client, options, history, tools, /, **settings):
    """Start an answer, and return it as a stream that owns the response."""
    body = {"model": options.model, "stream": True}
    if tools:
        body["tools"] = [tool_fields(options.dialect, tool) for tool in tools]
    key = os.environ.get("API_KEY", "none")
    headers = {"authorization": f"Bearer {key}"}
    if options.dialect == "anthropic":
        headers, body["max_tokens"] = {"x-api-key": key, "anthropic-version": "2023-06-01"}, 4096
    if options.dialect == "openai-chat":
        body["stream_options"] = {"include_usage": True}
    body |= settings | blockfold.to_request(history, options.dialect)
    request = client.build_request(
        "POST", options.base_url.rstrip("/") + PATHS[options.dialect], json=body, headers=headers
    )
    return blockfold.stream(await client.send(request, stream=True), idle_timeout=120)
