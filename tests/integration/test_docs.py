"""The code and the links in the README and the docs."""

import ast
import asyncio
import inspect
import os
import re
import subprocess
import sys

import httpx
import pytest

from tests import made_up
from tests.helpers import DEMO, DEMO_BODY, ROOT, cut, replay
from tests.made_up.parts import TURN

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
CODE = {name: re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL) for name, path in PAGES.items()}


def surroundings(redis_port, server):
    """The names that an example may take for granted."""
    server.answer(DEMO)
    return {"body": DEMO_BODY, "url": server.url, "redis_url": f"redis://127.0.0.1:{redis_port}"}


def run_code(code, names, where):
    names["response"] = httpx.Response(200, content=replay(cut(DEMO, 50)))
    result = eval(compile(code, where, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        asyncio.run(result)


def test_the_readme_program_runs(server):
    server.answer(*made_up.write("openai-responses", TURN).reads)
    (program,) = CODE["README.md"]
    env = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "dummy"}
    done = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert "add_event {" in done.stdout and "total_tokens" in done.stdout


@pytest.mark.parametrize("page", [name for name in CODE if CODE[name] and name != "README.md"])
def test_a_page_runs_and_its_assertions_hold(page, redis_port, server):
    names = surroundings(redis_port, server)
    for code in CODE[page]:
        run_code(code, names, page)
    assert any(re.search(r"^ *assert ", code, re.MULTILINE) for code in CODE[page])


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^) ]+)\)", PAGES[page].read_text())):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if anchor:
            assert anchor.replace("-", " ") in re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
