"""The real npm clients hold a conversation over HTTP, with tools on both sides, and keep the history themselves."""

import json
from itertools import count

import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from blockfold import Data, Message, Run, stream, to_request, ui
from tests.helpers import sse
from tests.integration.processes import node, serving
from tests.runs.made_up import result

SECRET = "made up"


class Agent:
    """A made-up Claude that signs each step, and a loop that keeps its own copy of the history to compare."""

    def __init__(self, client):
        self.client, self.numbers = client, count()
        self.posts, self.runs = [], []

    def ask(self, messages):
        number = next(self.numbers)
        question = [message for message in messages if message.role == "user"][-1]
        steps = sum(m.role == "assistant" for m in messages[messages.index(question) :])
        plans = {("First", 0): ["look", "fail"], ("First", 1): ["look"], ("Second", 0): ["in_browser", "risky"]}
        names = plans.get((question.text, steps), [])
        calls = [{"type": "tool_use", "id": f"toolu_{name}{number}", "name": name, "input": {"n": 1}} for name in names]
        thoughts = [
            {"type": "redacted_thinking", "data": f"hidden{number}"},
            {"type": "thinking", "thinking": "Hm 🌊.", "signature": f"signed{number}"},
        ]
        content = [*thoughts, {"type": "text", "text": f"Answer {number}."}, *calls]
        events = [{"type": "message_start", "message": {"id": f"m{number}", "content": content}}]
        events += [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"}]
        return stream(sse(*events))

    async def turn(self, history):
        messages, calls = list(history), ui.approved_calls(history)
        while True:
            for call in calls:
                yield Data("progress", {"done": 0}, id=call["id"])
                yield Data("progress", {"done": 1}, id=call["id"])
                messages.append(result(call["id"], is_error=call["name"] == "fail"))
                yield messages[-1]
            yield (answer := self.ask(messages))
            messages.append(answer.message)
            calls = [call for call in answer.message.tool_calls if call["name"] in ("look", "fail")]
            if not calls:
                return

    async def respond(self, request):
        body = await request.json()
        read = ui.from_ag_ui if self.client == "ag-ui" else ui.from_vercel
        self.posts.append(read(body["messages"], secret=SECRET))
        self.runs.append(Run(self.turn(self.posts[-1])))
        if self.client == "ag-ui":
            events = ui.ag_ui(self.runs[-1], thread_id=body["threadId"], run_id=body["runId"])
        else:
            events = ui.vercel(self.runs[-1], needs_approval=lambda call: call["name"] == "risky", secret=SECRET)
        return StreamingResponse(events, headers=events.headers)


@pytest.mark.parametrize("client", ["ai6", "ai7", "ag-ui"])
def test_each_post_holds_all_that_the_provider_needs(client):
    agent = Agent(client)
    with serving(Starlette(routes=[Route("/", agent.respond, methods=["POST"])])) as url:
        outcome = node("converse.js", client, url)
    assert outcome["errors"] == []
    first, second, third, *later = agent.posts
    assert [block["type"] for block in first[0].content_blocks] == ["image", "text"]
    assert [message.role[0] for message in agent.runs[0].messages] == list("attata")
    kept = [*first, *agent.runs[0].messages, Message("Second", "user")]
    assert to_request(second, "anthropic") == to_request(kept, "anthropic")
    kept += [*agent.runs[1].messages, result("toolu_in_browser3", '{"city":"Brest"}')]
    assert to_request(third[: len(kept)], "anthropic") == to_request(kept, "anthropic")
    assert json.dumps(outcome["messages"]).count('"done": 1') == (3 if client == "ag-ui" else 4)
    assert '"done": 0' not in json.dumps(outcome["messages"])
    if client != "ag-ui":
        asked, regenerated, edited = later
        kept += agent.runs[2].messages
        assert {(m.tool_call_id, m.text) for m in asked if m.role == "tool"} >= {("toolu_risky3", "Seen.")}
        assert [m for m in asked if m.role == "assistant"] == [m for m in kept if m.role == "assistant"]
        assert (regenerated, edited[:-1], edited[-1].text) == (asked, asked[:-1], "Edited")
