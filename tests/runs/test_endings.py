"""`on_end` and `Discard`."""

import gc
from contextlib import suppress

import anyio
import pytest

import blockfold
from blockfold import Broadcast, Discard, Message, ProviderError, Run, to_request, ui
from blockfold._runs import on_end
from tests.runs.made_up import QUESTION, result, step, turn
from tests.ui.test_responses import body_of


class Saved(list):
    async def __call__(self, run):
        await anyio.sleep(0.01)  # A cancellation would strike here.
        self.append(run.messages)


async def waiting_in_a_tool():
    yield blockfold.stream(step("Hm", "1"))
    await anyio.sleep_forever()


async def test_a_finished_run_is_saved_before_its_reader_ends():
    seen = []

    async def save(run):
        seen.append(run)

    async with Run(turn(step("Hm", "1"), step("Noon")), on_end=save) as run:
        await run.collect()
        assert seen == [run]
    assert seen == [run]


async def test_a_failed_run_is_saved_with_a_result_for_each_call():
    async def failing():
        yield blockfold.stream(step("Hm", "1"))
        raise KeyError("tool")

    saved = Saved()
    with pytest.raises(KeyError):
        await Run(failing(), on_end=saved).collect()
    ((_, failure),) = saved
    assert failure.is_error


@pytest.mark.parametrize("how", ["stop", "cancel", "browser leaves", "response closed"])
async def test_a_run_that_is_cut_short_is_saved_once(how):
    saved = Saved()
    run = Run(waiting_in_a_tool(), on_end=saved)
    events = ui.vercel(run) if how in ("browser leaves", "response closed") else None
    async with anyio.create_task_group() as group:
        group.start_soon(*((body_of, events) if events else (run.collect,)))
        await anyio.wait_all_tasks_blocked()
        if how in ("stop", "response closed"):
            await (events or run).aclose()
            assert len(saved) == 1
        else:
            group.cancel_scope.cancel()
    assert len(saved) == 1
    await run.aclose()
    (messages,) = saved
    assert to_request([QUESTION, *messages], "anthropic")["messages"][-1]["content"][0]["is_error"]


async def test_a_response_that_is_closed_unread_ends_its_run():
    saved = Saved()
    await ui.vercel(Run(waiting_in_a_tool(), on_end=saved)).aclose()
    assert saved == [[]]


async def test_closing_a_response_leaves_a_broadcast_running():
    async with Broadcast(Run(waiting_in_a_tool())) as broadcast:
        events = ui.vercel(broadcast)
        async with anyio.create_task_group() as group:
            group.start_soon(body_of, events)
            await anyio.wait_all_tasks_blocked()
            await events.aclose()
        assert [message.role for message in broadcast.messages] == ["assistant"]


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_run_that_is_dropped_is_saved(anyio_backend):
    saved = Saved()
    await anext(Run(waiting_in_a_tool(), on_end=saved))
    gc.collect()
    await anyio.sleep(0.1)
    assert [message.text for (message,) in saved] == ["H"]


async def test_a_failure_to_save_is_raised_or_logged(caplog, monkeypatch):
    monkeypatch.setattr(on_end, "DEADLINE", 0.01)
    with pytest.raises(TimeoutError, match="on_end"):
        await Run([Message("Noon.")], on_end=lambda run: anyio.sleep_forever()).collect()
    assert not caplog.records
    await Run([Message("Noon.")], on_end=lambda run: anyio.sleep_forever()).aclose()
    assert "on_end failed" in caplog.text


async def test_on_end_may_close_its_run():
    with anyio.fail_after(2):
        assert await Run([Message("Noon.")], on_end=Run.aclose).collect() == [Message("Noon.")]


async def retried(first):
    yield blockfold.stream(step("Hm", "1"))
    yield result("1")
    with suppress(blockfold.BlockfoldError):
        yield blockfold.stream(first)
    yield Discard()
    yield Discard()  # It takes back no more than the last step.
    yield blockfold.stream(step(["At noon."]))


OVERLOADED = blockfold.fake_stream("At noon.", "anthropic", after=1, error=ProviderError("Busy", status=529))


@pytest.mark.parametrize("first", [OVERLOADED, b"", step(["At n"], "2")], ids=["cut", "empty", "with a call"])
async def test_a_discarded_step_is_in_no_readers_messages(first):
    async with Broadcast(run := Run(retried(first))) as broadcast:
        items = [item async for item in broadcast.subscribe()]
    assert [message.text for message in run.messages] == ["Hm", "Seen.", "At noon."]
    assert await Run(items).collect() == run.messages
    assert [item for item in items if isinstance(item, Discard)] == [Discard(step=1)]


async def test_a_discarded_step_still_costs_its_tokens():
    run = Run(retried(step(["At n"])))
    await run.collect()
    assert run.usage["output_tokens"] == 3 * 4


async def test_a_discard_that_names_its_step_takes_the_results_along():
    assert await Run([*step("Hm", "1", "2"), result("1"), Discard(step=0), result("2")]).collect() == []


async def test_a_gateway_sets_a_discarded_step_apart_and_drops_its_calls():
    body = await body_of(blockfold.encode(Run(retried(step(["At n"], "2"))), "openai-chat"))
    answer = blockfold.stream_sync(body.encode()).collect()
    assert answer.text.endswith("At n\n\nAt noon.") and not answer.tool_calls


async def test_a_run_inside_one_that_is_cancelled_at_its_first_read_is_saved():
    saved = Saved()
    outer = Run(Run(waiting_in_a_tool(), on_end=saved))
    with anyio.move_on_after(0):
        await outer.collect()
    await outer.aclose()
    assert len(saved) == 1


async def test_on_end_may_be_a_plain_function():
    endings = []
    await Run([Message("Noon.")], on_end=lambda run: endings.append(run.ending)).collect()
    assert endings == ["finished"]
