"""The chat API's chunks. A whole body is read as one chunk whose `message` is the delta."""

from typing import Any

from blockfold import _get
from blockfold._dialects._common import make
from blockfold._dialects._common.dialect import Options, Reader
from blockfold._dialects._common.order import BAND
from blockfold._dialects._common.prose import Prose
from blockfold._dialects._common.usage import openai_usage
from blockfold._dialects._common.writer import Block, Writer
from blockfold._dialects.openai_chat import blocks
from blockfold._dialects.openai_chat.calls import Calls
from blockfold._dialects.openai_chat.reasoning import PLAIN_FIELDS, Reasoning
from blockfold._errors import provider_error
from blockfold._json import JSON
from blockfold._shapes import FinishReason
from blockfold.blocks import UsageMetadata

_SERVER_TOOLS, _CONTENT, _REFUSAL, _AUDIO, _IMAGES, _CALLS = range(BAND, 7 * BAND, BAND)  # Reasoning comes first.
_REASONS: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "tool_call"),
    **dict.fromkeys(("length", "max_tokens"), "length"),
    **dict.fromkeys(("content_filter", "sensitive"), "content_filter"),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), "context_exceeded"),
    **dict.fromkeys(("insufficient_system_resource", "network_error"), "error"),
    "refusal": "refusal",
}
_EVENT_FIELDS = {"id", "object", "model", "choices", "usage", "obfuscation", "citations", "search_results", "error"}
_CHOICE_FIELDS = {"index", "delta", "message", "text", "finish_reason", "logprobs", "usage", "error"}
_DELTA_FIELDS = {
    *("role", "content", "refusal", "annotations", "audio", "images", "tool_calls", "function_call", "executed_tools"),
    *("reasoning_details", *PLAIN_FIELDS, "extra_content", "thought_signature", "index", "token_id", "parsed"),
}
# The convenience events of the SDK's stream helper repeat what its `chunk` events hold.
_HELPER_EVENTS = ("content.", "refusal.", "tool_calls.", "logprobs.")


def _usage(raw: JSON) -> UsageMetadata | None:
    return openai_usage(raw, "prompt_tokens", "completion_tokens")


def _take_content(event: Any) -> Any:
    event["obfuscation"] = None
    return event["choices"][0]["delta"].pop("content")


class OpenAIChat(Reader):
    reads_think_tags = True

    def __init__(self, out: Writer, options: Options) -> None:
        super().__init__(out, options)
        self._reasoning = Reasoning(out)
        self._prose = Prose(out, _CONTENT, options.think_tags)
        self._calls = Calls(out, _CALLS)
        self._refusal: Block | None = None
        self._audio: Block | None = None
        self._transcript: list[str] = []
        self._images = 0
        self._executed: dict[int, Block] = {}
        self._sources: JSON = {}
        self._unstreamed: JSON = {}

    @staticmethod
    def is_event(event: JSON) -> bool:
        if event.get("object") == "chat.completion.chunk" or (event.get("type") == "chunk" and "chunk" in event):
            return True
        choices = event.get("choices")
        return isinstance(choices, list) and not any(_is_whole(choice) for choice in choices)

    @staticmethod
    def is_body(body: JSON) -> bool:
        choices = body.get("choices")
        return isinstance(choices, list) and any(
            isinstance(c, dict) and ("message" in c or "text" in c) for c in choices
        )

    def read_body(self, body: JSON) -> None:
        choices = [
            {"index": position} | _get.rest(choice) for position, choice in enumerate(_get.objs(body, "choices"))
        ]
        self._read(body | {"choices": choices}, whole=True)

    def read_event(self, event: JSON) -> None:
        kind = "" if "choices" in event else _get.text(event, "type")
        if kind == "chunk":
            self._read(_get.obj(event, "chunk"), whole=False)
        elif not kind or "usage" in event or "error" in event:
            self._read(event, whole=False)
        elif not kind.startswith(_HELPER_EVENTS):
            self.out.unknown("event type", kind)

    def read_done(self) -> None:
        self.end()

    def _read(self, event: JSON, whole: bool) -> None:
        for name in ("id", "model"):  # The first names the response: some servers give every chunk another.
            if name not in self.out.fold.fields:
                self.out.set(name, _get.text(event, name))
        self.out.note(_get.rest(event, _EVENT_FIELDS))
        if sources := _get.only(event, "citations", "search_results"):
            self._sources |= sources
        for choice in _get.objs(event, "choices"):
            if _get.count(choice, "index") == self.options.choice:
                self._read_choice(choice, whole, failed=bool(event.get("error")))
            else:
                self.out.warn(f"the response has other choices than number {self.options.choice}, which were skipped")
        self.out.count(_get.obj(_get.obj(event, "x_groq"), "usage"), _usage)
        self.out.count(_get.obj(event, "usage"), _usage, "usage")

    def _read_choice(self, choice: JSON, whole: bool, failed: bool) -> None:
        self._read_delta(_get.obj(choice, "message" if whole else "delta"), whole)
        if choice.get("delta") is None and "message" not in choice:  # The older completions API.
            self._prose.content(_get.text(choice, "text"))
        if not whole and "message" in choice:
            self._unstreamed = _get.obj(choice, "message")
        logprobs = _get.obj(choice, "logprobs")
        self.out.gather("logprobs", _get.objs(logprobs, "content") + _get.objs(logprobs, "refusal"))
        self.out.note(_get.rest(choice, _CHOICE_FIELDS))
        self.out.count(_get.obj(choice, "usage"), _usage)
        word = _get.text(choice, "finish_reason")
        if choice.get("error") or (word == "error" and not failed):
            raise provider_error(choice.get("error") or {"message": "the answer ended with the finish reason 'error'"})
        if word and not failed:
            self._read_unstreamed()
            self._calls.finish(clean=_REASONS.get(word.lower()) in ("stop", "tool_call"))
            self.out.stop(word, _REASONS)

    def _read_delta(self, delta: JSON, whole: bool) -> None:
        self._reasoning.read(delta)
        for position, tool in enumerate(_get.objs(delta, "executed_tools")):
            self._read_executed_tool(_get.count({"index": position} | _get.rest(tool), "index"), tool)
        if isinstance(delta.get("content"), list):
            for part in _get.objs(delta, "content"):
                self._read_part(part)
        else:
            self._prose.content(_get.text(delta, "content"), _take_content)
        self._prose.annotate([blocks.annotation(native) for native in _get.objs(delta, "annotations")])
        if refusal := _get.text(delta, "refusal"):
            self._refusal = self._refusal or self.out.open(_REFUSAL, make.refusal())
            self.out.append(self._refusal, refusal)
        self._read_audio(_get.obj(delta, "audio"), whole)
        for image in _get.objs(delta, "images"):
            self.out.put(_IMAGES + self._images, make.image_url(image))
            self._images += 1
        for entry in _get.objs(delta, "tool_calls"):
            self._calls.read(entry, whole)
        if not delta.get("tool_calls") and (function := _get.obj(delta, "function_call")):
            self._calls.read({"function": function}, whole)
        self.out.note(_get.rest(delta, _DELTA_FIELDS))

    def _read_part(self, part: JSON) -> None:
        kind = _get.text(part, "type")
        if kind == "text":
            self._prose.content(_get.text(part, "text"))
        elif kind == "thinking":
            block = self._prose.reasoning()
            self.out.note({"reasoning_field": "content"})
            self.out.append(block, blocks.thinking_text(part))
            self.out.update(block, extras=_get.only(part, "signature"))
        else:
            self._prose.other(make.image_url(part) if kind == "image_url" else make.non_standard(part))

    def _read_audio(self, audio: JSON, whole: bool) -> None:
        if not any(audio.values()):  # Snowflake sends blank audio with every message.
            return
        self._audio = self._audio or self.out.open(_AUDIO, make.block("audio"))
        self.out.update(self._audio, id=_get.text(audio, "id"), extras=_get.rest(audio, ("id", "data", "transcript")))
        self._transcript.append(_get.text(audio, "transcript"))
        self.out.not_repeatable()
        (self.out.append if whole else self.out.append_bytes)(self._audio, _get.text(audio, "data"))

    def _read_executed_tool(self, label: int, tool: JSON) -> None:
        """Groq sends each tool when it starts, and again with its output."""
        block = self._executed.get(label)
        position = len(self._executed)
        call_id = block.fields["id"] if block else make.derived_id(self.out.fold.fields.get("id"), position, "server")
        call, result = blocks.executed_tool(tool, call_id)
        if block is None:
            block = self._executed[label] = self.out.open(_SERVER_TOOLS + 2 * position, call)
        else:
            self.out.settle(block, call)
        if result and block.index + 1 not in self.out.fold.drafts:
            self.out.finish(block)
            self.out.put(block.index + 1, result)

    def _read_unstreamed(self) -> None:
        """A `message` beside the delta repeats the deltas, unless there were none."""
        message, self._unstreamed = self._unstreamed, {}
        if not self.out.fold.drafts:
            self._read_delta(message, whole=True)

    def flush(self) -> None:
        self._read_unstreamed()
        # Perplexity repeats and revises its sources in every chunk, so only the last ones count.
        sources, self._sources = self._sources, {}
        listed = sources.get("citations")
        urls = [url for url in listed if isinstance(url, str)] if isinstance(listed, list) else []
        self._prose.flush(blocks.sources(urls, _get.objs(sources, "search_results")))
        if listed and not urls:
            self.out.note({"citations": listed})
        if self._audio:
            self.out.update(self._audio, extras=_get.rest({"transcript": "".join(self._transcript)}))

    def end(self) -> None:
        self.flush()
        self._calls.finish(clean=self.out.is_clean)
        self.out.end()


def _is_whole(choice: Any) -> bool:
    return isinstance(choice, dict) and "message" in choice and choice.get("delta") is None
