"""The tools, prices, made-up models and command line of the back end in `use_chat.py`.

python -m examples.use_chat        # made-up models, with no key
python -m examples.use_chat --base-url http://localhost:11434/v1 --model qwen3
AI_SDK_VERSION=6 python -m examples.use_chat        # for a page with the AI SDK 6

Ask the made-up model about "tides", or to "book". It is "busy" or "flaky" if you say so, and then another answers.
"""

import argparse
import asyncio
import os
import sqlite3
from uuid import uuid4

import httpx
import uvicorn

from blockfold import Message, ProviderError, Request, fake_stream
from examples import provider

SDK_VERSION = int(os.environ.get("AI_SDK_VERSION", "7"))  # Of the page's npm package `ai`, which does not send it.
PORT = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
TOOLS = [
    {"name": "research", "description": "Ask a colleague about a port's tides.", "parameters": PORT},
    {"name": "book", "description": "Book a berth.", "parameters": PORT},
]
PRICES = {"made-up": (3, 15), "made-up-fallback": (1, 5)}  # Dollars for a million tokens, in and out.
TABLES = """
create table if not exists chats (id text primary key, messages text);
create table if not exists prices (chat text, dollars real);
"""


async def book(port):
    return f"A berth at {port} is booked."


def needs_approval(call):
    return call["name"] == "book"


def price_of(usage_by_model):
    """A turn's price in dollars, with its sub-agents and discarded tries. None if a model's price is not known."""
    dollars = 0
    for model, usage in usage_by_model.items():
        if model not in PRICES:
            return None
        price_in, price_out = PRICES[model]
        dollars += (usage["input_tokens"] * price_in + usage["output_tokens"] * price_out) / 1e6
    return dollars


async def made_up_model(**body):
    """Answers a request in Anthropic's format."""
    request = Request.from_body(body, "anthropic")
    last = request.messages[-1]
    said = last.text if request.tools and last.role == "user" else ""
    is_first_choice = request.model == "made-up"
    if is_first_choice and "busy" in said:
        raise ProviderError("Overloaded", status=529, retryable=True)
    wanted = [("research", "Brest"), ("research", "Oban")] if "tides" in said else []
    wanted += [("book", "Brest")] if "book" in said else []
    calls = [{"type": "tool_call", "id": uuid4().hex, "name": name, "args": {"port": port}} for name, port in wanted]
    words = f"You have sent {len(request.messages)} messages, and the last says: {last.text}"
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    answer = Message([words, *calls], model=request.model, usage=usage)
    return paced(fake_stream(answer, "anthropic", after=5 if is_first_choice and "flaky" in said else None))


async def paced(data):
    for line in data.splitlines(keepends=True):
        yield line
        await asyncio.sleep(0.005)


def providers_for(options):
    """Each model to try in turn, with the arguments of its `Request.send`."""
    if not options.base_url:
        return [(model, made_up_model, "anthropic", {"sdk": False}) for model in PRICES]
    client = httpx.AsyncClient(timeout=120)
    return [
        (model, provider.poster(client, options, model), options.dialect, provider.send_options(options))
        for model in (options.model, options.fallback_model or options.model)
    ]


def serve(app):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--fallback-model", help="asked when --model fails; by default that is asked once more")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--database", default=":memory:", help="a file in which the chats outlive the server")
    options = provider.parse(parser)
    app.state.providers = providers_for(options)
    app.state.db = sqlite3.connect(options.database, isolation_level=None)
    app.state.db.executescript(TABLES)
    uvicorn.run(app, host="127.0.0.1", port=options.port)
