"""The real npm clients approve, resume, regenerate, edit and reload, against a server on loopback."""

import json
import threading
from contextlib import ExitStack

import anyio
import pytest
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from blockfold import BlockfoldError, Broadcast, Chunk, Data, Discard, Message, Request, Run, Tools, fake_stream, ui
from tests.integration.pages import opened
from tests.integration.processes import serving
from tests.runs.made_up import text

every_ai_sdk = pytest.mark.parametrize("client", ["ai6", "ai7"])
SCHEMA = {"type": "object", "properties": {"low": {"type": "string"}}}


def call(name, call_id=None, **args):
    return {"type": "tool_call", "id": call_id or f"toolu_{name}", "name": name, "args": args}


def needs_approval(call):
    return call["name"] == "pay"


class Backend:
    """One chat. Each post runs the approved calls, and then yields the items of the next script.

    An item may also be an Event to wait for, or a function that makes the item from the history.
    """

    def __init__(self, client):
        self.client = client
        self.scripts = []
        self.history = []
        self.paid = []
        self.secret = None
        self.keeps_history = True
        self.broadcast = None
        self.pages = ExitStack()
        routes = [Route("/chat", self.post, methods=["POST"]), Route("/chat/chat/stream", self.resume)]
        self.app = Starlette(routes=routes)
        self.url = None

    def load(self):
        """A fresh page, with the stored messages as they come out of a database."""
        stored = [Message.from_dict(json.loads(json.dumps(message.to_dict()))) for message in self.history]
        to_page = ui.to_ag_ui if self.client == "ag-ui" else ui.to_vercel
        messages = to_page(stored, needs_approval=needs_approval, secret=self.secret)
        return self.pages.enter_context(opened(self.client, f"{self.url}/chat", messages))

    async def pay(self, **args):
        self.paid.append(args)
        return "Paid."

    async def turn(self, history, script):
        yield Tools.for_calls(ui.approved_calls(history), {"pay": self.pay})
        for item in script:
            if isinstance(item, threading.Event):
                await anyio.to_thread.run_sync(item.wait, 30)
            else:
                yield item(history) if callable(item) else item

    def read(self, post):
        if self.keeps_history:
            return ui.extend_history(self.history, post, needs_approval=needs_approval)
        if self.client == "ag-ui":
            return ui.from_ag_ui(post["messages"], resume=post.get("resume"), secret=self.secret)
        return ui.from_vercel(post["messages"], secret=self.secret)

    async def post(self, request):
        post = await request.json()
        if post.get("forwardedProps", {}).get("reconnect"):
            return self.respond(post)
        try:
            self.history = self.read(post)
        except BlockfoldError as error:
            return Response(str(error), 400)
        turn = self.turn(self.history, self.scripts.pop(0))
        self.broadcast = Broadcast(Run(turn, on_end=self.save, needs_approval=needs_approval))
        return self.respond(post)

    async def save(self, run):
        self.history, self.broadcast = self.history + run.messages, None

    async def resume(self, request):
        return self.respond({}) if self.broadcast else Response(status_code=204)

    def respond(self, post):
        options = {"history": self.history if self.keeps_history else (), "secret": self.secret}
        if self.client == "ag-ui":
            events = ui.ag_ui(self.broadcast, thread_id="chat", run_id=post["runId"], **options)
        else:
            events = ui.vercel(self.broadcast, sdk_version=int(self.client[-1]), **options)
        return StreamingResponse(events, headers=events.headers)

    @property
    def stored(self):
        return [message.text for message in self.history if message.text]


@pytest.fixture(params=["ai6", "ai7", "ag-ui"])
def client(request):
    return request.param


@pytest.fixture
def backend(client):
    backend = Backend(client)
    with serving(backend.app) as backend.url, backend.pages:
        yield backend


# Approvals


@pytest.mark.parametrize("approved", [True, False], ids=["approved", "denied"])
def test_a_page_that_has_reloaded_resumes_after_an_approval(backend, client, approved):
    gate = threading.Event()
    backend.scripts = [[Message(["Shall I?", call("pay")])], [text("Nearly"), gate, text(" done.")]]
    first = backend.load()
    first.do("say", "Pay.")
    first.begin("approve", approved)
    first.wait_for("Nearly")

    second = backend.load()
    second.begin("resume")
    second.wait_for("Nearly")
    gate.set()
    denial = ['{"error":"The user denied this call."}'] if client == "ag-ui" else []
    result = ["Paid."] if approved else denial
    for page in (first, second):
        page.settle()
        assert (page.shown, page.asked) == (["Pay.", "Shall I?", "pay()", *result, "Nearly done."], [])
        assert client == "ag-ui" or page.roles == ["user", "assistant"]
    assert len(backend.paid) == approved


@every_ai_sdk
def test_a_resumed_page_can_approve_the_turns_next_call(backend):
    gate = threading.Event()
    again = Message(["Again?", call("pay", "0", euros=2)])
    backend.scripts = [[Message([call("pay", "0", euros=1)])], [gate, again], [Message("Done.")]]
    first = backend.load()
    first.do("say", "Pay.")
    first.begin("approve")
    first.wait_for("Paid.")

    second = backend.load()
    second.begin("resume")
    second.wait_for("Paid.")
    gate.set()
    second.settle()
    second.do("approve")
    assert second.shown == ["Pay.", "pay()", "Paid.", "Again?", "pay()", "Paid.", "Done."]
    assert backend.paid == [{"euros": 1}, {"euros": 2}]


def test_a_turn_that_ends_in_discard_still_asks_for_approval(backend):
    backend.scripts = [[Message([call("pay")]), Message("Oops", complete=False), Discard()], [Message("Done.")]]
    page = backend.load()
    page.do("say", "Pay.")
    assert page.asked == backend.load().asked == ["pay"]
    page.do("approve")
    assert backend.stored == ["Pay.", "Paid.", "Done."]


@every_ai_sdk
def test_a_browsers_result_leaves_an_approval_pending(backend):
    backend.scripts = [[Message([call("locate"), call("pay")])], [Message("Too early.")], [Message("Done.")]]
    page = backend.load()
    page.do("say", "Pay.")
    page.do("give", "locate", "Brest")
    assert (page.asked, backend.load().asked, backend.paid) == (["pay"], ["pay"], [])
    page.do("approve")
    assert page.shown == backend.load().shown == ["Pay.", "locate()", "Brest", "pay()", "Paid.", "Done."]
    assert page.roles == ["user", "assistant"]


def test_a_secret_proves_an_approval_to_a_server_that_keeps_no_history(backend):
    backend.keeps_history, backend.secret = False, "made up"
    args = {"euros": 1.0, "2": 2**60 + 1, "to": "é"}  # JavaScript respells, reorders and rounds these.
    backend.scripts = [[Message([call("pay", **args)])], [Message("Done.")]]
    page = backend.load()
    page.do("say", "Pay.")
    page.do("approve")
    assert (page.shown, backend.paid) == (["Pay.", "pay()", "Paid.", "Done."], [args])


def test_an_approval_that_another_secret_has_signed_is_refused(backend):
    backend.keeps_history, backend.secret = False, "made up"
    backend.scripts = [[Message([call("pay")])], [Message("Done.")]]
    page = backend.load()
    page.do("say", "Pay.")
    backend.secret = "another"
    with pytest.raises(AssertionError, match="has not asked"):
        page.do("approve")
    assert backend.paid == []


def test_a_call_id_may_repeat_without_the_history(backend):
    backend.keeps_history, backend.secret = False, "made up"
    page = backend.load()
    for euros in (1, 2):
        backend.scripts = [[Message([call("pay", "call_0", euros=euros)])], [Message(f"Sent {euros}.")]]
        page.do("say", "Pay.")
        page.do("approve")
    assert page.shown == ["Pay.", "pay()", "Paid.", "Sent 1.", "Pay.", "pay()", "Paid.", "Sent 2."]
    assert backend.paid == [{"euros": 1}, {"euros": 2}]


# Regenerating and editing


@pytest.mark.parametrize("reloads", [False, True], ids=["live", "reloaded"])
def test_regenerate_and_edit_replace_the_last_turn(backend, reloads):
    backend.scripts = [[Message(words)] for words in ("Hello.", "At noon.", "At one.", "In Brest.", "In Oban.")]
    page = backend.load()
    page.do("say", "Hi.")
    page.do("say", "When?")
    for action, ending in (
        (["regenerate"], ["When?", "At one."]),
        (["edit", "Where?"], ["Where?", "In Brest."]),
        (["regenerate"], ["Where?", "In Oban."]),
    ):
        page = backend.load() if reloads else page
        page.do(*action)
        assert page.shown == backend.stored == ["Hi.", "Hello.", *ending]


def test_a_regenerated_answer_asks_again_about_a_call_with_the_same_id(backend):
    backend.scripts = [[Message([call("pay", "call_0")])], [Message("Done.")]] * 2
    page = backend.load()
    page.do("say", "Pay.")
    page.do("approve")
    page.do("regenerate")
    assert (page.asked, len(backend.paid)) == (["pay"], 1)
    page.do("approve")
    assert (page.shown, len(backend.paid)) == (["Pay.", "pay()", "Paid.", "Done."], 2)


# Citations


@every_ai_sdk
@pytest.mark.parametrize("offsets", [{"start_index": 0, "end_index": 4}, {}], ids=["with offsets", "a whole block"])
def test_a_citation_has_its_place_before_the_answer_ends(backend, offsets):
    note = {"type": "citation", "url": "https://example.com/tides", **offsets}
    block = {"type": "text", "index": 0, "text": "Low.", "annotations": [note]}
    gate = threading.Event()
    backend.scripts = [[Chunk([block], finished=[] if offsets else [block]), gate]]
    page = backend.load()
    page.begin("say", "When?")
    page.wait_for('"citations"')
    gate.set()
    (step,) = page.messages[1]["metadata"]["steps"].values()
    assert [(each["start"], each["end"]) for each in step["citations"]] == [(0, 4)]


# Reloading


@pytest.mark.parametrize("keeps_history", [True, False], ids=["stored", "posted"])
def test_a_typed_answer_is_data_on_the_page_and_text_for_the_provider(backend, keeps_history):
    answer, bodies = '{"low": "14:20"}', []

    def create(**body):
        bodies.append(body)
        return fake_stream(answer, "openai-chat")

    def ask(history):
        return Request(history, model="m", schema=SCHEMA).send(create, "openai-chat")

    backend.keeps_history, backend.scripts = keeps_history, [[ask], [ask], [ask]]
    live = backend.load()
    live.do("say", "When?")
    reloaded = backend.load()
    assert live.shown == reloaded.shown == ["When?", {"low": "14:20"}]
    for page in (reloaded, live):
        page.do("say", "Sure?")
        assert bodies[-1]["messages"][1] == {"role": "assistant", "content": answer}


def test_data_is_there_after_a_reload_unless_it_is_transient(backend):
    chart = [Data("chart", {"points": points}, id="1") for points in (1, 2)]
    backend.scripts = [[chart[0], Data("status", {"is": "busy"}, transient=True), Message("Noon."), chart[1]]]
    page = backend.load()
    page.do("say", "When?")
    assert backend.load().shown == ["When?", {"points": 2}, "Noon."]
    assert page.shown == ["When?", {"points": 2}, "Noon."]
