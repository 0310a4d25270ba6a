"""The recipes of docs/rendering.md, each run with its library's own test tools against a loopback provider."""

import gc
import io
import json
import os
import re
import sys
from contextlib import closing

import pytest

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # This also turns off the version check.
os.environ["STREAMLIT_BROWSER_GATHER_USAGE_STATS"] = "false"

import gradio_client
import rich
from rich.console import Console
from rich.live import Live
from streamlit.delta_generator import DeltaGenerator
from streamlit.testing.v1 import AppTest

from blockfold import Message, fake_stream
from tests.helpers import ROOT
from tests.integration.processes import free_port, listening

# Like most scripts, the recipes leave their clients open.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")

PAGE = (ROOT / "docs/rendering.md").read_text()
CODE = re.compile(r"```python\n(.*?)```", re.DOTALL)
RICH, STREAMLIT, GRADIO = CODE.findall(PAGE)

QUESTION = "When is low tide?"
MARKUP = "[red]a[/oops] <b>b</b> ![c](c.png)"
REASONING, TEXT, CALL = f"Hm {MARKUP}", f"One moment {MARKUP}", "low_tide {'port': 'Saint-Malo <i>[/x]'}"


def answer(reasoning=REASONING, text=TEXT, port="Saint-Malo <i>[/x]", name="low_tide"):
    call = {"type": "tool_call", "id": "c1", "name": name, "args": {"port": port}}
    return Message([{"type": "reasoning", "reasoning": reasoning}, text, call], finish_reason="tool_call")


def events(message, dialect):
    """Each event by itself, as a provider sends them."""
    return re.findall(rb".*?\n\n", fake_stream(message, dialect), re.DOTALL)


def has_half_a_call(frames):
    return any(re.search(r"low_tide \{'port': 'Sa[\w-]*'\}", frame) for frame in frames)


@pytest.fixture(autouse=True)
def provider(server, monkeypatch, tmp_path):
    """The SDKs find the loopback server and a dummy key in the environment."""
    for vendor in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{vendor}_BASE_URL", server.url)
        monkeypatch.setenv(f"{vendor}_API_KEY", "dummy")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit puts its script there.
    server.answer(*events(answer(), "anthropic"))
    yield server
    gc.collect()  # So that no later test is blamed for those clients.


def test_the_page_and_its_recipes_are_short():
    assert len(PAGE.split()) <= 400
    assert max(len(recipe.splitlines()) for recipe in (RICH, STREAMLIT, GRADIO)) <= 25


@pytest.fixture
def run_in_terminal(monkeypatch):
    """Runs the rich recipe, and gives all that it wrote. Every update is drawn, however quickly the next follows."""
    console = Console(file=io.StringIO(), force_terminal=True, color_system="standard", width=100, _environ={})
    update = Live.update
    monkeypatch.setattr(rich, "_console", console)
    monkeypatch.setattr(Live, "update", lambda live, view: update(live, view, refresh=True))

    def run():
        exec(RICH, {"input": lambda prompt: QUESTION})
        return console.file.getvalue()

    return run


def test_rich_shows_reasoning_text_and_live_arguments_with_no_markup_read(run_in_terminal, provider):
    written = run_in_terminal()
    assert f"\x1b[2m{REASONING}\x1b[0m\n{TEXT}\n\x1b[36m{CALL}\x1b[0m" in written
    assert has_half_a_call([written])
    assert "thinking" in json.loads(provider.requests[0])


def test_rich_passes_none_of_the_models_terminal_escapes(run_in_terminal, provider):
    escapes = "\x1b]0;title\x07\x1b[41m\x9b2J\u202e"
    provider.answer(*events(answer(escapes, escapes, escapes, escapes), "anthropic"))
    written = run_in_terminal()
    assert "]0;title[41m2J" in written
    assert not re.search("\x1b]|\x1b\\[41m|[\x07\x9b\u202e]", written)


def test_streamlit_shows_reasoning_text_and_live_arguments_as_plain_text(monkeypatch):
    frames, text = [], DeltaGenerator.text

    def record(place, body):  # AppTest keeps only the last frame.
        frames.append(body)
        return text(place, body)

    monkeypatch.setattr(DeltaGenerator, "text", record)
    app = AppTest.from_string(STREAMLIT, default_timeout=60).run()
    app.chat_input[0].set_value(QUESTION).run()
    assert not app.exception
    assert [element.value for element in app.text] == [QUESTION, REASONING, TEXT, CALL]
    assert not app.markdown
    assert has_half_a_call(frames)


def write_stream(is_async, argument):
    client, entrance = ("AsyncAnthropic", "stream") if is_async else ("Anthropic", "stream_sync")
    script = f"""
import anthropic, blockfold, streamlit as st
client = anthropic.{client}()
stream = blockfold.{entrance}(client.messages.create(model="m", max_tokens=99, messages=[], stream=True))
st.session_state.stream = stream
st.session_state.written = st.write_stream({argument})
"""
    return AppTest.from_string(script, default_timeout=60).run()


@pytest.mark.parametrize("is_async", [False, True])
def test_write_stream_takes_the_texts(is_async):
    app = write_stream(is_async, "stream.texts()")
    assert not app.exception
    assert [element.value for element in app.markdown] == [TEXT] == [app.session_state.written]
    assert not app.markdown[0].allow_html
    assert app.session_state.stream.message.tool_calls == answer().tool_calls


def test_write_stream_lists_the_chunks_of_a_blocking_stream():
    assert repr(write_stream(False, "stream").session_state.written).startswith("[Chunk(")


async def test_write_stream_rejects_an_async_stream(provider):
    app = write_stream(True, "stream")
    await app.session_state.stream.aclose()
    assert "cannot be iterated" in app.exception[0].message
    assert provider.requests == []


def test_gradio_shows_reasoning_text_and_live_arguments_in_text_boxes(provider, tmp_path):
    provider.answer(*events(answer(), "openai-responses"))
    (tmp_path / "app.py").write_text(GRADIO)
    port = free_port()
    env = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port), "GRADIO_SHARE": "False"}
    with (
        listening(port, sys.executable, "app.py", cwd=tmp_path, env=env),
        closing(gradio_client.Client(f"http://127.0.0.1:{port}", analytics_enabled=False)) as client,
    ):
        endpoint = client.view_api(return_format="dict")["named_endpoints"]["/answer"]
        job = client.submit(QUESTION, api_name="/answer")
        job.result(timeout=60)
        frames = job.outputs()
    assert not client.config["analytics_enabled"]
    assert [output["component"] for output in endpoint["returns"]] == ["Textbox"] * 3
    assert tuple(frames[-1]) == (REASONING, TEXT, CALL)
    assert has_half_a_call(calls for _, _, calls in frames)
    assert json.loads(provider.requests[0])["reasoning"]["summary"]
