"""LangChain's models and LangGraph's graphs as sources, against a loopback server."""

import asyncio
import gc
import json

import httpx
import httpx2
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import RetryPolicy, interrupt
from langgraph_sdk.client import LangGraphClient

from blockfold import Broadcast, Chunk, Data, Discard, ProviderError, to_request
from blockfold.langchain import from_graph, from_langchain, from_stream
from tests import made_up
from tests.helpers import DONE, chat, chat_call, sse, text_stream, whole
from tests.made_up.parts import TURN
from tests.server import STALL

QUESTION = {"messages": [("user", "When?")]}


@pytest.fixture
async def model_for(server):
    """LangChain's own HTTP clients are shared and never closed, so their sockets would outlive this test's loop."""
    async with httpx2.AsyncClient() as http:

        def make(dialect="openai-chat"):
            settings = {"base_url": server.url, "api_key": "dummy", "model": "m", "http_async_client": http}
            if dialect == "anthropic":
                return ChatAnthropic(**settings, max_retries=0)
            return ChatOpenAI(**settings, max_retries=0, use_responses_api=dialect != "openai-chat", stream_usage=True)

        yield make
    gc.collect()  # Any leak then shows here, and not in another test.


def signatures(message):
    keys = ("signature", "encrypted_content", "redacted_content")
    return [block["extras"][key] for block in message.content_blocks for key in keys if key in block.get("extras", {})]


@pytest.mark.filterwarnings("ignore:Received unexpected tool content block")  # LangChain, at a server's result.
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
async def test_a_models_stream_gives_what_its_bytes_give(server, model_for, dialect):
    reads = made_up.write(dialect, TURN).reads
    server.answer(*reads)
    stream, direct = from_stream(model_for(dialect).astream("When?")), whole(*reads).message
    chunks = [chunk async for chunk in stream]
    message = stream.message
    assert (message.text, message.complete, message.dialect) == (direct.text, True, dialect)
    assert "".join(chunk.text for chunk in chunks[:-1]) == direct.text
    assert [(c["id"], c["args"]) for c in message.tool_calls] == [(c["id"], c["args"]) for c in direct.tool_calls]
    assert (message.usage["output_tokens"], message.invalid_tool_calls) == (direct.usage["output_tokens"], [])
    if dialect == "anthropic":
        assert signatures(message) == signatures(direct) != []
        assert all(value in json.dumps(to_request([message], dialect)) for value in signatures(direct))


async def test_a_cut_off_call_stays_invalid_and_a_refusal_is_a_provider_error(server, model_for):
    server.answer(sse(chat_call('{"a": "b', "f", id="1", index=0), chat("length")), DONE)
    message = await from_stream(model_for().astream("When?")).collect()
    assert (message.tool_calls, len(message.invalid_tool_calls)) == ([], 1)
    server.answer(b'{"error": {"message": "Slow down"}}', status=429)
    with pytest.raises(ProviderError, match="Slow down"):
        await from_stream(model_for().astream("When?")).collect()


def graph_of(**nodes):
    graph = StateGraph(MessagesState)
    for name, node in nodes.items():
        graph.add_node(name, node)
        if name != "tools":
            graph.add_edge(START, name)
    return graph


def asking(model):
    async def node(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return node


@pytest.mark.parametrize("options", [{}, {"subgraphs": True}, {"version": "v2"}])
async def test_an_agent_is_a_run_of_two_steps(server, model_for, options):
    @tool
    def tide(port: str) -> str:
        """The next low tide."""
        get_stream_writer()(Data("progress", 1))
        return f"Noon in {port}."

    call = chat_call('{"port": "Brest"}', "tide", id="1", index=0)
    server.answer_in_turn([sse(call, chat("tool_calls")), DONE], text_stream("At ", "noon."))
    graph = graph_of(model=asking(model_for()), tools=ToolNode([tide]))
    graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    run = from_graph(graph.compile().astream(QUESTION, stream_mode=["messages", "custom"], **options))
    assert Data("progress", 1) in [item async for item in run]
    assert [message.text for message in run.messages] == ["", "Noon in Brest.", "At noon."]
    assert run.messages[0].tool_calls[0]["args"] == {"port": "Brest"}


async def test_two_nodes_that_stream_at_once_are_two_steps(server, model_for):
    def paced(word):
        return [step for read in text_stream(*word) for step in (read, 0.02)]

    server.answer_in_turn(paced("abcde"), paced("vwxyz"))
    graph = graph_of(one=asking(model_for()), other=asking(model_for())).compile()
    run = from_graph(graph.astream(QUESTION, stream_mode="messages"))
    steps = [item.step async for item in run if isinstance(item, Chunk)]
    assert (sorted(message.text for message in run.messages), steps) == (["abcde", "vwxyz"], sorted(steps))


async def test_stop_closes_the_graphs_request(server, model_for):
    server.answer(sse(chat(content="So far")), STALL)
    graph = graph_of(model=asking(model_for())).compile()
    async with Broadcast(from_graph(graph.astream(QUESTION, stream_mode="messages"))) as broadcast:
        await anext(broadcast.subscribe())
    assert (broadcast.message.text, broadcast.message.complete) == ("So far", False)
    assert await asyncio.to_thread(server.client_left.wait, 10)


async def test_a_nodes_exception_arrives_unchanged():
    def failing(state):
        raise KeyError("secret")

    with pytest.raises(KeyError):
        await from_graph(graph_of(node=failing).compile().astream(QUESTION, stream_mode="messages")).collect()


@pytest.fixture
def retried_events(server, model_for):
    """The first call fails in mid-answer, and the second never ends."""
    server.answer_in_turn([sse(chat(content="First"), {"error": "Busy"})], [sse(chat(content="Second")), STALL])
    retrying = RetryPolicy(initial_interval=0.01, retry_on=Exception)
    graph = StateGraph(MessagesState).add_node("model", asking(model_for()), retry_policy=retrying)
    return graph.add_edge(START, "model").compile().astream(QUESTION, stream_mode="messages")


async def test_a_retried_call_is_discarded_and_the_retry_streams_without_waiting(retried_events):
    async with from_graph(retried_events) as run:
        first, discard, second = [await anext(run) for _ in range(3)]
        assert (first.text, discard, second.text) == ("First", Discard(step=0), "Second")
    assert [(message.text, message.complete) for message in run.messages] == [("Second", False)]


async def two_calls_of_one_node(*script):
    """A pair is a call's id and its next text, where a full stop ends the call. A number is a pause."""
    for step in script:
        if isinstance(step, float):
            await asyncio.sleep(step)
        else:
            call_id, text = step
            chunk = AIMessageChunk(text, id=call_id, chunk_position="last" if text.endswith(".") else None)
            yield chunk, {"langgraph_checkpoint_ns": "model:1"}


async def test_a_slow_call_is_waited_for_if_it_has_streamed_beside_the_other():
    events = two_calls_of_one_node(("a", "At"), ("b", "In"), ("a", " n"), ("b", " Brest."), 1.2, ("a", "oon."))
    assert [message.text for message in await from_graph(events).collect()] == ["At noon.", "In Brest."]


async def test_a_slow_call_that_was_given_up_goes_out_again_whole():
    events = two_calls_of_one_node(("a", "At n"), ("b", "In Brest."), 1.5, ("a", "oon."))
    messages = await from_graph(events).collect()
    assert [message.text for message in messages] == ["In Brest.", "At noon."]


@pytest.mark.parametrize("options", [{}, {"subgraphs": True}, {"version": "v2"}])
async def test_an_interrupt_goes_out_as_data(options):
    graph = graph_of(ask=lambda state: interrupt("May I?")).compile(checkpointer=InMemorySaver())
    modes = ["messages", "updates", "values"]
    events = graph.astream(QUESTION, {"configurable": {"thread_id": "t"}}, stream_mode=modes, **options)
    assert [(item.name, item.value["value"]) async for item in from_graph(events)] == [("interrupt", "May I?")]


async def test_a_remote_graph_is_read(server):
    chunks = [AIMessageChunk("At noon.", id="1"), AIMessageChunk("", id="1", chunk_position="last")]
    server.answer(*(f"event: messages\ndata: {json.dumps([each.model_dump(), {}])}\n\n".encode() for each in chunks))
    async with httpx.AsyncClient(base_url=server.url) as client:
        events = RemoteGraph("agent", client=LangGraphClient(client)).astream(QUESTION, stream_mode="messages")
        assert [message.text for message in await from_graph(events).collect()] == ["At noon."]


@pytest.mark.parametrize("ending", [{"done_reason": "length"}, {"incomplete_details": {"reason": "max_output_tokens"}}])
def test_a_call_that_langchain_repaired_at_a_limit_is_invalid(ending):
    repaired = AIMessage("", tool_calls=[{"id": "1", "name": "rm", "args": {"path": "/"}}], response_metadata=ending)
    assert from_langchain(repaired).tool_calls == []
