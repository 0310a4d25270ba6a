"""The browser protocols, through Starlette and the real clients from npm. Both clients accept a cut-off stream, so
the final message that they build is what is checked."""

import asyncio
import json

import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from blockfold import ui
from blockfold._serving.error_texts import fixed_sentence
from tests import made_up
from tests.helpers import SAMPLES, cut, decode
from tests.integration.corpus import name_of, streams
from tests.integration.processes import node, serving
from tests.made_up.parts import TURN, Image, Refusal

CASES = {dialect: made_up.write(dialect, [*TURN, Refusal("No."), Image("QUJD")]).data for dialect in made_up.DIALECTS}
CASES |= {
    name_of(path): path.read_bytes()
    for path in (*streams(), *sorted(SAMPLES.glob("quirks/*/*")))
    if path.suffix != ".json"
}
every_case = pytest.mark.parametrize("name", CASES)


async def respond(request):
    async def paced():
        for data in cut(CASES[request.path_params["name"]], 200):
            yield data
            await asyncio.sleep(0)

    is_ag_ui = request.path_params["client"] == "ag-ui"
    body = ui.ag_ui(paced(), thread_id="t", run_id="r") if is_ag_ui else ui.vercel(paced(), message_id="m")
    return StreamingResponse(body, headers=body.headers)


@pytest.fixture(scope="module")
def outcomes():
    with serving(Starlette(routes=[Route("/{client}/{name:path}", respond, methods=["POST"])])) as url:
        read = {}
        for client in ("ai6", "ai7", "ag-ui"):
            urls = json.dumps([f"{url}/{client}/{name}" for name in CASES])
            read[client] = dict(zip(CASES, node("read.js", client, input=urls), strict=True))
        return read


def as_javascript(value):
    return json.loads(json.dumps(value), parse_int=float)


def check_prose(message, text, reasoning):
    assert reasoning == message.reasoning
    if any("contradicts what was streamed" in warning for warning in message.warnings):
        # Text cannot be taken back, so the correction follows it.
        assert all(block["text"] in text for block in message.content_blocks if block["type"] == "text")
    else:
        assert text == "".join(block.get("text") or block.get("refusal", "") for block in message.content_blocks)


def of_type(message, *kinds):
    return [block for block in message.content_blocks if block["type"] in kinds]


def cited_urls(message):
    return {note["url"] for block in of_type(message, "text") for note in block.get("annotations", ()) if "url" in note}


@every_case
@pytest.mark.parametrize("client", ["ai6", "ai7"])
def test_the_ai_sdk_builds_the_message(outcomes, client, name):
    (message, _, error), got = decode(CASES[name]), outcomes[client][name]
    assert got.get("error") == (error and fixed_sentence(error))
    if error:  # The client may drop its last snapshots when it terminates.
        return
    parts = got["message"]["parts"]
    check_prose(
        message, *("".join(part["text"] for part in parts if part["type"] == kind) for kind in ("text", "reasoning"))
    )
    assert not [part for part in parts if "streaming" in part.get("state", "")]
    tools = {part["toolCallId"]: part for part in parts if "toolCallId" in part}
    calls = of_type(message, "tool_call", "server_tool_call", "invalid_tool_call")
    assert len(tools) == len(calls)
    for call in calls:  # An id that blockfold derived gets a suffix for the run.
        tool = tools.get(call["id"]) or next(tools[key] for key in tools if key.rpartition("_")[0] == call["id"])
        if call["type"] == "invalid_tool_call":
            assert tool["state"] == "output-error"
            continue
        expected = (f"tool-{call['name']}", as_javascript(call["args"]), call["type"] == "server_tool_call")
        assert (tool["type"], as_javascript(tool["input"]), tool.get("providerExecuted", False)) == expected
    for result in of_type(message, "server_tool_result"):
        if tool := tools.get(result["tool_call_id"]):
            assert tool["state"] == ("output-error" if result["status"] == "error" else "output-available")
    assert {part["url"] for part in parts if part["type"] == "source-url"} == cited_urls(message)
    assert [part["url"].partition(",")[2] for part in parts if part["type"] == "file"] == [
        b["base64"] for b in of_type(message, "image")
    ]
    assert got["message"].get("metadata", {}).get("usage") == message.usage


@every_case
def test_ag_ui_builds_the_message(outcomes, name):
    (message, _, error), got = decode(CASES[name]), outcomes["ag-ui"][name]
    assert got.get("error") == (error and fixed_sentence(error))
    built = got["messages"]
    check_prose(
        message,
        *("".join(m.get("content", "") for m in built if m["role"] == role) for role in ("assistant", "reasoning")),
    )
    answered = {m["toolCallId"] for m in built if m["role"] == "tool"}
    calls = [call for m in built for call in m.get("toolCalls", ())]
    runnable = [json.loads(call["function"]["arguments"]) for call in calls if call["id"] not in answered]
    with_result = {result["tool_call_id"] for result in of_type(message, "server_tool_result")}
    expected = [
        call["args"] for call in of_type(message, "tool_call", "server_tool_call") if call["id"] not in with_result
    ]
    assert sorted(runnable, key=json.dumps) == sorted(expected, key=json.dumps)
    assert {e["value"]["url"] for e in got["custom"] if e["name"] == "citation" and "url" in e["value"]} == cited_urls(
        message
    )
    assert error or got["result"].get("usage") == message.usage
