"""How a turn is sent, how it ends, and what is left of it after a reload."""

import json
import socket
import threading

import httpx
from playwright.sync_api import Locator, Page, Route, expect

from tests.helpers import DONE, chat, chat_call, sse, text_stream
from tests.integration.web_chat.helpers import (
    PHONE,
    Site,
    anthropic_ending_in,
    ask,
    asking,
    at_both_widths,
    button,
    call,
    ending_in,
    running_site,
    second_tab,
    set_width,
    start_chat,
)
from tests.server import RESET, STALL, Server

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
    expect(page.locator(".answer > .failure").first).to_have_text("The provider could not answer. Try again.")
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
            expect(page.locator(".answer > .failure")).to_have_text("The connection to the provider failed. Try again.")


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


def test_the_box_clears_when_only_the_reply_to_send_was_lost(page: Page, site: Site, provider: Server) -> None:
    def lose_the_reply(route: Route) -> None:
        if route.request.method == "POST":
            route.fetch()
            route.abort()
        else:
            route.continue_()

    provider.answer(*text_stream("Fine."))
    page.route("**/turns", lose_the_reply)
    start_chat(page, site)
    expect(page.locator(".text")).to_have_text("Fine.")
    expect(page.locator("input")).to_have_value("")
    expect(page.get_by_role("alert")).to_be_hidden()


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


def test_an_answer_whose_rendering_failed_is_rendered_later(page: Page, site: Site, provider: Server) -> None:
    provider.answer(*text_stream("**Low** water."))
    page.route("**/markdown", lambda route: route.abort())
    start_chat(page, site)
    expect(page.locator(".ending")).to_be_attached()
    expect(page.locator(".plain")).to_have_text("**Low** water.")
    page.wait_for_timeout(200)  # The last draw's own request fails too.
    page.unroute_all()
    expect(page.locator(".text strong")).to_have_text("Low")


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
        expect(page.locator(".plain")).to_have_count(0)
        expect(page.locator(".question")).to_have_text(["First?", "Second?"])
        page.reload()
        expect(page.locator(".gone")).to_be_visible()
        ask(page, "Third?")
        expect(page.locator(".text")).to_have_text("New.")
        expect(page.locator(".gone")).to_be_visible()
