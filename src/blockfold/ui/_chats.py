"""`VercelChats`: what a server that keeps the history does for each of useChat's requests."""

from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Literal

from blockfold._errors import BlockfoldError
from blockfold._messages.message import Message
from blockfold._runs.chat_turns import ChatTurns
from blockfold._runs.run import Run
from blockfold._serving.response import EventStream
from blockfold.blocks import ToolCall
from blockfold.ui._protocols import extend_history, to_vercel, vercel


class VercelChats:
    """The server's side of `useChat({ id, messages, resume: true })`, for one process. Each method serves one route.

    `await load(chat_id)` gives a chat's messages, or `[]`, and `await store(chat_id, messages)` replaces them. A chat
    has one turn at a time, which goes on when the page leaves, and is stored however it ends. The other arguments are
    those of `vercel`. Check that the chat is the user's before you call a method.

    ```python
    stored = {}


    async def load(chat_id):
        return stored.get(chat_id, [])


    async def store(chat_id, messages):
        stored[chat_id] = messages


    async def agent(history):
        yield Message("At noon.")


    chats = ui.VercelChats(load, store)
    post = {"messages": [{"id": "1", "role": "user", "parts": [{"type": "text", "text": "When?"}]}]}
    events = await chats.post("chat-1", post, agent)
    sent = [data async for data in events]
    assert len(await chats.reload("chat-1")) == 2
    ```
    """

    __module__ = "blockfold.ui"

    def __init__(
        self,
        load: Callable[[str], Awaitable[Sequence[Message]]],
        store: Callable[[str, list[Message]], Awaitable[object]],
        *,
        needs_approval: Callable[[ToolCall], bool] | None = None,
        sdk_version: Literal[6, 7] = 7,
        keepalive: float = 15,
        error_text: Callable[[BlockfoldError], str] | None = None,
    ) -> None:
        self._turns = ChatTurns(load, store, needs_approval)
        self._needs_approval = needs_approval
        self._respond = partial(vercel, sdk_version=sdk_version, keepalive=keepalive, error_text=error_text)

    async def post(
        self,
        chat_id: str,
        post: Any,
        agent: Callable[[list[Message]], AsyncIterable[Any]],
        *,
        on_end: Callable[[Run], Awaitable[object]] | None = None,
    ) -> EventStream:
        """Add a post to the history, as `extend_history` does, and run `agent(history)` as the next turn.

        A turn that still runs is stopped and stored first. A post that is refused raises, and stops nothing.
        `on_end(run)` is awaited after the turn has been stored.
        """
        extend = partial(extend_history, post=post, needs_approval=self._needs_approval)
        turn = await self._turns.begin(chat_id, extend, agent, on_end)
        return self._respond(turn.broadcast, history=turn.history)

    async def reload(self, chat_id: str) -> list[dict[str, Any]]:
        """The messages with which a page opens the chat. A turn that still runs comes from `resume`."""
        return to_vercel(await self._turns.history_for_page(chat_id), needs_approval=self._needs_approval)

    async def resume(self, chat_id: str) -> EventStream | None:
        """The turn that runs, or that has ended since `reload` left it out. For None, answer with the status 204."""
        turn = await self._turns.turn_to_resume(chat_id)
        return self._respond(turn.broadcast, history=turn.history) if turn else None

    async def stop(self, chat_id: str) -> None:
        """Stop the chat's turn, if one runs, and store what it has so far."""
        await self._turns.stop(chat_id)
