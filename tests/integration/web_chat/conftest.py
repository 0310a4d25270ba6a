import os
import shutil
import threading
from collections.abc import Iterator
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

from tests.integration.web_chat.helpers import DESKTOP, Site, asking, running_site
from tests.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def shared_provider() -> Iterator[Server]:
    with Server() as server:
        yield server


@pytest.fixture
def provider(shared_provider: Server) -> Server:
    """The sites that this file's tests share ask this server, with nothing left of an earlier test."""
    shared_provider.answer()
    shared_provider.answer_in_turn()
    shared_provider.requests.clear()
    shared_provider.client_left = threading.Event()
    return shared_provider


@pytest.fixture(scope="module")
def site(shared_provider: Server) -> Iterator[Site]:
    """Its tool outlasts any test, so Stop finds it running."""
    with running_site(*asking(shared_provider), "--pause", "99") as site:
        yield site


@pytest.fixture(scope="module")
def anthropic_site(shared_provider: Server) -> Iterator[Site]:
    with running_site(*asking(shared_provider), "--dialect", "anthropic") as site:
        yield site


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        # With the flag, keys and wheels scroll by an animation, as they do on a desktop.
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--enable-smooth-scrolling"])


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    errors: list[Any] = []
    with browser.new_context(viewport={"width": DESKTOP, "height": 700}) as context:
        context.on("weberror", lambda failure: errors.append(failure.error))
        yield context.new_page()
    assert errors == []
