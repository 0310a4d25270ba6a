"""A back end for the AI SDK's `useChat({ id, messages, resume: true })`. Add your own sign-in, and run one worker."""

import json
from uuid import uuid4

from fastapi import FastAPI, HTTPException
from fastapi.responses import Response, StreamingResponse

from blockfold import BlockfoldError, Broadcast, Discard, Message, Request, Run, Tools, ui
from examples.use_chat_setup import TOOLS, book, needs_approval, price_of, serve

app = FastAPI()  # `serve` gives it `state.db` and `state.providers`.
running = {}  # The broadcast of each chat that is in mid-turn.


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
        if not calls or any(map(needs_approval, calls)):  # Then the page asks the user.
            return
        history += [answer.message, *ran.results]


def load(chat_id):
    row = app.state.db.execute("select messages from chats where id = ?", [chat_id]).fetchone()
    return [Message.from_dict(data) for data in json.loads(row[0])] if row else []


def store(chat_id, history):
    app.state.db.execute("replace into chats values (?, ?)", [chat_id, json.dumps([m.to_dict() for m in history])])


@app.post("/api/chat")
async def chat(post: dict):
    chat_id = str(post.get("id") or uuid4())
    await stop(chat_id)  # useChat's stop() only drops the connection. Nothing below waits, so no post gets between.
    try:
        history = ui.extend_history(load(chat_id), post, needs_approval=needs_approval)
    except BlockfoldError as error:
        raise HTTPException(400, str(error)) from None
    store(chat_id, history)  # From now on, the same post is refused.

    async def save(run):
        del running[chat_id]
        store(chat_id, history + run.messages)
        app.state.db.execute("insert into prices values (?, ?)", [chat_id, price_of(run.usage_by_model)])

    turn = agent(history, TOOLS, {"research": research, "book": book})
    running[chat_id] = Broadcast(Run(turn, on_end=save, needs_approval=needs_approval))
    return await resume(chat_id)


@app.get("/api/chat/{chat_id}")
async def reload(chat_id: str):
    return ui.to_vercel(load(chat_id), needs_approval=needs_approval)


@app.get("/api/chat/{chat_id}/stream")
async def resume(chat_id: str):
    if chat_id not in running:
        return Response(status_code=204)
    events = ui.vercel(running[chat_id], history=load(chat_id))
    return StreamingResponse(events, headers=events.headers)


@app.post("/api/chat/{chat_id}/stop", status_code=204)
async def stop(chat_id: str):
    while chat_id in running:  # Another post may begin a turn while this one waits for the save.
        await running[chat_id].stop()


if __name__ == "__main__":
    serve(app)
