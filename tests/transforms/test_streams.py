"""Transforms among the other parts: sources, citations, failures, Stop, runs, pages and gateways."""

import io
import json
from typing import get_args

import pytest

import blockfold
from blockfold import Broadcast, Chunk, Message, Run, TargetName, fake_stream, merge, normalize, stream, stream_sync, ui
from blockfold.transforms import Drop, Markup, Regroup, Replace, Transform
from tests.helpers import DEMO, Upstream, chat, chat_body, chat_call, cut, decode, replay, through_json, whole
from tests.transforms.reading import TOOLS, at_once, calls_of, facts_of, streamed
from tests.transforms.writers import WRITERS

OBAN, AYR = ("tide", {"port": "Oban", "days": 2}), ("tide", {"port": "Ayr"})
HERMES, CALL = Markup("hermes", tools=TOOLS), WRITERS["hermes"].calls(OBAN)
HIDE = Replace(r"[\w.]+@[\w.]+\w", "[address]", longest=60)
every_target = pytest.mark.parametrize("target", get_args(TargetName))


class Shout(Transform):
    def change(self, text):
        if "boom" in text:
            raise KeyError(text)
        return text.upper()


async def written(events):
    return b"".join([data async for data in events])


def events_in(data):
    return [json.loads(line[6:]) for line in data.splitlines() if line.startswith(b"data: {")]


@pytest.mark.parametrize(
    "source",
    [
        lambda text: text,
        lambda text: cut(text, 1),
        lambda text: iter(["", *text.splitlines(keepends=True), ""]),
        lambda text: cut(text.encode("utf-8-sig"), 1),
        lambda text: io.BytesIO(text.encode()),
    ],
)
def test_plain_text_is_read_as_it_is(source):
    text = 'data: {"a": 1}\r\n\r\n[DONE] é😀\n'
    message = stream_sync(source(text), "text").collect()
    assert (message, message.text, message.finish_reason) == (normalize(text, "text"), text, "stop")


def test_plain_text_that_breaks_off_leaves_its_call_invalid():
    def source():
        yield CALL[:-20]
        raise OSError

    with pytest.raises(blockfold.TruncatedStreamError) as caught:
        stream_sync(source(), "text", transforms=[HERMES]).collect()
    assert facts_of(caught.value.partial) == ("", "", [], 1)


def test_a_chunk_is_copied_with_changes():
    chunk = whole(chat(content="At "), chat(content="no"), chat(content="on"), chat("stop")).chunks[2]
    assert (chunk.replace(model="new").model, chunk.replace(model="new").text, chunk.model) == ("new", "on", None)
    with pytest.raises(TypeError):
        chunk.replace(modle="new")


@pytest.mark.parametrize(
    "transform", [HERMES, Regroup("word"), Replace("\a", "", longest=1), Drop("image"), Transform()]
)
def test_a_transform_that_changes_nothing_gives_an_equal_message(transform):
    assert whole(*cut(DEMO, 40), transforms=[transform]).message == whole(DEMO).message


@pytest.mark.parametrize(
    "grouped", [lambda chunks: chunks, lambda chunks: [sum(chunks)], lambda c: map(through_json, c)]
)
def test_a_source_of_chunks_is_transformed_like_its_bytes(grouped):
    transforms, pieces = [HERMES, HIDE], cut(f"<think>Ask a@b.cd</think>Sent to a@b.cd{CALL}", 3)
    message = stream_sync(grouped(streamed(pieces).chunks), transforms=transforms).collect()
    assert message == streamed(pieces, *transforms).message
    assert facts_of(message) == ("Ask [address]", "Sent to [address]", [OBAN], 0)


def test_made_chunks_need_not_finish_their_text():
    chunks = [Chunk([{"type": "text", "text": piece, "index": 0}]) for piece in cut(f"a@b.cd{CALL}", 4)]
    message = stream_sync([*chunks, Chunk(finish_reason="stop")], transforms=[HERMES, HIDE]).collect()
    assert (facts_of(message), message.finish_reason) == (("", "[address]", [OBAN], 0), "tool_call")


def test_transforms_apply_in_their_order():
    text = f"<think>Hm.</think>at noon{CALL}"
    assert facts_of(at_once(text, HERMES, Drop("reasoning"), Shout(), Regroup("line"))) == ("", "AT NOON", [OBAN], 0)
    assert calls_of(at_once(text, Replace("Oban", "Hull", longest=4), HERMES))[0][1]["port"] == "Hull"
    dropped = at_once(text, HERMES, Drop("tool_call"))
    assert (dropped.tool_calls, dropped.finish_reason) == ([], "stop")


def test_indexes_stay_exact_in_javascript_and_in_order():
    texts = [(0, "a"), (5 * 10**9, f"b{CALL}c"), (2**52, "d")]
    chunks = [Chunk([{"type": "text", "text": text, "index": index}]) for index, text in texts]
    outcome = whole(*chunks, Chunk(finish_reason="stop"), transforms=[Markup("glm"), HERMES])
    assert max(block["index"] for chunk in outcome.chunks for block in chunk.content_blocks) < 2**53
    assert [block.get("text") for block in outcome.blocks] == ["a", "b", None, "c", "d"]


@pytest.mark.parametrize(("transforms", "cited"), [([HIDE], "noon"), ([HERMES, HIDE], "noon"), ([Shout()], "NOON")])
def test_a_citation_follows_its_text(transforms, cited):
    text = f"<think>Hm.</think>Straße.{CALL}\n\nAsk ann@example.com at noon today."
    span = {"url": "https://example.com", "start_index": text.index("noon"), "end_index": text.index(" today")}
    body = chat_body(content=text, annotations=[{"type": "url_citation", "url_citation": span}])
    block = normalize(body, transforms=transforms).content_blocks[-1]
    (note,) = block["annotations"]
    assert block["text"][note["start_index"] : note["end_index"]] == cited


def test_only_changed_reasoning_loses_its_signature():
    thoughts = [{"type": "thinking", "thinking": text, "signature": "sig"} for text in ("Ask a@b.cd", "Hm.")]
    message = normalize({"content": thoughts, "stop_reason": "end_turn"}, transforms=[HIDE])
    assert [block.get("extras") for block in message.content_blocks] == [None, {"signature": "sig"}]


@pytest.mark.parametrize(("text", "are_kept"), [("a@b.cd", False), ("noon", True)])
@pytest.mark.parametrize("transforms", [[HIDE], [HERMES, HIDE], [HIDE, Regroup("word")]])
def test_log_probabilities_go_once_text_is_hidden(text, are_kept, transforms):
    event = chat("stop", content=text)
    event["choices"][0]["logprobs"] = {"content": [{"token": text, "logprob": -1}]}
    outcome = whole(event, transforms=transforms)
    assert any("logprobs" in chunk.metadata for chunk in outcome.chunks) == are_kept


@every_target
@pytest.mark.parametrize("dialect", get_args(TargetName))
async def test_nothing_leaks_through_a_run_a_broadcast_or_a_gateway(dialect, target):
    thought = {"type": "reasoning", "reasoning": "Ask ann@example.com", "extras": {"signature": "c2ln"}}
    wire = fake_stream(Message([thought, f"Write to ann@example.com{CALL}"], dialect=dialect), dialect, size=3)

    def hidden():
        return stream([wire], transforms=[HERMES, HIDE])

    async def turn():
        yield hidden()

    async with Broadcast(hidden()) as broadcast:
        outputs = [await written(ui.chunks(broadcast.subscribe()))]
    outputs += [await written(ui.vercel(Run(turn()))), await written(ui.ag_ui(hidden(), thread_id="t", run_id="r"))]
    outputs.append(await written(blockfold.encode(hidden(), target, verbatim=True)))
    assert [(b"@" in data, b"[address]" in data) for data in outputs] == [(False, True)] * 4
    echoed = blockfold.to_request([Message("Hi", "user"), whole(outputs[-1]).message], target)
    assert "@" not in str(blockfold.to_request(blockfold.from_request(echoed, target), dialect))


@every_target
async def test_a_gateways_client_gets_the_good_calls_and_cannot_run_the_rest(target):
    broken = CALL.replace("2}}", "2}}}")
    late_id = '<tool_call>{"arguments": {"port": "Ayr"}, "name": "tide", "id": "late"}</tool_call>'
    source = stream(cut(f"<think>Hm.</think>So.{CALL}{broken}{late_id}", 3), "text", transforms=[HERMES])
    message = whole(await written(blockfold.encode(source, target))).message
    assert (facts_of(message)[:3], message.finish_reason) == (("Hm.", "So.", [OBAN, AYR]), "tool_call")
    assert message.tool_calls[1]["id"] == "late"


@every_target
@pytest.mark.parametrize("is_first", [True, False])
async def test_a_gateways_client_gets_a_doubled_call_once(target, is_first):
    parsed = [chat_call(json.dumps(OBAN[1]), "tide", index=0, id="call_1")]
    text = [chat(content=piece) for piece in cut(CALL, 5)]
    source = stream([*(parsed + text if is_first else text + parsed), chat("tool_calls")], transforms=[HERMES])
    assert facts_of(whole(await written(blockfold.encode(source, target))).message) == ("", "", [OBAN], 0)


@pytest.mark.parametrize(
    ("adapter", "started", "answered"),
    [
        (ui.vercel, "tool-input-start", "tool-output-available"),
        (lambda run: ui.ag_ui(run, thread_id="t", run_id="r"), "TOOL_CALL_START", "TOOL_CALL_RESULT"),
    ],
)
async def test_a_page_matches_each_result_to_its_call(adapter, started, answered):
    async def turn():
        for call in (OBAN, AYR, AYR):
            step = stream(replay(cut(WRITERS["hermes"].calls(call), 4), pause=0), "text", transforms=[HERMES])
            yield step
            yield Message("Noon.", "tool", tool_call_id=step.message.tool_calls[0]["id"])

    events = events_in(await written(adapter(Run(turn()))))
    calls, results = (
        [event["toolCallId"] for event in events if event["type"] == kind] for kind in (started, answered)
    )
    assert (calls, len(set(calls))) == (results, 3)


async def test_stop_gives_out_what_was_held_and_runs_no_half_call():
    upstream = Upstream(f"To a@b.cd {CALL[:-25]}")
    async with stream(upstream, "text", transforms=[HERMES, HIDE]) as answer:
        await anext(answer)
    assert (facts_of(answer.message), answer.message.complete, upstream.closes) == (
        ("", "To [address]", [], 1),
        False,
        1,
    )


def test_a_failure_gives_out_what_was_held():
    outcome = decode(chat(content="To a@b.cd"), {"error": "boom"}, transforms=[HIDE, HERMES])
    assert (outcome.message.text, outcome.message.finish_reason) == ("To [address]", "error")
    assert merge(outcome.chunks) == outcome.message


@pytest.mark.parametrize("reads", [["at noon ", "boom secret ", "more"], ["at noon ", "boom", None]])
async def test_a_users_exception_is_raised_as_it_is_and_closes_the_source(reads):
    upstream = Upstream(*reads)
    answer = stream(upstream, "text", transforms=[Shout()])
    with pytest.raises(KeyError):
        await answer.collect()
    assert (answer.message.text, answer.message.complete, upstream.closes) == ("AT NOON ", False, 1)


async def test_a_users_exception_at_stop_still_closes_the_source():
    upstream = Upstream("at noon boom")
    with pytest.raises(KeyError):
        async with stream(upstream, "text", transforms=[Shout()]) as answer:
            await anext(answer)
    assert upstream.closes == 1


def test_a_users_exception_at_stop_still_closes_a_blocking_source():
    source = (piece for piece in ["at noon boom", "more"])
    with pytest.raises(KeyError), stream_sync(source, "text", transforms=[Shout()]) as answer:
        next(answer)
    assert list(source) == []


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: Markup("qwen"), "hermes"),
        (lambda: Markup("glm", tools=TOOLS[0]), "list of definitions"),
        (lambda: Replace("a", "b", longest=0), "from 1 up"),
        (lambda: Replace("a", "b", longest=1, kinds=["tool_call"]), "kinds are"),
        (lambda: Replace("a", None, longest=1), "text or a function"),
        (lambda: Drop("thinking"), "reasoning"),
        (lambda: Drop("invalid_tool_call"), "drop 'tool_call'"),
        (lambda: Regroup("words"), "sentence"),
        (lambda: normalize("a", "text", transforms=[Shout]), "instances"),
        (lambda: normalize("a", "text", transforms=Shout()), "a list"),
        (lambda: normalize("a", "text", transforms=[Replace("a", lambda match: 1, longest=1)]), "returns text"),
    ],
)
def test_a_wrong_argument_gets_advice(make, advice):
    with pytest.raises((ValueError, TypeError), match=advice):
        make()


def test_markup_in_a_responses_stream_goes_back_as_items_with_ids_of_their_own():
    reads = fake_stream(f"<think>Hm.</think>Before. {CALL} After.", "openai-responses")
    items = blockfold.to_request([stream_sync(reads, transforms=[HERMES]).collect()], "openai-responses")["input"]
    reasoning, before, _, after = items
    assert (reasoning["type"], reasoning["id"][:3], before["id"][:4]) == ("reasoning", "rs_", "msg_")
    assert after == {"role": "assistant", "content": "After."}


def test_a_title_and_a_transcript_are_redacted_too():
    citation = {"type": "citation", "url": "https://example.com", "title": "Ask ann@example.com"}
    text = {"type": "text", "text": "Here.", "annotations": [citation]}
    audio = {"type": "audio", "base64": "QUJD", "extras": {"transcript": "Ask ann@example.com"}}
    chunk = Chunk([text | {"index": 0}, audio | {"index": 1}], complete=True)
    text, audio = stream_sync([chunk], transforms=[HIDE]).collect().content_blocks
    assert (text["annotations"][0]["title"], audio["extras"]["transcript"]) == ("Ask [address]", "Ask [address]")


@pytest.mark.parametrize(("text", "is_kept"), [("Ask ann@example.com", False), ("Ask Ann.", True)])
def test_token_ids_go_only_with_the_text_that_they_spell(text, is_kept):
    message = normalize({"model": "m", "response": text, "done": True, "context": [1, 2]}, transforms=[HIDE])
    assert ("context" in message.metadata) == is_kept
