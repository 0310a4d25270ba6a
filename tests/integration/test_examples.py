"""The examples, run as users run them, and the page in headless Chromium."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from blockfold import normalize
from tests import made_up
from tests.helpers import DEMO_BODY, DONE, ROOT, chat, chat_call, sse
from tests.integration.processes import free_port, listening
from tests.made_up.parts import Text
from tests.server import STALL

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


def agent_loop(*arguments):
    return subprocess.run(
        [sys.executable, "examples/agent_loop.py", *arguments], cwd=ROOT, capture_output=True, text=True, timeout=60
    )


def test_the_agent_loop_runs_on_its_replay():
    assert agent_loop().stdout.splitlines()[-1].strip() == "Sunny in Paris. Sunny in Tokyo."


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "ollama"])
def test_the_agent_loop_runs_against_a_base_url(server, dialect):
    server.answer(made_up.write(dialect, [Text("Hello\x1b")]).data)
    assert agent_loop("--base-url", server.url, "--model", "m", "--dialect", dialect).stdout == "Hello\n"
    server.answer(b'{"error": "No key"}', status=401)
    assert "No key" in agent_loop("--base-url", server.url, "--model", "m", "--dialect", dialect).stderr


@contextmanager
def chat_page(*arguments):
    port = free_port()
    command = [sys.executable, "-m", "examples.web_chat", "--port", port, *arguments]
    with listening(port, *command, stderr=subprocess.DEVNULL), sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=QUIET
        )
        page, errors = browser.new_page(viewport={"width": 860, "height": 790}), []
        page.on("pageerror", errors.append)
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_role("button", name="Send").click()
        yield page
        browser.close()
    assert errors == []


def test_the_replay_shows_every_kind_of_block():
    with chat_page() as page:
        expect(page.locator(".status")).to_have_text("made-up-sample · 1436 tokens in, 187 out")
        expect(page.locator(".search")).to_contain_text("Grand Bé causeway · 2 found")
        expect(page.locator(".call")).to_contain_text('"start": "13:00"')
        expect(page.locator("a.cite").first).to_have_attribute("href", "https://example.com/tides/saint-malo")
        expect(page.locator(".thought")).to_have_text(normalize(DEMO_BODY).reasoning)
        if path := os.environ.get("SCREENSHOT"):
            page.screenshot(path=path)
        page.get_by_text("Reasoning", exact=True).click()
        expect(page.locator(".thought")).to_be_hidden()
        assert httpx.post(f"{page.url}chats/x", content='{"question": "a"}').status_code == 415


def test_a_reload_carries_on_while_the_arguments_fill_in(server):
    go_on = threading.Event()
    server.answer(
        sse(chat(content="Before. "), chat_call('{"title": "Wa', "add_event", id="1")),
        go_on,
        sse(chat_call('lk"}'), chat(content="After.")),
        DONE,
    )
    with chat_page("--base-url", server.url, "--model", "m") as page:
        for _ in range(2):
            expect(page.locator(".call pre")).to_have_text('{"title": "Wa')
            page.reload()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        go_on.set()
        expect(page.locator(".text")).to_have_text("Before. After.")
        expect(page.locator(".call pre")).to_contain_text('"title": "Walk"')
    assert len(server.requests) == 1


def test_stop_closes_the_upstream_and_the_chat_goes_on(server):
    server.answer(sse(chat(content="So far")), STALL)
    with chat_page("--base-url", server.url, "--model", "m") as page:
        expect(page.locator(".text")).to_have_text("So far")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator(".status")).to_contain_text("Stopped")
        assert server.client_left.wait(10)
        server.answer(b'{"error": {"message": "No credit"}}', status=402)
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".failure").last).to_contain_text("No credit")
    assert b"So far" in server.requests[1]


def test_model_text_is_never_markup_and_only_web_links_are_live(server):
    evil = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
    notes = [
        {"type": "url_citation", "url_citation": {"url": url, "title": evil}}
        for url in ("javascript:alert(1)", "https://example.com/")
    ]
    server.answer(sse(chat(content=evil, reasoning=evil, annotations=notes), chat_call(evil, evil, id="1")), DONE)
    with chat_page("--base-url", server.url, "--model", "m") as page:
        expect(page.locator(".call")).to_contain_text("not finished")
        expect(page.locator(".text")).to_contain_text(evil)
        assert (page.locator("main script, main img").count(), page.evaluate("window.hacked")) == (0, None)
        assert {link.get_attribute("href") for link in page.locator("main a").all()} == {"https://example.com/"}
