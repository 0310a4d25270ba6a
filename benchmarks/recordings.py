"""Recorded streams, one event a read: against a bare parse, and against peers through one mock transport."""

import asyncio
import re
import warnings
from functools import partial
from statistics import median

import orjson

import blockfold
from benchmarks.peers import PEERS, QUESTION, URL, Contestants
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import race
from benchmarks.workloads import MAIN_DIALECTS, Workload

EVENTS_A_ROUND = 100


def load(folder):
    """Every whole answer in server-sent events below the folder, by dialect."""
    by_dialect = {}
    for path in sorted(folder.rglob("*.sse")):
        events = re.findall(rb".*?(?:\r\n\r\n|\n\n)|.+", path.read_bytes(), re.DOTALL)
        try:
            message = decoded(events)
        except blockfold.BlockfoldError:
            continue
        by_dialect.setdefault(message.dialect, []).append(Workload(message.dialect, "text", events, message.text))
    if not by_dialect:
        raise SystemExit(f"there is no .sse file with a whole answer below {folder}")
    return by_dialect


def decoded(events, package=blockfold):
    decoder = package.Decoder()
    for data in events:
        for _ in decoder.feed(data):
            pass
    for _ in decoder.end():
        pass
    return decoder.message


async def ours(recording):
    return decoded(recording.events).text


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


async def _again(read, recording, times):
    return [await read(recording) for _ in range(times)][-1]


def times_for(recording):
    """A short stream is read often enough for the clock to tell."""
    return max(1, EVENTS_A_ROUND // len(recording.events))


def cpu_times(recording, rights, rounds):
    """The CPU for one reading by each reader."""
    times = times_for(recording)
    runners = {read: (partial(_again, read, recording, times), right) for read, right in rights.items()}
    return [seconds / times for seconds in race(runners, rounds=rounds).values()]


def against_parsing(folder):
    """Each figure is the median over the streams, so that a few long ones do not decide it."""
    table = Table("Recordings", "Dialect", "Streams", "Events", "CPU an event", "Over a bare parse")
    for dialect, recordings in load(folder).items():
        lengths = [len(each.events) for each in recordings]
        times = [cpu_times(each, {ours: each.answer, _bare: True}, rounds=5) for each in recordings]
        an_event = median(mine / length for (mine, _), length in zip(times, lengths, strict=True))
        ratio = median(mine / bare for mine, bare in times)
        table.add(dialect, len(recordings), round(median(lengths)), microseconds(an_event, 1), Figure(ratio))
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
    """Each peer races on the recordings that it reads correctly. A lead is that on the median stream."""
    table = Table("Recordings against peers", "Dialect", "Streams", *(f"Lead over {peer}" for peer in PEERS))
    warnings.simplefilter("ignore")
    for dialect, recordings in load(folder).items():
        if dialect not in MAIN_DIALECTS:
            continue
        each, leads = Contestants(recordings[0], None), []
        for peer in (Contestants.sdk_text, Contestants.pydantic_ai_text, Contestants.langchain):
            readable = [one for one in recordings if asyncio.run(_is_read(each, peer, one))]
            readers = [partial(_through, each, read) for read in (peer, _with_blockfold)]
            times = [cpu_times(one, dict.fromkeys(readers, one.answer), rounds=3) for one in readable]
            ratios = [theirs / mine for theirs, mine in times]
            leads.append(f"{Figure(median(ratios))} (on {len(ratios)})" if ratios else "it reads none")
        table.add(dialect, len(recordings), *leads)
    return table
