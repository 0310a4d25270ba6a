"""The code and the links in the README and the docs."""

import ast
import asyncio
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from itertools import product

import httpx
import pytest

import blockfold
from tests.helpers import DEMO, DEMO_BODY, ROOT, cut, replay
from tests.integration.processes import free_port, listening

PAGES = {path.name: path for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))}
CODE = {name: re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL) for name, path in PAGES.items()}
WHOLE_PROGRAMS = ("README.md", "tutorial.md", "recipes.md")


def surroundings(redis_port, server):
    """The names that an example may take for granted."""
    server.answer(DEMO)
    return {"body": DEMO_BODY, "url": server.url, "redis_url": f"redis://127.0.0.1:{redis_port}"}


def run_code(code, names, where):
    names["response"] = httpx.Response(200, content=replay(cut(DEMO, 50)))
    result = eval(compile(code, where, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        asyncio.run(result)


def run_program(code, folder, **env):
    """As a user would: in a file of its own, away from the checkout."""
    (folder / "app.py").write_text(code)
    command = [sys.executable, "app.py"]
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_readme_program_runs_with_no_key(tmp_path):
    (program,) = CODE["README.md"]
    assert run_program(program, tmp_path) == "Let me look it up.\nlow_tide {'port': 'Brest'}\n"


def test_the_readme_program_shows_a_refusal(tmp_path):
    program = CODE["README.md"][0].replace('"Let me look it up."', '{"type": "refusal", "refusal": "I will not."}')
    assert run_program(program, tmp_path).startswith("I will not.")


def ask_app(folder, path, body):
    port = free_port()
    serve = f"import app, uvicorn; uvicorn.run(app.app, port={port}, log_level='error')"
    with listening(port, sys.executable, "-c", serve, cwd=folder):
        return httpx.post(f"http://127.0.0.1:{port}{path}", json=body).raise_for_status()


def test_the_tutorial_runs_after_each_step_and_serves(tmp_path):
    for count in range(1, len(CODE["tutorial.md"]) + 1):
        run_program("\n".join(CODE["tutorial.md"][:count]), tmp_path)
    posted = json.loads(re.search(r"-d '(.*)'", PAGES["tutorial.md"].read_text())[1])
    assert '"output":"14:20"' in ask_app(tmp_path, "/api/chat", posted).text


@pytest.mark.parametrize("code", CODE["recipes.md"], ids=range(len(CODE["recipes.md"])))
def test_a_recipe_runs(code, tmp_path, redis_port):
    run_program(code, tmp_path, REDIS_URL=f"redis://127.0.0.1:{redis_port}")
    question = {"role": "user", "content": "When?", "parts": [{"type": "text", "text": "When?"}]}
    if "/api/chat" in code:
        assert '"type":"finish"' in ask_app(tmp_path, "/api/chat", {"messages": [question]}).text
    elif "/v1/messages" in code:
        for path, streams in product(("/v1/chat/completions", "/v1/messages"), (True, False)):
            reply = ask_app(tmp_path, path, {"messages": [question], "stream": streams})
            message = blockfold.stream_sync(reply.content).collect()
            assert (message.tool_calls[0]["args"], message.finish_reason) == ({"port": "Oban"}, "tool_call")
    elif "/v1/chat/completions" in code:
        for streams in (True, False):
            reply = ask_app(tmp_path, "/v1/chat/completions", {"messages": [question], "stream": streams})
            assert blockfold.stream_sync(reply.content).collect().text == "You sent 1 messages."
    else:
        assert "\nassert " in code or "    assert " in code


def test_a_ninth_dialect_takes_one_folder_and_one_line(tmp_path):
    dialects = shutil.copytree(ROOT / "src/blockfold", tmp_path / "blockfold") / "_dialects"
    (dialects / "tide_talk").mkdir()
    for name, code in zip(("__init__.py", "api.py"), CODE["adding-a-dialect.md"][-2:], strict=True):
        (dialects / "tide_talk" / name).write_text(code)
    registry = dialects.parent / "_chunks/names.py"
    registry.write_text(registry.read_text().replace('    "cohere",\n', '    "cohere",\n    "tide-talk",\n'))
    program = """if True:
        from blockfold import *
        events = [{"tide": "At"}, {"tide": " no"}, {"tide": "on."}, {"tide": "", "over": "done"}]
        message = stream_sync(events).collect()
        assert message == normalize({"tide": "At noon.", "over": "done"})
        print(to_request([message], "tide-talk"), to_response(message, "anthropic")["stop_reason"])"""
    assert run_program(program, tmp_path) == "{'said': [{'by': 'assistant', 'tide': 'At noon.'}]} end_turn\n"


@pytest.mark.parametrize("page", [name for name in CODE if CODE[name] and name not in WHOLE_PROGRAMS])
def test_a_page_runs_and_its_assertions_hold(page, redis_port, server):
    names = surroundings(redis_port, server)
    for code in CODE[page]:
        run_code(code, names, page)
    assert any(re.search(r"^ *assert ", code, re.MULTILINE) for code in CODE[page])


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", PAGES[page].read_text())
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^) ]+)\)", prose)):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [heading.replace(",", "").replace(" ", "-") for heading in headings]
