"""A back end for the AI SDK's `useChat({ id, messages, resume: true })`. Add your own sign-in, and run one worker."""

import json
from functools import partial
from uuid import uuid4

from fastapi import FastAPI, HTTPException
from fastapi.responses import Response, StreamingResponse

from blockfold import BlockfoldError, Discard, Message, Request, Tools, ui
from examples.use_chat_setup import SDK_VERSION, TOOLS, book, needs_approval, price_of, serve

app = FastAPI()  # `serve` gives it `state.db` and `state.providers`.


async def research(port):
    return agent([Message(f"When is low water at {port}?", "user")], tools=[], functions={})  # A sub-agent.


async def agent(history, tools, functions):
    yield (ran := Tools.for_calls(ui.approved_calls(history), functions))
    history = [*history, *ran.results]
    for _ in range(8):
        for number, (model, create, dialect, options) in enumerate(app.state.providers, 1):
            try:
                yield (answer := Request(history, model=model, tools=tools).send(create, dialect, **options))
                break
            except BlockfoldError as error:
                if not error.retryable or number == len(app.state.providers):
                    raise
                yield Discard()
        calls = answer.message.tool_calls
        yield (ran := Tools.for_calls([call for call in calls if not needs_approval(call)], functions))
        if any(map(needs_approval, calls)):  # The page asks the user, and posts the reply.
            return
        if not calls and not answer.message.paused:
            return
        history += [answer.message, *ran.results]


async def load(chat_id):
    row = app.state.db.execute("select messages from chats where id = ?", [chat_id]).fetchone()
    return [Message.from_dict(data) for data in json.loads(row[0])] if row else []


async def store(chat_id, history):
    app.state.db.execute("replace into chats values (?, ?)", [chat_id, json.dumps([m.to_dict() for m in history])])


chats = ui.VercelChats(load, store, needs_approval=needs_approval, sdk_version=SDK_VERSION)


@app.post("/api/chat")
async def chat(post: dict):  # A new message, an approval, a regenerate or an edit.
    chat_id = str(post.get("id") or uuid4())

    async def save_price(run):
        app.state.db.execute("insert into prices values (?, ?)", [chat_id, price_of(run.usage_by_model)])

    turn = partial(agent, tools=TOOLS, functions={"research": research, "book": book})
    try:
        events = await chats.post(chat_id, post, turn, on_end=save_price)
    except BlockfoldError as error:
        raise HTTPException(400, str(error)) from None
    return StreamingResponse(events, headers=events.headers)


@app.get("/api/chat/{chat_id}")
async def reload(chat_id: str):
    return await chats.reload(chat_id)


@app.get("/api/chat/{chat_id}/stream")
async def resume(chat_id: str):
    events = await chats.resume(chat_id)
    return StreamingResponse(events, headers=events.headers) if events else Response(status_code=204)


@app.post("/api/chat/{chat_id}/stop", status_code=204)
async def stop(chat_id: str):  # The page's Stop button posts here, as useChat's stop() only drops the connection.
    await chats.stop(chat_id)


if __name__ == "__main__":
    serve(app)
