"""An answer as the chat API's chunks and body."""

import time

from blockfold._chunks import make
from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import SIGNATURE_KEYS, extras_of, streamed_text, without
from blockfold._contracts.arranging import function_call
from blockfold._contracts.encoder import PIECE, DialectEncoder, Ending, Heading, Seal, Stretch
from blockfold._contracts.failure import Failure
from blockfold._contracts.outbound import own_message
from blockfold._dialects.openai.chat import history, thoughts
from blockfold._dialects.openai.formats import custom_input, error_response, is_custom, url_citation, usage_fields
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._wire.writing import DONE, frame
from blockfold.blocks import UsageMetadata

_REASONS = {"tool_call": "tool_calls", "context_exceeded": "length"}
_PLAIN_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_OWN = own_message("openai-chat")


class ChatEncoder(DialectEncoder):
    """Writes deltas of one choice. What a delta cannot add to goes out with the finish reason."""

    error_response = staticmethod(error_response)
    has_text_arguments = True

    def __init__(self, heading: Heading) -> None:
        super().__init__(heading)
        answer_id = heading.id or self.made_up_id("chatcmpl")
        self._head = {"id": answer_id, "created": int(time.time()), "model": heading.model or "unknown"}
        self._entries: list[Stretch] = []
        self._signed: dict[Stretch, JSON] = {}  # What has gone out of each reasoning block, apart from its text.
        self._calls: list[JSON] = []
        self._closing: JSON = {}  # The fields of the message that go out with the finish reason.
        self._outcome: JSON = {}
        self._reason = ""

    def needs_seal(self, has_split_block: bool) -> bool:
        """Most clients echo no field of a chat server's own."""
        return True

    def _frame(self, delta: JSON, reason: str | None = None, **fields: object) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
        return frame({**self._head, "object": "chat.completion.chunk", "choices": choices, **fields})

    def begin(self) -> None:
        self.frames.append(self._frame({"role": "assistant"}))

    def _reasoning_field(self) -> str:
        own = self.heading.metadata.get("reasoning_field") if self.is_native else None
        return own if own in _PLAIN_FIELDS else "reasoning_content"

    def _is_detail(self, block: Fragment) -> bool:
        return self.is_native and "block_type" in extras_of(block)

    def open_prose(self, entry: Stretch) -> None:
        self._entries.append(entry)
        block = entry.block()
        if entry.kind != "reasoning":
            self.expect_pieces(self._frame({"content" if entry.kind == "text" else "refusal": PIECE}))
        elif self._is_detail(block):
            # A signature ends its block, so it follows the text. OpenAI's SDK needs an index in each entry.
            unsigned = block | {"reasoning": PIECE, "extras": get.non_empty(extras_of(block), SIGNATURE_KEYS)}
            (detail,) = thoughts.signed_fields(_OWN.holding(unsigned))["reasoning_details"]
            self.expect_pieces(self._frame({"reasoning_details": [{"index": 0} | detail]}))
        else:
            self.expect_pieces(self._frame({self._reasoning_field(): PIECE}))

    def close_prose(self, entry: Stretch) -> None:
        self._send_signature(entry)

    def _send_signature(self, entry: Stretch) -> None:
        if entry.kind != "reasoning" or not self.is_native:
            return
        fields = get.non_empty(thoughts.signed_fields(_OWN.holding(without(entry.block(), "reasoning"))))
        if fields != self._signed.get(entry, {}):
            self._signed[entry] = fields
            lists = {key: [{"index": 0} | value[0]] for key, value in fields.items() if isinstance(value, list)}
            self.frames.append(self._frame(fields | lists))

    def open_call(self, call: Fragment, seal: Seal) -> None:
        call, index = call | {"id": f"{call['id']}{seal.text}"}, len(self._calls)
        if is_custom(call):  # It is whole by now, since its input cannot stream out of JSON.
            native = history.custom_call(call, custom_input(call))
            self.expect_no_pieces()
        else:
            native = function_call(call | {"args": {}})
            native["function"]["arguments"] = ""  # They follow in pieces.
            native |= self._own_fields(call)
            self.expect_pieces(self._frame({"tool_calls": [{"index": index, "function": {"arguments": PIECE}}]}))
        self._calls.append(native)
        self.frames.append(self._frame({"tool_calls": [{"index": index, **native}]}))

    def _own_fields(self, call: Fragment) -> JSON:
        return get.non_empty(history.call_extras(_OWN, call), ("block_type",)) if self.is_native else {}

    def close_call(self, call: Fragment) -> None:
        if "function" in self._calls[-1]:
            self._calls[-1]["function"]["arguments"] = make.arguments(call["args"])

    def put(self, entry: Stretch) -> None:
        """These wait for the end: OpenAI's SDK cannot add up a list whose entries have no index."""
        self._entries.append(entry)

    def _of_type(self, *kinds: str) -> list[Fragment]:
        return [entry.block() for entry in self._entries if entry.kind in kinds]

    def finish(self, ending: Ending, usage: UsageMetadata | None, seal: Seal) -> None:
        for entry in self._entries:
            self._send_signature(entry)
        images = [block for block in self._of_type("image") if "base64" in block or "url" in block]
        self._closing = get.non_empty({"annotations": self._annotations(), "images": list(map(self._image, images))})
        self._outcome = {"usage": usage_fields(usage, "prompt_tokens", "completion_tokens")} if usage else {}
        if self.is_native:
            self._closing |= get.non_empty({"audio": self._audio(), "executed_tools": self._executed_tools()})
            self._outcome |= get.non_empty({"search_results": self._sources()})
        if seal.text and not self.is_native:  # The calls have gone out, and this is the field that most clients echo.
            self._closing["reasoning_details"] = [{"index": 0, "type": "reasoning.encrypted", "data": seal.text}]
        self._reason = _REASONS.get(ending, ending)
        self.frames += [self._frame(self._closing, self._reason, **self._outcome), DONE]

    def _notes(self) -> list[tuple[Stretch, AnyAnnotation]]:
        texts = (entry for entry in self._entries if entry.kind == "text")
        return [(entry, note) for entry in texts for note in entry.block().get("annotations", ())]

    def _is_source(self, note: AnyAnnotation) -> bool:
        """Perplexity lists its sources beside the choices, with no offsets."""
        return self.is_native and "url" in note and "end_index" not in note

    def _sources(self) -> list[JSON]:
        notes = (note for _, note in self._notes() if self._is_source(note))
        return [
            note.get("extras", {}) | get.only(note, "url", "title") | get.non_empty({"snippet": note.get("cited_text")})
            for note in notes
        ]

    def _annotations(self) -> list[JSON]:
        made = []
        for entry, note in self._notes():
            if "url" in note and not self._is_source(note):
                own = note.get("extras", {}) if self.is_native else {}
                quoted = get.non_empty({"content": note.get("cited_text")})
                cited = own | quoted | url_citation(note, entry, entry.at)
                made.append({"type": "url_citation", "url_citation": cited})
            elif self.is_native and "value" in note:
                made.append(note["value"])
        return made

    def _image(self, block: Fragment) -> JSON:
        url = block.get("url") or f"data:{block.get('mime_type', 'image/png')};base64,{block['base64']}"
        return {**(extras_of(block) if self.is_native else {}), **history.image_part(url)}

    def _audio(self) -> JSON | None:
        for block in self._of_type("audio"):
            required = {"id": block.get("id") or "", "data": block.get("base64", ""), "transcript": "", "expires_at": 0}
            return required | extras_of(block)
        return None

    def _executed_tools(self) -> list[JSON]:
        """Groq's server tools."""
        results = {block["tool_call_id"]: block for block in self._of_type("server_tool_result")}
        tools = []
        for index, call in enumerate(self._of_type("server_tool_call")):
            tool: JSON = {"index": index, "type": extras_of(call).get("name", call["name"])}
            tool["arguments"] = exact_json.dumps(call["args"])
            if result := results.get(call["id"] or ""):
                output = result.get("output", "")
                tool |= {"search_results": {"results": output}} if isinstance(output, list) else {"output": output}
                tool |= extras_of(result)
            tools.append(tool)
        return tools

    def fail(self, failure: Failure) -> None:
        self.frames.append(frame(error_response(failure)[1]))

    def body(self) -> JSON:
        reasoning = self._of_type("reasoning")
        plain = "".join(streamed_text(block) for block in reasoning if not self._is_detail(block))
        fields = {self._reasoning_field(): plain, "tool_calls": self._calls, **self._closing}
        if self.is_native:
            fields |= thoughts.signed_fields(_OWN.holding(*reasoning))
        if not self.is_verbatim:  # A strict client refuses an annotation of any other type in a body.
            fields["annotations"] = [note for note in fields.get("annotations", ()) if "url_citation" in note]
        text, refusal = ("".join(map(streamed_text, self._of_type(kind))) for kind in ("text", "refusal"))
        content = text or (None if self._calls or refusal else "")
        message = {"role": "assistant", "content": content, "refusal": refusal or None, **get.non_empty(fields)}
        choice = {"index": 0, "message": message, "finish_reason": self._reason, "logprobs": None}
        return {**self._head, "object": "chat.completion", "choices": [choice], **self._outcome}
