"""The package as users get it, away from the checkout."""

import subprocess
import sys

import pytest

from tests.helpers import ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=600, **options).stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_runs_the_demo_with_two_dependencies(tmp_path, way):
    scripts = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    if way == "wheel":
        run(scripts / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT)
    run(scripts / "pip", "install", "-q", next(tmp_path.glob("*.whl")) if way == "wheel" else f"git+{ROOT.as_uri()}")
    assert run(scripts / "blockfold", "--demo", cwd=tmp_path).endswith("non-streamed body: True\n")
    shown = run(scripts / "pip", "show", "-f", "blockfold")
    assert "Requires: anyio, orjson\n" in shown
    assert "blockfold/py.typed" in shown
