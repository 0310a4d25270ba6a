from tests.made_up.parts import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Call,
    Code,
    Image,
    Redacted,
    Search,
    Text,
    Thought,
    Unknown,
    Writer,
    has_call,
)


class Anthropic(Writer):
    kinds = (Thought, Redacted, Text, Search, Code, Call, Unknown)

    def write(self, parts):
        blocks = [block for index, part in enumerate(parts) for block in self._part(part, f"toolu_{index}")]
        runs = [
            [
                {"type": "content_block_start", "index": index, "content_block": block | opening},
                *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
                {"type": "content_block_stop", "index": index},
            ]
            for index, (block, opening, deltas) in enumerate(blocks)
        ]
        usage = {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": 1,
        }
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
        stop, counted = {"stop_reason": "tool_use" if has_call(parts) else "end_turn"}, {"output_tokens": OUTPUT_TOKENS}
        events = [{"type": "message_start", "message": head}, {"type": "ping"}, *self.interleave(runs)]
        events += [{"type": "message_delta", "delta": stop, "usage": counted}, {"type": "message_stop"}]
        return head | stop | {"content": [block for block, _, _ in blocks], "usage": usage | counted}, events

    def _call(self, kind, call_id, name, args):
        deltas = [
            {"type": "input_json_delta", "partial_json": p} for p in self.split(self.arguments(args) if args else "")
        ]
        return {"type": kind, "id": call_id, "name": name, "input": args}, {"input": {}}, deltas

    def _server_tool(self, call_id, name, args, content):
        result = {"type": f"{name}_tool_result", "tool_use_id": call_id, "content": content}
        return [self._call("server_tool_use", call_id, name, args), (result, {}, [])]

    def _part(self, part, call_id):
        match part:
            case Thought(text, signature):
                deltas = [{"type": "thinking_delta", "thinking": piece} for piece in self.split(text)]
                deltas.append({"type": "signature_delta", "signature": signature})
                return [
                    (
                        {"type": "thinking", "thinking": text, "signature": signature},
                        {"thinking": "", "signature": ""},
                        deltas,
                    )
                ]
            case Redacted(data):
                return [({"type": "redacted_thinking", "data": data}, {}, [])]
            case Text(text, urls):
                cited = {
                    "type": "web_search_result_location",
                    "title": "Page",
                    "cited_text": "said",
                    "encrypted_index": "aWR4",
                }
                notes = [cited | {"url": url} for url in urls]
                deltas = [{"type": "citations_delta", "citation": note} for note in notes]
                deltas += [{"type": "text_delta", "text": piece} for piece in self.split(text)]
                block = {"type": "text", "text": text} | ({"citations": notes} if notes else {})
                return [(block, {"text": "", "citations": []}, deltas)]
            case Search(query, urls):
                found = [
                    {"type": "web_search_result", "url": url, "title": "Page", "encrypted_content": "ZW5j"}
                    for url in urls
                ]
                return self._server_tool(call_id, "web_search", {"query": query}, found)
            case Code(code, output):
                ran = {"type": "code_execution_result", "stdout": output, "stderr": "", "return_code": 0, "content": []}
                return self._server_tool(call_id, "code_execution", {"code": code}, ran)
            case Call(name, args):
                return [self._call("tool_use", call_id, name, args)]
            case Unknown(note):
                return [
                    (
                        {"type": "novelty", "note": note},
                        {"note": ""},
                        [{"type": "novelty_delta", "note": p} for p in self.split(note)],
                    )
                ]


class Bedrock(Writer):
    kinds = (Thought, Redacted, Text, Search, Code, Call, Image, Unknown)

    def write(self, parts):
        blocks = [block for index, part in enumerate(parts) for block in self._part(part, f"tooluse_{index}")]
        runs = [
            [
                *([{"contentBlockStart": {"contentBlockIndex": index, "start": start}}] if start else []),
                *({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}} for delta in deltas),
                {"contentBlockStop": {"contentBlockIndex": index}},
            ]
            for index, (_, start, deltas) in enumerate(blocks)
        ]
        stop = {"stopReason": "tool_use" if has_call(parts) else "end_turn"}
        usage = {
            "inputTokens": INPUT_TOKENS - CACHED_TOKENS,
            "cacheReadInputTokens": CACHED_TOKENS,
            "outputTokens": OUTPUT_TOKENS,
        }
        events = [{"messageStart": {"role": "assistant"}}, *self.interleave(runs), {"messageStop": stop}]
        message = {"role": "assistant", "content": [block for block, _, _ in blocks]}
        return {"output": {"message": message}, **stop, "usage": usage}, [*events, {"metadata": {"usage": usage}}]

    def _call(self, call_id, name, args, **fields):
        call = {"toolUseId": call_id, "name": name, **fields}
        deltas = [{"toolUse": {"input": piece}} for piece in self.split(self.arguments(args) if args else "")]
        return {"toolUse": call | {"input": args}}, {"toolUse": call}, deltas

    def _server_tool(self, call_id, name, args, content):
        result = {"toolUseId": call_id, "type": f"{name}_result", "status": "success"}
        deltas = [{"toolResult": [entry]} for entry in content]
        call = self._call(call_id, name, args, type="server_tool_use")
        return [call, ({"toolResult": result | {"content": content}}, {"toolResult": result}, deltas)]

    def _part(self, part, call_id):
        match part:
            case Thought(text, signature):
                deltas = [*({"text": piece} for piece in self.split(text)), {"signature": signature}]
                thought = {"reasoningText": {"text": text, "signature": signature}}
                return [({"reasoningContent": thought}, None, [{"reasoningContent": delta} for delta in deltas])]
            case Redacted(data):
                deltas = [{"reasoningContent": {"redactedContent": piece}} for piece in self.split_bytes(data)]
                return [({"reasoningContent": {"redactedContent": data}}, None, deltas)]
            case Text(text, urls):
                notes = [{"title": "Page", "location": {"web": {"url": url}}} for url in urls]
                block = (
                    {"citationsContent": {"content": [{"text": text}], "citations": notes}} if notes else {"text": text}
                )
                return [
                    (block, None, [*({"citation": note} for note in notes), *({"text": p} for p in self.split(text))])
                ]
            case Search(query, urls):
                return self._server_tool(
                    call_id, "nova_grounding", {"query": query}, [{"json": {"url": url}} for url in urls]
                )
            case Code(code, output):
                return self._server_tool(call_id, "nova_code_interpreter", {"code": code}, [{"text": output}])
            case Call(name, args):
                return [self._call(call_id, name, args)]
            case Image(data):
                deltas = [{"image": {"source": {"bytes": piece}}} for piece in self.split_bytes(data)]
                return [({"image": {"format": "png", "source": {"bytes": data}}}, {"image": {"format": "png"}}, deltas)]
            case Unknown(note):
                return [({"novelty": {"note": note}}, {"novelty": {"note": note}}, [])]


class Ollama(Writer):
    kinds = (Thought, Text, Image, Call)
    joins = (Thought, Text)
    has_fixed_order = True
    signs = cites = False

    def write(self, parts):
        message, runs = {}, {}
        for part in parts:
            if isinstance(part, (Thought, Text)):
                field = "thinking" if isinstance(part, Thought) else "content"
                message[field], runs[field] = part.text, [{field: piece} for piece in self.split(part.text)]
                continue
            field = "images" if isinstance(part, Image) else "tool_calls"
            entry = part.data if field == "images" else {"function": {"name": part.name, "arguments": part.args}}
            message.setdefault(field, []).append(entry)
            runs.setdefault(field, []).append({field: [entry]})

        def line(fields, **ending):
            return {
                "model": "m",
                "message": {"role": "assistant", "content": "", **fields},
                "done": bool(ending),
                **ending,
            }

        ending = {"done_reason": "stop", "prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
        return line(message, **ending), [*map(line, self.interleave(runs.values())), line({}, **ending)]


class Cohere(Writer):
    kinds = (Thought, Text, Unknown, Call)
    has_fixed_order = True
    signs = False

    def write(self, parts):
        message, runs = {"role": "assistant", "content": [], "tool_calls": [], "citations": []}, []
        for position, part in enumerate(parts):
            if position == 0 and isinstance(part, Thought) and has_call(parts):
                message["tool_plan"] = part.text
                runs.append([self._event("tool-plan-delta", None, tool_plan=piece) for piece in self.split(part.text)])
            else:
                runs.append(self._call(part, message) if isinstance(part, Call) else self._content(part, message))
        usage = {
            "tokens": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
            "cached_tokens": CACHED_TOKENS,
        }
        ending = {"finish_reason": "TOOL_CALL" if has_call(parts) else "COMPLETE", "usage": usage}
        events = [self._event("message-start", None, role="assistant") | {"id": "c1"}, *self.interleave(runs)]
        return {"id": "c1", "message": message, **ending}, [*events, {"type": "message-end", "delta": ending}]

    def _event(self, kind, index, **message):
        return (
            {"type": kind}
            | ({} if index is None else {"index": index})
            | ({"delta": {"message": message}} if message else {})
        )

    def _call(self, part, message):
        index, text = len(message["tool_calls"]), self.arguments(part.args)
        call = {"id": f"call_{index}", "type": "function", "function": {"name": part.name, "arguments": ""}}
        message["tool_calls"].append(call | {"function": {"name": part.name, "arguments": text}})
        deltas = [
            self._event("tool-call-delta", index, tool_calls={"function": {"arguments": p}}) for p in self.split(text)
        ]
        return [self._event("tool-call-start", index, tool_calls=call), *deltas, self._event("tool-call-end", index)]

    def _content(self, part, message):
        index = len(message["content"])
        if isinstance(part, Unknown):
            message["content"].append({"type": "novelty", "note": part.note})
            return [
                self._event("content-start", index, content=message["content"][-1]),
                self._event("content-end", index),
            ]
        kind = "text" if isinstance(part, Text) else "thinking"
        message["content"].append({"type": kind, kind: part.text})
        events = [self._event("content-start", index, content={"type": kind, kind: ""})]
        events += [self._event("content-delta", index, content={kind: piece}) for piece in self.split(part.text)]
        if urls := getattr(part, "urls", ()):
            sources = [{"type": "document", "id": "doc", "document": {"url": url, "title": "Page"}} for url in urls]
            note = {"start": 0, "end": len(part.text), "text": part.text, "sources": sources, "content_index": index}
            message["citations"].append(note)
            events += [self._event("citation-start", 0, citations=note), self._event("citation-end", 0)]
        return [*events, self._event("content-end", index)]
