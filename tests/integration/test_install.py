"""The package as users get it, away from the checkout."""

import os
import subprocess
import sys
import tomllib

import pytest

from tests.helpers import ROOT

PROGRAM = """
import asyncio
import sys
from importlib.metadata import version

import blockfold
import blockfold.otel
import blockfold.transforms
import blockfold.ui


async def connection():
    for words in ("At noon.", "At six."):
        yield {"serverContent": {"outputTranscription": {"text": words}, "turnComplete": True}}


async def main():
    async with blockfold.Session(connection()) as session:
        async for stream in session:
            print((await stream.collect()).text)
    request = blockfold.Request(["When?"], model="m")
    message = await request.send(lambda **body: blockfold.fake_stream("Soon.", "anthropic"), "anthropic").collect()
    assert "Soon." in message._repr_html_()


assert blockfold.__file__.startswith(sys.prefix), blockfold.__file__
assert all(hasattr(blockfold, name) for name in blockfold.__all__)
asyncio.run(main())
print(version("blockfold"))
"""


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_runs_the_demo_and_a_session_with_two_dependencies(tmp_path, way):
    """The wheel is built from the working tree, and the git URL gives the last commit."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=600)

    scripts = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    if way == "wheel":
        run(scripts / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT)
    run(scripts / "pip", "install", "-q", next(tmp_path.glob("*.whl")) if way == "wheel" else f"git+{ROOT.as_uri()}")

    assert run(scripts / "blockfold", "--demo").endswith("non-streamed body: True\n")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run(scripts / "python", "-c", PROGRAM).splitlines() == ["At noon.", "At six.", version]
    shown = run(scripts / "pip", "show", "-f", "blockfold")
    assert "Requires: anyio, orjson\n" in shown
    assert "blockfold/py.typed" in shown
