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
WHOLE_PROGRAMS = ("README.md", "tutorial.md", "recipes.md", "rendering.md")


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


def pointed_at(url):
    """The environment in which the official SDKs ask this loopback server, with a dummy key."""
    keys = {"OPENAI_API_KEY": "dummy", "ANTHROPIC_API_KEY": "dummy"}
    return keys | {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url}


def test_the_readme_program_shows_the_text_and_then_the_calls(tmp_path, server):
    call = {"type": "tool_call", "id": "1", "name": "low_tide", "args": {"port": "Brest"}}
    server.answer(blockfold.fake_stream(blockfold.Message(["Let me look it up.", call]), "openai-responses"))
    (program,) = CODE["README.md"]
    shown = run_program(program, tmp_path, **pointed_at(server.url))
    assert shown == "Let me look it up.\nlow_tide {'port': 'Brest'}\n"
    assert json.loads(server.requests[0])["tools"][0]["name"] == "low_tide"


def test_the_readme_program_shows_a_refusal(tmp_path, server):
    refusal = blockfold.Message([{"type": "refusal", "refusal": "I will not."}])
    server.answer(blockfold.fake_stream(refusal, "openai-responses"))
    assert run_program(CODE["README.md"][0], tmp_path, **pointed_at(server.url)) == "I will not.\n"


def ask_app(folder, path, body, **env):
    port = free_port()
    serve = f"import app, uvicorn; uvicorn.run(app.app, port={port}, log_level='error')"
    with listening(port, sys.executable, "-c", serve, cwd=folder, env=os.environ | env):
        return httpx.post(f"http://127.0.0.1:{port}{path}", json=body).raise_for_status()


@pytest.fixture
def stand_in():
    """The environment that points at what `make gateway` starts."""
    port = free_port()
    with listening(port, sys.executable, "-m", "examples.gateway", "--port", port):
        yield pointed_at(f"http://127.0.0.1:{port}")


def test_each_step_of_the_tutorial_runs_on_the_stand_in(tmp_path, stand_in):
    page = PAGES["tutorial.md"].read_text()
    assert dict(re.findall(r"([A-Z_]+)=(\S+)", page)) == pointed_at("http://127.0.0.1:8000")
    files = {code.split()[1]: code for code in CODE["tutorial.md"]}
    (tmp_path / "agent.py").write_text(files.pop("agent.py"))
    shown = {name: run_program(code, tmp_path, **stand_in) for name, code in files.items()}

    answer, result = "Yes, you can walk there", "Added Walk to the Grand Bé on Saturday at 13:00."
    assert shown["first.py"].startswith(answer) and "output_tokens" in shown["first.py"]
    assert f"[{result}]\n{answer}" in shown["once.py"]
    assert shown["store.py"].startswith(answer)
    stored = json.loads((tmp_path / "chat.json").read_text())
    assert [message["role"] for message in stored] == ["user", "assistant", "tool", "assistant"]
    posted = json.loads(re.search(r"-d '(.*)'", page)[1])
    events = ask_app(tmp_path, "/api/chat", posted, **stand_in).text
    assert f'"output":"{result}"' in events and "reasoning-delta" in events and '"type":"finish"' in events


@pytest.mark.parametrize("code", CODE["recipes.md"], ids=range(len(CODE["recipes.md"])))
def test_a_recipe_runs(code, tmp_path, redis_port):
    run_program(code, tmp_path, REDIS_URL=f"redis://127.0.0.1:{redis_port}")
    question = {"role": "user", "content": "When?", "parts": [{"type": "text", "text": "When?"}]}
    if "/v1/messages" in code:
        tide = {"name": "tide", "input_schema": {"type": "object"}}
        tools = {"/v1/chat/completions": {"type": "function", "function": {"name": "tide"}}, "/v1/messages": tide}
        for path, streams in product(tools, (True, False)):
            reply = ask_app(tmp_path, path, {"messages": [question], "tools": [tools[path]], "stream": streams})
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
