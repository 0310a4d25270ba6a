"""Ten times the input."""

from functools import partial

from benchmarks import workloads
from benchmarks.report import Figure, Table, milliseconds
from benchmarks.timing import race, replay, with_blockfold

CASES = [
    *(
        (f"{name}: 200,000 text deltas", partial(workloads.text, name), 200_000, None)
        for name in workloads.MAIN_DIALECTS
    ),
    *(
        (f"{name}: 1 MB of arguments", partial(workloads.arguments, name), 10**6, None)
        for name in workloads.MAIN_DIALECTS
    ),
    ("10,000 blocks", workloads.many_blocks, 10_000, None),
    ("10,000 citations", workloads.many_citations, 10_000, None),
    ("A tool name in 20,000 pieces", workloads.name_in_pieces, 20_000, None),
    ("20,000 usage keys", workloads.many_usage_keys, 20_000, None),
    ("One 20 MB event in 4 KB reads", workloads.one_event, 20 * 10**6, 4096),
]


def runner_of(workload, read_size):
    reads = workload.reads(read_size)
    return lambda: with_blockfold(replay(reads), workload.kind), workload.answer


def ten_times():
    table = Table("Ten times the input", "Input", "A tenth", "All", "Ratio (target ≤ 12×)")
    for label, make, size, read_size in CASES:
        small, large = race({n: runner_of(make(n), read_size) for n in (size // 10, size)}).values()
        table.add(label, milliseconds(small), milliseconds(large), Figure(large / small, at_most=12))
    return table
