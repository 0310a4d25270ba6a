"""One response of Gemini Live. Transcript and sound alternate, and make one block each."""

import re

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.order import BAND
from blockfold._accumulate.reader import Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import streamed_text
from blockfold._chunks.usage import UsageFormat, tokens, usage
from blockfold._dialects.google.gemini import blocks
from blockfold._errors import second_response
from blockfold._errors.reports import reported
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

_TELLING_FIELDS = frozenset(
    {"serverContent", "toolCall", "setupComplete", "server_content", "tool_call", "setup_complete"}
)
_READ_CONTENT = (
    *("modelTurn", "outputTranscription", "inputTranscription"),
    *("generationComplete", "turnComplete", "interrupted"),
)
_ORDINARY_ENDS = ("", "TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT")
_FAULTS = ("MALFORMED_FUNCTION_CALL", "MAX_REGENERATION_REACHED")
_IS_FILTER = re.compile("REJECTED|PROHIBITED|SAFE|BLOCKLIST|^(INPUT|GENERATED|OUTPUT)_").search
# Thoughts come first, then whole blocks such as code, the growing text and sound, and last the calls.
_WHOLE_BLOCKS, _CALLS = BAND, 3 * BAND
_GROWING = {"reasoning": 0, "text": 2 * BAND, "audio": 2 * BAND + 1}


def _usage(raw: JSON) -> UsageMetadata:
    written = tokens(raw, "responseTokenCount") or tokens(raw, "candidatesTokenCount")  # The second is Vertex's.
    tool_use, thoughts = tokens(raw, "toolUsePromptTokenCount"), tokens(raw, "thoughtsTokenCount")
    return usage(
        tokens(raw, "promptTokenCount") + tool_use,
        written + thoughts,
        cache_read=tokens(raw, "cachedContentTokenCount"),
        tool_use=tool_use,
        reasoning=thoughts,
    )


USAGE_FORMAT = UsageFormat(_usage, ("promptTokenCount",), ("responseTokenCount", "candidatesTokenCount"))


def in_camel_case(event: JSON) -> JSON:
    """A frame as the server sends it. The SDK dumps its objects in snake case."""
    renamed: JSON = blocks.camel(event) if any("_" in key for key in event) else event
    return renamed


def has_output(event: JSON) -> bool:
    """Whether a frame holds a part, a call or a piece of the transcript of what the model says."""
    content = get.obj(event, "serverContent")
    has_words = get.obj(content, "modelTurn").get("parts") or get.obj(content, "outputTranscription").get("text")
    return bool(has_words or _calls_in(event))


def begins_response(event: JSON) -> bool:
    """Whether a frame between responses begins one. A turn that was refused or has failed has only its end."""
    return has_output(event) or bool(_reason_in(get.obj(event, "serverContent")))


def _reason_in(content: JSON) -> str:
    """Why a turn has ended, if that was no ordinary end."""
    word = get.text(content, "turnCompleteReason")
    return word if content.get("turnComplete") and word.upper() not in _ORDINARY_ENDS else ""


def is_last(event: JSON) -> bool:
    """Whether a frame ends its response. No `turnComplete` follows a call until the client has answered it."""
    return bool(get.obj(event, "serverContent").get("turnComplete") or _calls_in(event))


def _calls_in(event: JSON) -> list[JSON]:
    return get.objs(get.obj(event, "toolCall"), "functionCalls")


class GeminiLive(Reader):
    """Reads the frames of one response."""

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._growing: dict[str, Block] = {}
        self._whole_blocks = 0
        self._last_server_call_id = ""
        self._is_interrupted = False

    @staticmethod
    def is_event(event: JSON) -> bool:
        return not _TELLING_FIELDS.isdisjoint(event)

    @staticmethod
    def is_body(body: JSON) -> bool:
        return False

    def read_event(self, event: JSON) -> None:
        event = in_camel_case(event)
        if self.out.ended and has_output(event):
            raise second_response()
        content = get.obj(event, "serverContent")
        self.answer.read_usage(event, "usageMetadata", USAGE_FORMAT)
        self.answer.add_metadata(content, _READ_CONTENT)
        if words := get.text(get.obj(content, "outputTranscription"), "text"):
            self._read_part({"text": words})
        for part in get.objs(get.obj(content, "modelTurn"), "parts"):
            self._read_part(part)
        for call in _calls_in(event):
            self._read_part({"functionCall": call})
        self._is_interrupted |= bool(content.get("interrupted"))
        if not is_last(event) or self.out.ended:
            return
        if self._is_interrupted:
            self.end_interrupted("interrupted")
            return
        if (word := _reason_in(content)).upper() in _FAULTS:
            raise reported({"code": word, "message": f"the answer ended with the reason {word!r}"})
        if word:
            self.stop(word, "content_filter" if _IS_FILTER(word.upper()) else None)
        self.end()

    def _read_part(self, part: JSON) -> None:
        fragment = self.ensure_call_id(blocks.fragment(part))
        kind = fragment["type"]
        if kind == "audio" and "base64" in fragment:
            opening = make.block(kind, mime_type=fragment.get("mime_type", ""))
            self.out.append_bytes(self._block(opening), fragment["base64"])
        elif kind in ("text", "reasoning"):
            self.out.append(self._block(make.text() if kind == "text" else make.reasoning()), streamed_text(fragment))
        elif kind == "tool_call_chunk":
            self.out.put(_CALLS + self.call_count, fragment)
        else:
            self._put_whole(fragment)

    def _block(self, opening: Fragment) -> Block:
        kind = opening["type"]
        if kind not in self._growing:
            self._growing[kind] = self.out.open(_GROWING[kind], opening)
        return self._growing[kind]

    def _put_whole(self, fragment: Fragment) -> None:
        if fragment["type"] == "server_tool_call_chunk":
            self._last_server_call_id = fragment["id"] or ""
        elif fragment["type"] == "server_tool_result":
            fragment["tool_call_id"] = fragment["tool_call_id"] or self._last_server_call_id
        self._whole_blocks += 1
        self.out.put(_WHOLE_BLOCKS + self._whole_blocks, fragment)
