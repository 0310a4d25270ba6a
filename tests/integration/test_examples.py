"""The examples, run as users run them."""

import json
import subprocess
import sys

import httpx
import pytest

from examples import provider
from tests import made_up
from tests.helpers import DONE, ROOT, chat, sse
from tests.integration.processes import free_port, listening
from tests.made_up.parts import Text


def agent_loop(*arguments):
    return subprocess.run(
        [sys.executable, "examples/agent_loop.py", *arguments], cwd=ROOT, capture_output=True, text=True, timeout=60
    )


def test_the_agent_loop_runs_on_its_replay():
    assert agent_loop().stdout.splitlines()[-1].strip() == "Sunny in Paris. Sunny in Tokyo."


@pytest.mark.parametrize("dialect", provider.PATHS)
def test_the_agent_loop_runs_against_a_base_url(server, dialect):
    server.answer(made_up.write(dialect, [Text("Hello\x1b")]).data)
    assert agent_loop("--base-url", server.url, "--model", "m", "--dialect", dialect).stdout == "Hello\n"
    server.answer(b'{"error": "No key"}', status=401)
    assert "No key" in agent_loop("--base-url", server.url, "--model", "m", "--dialect", dialect).stderr


def test_the_agent_loop_shows_a_refusal(server):
    server.answer(sse(chat("stop", refusal="I will not.")), DONE)
    assert agent_loop("--base-url", server.url, "--model", "m").stdout == "I will not.\n"


def test_the_agent_loop_reports_a_refused_connection_in_one_line():
    failed = agent_loop("--base-url", f"http://127.0.0.1:{free_port()}", "--model", "m")
    assert failed.stderr.startswith("failed: 'the request failed (ConnectError)")


def test_the_web_chat_does_not_start_without_its_sample(tmp_path):
    command = [sys.executable, "-m", "examples.web_chat", "--sample", tmp_path / "missing.sse"]
    assert "names no file" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60).stderr


def test_the_use_chat_back_end_answers_and_refuses():
    port = free_port()
    with listening(port, sys.executable, "-m", "examples.use_chat", "--port", port, stderr=subprocess.DEVNULL):

        def ask(role):
            posted = [{"id": "1", "role": role, "parts": [{"type": "text", "text": "Tides?"}]}]
            return httpx.post(f"http://127.0.0.1:{port}/api/chat", json={"messages": posted})

        events = [json.loads(line[6:]) for line in ask("user").text.splitlines() if line.startswith("data: {")]
        assert "".join(event.get("delta", "") for event in events).endswith("Tides?")
        assert ask("system").status_code == 400
