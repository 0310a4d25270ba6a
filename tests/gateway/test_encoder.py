"""Writing answers. `check_writing.py` has the official SDKs read them, and tests/integration has the recordings."""

import json
from contextlib import suppress

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

import blockfold
from blockfold import Chunk, Data, Encoder, Message, Run, encode, fake_stream, normalize, stream, to_error, to_response
from tests import made_up
from tests.helpers import DEMO, Upstream, chat, decode, on_both_backends, sse, whole
from tests.made_up.parts import TURN
from tests.runs.made_up import call, result, step, text, turn

TARGETS = ("openai-chat", "openai-responses", "anthropic", "gemini")
every_target = pytest.mark.parametrize("target", TARGETS)
CALL = {"type": "tool_call", "id": "1", "name": "tide", "args": {"port": "Saint-Malo"}}


def written(chunks, target, error=None, **options):
    encoder = Encoder(target, **options)
    return [*map(encoder.feed, chunks), encoder.end(error)]


async def served(source, target, **options):
    return decode(*[data async for data in encode(source, target, **options)], dialect=target)


def calls_of(message):
    return [(call["name"], call["args"]) for call in message.tool_calls]


def outline(message):
    return message.text, message.reasoning, sorted(calls_of(message), key=str), message.usage, message.finish_reason


@pytest.mark.parametrize("dialect", made_up.DIALECTS)
@given(st.data())
def test_any_answer_in_any_grouping_equals_its_whole_body(dialect, data):
    answer = data.draw(made_up.answers(dialect))
    message, chunks, _ = whole(*made_up.write(dialect, answer.parts).reads)
    target, size = data.draw(st.sampled_from(TARGETS)), data.draw(st.integers(1, 9))
    groups = [sum(chunks[start : start + size]) for start in range(0, len(chunks), size)]
    body = normalize(to_response(message, target), target)
    assert outline(whole(*written(groups, target), dialect=target).message) == outline(body)
    assert (body.reasoning, calls_of(body)) == (message.reasoning, calls_of(message))


@pytest.mark.parametrize("verbatim", [False, True])
@every_target
def test_an_answer_loses_nothing_in_its_own_dialect(target, verbatim):
    message, chunks, _ = whole(*made_up.write(target, TURN).reads)
    assert whole(*written(chunks, target, verbatim=verbatim)).message == message
    assert normalize(to_response(message, target, verbatim=verbatim)) == message


def test_a_beta_block_and_a_pause_go_out_as_they_came_only_when_asked():
    compaction = {"type": "compaction", "content": "So far."}
    message = normalize({"id": "m", "model": "m", "content": [compaction], "stop_reason": "pause_turn"})
    plain, verbatim = (to_response(message, "anthropic", verbatim=flag) for flag in (False, True))
    assert (plain["content"][0]["type"], plain["stop_reason"]) == ("text", "end_turn")
    assert (verbatim["content"], verbatim["stop_reason"]) == ([compaction], "pause_turn")
    assert (normalize(plain).content_blocks, normalize(plain).finish_reason) == (message.content_blocks, "other")


@every_target
def test_another_providers_search_and_citations_take_the_targets_shape(target):
    source = whole(DEMO).message.replace(dialect="cohere")
    body = normalize(to_response(source, target), target)
    cited = [
        (note["url"], block["text"][note.get("start_index") : note.get("end_index")])
        for block in body.content_blocks
        for note in block.get("annotations", ())
    ]
    assert cited == [(n["url"], b["text"]) for b in source.content_blocks for n in b.get("annotations", ())] != []
    searches = [block["args"]["query"] for block in body.content_blocks if block["type"] == "server_tool_call"]
    assert searches == ([] if target == "openai-chat" else ["Saint-Malo low tide Saturday Grand Bé causeway"])


@pytest.mark.parametrize("target", ["openai-chat", "openai-responses", "gemini"])
def test_another_providers_image_takes_the_targets_shape(target):
    image = {"type": "image", "mime_type": "image/png", "base64": "QUJD"}
    assert whole(*written([Chunk([image | {"index": 0}], complete=True)], target)).blocks[0]["base64"] == "QUJD"


@every_target
def test_text_that_looks_like_protocol_stays_text(target):
    pieces = ["\n\ndata: [DONE]\n\n", "\u2028event: error\r\r", "\ud83c", "\0", '"\\u0000"']
    data = b"".join(written([*map(text, pieces), Chunk(complete=True)], target, model="\0"))
    assert whole(data).message.text == "".join(pieces).replace("\ud83c", "\ufffd")
    assert "\u2028" not in data.decode()


@pytest.mark.parametrize("live_arguments", [False, True])
@every_target
def test_a_cut_off_call_cannot_be_run(target, live_arguments):
    cut = Chunk([{"type": "tool_call_chunk", "index": 0, "id": "1", "name": "f", "args": '{"a": "b'}])
    at_limit = whole(
        *written([cut, Chunk(finish_reason="length", complete=True)], target, live_arguments=live_arguments)
    )
    assert (at_limit.message.tool_calls, at_limit.message.finish_reason) == ([], "length")
    broken = decode(*written([cut], target, live_arguments=live_arguments), dialect=target)
    assert (broken.message.tool_calls, type(broken.error)) == ([], blockfold.ProviderError)


@every_target
def test_a_call_that_is_withdrawn_after_it_went_out_voids_the_answer(target):
    withdrawn = Chunk([{"type": "tool_call_chunk", "index": 0, "extras": {"withdrawn": "no"}}], complete=True)
    assert "must not be run" in str(decode(*written([call("1", 0), withdrawn], target)).error)


@pytest.mark.parametrize("target", TARGETS[:3])
def test_live_arguments_of_interleaved_calls_go_out_one_call_at_a_time(target):
    def piece(index, args, **named):
        return Chunk([{"type": "tool_call_chunk", "index": index, "args": args, **named}])

    chunks = [piece(0, '{"a"', id="1", name="f"), piece(1, '{"b"', id="1", name="g"), text("Hm.", 2)]
    chunks += [piece(1, ": 2}"), piece(0, ": 1}")]
    chunks += [Chunk(finished=[{"type": "tool_call", "index": index}]) for index in (1, 0)]
    data = written([*chunks, Chunk(complete=True)], target, live_arguments=True)
    message = whole(*data).message
    assert b'{\\"a' in data[0]
    assert (calls_of(message), message.text) == ([("f", {"a": 1}), ("g", {"b": 2})], "Hm.")
    assert len({call["id"] for call in message.tool_calls}) == 2


@every_target
@on_both_backends
async def test_a_run_is_one_answer_with_only_its_open_calls(target):
    done = (await served(Run(turn(step("Hm. ", "1"), step("Noon."))), target)).message
    assert (done.text, done.tool_calls, done.finish_reason) == ("Hm. Noon.", [], "stop")
    assert done.usage["total_tokens"] == 14
    async with blockfold.Broadcast(Run([Data("n", 1), stream(step("a", "1", "2")), result("1")])) as broadcast:
        left = (await served(broadcast.subscribe(), target)).message
    assert ([call["id"] for call in left.tool_calls], left.finish_reason) == (["2"], "tool_call")


@every_target
async def test_a_stopped_run_ends_as_an_error(target):
    async def stalling():
        yield stream(step("a"))
        await anyio.sleep_forever()

    async with blockfold.Broadcast(Run(stalling())) as broadcast:
        await anyio.wait_all_tasks_blocked()
    assert "stopped" in str((await served(broadcast, target)).error)


@on_both_backends
async def test_ready_raises_an_early_failure_and_loses_no_chunk():
    failing = Upstream(sse(chat(role="assistant")), sse({"error": {"message": "Busy", "code": 429}}))
    with pytest.raises(blockfold.ProviderError) as raised:
        await encode(failing, "anthropic").ready()
    assert (to_error(raised.value, "anthropic")[0], failing.closes) == (429, 1)
    events = encode(DEMO, "anthropic")
    await events.ready()
    await events.ready()
    assert whole(*[data async for data in events]).message == whole(DEMO).message


@every_target
@pytest.mark.parametrize(
    ("error", "status"),
    [
        (blockfold.ProviderError("a", status=422), 422),
        (blockfold.ProviderError("a", status=302), 502),
        (blockfold.IdleTimeoutError("a"), 504),
        (blockfold.LimitError("a"), 502),
        (blockfold.UnsupportedContentError("a"), 400),
        (KeyError("secret"), 500),
    ],
)
def test_statuses(target, error, status):
    given_status, body = to_error(error, target)
    assert (given_status, "secret" in json.dumps(body)) == (status, False)
    with pytest.raises(blockfold.ProviderError):
        normalize(body, target)


def test_misuse_is_named():
    with pytest.raises(ValueError, match="writes only"):
        Encoder("cohere")
    with pytest.raises(ValueError, match="role 'user'"):
        to_response(Message("a", "user"), "gemini")
    encoder = Encoder("gemini")
    encoder.end()
    with pytest.raises(RuntimeError, match="has ended"):
        encoder.feed(text("a"))


@every_target
def test_a_fake_stream_comes_in_small_deltas_and_can_break(target):
    answer = Message(["At noon, it turns.", CALL], id="m")
    message, chunks, _ = whole(fake_stream(answer, target, size=3))
    assert (message.text, calls_of(message), max(len(chunk.text) for chunk in chunks)) == (
        answer.text,
        calls_of(answer),
        3,
    )
    cut = decode(fake_stream(answer, target, size=3, after=2))
    assert (cut.message.text, type(cut.error)) == ("At noo", blockfold.TruncatedStreamError)
    failed = decode(fake_stream(answer, target, size=3, after=8, error=blockfold.ProviderError("Busy", status=529)))
    assert (failed.message.text, failed.message.tool_calls, failed.error.message) == (answer.text, [], "Busy")


async def test_a_failed_steps_text_does_not_run_into_the_next_try():
    async def retrying():
        with suppress(blockfold.BlockfoldError):
            yield stream([text("Pay 100")])
        yield stream(step("Pay 20."))

    assert (await served(Run(retrying()), "openai-chat")).message.text == "Pay 100\n\nPay 20."


@every_target
def test_a_fake_stream_has_its_refusal_and_no_seal(target):
    assert "No." in str(whole(fake_stream(Message([{"type": "refusal", "refusal": "No."}]), target)).blocks)
    signed = Message([{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, CALL])
    assert b"__bf" not in fake_stream(signed, target)


def test_an_item_that_another_interrupts_never_repeats_its_id():
    chunks = [
        Chunk([{"type": "text", "index": at, "id": f"msg_{at}", "text": "a"}], dialect="openai-responses")
        for at in (0, 1, 0)
    ]
    last = b"".join(written([*chunks, Chunk(complete=True)], "openai-responses")).rpartition(b"data: ")[2]
    assert len({item["id"] for item in json.loads(last)["response"]["output"]}) == 3
