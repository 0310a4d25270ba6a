"""`VercelChats` keeps a chat in order, also when its database is slow."""

from contextlib import suppress

import anyio
import pytest

from blockfold import InvalidDataError, Message, ui
from blockfold._runs import chat_turns
from tests.runs.made_up import text

pytestmark = pytest.mark.anyio


class Backend:
    """Each answer stalls after its first words, until `go_on` is set."""

    def __init__(self):
        self.history = []
        self.is_down = False
        self.go_on = anyio.Event()
        self.endings = []
        self.chats = ui.VercelChats(self.load, self.store)

    async def load(self, chat_id):
        history = self.history
        await anyio.sleep(0.005)
        return history

    async def store(self, chat_id, history):
        await anyio.sleep(0.005)
        if self.is_down:
            raise OSError("the database is down")
        self.history = history

    async def agent(self, history):
        history.append(Message("The agent's own note."))
        yield text("So far")
        await self.go_on.wait()

    async def note_ending(self, run):
        self.endings.append(run.ending)

    async def say(self, words):
        post = {"message": {"id": words, "role": "user", "parts": [{"type": "text", "text": words}]}}
        return await self.chats.post("chat", post, self.agent, on_end=self.note_ending)

    @property
    def prompts(self):
        return [message.text for message in self.history if message.role == "user"]


async def body_of(events):
    return b"".join([data async for data in events])


async def test_posts_that_come_together_are_each_taken_once():
    backend = Backend()

    async def say(words):
        with suppress(InvalidDataError):
            await backend.say(words)

    async with anyio.create_task_group() as tasks:
        for words in "ABCABC":
            tasks.start_soon(say, words)
    assert backend.endings == ["stopped", "stopped"]  # No repeated post has stopped the last.
    await backend.chats.stop("chat")
    assert sorted(backend.prompts) == ["A", "B", "C"]
    assert not any("note" in message.text for message in backend.history)


async def test_stop_finds_a_turn_whose_post_is_still_being_stored():
    backend = Backend()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(backend.say, "A")
        await anyio.wait_all_tasks_blocked()
        await backend.chats.stop("chat")
    assert backend.endings == ["stopped"]


@pytest.mark.parametrize("then", ["a reload", "a post", "a long wait"])
async def test_an_ended_turn_is_resumed_only_while_a_page_may_lack_it(then, monkeypatch):
    monkeypatch.setattr(chat_turns, "RESUME_WITHIN", 0 if then == "a long wait" else 60)
    backend = Backend()
    events = await backend.say("A")
    assert len(await backend.chats.reload("chat")) == 1
    backend.go_on.set()
    await body_of(events)
    if then != "a long wait":
        assert b"So far" in await body_of(await backend.chats.resume("chat"))
    if then == "a reload":
        assert len(await backend.chats.reload("chat")) == 2
    elif then == "a post":
        await body_of(await backend.say("B"))
    assert await backend.chats.resume("chat") is None


async def test_a_chat_goes_on_after_a_turn_could_not_be_stored():
    backend = Backend()
    await backend.say("A")
    backend.is_down = True
    with suppress(OSError):
        await backend.chats.stop("chat")
    backend.is_down = False
    backend.go_on.set()
    await body_of(await backend.say("B"))
    assert backend.prompts == ["A", "B"]
