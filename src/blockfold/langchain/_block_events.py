"""One answer in version 3 of `astream_events`, where each block has a start, deltas and a finish, as chunks."""

from langchain_core import messages as lc
from langchain_core.language_models.chat_model_stream import ChatModelStream
from langchain_core.messages.tool import tool_call_chunk

from blockfold._chunks.chunk import Chunk
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold._messages.message import Message
from blockfold.langchain._converter import ChunkConverter
from blockfold.langchain._messages import from_langchain

_PROSE_OF_DELTA = {"text-delta": "text", "reasoning-delta": "reasoning"}


class BlockEventConverter:
    """Gives the chunks for each event. Prose and arguments go out live, and LangChain assembles the final message."""

    def __init__(self) -> None:
        self._live = ChunkConverter()
        self._assembler = ChatModelStream()

    def add(self, event: JSON) -> list[Chunk]:
        self._assembler.dispatch(event)
        part = _live_part(event)
        return self._live.add(part) if part else []

    def end(self) -> Chunk:
        """The chunk that completes the answer, once `message-finish` has been added."""
        return self._live.end_as(_final_message(self._assembler.output))


def _live_part(event: JSON) -> lc.AIMessageChunk | None:
    """What a block's start or delta adds, as `model.astream` would have given it."""
    index = event.get("index")
    if event["event"] == "content-block-start":
        block = get.optional_obj(event, "content")
        if block.get("type") == "tool_call_chunk":
            return _call_part(block, index)
        return lc.AIMessageChunk(content=[block | {"index": index}])
    delta = get.optional_obj(event, "delta")
    if kind := _PROSE_OF_DELTA.get(get.text(delta, "type")):
        return lc.AIMessageChunk(content=[{"type": kind, kind: get.text(delta, kind), "index": index}])
    return _call_part(delta, index) if delta.get("type") == "tool-call-delta" else None


def _call_part(fields: JSON, index: int | None) -> lc.AIMessageChunk:
    call = tool_call_chunk(id=fields.get("id"), name=fields.get("name"), args=fields.get("args"), index=index)
    return lc.AIMessageChunk(content=[], tool_call_chunks=[call])


def _final_message(message: lc.AIMessage) -> Message:
    """The assembled answer, without its stream's indexes.

    The reasoning of DeepSeek, Groq and Ollama is both a block and `reasoning_content`, and is read from the latter.
    """
    if isinstance(message.content, str):
        return from_langchain(message)
    thought = message.additional_kwargs.get("reasoning_content")
    blocks = [
        {key: value for key, value in block.items() if key != "index"}
        for block in message.content
        if isinstance(block, dict) and not (thought and block.get("reasoning") == thought)
    ]
    return from_langchain(message.model_copy(update={"content": blocks}))
