"""The smallest back end for the AI SDK's `useChat`, which posts to /api/chat.

python -m examples.use_chat        # a made-up model, with no key
python -m examples.use_chat --base-url http://localhost:11434/v1 --model qwen3
"""

import argparse

import httpx
import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from blockfold import BlockfoldError, Chunk, Run, stream, ui
from examples import provider

app = FastAPI()


class Post(BaseModel):
    messages: list


async def turn(history):
    if not app.state.options.base_url:
        words = f"You have sent {len(history)} messages, and the last says: {history[-1].text}".split()
        yield stream([*(Chunk([{"type": "text", "index": 0, "text": f"{w} "}]) for w in words), Chunk(complete=True)])
        return
    async with httpx.AsyncClient(timeout=120) as client:
        yield await provider.ask(client, app.state.options, history, [])


@app.post("/api/chat")
async def chat(post: Post):
    try:
        history = ui.from_vercel(post.messages)
    except BlockfoldError as error:
        raise HTTPException(400, str(error)) from None
    if not history:
        raise HTTPException(400, "there is no message")
    events = ui.vercel(Run(turn(history)))
    return StreamingResponse(events, headers=events.headers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    provider.add_arguments(parser)
    parser.add_argument("--port", type=int, default=8000)
    app.state.options = provider.parse(parser)
    uvicorn.run(app, host="127.0.0.1", port=app.state.options.port)
