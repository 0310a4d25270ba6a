"""Made-up frames of the three WebSocket dialects, and a connection that serves them."""

import json
from base64 import b64encode
from contextlib import asynccontextmanager
from math import inf

import anyio

from blockfold import Session
from tests import made_up
from tests.made_up.parts import Text

ERROR = {"type": "error", "status": 400, "error": {"code": "invalid_value", "message": "No."}}


def responses(text, lane=None):
    """One answer of the Responses API, whose id is its text."""
    return in_lane(made_up.write("openai-responses", [Text(text)]).events, lane, text)


def in_lane(events, lane, response_id):
    named = [
        event | {"response": event["response"] | {"id": response_id}} if "response" in event else event
        for event in events
    ]
    return [event | {"stream_id": lane} if lane else event for event in named]


def realtime(response_id, words, sound=b"\x01\x02\x03\x04", status="completed", reason=None):
    """One spoken answer of the Realtime API."""
    response = {"object": "realtime.response", "id": response_id}
    item = {"id": f"item_{response_id}", "type": "message", "role": "assistant", "status": "in_progress"}
    whole = item | {"status": "completed", "content": [{"type": "output_audio", "transcript": "".join(words)}]}
    place = {"response_id": response_id, "item_id": item["id"], "output_index": 0, "content_index": 0}
    ending = {"status": status, "status_details": {"reason": reason}, "usage": {"input_tokens": 5, "output_tokens": 7}}
    events = [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "response_id": response_id, "output_index": 0, "item": item},
        {"type": "conversation.item.added", "item": item},
    ]
    for word in words:
        events += [
            {"type": "response.output_audio_transcript.delta", **place, "delta": word},
            {"type": "response.output_audio.delta", **place, "delta": b64encode(sound).decode()},
        ]
    events += [
        {"type": "conversation.item.done", "item": whole},
        {"type": "response.done", "response": response | ending | {"output": [whole]}},
    ]
    return [event | {"event_id": f"event_{number}"} for number, event in enumerate(events)]


def live(**content):
    return {"serverContent": content}


def said(words):
    return live(outputTranscription={"text": words})


def heard(words):
    return live(inputTranscription={"text": words})


TURN_COMPLETE = live(turnComplete=True) | {"usageMetadata": {"promptTokenCount": 5, "responseTokenCount": 7}}


class Socket:
    """Gives what it is served as text, and waits when it has nothing. It raises an exception that it is served."""

    def __init__(self):
        self._send, self._receive = anyio.create_memory_object_stream(inf)

    def serve(self, *frames):
        for frame in frames:
            self._send.send_nowait(json.dumps(frame) if isinstance(frame, dict) else frame)

    def hang_up(self):
        self._send.close()

    def close(self):
        self._send.close()
        self._receive.close()

    async def __aiter__(self):
        async for frame in self._receive:
            if isinstance(frame, Exception):
                raise frame
            yield frame


@asynccontextmanager
async def connected(*frames, **options):
    """A session, whose socket is `session.socket` and whose events go to `session.events`."""
    socket, events = Socket(), []
    socket.serve(*frames)
    try:
        async with Session(socket, **{"on_event": events.append, **options}) as session:
            session.socket, session.events = socket, events
            yield session
    finally:
        socket.close()


async def to_the_end(session):
    """Hang up, and give each response's message, or its error."""
    session.socket.hang_up()
    outcomes = []
    async for stream in session:
        try:
            outcomes.append(await stream.collect())
        except Exception as error:
            outcomes.append(error)
    return outcomes
