"""Starts the example, works its page, and makes up what its provider says."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest
from playwright.sync_api import Locator, Page, expect

from tests import made_up
from tests.helpers import DONE, chat, chat_call, sse
from tests.integration.processes import free_port, listening
from tests.made_up.parts import Text
from tests.server import Server

DESKTOP, PHONE = 1280, 390
LONG_WORD = "Donaudampfschiff" * 15
TIDES, WALKS = "https://example.com/tides", "https://example.com/walks"
expect.set_options(timeout=20_000)
at_both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE])


class Site:
    """The example, started as a user starts it."""

    def __init__(self, *arguments: str) -> None:
        self._port = free_port()
        self._arguments = arguments
        self._running = ExitStack()
        self.url = f"http://127.0.0.1:{self._port}"

    def start(self) -> None:
        command = [sys.executable, "-m", "examples.web_chat", "--port", self._port, *self._arguments]
        self._process = self._running.enter_context(listening(self._port, *command, stderr=subprocess.DEVNULL))

    def kill(self) -> None:
        self._process.kill()
        self._running.close()


@contextmanager
def running_site(*arguments: str) -> Iterator[Site]:
    site = Site(*arguments)
    site.start()
    try:
        yield site
    finally:
        site.kill()


def asking(provider: Server) -> tuple[str, ...]:
    return "--base-url", provider.url, "--model", "m"


def set_width(page: Page, width: int) -> None:
    page.set_viewport_size({"width": width, "height": 700})


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name)


def ask(page: Page, question: str = "Tides?") -> None:
    """Ask once the last answer is over, and wait until the question is in the chat."""
    expect(button(page, "Send")).to_be_visible()
    asked = page.locator(".question").count()
    page.locator("input").fill(question)
    page.keyboard.press("Enter")
    expect(page.locator(".question")).to_have_count(asked + 1)


def start_chat(page: Page, site: Site, question: str = "Tides?") -> None:
    page.goto(site.url)
    ask(page, question)


def second_tab(page: Page) -> Page:
    other = page.context.new_page()
    other.goto(page.url)
    return other


def wait_until(page: Page, condition: str) -> None:
    page.wait_for_function(condition, timeout=20_000)


def citation(url: str, end: int, title: str = "Tides") -> dict[str, Any]:
    return {"type": "url_citation", "url_citation": {"url": url, "title": title, "start_index": 0, "end_index": end}}


def call(name: str = "add_event") -> list[bytes]:
    return [sse(chat_call('{"title": "Walk"}', name, id="1"), chat("tool_calls")), DONE]


def ending_in(finish_reason: str, **delta: str) -> list[bytes]:
    return [sse(chat(**delta), chat(finish_reason)), DONE]


def anthropic_ending_in(stop_reason: str) -> list[bytes]:
    return [made_up.write("anthropic", [Text("So far")]).data.replace(b"end_turn", stop_reason.encode())]
