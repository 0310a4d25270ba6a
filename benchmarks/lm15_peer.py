"""Recorded streams against lm15, the quickest peer on short ones. Both go from bytes to a message with no transport."""

import asyncio
from functools import partial
from statistics import median

import lm15
from lm15.providers.anthropic import AnthropicLM
from lm15.providers.gemini import GeminiLM
from lm15.providers.openai import OpenAILM
from lm15.providers.openai_chat import OpenAIChatLM
from lm15.result import coalesce_stream, materialize_response
from lm15.sse import parse_sse

from benchmarks import recordings
from benchmarks.report import Figure, Table

MODELS = {"openai-chat": OpenAIChatLM, "openai-responses": OpenAILM, "anthropic": AnthropicLM, "gemini": GeminiLM}
REQUEST = lm15.Request(model="model", messages=(lm15.Message.user("What time is it?"),))


def _events(model, reads):
    for raw in parse_sse(line for read in reads for line in read.splitlines(keepends=True)):
        yield from filter(None, model.parse_stream_events(REQUEST, raw))


async def _theirs(model, recording):
    response = materialize_response(coalesce_stream(_events(model, recording.events), model="model"), REQUEST)
    return "".join(part.text for part in response.message.parts if part.type == "text")


def _is_read(read, recording):
    try:
        return asyncio.run(read(recording)) == recording.answer
    except Exception:  # A peer may refuse a recording in any way.
        return False


def against_lm15(folder):
    """Our CPU as a share of lm15's, on the recordings that it reads correctly."""
    table = Table("Recordings against lm15", "Dialect", "Streams", "The median stream", "All together")
    for dialect, listed in recordings.load(folder).items():
        if dialect not in MODELS:
            continue
        theirs = partial(_theirs, MODELS[dialect](api_key="dummy"))
        readable = [each for each in listed if _is_read(theirs, each)]
        readers = (recordings.ours, theirs)
        times = [recordings.cpu_times(each, dict.fromkeys(readers, each.answer), rounds=7) for each in readable]
        if times:
            middle = median(mine / other for mine, other in times)
            together = sum(mine for mine, _ in times) / sum(other for _, other in times)
            table.add(dialect, len(times), Figure(middle, at_most=0.75), Figure(together))
    return table
