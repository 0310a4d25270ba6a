"""The real recordings in the corpus beside the project."""

import json
import os
from functools import partial
from pathlib import Path

import blockfold
from benchmarks import workloads
from benchmarks.report import Figure, Table, milliseconds
from benchmarks.timing import race, replay

CORPUS = Path(os.environ.get("BLOCKFOLD_SHARED", Path(__file__).parents[2] / "shared")) / "corpus"


async def _texts(recordings):
    return [(await blockfold.stream(replay([data])).collect()).text for data in recordings]


def corpus():
    table = Table("Recordings", "Dialect", "Streams", "Size", "CPU for each stream", "Throughput")
    if not CORPUS.is_dir():
        print("The corpus is not beside the project, so this was not measured.")
        return table
    for dialect in workloads.BUILDERS:
        paths = [path for path in sorted(CORPUS.glob(f"streams/{dialect}/*")) if path.suffix != ".json"]
        cases = [(path.read_bytes(), json.loads(path.with_suffix(".facts.json").read_bytes())) for path in paths]
        complete = [(data, facts["text"]) for data, facts in cases if facts["outcome"] == "complete"]
        recordings, texts = zip(*complete, strict=True)
        (seconds,) = race({dialect: (partial(_texts, recordings), list(texts))}).values()
        size = sum(map(len, recordings))
        each, rate = milliseconds(seconds / len(recordings)), Figure(size / seconds / 1e6, " MB/s")
        table.add(dialect, len(recordings), Figure(size / 1e6, " MB"), each, rate)
    return table
