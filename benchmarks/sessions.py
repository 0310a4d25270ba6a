"""What a session costs beside `stream`, and what an hour of speech holds. All frames are made up."""

import asyncio
import gc
import json
import sys
import tracemalloc
from base64 import b64encode
from functools import partial
from itertools import cycle, islice

import blockfold
from benchmarks import workloads
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import race, replay, with_blockfold

DELTAS = 10_000
SOUND = b64encode(bytes(4800)).decode()  # A tenth of a second, at 24 kHz and 16 bits.
SOUNDS_A_WORD = 4
WORDS_A_MINUTE = 600 // SOUNDS_A_WORD


def _words(count):
    return list(islice(cycle(workloads.WORDS), count))


def _responses(lane=None):
    events = [json.loads(data.partition(b"data: ")[2]) for data in workloads.text("openai-responses", DELTAS).events]
    return [event | {"stream_id": lane} for event in events] if lane else events


def _realtime(number, words, sounds_a_word):
    response = {"object": "realtime.response", "id": f"resp_{number}"}
    item = {"id": f"item_{number}", "type": "message", "role": "assistant", "status": "in_progress"}
    place = {"response_id": response["id"], "item_id": item["id"], "output_index": 0, "content_index": 0}

    def event(kind, position=0, **fields):
        return {"type": f"response.{kind}", "event_id": f"event_{number:08}{position:012}", **fields}

    yield event("created", response=response)
    yield event("output_item.added", response_id=response["id"], output_index=0, item=item)
    for position, word in enumerate(words):
        yield event("output_audio_transcript.delta", position, **place, delta=word)
        yield from [event("output_audio.delta", position, **place, delta=SOUND)] * sounds_a_word
    item = item | {"status": "completed", "content": [{"type": "output_audio", "transcript": "".join(words)}]}
    usage = {"input_tokens": 9, "output_tokens": len(words)}
    yield event("done", response=response | {"status": "completed", "output": [item], "usage": usage})


def _live(number, words, sounds_a_word):
    part = {"inlineData": {"mimeType": "audio/pcm;rate=24000", "data": SOUND}}
    for word in words:
        yield {"serverContent": {"outputTranscription": {"text": word}}}
        yield from [{"serverContent": {"modelTurn": {"parts": [part]}}}] * sounds_a_word
    usage = {"promptTokenCount": 9, "responseTokenCount": len(words)}
    yield {"serverContent": {"turnComplete": True}, "usageMetadata": usage}


async def _in_session(frames, lane):
    async with blockfold.Session(replay(frames)) as session, session.next(lane) as stream:
        async for _ in stream:
            pass
    return stream.message.text


def overhead():
    """`stream` gets the same dicts, or for text frames the same JSON as one server-sent event a read."""
    columns = "Response", "Frames", "`stream`, an event", "`Session`, an event", "Ratio (target ≤ 1.3×)"
    table = Table("A response in a session against `stream`", *columns)
    cases = [
        ("Responses, default lane", _responses(), None, DELTAS),
        ("Responses, named lane", _responses("a"), "a", DELTAS),
        ("Realtime, transcript", list(_realtime(0, _words(DELTAS), 0)), None, DELTAS),
        ("Realtime, with sound", list(_realtime(0, _words(500), SOUNDS_A_WORD)), None, 500),
        ("Gemini Live, transcript", list(_live(0, _words(DELTAS), 0)), None, DELTAS),
        ("Gemini Live, with sound", list(_live(0, _words(500), SOUNDS_A_WORD)), None, 500),
    ]
    for name, events, lane, words in cases:
        text = "".join(_words(words))
        as_text = [workloads.compact(event).decode() for event in events], list(map(workloads.sse, events))
        for form, (frames, reads) in {"text": as_text, "dicts": (events, events)}.items():
            runners = {"stream": partial(_alone, reads), "session": partial(_in_session, frames, lane)}
            alone, session = race({way: (runner, text) for way, runner in runners.items()}).values()
            times = microseconds(alone, len(events)), microseconds(session, len(events))
            table.add(name, form, *times, Figure(session / alone, at_most=1.3))
    return table


async def _alone(reads):
    return await with_blockfold(replay(reads), "text")


async def _speech(answer, count, words):
    """Each frame is a new string, and waits for the event loop, as on a network."""
    for number in range(count):
        for event in answer(number, _words(words), SOUNDS_A_WORD):
            await asyncio.sleep(0)
            yield json.dumps(event)


async def _peak(answer, minutes, words):
    """The most bytes that the session ever held, and the bytes of its text, if each answer has that many words."""
    count = minutes * WORDS_A_MINUTE // words
    gc.collect()
    tracemalloc.start()
    async with blockfold.Session(_speech(answer, count, words)) as session:
        async for stream in session:
            async for _ in stream:
                pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    texts = [message.text for message in session.messages]
    if texts != ["".join(_words(words))] * count:
        raise AssertionError("blockfold got the wrong answer")
    return peak, sum(map(sys.getsizeof, texts))


def memory():
    """Shorter answers hold less sound at once, and leave more messages, so both lengths are measured."""
    columns = "Peak in a minute", "Peak in an hour", "The hour's text", "Ratio without text (target ≤ 2×)"
    table = Table("An hour of speech against a minute", "Dialect", "Each answer", *columns)
    for dialect, answer in {"openai-realtime": _realtime, "gemini-live": _live}.items():
        asyncio.run(_peak(answer, 1, 25))  # The dialects load on first use.
        for words in (25, 10):
            (minute, little_text), (hour, text) = (asyncio.run(_peak(answer, minutes, words)) for minutes in (1, 60))
            sizes = (Figure(size / 1000, " KB") for size in (minute, hour, text))
            ratio = Figure((hour - text) / (minute - little_text), at_most=2)
            table.add(dialect, f"{words * 60 // WORDS_A_MINUTE} s", *sizes, ratio)
    return table
