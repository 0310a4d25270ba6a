"""What a run keeps of a turn, and what its tools may and may not do."""

import datetime
import json
from dataclasses import dataclass

import anyio
import pytest

from blockfold import Broadcast, Data, Discard, Message, Run, Tools, stream, to_request, ui
from tests.helpers import chat, on_both_backends, through_json
from tests.runs.made_up import QUESTION, USAGE, result
from tests.ui.test_responses import body_of, events_of


def call(call_id, name="look", **args):
    return {"type": "tool_call", "id": call_id, "name": name, "args": args}


def is_payment(made):
    return made["name"] == "pay"


async def gives(value):
    return value


@pytest.mark.parametrize("kept", [[Message([call("1")]), result("1")], [Message("Searching.", paused=True)]])
async def test_a_bare_discard_leaves_a_step_that_has_had_effects(kept):
    assert await Run([*kept, Discard()]).collect() == kept


@pytest.mark.parametrize("there", ["vercel", "ag_ui"])
async def test_a_discard_may_name_an_earlier_step_also_after_one_that_gave_nothing(there):
    async def turn():
        with pytest.raises(Exception, match="empty"):
            yield stream(b"")
        for item in (Message("Draft."), Message("Final."), Discard(step=1)):
            yield item

    async with Broadcast(Run(turn())) as broadcast:
        assert [message.text for message in await Run(broadcast.subscribe()).collect()] == ["Final."]
        options = {"thread_id": "t", "run_id": "r"} if there == "ag_ui" else {}
        events = await events_of(getattr(ui, there)(broadcast, **options))
    (draft,) = [event.get("id") or event["messageId"] for event in events if event.get("delta") == "Draft."]
    (notice,) = [event for event in events if "blockfold-discarded" in str(event)]
    assert draft in (notice.get("messageId"), *notice.get("data", {}).get("parts", ()))
    with pytest.raises(ValueError, match="no step 3"):
        await Run([Message("Noon."), Discard(step=3)]).collect()


async def test_data_is_kept_once_in_its_place_and_outlives_a_discarded_step():
    items = [Data("chart", 1, id="c"), Message("At n"), Data("note", "again"), Discard(), Message("Noon.")]
    run = Run([*items, Data("chart", 2, id="c"), Data("spinner", 1, transient=True), Data("sources", 3)])
    kinds = [event["type"] for event in await events_of(ui.vercel(run))]
    assert kinds[kinds.index("reset-step") + 1] == "data-note"
    stored = list(map(through_json, run.messages))
    parts = [part.get("data", part.get("text")) for part in ui.to_vercel(stored)[0]["parts"]]
    assert parts == [2, "again", None, "Noon.", 3]
    assert to_request(stored, "anthropic") == to_request([Message("Noon.")], "anthropic")


async def test_a_turn_of_data_alone_keeps_it_and_sends_nothing():
    stored = [QUESTION, *await Run([Data("chart", 1)]).collect()]
    assert ui.to_vercel(stored)[1]["parts"] == [{"type": "data-chart", "data": 1}]
    assert to_request(stored, "anthropic") == to_request([QUESTION], "anthropic")


@pytest.mark.parametrize("ending", ["finished", "stopped", "failed"])
async def test_on_end_can_tell_the_ending_and_the_stored_turn_keeps_it(ending):
    seen = []

    async def turn():
        yield Message("Noon.")
        assert run.ending is None
        if ending == "failed":
            raise OSError
        if ending == "stopped":
            await run.aclose()

    async def save(ended):
        seen.append((ended.ending, type(ended.error), through_json(ended.messages[-1]).ending))

    try:
        await (run := Run(turn(), on_end=save)).collect()
    except OSError:
        assert ending == "failed"
    kept = None if ending == "finished" else ending
    assert seen == [(ending, OSError if ending == "failed" else type(None), kept)]
    assert ui.to_vercel(run.messages)[0]["metadata"].get("ending") == kept


async def test_usage_by_model_counts_discarded_steps_and_sub_agents():
    small, large = (Message([call("1")], model=name, usage=USAGE) for name in ("small", "large"))
    inner = Run([small, Tools({"1": gives(Message("Deep.", model="small", usage=USAGE))})])
    await (run := Run([large, Discard(), large, Tools({"1": inner})])).collect()
    assert {model: usage["total_tokens"] for model, usage in run.usage_by_model.items()} == {"large": 14, "small": 14}
    assert run.usage["total_tokens"] == 28


@dataclass
class Tide:
    at: datetime.time


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((data, data) for data in ({"metres": 4}, ["Brest", "Oban"], [], None, 4.5, [{"text": "Hi", "by": "Ann"}])),
        ([{"type": "file", "name": "a.txt"}],) * 2,
        ([{"type": "text", "text": "Hi", "by": "Ann"}],) * 2,
        ([{"type": "document", "title": "Tides"}],) * 2,
        ([{"id": "m1", "type": "text", "text": "Hi"}],) * 2,
        ({"a": 1}.values(), [1]),
        ([Tide(datetime.time(12))], [{"at": "12:00:00"}]),
    ],
)
async def test_a_tools_data_goes_as_json_text(given, expected):
    (only,) = await Run([Tools({"1": gives(given)})]).collect()
    assert json.loads(only.text) == expected


async def test_a_tools_blocks_stay_blocks():
    blocks = [{"type": "text", "text": "Here."}, {"type": "image", "mime_type": "image/png", "base64": "QUJD"}]
    assert (await Run([Tools({"1": gives(blocks)})]).collect())[0].content_blocks == blocks


@on_both_backends
async def test_for_calls_runs_each_kind_of_function_and_fails_only_the_call_at_fault():
    async def colleague(port):
        yield Message(f"{port}: noon")

    async def leaky():
        yield Message("Hm.")
        raise OSError("password")

    functions = {"sort": lambda rows: rows.sort() or rows, "ask": colleague, "leaky": leaky, "give": gives}
    calls = [call("1", "sort", rows=[2, 1]), call("2", "ask", port="Oban"), call("3", "give", value="Noon.")]
    calls += [call("4", "leaky"), call("5", "ask", buoy=1), call("6", "unknown")]
    await Run([Message(calls), tools := Tools.for_calls(calls, functions)]).collect()
    assert [each.text for each in tools.results[:4]] == ["[1,2]", "Oban: noon", "Noon.", "The tool failed (OSError)."]
    assert [each.is_error for each in tools.results] == [False] * 3 + [True] * 3
    assert "'port'" in tools.results[4].text and calls[0]["args"] == {"rows": [2, 1]}


async def test_calls_that_share_an_id_never_get_each_others_result():
    calls = [call("0", name) for name in "ab"]
    functions = {"a": lambda: "A", "b": lambda: "B"}
    _, *results = await Run([Message(calls), Tools.for_calls(calls, functions)]).collect()
    assert [each.text for each in results] == ["A", "B"]
    _, *results = await Run([Message(calls), Tools({"0": gives("B")})]).collect()
    assert [each.is_error for each in results] == [True, False]
    made = [{"index": at, "id": "0", "function": {"name": name, "arguments": "{}"}} for at, name in enumerate("ab")]
    answer = await stream([chat("tool_calls", tool_calls=made)]).collect()
    assert len({each["id"] for each in answer.tool_calls}) == 2


@pytest.mark.parametrize("told", ["run", "page"])
@pytest.mark.parametrize("depth", [1, 2])
async def test_a_sub_agent_ends_before_it_can_run_a_call_that_needs_approval(told, depth):
    paid = []

    async def agent(level):
        yield Message([call("1", "look" if level else "pay")])
        if level:
            yield Tools({"1": agent(level - 1)})
        else:
            paid.append(5)
        yield Message("Done.")

    run = Run(agent(depth), needs_approval=is_payment if told == "run" else None)
    await body_of(ui.vercel(run, needs_approval=is_payment if told == "page" else None))
    assert paid == [] and run.messages[-1].text == "Done." and "approval" in json.dumps(run.messages[1].to_dict())


@on_both_backends
async def test_a_run_in_tools_that_are_never_yielded_gets_its_on_end():
    endings = []

    async def save(run):
        endings.append(run.ending)

    async def turn():
        tools = Tools({"1": Run([], on_end=save), "2": gives("Noon.")})
        yield Message("Hm.")
        yield tools

    async with Run(turn()) as run:
        await anext(run)
    assert endings == ["stopped"]


@pytest.mark.parametrize("depth", [0, 1, 2])
@on_both_backends
async def test_a_generator_or_a_tool_can_stop_its_own_broadcast(depth):
    async def agent(level):
        yield Message([call("1")])
        if level:
            yield Tools({"1": agent(level - 1)})
        else:
            await broadcast.stop()
            await anyio.sleep_forever()

    with anyio.fail_after(4):  # Waiting for itself, it would take the 5 seconds of the deadline for closing.
        broadcast = Broadcast(run := Run(agent(depth)))
        await broadcast.wait()
    assert (run.ending, run.messages[-1].is_error) == ("stopped", True)


@on_both_backends
async def test_a_tools_base_exception_reaches_the_reader():
    class Halt(BaseException):
        pass

    async def halt():
        raise Halt

    with pytest.raises(Halt):
        await Run([Tools({"1": halt()})]).collect()


@on_both_backends
async def test_on_end_can_stop_its_own_broadcast():
    with anyio.fail_after(4):
        broadcast = Broadcast(Run([Message("Noon.")], on_end=lambda run: broadcast.stop()))
        assert (await broadcast.wait()).text == "Noon."


async def test_a_run_that_another_passes_on_keeps_that_ones_rule_on_approvals():
    paid = []

    async def passing_on():
        async for item in Run([Message([call("1", "pay")]), Tools.for_calls([call("1", "pay")], {"pay": paid.clear})]):
            yield item

    paid.append("not yet")
    messages = await Run(passing_on(), needs_approval=is_payment).collect()
    assert paid and [message.role for message in messages] == ["assistant"]


async def test_a_discarded_call_is_never_run_and_does_not_hold_up_the_next_try():
    calls, paid = [call("1", "pay")], []
    first, again = (Tools.for_calls(calls, {"pay": lambda: paid.append(5)}) for _ in range(2))
    run = Run([Message(calls), first, Discard(), again, Message("Another way.")], needs_approval=is_payment)
    assert [message.text for message in await run.collect()] == ["Another way."] and not paid


class Series(dict):
    """As far as pandas' goes here."""

    def tolist(self):
        return list(self.values())


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda: [{"type": "document", "source": "wiki"}], [{"type": "document", "source": "wiki"}]),
        (lambda: [{"type": "search_result", "content": "a"}], [{"type": "search_result", "content": "a"}]),
        (lambda: [{"json": "x"}], [{"json": "x"}]),
        (lambda: Series(apples=1), {"apples": 1}),
        (lambda: Series(enumerate("ab")), ["a", "b"]),
        (lambda: map(str, [1, 2]), ["1", "2"]),
        (lambda: {"rows": (row for row in [1, 2])}, {"rows": [1, 2]}),
    ],
)
async def test_a_tools_rows_go_as_json_text_in_any_container(make, data):
    _, answer = await Run([Message([call("1")]), Tools.for_calls([call("1")], {"look": make})]).collect()
    assert json.loads(answer.text) == data
