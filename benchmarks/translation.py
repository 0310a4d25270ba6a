"""From one provider's bytes to another's, against a floor and against peers. Each result is decoded and checked."""

import asyncio
import os
from functools import partial
from itertools import permutations
from unittest.mock import ANY

import httpx
import orjson
from llm_rosetta import ConversionPipeline
from llm_rosetta.gateway.transport import SSE_FORMATTERS

import blockfold
from benchmarks import workloads
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import answer_of, race, replay

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

DELTAS = 5000
LITELLM_DELTAS = 300  # It would take minutes on as many as the others get.
TARGETS = {
    "openai-chat": ("openai_chat", {"messages": [{"role": "user", "content": "When?"}]}),
    "openai-responses": ("openai_responses", {"input": "When?"}),
    "anthropic": ("anthropic", {"max_tokens": 9, "messages": [{"role": "user", "content": "When?"}]}),
    "gemini": ("google", {"contents": [{"role": "user", "parts": [{"text": "When?"}]}]}),
}
LITELLM_MODELS = {"openai-chat": "hosted_vllm/m", "anthropic": "anthropic/claude-x", "gemini": "gemini/gemini-x"}


class Written:
    """Equal to the right answer if the bytes decode to it. `race` compares after it has stopped the clock."""

    def __init__(self, pieces, kind):
        self.pieces, self.kind = pieces, kind

    def __eq__(self, answer):
        data = b"".join(piece.encode() if isinstance(piece, str) else piece for piece in self.pieces)
        return answer_of(blockfold.stream_sync(data).collect(), self.kind) == answer


def events_in(reads):
    rest = b""
    for data in reads:
        *frames, rest = (rest + data).split(b"\r\n\r\n" if data.endswith(b"\r\n") else b"\n\n")
        for frame in frames:
            if (start := frame.find(b"{")) >= 0:
                yield orjson.loads(frame[start:])


async def floor(workload):
    return Written([b"data: " + orjson.dumps(event) + b"\n\n" for event in events_in(workload.events)], workload.kind)


async def ours(workload, target):
    decoder, encoder = blockfold.Decoder(), blockfold.Encoder(target)
    pieces = [encoder.feed(chunk) for data in workload.events for chunk in decoder.feed(data)]
    return Written([*pieces, *map(encoder.feed, decoder.end()), encoder.end()], workload.kind)


async def rosetta(workload, target):
    name, request = TARGETS[target]
    pipeline = ConversionPipeline(name, TARGETS[workload.dialect][0])
    pipeline.convert_request({"model": "m", "stream": True, **request})
    processor, as_sse = pipeline.create_stream_processor(), SSE_FORMATTERS[name]
    pieces = [as_sse(made) for event in events_in(workload.events) for made in processor.process_chunk(event)]
    return Written(pieces, workload.kind)


async def with_litellm(workload, target):
    """Its own chunks are the chat format, and its adapter for Anthropic's format takes those."""
    import litellm
    from litellm.llms.anthropic.messages.adapters.streaming_iterator import AnthropicStreamWrapper
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    litellm.suppress_debug_info = True
    handler = AsyncHTTPHandler()
    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=replay(workload.events)))
    handler.client = httpx.AsyncClient(transport=transport)
    access = {"client": handler, "api_key": "dummy", "api_base": "http://mock.invalid"}
    chunks = await litellm.acompletion(
        LITELLM_MODELS[workload.dialect], stream=True, **TARGETS["openai-chat"][1], **access
    )
    if target == "anthropic":
        pieces = [piece async for piece in AnthropicStreamWrapper(chunks, "m").async_anthropic_sse_wrapper()]
    else:
        pieces = [f"data: {chunk.model_dump_json(exclude_none=True)}\n\n" async for chunk in chunks]
    return Written(pieces, workload.kind)


def _workloads(dialect, deltas):
    yield workloads.text(dialect, deltas)
    if dialect not in workloads.WHOLE_CALLS_ONLY:
        yield workloads.arguments(dialect, deltas * workloads.ARGUMENT_DELTA)


def _is_right(peer, workload, target):
    try:
        return asyncio.run(peer(workload, target)) == workload.answer
    except blockfold.BlockfoldError:
        return False


def _lead_over_litellm(workload, target):
    if workload.dialect not in LITELLM_MODELS or target not in ("openai-chat", "anthropic"):
        return "not run"
    runners = {way: (partial(way, workload, target), workload.answer) for way in (with_litellm, ours)}
    theirs, own = race(runners, rounds=3).values()
    return Figure(theirs / own, at_least=10)


def _row(workload, tenth, short, target):
    runners = {way: (partial(way, workload, target), workload.answer) for way in (ours, rosetta)}
    is_right = _is_right(rosetta, tenth, target)
    if not is_right:  # It loses the text of Gemini's last event. Its time still counts.
        runners[rosetta] = partial(rosetta, workload, target), ANY
    runners[floor] = partial(floor, workload), workload.answer
    runners["tenth"] = partial(ours, tenth, target), tenth.answer
    times = race(runners, rounds=7)
    yield microseconds(times[ours], len(workload.events))
    yield Figure(times[ours] / times[floor], at_most=3)
    yield Figure(times[rosetta] / times[ours], "×" if is_right else "× (its text is wrong)", at_least=2)
    yield _lead_over_litellm(short, target)
    yield Figure(times[ours] / times["tenth"], at_most=12)


def pairs():
    columns = "From", "To", "Deltas", "blockfold", "Over the floor", "Lead over llm-rosetta", "Lead over LiteLLM"
    table = Table("Translation", *columns, "Ten times the input")
    for source, target in permutations(TARGETS, 2):
        sizes = (_workloads(source, deltas) for deltas in (DELTAS, DELTAS // 10, LITELLM_DELTAS))
        for workload, tenth, short in zip(*sizes, strict=True):
            table.add(source, target, workload.kind, *_row(workload, tenth, short, target))
    return table
