"""Made-up streams with the fields that the providers really send, as one event a read."""

import json
import random
import struct
from itertools import cycle, islice
from typing import NamedTuple
from zlib import crc32

WORDS = [" the", " tide", " turns", " at", " noon", ",", " and", " we", " walk", " back", ".", "\n\n"]
ARGUMENT_DELTA = 8


class Workload(NamedTuple):
    dialect: str
    kind: str  # "text" or "args"
    events: list[bytes]
    answer: object  # The text, or the arguments.

    def reads(self, size: int | None = None) -> list[bytes]:
        if size is None:
            return self.events
        data = b"".join(self.events)
        return [data[start : start + size] for start in range(0, len(data), size)]


def text(dialect: str, deltas: int) -> Workload:
    pieces = list(islice(cycle(WORDS), deltas))
    return Workload(dialect, "text", list(BUILDERS[dialect](pieces, False)), "".join(pieces))


def arguments(dialect: str, size: int) -> Workload:
    answer = {"path": "notes.md", "content": "".join(islice(cycle(WORDS), size // 4))[:size]}
    return Workload(dialect, "args", list(BUILDERS[dialect](in_deltas(json.dumps(answer)), True)), answer)


def in_deltas(document: str) -> list[str]:
    return [document[start : start + ARGUMENT_DELTA] for start in range(0, len(document), ARGUMENT_DELTA)]


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def sse(event: dict, name_key: str | None = None) -> bytes:
    name = b"event: %s\n" % event[name_key].encode() if name_key else b""
    return name + b"data: " + compact(event) + b"\n\n"


def padding(position: int) -> str:
    return "".join(random.Random(position).choices("abcdefghijklmnopqrstuvwxyz", k=1 + position % 14))


def openai_chat(pieces, is_call):
    head = {
        "id": "chatcmpl-CMKAtIAKW1eiFzDAZmCdeM2hVbN0w",
        "object": "chat.completion.chunk",
        "created": 1790000000,
        "model": "gpt-4o-2024-08-06",
        "service_tier": "default",
        "system_fingerprint": "fp_f33640a400",
    }

    def event(delta, position=0, finish_reason=None):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return sse(head | {"choices": [choice], "usage": None, "obfuscation": padding(position)})

    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "write", "arguments": ""}}
    yield event({"role": "assistant"} | ({"tool_calls": [call]} if is_call else {"content": ""}))
    for position, piece in enumerate(pieces):
        yield event(
            {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} if is_call else {"content": piece},
            position,
        )
    yield event({}, finish_reason="tool_calls" if is_call else "stop")
    yield sse(head | {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}})
    yield b"data: [DONE]\n\n"


def openai_responses(pieces, is_call):
    numbers = iter(range(10**9))

    def event(kind, **fields):
        return sse({"type": f"response.{kind}", "sequence_number": next(numbers), **fields}, "type")

    response = {"id": "resp_1", "object": "response", "created_at": 1790000000, "model": "gpt-5", "output": []}
    response |= {"status": "in_progress", "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    whole, item_id = "".join(pieces), "msg_0850765c843cca5300699cc47c1f3c8190a1"
    place = {"item_id": item_id, "output_index": 0}
    yield event("created", response=response)
    if is_call:
        item = {"id": item_id, "type": "function_call", "call_id": "call_1", "name": "write", "arguments": ""}
        yield event("output_item.added", output_index=0, item=item)
        for position, piece in enumerate(pieces):
            yield event("function_call_arguments.delta", **place, delta=piece, obfuscation=padding(position))
        yield event("function_call_arguments.done", **place, name="write", arguments=whole)
        item = item | {"arguments": whole, "status": "completed"}
    else:
        item = {"id": item_id, "type": "message", "role": "assistant", "status": "in_progress", "content": []}
        part, place = {"type": "output_text", "text": "", "annotations": []}, place | {"content_index": 0}
        yield event("output_item.added", output_index=0, item=item)
        yield event("content_part.added", **place, part=part)
        for position, piece in enumerate(pieces):
            yield event("output_text.delta", **place, delta=piece, logprobs=[], obfuscation=padding(position))
        yield event("output_text.done", **place, text=whole, logprobs=[])
        yield event("content_part.done", **place, part=part | {"text": whole})
        item = item | {"content": [part | {"text": whole}], "status": "completed"}
    yield event("output_item.done", output_index=0, item=item)
    usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    yield event("completed", response=response | {"status": "completed", "output": [item], "usage": usage})


def anthropic_stream(blocks, stop_reason="end_turn"):
    """`blocks` are (opening block, deltas) pairs."""
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []}
    yield sse(
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 9, "output_tokens": 1}}}, "type"
    )
    for index, (block, deltas) in enumerate(blocks):
        yield sse({"type": "content_block_start", "index": index, "content_block": block}, "type")
        for delta in deltas:
            yield sse({"type": "content_block_delta", "index": index, "delta": delta}, "type")
        yield sse({"type": "content_block_stop", "index": index}, "type")
    yield sse({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}}, "type")
    yield sse({"type": "message_stop"}, "type")


def anthropic(pieces, is_call):
    if is_call:
        block = {"type": "tool_use", "id": "toolu_1", "name": "write", "input": {}}
        return anthropic_stream(
            [(block, ({"type": "input_json_delta", "partial_json": p} for p in pieces))], "tool_use"
        )
    return anthropic_stream([({"type": "text", "text": ""}, ({"type": "text_delta", "text": p} for p in pieces))])


def gemini(pieces, is_call):
    for count, piece in enumerate(pieces, 1):
        candidate = {"content": {"parts": [{"text": piece}], "role": "model"}, "index": 0}
        usage = {"promptTokenCount": 9, "candidatesTokenCount": count, "totalTokenCount": 9 + count}
        usage["promptTokensDetails"] = [{"modality": "TEXT", "tokenCount": 9}]
        event = {"candidates": [candidate | ({"finishReason": "STOP"} if count == len(pieces) else {})]}
        event |= {"usageMetadata": usage, "modelVersion": "gemini-2.5-flash", "responseId": "MYpyavqkHYKPjrEPit_LoAY"}
        yield b"data: " + compact(event) + b"\r\n\r\n"


def gemini_interactions(pieces, is_call):
    def event(kind, **fields):
        return sse({**fields, "event_type": kind}, "event_type")

    call = {"type": "function_call", "id": "c1", "name": "write", "arguments": {}}
    yield event("interaction.created", interaction={"id": "v1_1", "model": "gemini-2.5-flash"})
    yield event("step.start", index=0, step=call if is_call else {"type": "model_output"})
    for piece in pieces:
        delta = {"arguments": piece, "type": "arguments_delta"} if is_call else {"text": piece, "type": "text"}
        yield event("step.delta", index=0, delta=delta)
    yield event("step.stop", index=0)
    yield event("interaction.completed", interaction={"id": "v1_1", "status": "completed"})


def bedrock_converse(pieces, is_call):
    def frame(kind, payload, position=0):
        named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            struct.pack(f">B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode()) for k, v in named.items()
        )
        body = compact(payload | {"p": padding(position)})
        prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        start = prelude + struct.pack(">I", crc32(prelude)) + headers + body
        return start + struct.pack(">I", crc32(start))

    yield frame("messageStart", {"role": "assistant"})
    if is_call:
        yield frame(
            "contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": {"name": "write", "toolUseId": "t1"}}}
        )
    for position, piece in enumerate(pieces):
        delta = {"toolUse": {"input": piece}} if is_call else {"text": piece}
        yield frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}, position)
    yield frame("contentBlockStop", {"contentBlockIndex": 0})
    yield frame("messageStop", {"stopReason": "tool_use" if is_call else "end_turn"})
    yield frame("metadata", {"usage": {"inputTokens": 9, "outputTokens": 1}})


def ollama(pieces, is_call):
    for position, piece in enumerate([*pieces, ""]):
        line = {"model": "llama3", "created_at": f"2026-03-01T10:00:00.{position:06}Z"}
        yield compact(line | {"message": {"role": "assistant", "content": piece}, "done": not piece}) + b"\n"


def cohere(pieces, is_call):
    def event(kind, message, **fields):
        return sse({"type": kind, **fields, "delta": {"message": message}}, "type")

    yield event("message-start", {"role": "assistant"}, id="c1")
    if is_call:
        yield event("tool-call-start", {"tool_calls": {"id": "c1", "function": {"name": "write"}}}, index=0)
        yield from (event("tool-call-delta", {"tool_calls": {"function": {"arguments": p}}}, index=0) for p in pieces)
    else:
        yield event("content-start", {"content": {"type": "text", "text": ""}}, index=0)
        yield from (event("content-delta", {"content": {"text": piece}}, index=0) for piece in pieces)
    yield sse({"type": "tool-call-end" if is_call else "content-end", "index": 0}, "type")
    yield sse({"type": "message-end", "delta": {"finish_reason": "TOOL_CALL" if is_call else "COMPLETE"}}, "type")


BUILDERS = {
    builder.__name__.replace("_", "-"): builder
    for builder in (
        openai_chat,
        openai_responses,
        anthropic,
        gemini,
        gemini_interactions,
        bedrock_converse,
        ollama,
        cohere,
    )
}
MAIN_DIALECTS = ("openai-chat", "openai-responses", "anthropic")
WHOLE_CALLS_ONLY = ("gemini", "ollama")


def many_blocks(count: int) -> Workload:
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": "word "}])] * count
    return Workload("anthropic", "text", list(anthropic_stream(blocks)), "word " * count)


def many_citations(count: int) -> Workload:
    def deltas(number):
        citation = {"type": "web_search_result_location", "url": f"https://example.com/{number}", "cited_text": "word"}
        return {"type": "text_delta", "text": "word "}, {"type": "citations_delta", "citation": citation}

    block = {"type": "text", "text": ""}, [delta for number in range(count) for delta in deltas(number)]
    return Workload("anthropic", "text", list(anthropic_stream([block])), "word " * count)


def one_event(size: int) -> Workload:
    return Workload("anthropic", "text", list(anthropic(["x" * size], False)), "x" * size)


def _chat_stream(events) -> list[bytes]:
    return [*(sse({"id": "c1", "model": "m", **event}) for event in events), b"data: [DONE]\n\n"]


def name_in_pieces(count: int) -> Workload:
    functions = [{"name": "f"}, *[{"name": "ab"}] * count, {"arguments": '{"n": 1}'}]
    events = ({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": each}]}}]} for each in functions)
    return Workload("openai-chat", "args", _chat_stream(events), {"n": 1})


def many_usage_keys(count: int) -> Workload:
    usages = ({"prompt_tokens": 9, "completion_tokens": number, f"key_{number}": 1} for number in range(count))
    events = ({"choices": [{"delta": {"content": "word "}}], "usage": usage} for usage in usages)
    return Workload("openai-chat", "text", _chat_stream(events), "word " * count)
