import json

from tests.made_up.parts import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Audio,
    Call,
    Code,
    Image,
    Redacted,
    Refusal,
    Search,
    Text,
    Thought,
    Unknown,
    Writer,
    has_call,
)


def _usage(input_key, output_key):
    counts = {input_key: INPUT_TOKENS, output_key: OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    return counts | {f"{input_key}_details": {"cached_tokens": CACHED_TOKENS}}


def _cited(part):
    return [{"url": url, "title": "Page", "start_index": 0, "end_index": len(part.text)} for url in part.urls]


class Chat(Writer):
    kinds = (Thought, Redacted, Search, Code, Text, Unknown, Refusal, Audio, Image, Call)
    joins = (Text, Refusal, Audio)
    has_fixed_order = True
    _LISTS = ("reasoning_details", "executed_tools", "content", "images", "tool_calls")
    _calls = -1

    def write(self, parts):
        message, runs = {"role": "assistant"}, {}
        for index, part in enumerate(parts):
            field, value, deltas = self._part(part, index)
            message[field] = [*message.get(field, []), value] if field in self._LISTS else value
            # Entries of one list come in order, except for calls, which have an index to go by.
            runs.setdefault(index if field == "tool_calls" else field, []).extend(deltas)
            if isinstance(part, Text) and part.urls:
                message["annotations"] = [{"type": "url_citation", "url_citation": cited} for cited in _cited(part)]
                runs[field].append({"annotations": message["annotations"]})
        if len(message.get("content", ())) == 1 and message["content"][0]["type"] == "text":
            message["content"] = message["content"][0]["text"]
        head, finish = {"id": "chatcmpl-1", "created": 1, "model": "m"}, "tool_calls" if has_call(parts) else "stop"
        usage = {"usage": _usage("prompt_tokens", "completion_tokens")}
        deltas = [{"role": "assistant"}, *self.interleave(runs.values())]
        choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
        choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
        chunk = head | {"object": "chat.completion.chunk"}
        events = [*(chunk | {"choices": each} for each in choices), chunk | {"choices": []} | usage]
        return head | usage | {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        }, events

    def _part(self, part, index):
        match part:
            case Thought(text, signature):
                detail = {"type": "reasoning.text", "index": index}
                deltas = [{"reasoning": p, "reasoning_details": [detail | {"text": p}]} for p in self.split(text)]
                deltas.append({"reasoning_details": [detail | {"signature": signature}]})
                return "reasoning_details", detail | {"text": text, "signature": signature}, deltas
            case Redacted(data):
                detail = {"type": "reasoning.encrypted", "index": index, "data": data}
                return "reasoning_details", detail, [{"reasoning_details": [detail]}]
            case Search(query, urls):
                tool = {"index": index, "type": "search", "arguments": json.dumps({"query": query})}
                done = tool | {"output": "found", "search_results": {"results": [{"url": url} for url in urls]}}
                return "executed_tools", done, [{"executed_tools": [tool]}, {"executed_tools": [done]}]
            case Code(code, output):
                done = {"index": index, "type": "python", "arguments": json.dumps({"code": code}), "output": output}
                return "executed_tools", done, [{"executed_tools": [done]}]
            case Text(text):
                return "content", {"type": "text", "text": text}, [{"content": piece} for piece in self.split(text)]
            case Unknown(note):
                return "content", {"type": "novelty", "note": note}, [{"content": [{"type": "novelty", "note": note}]}]
            case Refusal(text):
                return "refusal", text, [{"refusal": piece} for piece in self.split(text)]
            case Audio(data):
                deltas = [
                    {"id": "audio_1", "transcript": "h"},
                    *({"data": p} for p in self.split_bytes(data)),
                    {"transcript": "i"},
                ]
                return (
                    "audio",
                    {"id": "audio_1", "data": data, "transcript": "hi"},
                    [{"audio": delta} for delta in deltas],
                )
            case Image(data):
                image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
                return "images", image, [{"images": [image]}]
            case Call(name, args):
                text, call = self.arguments(args), {"id": f"call_{index}", "type": "function"}
                entries = [call | {"function": {"name": name, "arguments": ""}}]
                entries += [{"function": {"arguments": piece}} for piece in self.split(text)]
                self._calls += 1
                deltas = [{"tool_calls": [{"index": self._calls, **entry}]} for entry in entries]
                return "tool_calls", call | {"function": {"name": name, "arguments": text}}, deltas


class Responses(Writer):
    kinds = (Thought, Redacted, Text, Refusal, Search, Code, Call, Image, Unknown)

    def write(self, parts):
        items, runs = [], []
        for index, part in enumerate(parts):
            item, opening, steps = self._part(part, index)
            item = {"id": f"item_{index}", **item}
            done = item | {"encrypted_content": "ZG9uZQ=="} if "encrypted_content" in item else item
            steps = [(kind, {"item_id": item["id"], **fields}) for kind, fields in steps]
            steps = [("output_item.added", {"item": item | opening}), *steps, ("output_item.done", {"item": done})]
            runs.append([{"type": f"response.{kind}", "output_index": index, **fields} for kind, fields in steps])
            items.append(item)
        head = {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": "in_progress",
            "output": [],
        }
        body = head | {"status": "completed", "output": items, "usage": _usage("input_tokens", "output_tokens")}
        events = [{"type": "response.created", "response": head}, *self.interleave(runs)]
        events.append({"type": "response.completed", "response": body})
        return body, [event | {"sequence_number": number} for number, event in enumerate(events)]

    def _streamed(self, name, field, text, **place):
        deltas = [(f"{name}.delta", {"delta": piece, **place}) for piece in self.split(text)]
        return [*deltas, (f"{name}.done", {field: text, **place})]

    def _part(self, part, index):
        done, started = {"status": "completed"}, {"status": "in_progress"}
        match part:
            case Thought(text, signature):
                item = {
                    "type": "reasoning",
                    "summary": [{"type": "summary_text", "text": text}],
                    "encrypted_content": signature,
                }
                steps = self._streamed("reasoning_summary_text", "text", text, summary_index=0)
                return item, {"summary": [], "encrypted_content": "YWRkZWQ="}, steps
            case Redacted(data):
                return {"type": "reasoning", "summary": [], "encrypted_content": data}, {}, []
            case Text(text) | Refusal(text):
                kind, field = ("output_text", "text") if isinstance(part, Text) else ("refusal", "refusal")
                notes = [{"type": "url_citation", **cited} for cited in _cited(part)] if field == "text" else []
                blank = {"type": kind, field: ""} | ({"annotations": []} if field == "text" else {})
                content = blank | {field: text} | ({"annotations": notes} if notes else {})
                steps = [("content_part.added", {"part": blank, "content_index": 0})]
                steps += self._streamed(kind, field, text, content_index=0)
                steps += [("output_text.annotation.added", {"annotation": note, "content_index": 0}) for note in notes]
                steps.append(("content_part.done", {"part": content, "content_index": 0}))
                return (
                    {"type": "message", "role": "assistant", "content": [content], **done},
                    {"content": [], **started},
                    steps,
                )
            case Search(query, urls):
                action = {"type": "search", "query": query, "sources": [{"type": "url", "url": url} for url in urls]}
                item = {"type": "web_search_call", "action": action, **done}
                return item, {"action": None, **started}, [("web_search_call.searching", {})]
            case Code(code, output):
                item = {"type": "code_interpreter_call", "container_id": "box", "code": code, **done}
                item["outputs"] = [{"type": "logs", "logs": output}]
                return (
                    item,
                    {"code": "", "outputs": [], **started},
                    self._streamed("code_interpreter_call_code", "code", code),
                )
            case Call(name, args):
                text = self.arguments(args)
                item = {"type": "function_call", "call_id": f"call_{index}", "name": name, "arguments": text, **done}
                return item, {"arguments": "", **started}, self._streamed("function_call_arguments", "arguments", text)
            case Image(data):
                preview = (
                    "image_generation_call.partial_image",
                    {"partial_image_b64": "QUJD", "partial_image_index": 0},
                )
                item = {"type": "image_generation_call", "result": data, "output_format": "png", **done}
                return item, {"result": None, **started}, [preview] * self.rng.randint(0, 2)
            case Unknown(note):
                return {"type": "novelty", "note": note}, {"note": ""}, []
