"""`Session` on real WebSocket clients, and its answers in real readers. The loopback server sends made-up frames."""

import asyncio
import json
from base64 import b64decode, b64encode
from contextlib import asynccontextmanager

import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

import blockfold
from blockfold import MalformedStreamError, ProviderError, Run, Session, TruncatedStreamError, ui
from tests.integration.pages import opened
from tests.integration.processes import serving
from tests.integration.sockets import Close, connected, write_certificate
from tests.made_up.sessions import ERROR, TURN_COMPLETE, live, realtime, responses, said

DIALECTS = ("openai-responses", "openai-realtime", "gemini-live")
PAIRS = [
    *((client, dialect) for client in ("websockets", "aiohttp") for dialect in DIALECTS),
    *zip(("responses.connect", "realtime.connect", "google-genai"), DIALECTS, strict=True),
]
SOUND = bytes(range(256))  # Its base64 has + and /, which google-genai spells otherwise, and ends in padding.

every_pair = pytest.mark.parametrize(("client", "dialect"), PAIRS)
spoken_pairs = pytest.mark.parametrize(("client", "dialect"), [pair for pair in PAIRS if pair[1] != DIALECTS[0]])
abnormal_closes = pytest.mark.parametrize("close", [Close(1011), Close(None)], ids=["1011", "dropped"])


def answer(dialect, text):
    """One response's frames. A spoken one says the text in two halves, each with `SOUND`."""
    halves = text[:2], text[2:]
    if dialect == "openai-responses":
        return responses(text)
    if dialect == "openai-realtime":
        return realtime(text, halves, SOUND)
    blob = {"mimeType": "audio/pcm;rate=24000", "data": b64encode(SOUND).decode()}
    sound = live(modelTurn={"parts": [{"inlineData": blob}]})
    return [said(halves[0]), sound, said(halves[1]), sound, TURN_COMPLETE]


def interrupted(dialect, text):
    if dialect == "openai-realtime":
        return realtime(text, [text], SOUND, "cancelled", "turn_detected")
    return [*answer(dialect, text)[:-1], live(interrupted=True), TURN_COMPLETE]


def cut_short(frame):
    return json.dumps(frame)[:-2]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "loopback.pem")


@pytest.fixture
def talk(client, certificate):
    """Opens a session whose server has these replies, and sends the first request."""

    @asynccontextmanager
    async def talk(*replies):
        events = []
        async with (
            asyncio.timeout(10),
            connected(client, replies, certificate) as peer,
            Session(peer.connection, on_event=events.append) as session,
        ):
            session.peer, session.events = peer, events
            await peer.ask()
            yield session

    return talk


async def texts_to_the_end(session):
    return [(await stream.collect()).text async for stream in session]


# Responses


@every_pair
async def test_each_request_gets_its_own_answer(talk, dialect):
    texts = ["At noon.", "At six.", "Never."]
    async with talk(*(answer(dialect, text) for text in texts), []) as session:
        for text in texts:
            message = await session.next().collect()
            assert (message.text, message.complete) == (text, True)
            assert message.usage["output_tokens"]
            await session.peer.ask()
    assert [message.text for message in session.messages] == texts


@pytest.mark.parametrize("client", ["websockets", "aiohttp", "responses.connect"])
async def test_interleaved_lanes_stay_apart(talk):
    left, right = responses("At noon.", "left"), responses("At six.", "right")
    async with talk([*left[:4], *right[:4], *left[4:-1], *right[4:], left[-1]]) as session:
        messages = await asyncio.gather(session.next("right").collect(), session.next("left").collect())
    assert [message.text for message in messages] == ["At six.", "At noon."]


@spoken_pairs
async def test_sound_arrives_unchanged_and_is_not_kept(talk, dialect):
    async with talk(answer(dialect, "At noon.")) as session:
        message = await session.next().collect()
    (audio,) = (block for block in message.content_blocks if block["type"] == "audio")
    assert (b64decode(audio["base64"], validate=True), audio["mime_type"]) == (SOUND * 2, "audio/pcm;rate=24000")
    assert [block["type"] for block in session.messages[0].content_blocks] == ["text"]


@spoken_pairs
async def test_captions_come_before_the_server_has_ended_the_answer(talk, dialect):
    *most, last = answer(dialect, "At noon.")
    async with talk(most, [last]) as session:
        captions = ""
        async for text in session.next().texts():
            captions += text
            if captions == "At noon.":
                await session.peer.ask()
    assert session.messages[0].complete


@every_pair
async def test_binary_frames_are_read_as_text_frames_are(talk, dialect):
    async with talk([json.dumps(frame).encode() for frame in answer(dialect, "At noon.")]) as session:
        assert (await session.next().collect()).text == "At noon."


@every_pair
async def test_the_connection_is_usable_after_the_session(talk, dialect):
    replies = [answer(dialect, "At noon."), answer(dialect, "At six."), answer(dialect, "Never.")]
    async with talk(*replies) as session:
        await session.next().collect()
        await session.aclose()
        async with Session(session.peer.connection) as second:
            await session.peer.ask()
            assert (await second.next().collect()).text == "At six."
        await session.peer.ask()
        assert "Ne" in str(await session.peer.receive())


# Closes


@every_pair
@pytest.mark.parametrize("code", [1000, 1001])
async def test_a_clean_close_ends_the_session(talk, dialect, code):
    async with talk([*answer(dialect, "At noon."), *answer(dialect, "At six."), Close(code)]) as session:
        assert await texts_to_the_end(session) == ["At noon.", "At six."]
    assert not [event for event in session.events if "error" in event]


@every_pair
@pytest.mark.parametrize("close", [Close(1000), Close(1011), Close(None)], ids=["1000", "1011", "dropped"])
async def test_a_close_in_a_response_truncates_it(talk, dialect, close):
    async with talk([*answer(dialect, "At noon.")[:-1], close]) as session:
        with pytest.raises(TruncatedStreamError) as caught:
            await session.next().collect()
        assert await texts_to_the_end(session) == []
    assert (caught.value.partial.text, caught.value.retryable) == ("At noon.", True)
    assert [(message.text, message.complete) for message in session.messages] == [("At noon.", False)]


@pytest.mark.parametrize(("client", "dialect"), PAIRS[2:4] + PAIRS[6:])
async def test_the_application_may_close_the_connection_while_the_session_reads(talk, dialect):
    async with talk(answer(dialect, "At noon.")) as session:
        await session.next().collect()
        await session.peer.connection.close()
        assert await texts_to_the_end(session) == []
    assert not [event for event in session.events if "error" in event]


@every_pair
@abnormal_closes
async def test_an_abnormal_close_between_responses_is_an_event(talk, dialect, close):
    async with talk([*answer(dialect, "At noon."), close]) as session:
        assert await texts_to_the_end(session) == ["At noon."]
    error = session.events[-1]["error"]
    assert error["code"] == "connection_lost"
    assert close.code is None or "1011" in error["message"]


@every_pair
@abnormal_closes
async def test_an_abnormal_close_raises_in_the_lane_that_awaits_a_response(talk, dialect, close):
    async with talk(answer(dialect, "At noon."), [close]) as session:
        await session.next().collect()
        awaited = session.next()
        await session.peer.ask()
        with pytest.raises(TruncatedStreamError) as caught:
            await awaited.collect()
    assert caught.value.retryable


# Damage and errors


@every_pair
@pytest.mark.parametrize("position", [3, -1], ids=["in the middle", "the last"])
async def test_a_damaged_frame_fails_only_its_response(talk, dialect, position):
    damaged = answer(dialect, "At noon.")
    damaged[position] = cut_short(damaged[position])
    async with talk(damaged, answer(dialect, "At six.")) as session:
        with pytest.raises(MalformedStreamError):
            await session.next().collect()
        await session.peer.ask()
        assert (await session.next().collect()).text == "At six."


@every_pair
@pytest.mark.parametrize("frame", ["{oops", "[1]", "7", b"\xff\xfe{"])
async def test_a_damaged_frame_between_responses_is_an_event(talk, dialect, frame):
    async with talk([*answer(dialect, "At noon."), frame, *answer(dialect, "At six."), Close(1000)]) as session:
        assert await texts_to_the_end(session) == ["At noon.", "At six."]
    assert [event["error"]["code"] for event in session.events if "error" in event] == ["damaged_frame"]


@every_pair
async def test_the_session_survives_a_refused_request(talk, dialect):
    refusal = {"error": {"code": 400, "message": "No."}} if dialect == "gemini-live" else ERROR
    async with talk(answer(dialect, "At noon."), [refusal], answer(dialect, "At six.")) as session:
        await session.next().collect()
        refused = session.next()
        await session.peer.ask()
        with pytest.raises(ProviderError, match=r"No\."):
            await refused.collect()
        await session.peer.ask()
        assert (await session.next().collect()).text == "At six."


# Onward


@pytest.mark.parametrize("page_client", ["ai6", "ai7"])
@pytest.mark.parametrize("dialect", DIALECTS[1:])
def test_use_chat_shows_a_whole_answer_and_an_interrupted_one(page_client, dialect):
    replies, stored = [answer(dialect, "At noon."), interrupted(dialect, "At si"), answer(dialect, "Never.")], []

    async def turn():
        async with connected("websockets", [replies.pop(0)]) as peer, Session(peer.connection) as session:
            await peer.ask()
            yield session.next()

    async def save(run):
        stored.extend(run.messages)

    async def post(request):
        ui.from_vercel((await request.json())["messages"])  # The page posts the earlier answers back.
        events = ui.vercel(Run(turn(), on_end=save), sdk_version=int(page_client[-1]))
        return StreamingResponse(events, headers=events.headers)

    app = Starlette(routes=[Route("/chat", post, methods=["POST"])])
    with serving(app) as url, opened(page_client, f"{url}/chat") as page:
        for question in ("When?", "And then?", "And after?"):
            page.do("say", question)
    assert page.shown == ["When?", "At noon.", "And then?", "At si", "And after?", "Never."]
    assert {part["state"] for message in page.messages for part in message["parts"] if "state" in part} == {"done"}
    assert [message.complete for message in stored] == [True, False, True]


@pytest.mark.parametrize("client", ["websockets"])
@pytest.mark.parametrize("dialect", DIALECTS[1:])
@pytest.mark.parametrize("target", ["openai-chat", "openai-responses", "anthropic", "gemini"])
async def test_encode_ends_an_interrupted_answer_as_it_does_a_stopped_one(talk, dialect, target):
    async with talk(interrupted(dialect, "At si")) as session:
        data = b"".join([piece async for piece in blockfold.encode(session.next(), target)])
    with pytest.raises(ProviderError, match="stopped") as caught:  # No client may take it for a whole answer.
        blockfold.stream_sync(data).collect()
    assert caught.value.partial.text == "At si"
    assert (session.messages[0].text, session.messages[0].complete) == ("At si", False)
