"""The attributes in OpenTelemetry's own SDK, and against the names that it publishes."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as conventions

import blockfold
from blockfold import otel
from tests.otel.test_otel import ANSWER

NAMES = {value for name, value in vars(conventions).items() if name.startswith("GEN_AI_")}


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_a_span_keeps_every_attribute(dialect):
    stream = blockfold.stream_sync(blockfold.fake_stream(ANSWER, dialect))
    stream.collect()
    given = otel.attributes(stream, content=True)
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with provider.get_tracer("test").start_as_current_span("chat") as span:
        span.set_attributes(given)
    (kept,) = exporter.get_finished_spans()
    assert dict(kept.attributes) == given | {"gen_ai.response.finish_reasons": ("tool_call",)}
    assert given.keys() <= NAMES
    assert given["gen_ai.provider.name"] in [each.value for each in conventions.GenAiProviderNameValues]
    assert given["gen_ai.operation.name"] in [each.value for each in conventions.GenAiOperationNameValues]
