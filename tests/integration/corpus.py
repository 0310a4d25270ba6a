"""The recordings beside the project. They are other people's data, so they are read in place."""

import json
import os
from pathlib import Path

import pytest

from tests.helpers import ROOT

CORPUS = Path(os.environ.get("BLOCKFOLD_SHARED", ROOT.parent / "shared")) / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside the project")


def load(path):
    return json.loads(path.read_bytes())


def streams():
    return [path for path in sorted(CORPUS.glob("streams/*/*")) if path.suffix != ".json"]


def bodies():
    return [path for path in sorted(CORPUS.glob("bodies/*/*.json")) if len(path.suffixes) == 1]


def name_of(path):
    return f"{path.parent.name}/{path.stem}"
