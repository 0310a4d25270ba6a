"""The example chat page, in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect, sync_playwright

from blockfold import normalize
from tests.helpers import DEMO_BODY, DONE, chat, chat_call, sse, text_stream
from tests.integration.processes import free_port, listening
from tests.server import STALL

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=20_000)


@contextmanager
def chat_page(*arguments):
    port = free_port()
    command = [sys.executable, "-m", "examples.web_chat", "--port", port, *arguments]
    with listening(port, *command, stderr=subprocess.DEVNULL) as process, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=QUIET
        )
        page, errors = browser.new_context(viewport={"width": 860, "height": 1080}).new_page(), []
        page.on("pageerror", errors.append)
        page.goto(f"http://127.0.0.1:{port}", wait_until="networkidle")
        page.get_by_role("button", name="Send").click()
        page.server_process = process
        yield page
        browser.close()
    assert errors == []


def test_the_replay_shows_every_kind_of_part_in_two_steps():
    with chat_page("--pause", "0.01") as page:
        expect(page.locator(".facts")).to_have_text("made-up-sample · 1436 tokens in, 187 out")
        expect(page.locator(".search")).to_contain_text("Grand Bé causeway · 2 found")
        expect(page.locator(".call")).to_contain_text('"start": "13:00"')
        expect(page.locator(".result")).to_contain_text("with no clash")
        expect(page.locator(".text a").first).to_have_attribute("href", "https://example.com/tides/saint-malo")
        expect(page.locator(".step")).to_have_text("Step 2")
        expect(page.locator(".text pre code")).to_contain_text("print(tides.low)")
        expect(page.locator(".text li").last).to_have_text("Wear shoes with a grip.")
        expect(page.locator(".thought")).to_have_text(normalize(DEMO_BODY).reasoning)
        if path := os.environ.get("SCREENSHOT"):
            page.screenshot(path=path)
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        if path := os.environ.get("PHONE_SCREENSHOT"):
            page.screenshot(path=path, full_page=True)
        page.get_by_text("Reasoning", exact=True).click()
        expect(page.locator(".thought")).to_be_hidden()
        assert httpx.post(page.url.partition("?")[0] + "chats/x", content='{"question": "a"}').status_code == 415


def test_a_reload_carries_on_while_the_arguments_fill_in(server):
    go_on = threading.Event()
    first = [sse(chat(content="Before."), chat_call('{"title": "Wa', "add_event", id="1")), go_on]
    server.answer_in_turn([*first, sse(chat_call('lk"}')), DONE], [sse(chat(content="After.")), DONE])
    with chat_page("--base-url", server.url, "--model", "m", "--pause", "0") as page:
        for _ in range(2):
            expect(page.locator(".call pre")).to_have_text('{"title": "Wa')
            page.reload()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        go_on.set()
        expect(page.locator(".text")).to_have_text(["Before.", "After."])
        expect(page.locator(".call pre")).to_contain_text('"title": "Walk"')
    assert len(server.requests) == 2


def test_stop_inside_a_tool_and_then_another_turn_and_another_tab(server):
    server.answer_in_turn([sse(chat_call('{"title": "Walk"}', "add_event", id="1")), DONE], text_stream("Fine."))
    with chat_page("--base-url", server.url, "--model", "m", "--pause", "9") as page:
        expect(page.locator(".progress")).to_contain_text("1 of 3")
        page.get_by_role("button", name="Stop").click()
        expect(page.locator(".status")).to_contain_text("Stopped")
        expect(page.locator("input")).to_be_focused()
        page.keyboard.type("Never mind.\n")
        expect(page.locator(".text")).to_have_text("Fine.")
        other = page.context.new_page()
        other.goto(page.url)
        expect(other.locator(".question").last).to_have_text("Never mind.")
        expect(other.locator(".result")).to_contain_text("stopped")
        expect(other.locator(".text")).to_have_text("Fine.")
    assert [m["role"] for m in json.loads(server.requests[1])["messages"]] == ["user", "assistant", "tool", "user"]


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


def test_the_page_says_when_the_server_is_down(server):
    server.answer(sse(chat(content="So far")), STALL)
    with chat_page("--base-url", server.url, "--model", "m") as page:
        expect(page.locator(".text")).to_have_text("So far")
        page.server_process.kill()
        expect(page.locator(".failure")).to_have_text("The server cannot be reached.")
        expect(page.locator(".status")).not_to_contain_text("Writing")


def test_model_text_is_never_markup_and_only_web_links_are_live(server):
    evil = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
    text = f"{evil} [a](javascript:alert(1)) ![b](/pixel)"
    notes = [
        {"type": "url_citation", "url_citation": {"url": url, "title": evil}}
        for url in ("javascript:alert(1)", "https://example.com/")
    ]
    server.answer(sse(chat(content=text, reasoning=evil, annotations=notes), chat_call(evil, evil, id="1")), DONE)
    with chat_page("--base-url", server.url, "--model", "m") as page:
        expect(page.locator(".call")).to_contain_text("not finished")
        expect(page.locator(".text")).to_contain_text(evil)
        assert (page.locator("main script, main img").count(), page.evaluate("window.hacked")) == (0, None)
        assert {link.get_attribute("href") for link in page.locator("main a[href]").all()} == {"https://example.com/"}
