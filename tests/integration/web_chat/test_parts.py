"""What the page shows, and how it scrolls.

SCREENSHOT=docs/web_chat.png retakes the README's picture, and PHONE_SCREENSHOT takes one at a phone's width.
"""

import json
import os
import threading
from collections.abc import Callable

from playwright.sync_api import Page, expect

from blockfold import normalize
from tests import made_up
from tests.helpers import DEMO_BODY, DONE, chat, chat_call, sse, text_stream
from tests.integration.web_chat.helpers import (
    LONG_WORD,
    PHONE,
    TIDES,
    WALKS,
    Site,
    ask,
    asking,
    at_both_widths,
    button,
    citation,
    running_site,
    set_width,
    start_chat,
    wait_until,
)
from tests.made_up.parts import Call, Search, Text, Thought
from tests.server import STALL, Server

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


def test_each_of_the_providers_tools_says_what_happened(page: Page, provider: Server) -> None:
    def search(number: int, **action: object) -> dict[str, object]:
        return {"type": "web_search_call", "id": f"ws_{number}", "status": "completed", "action": action}

    mcp = {"server_label": "port", "arguments": '{"berth": "B4"}'}
    items = [
        search(1, type="search", query="tides"),
        search(2, type="search", queries=["ferries", "buses"]),
        search(3, type="open_page", url=TIDES),
        search(4, type="find_in_page", pattern="low", url=TIDES),
        search(5, type="search"),
        {"type": "mcp_call", "id": "mcp_1", "name": "look", "output": "Free.", **mcp},
        {"type": "mcp_approval_request", "id": "mcpr_1", "name": "book", **mcp},
    ]
    events = [{"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(items)]
    provider.answer(sse(*events, {"type": "response.completed", "response": {"status": "completed", "output": items}}))
    pills = [
        "Web search: tides · done",
        "Web search: ferries, buses · done",
        f"Read a page: {TIDES} · done",
        f"Find in a page: low, {TIDES} · done",
        "Web search: the provider gave no query · done",
        "MCP tool: B4 · done",
    ]
    with running_site(*asking(provider), "--dialect", "openai-responses") as site:
        start_chat(page, site)
        for _ in range(2):
            expect(page.locator(".ending")).to_contain_text("Not run: book on the MCP server port.")
            expect(page.locator(".search")).to_have_text(pills)
            page.reload()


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
    expect(page.locator(".answer > .failure").last).to_have_text("The provider could not answer. Try again.")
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
    for selector in (".question", ".thought", ".search", ".text", ".call b"):
        expect(page.locator(selector)).to_contain_text(LONG_WORD)
    expect(page.locator(".ending")).to_have_text("Failed")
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
    expect(page.locator(".mark")).to_have_count(1)  # It does not wait for the answer's end.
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
    expect(page.locator(".text")).to_have_text("Low1.")
    page.locator(".sources a").hover()
    page.mouse.down()
    more.set()
    expect(page.locator(".text")).to_have_text("Low1. So.")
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
