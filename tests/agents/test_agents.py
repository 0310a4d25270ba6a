"""Real coding agents edit a file through the gateway, on a mock upstream of each format: `make agents`.

The settings are those of docs/gateways.md. The upstream refuses a step that comes without its earlier signatures.
"""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.agents.upstreams import for_an_agent
from tests.integration.upstreams import FORMATS
from tests.made_up.parts import Call

PROGRAMS = Path(__file__).with_name("node_modules") / ".bin"
TASK = "Change high to low in tide.txt."
ENDING = "The tide is low now."


def speaks(own):
    pairs = [pytest.param((dialect, own), id=dialect) for dialect in FORMATS]
    return pytest.mark.parametrize("upstream", pairs, indirect=True)


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("The agents must not reach a network. Run these tests with `make agents`.", 1)


@pytest.fixture
def upstream(request):
    with for_an_agent(*request.param) as upstream:
        yield upstream


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/tide.txt").write_text("The tide is high.\n")
    return tmp_path / "project/tide.txt"


def write(path, text):
    path.parent.mkdir()
    path.write_text(text)


def check_edit(upstream, home, file, program, *arguments, **env):
    """The agent gets none of this process's environment, and so no real key."""
    done = subprocess.run(
        [PROGRAMS / program, *arguments],
        cwd=file.parent,
        env={"PATH": os.environ["PATH"], "HOME": str(home), **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, upstream.refusals) == (0, []), done.stdout + done.stderr
    assert file.read_text() == "The tide is low.\n", ([seen.results for seen in upstream.seen], done.stderr)
    assert ENDING in done.stdout
    reading, _ = max((seen.results for seen in upstream.seen), key=len)
    assert "The tide is high." in json.dumps(reading)


CODEX_CONFIG = """
model_provider = "gateway"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.gateway]
name = "Gateway"
base_url = "{url}/v1"
wire_api = "responses"
"""
PATCH = "*** Begin Patch\n*** Update File: tide.txt\n@@\n-The tide is high.\n+The tide is low.\n*** End Patch\n"


CODEX = "codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"


@speaks("openai-responses")
def test_codex_edits_a_file_with_a_script(upstream, home, file):
    """With its default model, Codex takes JavaScript that calls its tools, through a custom tool in a namespace."""
    write(home / ".codex/config.toml", CODEX_CONFIG.format(url=upstream.gateway))
    scripts = 'text(await tools.exec_command({cmd: "cat tide.txt"}))', f"await tools.apply_patch({json.dumps(PATCH)})"
    upstream.plan(*(Call("functions__exec", {"input": script}) for script in scripts), text=ENDING)
    check_edit(upstream, home, file, *CODEX, TASK)


@speaks("openai-responses")
def test_codex_edits_a_file_with_a_patch(upstream, home, file):
    write(home / ".codex/config.toml", CODEX_CONFIG.format(url=upstream.gateway))
    upstream.plan(Call("exec_command", {"cmd": "cat tide.txt"}), Call("apply_patch", {"input": PATCH}), text=ENDING)
    check_edit(upstream, home, file, *CODEX, "--model", "gpt-5.5", TASK)


GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False},
}


@speaks("gemini")
def test_gemini_cli_edits_a_file(upstream, home, file):
    write(home / ".gemini/settings.json", json.dumps(GEMINI_SETTINGS))
    edit = {"file_path": str(file), "instruction": TASK, "old_string": "high", "new_string": "low"}
    upstream.plan(Call("read_file", {"file_path": str(file)}), Call("replace", edit), text=ENDING)
    arguments = "--model", "gemini-3-pro-preview", "--skip-trust", "--approval-mode", "auto_edit", "--prompt", TASK
    env = {"GOOGLE_GEMINI_BASE_URL": upstream.gateway, "GEMINI_API_KEY": "dummy"}
    check_edit(upstream, home, file, "gemini", *arguments, **env)


@pytest.mark.skipif(not (PROGRAMS / "claude").exists(), reason="Claude Code did not install")
@speaks("anthropic")
def test_claude_code_edits_a_file(upstream, home, file):
    edit = {"file_path": str(file), "old_string": "high", "new_string": "low"}
    upstream.plan(Call("Read", {"file_path": str(file)}), Call("Edit", edit), text=ENDING)
    env = {
        "ANTHROPIC_BASE_URL": upstream.gateway,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    check_edit(upstream, home, file, "claude", "--permission-mode", "acceptEdits", "--print", TASK, **env)
