"""Measure blockfold, check every answer, and print the tables of docs/performance.md."""

import argparse
import platform
from importlib import import_module
from pathlib import Path

# Imported only when run, so that the peers' many objects do not slow the garbage collector for the other sections.
SECTIONS = {
    "floor": "speed.against_the_floor",
    "options": "speed.options",
    "scaling": "scaling.ten_times",
    "memory": "footprint.memory",
    "import": "footprint.import_time",
    "partial-json": "rendering.partial_json",
    "broadcast": "rendering.broadcast",
    "loopback": "loopback.concurrent_streams",
    "peers": "peers.against_peers",
    "profile": "peers.profile",
    "recordings": "recordings.against_parsing",
    "recordings-peers": "recordings.against_peers",
    "recordings-lm15": "lm15_peer.against_lm15",
    "release": "release.long_streams",
    "release-recordings": "release.recorded_streams",
    "run": "runs.overhead",
    "run-peers": "runs.against_pydantic_ai",
    "run-scaling": "runs.ten_times",
    "turn-scaling": "turns.ten_times",
    "sub-answers": "runs.sub_answers",
    "sessions": "sessions.overhead",
    "sessions-memory": "sessions.memory",
    "translation": "translation.pairs",
    "transforms": "transforms.overhead",
    "transforms-scaling": "transforms.ten_times",
    "transforms-peer": "transforms.against_transformers",
    "whole-requests": "whole_requests.pairs",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", type=str.lower, help=f"all, if left out: {', '.join(SECTIONS)}")
    parser.add_argument("--chart", type=Path, default=Path(".cache/performance.png"), help="where to draw the peers")
    own = Path(__file__).parents[1] / "tests" / "samples" / "pairs"
    parser.add_argument("--folder", type=Path, default=own, help="the recordings: .sse files at any depth")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    print(f"{platform.python_implementation()} {platform.python_version()} on {platform.machine()}")
    misses = 0
    for name in options.sections or SECTIONS:
        module, function = SECTIONS[name].split(".")
        arguments = [options.folder] if "recordings" in name else []
        table = getattr(import_module(f"benchmarks.{module}"), function)(*arguments)
        misses += table.misses
        if name == "peers":
            import_module("benchmarks.chart").draw(table, options.chart)
            print(f"\nThe chart is in {options.chart}.")
    print(f"\nTargets missed: {misses}")


if __name__ == "__main__":
    main()
