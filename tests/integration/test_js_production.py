"""The real npm clients through a discarded step, an approval across a reload, and two sub-agents at once."""

import pytest

from blockfold import Discard, Message, Run, Tools, ui
from tests.integration.test_js_turns import ASK, play
from tests.runs.made_up import QUESTION, result, step
from tests.runs.test_tools import calling, sub_agent
from tests.ui.test_responses import body_of

every_client = pytest.mark.parametrize("client", ["ai6", "ai7", "ag-ui"])
PAY = {"type": "tool_call", "id": "1", "name": "pay", "args": {}}
THOUGHT = {"type": "reasoning", "reasoning": "Hm."}


def respond(client, run, run_id="r", **options):
    if client == "ag-ui":
        return ui.ag_ui(run, thread_id="t", run_id=run_id, **options)
    return ui.vercel(run, sdk_version=int(client[-1]), **options)


def history_in(client, messages):
    return ui.from_ag_ui(messages) if client == "ag-ui" else ui.from_vercel(messages)


def reloaded(client, history, **options):
    stored = [Message.from_dict(message.to_dict()) for message in history]
    return ui.to_ag_ui(stored, **options) if client == "ag-ui" else ui.to_vercel(stored, **options)


@every_client
@pytest.mark.parametrize(
    "first",
    [[Message("At n", complete=False)], [Message([THOUGHT, "At n", PAY, PAY | {"id": "2"}]), result("1")]],
    ids=["cut", "with calls"],
)
async def test_a_discarded_step_is_in_no_later_post(client, first):
    run = Run([Message([PAY | {"id": "0"}]), result("0"), *first, Discard(step=1), Message("At noon.")])
    page = await play(client, [ASK, ASK], respond(client, run), respond(client, Run([Message("Yes.")]), "r2"))
    history = history_in(client, page["posts"][1]["messages"])
    assert [message.text for message in history] == ["When?", "", "Seen.", "At noon.", "When?"]
    assert ("blockfold-discarded" in str(page["messages"])) == (client != "ai7")
    if client != "ai6":
        assert "'At n'" not in str(page["messages"])


async def test_ai_sdk_7_takes_a_discarded_step_off_the_page():
    run = Run([Message(["At n", PAY]), Discard(), Message("At noon.")])
    messages = (await play("ai7", [ASK], ui.vercel(run)))["messages"]
    assert [part.get("text") for part in messages[1]["parts"] if part["type"] != "step-start"] == ["At noon."]
    assert [message.text for message in ui.from_vercel(messages)] == ["When?", "At noon."]


@every_client
async def test_a_turn_that_ends_with_a_discard_is_not_posted_again(client):
    page = await play(client, [ASK], respond(client, Run([Message([PAY]), Discard()])))
    assert len(page["posts"]) == 1
    assert [message.role for message in history_in(client, page["messages"])] == ["user"]


@every_client
@pytest.mark.parametrize("approved", [True, False])
async def test_an_approval_outlives_a_reload(client, approved):
    def always(call):
        return True

    asking = Run([Message([PAY])])
    live = await play(client, [ASK], respond(client, asking, needs_approval=always))
    stored = ui.extend_history([], live["posts"][0]) + asking.messages
    messages = reloaded(client, stored, needs_approval=always)
    if client == "ag-ui":
        assert messages[1]["metadata"]["interrupts"] == live["interrupts"]
        action = {"resume": [{"interruptId": "approve-1", "status": "resolved", "payload": {"approved": approved}}]}
    else:
        assert messages[1]["parts"][1]["approval"] == live["messages"][1]["parts"][1]["approval"]
        action = {"approval": {"id": "approve-1", "approved": approved}}

    placeholder = await body_of(respond(client, Run([Message("-")])))
    (post,) = (await play(client, [action], placeholder, messages=messages))["posts"]
    history = ui.extend_history(stored, post, needs_approval=always)
    tools = Tools({call["id"]: sub_agent(["Paid."]) for call in ui.approved_calls(history)})
    goes_on = respond(client, Run([tools, Message("Done.")]), "r2", history=history)
    page = await play(client, [action], goes_on, messages=messages)
    _, _, outcome, answer = history_in(client, page["messages"])
    assert (outcome.is_error, outcome.text == "Paid.", answer.text) == (not approved, approved, "Done.")

    if not approved:  # The client takes a stored denial, and posts it as it was.
        messages = reloaded(client, [*history, answer])
        (post,) = (await play(client, [ASK], placeholder, messages=messages))["posts"]
        assert history_in(client, post["messages"])[2] == history[2]


def nested_text(client, messages):
    """As a page would group it."""
    if client == "ag-ui":
        marked = [(each.get("metadata", {}), each.get("content")) for each in messages]
    else:
        marked = [(part.get("providerMetadata", {}), part.get("text")) for part in messages[-1]["parts"]]
    return sorted(
        (marks["blockfold"]["within"], text) for marks, text in marked if "within" in marks.get("blockfold", {})
    )


@every_client
async def test_two_sub_agents_show_under_their_calls_and_stay_out_of_the_history(client):
    deep = Run([Message([THOUGHT, PAY | {"id": "inner"}]), Tools({"inner": sub_agent("Deep.")}), *step("Brest.")])
    run = Run(calling({"a": sub_agent("At noon."), "b": deep}))
    page = await play(client, [ASK], respond(client, run))
    expected = [(["a"], "At noon."), (["b"], "Brest."), (["b"], "Hm."), (["b", "inner"], "Deep.")]
    assert nested_text(client, page["messages"]) == expected
    after_reload = (await play(client, [], messages=reloaded(client, [QUESTION, *run.messages])))["messages"]
    assert nested_text(client, after_reload) == expected
    for messages in (page["messages"], after_reload):
        assert history_in(client, messages)[1:] == run.messages
