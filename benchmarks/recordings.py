"""Recorded streams, one event a read: against a bare parse, and against peers through one mock transport."""

import asyncio
import re
import statistics
import warnings
from functools import partial

import orjson

import blockfold
from benchmarks.peers import PEERS, QUESTION, URL, Contestants
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import race
from benchmarks.workloads import MAIN_DIALECTS, Workload


def _load(folder):
    """Every whole answer in server-sent events below the folder, by dialect."""
    by_dialect = {}
    for path in sorted(folder.rglob("*.sse")):
        events = re.findall(rb".*?(?:\r\n\r\n|\n\n)|.+", path.read_bytes(), re.DOTALL)
        try:
            message = _decoded(events)
        except blockfold.BlockfoldError:
            continue
        by_dialect.setdefault(message.dialect, []).append(Workload(message.dialect, "text", events, message.text))
    if not by_dialect:
        raise SystemExit(f"there is no .sse file with a whole answer below {folder}")
    return by_dialect


def _decoded(events):
    decoder = blockfold.Decoder()
    for data in events:
        for _ in decoder.feed(data):
            pass
    for _ in decoder.end():
        pass
    return decoder.message


async def _ours(recording):
    return _decoded(recording.events).text


async def _bare(recording):
    """It only splits and parses."""
    parsed, rest = [], b""
    for data in recording.events:
        *frames, rest = (rest + data).split(b"\r\n\r\n" if data.endswith(b"\r\n") else b"\n\n")
        for frame in frames:
            try:  # noqa: SIM105 - suppress() would slow the floor.
                parsed.append(orjson.loads(frame[frame.index(b"{") :]))
            except ValueError:
                pass
    return bool(parsed)


async def _each(read, recordings):
    return [await read(recording) for recording in recordings]


def against_parsing(folder):
    table = Table("Recordings", "Dialect", "Streams", "Events in the median one", "CPU an event", "Over a bare parse")
    for dialect, recordings in _load(folder).items():
        texts, lengths = [each.answer for each in recordings], [len(each.events) for each in recordings]
        runners = {_ours: texts, _bare: [True] * len(texts)}
        ours, bare = race({read: (partial(_each, read, recordings), right) for read, right in runners.items()}).values()
        median = round(statistics.median(lengths))
        table.add(dialect, len(recordings), median, microseconds(ours, sum(lengths)), Figure(ours / bare))
    return table


async def _with_blockfold(each):
    async with each.http.stream("POST", URL, json=QUESTION) as response:
        return (await blockfold.stream(response).collect()).text


async def _through(each, read, recording):
    each.reads = recording.events
    return await read(each)


async def _is_read(each, read, recording):
    try:
        return await _through(each, read, recording) == recording.answer
    except Exception:  # A peer may refuse a recording in any way.
        return False


def against_peers(folder):
    """Each peer races on the recordings that it reads correctly."""
    table = Table("Recordings against peers", "Dialect", "Streams", *(f"Lead over {peer}" for peer in PEERS))
    warnings.simplefilter("ignore")
    for dialect, recordings in _load(folder).items():
        if dialect not in MAIN_DIALECTS:
            continue
        each, leads = Contestants(recordings[0], None), []
        for peer in (Contestants.sdk_text, Contestants.pydantic_ai_text, Contestants.langchain):
            readable = [one for one in recordings if asyncio.run(_is_read(each, peer, one))]
            right = [one.answer for one in readable]
            runners = {
                read: (partial(_each, partial(_through, each, read), readable), right)
                for read in (peer, _with_blockfold)
            }
            theirs, ours = race(runners, rounds=5).values()
            leads.append(f"{Figure(theirs / ours)} (on {len(readable)})" if readable else "it reads none")
        table.add(dialect, len(recordings), *leads)
    return table
