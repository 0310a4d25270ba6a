"""Fuzz one parser with atheris. Its corpus and any failing input go to .cache/fuzz."""

import argparse
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["blockfold"]):
    import blockfold
    from blockfold import _dialects
    from fuzz.targets import TARGETS

    # Modules load on first use, and only those that load here are instrumented.
    blockfold.Decoder("anthropic")
    _dialects.every()

parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("seconds", type=int, nargs="?", default=300)
options = parser.parse_args()

check, seeds = TARGETS[options.target]
corpus = Path(".cache/fuzz", options.target)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
flags = [f"-max_total_time={options.seconds}", f"-artifact_prefix={corpus}-", "-timeout=10", "-max_len=1200"]
atheris.Setup([sys.argv[0], str(corpus), *flags], check)
atheris.Fuzz()
