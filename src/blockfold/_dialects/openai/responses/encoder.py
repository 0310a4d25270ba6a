"""An answer as the Responses API's events and body.

An item stays open until the next begins, since several blocks may belong to it. The terminal event states every item
again, with all that has become known of it since.
"""

import time

from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import is_malformed
from blockfold._chunks.marks import CARRIED
from blockfold._chunks.own_metadata import own_fields
from blockfold._contracts.encoder import PIECE, DialectEncoder, Ending, Heading, Seal, Stretch
from blockfold._contracts.failure import Failure
from blockfold._dialects.openai.formats import error_response, is_custom, usage_fields
from blockfold._dialects.openai.responses import output
from blockfold._dialects.openai.responses.output import Output
from blockfold._json.exact_json import JSON
from blockfold._wire.writing import named_frame, one_line
from blockfold.blocks import UsageMetadata

_LONGEST_CUSTOM_ID = 256  # Bytes. Codex runs no script with a longer one, and it does keep reasoning items.
_INCOMPLETE = {
    "length": "max_output_tokens",
    "context_exceeded": "max_output_tokens",
    "content_filter": "content_filter",
}
_SETTINGS: JSON = {
    **dict.fromkeys(("completed_at", "error", "incomplete_details", "instructions", "max_output_tokens"), None),
    **dict.fromkeys(("max_tool_calls", "previous_response_id", "prompt_cache_key", "reasoning"), None),
    **dict.fromkeys(("safety_identifier", "usage"), None),
    **{"background": False, "store": False, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
    **{"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "top_logprobs": 0},
    **{"metadata": {}, "service_tier": "default", "text": {"format": {"type": "text"}}, "truncation": "disabled"},
}
# For each type of part: the event that adds it, the events of its text, and the names of its index and of its text.
_PARTS = {
    "output_text": ("content_part", "output_text", "content_index", "text"),
    "refusal": ("content_part", "refusal", "content_index", "refusal"),
    "reasoning_text": ("content_part", "reasoning_text", "content_index", "text"),
    "summary_text": ("reasoning_summary_part", "reasoning_summary_text", "summary_index", "text"),
}
_KNOWN_CODES = ("context_length_exceeded", "insufficient_quota", "rate_limit_exceeded", "server_is_overloaded")
_NUMBER_AT_THE_END = b',"sequence_number":%d}\n\n'


def _echoed_format(heading: Heading) -> JSON:
    """The response's `text`, if the client asked for JSON. LangChain parses a streamed answer only if this says so."""
    asked = own_fields(heading.metadata).get("answer_format", {})
    if "schema" in asked:
        about = {"name": asked.get("schema_name") or "answer", "description": asked.get("schema_description")}
        schema = {"schema": asked["schema"], "strict": bool(asked.get("strict_schema"))}
        return {"text": {"format": {"type": "json_schema", **about, **schema}}}
    return {"text": {"format": {"type": "json_object"}}} if asked.get("json_mode") else {}


class ResponsesEncoder(DialectEncoder):
    """Writes one item after another, and numbers every event."""

    error_response = staticmethod(error_response)
    keep_alive = None  # Codex drops comments before they reach its idle timer.
    has_text_arguments = True

    def __init__(self, heading: Heading) -> None:
        super().__init__(heading)
        self._response: JSON = {
            "id": heading.id or self.made_up_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": heading.model or "unknown",
            "status": "in_progress",
            "output": [],
            **_SETTINGS,
            **_echoed_format(heading),
        }
        self._items: list[Output] = []
        self._item_ids: set[str] = set()
        self._open: Output | None = None
        self._part: tuple[str, JSON] | None = None  # The open part's type, and the fields that name it.
        self._sent = 0

    def _send(self, kind: str, **fields: object) -> None:
        self.frames.append(named_frame({"type": kind, **fields, "sequence_number": self._sent}))
        self._sent += 1

    def _expect(self, kind: str, **fields: object) -> None:
        self.expect_pieces(named_frame({"type": kind, **fields, "delta": PIECE}))

    def frame_of(self, piece: str) -> bytes:
        if not self._before:
            return b""
        self._sent += 1
        return self._before + one_line(piece) + _NUMBER_AT_THE_END % (self._sent - 1)

    def begin(self) -> None:
        self._send("response.created", response=self._response)
        self.send_progress()

    def send_progress(self) -> None:
        self._send("response.in_progress", response=self._response)

    def _add_item(self, entry: Stretch, prefix: str) -> Output:
        self._close_item()
        item = self._open = Output(entry, self.heading, self.made_up_id(prefix))
        if item.id in self._item_ids:  # Another item came in the middle of this one. The SDK refuses an id twice.
            item.id = self.made_up_id(prefix)
        self._item_ids.add(item.id)
        self._items.append(item)
        self._send("response.output_item.added", output_index=len(self._items) - 1, item=item.opening())
        return item

    def _close_item(self) -> None:
        if self._open:
            self._send("response.output_item.done", output_index=len(self._items) - 1, item=self._open.whole())
            self._open = None

    def _about(self, item: Output) -> JSON:
        return {"item_id": item.id, "output_index": len(self._items) - 1}

    def open_prose(self, entry: Stretch) -> None:
        item = self._open
        if item and item.takes(entry):
            item.entries.append(entry)
        else:
            item = self._add_item(entry, "rs" if entry.kind == "reasoning" else "msg")
        self._part = None
        if entry.is_empty and entry.kind == "reasoning":
            return
        kind = item.part_type(entry)
        part_event, text_event, index_key, text_key = _PARTS[kind]
        about = self._about(item) | {index_key: item.count_part(index_key)}
        self._part = kind, about
        blank = {"type": kind, text_key: "", **({"annotations": [], "logprobs": []} if kind == "output_text" else {})}
        self._send(f"response.{part_event}.added", **about, part=blank)
        self._expect(f"response.{text_event}.delta", **about, **output.logprobs_of(kind))

    def close_prose(self, entry: Stretch) -> None:
        if self._part is None or self._open is None:
            return
        kind, about = self._part
        part_event, text_event, _, text_key = _PARTS[kind]
        part = self._open.part(entry)
        for position, annotation in enumerate(part.get("annotations", ())):
            self._send(
                "response.output_text.annotation.added", **about, annotation_index=position, annotation=annotation
            )
        self._send(f"response.{text_event}.done", **about, **{text_key: part[text_key]}, **output.logprobs_of(kind))
        self._send(f"response.{part_event}.done", **about, part=part)

    def open_call(self, call: Fragment, seal: Seal) -> None:
        # Some clients drop reasoning items and others cut a call's id short, so a seal that is required goes in both.
        self._send_seal(seal)
        sealed_id = f"{call['id']}{seal.text}"
        has_room = not is_custom(call) or len(sealed_id.encode()) <= _LONGEST_CUSTOM_ID
        call_id = sealed_id if seal.is_required and has_room else call["id"]
        item = self._add_item(Stretch(call | {"id": call_id}), "fc")
        self.expect_no_pieces()
        if item.is_function:
            self._expect("response.function_call_arguments.delta", **self._about(item))

    def _send_seal(self, seal: Seal) -> None:
        if seal.text:
            self._add_item(Stretch(make.reasoning()), "rs").seal = seal.text

    def close_call(self, call: Fragment) -> None:
        item = self._items[-1]
        item.entries = [Stretch(call | {"id": item.entries[0].block()["id"]})]
        if item.is_function and (call["type"] == "tool_call" or is_malformed(call)):
            said = {"name": call["name"], "arguments": item.whole()["arguments"]}
            self._send("response.function_call_arguments.done", **self._about(item), **said)
        self._close_item()

    def put(self, entry: Stretch) -> None:
        block = entry.block()
        if block["type"] == "server_tool_result":
            holder = next((item for item in reversed(self._items) if item.holds_call_of(block)), None)
            if holder:
                holder.entries.append(entry)
                return
        if output.has_item(block, self.is_native):
            self._add_item(entry, "ig" if block["type"] == "image" else "ws")

    def finish(self, ending: Ending, usage: UsageMetadata | None, seal: Seal) -> None:
        self._send_seal(seal)
        self._close_item()
        if self.is_native:  # Some servers name the response only at its end, or anew.
            self._response["model"] = self.heading.model or self._response["model"]
            if self.heading.id not in (None, self._response["id"]):  # The SDK refuses another id.
                self._response[CARRIED] = {"id": self.heading.id}
        self._response |= _echoed_format(self.heading)  # A keep-alive may have begun the response without it.
        self._response["output"] = [item.whole() for item in self._items]
        self._response["usage"] = usage and usage_fields(usage, "input_tokens", "output_tokens")
        if ending in _INCOMPLETE:
            self._response |= {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE[ending]}}
        else:
            self._response |= {"status": "completed", "completed_at": int(time.time())}
        self._send(f"response.{self._response['status']}", response=self._response)

    def fail(self, failure: Failure) -> None:
        status, body = error_response(failure)
        error = body["error"]
        code = error["code"]
        if code not in _KNOWN_CODES:  # Codex tries again after any code that it does not know.
            code = "server_error" if status >= 500 or failure.kind == "timeout" else "invalid_prompt"
        self._send("error", code=error["code"] or code, message=error["message"], param=None, error=error)
        self._response |= {"status": "failed", "error": {"code": code, "message": error["message"]}}
        self._send("response.failed", response=self._response)

    def body(self) -> JSON:
        return self._response
