"""blockfold against the floor."""

from functools import partial

import trio

from benchmarks import floor, workloads
from benchmarks.report import Figure, Table, microseconds
from benchmarks.timing import race, replay, with_blockfold

DELTAS = 20_000


def _race(workload, read_size=None, variants=({},), **how):
    """The seconds of the floor, and then of blockfold with each set of options."""
    reads = workload.reads(read_size)

    def ours(options):
        return with_blockfold(replay(reads), workload.kind, **options)

    runners = [lambda: floor.read(replay(reads), workload.dialect, workload.kind)]
    runners += [partial(ours, options) for options in variants]
    return list(race({name: (runner, workload.answer) for name, runner in enumerate(runners)}, **how).values())


def against_the_floor():
    columns = "Dialect", "Deltas", "Floor", "blockfold", "One event a read", "16 KB reads", "Target"
    table = Table("Against the floor", *columns)
    for dialect in workloads.BUILDERS:
        cases = [(workloads.text(dialect, DELTAS), 2)]
        if dialect not in workloads.WHOLE_CALLS_ONLY:
            cases.append((workloads.arguments(dialect, DELTAS * workloads.ARGUMENT_DELTA), 2.5))
        for workload, target in cases:
            target = target if dialect in workloads.MAIN_DIALECTS else 3
            single, batched = _race(workload), _race(workload, 16384)
            each = [microseconds(seconds, len(workload.events)) for seconds in single]
            ratios = [Figure(ours / least, at_most=target) for least, ours in (single, batched)]
            table.add(dialect, workload.kind, *each, *ratios, f"≤ {target}×")
    return table


async def _in_scopes(reads):
    """The least that lets another task interrupt a read on trio."""
    while True:
        with trio.CancelScope():
            data = await anext(reads, None)
        if data is None:
            return
        yield data


def options():
    columns = "With `idle_timeout`", "On trio, over the floor", "The floor with a cancel scope for each read"
    table = Table("Timeouts and trio", "Text, one event a read", *columns)
    for dialect in workloads.MAIN_DIALECTS:
        workload = workloads.text(dialect, DELTAS)
        _, plain, timed = _race(workload, variants=({}, {"idle_timeout": 30}))
        runners = (
            lambda reads=workload.events, name=dialect: floor.read(replay(reads), name, "text"),
            lambda reads=workload.events: with_blockfold(replay(reads), "text"),
            lambda reads=workload.events, name=dialect: floor.read(_in_scopes(replay(reads)), name, "text"),
        )
        least, ours, scoped = race({runner: (runner, workload.answer) for runner in runners}, run=trio.run).values()
        more = Figure((timed / plain - 1) * 100, "% more", at_most=20)
        table.add(dialect, more, Figure(ours / least, at_most=3), Figure(scoped / least))
    return table
