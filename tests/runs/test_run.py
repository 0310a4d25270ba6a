"""The laws of a run, on asyncio and trio."""

import json
from contextlib import suppress
from itertools import count

import anyio
import pytest

import blockfold
from blockfold import Broadcast, Chunk, Data, Message, Run, merge, stream, to_request
from tests import made_up
from tests.helpers import SAMPLES, Upstream, chat, on_both_backends, sse, through_json, whole
from tests.made_up.parts import TURN
from tests.runs.made_up import QUESTION, call, result, step, text, turn


@on_both_backends
async def test_steps_stay_apart():
    first, second = (made_up.write(dialect, TURN).reads for dialect in ("anthropic", "openai-chat"))
    run = Run(turn(first, second))
    chunks = [through_json(item) async for item in run if isinstance(item, Chunk)]
    alone = [whole(*first).message, whole(*second).message]
    assert [merge(chunk for chunk in chunks if chunk.step == number) for number in (0, 1)] == alone
    assert [message for message in run.messages if message.role == "assistant"] == alone
    assert run.usage["output_tokens"] == sum(message.usage["output_tokens"] for message in alone)
    assert Chunk() + chunks[-1] == chunks[-1] == chunks[-1] + Chunk()
    with pytest.raises(blockfold.InvalidDataError, match="steps 0 and 1"):
        chunks[0] + chunks[-1]


def eager():
    """Results and data in the middle of steps, and a result that comes after the next step has begun."""
    first = [text("a"), call("1", 1), result("1"), Data("n", 1), text("b"), call("2", 2), Chunk(complete=True)]
    return [Data("n", 0), *first, text("c"), result("2"), text("d"), Chunk(complete=True), Message("Whole.")]


async def test_a_result_stands_after_the_step_of_its_call():
    run = Run(eager())
    assert [item.step async for item in run if isinstance(item, Chunk)] == [0] * 5 + [1] * 3
    assert [(m.text, m.tool_call_id) for m in run.messages] == [
        ("ab", None),
        ("Seen.", "1"),
        ("Seen.", "2"),
        ("cd", None),
        ("Whole.", None),
    ]


async def test_a_late_reader_gets_one_sum_a_step_and_resumes_from_any_cursor():
    async with Broadcast(Run(eager())) as broadcast:
        await broadcast.wait()
    reader = broadcast.subscribe()
    placed = [(item, reader.cursor) async for item in reader]
    items = [item for item, _ in placed]
    assert [item.text for item in items if isinstance(item, Chunk)] == ["ab", "cd"]
    assert await Run(items).collect() == broadcast.messages
    for at, (_, cursor) in enumerate(placed, 1):
        assert [item async for item in broadcast.subscribe(str(cursor))] == items[at:]


async def test_frames_take_a_run():
    async with blockfold.frames(Run(turn(step("ab", "1"), step("c"))), interval=0.001) as batches:
        assert [m.text for m in await Run([item async for item in batches]).collect()] == ["ab", "Seen.", "c"]


@on_both_backends
async def test_the_loop_sees_a_failure_and_tries_again():
    async def retrying():
        with suppress(blockfold.ProviderError):
            yield stream([sse({"error": "Busy"})])
        with suppress(blockfold.TruncatedStreamError):
            yield stream(step("Cut", "1")[:-1])
        yield stream(step("Whole"))

    messages = await Run(retrying()).collect()
    assert [(m.role, m.complete, m.is_error) for m in messages] == [
        ("assistant", False, False),
        ("tool", True, True),
        ("assistant", True, False),
    ]


@on_both_backends
async def test_the_applications_exception_arrives_unchanged_after_the_failed_results():
    error = KeyError("secret")

    async def failing():
        yield stream(step("a", "1"))
        raise error

    run, items = Run(failing()), []
    with pytest.raises(KeyError) as raised:
        async for item in run:
            items.append(item)
    assert (raised.value, items[-1].tool_call_id, items[-1].is_error) == (error, "1", True)
    with pytest.raises(KeyError):
        await run.collect()


async def test_a_normal_end_leaves_calls_open_until_the_history_goes_on():
    messages = await Run([stream(step("a", "1"))]).collect()
    assert [m["role"] for m in to_request(messages, "openai-chat")["messages"]] == ["assistant"]
    roles = [m["role"] for m in to_request([*messages, QUESTION], "openai-chat")["messages"]]
    assert roles == ["assistant", "tool", "user"]


def test_an_open_computer_call_gets_a_blank_screenshot():
    item = {"type": "computer_call", "id": "cu", "call_id": "1", "action": {"type": "wait"}, "status": "completed"}
    sent = to_request([Message([item]), QUESTION], "openai-responses")["input"]
    assert sent[1]["output"]["image_url"].startswith("data:image/png")


async def test_a_stream_that_was_read_already_is_a_step_and_one_read_in_part_is_refused():
    done, begun = stream(step("ab")), stream(step("ab"))
    await done.collect()
    assert [merge([item]) async for item in Run([done])] == [done.message]
    await anext(begun)
    with pytest.raises(ValueError, match="read in part"):
        await Run([begun]).collect()
    with pytest.raises(TypeError, match="not bytes"):
        await Run([b"data"]).collect()


def answered_calls(request):
    """How often a request names each call: twice with its result, and never if it is left out."""
    return {json.dumps(request).count(call_id) for call_id in ("call_first", "call_second")}


async def read_slowly(run):
    async for _ in run:
        for _ in range(3):  # As a reader does that sends each item on.
            await anyio.sleep(0)


@pytest.mark.parametrize("reader", ["quick", "slow", "broadcast"])
@on_both_backends
async def test_stop_at_every_await(reader):
    through_broadcast = reader == "broadcast"
    for awaits in count():
        upstreams, closed = [], []

        async def two_steps(upstreams=upstreams, closed=closed):
            try:
                for chunks in (step("ab", "call_first", "call_second"), step("c")):
                    await anyio.sleep(0)
                    upstreams.append(Upstream(*chunks, None))
                    yield (answer := stream(upstreams[-1]))
                    for made in answer.message.tool_calls:
                        await anyio.sleep(0)
                        yield result(made["id"])
                closed.append("at its end")
            finally:
                closed.append("closed")

        before, run = len(anyio.get_running_tasks()), Run(two_steps())
        async with anyio.create_task_group() as tasks:
            stop = Broadcast(run).stop if through_broadcast else run.aclose
            if not through_broadcast:
                tasks.start_soon(read_slowly if reader == "slow" else Run.collect, run)
            for _ in range(awaits):
                await anyio.sleep(0)
            await stop()
            assert [upstream.closes for upstream in upstreams] == [1] * len(upstreams)
            assert closed or not upstreams
        for dialect in made_up.DIALECTS:
            assert answered_calls(to_request([QUESTION, *run.messages, QUESTION], dialect)) <= {0, 2}
        assert len(run.messages[0].tool_calls if run.messages else []) == sum(m.role == "tool" for m in run.messages)
        await anyio.wait_all_tasks_blocked()
        assert len(anyio.get_running_tasks()) == before
        if "at its end" in closed:
            break
    assert awaits > 10


@pytest.mark.parametrize("leaves_early", [False, True])
@on_both_backends
async def test_a_task_group_may_span_the_yields(leaves_early):
    cancelled = []

    async def tool():
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.append(True)

    async def with_tools():
        async with anyio.create_task_group() as tools:
            tools.start_soon(tool)
            await anyio.wait_all_tasks_blocked()
            yield call("1", 0)

    run = Run(with_tools())
    if leaves_early:
        async with run:
            await anext(run)
    else:
        async with Broadcast(run) as broadcast:
            await anext(broadcast.subscribe())
    assert (cancelled, run.messages[-1].is_error) == ([True], True)


@on_both_backends
async def test_cancelling_the_reader_closes_everything():
    upstream = Upstream(sse(chat(content="a")))
    run = Run([stream(upstream)])
    with anyio.move_on_after(0.02):
        await run.collect()
    assert (upstream.closes, run.messages[0].text, run.messages[0].complete) == (1, "a", False)


async def test_the_frozen_run_opens_whole():
    stored = json.loads((SAMPLES / "formats" / "v2-run.json").read_bytes())
    kinds = {"chunk": Chunk, "message": Message, "data": Data}
    items = [kinds[record["type"]].from_dict(record) for record in stored if record["type"] != "end"]
    assert [item.to_dict() for item in items] == stored[:-1]
    assert [m.text for m in await Run(items).collect()] == ["ab", "Seen.", "c"]


@pytest.mark.parametrize("damage", [{"name": ""}, {"name": 1}, {"id": 1}, {"version": 99}])
def test_damaged_data_is_refused(damage):
    with pytest.raises(blockfold.InvalidDataError):
        Data.from_dict(Data("n", 1).to_dict() | damage)


@on_both_backends
async def test_the_generators_clean_up_may_wait():
    saved = []

    async def saving():
        try:
            yield text("a")
        finally:
            await anyio.sleep(0)
            saved.append(True)

    async with Run(saving()) as run:
        await anext(run)
    assert saved == [True]


async def test_on_asyncio_a_timeout_around_a_step_is_raised_in_the_loop():
    upstream = Upstream(sse(chat(content="a")))

    async def impatient():
        with suppress(TimeoutError), anyio.fail_after(0.02):
            yield stream(upstream)
        yield Message("Instead.")

    assert ([message.text for message in await Run(impatient()).collect()], upstream.closes) == (["a", "Instead."], 1)
