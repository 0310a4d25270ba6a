"""The chat API's chunks. A whole body is read as one chunk whose `message` is the delta.

A body has separate fields for reasoning, text and calls, so each kind has a band of indexes, in the body's order.
"""

from functools import cached_property
from typing import Any

from blockfold._accumulate import closing
from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.captions import Captions
from blockfold._accumulate.order import BAND
from blockfold._accumulate.prose import Prose
from blockfold._accumulate.reader import FAILURES, Options, Reader
from blockfold._chunks import ids, make
from blockfold._chunks.fragment_types import FinishReason
from blockfold._chunks.usage import UsageFormat, openai_usage
from blockfold._dialects.openai.chat import blocks, deltas, reasoning
from blockfold._dialects.openai.chat.calls import CallSorter, google_field
from blockfold._dialects.openai.chat.choices import OtherChoices
from blockfold._dialects.openai.chat.response_ids import ResponseIds, has_content
from blockfold._errors import second_response
from blockfold._errors.reports import reported
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_SERVER_TOOLS, _CONTENT, _REFUSAL, _AUDIO, _IMAGES, _CALLS = range(BAND, 7 * BAND, BAND)  # Reasoning comes first.
_REASONS: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "tool_call"),
    **dict.fromkeys(("length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "sensitive"), "content_filter"),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), "context_exceeded"),
    "refusal": "refusal",
}
# The fields that are read. Any other goes to the metadata, and the fast path then passes over its repeats.
_EVENT_FIELDS = {
    "id",
    "object",
    "model",
    "choices",
    "usage",
    "obfuscation",
    "p",
    "citations",
    "search_results",
    "error",
}
_RARE_EVENT_FIELDS = frozenset({"citations", "search_results", "x_groq", "base_resp", "error"})
_CHOICE_FIELDS = {"index", "delta", "message", "text", "finish_reason", "logprobs", "usage", "error", "annotations"}
_COMMON_CHOICE_FIELDS = frozenset({"index", "delta", "finish_reason", "logprobs"})
_DELTA_FIELDS = {
    *("role", "content", "refusal", "annotations", "audio", "images", "tool_calls", "function_call", "executed_tools"),
    *(*reasoning.FIELDS, "index", "token_id", "parsed"),
}
_COMMON_FIELDS = frozenset({"role", "content", *reasoning.FIELDS})
_NO_REASON = ("", "null", "none")  # Relays write a missing finish reason as a word.
_GEMINI_TAGS = ("<thought>", "</thought>")
# The convenience events of the SDK's stream helper repeat what its `chunk` events hold.
_HELPER_EVENTS = ("content.", "refusal.", "tool_calls.", "logprobs.")


def _usage(raw: JSON) -> UsageMetadata | None:
    # mlx-vlm has the Responses API's names.
    return openai_usage(raw, "prompt_tokens", "completion_tokens") or openai_usage(raw, "input_tokens", "output_tokens")


_USAGE_FORMAT = UsageFormat(
    _usage,
    ("prompt_tokens", "input_tokens"),
    ("completion_tokens", "output_tokens"),
    ("completion_tokens", "total_tokens"),
)


class OpenAIChat(Reader):
    """Reads one choice, and hands its reasoning, text and calls to the parts that know their quirks."""

    reasons = _REASONS
    reads_think_tags = True

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._deltas = deltas.Deltas()
        self._reasoning = reasoning.Reasoning(out, self._deltas)
        self._prose = Prose(out, _CONTENT, options.think_tags)
        self._calls = CallSorter(out, _CALLS, self._deltas)
        self._others = OtherChoices()
        self._has_own_choice = False
        self._is_body = False
        self._ids = ResponseIds()
        self._refusal: Block | None = None
        self._audio: Block | None = None
        self._images = 0
        self._executed: dict[int, Block] = {}
        self._sources: JSON = {}
        self._unstreamed: JSON = {}
        self._had_content = False  # It may all be held back, or have been a tag, so the blocks do not show this.

    @cached_property
    def _captions(self) -> Captions:
        return Captions(self.out)

    @staticmethod
    def is_event(event: JSON) -> bool:
        if event.get("object") == "chat.completion.chunk" or (event.get("type") == "chunk" and "chunk" in event):
            return True
        if "base_resp" in event and not event.get("choices"):  # MiniMax's error.
            return True
        choices = event.get("choices")
        return isinstance(choices, list) and not any(map(_is_whole, choices))

    @staticmethod
    def is_body(body: JSON) -> bool:
        choices = body.get("choices")
        return isinstance(choices, list) and any(
            isinstance(c, dict) and ("message" in c or "text" in c) for c in choices
        )

    def read_body(self, body: JSON) -> None:
        choices = [
            {"index": position} | get.non_empty(choice) for position, choice in enumerate(get.objs(body, "choices"))
        ]
        self._is_body = True
        self.read_event(body | {"choices": choices})

    def read_event(self, event: JSON) -> None:
        if "choices" not in event:
            if (chunk := self._chunk_in(event)) is None:
                return
            event = chunk
        answer = self.answer
        if self.out.ended or event.get("id") != answer.id or not answer.model:
            self._read_names(event)
        else:
            self._ids.has_repeated = True
            self._deltas.has_own_id = False
        answer.add_metadata(event, _EVENT_FIELDS)
        failure = None if _RARE_EVENT_FIELDS.isdisjoint(event) else self._read_rare_event_fields(event)
        try:
            for choice in get.objs(event, "choices"):
                if get.count(choice, "index") == self.options.choice:
                    self.lacks_choice, self._has_own_choice = False, True
                    self._read_choice(choice, bool(failure))
                else:
                    self._skip_choice(choice)
        finally:  # The usage may share an event with a finish reason that is a failure.
            if event.get("usage"):
                answer.read_usage(event, "usage", _USAGE_FORMAT)
        if failure and not event.get("error"):
            raise reported(failure)

    def _chunk_in(self, event: JSON) -> JSON | None:
        """The chunk that an event with no choices is or holds, or None if it is of another type."""
        kind = get.text(event, "type")
        if kind == "chunk":
            return get.obj(event, "chunk")
        if not kind or "usage" in event or "error" in event:
            return event
        if not kind.startswith(_HELPER_EVENTS):
            self.answer.warn_of_unknown("event type", kind)
        return None

    def read_done(self) -> None:
        self.end()

    def _read_names(self, event: JSON) -> None:
        """Take the id and the model. The first id names the response: some servers give every chunk another."""
        answer, event_id = self.answer, event.get("id")
        if not self.out.ended and event_id == answer.id:
            self._ids.has_repeated = True
        elif self.out.ended or answer.id:
            self._refuse_second_response(event)
        if not (answer.id and answer.model):
            answer.set_id_and_model(answer.id or event_id, answer.model or event.get("model"))
        self._deltas.has_own_id = event_id != answer.id and bool(answer.id)

    def _read_rare_event_fields(self, event: JSON) -> Any:
        """Read Perplexity's sources and Groq's usage. Returns the failure that the event reports, if any."""
        self._sources |= get.only(event, "citations", "search_results")
        self.answer.read_usage(get.optional_obj(event, "x_groq"), "usage", _USAGE_FORMAT)
        return event.get("error") or _vendors_failure(event)

    def _refuse_second_response(self, event: JSON) -> None:
        """Raise if this event, which follows the end marker or has another id, is no part of the answer so far."""
        if self.out.ended:
            is_another = has_content(event)
        else:
            is_renamed = self.answer.id and event.get("id") and self.out.pending.fold.drafts
            is_another = bool(is_renamed) and self._ids.begins_another(event, self.reason is not None)
        if is_another:
            raise second_response()

    def _skip_choice(self, choice: JSON) -> None:
        self.answer.warn(f"the response has other choices than number {self.options.choice}, which were skipped")
        if self.options.choice == 0:
            self._others.hold(get.count(choice, "index"), choice)

    def _read_choice(self, choice: JSON, has_failed: bool = False) -> None:
        self._deltas.choice = choice
        delta = get.obj(choice, "message" if self._is_body else "delta")
        self._read_delta(delta, self._is_body)
        if choice.get("logprobs") is not None:
            self._gather_logprobs(choice)
        if self._is_body or "error" in delta or not _COMMON_CHOICE_FIELDS.issuperset(choice):
            self._read_rare_choice_fields(choice)
        if choice.get("finish_reason") is not None:
            self._read_finish_reason(get.text(choice, "finish_reason"), has_failed)

    def _read_rare_choice_fields(self, choice: JSON) -> None:
        if choice.get("delta") is None and "message" not in choice:  # The older completions API.
            self._prose.content(get.text(choice, "text"))
        if not self._is_body and "message" in choice:
            self._unstreamed = get.obj(choice, "message")
        if choice.get("annotations"):
            self.answer.read_optional(self._read_annotations_beside_the_delta, choice)
        self.answer.add_metadata(choice, _CHOICE_FIELDS)
        self.answer.read_usage(choice, "usage", _USAGE_FORMAT)
        if error := choice.get("error") or get.obj(choice, "delta").get("error"):
            raise reported(error)

    def _read_finish_reason(self, word: str, has_failed: bool) -> None:
        if has_failed or word.strip().lower() in _NO_REASON:
            return
        if self._unstreamed:
            self._read_unstreamed()
        if self._calls and word.lower() not in FAILURES:
            self._calls.close_whole_calls()
        self.stop(word)

    def _gather_logprobs(self, choice: JSON) -> None:
        logprobs = choice.get("logprobs")
        if isinstance(logprobs, dict):
            self.answer.collect_metadata("logprobs", get.listed(logprobs, "content") + get.listed(logprobs, "refusal"))
        else:  # Together's is one number.
            self.answer.collect_metadata("logprobs", get.listed(choice, "logprobs"))

    def _read_delta(self, delta: JSON, whole: bool) -> None:
        thought = "" if reasoning.FIELDS.isdisjoint(delta) else self._reasoning.read(delta)
        if "executed_tools" in delta:
            for position, tool in enumerate(get.objs(delta, "executed_tools")):
                self._read_executed_tool(get.count({"index": position} | get.non_empty(tool), "index"), tool)
        if delta.get("content") not in get.EMPTY:
            self._read_content(delta, thought)
        if not _COMMON_FIELDS.issuperset(delta):
            self._read_rarer_fields(delta, whole)

    def _read_rarer_fields(self, delta: JSON, whole: bool) -> None:
        if delta.get("annotations"):
            self.answer.read_optional(self._read_annotations, delta)
        if delta.get("refusal") is not None and get.text(delta, "refusal"):
            self._refusal = self._refusal or self.out.open(_REFUSAL, make.refusal())
            self.out.read_piece(delta, self._deltas.shape(deltas.REFUSAL), self._refusal)
        if "audio" in delta:
            self._read_audio(get.obj(delta, "audio"), whole)
        for image in get.objs(delta, "images") if "images" in delta else ():
            self.out.put(_IMAGES + self._images, make.image_url(image))
            self._images += 1
        if delta.get("tool_calls"):
            for entry in get.objs(delta, "tool_calls"):
                self._calls.read(entry, whole)
        elif delta.get("function_call"):
            self._calls.read({"function": get.obj(delta, "function_call")}, whole)
        if not _DELTA_FIELDS.issuperset(delta):
            self.answer.add_metadata(delta, _DELTA_FIELDS)

    def _read_content(self, delta: JSON, thought: str) -> None:
        self._had_content = True
        # Gemini's flag alone proves nothing: plain answers have it too.
        if "extra_content" in delta and google_field(delta, "thought") is True:
            self._prose.expect(_GEMINI_TAGS)
        if thought:
            self._prose.mirror(thought)
        if isinstance(delta["content"], list):
            for part in get.objs(delta, "content"):
                self._read_part(part)
        else:
            self.out.read_piece(delta, self._deltas.shape(deltas.CONTENT), self._prose.content)

    def _read_annotations(self, delta: JSON) -> None:
        self._prose.annotate([blocks.annotation(native) for native in get.objs(delta, "annotations")])

    def _read_annotations_beside_the_delta(self, choice: JSON) -> None:
        """Some relays put citations in the choice itself. Those that the delta has too are read only there."""
        delta = get.obj(choice, "message" if self._is_body else "delta")
        if choice["annotations"] != delta.get("annotations"):
            self._read_annotations(choice)

    def _read_part(self, part: JSON) -> None:
        kind = get.text(part, "type")
        if kind == "text":
            self.out.read_piece(part, self._deltas.shape(deltas.TEXT_PART), self._prose.content)
        elif kind == "thinking":  # Mistral's reasoning.
            self.answer.add_metadata({"reasoning_field": "content"})
            self._read_thinking_part(part)
        elif kind == "reasoning" and "summary" in part:  # Databricks'.
            self.answer.add_metadata({"reasoning_field": "content"})
            for entry in get.objs(part, "summary"):
                self._prose.typed_reasoning(*blocks.summary_entry(entry))
        elif kind == "image_url":
            self._prose.other(make.image_url(part))
        else:
            self._prose.other(make.non_standard(part))

    def _read_thinking_part(self, part: JSON) -> None:
        inner = get.optional_objs(part, "thinking")
        if len(inner) == 1 and not part.get("signature"):
            self.out.read_piece(inner[0], self._deltas.shape(deltas.THINKING_PART), self._prose.unsigned_reasoning)
        else:
            self._prose.typed_reasoning(blocks.thinking_text(part), get.only(part, "signature"))

    def _read_audio(self, audio: JSON, whole: bool) -> None:
        if not any(audio.values()):  # Snowflake sends blank audio with every message.
            return
        self._audio = self._audio or self.out.open(_AUDIO, make.block("audio"))
        self.out.update(
            self._audio, id=get.text(audio, "id"), extras=get.non_empty(audio, ("id", "data", "transcript"))
        )
        self._captions.add(self._audio, get.text(audio, "transcript"))
        if whole:
            self.out.append(self._audio, get.text(audio, "data"))
        else:
            self.out.append_bytes(self._audio, get.text(audio, "data"))

    def _read_executed_tool(self, label: int, tool: JSON) -> None:
        """Groq sends each tool when it starts, and again with its output."""
        block = self._executed.get(label)
        position = len(self._executed)
        call_id = (block and block.fields["id"]) or ids.derived(self.answer.id, position, "server")
        call, result = blocks.executed_tool(tool, call_id)
        if block is None:
            block = self._executed[label] = self.out.open(_SERVER_TOOLS + 2 * position, call)
        else:
            closing.settle(self.out, block, call)
        if result and block.index + 1 not in self.out.pending.fold.drafts:
            self.out.finish(block)
            self.out.put(block.index + 1, result)

    def _read_unstreamed(self) -> None:
        """A `message` beside the delta repeats the deltas, unless there were none."""
        message, self._unstreamed = self._unstreamed, {}
        if message and not self._had_content and not self.out.pending.fold.drafts:
            self._read_delta(message, whole=True)

    def flush(self) -> None:
        if self._unstreamed:
            self._read_unstreamed()
        if self._sources:
            self.answer.read_optional(self._cite_sources)
        self._prose.flush()
        if self._audio:
            self._captions.send(self._audio)

    def _cite_sources(self) -> None:
        """Perplexity repeats and revises its sources in every chunk, so only the last ones count."""
        sources, self._sources = self._sources, {}
        listed = get.listed(sources, "citations")
        urls = [url for url in listed if isinstance(url, str)]
        if not urls:
            self.answer.add_metadata({"citations": sources.get("citations")})
        self._prose.flush(blocks.sources(urls, get.objs(sources, "search_results")))

    def end(self, broke_off: bool = False) -> None:
        if self._others:
            self._read_other_choices()
        super().end(broke_off)

    def _read_other_choices(self) -> None:
        promised_a_call = self.reason == "tool_call" and not self._calls
        pieces = self._others.take_if_pieces(self.reason is not None, promised_a_call)
        self.lacks_choice = not (pieces or self._has_own_choice)
        if pieces:
            self.answer.warn("the other choices turned out to be pieces of choice 0, and were read after all")
        for choice in pieces:
            self._read_choice(choice)

    def end_calls(self, is_clean: bool) -> None:
        self._calls.end(is_clean)
        super().end_calls(is_clean)


def _vendors_failure(event: JSON) -> Any:
    """A failure that Groq or MiniMax reports in a field of its own."""
    groq, minimax = event.get("x_groq"), event.get("base_resp")
    if isinstance(groq, dict) and groq.get("error"):
        return {"error": groq["error"], "code": groq["error"]}
    if isinstance(minimax, dict) and minimax.get("status_code") not in (None, 0, "0"):
        return {"code": minimax["status_code"], "message": minimax.get("status_msg"), "base_resp": minimax}
    return None


def _is_whole(choice: Any) -> bool:
    return isinstance(choice, dict) and "message" in choice and choice.get("delta") is None
