"""Many responses on one connection. All the frames are made up."""

import gc
import json
import random

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

import blockfold
from blockfold import (
    IdleTimeoutError,
    LimitError,
    MalformedStreamError,
    Message,
    ProviderError,
    Session,
    TruncatedStreamError,
)
from blockfold.transforms import Replace
from tests import made_up
from tests.helpers import on_both_backends
from tests.made_up.sessions import (
    ERROR,
    TURN_COMPLETE,
    connected,
    heard,
    in_lane,
    live,
    realtime,
    responses,
    said,
    to_the_end,
)

ANSWERS = {
    "openai-responses": responses,
    "openai-realtime": lambda text: realtime(text, [text[:1], text[1:]]),
    "gemini-live": lambda text: [said(text[:1]), said(text[1:2]), said(text[2:]), TURN_COMPLETE],
}
every_dialect = pytest.mark.parametrize("dialect", ANSWERS)


def spoken(session):
    return [(message.role, message.text) for message in session.messages]


def shuffled(lanes, seed):
    """The lanes' frames in a random order that keeps each lane's own."""
    turns = [lane for lane, frames in lanes.items() for _ in frames]
    random.Random(seed).shuffle(turns)
    frames = {lane: iter(frames) for lane, frames in lanes.items()}
    return [next(frames[lane]) for lane in turns]


@given(st.lists(made_up.answers("openai-responses"), min_size=2, max_size=5), st.integers(0, 2**32))
def test_responses_that_interleave_at_random_equal_their_bodies(answers, seed):
    names = [(None, "a", "b")[number % 3] for number in range(len(answers))]
    lanes = {lane: [] for lane in names}
    for number, (answer, lane) in enumerate(zip(answers, names, strict=True)):
        lanes[lane] += in_lane(answer.events, lane, f"r{number}")

    async def read():
        async with connected(*shuffled(lanes, seed)) as session:
            streams = [session.next(lane) for lane in names]
            return [await stream.collect() for stream in reversed(streams)][::-1]

    wanted = [blockfold.normalize(answer.body | {"id": f"r{number}"}) for number, answer in enumerate(answers)]
    assert anyio.run(read) == wanted


@given(st.integers(0, 2**32))
def test_realtime_responses_that_interleave_stay_apart(seed):
    lanes = {name: realtime(name, list(name * 3), sound=name.encode()) for name in ("ab", "cd", "ef")}

    async def read():
        async with connected(*shuffled(lanes, seed)) as session:
            return await to_the_end(session)

    messages = anyio.run(read)
    assert sorted(message.text for message in messages) == [name * 3 for name in lanes]
    for message in messages:
        assert message.content_blocks[:-1] == blockfold.normalize(lanes[message.id][-1]).content_blocks


@every_dialect
@on_both_backends
async def test_stop_at_any_await_drops_only_that_response(dialect):
    first, second = ANSWERS[dialect]("One."), ANSWERS[dialect]("Two.")
    for turns in range(6 * len(first)):
        async with connected() as session:
            stream = session.next()
            async with anyio.create_task_group() as group:
                group.start_soon(stream.collect)
                frames = iter(first)
                for turn in range(turns):
                    if turn % 3 == 0 and (frame := next(frames, None)):
                        session.socket.serve(frame)
                    await anyio.sleep(0)
                group.cancel_scope.cancel()
            await stream.aclose()
            session.socket.serve(*frames, *second)
            assert "One.".startswith(stream.message.text)
            assert (await session.next().collect()).text == "Two."


@every_dialect
@on_both_backends
async def test_a_cancelled_wait_for_the_next_response_loses_no_frame(dialect):
    async with connected() as session:
        with anyio.move_on_after(0.01):
            await anext(session)
        session.socket.serve(*ANSWERS[dialect]("One."))
        assert [(message.text, message.dialect) for message in await to_the_end(session)] == [("One.", dialect)]


@every_dialect
@pytest.mark.parametrize("damage", [lambda frame: frame[:-9], lambda frame: b"\xff", lambda frame: "[]"])
@pytest.mark.parametrize("place", [2, -1])
async def test_a_damaged_frame_fails_its_own_response(dialect, damage, place):
    frames = [frame for frame in ANSWERS[dialect]("One.") if not frame.get("type", "").startswith("conversation")]
    frames[place] = damage(json.dumps(frames[place]))
    may_hide_the_end = dialect == "gemini-live" and place == -1 and len(frames[place]) < 9
    async with connected(*frames, *[TURN_COMPLETE] * may_hide_the_end, *ANSWERS[dialect]("Two.")) as session:
        failure, answer = await to_the_end(session)
    assert (type(failure), answer.text) == (MalformedStreamError, "Two.")
    assert "One.".startswith(failure.partial.text)


async def test_a_damaged_frame_that_names_its_lane_spares_the_others():
    first, second = ([{"stream_id": lane} | event for event in responses(lane)] for lane in "ab")
    async with connected(first[0], second[0], json.dumps(first[1])[:30], *first[2:], *second[1:]) as session:
        failure, answer = await to_the_end(session)
    assert (type(failure), answer.text) == (MalformedStreamError, "b")


async def test_a_damaged_frame_between_responses_goes_to_on_event():
    async with connected(*responses("One."), "{", "", *responses("Two.")) as session:
        assert [message.text for message in await to_the_end(session)] == ["One.", "Two."]
    assert [event["error"]["code"] for event in session.events] == ["damaged_frame"]


async def test_the_failed_event_after_an_error_is_no_response():
    first = responses("One.")
    failed = {"type": "response.failed", "response": {"id": "One.", "status": "failed"}}
    async with connected(*first[:3], ERROR, failed, *responses("Two.")) as session:
        failure, answer = await to_the_end(session)
    assert (failure.code, answer.text) == ("invalid_value", "Two.")


async def test_an_error_of_the_connection_fails_who_waits_or_else_is_an_event():
    error = ERROR | {"error": {"code": "websocket_stream_limit_reached", "message": "Too many."}}
    async with connected() as session:
        stream = session.next("a")
        session.socket.serve(error, error, *responses("One.", "a"))
        with pytest.raises(ProviderError, match="Too many"):
            await stream.collect()
        assert (await session.next("a").collect()).text == "One."
    assert session.events == [error]


@pytest.mark.parametrize("fields", [{"code": "response_cancel_not_active"}, {"param": "audio_end_ms"}])
async def test_an_error_about_another_command_fails_no_response(fields):
    error = {"type": "error", "error": fields}
    async with connected(dialect="openai-realtime") as session:
        stream = session.next()
        session.socket.serve(error, *realtime("r", ["Noon."]))
        assert (await stream.collect()).text == "Noon."


async def test_a_steered_response_is_interrupted_and_its_successor_follows():
    *start, last = responses("One.")
    steered = last["response"] | {"status": "incomplete", "incomplete_details": {"reason": "steered"}}
    accepted = {"type": "response.steer.accepted"}
    frames = [*start, accepted, last | {"type": "response.incomplete", "response": steered}, *responses("Two.")]
    async with connected(*frames) as session:
        first, second = await to_the_end(session)
    assert (first.complete, first.metadata["finish_reason"], second.complete) == (False, "steered", True)
    assert first.usage and session.events == [accepted]


@on_both_backends
async def test_a_broken_connection_truncates_a_response_but_between_them_only_ends():
    async with connected(*responses("One.")[:4], ConnectionResetError()) as session:
        (failure,) = await to_the_end(session)
    assert (type(failure), type(failure.__cause__)) == (TruncatedStreamError, ConnectionResetError)
    async with connected(*responses("One."), ConnectionResetError()) as session:
        assert len(await to_the_end(session)) == 1
        with pytest.raises(TruncatedStreamError, match="before this response began"):
            await session.next().collect()
    assert session.events[0]["error"]["code"] == "connection_lost"


@on_both_backends
async def test_the_applications_own_errors_are_raised():
    def refuse(event):
        raise KeyError(event)

    for frames, options in ([KeyError()], {}), ([{"setupComplete": {}}], {"on_event": refuse}):
        with pytest.raises(KeyError):
            async with connected(*frames, **options) as session:
                await to_the_end(session)


async def test_an_async_on_event_is_awaited_while_nobody_reads():
    noticed = anyio.Event()

    async def notice(event):
        noticed.set()

    async with connected({"goAway": {}}, on_event=notice):
        with anyio.fail_after(5):
            await noticed.wait()


async def test_frames_of_no_session_dialect_are_refused():
    async with connected({"choices": []}) as session:
        with pytest.raises(MalformedStreamError, match="cannot tell which provider's session"):
            await to_the_end(session)
    with pytest.raises(TypeError, match="async connection"):
        Session([])
    with pytest.raises(ValueError, match="gemini-live"):
        async with connected(dialect="anthropic"):
            pass


@on_both_backends
async def test_the_idle_timeout_counts_only_inside_a_response():
    async with connected(idle_timeout=0.05) as session, anyio.create_task_group() as group:

        async def begin_late():
            await anyio.sleep(0.15)
            session.socket.serve(said("At"))

        group.start_soon(begin_late)
        with pytest.raises(IdleTimeoutError) as caught:
            await session.next().collect()
    assert caught.value.partial.text == "At"


async def test_too_much_unread_fails_the_response_that_holds_most():
    lanes = [responses("word " * size, lane) for size, lane in ((40, "a"), (1, "b"), (20, "c"))]
    limit = max(len(json.dumps(frames)) + 64 * len(frames) for frames in lanes)
    async with connected(*lanes[0], *lanes[1], *lanes[2], max_bytes=limit) as session:
        assert (await session.next("c").collect()).complete
        assert (await session.next("b").collect()).complete
        with pytest.raises(LimitError, match="waited unread") as caught:
            await session.next("a").collect()
    assert caught.value.partial.text == "word " * 40


async def test_one_response_past_max_bytes_fails_alone():
    async with connected(max_bytes=300) as session:
        first, second = session.next(), session.next()
        session.socket.serve(said("a" * 200))
        await anext(first)
        session.socket.serve(said("b" * 150), TURN_COMPLETE)
        with pytest.raises(LimitError):
            await first.collect()
        session.socket.serve(said("Two."), TURN_COMPLETE)
        assert (await second.collect()).text == "Two."


async def test_the_number_of_open_responses_is_bounded():
    opening = responses("One.")[0]
    async with connected(*(opening | {"stream_id": str(lane)} for lane in range(1100))) as session:
        with pytest.raises(LimitError, match="1,000 responses"):
            await session.next("none").collect()
    assert session.events[-1]["error"]["code"] == "too_many_responses"


async def test_a_quick_reader_keeps_up_with_a_source_that_never_waits():
    async def frames():
        for _ in range(1200):
            yield live(outputTranscription={"text": "Noon."}, turnComplete=True)

    async with Session(frames()) as session:
        assert sum([len((await stream.collect()).text) async for stream in session]) == 5 * 1200


@every_dialect
async def test_unread_answers_are_whole_in_the_messages_and_transformed(dialect):
    frames = [*ANSWERS[dialect]("One."), *ANSWERS[dialect]("Two.")]
    async with connected(*frames, transforms=[Replace("e", "!", longest=1)]) as session:
        session.socket.hang_up()
        kept, _ = [stream async for stream in session]
        del _
        gc.collect()
        assert spoken(session) == [("assistant", "On!."), ("assistant", "Two.")]
        assert "".join([text async for text in kept.texts()]) == "On!."


async def test_captions_and_sound_come_before_the_end_in_the_sessions_format():
    settings = {"model": "voice", "audio": {"output": {"format": {"type": "audio/pcm", "rate": 16000}}}}
    frames = realtime("r", ["At ", "noon."], sound=b"abc")
    frames.insert(0, {"type": "session.updated", "session": settings})
    async with connected(*frames[:6]) as session, session.next() as stream:
        async for chunk in stream:
            if any(block["type"] == "audio" for block in chunk.content_blocks):
                break
    assert (stream.message.model, stream.message.text) == ("voice", "At ")
    assert stream.message.content_blocks[1] == {"type": "audio", "mime_type": "audio/pcm;rate=16000", "base64": "YWJj"}


async def test_a_realtime_conversation_keeps_its_order_and_holds_no_sound():
    typed = {"id": "u0", "type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hello."}]}
    transcription = "conversation.item.input_audio_transcription"
    frames = [
        {"type": "conversation.item.added", "item": typed},
        {"type": "conversation.item.done", "item": typed},
        {"type": "input_audio_buffer.committed", "item_id": "u1"},
        *realtime("r", ["At ", "no"], status="cancelled", reason="turn_detected"),
        {"type": "input_audio_buffer.committed", "item_id": "u2"},
        {"type": f"{transcription}.failed", "item_id": "u2", "error": {"message": "Too quiet."}},
        {"type": f"{transcription}.updated", "item_id": "u1", "transcript": "Wen"},
        {"type": f"{transcription}.completed", "item_id": "u1", "transcript": "When?"},
        {"type": "conversation.item.truncated", "item_id": "item_r", "audio_end_ms": 120},
    ]
    async with connected(*frames) as session:
        (answer,) = await to_the_end(session)
    assert (answer.complete, answer.usage["output_tokens"]) == (False, 7)
    assert spoken(session) == [("user", "Hello."), ("user", "When?"), ("assistant", "At no")]
    kept = session.messages[-1]
    assert (len(kept.content_blocks), kept.metadata["audio_end_ms"]) == (1, 120)
    assert Message.from_dict(kept.to_dict()) == kept
    assert blockfold.to_request(session.messages, "openai-responses")["input"][-1]["content"] == "At no"


async def test_a_failed_realtime_response_raises_the_providers_error():
    *start, last = realtime("r", ["At"], status="failed")
    last["response"]["status_details"] = {"error": {"code": "rate_limit_exceeded", "message": "Slow down."}}
    async with connected(*start, last) as session:
        (failure,) = await to_the_end(session)
    assert (failure.kind, failure.partial.text) == ("rate_limit", "At")


async def test_a_gemini_tool_round_goes_on_in_writing():
    cancellation = {"toolCallCancellation": {"ids": ["old"]}}
    call = {"toolCall": {"functionCalls": [{"name": "tide", "args": {"port": "Oban"}}]}}
    async with connected(heard("When"), heard(" is it?"), call | cancellation) as session:
        (call,) = (await session.next().collect()).tool_calls
        session.add(Message("Noon.", "tool", tool_call_id=call["id"]))
        snake_case = {"server_content": {"output_transcription": {"text": "At noon."}, "turn_complete": True}}
        session.socket.serve(TURN_COMPLETE, snake_case)
        assert [message.text for message in await to_the_end(session)] == ["At noon."]
    assert spoken(session) == [("user", "When is it?"), ("assistant", ""), ("tool", "Noon."), ("assistant", "At noon.")]
    assert session.messages[1].usage["total_tokens"] == 12
    assert any("toolCallCancellation" in event for event in session.events)
    assert len(blockfold.to_request(session.messages, "anthropic")["messages"]) == 4


@pytest.mark.parametrize(
    ("ending", "roles"), [([], ["user", "assistant"]), ([live(interrupted=True)], ["assistant", "user"])]
)
async def test_words_heard_inside_a_gemini_answer_are_its_prompt_unless_they_cut_in(ending, roles):
    async with connected(said("At"), heard("When?"), *ending, TURN_COMPLETE) as session:
        await to_the_end(session)
    assert [role for role, _ in spoken(session)] == roles


@pytest.mark.parametrize(
    "frames",
    [
        [*responses("a", "a")[:3], *responses("b", "b")[2:]],
        [*responses("a"), *responses("b")],
        [*realtime("a", ["One."]), *realtime("b", ["Two."])],
        [said("One."), TURN_COMPLETE, said("Two.")],
    ],
)
def test_a_plain_stream_refuses_what_it_would_mix_up(frames):
    with pytest.raises(MalformedStreamError, match="Session"):
        blockfold.stream_sync(frames).collect()


def test_a_plain_stream_reads_one_realtime_response():
    message = blockfold.stream_sync(realtime("r", list("At noon. " * 5))).collect()
    assert (message.text, message.complete, message.warnings) == ("At noon. " * 5, True, [])


@pytest.mark.parametrize("before", [[], [said("At")]])
async def test_a_gemini_turn_that_was_refused_or_has_failed_says_so(before):
    endings = [live(turnComplete=True, turnCompleteReason=word) for word in ("BLOCKLIST", "MALFORMED_FUNCTION_CALL")]
    async with connected(*before, endings[0], *before, endings[1]) as session:
        refused, failure = await to_the_end(session)
    assert (refused.finish_reason, failure.code) == ("content_filter", "MALFORMED_FUNCTION_CALL")


async def test_out_of_band_answers_and_deleted_items_are_no_part_of_the_conversation():
    aside = realtime("aside", ["Sad."])
    aside[0]["response"] = aside[0]["response"] | {"conversation_id": None}
    deleted = {"type": "conversation.item.deleted", "item_id": "item_old"}
    async with connected(*realtime("old", ["One."]), *aside, *realtime("new", ["Two."]), deleted) as session:
        assert len(await to_the_end(session)) == 3
    assert spoken(session) == [("assistant", "Two.")]


async def test_a_response_that_the_server_hangs_up_on_has_the_servers_reason():
    error = ERROR | {"error": {"code": "websocket_connection_limit_reached", "message": "An hour is over."}}
    async with connected(*responses("One.")[:4], error) as session:
        (failure,) = await to_the_end(session)
    assert failure.code == "websocket_connection_limit_reached"


async def test_an_error_that_a_delta_follows_is_not_why_the_server_hangs_up():
    error = ERROR | {"error": {"code": "websocket_stream_limit_reached", "message": "Too many."}}
    frames = responses("One.")
    first_delta = next(at for at, frame in enumerate(frames) if frame["type"].endswith(".delta"))
    async with connected(*frames[:first_delta], error, frames[first_delta]) as session:
        (failure,) = await to_the_end(session)
    assert type(failure) is TruncatedStreamError


async def test_a_delta_goes_by_its_own_id_and_not_by_one_that_it_quotes():
    one, other = realtime("a", "x"), realtime("b", "u")
    quoting = other[3] | {"extra": {"response_id": "a"}}
    async with connected(*one[:3], *other[:3], one[3], quoting, *one[4:], *other[4:]) as session:
        messages = await to_the_end(session)
    assert [(message.text, message.warnings) for message in messages] == [("x", []), ("u", [])]


async def test_a_gemini_frame_that_starts_as_a_plain_piece_may_say_more():
    with_notice = said("b") | {"goAway": {}}
    with_the_end = live(outputTranscription={"text": 'c"'}, turnComplete=True)
    async with connected(said("a"), with_notice, with_the_end, said("d"), TURN_COMPLETE) as session:
        assert [message.text for message in await to_the_end(session)] == ['abc"', "d"]
    assert session.events == [with_notice]


@on_both_backends
async def test_on_event_may_close_the_session():
    async with connected({"goAway": {}}, said("Late."), on_event=lambda event: session.aclose()) as session:
        with anyio.fail_after(3):
            assert [stream async for stream in session] == []
    assert session.messages == []
