"""The example chat page, in headless Chromium.

SCREENSHOT=docs/web_chat.png retakes the README's picture, and PHONE_SCREENSHOT takes one at a phone's width.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import httpx
import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from blockfold import normalize
from tests import made_up
from tests.helpers import DEMO_BODY, DONE, chat, chat_call, sse, text_stream
from tests.integration.processes import free_port, listening
from tests.made_up.parts import Call, Search, Text, Thought
from tests.server import RESET, STALL, Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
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


def asking(provider: Server) -> tuple[str, ...]:
    return "--base-url", provider.url, "--model", "m"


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


# What the page shows


def test_the_replay_shows_every_kind_of_part_in_two_steps(page: Page) -> None:
    page.set_viewport_size({"width": 860, "height": 1080})
    with running_site("--pause", "0.01") as site:
        page.goto(site.url)
        button(page, "Can I walk to the Grand Bé").click()
        button(page, "Send").click()
        expect(page.locator(".facts")).to_have_text("made-up-sample · 1436 tokens in, 187 out")
        expect(page.locator(".ending")).to_have_text("")
        expect(page.locator(".search")).to_contain_text("Grand Bé causeway · 2 found")
        expect(page.locator(".call")).to_contain_text('"start": "13:00"')
        expect(page.locator(".result")).to_contain_text("with no clash")
        expect(page.locator(".mark").first).to_have_attribute("href", "https://example.com/tides/saint-malo")
        expect(page.locator(".step")).to_have_text("Step 2")
        expect(page.locator(".text pre code")).to_contain_text("print(tides.low)")
        expect(page.locator(".text li").last).to_have_text("Wear shoes with a grip.")
        expect(page.locator(".thought")).to_have_text(normalize(DEMO_BODY).reasoning)
        if path := os.environ.get("SCREENSHOT"):
            page.screenshot(path=path)
        set_width(page, PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
        if path := os.environ.get("PHONE_SCREENSHOT"):
            page.screenshot(path=path, full_page=True)


def test_model_text_is_never_markup_and_only_web_links_are_live(page: Page, site: Site, provider: Server) -> None:
    evil = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
    text = f"{evil} [a](javascript:alert(1)) ![b](/pixel)"
    notes = [citation(url, len(text), evil) for url in ("javascript:alert(1)", TIDES)]
    provider.answer(sse(chat(content=text, reasoning=evil, annotations=notes), chat_call(evil, evil, id="1")), DONE)
    start_chat(page, site, evil)
    expect(page.locator(".call")).to_contain_text("not finished")
    expect(page.locator(".text")).to_contain_text(evil)
    expect(page.locator(".mark")).to_have_count(2)
    provider.answer(json.dumps({"error": {"message": evil}}).encode(), status=500)
    ask(page)
    expect(page.locator(".answer > .failure").last).to_contain_text(evil)
    assert page.locator("main script, main img").count() == 0
    assert page.evaluate("window.hacked") is None
    assert {link.get_attribute("href") for link in page.locator("main a[href]").all()} == {TIDES}


@at_both_widths
def test_long_words_wrap_and_a_table_scrolls(page: Page, anthropic_site: Site, provider: Server, width: int) -> None:
    table = "|" + "Price|" * 14 + "\n|" + "-|" * 14 + "\n|" + "$12,499.50|" * 14
    nested = "- " * 9 + "deep\n\n" + "> " * 19 + "deep"
    parts = [
        Thought(LONG_WORD, "c2lnbmVk"),
        Search(LONG_WORD, (TIDES,)),
        Text(f"{LONG_WORD}\n\n{table}\n\n{nested}\n\n```\n{LONG_WORD}\n```", (f"{TIDES}/{LONG_WORD}",)),
        Call(LONG_WORD, {LONG_WORD: LONG_WORD}),
    ]
    error = sse({"type": "error", "error": {"type": "api_error", "message": LONG_WORD}})
    answer = made_up.write("anthropic", parts).data
    provider.answer_in_turn([answer], [error])
    set_width(page, width)
    start_chat(page, anthropic_site, LONG_WORD)
    for selector in (".question", ".thought", ".search", ".text", ".call b", ".answer > .failure"):
        expect(page.locator(selector)).to_contain_text(LONG_WORD)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    lines_in_each_cell = page.locator("td").evaluate_all("""cells => cells.map((cell) => {
        const range = new Range();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    })""")
    assert lines_in_each_cell == [1] * 14
    assert page.locator("table").evaluate("table => (table.scrollLeft = 50, table.scrollLeft)") == 50


@at_both_widths
def test_a_long_title_wraps(page: Page, site: Site, provider: Server, width: int) -> None:
    provider.answer(sse(chat("stop", content="Low.", annotations=[citation(TIDES, 4, LONG_WORD)])), DONE)
    set_width(page, width)
    start_chat(page, site)
    expect(page.locator(".sources")).to_have_text(LONG_WORD)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_marks_break_no_markdown_and_do_not_repeat(page: Page, site: Site, provider: Server) -> None:
    cited = [
        "```python\nlow = 1\n```",
        "\n\nAfter 🌊 **the fence.**",
        " See `co",
        "de` and [a li",
        "nk](https://example.com/then) then",
        " 2 \\* 3 &lt; 7",
        " holds.\n\n> One\n> two",
        " three\n\n| A |\n|---|\n| cell |",
    ]
    ends = [len("".join(cited[: at + 1])) for at in range(len(cited))]
    notes = [citation(TIDES, end) for end in ends]
    # The first source again, inside the fence and at its end, and a second source there.
    notes += [citation(TIDES, 13), citation(TIDES, ends[0] + 1), citation(WALKS, ends[0])]
    provider.answer(sse(chat("stop", content="".join(cited) + "\n\nThe end.", annotations=notes)), DONE)
    start_chat(page, site)
    expect(page.locator("pre + .marks .mark")).to_have_text(["1", "2"])
    expect(page.locator(".text pre")).to_have_text("low = 1")
    expect(page.locator(".text p")).to_have_text(
        ["After 🌊 the fence.1 See code1 and a link1 then1 2 * 3 < 71 holds.", "One two1 three", "The end."]
    )
    expect(page.locator("td")).to_have_text("cell1")
    expect(page.locator("code .mark, a .mark")).to_have_count(0)


def test_links_and_a_shut_box_stay_while_the_answer_streams(page: Page, site: Site, provider: Server) -> None:
    second, last = threading.Event(), threading.Event()
    first = chat(reasoning="Hm.", content=f"Low, says [the port]({WALKS}).", annotations=[citation(TIDES, 3)])
    provider.answer(sse(first), second, sse(chat(content=" More.")), last, *text_stream(" The end."))
    start_chat(page, site)
    page.get_by_text("Reasoning", exact=True).click()
    source, link = page.locator(".sources a"), page.get_by_role("link", name="the port")
    source.focus()
    second.set()
    expect(page.locator(".text")).to_contain_text("More.")
    expect(source).to_be_focused()

    link.focus()
    last.set()
    expect(page.locator(".ending")).to_be_attached()
    expect(page.locator(".text")).to_have_text("Low1, says the port. More. The end.")
    expect(link).to_be_focused()
    expect(page.locator(".thought")).to_be_hidden()


def test_a_click_on_a_source_counts_if_text_arrives_during_it(page: Page, site: Site, provider: Server) -> None:
    more = threading.Event()
    provider.answer(sse(chat(content="Low.", annotations=[citation(TIDES, 3)])), more, sse(chat(content=" So.")), STALL)
    page.route(TIDES, lambda route: route.fulfill(body="The source"))
    start_chat(page, site)
    expect(page.locator(".text")).to_have_text("Low.")
    page.locator(".sources a").hover()
    page.mouse.down()
    more.set()
    expect(page.locator(".text")).to_have_text("Low. So.")
    page.mouse.up()
    expect(page).to_have_url(TIDES)


# Scrolling

AT_THE_END = "scrollY > 0 && document.documentElement.scrollHeight - innerHeight - scrollY < 1"
Scroll = Callable[[Page], object]
# A small step up, and the way back to the end.
UP_AND_BACK: dict[str, tuple[Scroll, Scroll]] = {
    "keys": (lambda page: page.keyboard.press("ArrowUp"), lambda page: page.keyboard.press("End")),
    "wheel": (lambda page: page.mouse.wheel(0, -10), lambda page: page.mouse.wheel(0, 500)),
    "drag": (lambda page: page.evaluate("scrollBy(0, -2)"), lambda page: page.evaluate("scrollBy(0, 500)")),
}


def scroll_and_settle(page: Page, scroll: Scroll) -> float:
    """Where the page has come to rest."""
    page.evaluate("""async () => {
        await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));  // Earlier events pass.
        window.isSettled = false;
        addEventListener("scrollend", () => (window.isSettled = true), { once: true });
    }""")
    scroll(page)
    wait_until(page, "window.isSettled")
    return float(page.evaluate("scrollY"))


@at_both_widths
def test_the_page_follows_an_answer_until_the_reader_scrolls_up(
    page: Page, site: Site, provider: Server, width: int
) -> None:
    gates = [threading.Event() for _ in range(2 * len(UP_AND_BACK) + 1)]
    script: list[object] = [sse(chat(content="A line.\n\n" * 60))]
    for number, gate in enumerate(gates):
        script += [gate, sse(chat(content=f"Piece {number}.\n\n"))]
    provider.answer(*script, STALL)
    pieces = enumerate(gates)

    def let_a_piece_arrive() -> None:
        number, gate = next(pieces)
        gate.set()
        expect(page.locator(".text")).to_contain_text(f"Piece {number}.")

    set_width(page, width)
    start_chat(page, site)
    wait_until(page, AT_THE_END)
    page.mouse.click(width / 2, 300)  # The keys scroll only when the box does not have the focus.
    for way, (scroll_up, scroll_back) in UP_AND_BACK.items():
        end = page.evaluate("scrollY")
        chosen = scroll_and_settle(page, scroll_up)
        let_a_piece_arrive()
        assert page.evaluate("scrollY") == chosen < end, way
        scroll_and_settle(page, scroll_back)
        let_a_piece_arrive()
        assert page.evaluate(AT_THE_END), way

    end = page.evaluate("scrollY")
    page.mouse.down()  # As at the start of a drag, before it has moved.
    let_a_piece_arrive()
    assert page.evaluate("scrollY") == end
    page.mouse.up()

    scroll_and_settle(page, lambda page: page.evaluate("scrollTo(0, 0)"))
    button(page, "Stop").click()
    expect(page.locator(".ending")).to_have_text("Stopped")
    assert page.evaluate("scrollY") == 0
    provider.answer(*text_stream("Fine."))
    ask(page)
    expect(page.get_by_text("Fine.")).to_be_in_viewport()
    page.reload()
    expect(page.get_by_text("Fine.")).to_be_in_viewport()


# Endings


def expect_endings_to_last(page: Page, provider: Server, whole_answer: list[bytes], endings: list[str]) -> None:
    """They are there now, after another question, and after a reload."""
    shown = page.locator(".ending")
    expect(shown).to_have_text(endings)
    provider.answer(*whole_answer)
    ask(page)
    expect(shown).to_have_text([*endings, ""])
    page.reload()
    expect(shown).to_have_text([*endings, ""])
    for ending in shown.all()[:-1]:
        expect(ending).to_be_visible()


@at_both_widths
def test_failed_and_stopped_turns_keep_their_endings(page: Page, site: Site, provider: Server, width: int) -> None:
    set_width(page, width)
    provider.answer(b'{"error": {"message": "Out of order"}}', status=500)
    start_chat(page, site)
    expect(page.locator(".ending")).to_have_text("Failed")

    breaks = threading.Event()
    provider.answer(sse(chat(content="Half a")), breaks, RESET)
    ask(page)
    expect(page.locator(".text")).to_have_text("Half a")
    breaks.set()

    provider.answer(sse(chat(content="So far")), STALL)
    ask(page)
    expect(page.locator(".text").last).to_have_text("So far")
    button(page, "Stop").click()
    assert provider.client_left.wait(20)

    expect_endings_to_last(page, provider, text_stream("Fine."), ["Failed", "Failed", "Stopped"])
    expect(page.locator(".answer > .failure").first).to_contain_text("Out of order")
    expect(page.locator(".text")).to_have_text(["Half a", "So far", "Fine."])
    assert b"So far" in provider.requests[-1]


@at_both_widths
def test_the_page_says_why_a_model_ended_early(page: Page, site: Site, provider: Server, width: int) -> None:
    scripts = {
        "The model declined to answer": [ending_in("stop", refusal="I will not.")],
        "Cut off at the token limit": [ending_in("length", content="So")],
        "Cut off by the provider's content filter": [ending_in("content_filter", content="So")],
        "Ended by the provider: tired": [ending_in("tired", content="So")],
        "The model gave no answer": [ending_in("stop")],
        "Ended on a tool call that could not be read": [[sse(chat_call("]", "add_event", id="1")), DONE]],
        "Ended at the limit of 6 steps. Ask it to go on.": [call("no_such_tool")] * 6,
    }
    set_width(page, width)
    page.goto(site.url)
    for ending, steps in scripts.items():
        provider.answer_in_turn(*steps)
        ask(page)
        expect(page.locator(".status").last).to_have_text(ending)
    expect_endings_to_last(page, provider, text_stream("Fine."), list(scripts))
    expect(page.locator(".text").first).to_have_text("I will not.")


@at_both_widths
def test_the_page_says_when_anthropic_pauses_or_refuses(
    page: Page, anthropic_site: Site, provider: Server, width: int
) -> None:
    provider.answer_in_turn(anthropic_ending_in("pause_turn"), anthropic_ending_in("refusal"))
    set_width(page, width)
    start_chat(page, anthropic_site)
    expect(page.locator(".ending")).to_have_count(1)
    ask(page)
    endings = ["Paused by the provider. Ask it to go on.", "The model declined to answer"]
    expect_endings_to_last(page, provider, anthropic_ending_in("end_turn"), endings)


def test_the_page_says_when_the_provider_hangs_up(page: Page) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        with running_site("--base-url", f"http://127.0.0.1:{listener.getsockname()[1]}", "--model", "m") as site:
            start_chat(page, site)
            listener.accept()[0].close()
            expect(page.locator(".answer > .failure")).to_have_text("The provider cannot be reached.")


def test_a_call_that_stop_cuts_short_shows_as_stopped(page: Page, site: Site, provider: Server) -> None:
    provider.answer_in_turn(call("no_such_tool"), call(), [sse(chat_call('{"title": "Wa', "add_event", id="1")), STALL])
    start_chat(page, site)
    expect(page.locator(".progress")).to_contain_text("1 of 3")
    button(page, "Stop").click()
    expect(page.locator(".ending")).to_have_text("Stopped")
    expect(page.locator(".call small")).to_have_text(["failed", "stopped"])
    expect(page.locator("input")).to_be_focused()

    ask(page)
    expect(page.locator(".call pre").last).to_have_text('{"title": "Wa')
    button(page, "Stop").click()
    expect_endings_to_last(page, provider, text_stream("Fine."), ["Stopped", "Stopped"])
    expect(page.locator(".call small")).to_have_text(["failed", "stopped", "stopped"])
    roles = [message["role"] for message in json.loads(provider.requests[2])["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "tool", "user"]


# The input bar


def test_an_empty_box_sends_nothing_and_a_double_click_acts_once(page: Page, site: Site, provider: Server) -> None:
    def click_again(name: str) -> None:
        """The second click of a double-click, once this button has come under the pointer."""
        button(page, name).hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    more = threading.Event()
    provider.answer(sse(chat(content="So")), more, sse(chat(content=" far")), STALL)
    posts: list[str] = []
    page.on("request", lambda request: posts.append(request.url) if request.method == "POST" else None)
    page.goto(site.url)
    page.locator("input").press("Enter")
    page.locator("input").fill("  ")
    button(page, "Send").click()

    page.locator("input").fill("Tides?")
    button(page, "Send").dblclick()
    click_again("Stop")
    more.set()
    expect(page.locator(".text")).to_have_text("So far")

    page.locator("input").fill("A draft")
    button(page, "Stop").click()
    click_again("Send")
    page.reload()
    expect(page.locator(".question")).to_have_text(["Tides?"])
    actions = [url.rpartition("/")[2] for url in posts if not url.endswith("/markdown")]
    assert actions == ["turns", "stop"]


def test_the_server_limits_what_a_browser_posts(page: Page, site: Site) -> None:
    page.goto(site.url)
    page.locator("input").evaluate("input => { input.value = 'a'.repeat(1_000_000); input.style.fontSize = 0; }")
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_have_text("The question is too long: the limit is 1,000,000 bytes.")
    page.locator("input").fill("Shorter")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert httpx.post(f"{site.url}/markdown", json={"text": "a" * 1_000_000}).status_code == 413
    assert httpx.post(f"{site.url}/chats/x/turns", content='{"question": "a"}').status_code == 415
    assert httpx.post(f"{site.url}/chats/x/turns", json={"question": 1}).status_code == 400


# Reloads, other tabs, and a server that goes away


def test_a_reload_carries_on_while_the_arguments_fill_in(page: Page, site: Site, provider: Server) -> None:
    go_on = threading.Event()
    first = [sse(chat(content="Before."), chat_call('{"title": "Wa', "no_such_tool", id="1")), go_on]
    provider.answer_in_turn([*first, sse(chat_call('lk"}')), DONE], text_stream("After."))
    start_chat(page, site)
    for _ in range(2):
        expect(page.locator(".call pre")).to_have_text('{"title": "Wa')
        page.reload()
    expect(button(page, "Stop")).to_be_visible()
    go_on.set()
    expect(page.locator(".text")).to_have_text(["Before.", "After."])
    expect(page.locator(".call pre")).to_contain_text('"title": "Walk"')
    assert len(provider.requests) == 2


def test_a_tab_that_is_idle_or_cut_off_shows_what_another_asked(page: Page, site: Site, provider: Server) -> None:
    provider.answer_in_turn(text_stream("One."), [sse(chat(content="Tw")), STALL], text_stream("Three."))
    start_chat(page, site, "First?")
    other = second_tab(page)
    expect(other.locator(".ending")).to_be_attached()

    page.route("**/events", lambda route: route.abort())
    ask(other, "Second?")
    expect(page.locator(".question")).to_have_text(["First?", "Second?"])
    expect(page.locator(".status").last).to_have_text("Waiting for the server…")

    page.route("**/turns", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(other.locator(".text").last).to_have_text("Tw")
    button(other, "Stop").click()
    ask(other, "Third?")
    page.unroute_all()
    for tab in (page, other):
        expect(tab.locator(".question")).to_have_text(["First?", "Second?", "Third?"])
        expect(tab.locator(".text")).to_have_text(["One.", "Tw", "Three."])
        expect(tab.locator(".ending")).to_have_text(["", "Stopped", ""])
        expect(tab.get_by_role("alert")).to_be_hidden()


def is_uncovered(locator: Locator) -> bool:
    """Whether its middle is on the screen, with nothing in front."""
    script = """node => {
        const { x, y, width, height } = node.getBoundingClientRect();
        return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }"""
    return bool(locator.evaluate(script))


def test_the_page_says_that_the_server_is_down_and_then_that_the_chat_is_gone(page: Page, provider: Server) -> None:
    provider.answer_in_turn(text_stream("A line.\n\n" * 40), [sse(chat(content="So far")), STALL], text_stream("New."))
    set_width(page, PHONE)
    with running_site(*asking(provider)) as site:
        start_chat(page, site, "First?")
        expect(page.locator(".ending")).to_be_attached()
        site.kill()
        page.locator("input").fill("Second?")
        for _ in range(3):
            button(page, "Send").click()
        said = page.get_by_text("The server cannot be reached.")
        expect(said).to_have_count(1)
        assert is_uncovered(said)
        expect(page.locator("input")).to_have_value("Second?")

        site.start()
        expect(page.locator(".gone")).to_contain_text("no longer has the earlier conversation")
        expect(said).to_be_hidden()
        ask(page, "Second?")
        expect(page.locator(".text").last).to_have_text("So far")

        site.kill()
        expect(page.locator(".status").last).to_have_text("Waiting for the server…")
        site.start()
        expect(page.locator(".status").last).to_have_text("Cut off: the server lost this answer")
        expect(page.locator(".question")).to_have_text(["First?", "Second?"])
        page.reload()
        expect(page.locator(".gone")).to_be_visible()
        ask(page, "Third?")
        expect(page.locator(".text")).to_have_text("New.")
        expect(page.locator(".gone")).to_be_visible()
