"""Reading now against reading in the last release, side by side in one process."""

import subprocess
import sys
import tarfile
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from io import BytesIO
from pathlib import Path
from statistics import median

from benchmarks import recordings, workloads
from benchmarks.report import Figure, Table
from benchmarks.timing import answer_of, race, replay

RELEASE = "3674263"
DELTAS = 20_000
ROOT = Path(__file__).parents[1]


class Version:
    """One copy of the package. Its modules stand in `sys.modules` while it runs, since some load on first use."""

    def __init__(self, folder):
        self._folder = str(folder)
        self._modules = {}

    @contextmanager
    def loaded(self):
        others = _take_modules()
        sys.modules.update(self._modules)
        sys.path.insert(0, self._folder)
        try:
            yield import_module("blockfold")
        finally:
            sys.path.remove(self._folder)
            self._modules = _take_modules()
            sys.modules.update(others)


def _take_modules():
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "blockfold"}


def _versions():
    folder = ROOT / ".cache" / RELEASE
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return Version(folder / "src"), Version(ROOT / "src")


def _ratio(versions, read, answer, rounds):
    """Our CPU time as a multiple of the release's. A first reading loads all that the timed ones need."""
    runners = {}
    for version in versions:
        with version.loaded() as package:
            race({"first": (partial(read, package), answer)}, rounds=1)
        runners[version] = partial(read, package), answer
    then, now = race(runners, rounds, around=Version.loaded).values()
    return now / then


async def _streamed(reads, kind, package):
    async with package.stream(replay(reads)) as stream:
        async for _ in stream:
            pass
    return answer_of(stream.message, kind)


async def _decoded(events, times, package):
    return [recordings.decoded(events, package) for _ in range(times)][-1].text


def long_streams():
    table = Table(f"Long streams against {RELEASE}", "Dialect", "Deltas", "One event a read", "16 KB reads")
    versions = _versions()
    for dialect in workloads.BUILDERS:
        cases = [workloads.text(dialect, DELTAS)]
        if dialect not in workloads.WHOLE_CALLS_ONLY:
            cases.append(workloads.arguments(dialect, DELTAS * workloads.ARGUMENT_DELTA))
        for case in cases:
            readers = (partial(_streamed, case.reads(size), case.kind) for size in (None, 16384))
            table.add(
                dialect, case.kind, *(Figure(_ratio(versions, read, case.answer, 9), at_most=1) for read in readers)
            )
    return table


def recorded_streams(folder):
    table = Table(f"Recordings against {RELEASE}", "Dialect", "Streams", "The median stream")
    versions = _versions()
    for dialect, listed in recordings.load(folder).items():
        readers = [(partial(_decoded, each.events, recordings.times_for(each)), each.answer) for each in listed]
        ratios = [_ratio(versions, read, answer, 5) for read, answer in readers]
        table.add(dialect, len(listed), Figure(median(ratios), at_most=1))
    return table
