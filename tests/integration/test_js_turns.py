"""What the real npm clients hold and post after Stop, an approval, and a second reading."""

import json

import anyio
import pytest

from blockfold import Broadcast, Encoder, Message, ProviderError, Run, ui
from tests.integration.processes import node
from tests.runs.made_up import QUESTION, result, text
from tests.ui.test_responses import body_of

every_ai_sdk = pytest.mark.parametrize("client", ["ai6", "ai7"])
CALLING = Message([{"type": "tool_call", "id": "1", "name": "pay", "args": {}}])
ASK = {"say": "When?"}


async def play(client, actions, *responses, messages=None):
    bodies = [each if isinstance(each, str) else await body_of(each) for each in responses]
    job = {"client": client, "actions": actions, "responses": bodies, "messages": messages or []}
    page = node("play.js", input=json.dumps(job))
    assert page["errors"] == []
    return page


@every_ai_sdk
@pytest.mark.parametrize("items", [[CALLING], [CALLING, result("1")]], ids=["in a tool", "between steps"])
async def test_the_page_stays_stopped(client, items):
    async def turn():
        for item in items:
            yield item
        await anyio.sleep_forever()

    async with Broadcast(Run(turn())) as broadcast:
        await anyio.wait_all_tasks_blocked()
    assert len((await play(client, [ASK], ui.vercel(broadcast)))["posts"]) == 1


@every_ai_sdk
@pytest.mark.parametrize("approved", [True, False])
async def test_a_turn_goes_on_after_an_approval(client, approved):
    asks = await body_of(ui.vercel(Run([CALLING]), message_id="m1", needs_approval=lambda call: True))
    actions = [ASK, {"approval": {"id": "approve-1", "approved": approved}}]
    question, verdict = (await play(client, actions, asks, ui.vercel(Message("-"))))["posts"]
    history = ui.extend_history([*ui.extend_history([], question), CALLING], verdict)
    results = [result(call["id"]) for call in ui.approved_calls(history)]
    goes_on = ui.vercel(Run([*results, Message("Done.")]), message_id="m2", history=history)
    _, answer = (await play(client, actions, asks, goes_on))["messages"]
    assert answer["parts"][1]["state"] == ("output-available" if approved else "output-denied")


async def test_a_message_that_the_client_keeps_twice_is_read_once():
    asks = ui.vercel(Run([CALLING]), message_id="m1", needs_approval=lambda call: True)
    goes_on = ui.vercel(Run([result("1"), Message("Done.")]), message_id="m2")
    page = await play("ai7", [ASK, {"approval": {"id": "approve-1", "approved": True}}], asks, goes_on)
    assert [message.text for message in ui.from_vercel(page["messages"])] == ["When?", "", "Seen.", "Done."]


async def test_ag_ui_keeps_two_calls_apart_that_a_server_gave_one_id():
    first, second = ([CALLING, result("1", words)] for words in ("First.", "Second."))
    responses = (
        ui.ag_ui(Run(first), thread_id="t", run_id="1"),
        ui.ag_ui(Run(second), thread_id="t", run_id="2", history=[QUESTION, *first, QUESTION]),
    )
    history = ui.from_ag_ui((await play("ag-ui", [ASK, ASK], *responses))["messages"])
    assert [message.text for message in history] == ["When?", "", "First.", "When?", "", "Second."]


async def test_ag_ui_shows_a_run_once_when_it_is_read_again():
    history = [QUESTION, Message("Soon."), QUESTION]
    answer = Message([{"type": "reasoning", "reasoning": "Hm."}, "Noon."])
    async with Broadcast(Run([answer])) as broadcast:
        readings = [ui.ag_ui(broadcast, thread_id="t", run_id="r", history=history) for _ in range(2)]
        page = await play("ag-ui", [{}, {}], *readings, messages=ui.to_ag_ui(history))
    assert [message["content"] for message in page["messages"]] == ["When?", "Soon.", "When?", "Hm.", "Noon."]


def test_googles_sdk_raises_at_a_failure_in_mid_answer():
    encoder = Encoder("gemini")
    reads = [encoder.feed(text("At")).decode(), encoder.end(ProviderError("Busy", status=529)).decode()]
    assert node("gemini.js", input=json.dumps(reads)) == {"text": "At", "failure": 503}
    assert node("gemini.js", input=json.dumps(["".join(reads)])) == {"text": "At", "failure": "unnamed"}
