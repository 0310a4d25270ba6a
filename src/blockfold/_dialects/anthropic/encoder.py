"""An answer as Anthropic's events and body."""

from blockfold._chunks.fragment_types import AnyAnnotation, Fragment
from blockfold._chunks.fragments import MEDIA_TYPES, extras_of, streamed_text
from blockfold._chunks.marks import CARRIED, SEAL_MARK
from blockfold._contracts.encoder import (
    PIECE,
    DialectEncoder,
    Ending,
    Heading,
    Seal,
    Stretch,
    input_detail,
    output_detail,
    search_query,
    web_pages,
)
from blockfold._contracts.failure import ErrorSpelling, Failure, spelled
from blockfold._contracts.outbound import own_message
from blockfold._dialects.anthropic import history
from blockfold._errors.kinds import ErrorKind
from blockfold._json import exact_json, get
from blockfold._json.exact_json import JSON
from blockfold._wire.writing import named_frame
from blockfold.blocks import UsageMetadata

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_call": "tool_use",
    "length": "max_tokens",
    "context_exceeded": "model_context_window_exceeded",
    "content_filter": "refusal",
}
# Anthropic's schema requires these even where they are null.
_NO_OUTCOME: JSON = dict.fromkeys(("stop_reason", "stop_sequence", "stop_details", "container"))
_NO_DETAILS: JSON = dict.fromkeys(
    ("cache_creation", "inference_geo", "output_tokens_details", "server_tool_use", "service_tier")
)
_DIRECT: JSON = {"caller": {"type": "direct"}}
_OTHER_STOPS = ("stop_sequence", "pause_turn", "compaction")
_INVALID = "invalid_request_error"
_ERRORS: dict[ErrorKind, ErrorSpelling] = {
    "context_overflow": ErrorSpelling(
        _INVALID, 400, words="prompt is too long"
    ),  # Claude Code compacts on these words.
    "quota": ErrorSpelling("billing_error", 402),
    "rate_limit": ErrorSpelling("rate_limit_error", 429),
    "overloaded": ErrorSpelling("overloaded_error", 529),
    "content_filter": ErrorSpelling(_INVALID, 400, words="Blocked by content filtering policy"),
    "too_large": ErrorSpelling("request_too_large"),
    "authentication": ErrorSpelling("authentication_error"),
    "permission": ErrorSpelling("permission_error"),
    "not_found": ErrorSpelling("not_found_error"),
    "timeout": ErrorSpelling("timeout_error"),
    "bad_request": ErrorSpelling(_INVALID),
    "server_error": ErrorSpelling("api_error"),
}
# What the API has without a beta header. A strict client refuses any other block.
_SERVER_TOOLS = (
    *("web_search", "web_fetch", "code_execution", "bash_code_execution", "text_editor_code_execution"),
    *("tool_search_tool_regex", "tool_search_tool_bm25"),
)
_WHOLE_BLOCKS = ("container_upload", "tool_search_tool_result", *(f"{name}_tool_result" for name in _SERVER_TOOLS))
_OWN = own_message("anthropic")


class AnthropicEncoder(DialectEncoder):
    """Writes one content block after another, and keeps the message that they add up to."""

    keep_alive = named_frame({"type": "ping"})
    needs_unique_ids = True  # Claude Code does.
    illegal_in_id = r"[^A-Za-z0-9_-]"
    has_refusals = False

    def __init__(self, heading: Heading) -> None:
        super().__init__(heading)
        # Claude Code joins the answers that share an id, and other formats' servers repeat theirs, as Ollama does.
        own_id = heading.id if heading.is_native else None
        self._message: JSON = {
            "id": own_id or self.made_up_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": heading.model or "unknown",
            "content": [],
            **_NO_OUTCOME,
            "usage": _usage(heading.usage),
        }
        self._content: list[JSON] = self._message["content"]
        self._prose: dict[int, Stretch] = {}
        self._refusal: Stretch | None = None
        self._search_ids: dict[str | None, str] = {}

    def _send(self, kind: str, **fields: object) -> None:
        self.frames.append(named_frame({"type": kind, **fields}))

    def _start(self, block: JSON) -> None:
        self._send("content_block_start", index=len(self._content), content_block=block)
        self._content.append(block)

    def _expect(self, kind: str, key: str) -> None:
        delta = {"type": "content_block_delta", "index": len(self._content) - 1, "delta": {"type": kind, key: PIECE}}
        self.expect_pieces(named_frame(delta))

    def _stop(self) -> None:
        self._send("content_block_stop", index=len(self._content) - 1)

    def _whole(self, block: JSON) -> None:
        self._start(block)
        self._stop()

    def begin(self) -> None:
        self._send("message_start", message=self._message)

    def open_prose(self, entry: Stretch) -> None:
        extras = extras_of(entry.block()) if self.is_native else {}
        if entry.kind == "refusal" and self.is_native:  # It came in `stop_details`.
            self._refusal = entry
            self.expect_no_pieces()
            return
        if "redacted_content" in extras and (redacted := self._own_block(entry.block())):
            self._start(redacted)
            self.expect_no_pieces()
            return
        self._prose[len(self._content)] = entry
        if entry.kind == "reasoning":
            self._start({**extras, "type": "thinking", "thinking": "", "signature": ""})
            self._expect("thinking_delta", "thinking")
        else:
            # Anthropic's schema requires the field `citations`, and the provider of AI SDK 6 refuses null in it.
            self._start({**extras, "type": "text", "text": "", "citations": []})
            self._expect("text_delta", "text")

    def close_prose(self, entry: Stretch) -> None:
        if entry is self._refusal:
            return
        if len(self._content) - 1 in self._prose:
            self._catch_up(len(self._content) - 1)
        self._stop()

    def _catch_up(self, index: int) -> None:
        """Send the signature and the citations that this block has gained."""
        sent, block = self._content[index], self._prose[index].block()
        sent[sent["type"]] = streamed_text(block)
        # Clients drop thinking that has no signature, so another provider's gets the bare mark of a seal.
        signature = extras_of(block).get("signature", "") if self.is_native else SEAL_MARK
        if sent["type"] == "thinking" and signature != sent["signature"]:
            sent["signature"] = signature
            self._send("content_block_delta", index=index, delta={"type": "signature_delta", "signature": signature})
        citations = [made for note in block.get("annotations", ()) if (made := self._citation(note))]
        for citation in citations[len(sent.get("citations") or ()) :]:
            sent["citations"] = citations
            self._send("content_block_delta", index=index, delta={"type": "citations_delta", "citation": citation})

    def _citation(self, note: AnyAnnotation) -> JSON | None:
        if self.is_native and (own := history.citation_of(note)):
            return own | get.only(note.get("extras", {}), "file_id")
        if "url" not in note:
            return None
        about = {"url": note["url"], "title": note.get("title", ""), "cited_text": note.get("cited_text", "")}
        return {"type": "web_search_result_location", **about, "encrypted_index": CARRIED}

    def open_call(self, call: Fragment, seal: Seal) -> None:
        self._send_seal(seal.text)
        extras = extras_of(call) if self.is_native else _DIRECT
        self._start({**extras, **history.tool_use(call | {"args": {}})})
        self._expect("input_json_delta", "partial_json")

    def close_call(self, call: Fragment) -> None:
        if call["type"] == "tool_call":
            self._content[-1]["input"] = call["args"]
        self._stop()

    def _send_seal(self, seal: str) -> None:
        if seal:
            self._start({"type": "thinking", "thinking": "", "signature": ""})
            self._content[-1]["signature"] = seal
            self._expect("signature_delta", "signature")
            self.add_piece(seal)
            self._stop()

    def put(self, entry: Stretch) -> None:
        block = entry.block()
        own = block if self.is_native else self._as_own_search(block)
        native = self._own_block(own) if own else None
        if native is None:
            return
        if native["type"] == "server_tool_use" and native["name"] in _SERVER_TOOLS:
            self._start(native | {"input": {}})
            self._expect("input_json_delta", "partial_json")
            self.add_piece(exact_json.dumps(native["input"]))
            self._content[-1] = native
            self._stop()
        elif native["type"] in _WHOLE_BLOCKS or self.is_verbatim:
            self._whole(native)
        else:
            self._whole({"type": "text", "text": "", "citations": [], CARRIED: native})

    def _own_block(self, block: Fragment) -> JSON | None:
        native = None if block["type"] in MEDIA_TYPES else history.block_of(_OWN, block)
        return native if native and "type" in native else None

    def _as_own_search(self, block: Fragment) -> Fragment | None:
        """Another provider's web search, or its result, as if Anthropic had run it. Any other block gives None."""
        if (query := search_query(block)) is not None:
            call_id = self._search_ids[block["id"]] = self.made_up_id("srvtoolu")
            args = {"query": query}
            return {"type": "server_tool_call", "id": call_id, "name": "web_search", "args": args, "extras": _DIRECT}
        if block["type"] != "server_tool_result" or block["tool_call_id"] not in self._search_ids:
            return None
        content: object = [_search_result(page) for page in web_pages(block)]
        if block["status"] == "error":
            content = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
        call_id = self._search_ids[block["tool_call_id"]]
        return {"type": "server_tool_result", "tool_call_id": call_id, "output": content, "extras": _DIRECT}

    def finish(self, ending: Ending, usage: UsageMetadata | None, seal: Seal) -> None:
        for index in self._prose:
            self._catch_up(index)
        self._send_seal(seal.text)
        outcome: JSON = _NO_OUTCOME | {"stop_reason": _STOP_REASONS[ending]}
        if self.is_native:
            outcome |= get.only(self.heading.metadata, "container", "stop_sequence")
            if ending == "stop" and (word := self.heading.metadata.get("finish_reason")) in _OTHER_STOPS:
                outcome["stop_reason" if self.is_verbatim else CARRIED] = word
        if self._refusal:
            refusal = self._refusal.block()
            outcome["stop_reason"] = "refusal"
            outcome["stop_details"] = {
                "type": "refusal",
                "category": None,
                "explanation": refusal["refusal"],
            } | extras_of(refusal)
        self._message |= outcome | {"usage": _usage(usage) | self.exact_usage(usage, "compaction")}
        self._send("message_delta", delta=outcome, usage=self._message["usage"])
        self._send("message_stop")

    def fail(self, failure: Failure) -> None:
        self.frames.append(named_frame(self.error_response(failure)[1]))

    def body(self) -> JSON:
        """Each call here is whole. A reader would take the last before a token limit for cut off, so it is told."""
        content, word = self._message["content"], self._message["stop_reason"]
        is_limit = word in (_STOP_REASONS["length"], _STOP_REASONS["context_exceeded"])
        if is_limit and content and content[-1]["type"] == "tool_use":
            return self._message | {CARRIED: word}
        return self._message

    @staticmethod
    def error_response(failure: Failure) -> tuple[int, JSON]:
        status, spelling, message = spelled(failure, _ERRORS)
        return status, {"type": "error", "error": {"type": spelling.type, "message": message}}


def _search_result(page: JSON) -> JSON:
    title = page.get("title") if isinstance(page.get("title"), str) else page["url"]
    return {
        "type": "web_search_result",
        "url": page["url"],
        "title": title,
        "page_age": None,
        "encrypted_content": CARRIED,
    }


def _usage(usage: UsageMetadata | None) -> JSON:
    """Anthropic counts cached tokens beside the input, and not in it."""
    if usage is None:
        usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
    read, created = input_detail(usage, "cache_read"), input_detail(usage, "cache_creation")
    counts: JSON = {
        **_NO_DETAILS,
        "input_tokens": max(usage["input_tokens"] - read - created, 0),
        "cache_read_input_tokens": min(read, usage["input_tokens"]),
        "cache_creation_input_tokens": min(created, max(usage["input_tokens"] - read, 0)),
        "output_tokens": usage["output_tokens"],
    }
    if thinking := output_detail(usage, "reasoning"):
        counts["output_tokens_details"] = {"thinking_tokens": thinking}
    return counts
