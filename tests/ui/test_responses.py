"""The events themselves. tests/integration runs them through the real clients."""

import gc
import json
from contextlib import aclosing

import anyio
import pytest

import blockfold
from blockfold import Broadcast, Chunk, ui
from tests.helpers import DEMO, DONE, Upstream, chat, chat_call, on_both_backends, replay, sse, text_stream, whole

PROTOCOLS = {
    "vercel": ui.vercel,
    "ag_ui": lambda source, **k: ui.ag_ui(source, thread_id="t", run_id="r", **k),
    "chunks": ui.chunks,
}
every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=PROTOCOLS)
A = sse(chat(content="a"))


async def body_of(response):
    return b"".join([data async for data in response]).decode()


async def events_of(response):
    return [json.loads(line[6:]) for line in (await body_of(response)).splitlines() if line.startswith("data: {")]


@every_protocol
@on_both_backends
async def test_a_stall_gives_keep_alives_and_leaving_closes_the_source(protocol):
    source = Upstream(A)
    async with aclosing(aiter(protocol(source, keepalive=0.01))) as response:
        while await anext(response) != b": keep-alive\n\n":
            pass
        source.send(sse(chat(content="later")))
        while b"later" not in await anext(response):
            pass
    assert source.closes == 1


@every_protocol
@on_both_backends
async def test_a_cancelled_response_closes_its_source_but_not_a_broadcast(protocol):
    own, shared = Upstream(A), Upstream(A)
    async with Broadcast(shared) as broadcast:
        for source in (own, broadcast):
            with anyio.move_on_after(0.02):
                await body_of(protocol(source))
        assert (own.closes, shared.closes) == (1, 0)


@every_protocol
async def test_model_text_cannot_break_out_of_its_frame(protocol):
    text = "a\n\ndata: {}\r\rid: 9\u2028event: end\u0085"
    response = protocol(text_stream(text))
    assert response.headers["content-type"] == "text/event-stream"
    assert json.dumps(text) in json.dumps(await events_of(response))


@every_protocol
async def test_a_failure_ends_the_response_in_the_callers_words(protocol):
    body = await body_of(protocol([A, sse({"error": "secret"})], error_text=lambda error: "Sorry."))
    assert "Sorry." in body
    assert "secret" not in body


async def test_plain_chunks_resume_from_the_last_event_id():
    broadcast = Broadcast(replay(DEMO.splitlines(keepends=True), pause=0.0001))
    frames = [frame for frame in (await body_of(ui.chunks(broadcast))).split("\n\n") if frame.startswith("id: ")][:3]
    rest = await events_of(ui.chunks(broadcast.subscribe(frames[-1].split()[1])))
    stored = [*(json.loads(frame.partition("data: ")[2]) for frame in frames), *rest[:-1]]
    assert blockfold.merge(map(Chunk.from_dict, stored)) == whole(DEMO).message


async def test_reasoning_ends_when_the_text_begins():
    events = await events_of(ui.vercel(replay([sse(chat(reasoning="r")), A, DONE], pause=0.01)))
    assert [event["type"] for event in events[2:7]] == [
        "reasoning-start",
        "reasoning-delta",
        "reasoning-end",
        "text-start",
        "text-delta",
    ]


async def test_a_cut_off_call_is_never_offered_for_running():
    reads = [sse(chat_call('{"a":1', "f", id="1"), chat("length"))]
    assert [e["type"] for e in await events_of(ui.vercel(reads)) if "toolCallId" in e][-1] == "tool-input-error"
    assert [e["type"] for e in await events_of(PROTOCOLS["ag_ui"](reads)) if "toolCallId" in e][
        -1
    ] == "TOOL_CALL_RESULT"


async def test_a_stopped_answer_is_marked():
    async with Broadcast(Upstream(A)) as broadcast:
        await anyio.wait_all_tasks_blocked()
    assert (await events_of(ui.vercel(broadcast)))[-1] == {"type": "abort"}
    assert (await events_of(PROTOCOLS["ag_ui"](broadcast)))[-1]["outcome"] == {"type": "cancelled"}


async def test_only_web_urls_become_source_links():
    notes = [
        {"type": "url_citation", "url_citation": {"url": url}}
        for url in ("javascript:alert(1)", "https://a", "https://a")
    ]
    events = await events_of(ui.vercel([sse(chat("stop", content="a", annotations=notes))]))
    assert [event["url"] for event in events if "url" in event] == ["https://a"]


@pytest.mark.filterwarnings("ignore:Async generator:ResourceWarning")  # trio remarks on each one that it closes.
@on_both_backends
async def test_a_body_that_is_dropped_unread_closes_its_source_but_not_a_broadcast():
    alone, shared = Upstream(A), Upstream(A)
    async with Broadcast(shared) as broadcast:
        for source in (broadcast, broadcast.subscribe(), alone):
            ui.vercel(source)
        gc.collect()
        while not alone.closes:
            await anyio.sleep(0.001)
        assert (alone.closes, shared.closes) == (1, 0)


async def test_a_stored_message_reaches_the_browser_as_one_chunk():
    call = {"type": "tool_call", "index": 0, "id": "1", "name": "f", "args": {"n": 1}}
    chunk = Chunk([call, {"type": "image", "index": 1, "mime_type": "image/png", "base64": "QUJD"}], complete=True)
    events = {event["type"]: event for event in await events_of(ui.vercel([chunk]))}
    assert (events["tool-input-available"]["input"], events["file"]["url"]) == ({"n": 1}, "data:image/png;base64,QUJD")


async def test_equal_calls_of_two_turns_reach_the_browser_under_different_ids():
    body = {"message": {"tool_calls": [{"function": {"name": "f", "arguments": {}}}]}, "done": True}
    turns = [await events_of(ui.vercel(body)) for _ in range(2)]
    assert len({event["toolCallId"] for events in turns for event in events if "toolCallId" in event}) == 2


async def test_a_call_that_is_withdrawn_after_it_went_out_gets_an_error():
    call = {"type": "tool_use", "id": "1", "name": "f", "input": {"n": 1}}
    events = [
        {"type": "message_start", "message": {"id": "m", "content": [call]}},
        {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}},
    ]
    sent = await events_of(ui.vercel(replay(events, pause=0.01)))
    assert [event["type"] for event in sent if "toolCallId" in event][-2:] == [
        "tool-input-available",
        "tool-output-error",
    ]


@on_both_backends
async def test_transient_data_is_a_custom_event_in_ag_ui():
    run = blockfold.Run([blockfold.Data("status", "busy", id="1", transient=True)])
    lines = (await body_of(PROTOCOLS["ag_ui"](run))).splitlines()
    _, event, _ = (json.loads(line.removeprefix("data: ")) for line in lines if line)
    assert event == {"type": "CUSTOM", "name": "status", "value": "busy", "metadata": {"id": "1"}}
