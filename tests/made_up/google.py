from tests.made_up.parts import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Audio,
    Call,
    Code,
    Image,
    Search,
    Text,
    Thought,
    Unknown,
    Writer,
    has_call,
)


def _leaves(value, path):
    if isinstance(value, dict):
        return [leaf for key in value for leaf in _leaves(value[key], f"{path}['{_quoted(key)}']")]
    if isinstance(value, list):
        return [leaf for position, item in enumerate(value) for leaf in _leaves(item, f"{path}[{position}]")]
    return [(path, value)]


def _quoted(key):
    return key.replace("\\", "\\\\").replace("'", "\\'")


def _has_paths(value):
    """JSON paths cannot say that a container is empty."""
    children = list(value.values()) if isinstance(value, dict) else value
    return not isinstance(children, list) or (bool(children) and all(map(_has_paths, children)))


class Gemini(Writer):
    kinds = (Thought, Search, Text, Code, Image, Audio, Call, Unknown)
    joins = (Thought, Search, Text)
    has_fixed_order = True

    def write(self, parts):
        whole, streamed, grounding = [], [], {}
        for part in parts:
            if isinstance(part, Search):
                grounding = {"webSearchQueries": [part.query], "groundingChunks": self._chunks(part.urls)}
                continue
            natives, pieces = self._part(part)
            if isinstance(part, Text) and part.urls:
                segment = {"endIndex": len(part.text.encode()), "text": part.text}
                numbers = [
                    [chunk["web"]["uri"] for chunk in grounding["groundingChunks"]].index(url) for url in part.urls
                ]
                grounding["groundingSupports"] = [{"segment": segment, "groundingChunkIndices": numbers}]
            whole += natives
            streamed += pieces or natives

        def response(natives, tokens, **candidate):
            usage = {
                "promptTokenCount": INPUT_TOKENS,
                "cachedContentTokenCount": CACHED_TOKENS,
                "candidatesTokenCount": tokens,
            }
            candidates = [{"content": {"role": "model", "parts": natives}, "index": 0, **candidate}]
            return {"candidates": candidates, "usageMetadata": usage, "modelVersion": "m", "responseId": "r1"}

        ending = {"finishReason": "STOP"} | ({"groundingMetadata": grounding} if grounding else {})
        events = [response([native], min(count, OUTPUT_TOKENS)) for count, native in enumerate(streamed)]
        return response(whole, OUTPUT_TOKENS, **ending), [*events, response([{"text": ""}], OUTPUT_TOKENS, **ending)]

    def limit(self, parts):
        """Gemini cites only what its search found."""
        found = [url for part in parts if isinstance(part, Search) for url in part.urls]
        return [Text(p.text, tuple(url for url in p.urls if url in found)) if isinstance(p, Text) else p for p in parts]

    def _chunks(self, urls):
        return [{"web": {"uri": url, "title": "Page"}} for url in urls]

    def _part(self, part):
        match part:
            case Thought(text, signature):
                pieces = [{"text": piece, "thought": True} for piece in [*self.split(text), ""]]
                pieces[self.rng.choice([0, -1])]["thoughtSignature"] = signature
                return [{"text": text, "thought": True, "thoughtSignature": signature}], pieces
            case Text(text):
                return [{"text": text}], [{"text": piece} for piece in self.split(text)]
            case Code(code, output):
                result = {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": output}}
                return [{"executableCode": {"language": "PYTHON", "code": code}}, result], None
            case Image(data) | Audio(data):
                return [
                    {"inlineData": {"mimeType": "image/png" if isinstance(part, Image) else "audio/wav", "data": data}}
                ], None
            case Call(name, args):
                streams = self.wild and _has_paths(args) and self.rng.random() < 0.7
                return [{"functionCall": {"name": name, "args": args}}], streams and self._partial_args(name, args)
            case Unknown(note):
                return [{"novelty": {"note": note}}], None

    def _partial_args(self, name, args):
        runs = []
        for path, value in _leaves(args, "$"):
            if isinstance(value, str):
                entries = [
                    *({"stringValue": piece, "willContinue": True} for piece in self._split(value)),
                    {"stringValue": ""},
                ]
            else:
                entries = [{{bool: "boolValue", type(None): "nullValue"}.get(type(value), "numberValue"): value}]
            runs.append([{"partialArgs": [{"jsonPath": path, **entry}], "willContinue": True} for entry in entries])
        return [{"functionCall": call} for call in ({"name": name, "willContinue": True}, *self.interleave(runs), {})]


class Interactions(Writer):
    kinds = (Thought, Text, Search, Code, Call, Image, Audio, Unknown)

    def write(self, parts):
        steps = [step for index, part in enumerate(parts) for step in self._part(part, f"id{index}")]
        runs = [
            [
                {"event_type": "step.start", "index": index, "step": opening},
                *({"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas),
                {"event_type": "step.stop", "index": index},
            ]
            for index, (_, opening, deltas) in enumerate(steps)
        ]
        usage = {
            "total_input_tokens": INPUT_TOKENS,
            "total_cached_tokens": CACHED_TOKENS,
            "total_output_tokens": OUTPUT_TOKENS,
        }
        head = {"id": "v1_1", "object": "interaction", "model": "m", "status": "in_progress"}
        last = head | {"status": "requires_action" if has_call(parts) else "completed", "usage": usage}
        events = [{"event_type": "interaction.created", "interaction": head}, *self.interleave(runs)]
        return last | {"steps": [step for step, _, _ in steps]}, [
            *events,
            {"event_type": "interaction.completed", "interaction": last},
        ]

    def _tool(self, name, call_id, arguments, result):
        call, answer = {"type": f"{name}_call", "id": call_id}, {"type": f"{name}_result", "call_id": call_id}
        return [
            (call | {"arguments": arguments}, call, [{"type": call["type"], "arguments": arguments}]),
            (answer | {"result": result}, answer, [{"type": answer["type"], "result": result}]),
        ]

    def _output(self, content, deltas):
        return [({"type": "model_output", "content": [content]}, {"type": "model_output"}, deltas)]

    def _part(self, part, call_id):
        match part:
            case Thought(text, signature):
                deltas = [
                    {"type": "thought_summary", "content": {"type": "text", "text": piece}}
                    for piece in self.split(text)
                ]
                step = {"type": "thought", "summary": [{"type": "text", "text": text}], "signature": signature}
                return [(step, {"type": "thought"}, [*deltas, {"type": "thought_signature", "signature": signature}])]
            case Text(text, urls):
                notes = [
                    {"type": "url_citation", "url": url, "title": "Page", "end_index": len(text.encode())}
                    for url in urls
                ]
                deltas = [{"type": "text", "text": piece} for piece in self.split(text)]
                deltas.append({"type": "text_annotation_delta", "annotations": notes})
                return self._output({"type": "text", "text": text, "annotations": notes}, deltas)
            case Search(query, urls):
                return self._tool("google_search", call_id, {"queries": [query]}, [{"url": url} for url in urls])
            case Code(code, output):
                return self._tool("code_execution", call_id, {"code": code}, output)
            case Call(name, args):
                call = {"type": "function_call", "id": call_id, "name": name, "arguments": {}}
                deltas = [{"type": "arguments_delta", "arguments": piece} for piece in self.split(self.arguments(args))]
                return [(call | {"arguments": args}, call, deltas)]
            case Image(data):
                image = {"type": "image", "mime_type": "image/png", "data": data}
                return self._output(image, [image])
            case Audio(data):
                audio = {"type": "audio", "mime_type": "audio/l16"}
                return self._output(
                    audio | {"data": data}, [audio | {"data": piece} for piece in self.split_bytes(data)]
                )
            case Unknown(note):
                return [({"type": "novelty", "note": note}, {"type": "novelty"}, [{"type": "novelty", "note": note}])]
