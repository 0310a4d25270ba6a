"""The back end for `useChat`, over loopback."""

import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.helpers import DONE, chat, chat_call, sse, text_stream
from tests.integration.pages import opened, shown
from tests.integration.processes import free_port, listening
from tests.server import STALL

every_ai_sdk = pytest.mark.parametrize("client", ["ai6", "ai7"])
SO_FAR = [sse(chat(content="So far")), STALL]
BOOKING = [sse(chat_call('{"port": "Brest"}', "book", id="call_0")), DONE]


@contextmanager
def back_end(*arguments):
    port = free_port()
    command = sys.executable, "-m", "examples.use_chat", "--port", port, *arguments
    with listening(port, *command, stderr=subprocess.DEVNULL):
        yield f"http://127.0.0.1:{port}/api/chat"


@pytest.fixture
def url(server):
    with back_end("--base-url", server.url, "--model", "m") as url:
        yield url


def stored(url):
    return httpx.get(f"{url}/chat").json()


def post_of(text):
    return {"id": "chat", "message": {"id": text, "role": "user", "parts": [{"type": "text", "text": text}]}}


def test_a_chat_with_sub_agents_and_an_approval_outlives_the_server(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/api/chat"
    command = [sys.executable, "-m", "examples.use_chat", "--port", port, "--database", tmp_path / "chats.db"]
    said = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "See the tides and book."}]}
    with listening(port, *command, stderr=subprocess.DEVNULL):
        assert "tool-approval-request" in httpx.post(url, json={"id": "chat", "messages": [said]}).text

    with listening(port, *command, stderr=subprocess.DEVNULL):
        messages = httpx.get(f"{url}/chat").json()
        parts = messages[1]["parts"]
        assert sum("within" in str(part.get("providerMetadata")) for part in parts) == 2
        (booking,) = [part for part in parts if part.get("state") == "approval-requested"]
        booking.update(state="approval-responded", approval=booking["approval"] | {"approved": True})
        post = {"id": "chat", "messages": messages}
        assert "is booked" in httpx.post(url, json=post).text
        assert httpx.post(url, json=post).status_code == 400
        assert "is booked" in httpx.get(f"{url}/chat").text


@every_ai_sdk
def test_a_message_straight_after_stop_loses_no_turn(server, url, client):
    server.answer_in_turn(SO_FAR, text_stream("Fine."))
    with opened(client, url) as page:
        page.begin("say", "First?")
        page.wait_for("So far")
        page.do("stop")
        page.do("say", "Second?")
    assert page.shown == shown(stored(url)) == ["First?", "So far", "Second?", "Fine."]
    assert stored(url)[1]["metadata"]["ending"] == "stopped"
    assert server.client_left.wait(20)
    assert b"So far" in server.requests[1]


def test_posts_that_come_together_each_keep_their_turn(server, url):
    server.answer(*SO_FAR)

    def post(text):
        with httpx.stream("POST", url, json=post_of(text), timeout=30) as response:
            return response.status_code

    questions = [f"Question {number}?" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(post, questions)) == {200}
    assert httpx.post(f"{url}/chat/stop").status_code == 204
    assert sorted(shown(message for message in stored(url) if message["role"] == "user")) == questions
    assert httpx.get(f"{url}/chat/stream").status_code == 204


@every_ai_sdk
def test_a_reloaded_page_resumes_after_an_approval_and_then_regenerates_and_edits(server, url, client):
    gate = threading.Event()
    rest = [sse(chat(content="Nearly")), gate, *text_stream(" done.")]
    server.answer_in_turn(BOOKING, rest, text_stream("No."), text_stream("Yes."))
    with opened(client, url) as page:
        page.do("say", "Book.")
        page.begin("approve")
        page.wait_for("Nearly")
    with opened(client, url, stored(url)) as page:
        page.begin("resume")
        page.wait_for("Nearly")
        gate.set()
        page.settle()
        assert page.roles == ["user", "assistant"]
        assert page.shown == shown(stored(url)) == ["Book.", "book()", "A berth at Brest is booked.", "Nearly done."]
        page.do("regenerate")
        assert page.shown == shown(stored(url)) == ["Book.", "No."]
        page.do("edit", "Please.")
        assert page.shown == shown(stored(url)) == ["Please.", "Yes."]


@every_ai_sdk
def test_the_page_shows_parallel_sub_agents_and_approves_or_denies(client):
    with back_end() as url, opened(client, url) as page:
        page.do("say", "See the tides and book.")
        assert (page.shown.count("research()"), page.asked) == (2, ["book"])
        for port in ("Brest", "Oban"):
            assert f"You have sent 1 messages, and the last says: When is low water at {port}?" in page.shown
        page.do("approve")
        page.do("say", "And book again.")
        page.do("approve", False)
        assert page.shown.count("A berth at Brest is booked.") == 1
        assert sorted(page.shown) == sorted(shown(stored(url)))  # Live, two sub-agents' parts come in any order.


@every_ai_sdk
def test_a_repeated_approval_is_refused_and_the_turn_goes_on(server, url, client):
    gate = threading.Event()
    server.answer_in_turn(BOOKING, [sse(chat(content="Nearly")), gate, *text_stream(" done.")])
    with opened(client, url) as page:
        page.do("say", "Book.")
        with opened(client, url, stored(url)) as other_tab:
            page.begin("approve")
            page.wait_for("Nearly")
            with pytest.raises(AssertionError, match="sent before"):
                other_tab.do("approve")
        gate.set()
        page.settle()
    assert page.shown == shown(stored(url)) == ["Book.", "book()", "A berth at Brest is booked.", "Nearly done."]


@every_ai_sdk
@pytest.mark.parametrize("approves", [False, True], ids=["a new turn", "after an approval"])
def test_a_turn_that_ends_between_reload_and_resume_is_shown(server, url, client, approves):
    gate = threading.Event()
    server.answer_in_turn(*[BOOKING] * approves, [sse(chat(content="Nearly")), gate, *text_stream(" done.")])
    with opened(client, url) as page:
        page.begin("say", "Book.")
        if approves:
            page.settle()
            page.begin("approve")
        page.wait_for("Nearly")
        loaded = stored(url)
        gate.set()
        page.settle()
    with opened(client, url, loaded) as reloaded:
        reloaded.do("resume")
    assert (reloaded.shown, reloaded.roles) == (page.shown, ["user", "assistant"])


@every_ai_sdk
def test_the_stop_route_ends_the_turn_on_the_page_and_at_the_provider(server, url, client):
    server.answer(*SO_FAR)
    with opened(client, url) as page:
        page.begin("say", "When?")
        page.wait_for("So far")
        httpx.post(f"{url}/chat/stop")
        page.settle()
    assert page.shown == shown(stored(url)) == ["When?", "So far"]
    assert server.client_left.wait(20)


def test_a_page_with_the_ai_sdk_6_gets_the_fallbacks_answer(monkeypatch):
    monkeypatch.setenv("AI_SDK_VERSION", "6")
    with back_end() as url, opened("ai6", url) as page:
        for words in ("You are busy.", "You are flaky."):
            page.do("say", words)
            assert page.shown[-1] == shown(stored(url))[-1]
            assert page.shown[-1].endswith(words)


def test_another_model_answers_when_the_first_fails_and_each_turn_is_priced(tmp_path):
    with back_end("--database", tmp_path / "chats.db") as url, opened("ai7", url) as page:
        for words in ("Hello.", "You are busy.", "You are flaky."):
            page.do("say", words)
            assert page.shown[-2:] == [
                words,
                f"You have sent {len(page.messages) - 1} messages, and the last says: {words}",
            ]
        assert page.shown == shown(stored(url))
    with closing(sqlite3.connect(tmp_path / "chats.db")) as db:
        first, before_the_stream, inside_it = (dollars for (dollars,) in db.execute("select dollars from prices"))
    assert (first, before_the_stream) == pytest.approx((0.0006, 0.0002))
    assert inside_it >= before_the_stream


def test_the_page_gets_no_words_of_the_provider_when_every_model_fails(server, url):
    server.answer(b'{"error": {"message": "Account 123 is overloaded"}}', status=503)
    events = httpx.post(url, json=post_of("When?")).text
    assert ('"error"' in events, "Account" in events, len(server.requests)) == (True, False, 2)
    assert httpx.get(f"{url}/chat/stream").status_code == 204
