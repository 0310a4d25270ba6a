"""An approval counts only for the one call that the server has asked about, and a post may ask for an answer again."""

import copy
import json

import pytest

from blockfold import (
    Data,
    Discard,
    InvalidDataError,
    Message,
    Run,
    Tools,
    fake_stream,
    normalize,
    stream,
    to_request,
    ui,
)
from tests.helpers import chat_body
from tests.runs.made_up import result
from tests.ui.test_responses import body_of, events_of

PROMPT = Message("Pay it.", "user", id="m1")


def call(call_id, name="pay", **args):
    return {"type": "tool_call", "id": call_id, "name": name, "args": args}


def is_payment(made):
    return made["name"] == "pay"


def approving(history, **options):
    page = ui.to_vercel(history, needs_approval=is_payment, **options)
    for part in page[-1]["parts"]:
        if part.get("state") == "approval-requested":
            part["state"], part["approval"]["approved"] = "approval-responded", True
    return page


def resuming(interrupt_id):
    return [{"interruptId": interrupt_id, "status": "resolved", "payload": {"approved": True}}]


def test_without_a_history_or_a_secret_an_approval_is_an_error():
    with pytest.raises(InvalidDataError, match="secret="):
        ui.approved_calls(ui.from_vercel(approving([PROMPT, Message([call("1")])])))


@pytest.mark.parametrize(
    ("old", "new"),
    [('"pay', '"refund'), ('"euros": 5', '"euros": 5000'), ("12345678901234567891", "12345678901234567892")],
)
def test_a_signature_covers_the_name_and_each_digit_of_the_arguments(old, new):
    pay = call("1", euros=5, account=12345678901234567891)
    page = approving([PROMPT, Message([pay])], secret="s")
    assert ui.approved_calls(ui.from_vercel(page, secret="s")) == [pay]
    forged = json.loads(json.dumps(page).replace(old, new))
    for posted, secret in ((forged, "s"), (page, "another")):
        with pytest.raises(InvalidDataError, match="has not asked"):
            ui.from_vercel(posted, secret=secret)


def test_ag_ui_takes_only_a_signed_interrupt():
    page = ui.to_ag_ui([PROMPT, Message([call("1", euros=5.0)])], needs_approval=is_payment, secret=b"s")
    (interrupt,) = page[-1]["metadata"]["interrupts"]
    assert len(ui.approved_calls(ui.from_ag_ui(page, resume=resuming(interrupt["id"]), secret=b"s"))) == 1
    with pytest.raises(InvalidDataError):
        ui.from_ag_ui(page, resume=resuming("approve-1"), secret=b"s")


@pytest.mark.parametrize("amounts", [(1, 5, 5000), (5, 5, 5)])
async def test_only_the_last_turns_interrupt_approves_its_call(amounts):
    history, interrupts = [], []
    for number, euros in enumerate(amounts):
        history = ui.extend_history(history, [{"id": f"m{number}", "role": "user", "content": "Pay it."}])
        run = Run([Message([call("call_0", euros=euros)])], needs_approval=is_payment)
        events = await events_of(ui.ag_ui(run, thread_id="t", run_id=f"r{number}", history=history))
        interrupts.append(events[-1]["outcome"]["interrupts"][0]["id"])
        history += run.messages
    for late in interrupts[:-1]:
        with pytest.raises(InvalidDataError):
            ui.extend_history(history, {"resume": resuming(late)})
    history = ui.extend_history(history, {"resume": resuming(interrupts[-1])})
    (approved,) = ui.approved_calls(history)
    assert (
        approved["args"] == {"euros": amounts[-1]}
        and approved["id"] == events[-1]["outcome"]["interrupts"][0]["toolCallId"]
    )


def test_the_provider_gets_its_own_id_back():
    made = [{"id": "functions.pay:0", "function": {"name": "pay", "arguments": "{}"}}]
    answer = normalize(chat_body("tool_calls", tool_calls=made))
    stored = [PROMPT, answer, result("functions.pay:0"), Message("Again.", "user", id="m2"), answer]
    history = ui.extend_history(stored, approving(stored))
    (approved,) = ui.approved_calls(history)
    sent = json.dumps(to_request([*history, result(approved["id"])], "openai-chat"))
    assert approved["id"] != "functions.pay:0" and sent.count('"functions.pay:0"') == 4


async def test_a_browsers_result_leaves_an_approval_waiting_and_the_model_unasked():
    stored = [PROMPT, Message([call("1"), call("2", "locate")])]
    page = ui.to_vercel(stored, needs_approval=is_payment)
    page[-1]["parts"][-1].update(state="output-available", output="Brest")
    history = ui.extend_history(stored, page, needs_approval=is_payment)
    run = Run([stream(lambda: pytest.fail("the model was asked"))], needs_approval=is_payment)
    events = await events_of(ui.ag_ui(run, thread_id="t", run_id="r", history=history))
    assert run.messages == [] and [each["toolCallId"] for each in events[-1]["outcome"]["interrupts"]] == ["1"]
    assert ui.approved_calls(ui.extend_history(history, approving(history))) == [call("1")]


async def test_a_turn_that_ends_in_a_discard_still_asks():
    run = Run([Message([call("1")]), Message("At n", complete=False), Discard()])
    assert '"approvalId":"approve-1"' in await body_of(ui.vercel(run, needs_approval=is_payment))


async def test_an_approval_counts_after_the_run_has_yielded_a_user_message():
    run = Run([Message("Hm."), Message("Mind the budget.", "user", id="note"), Message([call("1")])])
    stored = [PROMPT, *await run.collect()]
    after_reload = approving(stored)
    for page in (after_reload, [after_reload[0], after_reload[-1]]):
        assert ui.approved_calls(ui.extend_history(stored, page)) == [call("1")]


def test_regenerate_and_edit_cut_the_history_and_a_replay_does_not():
    stored = [PROMPT, Message("Paid."), Message("Thanks.", "user", id="m2"), Message("Bye.")]
    first = {"messages": ui.to_vercel(stored)[:1], "trigger": "submit-message"}
    again = ui.extend_history(stored, first | {"trigger": "regenerate-message"})
    assert again == [PROMPT]
    assert ui.to_vercel([*again, Message("Paid.")])[1]["id"] != ui.to_vercel(stored)[1]["id"]
    edit = copy.deepcopy(first) | {"messageId": "m1"}
    edit["messages"][0]["parts"][0]["text"] = "Pay half."
    edited = ui.extend_history(stored, edit)
    assert [message.text for message in edited] == ["Pay half."]
    for history in (stored, edited):
        with pytest.raises(InvalidDataError, match="sent before"):
            ui.extend_history(history, first)


def test_an_ag_ui_client_regenerates_with_a_new_run_id():
    post = {"messages": [{"id": "m1", "role": "user", "content": "Pay it."}], "runId": "r1"}
    stored = [*ui.extend_history([], post), Message("Paid.")]
    assert ui.extend_history(stored, post | {"runId": "r2"}) == [PROMPT]
    with pytest.raises(InvalidDataError, match="sent before"):
        ui.extend_history(stored, post)


def test_an_approval_cannot_be_used_again_after_its_answer_was_regenerated():
    stored = [PROMPT, Message([call("c", euros=5)])]
    paid = [*ui.extend_history(stored, post := approving(stored)), result("c")]
    again = [*ui.extend_history(paid, {"messages": post[:1], "trigger": "regenerate-message"}), stored[1]]
    with pytest.raises(InvalidDataError):
        ui.extend_history(again, post)
    assert len(ui.approved_calls(ui.extend_history(again, approving(again)))) == 1


@pytest.mark.parametrize("own_id", [True, False])
def test_a_prompt_that_was_stored_with_no_id_cannot_be_replayed(own_id):
    stored = [Message("Pay it.", "user"), Message("Paid.")]
    posted = ui.to_vercel(stored)[0] | ({"id": "m1"} if own_id else {})
    with pytest.raises(InvalidDataError, match="sent before"):
        ui.extend_history(stored, [posted])
    assert len(ui.extend_history(stored, [*ui.to_vercel(stored), posted | {"id": "m2"}])) == 3


async def test_the_obvious_loop_runs_no_call_that_needs_approval_and_asks_the_user():
    functions = {"pay": lambda: pytest.fail("it has run"), "locate": lambda: "Brest"}

    async def turn():
        yield (answer := Message([call("1"), call("2", "locate")]))
        yield Tools.for_calls(answer.tool_calls, functions)
        yield stream(lambda: pytest.fail("the model was asked"))

    run = Run(turn(), needs_approval=is_payment)
    assert '"approvalId":"approve-1"' in await body_of(ui.vercel(run))
    assert (run.ending, run.messages[1:]) == ("finished", [result("2", "Brest")])


@pytest.mark.parametrize("way", ["after a status", "from the history", "as it finishes"])
async def test_for_calls_runs_no_undecided_call_however_it_gets_it(way):
    answer, functions = Message([call("c")]), {"pay": lambda: pytest.fail("it has run")}

    async def turn():
        if way == "as it finishes":
            async for chunk in stream(fake_stream(answer, "anthropic")):
                yield chunk
                yield Tools.for_calls(chunk.finished, functions)
            return
        for message in [answer, Message("One moment.")] if way == "after a status" else []:
            yield message
        yield Tools.for_calls(answer.tool_calls, functions)

    history = [PROMPT, answer] if way == "from the history" else []
    body = await body_of(ui.vercel(run := Run(turn(), needs_approval=is_payment), history=history))
    assert run.ending == "finished" and ("tool-approval-request" in body) == (way == "as it finishes")


def test_a_late_approval_does_not_fit_the_regenerated_answers_call():
    stored = [PROMPT, Message([call("call_0", euros=5)])]
    late = approving(stored)
    again = [*ui.extend_history(stored, {"messages": late[:1], "trigger": "regenerate-message"}), stored[1]]
    with pytest.raises(InvalidDataError):
        ui.extend_history(again, late)


async def test_a_run_of_data_alone_does_not_stand_between_a_call_and_its_approval():
    stored = [PROMPT, Message([call("1"), call("2", "locate")]), result("2"), *await Run([Data("note", 1)]).collect()]
    history = [*ui.extend_history(stored, approving(stored)), result("1", "Paid.")]
    assert [block["type"] for block in to_request(history, "anthropic")["messages"][-1]["content"]] == [
        "tool_result"
    ] * 2
    assert len(ui.to_vercel(history)) == 2
