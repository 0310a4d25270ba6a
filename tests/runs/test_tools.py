"""Several tools at once, and tools that are streams or runs."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import anyio
import pytest

import blockfold
from blockfold import Broadcast, Data, Discard, Message, Nested, ProviderError, Run, Tools, to_request, ui
from blockfold._runs import tool_tasks
from tests.helpers import replay
from tests.runs.made_up import QUESTION, USAGE, result, step, turn
from tests.ui.test_responses import body_of


async def gives(content):
    await anyio.sleep(0)
    return content


async def calling(work, results=None):
    yield blockfold.stream(step("Hm", *work))
    tools = Tools(work)
    yield tools
    if results is not None:
        results += tools.results
    yield blockfold.stream(step(["Done."]))


def sub_agent(words):
    return blockfold.stream(replay(step(words), pause=0))


async def test_tools_run_at_once_and_their_results_keep_the_order_of_the_calls():
    second_has_run, results = anyio.Event(), []

    async def first():
        await second_has_run.wait()
        return "One."

    async def second():
        second_has_run.set()
        return Message("Two.", "tool", is_error=True)

    messages = await Run(calling({"1": first(), "2": second()}, results)).collect()
    assert [(each.tool_call_id, each.text, each.is_error) for each in results] == [
        ("1", "One.", False),
        ("2", "Two.", True),
    ]
    assert messages[1:3] == results[::-1]


async def test_a_sub_agents_text_goes_out_live_and_only_its_answer_to_the_provider():
    run = Run(calling({"1": Run(turn(step(["Secret"], "inner"), step(["Noon", "."]))), "2": sub_agent(["Brest."])}))
    items = [item async for item in run]
    chunks = [item for item in items if isinstance(item, Nested) and isinstance(item.item, blockfold.Chunk)]
    assert "".join(each.item.text for each in chunks if each.within == ("1",)) == "SecretNoon."
    assert {each.tool_call_id: each.text for each in run.messages[1:3]} == {"1": "Noon.", "2": "Brest."}
    assert "Secret" not in str([to_request([QUESTION, *run.messages], name) for name in ("anthropic", "openai-chat")])
    assert run.usage["output_tokens"] == 5 * 4


async def test_a_late_reader_gets_the_same_messages_and_usage():
    async with Broadcast(run := Run(calling({"1": calling({"inner": sub_agent(list("Noon."))})}))) as broadcast:
        await broadcast.wait()
        copy = Run([item async for item in broadcast.subscribe()])
    assert [each.to_dict() for each in await copy.collect()] == [each.to_dict() for each in run.messages]
    assert copy.usage == run.usage


async def test_a_reader_can_resume_after_any_item():
    async with Broadcast(run := Run(calling({"1": sub_agent(list("Noon.")), "2": sub_agent(list("Ten."))}))) as each:
        await each.wait()
        items, reader = [], each.subscribe()
        while item := await anext(reader, None):
            items.append(item)
            reader = each.subscribe(reader.cursor)
    assert [each.to_dict() for each in await Run(items).collect()] == [each.to_dict() for each in run.messages]


async def test_a_sub_agent_that_fails_gives_a_failed_result(caplog):
    cut = blockfold.fake_stream("At noon.", "anthropic", after=1, error=ProviderError("Busy", status=529))
    _, failure, answer = await Run(calling({"1": blockfold.stream(cut)})).collect()
    assert (failure.is_error, failure.text, answer.text) == (True, "The tool failed (overloaded).", "Done.")
    assert "Busy" in caplog.text


async def test_a_tools_own_exception_stops_the_others_and_is_raised_at_the_yield():
    async def broken():
        raise KeyError("tool")

    run = Run(calling({"1": anyio.sleep_forever(), "2": broken()}))
    with pytest.raises(KeyError):
        await run.collect()
    assert [message.is_error for message in run.messages] == [False, True, True]


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_timeout_around_the_yield_stops_the_tools(anyio_backend):
    async def impatient():
        yield blockfold.stream(step("Hm", "1"))
        with anyio.move_on_after(0.01):
            yield Tools({"1": anyio.sleep_forever()})
        yield Message("Too slow.")

    items = [item async for item in Run(impatient()) if isinstance(item, Message)]
    assert [(item.role, item.is_error) for item in items] == [("tool", True), ("assistant", False)]


@pytest.mark.parametrize("how", ["stop", "cancel"])
async def test_stop_at_every_await_closes_all_that_is_nested(how):
    for pauses in range(70):
        open_sources, saved = set(), []

        async def source(name, chunks, open_sources=open_sources):
            open_sources.add(name)
            try:
                for chunk in chunks:
                    await anyio.sleep(0)
                    yield chunk
            finally:
                open_sources.remove(name)

        async def agent(name, depth):
            yield blockfold.stream(source(name, step("Hm", "a", "b", "c")))
            inner = agent(f"{name}c", depth - 1) if depth else gives("Leaf.")
            yield Tools({"a": gives("A."), "b": blockfold.stream(source(f"{name}b", step("Noon"))), "c": inner})
            yield blockfold.stream(source(name, step("Done")))

        async def save(run, saved=saved):
            saved.append(run.messages)

        run = Run(agent("", 2), on_end=save)
        with anyio.fail_after(3):
            async with anyio.create_task_group() as group:
                group.start_soon(run.collect)
                for _ in range(pauses):
                    await anyio.sleep(0)
                if how == "stop":
                    await run.aclose()
                else:
                    group.cancel_scope.cancel()
        await run.aclose()
        assert not open_sources, pauses
        assert saved == [run.messages], pauses
        calls = [call["id"] for message in run.messages for call in message.tool_calls]
        assert sorted(message.tool_call_id for message in run.messages if message.role == "tool") == calls, pauses


async def test_stop_keeps_what_a_sub_agent_had_said_for_a_reload():
    async def slow():
        yield Message("So far.", complete=False)
        await anyio.sleep_forever()

    async with Broadcast(Run(calling({"1": slow()}))) as broadcast:
        await anyio.wait_all_tasks_blocked()
    stored = [Message.from_dict(message.to_dict()) for message in broadcast.messages]
    assert stored[1].is_error and "So far." in str(ui.to_vercel(stored))


async def test_a_sub_agents_data_and_discards_reach_the_page():
    inner = Run([Data("progress", 1), Message("At n", complete=False), Discard(), Message("Noon.")])
    run = Run(calling({"1": inner}))
    body = await body_of(ui.vercel(run))
    assert "data-progress" in body and "data-blockfold-discarded" in body
    assert "At n" not in str(ui.to_vercel(run.messages))


def test_tools_must_be_something_to_wait_for():
    with pytest.raises(TypeError, match="coroutine, Stream or Run"):
        Tools({"1": gives})


async def test_a_coroutine_may_send_the_request_and_return_its_stream():
    whole = Message("Ten.", usage=USAGE)
    run = Run(calling({"1": gives(sub_agent("Noon.")), "2": gives(whole)}))
    items = [item async for item in run]
    assert {item.within for item in items if isinstance(item, Nested)} == {("1",), ("2",)}
    assert {each.tool_call_id: each.text for each in run.messages[1:3]} == {"1": "Noon.", "2": "Ten."}
    assert run.usage["output_tokens"] == 4 * 4


async def test_a_stream_that_a_coroutine_returns_after_stop_is_closed():
    late = blockfold.stream(replay(step("Noon."), pause=60))

    async def ask():
        with suppress(anyio.get_cancelled_exc_class()):
            await anyio.sleep_forever()
        return late

    async with Broadcast(Run(calling({"1": ask()}))):
        await anyio.wait_all_tasks_blocked()
    assert late.duration is not None


async def test_the_text_before_a_sub_agents_call_is_not_its_answer():
    inner = Run([*step(["Let me look."], "inner"), result("inner"), *step(["At n"]), Discard()])
    assert (await Run(calling({"1": inner})).collect())[1].is_error


async def test_stop_waits_only_once_for_a_tool_that_resists(monkeypatch):
    released, waits = anyio.Event(), []

    async def stubborn():
        with anyio.CancelScope(shield=True):
            await released.wait()
        return "Late."

    def move_on_after(seconds, shield):
        waits.append(seconds)
        return anyio.move_on_after(0.01, shield=shield)

    run = Run([*step("Hm", "1"), Tools({"0": gives("Soon."), "1": stubborn()})])
    while not isinstance(await anext(run), Message):
        pass
    monkeypatch.setattr(tool_tasks, "anyio", SimpleNamespace(**vars(anyio) | {"move_on_after": move_on_after}))
    await run.aclose()
    released.set()
    await anyio.wait_all_tasks_blocked()
    assert len(waits) == 1 and run.messages[-1].is_error


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_stop_cancels_a_task_that_the_run_has_not_begun_to_wait_for(anyio_backend):
    task = asyncio.create_task(asyncio.sleep(60))

    async def deaf():
        with suppress(asyncio.CancelledError):
            await anyio.sleep_forever()
        yield Tools({"1": task})

    async with Broadcast(Run(deaf())):
        await anyio.wait_all_tasks_blocked()
    assert task.cancelled()


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_stop_just_after_a_timeout_closes_the_next_step(anyio_backend):
    following = sub_agent("Noon.")

    async def impatient():
        with anyio.move_on_after(0.01):
            yield Tools({"1": anyio.sleep_forever()})
        yield following

    async with Run(impatient()) as run:
        assert (await anext(run)).is_error
    assert following.duration is not None


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_results_that_a_busy_reader_has_not_taken_are_saved(anyio_backend):
    saved = []

    async def bounded():
        with anyio.fail_after(60):  # Only the reader's task can leave this scope.
            yield Tools({"1": gives("One."), "2": gives("Two.")})

    async def save(run):
        saved.extend(run.messages)

    async with Run(bounded(), on_end=save) as run:
        await anext(run)
        await asyncio.create_task(run.aclose())
    assert [message.text for message in saved] == ["One.", "Two."]


async def test_a_gateway_counts_a_sub_agents_tokens_and_sends_none_of_its_text():
    run = Run(calling({"1": sub_agent("Secret.")}))
    answer = blockfold.stream_sync((await body_of(blockfold.encode(run, "openai-chat"))).encode()).collect()
    assert answer.usage["output_tokens"] == run.usage["output_tokens"] and "Secret" not in answer.text


async def test_a_sub_agents_text_stays_out_of_a_post_that_has_lost_its_ag_ui_run_id():
    messages = await Run(calling({"1": Run(turn(step(["Secret"], "inner"), step(["Noon."])))})).collect()
    posted = ui.to_ag_ui([QUESTION, *messages])
    for message in posted:
        message.pop("subagentRunId", None)
    assert "Secret" in str(posted) and ui.from_ag_ui(posted)[1:] == messages
