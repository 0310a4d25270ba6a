"""Reads one answer under a tracing package, which patches the whole process, and prints the text and the output
tokens that the trace recorded. Traces stay in memory."""

import asyncio
import json
import sys

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import blockfold
from tests.integration.test_sdks import call, client_for

tracer, dialect, entrance, url = sys.argv[1:]
OUTPUT = "gen_ai.usage.output_tokens"


async def read():
    is_async = entrance == "async"
    source = await call(client_for(dialect, url, is_async), dialect, is_async, "stream")
    return (await blockfold.stream(source).collect() if is_async else blockfold.stream_sync(source).collect()).text


def with_sentry():
    import sentry_sdk

    spans = []

    class InMemory(sentry_sdk.transport.Transport):
        def capture_envelope(self, envelope):
            for item in envelope.items:
                spans.extend((item.payload.json or {}).get("items", ()))

    sentry_sdk.init(url.replace("//", "//key@") + "/1", traces_sample_rate=1, transport=InMemory)
    with sentry_sdk.traces.start_span(name="turn"):
        text = asyncio.run(read())
    sentry_sdk.flush()
    return text, next(span["attributes"][OUTPUT]["value"] for span in spans if OUTPUT in span["attributes"])


def with_langfuse():
    import langfuse.openai

    exporter = InMemorySpanExporter()
    client = langfuse.Langfuse(public_key="dummy", secret_key="dummy", base_url=url, span_exporter=exporter)
    text = asyncio.run(read())
    client.flush()
    (span,) = exporter.get_finished_spans()
    return text, json.loads(span.attributes["langfuse.observation.usage_details"])["completion_tokens"]


def with_opentelemetry():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    text = asyncio.run(read())
    return text, next(span.attributes[OUTPUT] for span in exporter.get_finished_spans() if OUTPUT in span.attributes)


print(json.dumps({"sentry": with_sentry, "langfuse": with_langfuse, "opentelemetry": with_opentelemetry}[tracer]()))
