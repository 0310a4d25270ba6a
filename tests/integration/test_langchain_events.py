"""`astream_events` in versions 2 and 3, sources that cannot be read, and the signals that a call has failed."""

import asyncio
from contextlib import suppress
from typing import Any

import pytest
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, interrupt

from blockfold import Broadcast, Chunk, Data, Discard, InvalidDataError, ProviderError, TruncatedStreamError
from blockfold.langchain import _graph, from_graph, from_stream
from tests import made_up
from tests.helpers import DONE, chat, chat_call, sse
from tests.integration.test_langgraph import QUESTION, asking, graph_of, model_for, signatures  # noqa: F401
from tests.made_up.parts import TURN

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*v3.*"),  # LangChain calls version 3 a beta, and LangGraph deprecates it.
    pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning"),
    pytest.mark.filterwarnings("ignore:Received unexpected tool content block"),
]
versions = pytest.mark.parametrize("version", ["v2", "v3"])
THREAD = {"configurable": {"thread_id": "t"}}
USAGE = {"input_tokens": 3, "output_tokens": 2, "total_tokens": 5}


class Scripted(BaseChatModel):
    """Each call plays the next script: it streams texts and chunks, raises errors, and awaits functions."""

    scripts: Any
    _llm_type = "scripted"

    def _generate(self, *args, **options):
        raise NotImplementedError

    async def _agenerate(self, *args, **options):
        return await agenerate_from_stream(self._astream())

    async def _astream(self, *args, **options):
        for step in next(self.scripts):
            await asyncio.sleep(0)
            if isinstance(step, Exception):
                raise step
            if callable(step):
                await step()
            else:
                yield ChatGenerationChunk(message=AIMessageChunk(step) if isinstance(step, str) else step)


def scripted(*scripts):
    return Scripted(scripts=iter(scripts))


def events_of(graph, version, question=QUESTION):
    if version == "tasks":
        return graph.astream(question, THREAD, stream_mode=["messages", "tasks"], subgraphs=True)
    return graph.astream_events(question, THREAD, version=version)


def in_sequence(*nodes):
    named = [(f"node_{number}", node) for number, node in enumerate(nodes)]
    return StateGraph(MessagesState).add_sequence(named).add_edge(START, "node_0").compile()


async def texts_of(events):
    return [message.text for message in await from_graph(events).collect()]


@tool
def tide(port: str) -> str:
    """The next low tide."""
    return f"Noon in {port}."


def agent():
    call = {"id": "1", "name": "tide", "args": '{"port": "Brest"}', "index": 0}
    model = scripted(
        [AIMessageChunk("", tool_call_chunks=[call], usage_metadata=USAGE)],
        ["At ", AIMessageChunk("noon.", usage_metadata=USAGE)],
    )
    graph = graph_of(model=asking(model), tools=ToolNode([tide]))
    return graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model").compile()


@versions
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
async def test_a_models_events_give_what_its_chunks_give(server, model_for, dialect, version):  # noqa: F811
    def facts(message):
        calls = [(call["id"], call["name"], call["args"]) for call in message.tool_calls]
        kinds = [block["type"] for block in message.content_blocks]
        usage = {name: count for name, count in message.usage.items() if count != {}}  # Version 3 omits empty details.
        ending = usage, message.finish_reason, message.complete, message.dialect, message.model
        return message.text, message.reasoning, calls, kinds, signatures(message), ending

    server.answer(*made_up.write(dialect, TURN).reads)
    expected = await from_stream(model_for(dialect).astream("When?")).collect()
    stream = from_stream(model_for(dialect).astream_events("When?", version=version))
    live = [chunk async for chunk in stream][:-1]
    assert facts(stream.message) == facts(expected)
    assert "".join(chunk.text for chunk in live) == expected.text
    assert "".join(chunk.reasoning for chunk in live) == expected.reasoning
    assert any(block["type"] == "tool_call_chunk" for chunk in live for block in chunk.content_blocks)


@versions
async def test_a_cut_off_call_stays_invalid_and_a_refusal_is_raised(server, model_for, version):  # noqa: F811
    server.answer(sse(chat_call('{"a": "b', "f", id="1", index=0), chat("length")), DONE)
    message = await from_stream(model_for().astream_events("When?", version=version)).collect()
    assert (message.tool_calls, [call["args"] for call in message.invalid_tool_calls]) == ([], ['{"a": "b'])
    server.answer(b'{"error": {"message": "Slow down"}}', status=429)
    with pytest.raises(ProviderError, match="Slow down"):
        await from_stream(model_for().astream_events("When?", version=version)).collect()


@versions
async def test_reasoning_beside_the_content_is_read_once(version):
    model = scripted([AIMessageChunk("", additional_kwargs={"reasoning_content": "Hm."}), "At noon."])
    message = await from_stream(model.astream_events("When?", version=version)).collect()
    assert (message.reasoning, message.text) == ("Hm.", "At noon.")


async def test_a_chain_and_a_model_that_cannot_stream_are_read():
    chain = scripted(["At ", "noon."]) | StrOutputParser()
    plain = GenericFakeChatModel(messages=iter(["At noon."]), disable_streaming=True)
    for runnable in (chain, plain):
        assert (await from_stream(runnable.astream_events("When?")).collect()).text == "At noon."


async def test_events_that_stop_before_the_answers_end_are_truncated():
    async def cut():
        async for event in scripted(["At "]).astream_events("When?"):
            if event["event"] != "on_chat_model_end":
                yield event

    with pytest.raises(TruncatedStreamError):
        await from_stream(cut()).collect()


@pytest.mark.parametrize("version", ["v2", "v3", "tasks"])
async def test_from_stream_refuses_several_answers(version):
    with pytest.raises(InvalidDataError, match="use from_graph"):
        await from_stream(events_of(agent(), version)).collect()


@versions
@pytest.mark.parametrize("is_subgraph", [False, True])
async def test_an_agent_gives_its_steps_and_results_without_the_history(version, is_subgraph):
    earlier = AIMessage("", tool_calls=[{"id": "0", "name": "tide", "args": {}}])
    history = {"messages": [earlier, ToolMessage("Old.", tool_call_id="0"), ("user", "When?")]}
    run = from_graph(events_of(in_sequence(agent()) if is_subgraph else agent(), version, history))
    assert [message.text for message in await run.collect()] == ["", "Noon in Brest.", "At noon."]
    assert (run.messages[0].tool_calls[0]["args"], run.usage["total_tokens"]) == ({"port": "Brest"}, 10)


async def test_version_2_gives_tool_results_without_the_nodes_events():
    events = agent().astream_events(QUESTION, include_types=["chat_model", "tool"])
    assert await texts_of(events) == ["", "Noon in Brest.", "At noon."]


@versions
async def test_parallel_nodes_are_one_step_after_another(version):
    graph = graph_of(one=asking(scripted("abcde")), other=asking(scripted("vwxyz"))).compile()
    run = from_graph(events_of(graph, version))
    steps = [item.step async for item in run]
    assert (sorted(message.text for message in run.messages), steps) == (["abcde", "vwxyz"], sorted(steps))


@versions
async def test_a_nodes_own_message_goes_out_and_an_unstreamed_model_does_not(version):
    async def node(state):
        await scripted(["Secret."]).with_config(tags=["nostream"]).ainvoke("When?")
        return Command(update={"messages": [AIMessage("At noon.")]})

    assert await texts_of(events_of(in_sequence(in_sequence(node)), version)) == ["At noon."]


@versions
async def test_an_interrupt_goes_out_once_and_the_resumed_run_has_the_result(version):
    def ask(state):
        return {"messages": [ToolMessage(interrupt("May I?"), tool_call_id="1")]}

    graph = graph_of(inner=in_sequence(ask)).compile(checkpointer=InMemorySaver())
    items = [item async for item in from_graph(events_of(graph, version))]
    assert [(item.name, item.value["value"]) for item in items] == [("interrupt", "May I?")]
    assert await texts_of(events_of(graph, version, Command(resume="Yes."))) == ["Yes."]


async def test_version_2_gives_dispatched_and_written_data():
    async def node(state):
        await adispatch_custom_event("progress", Data("progress", 1))
        await adispatch_custom_event("other", "Not for the browser.")
        get_stream_writer()(Data("progress", 2))

    events = in_sequence(node).astream_events(QUESTION, stream_mode=["custom", "messages"])
    assert [item.value async for item in from_graph(events)] == [1, 2]


@versions
async def test_stop_ends_the_graph(version):
    waiting, stopped = asyncio.Event(), asyncio.Event()

    async def stall():
        waiting.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    events = events_of(in_sequence(asking(scripted(["So far", stall]))), version)
    async with Broadcast(from_graph(events)) as broadcast:
        await anext(broadcast.subscribe())
        await waiting.wait()
    await asyncio.wait_for(stopped.wait(), 5)
    assert (broadcast.message.text, broadcast.message.complete) == ("So far", False)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subgraphs": True},
        {"version": "v2"},
        {"stream_mode": "values"},
        {"stream_mode": "values", "version": "v2"},
        {"stream_mode": ["updates", "values"]},
        {"stream_mode": ["tasks"]},
        {"stream_mode": "debug"},
    ],
)
async def test_a_graph_without_the_mode_messages_is_refused(options):
    with pytest.raises(InvalidDataError, match='stream_mode="messages"'):
        await from_graph(agent().astream(QUESTION, **options)).collect()


@pytest.mark.parametrize("read", [from_stream, from_graph])
async def test_a_parsers_strings_are_refused(read):
    with pytest.raises(InvalidDataError, match="the source's events"):
        await read((scripted(["At noon."]) | StrOutputParser()).astream("When?")).collect()


@pytest.mark.parametrize("version", ["v2", "v3", "tasks"])
async def test_a_graph_with_nothing_to_say_is_an_empty_run(version):
    graph, history = in_sequence(lambda state: None), {"messages": [AIMessage("Earlier.")]}
    assert await texts_of(events_of(graph, version, history)) == []
    assert await texts_of(graph.astream(history, stream_mode=["messages", "updates", "values"])) == []


@pytest.fixture
def seen(monkeypatch):
    """An event that the second answer waits for. No silence is long enough, so only a true signal lets it go on."""
    monkeypatch.setattr(_graph, "_SILENCE", 60)
    return asyncio.Event()


async def check_that_the_second_answer_is_live(events, seen):
    items = []
    async with asyncio.timeout(5), from_graph(events) as run:
        async for item in run:
            items.append(item)
            if isinstance(item, Chunk) and item.text == "At ":
                seen.set()
    assert Discard(step=0) in items
    assert [message.text for message in run.messages] == ["At noon."]


@pytest.mark.parametrize("version", ["v2", "v3", "tasks"])
async def test_a_node_streams_live_after_an_earlier_one_has_caught_a_failure(version, seen):
    model = scripted(["Low tide is", ConnectionError()], ["At ", seen.wait, "noon."])

    async def primary(state):
        with suppress(ConnectionError):
            await model.ainvoke("When?")

    await check_that_the_second_answer_is_live(events_of(in_sequence(primary, asking(model)), version), seen)


@pytest.mark.parametrize("retrier", ["graph", "model", "timeout"])
async def test_version_2_discards_a_failed_try_at_once(retrier, seen):
    ending = asyncio.Event().wait if retrier == "timeout" else ConnectionError()
    model = scripted(["Low tide is", ending], ["At ", seen.wait, "noon."])

    async def impatient(state):
        with suppress(TimeoutError):
            await asyncio.wait_for(model.ainvoke("When?"), 0.3)
        return await asking(model)(state)

    node = {"graph": asking(model), "model": asking(model.with_fallbacks([model])), "timeout": impatient}[retrier]
    graph = StateGraph(MessagesState).add_node("model", node, retry_policy=RetryPolicy(0.01, jitter=False))
    await check_that_the_second_answer_is_live(events_of(graph.add_edge(START, "model").compile(), "v2"), seen)


async def test_version_2_takes_no_slow_call_for_a_failed_one(monkeypatch):
    monkeypatch.setattr(_graph, "_SILENCE", 0)
    model = scripted(["At ", lambda: asyncio.sleep(0.2), "noon."], [lambda: asyncio.sleep(0.05), "In Brest."])

    async def both(state):
        await asyncio.gather(model.ainvoke("When?"), model.ainvoke("Where?"))

    assert await texts_of(events_of(in_sequence(both), "v2")) == ["At noon.", "In Brest."]


@pytest.mark.parametrize("version", ["v2", "v3", "tasks"])
async def test_a_failure_that_ends_the_graph_is_raised_and_what_arrived_stays(version):
    run = from_graph(events_of(in_sequence(asking(scripted(["At n", KeyError()]))), version))
    with pytest.raises(KeyError):
        await run.collect()
    assert [(message.text, message.complete) for message in run.messages] == [("At n", False)]


@pytest.mark.parametrize("version", ["v2", "v3", "tasks"])
async def test_a_part_of_an_answer_that_its_node_returns_stays(version):
    async def node(state):
        chunks = scripted(["At n", "oon."]).astream("When?")
        first = await anext(chunks)
        await chunks.aclose()
        return {"messages": [first]}

    assert await texts_of(events_of(in_sequence(node), version)) == ["At n"]
