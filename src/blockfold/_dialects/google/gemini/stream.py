"""Gemini's events, each of which has the shape of a whole body.

Parts have no index and no closing event, so a block ends when one of another kind begins. There is no end marker, and
content may follow a finish reason.
"""

from blockfold._accumulate.block import Block
from blockfold._accumulate.builder import Builder
from blockfold._accumulate.delta_shape import DeltaShape
from blockfold._accumulate.order import BAND
from blockfold._accumulate.reader import Options, Reader
from blockfold._chunks import make
from blockfold._chunks.fragment_types import FinishReason, Fragment
from blockfold._chunks.fragments import extras_of, streamed_text
from blockfold._chunks.usage import UsageFormat, tokens, usage
from blockfold._dialects.google.gemini import blocks
from blockfold._dialects.google.gemini.grounding import Grounding, PartStarts
from blockfold._dialects.google.gemini.partial_args import PartialArguments
from blockfold._errors import second_response
from blockfold._errors.reports import reported
from blockfold._json import get
from blockfold._json.exact_json import JSON
from blockfold.blocks import UsageMetadata

# The first thoughts come before the search that grounds the answer, and all else after it.
_GROUNDING, _ANSWER = BAND, 2 * BAND
_FILTERS = ("safety", "recitation", "blocklist", "prohibited_content", "spii", "model_armor", "escalation")
_FAULTS = ("malformed_response", "unexpected_tool_call", "too_many_tool_calls")
_REASONS: dict[str, FinishReason] = {
    "stop": "stop",
    "max_tokens": "length",
    "continuation": "length",
    **dict.fromkeys((*_FILTERS, "image_safety", "image_prohibited_content", "image_recitation"), "content_filter"),
    "pup_limited_disabled": "content_filter",  # The account has broken the policy on prohibited use.
    **dict.fromkeys((*_FAULTS, "missing_thought_signature"), "error"),
}
_EVENT_FIELDS = frozenset({"candidates", "usageMetadata", "modelVersion", "responseId", "error"})
_CANDIDATE_FIELDS = (
    "index",
    "content",
    "finishReason",
    "groundingMetadata",
    "urlContextMetadata",
    "citationMetadata",
    "logprobsResult",
)
_COMMON_CANDIDATE_FIELDS = frozenset({"index", "content", "finishReason"})
_PROSE_FIELDS = frozenset({"text", "thought", "thoughtSignature"})
_CONTINUING_FIELDS = frozenset({"partialArgs", "willContinue"})
# Fields that show an event to be the SDK's dump, in snake case.
_SNAKE_SIGNS = {"usage_metadata", "model_version", "response_id", "prompt_feedback"}


def _usage(raw: JSON) -> UsageMetadata | None:
    if "promptTokenCount" not in raw and "candidatesTokenCount" not in raw:
        return None
    tool_use, thoughts = tokens(raw, "toolUsePromptTokenCount"), tokens(raw, "thoughtsTokenCount")
    return usage(
        tokens(raw, "promptTokenCount") + tool_use,
        tokens(raw, "candidatesTokenCount") + thoughts,
        cache_read=tokens(raw, "cachedContentTokenCount"),
        tool_use=tool_use,
        reasoning=thoughts,
    )


_USAGE_FORMAT = UsageFormat(
    _usage, ("promptTokenCount",), ("candidatesTokenCount",), running=("candidatesTokenCount", "totalTokenCount")
)


_TEXT_DELTA = DeltaShape(("candidates", 0, "content", "parts", 0, "text"), blocks.LABELS, general_event_count=3)


class Gemini(Reader):
    """Reads one candidate's parts."""

    reasons = _REASONS
    content_follows_finish = True

    def __init__(self, out: Builder, options: Options) -> None:
        super().__init__(out, options)
        self._next_index = 0
        self._prose: Block | None = None
        self._streaming: PartialArguments | None = None
        self._call_has_ended = False  # The last entry of the streaming call promised no more.
        self._grounding: Grounding | None = None  # Until it is needed, which for most answers is never.
        self._texts: list[Block] = []
        self._part_starts: PartStarts = []
        self._last_server_call_id = ""
        self._is_first_event = True
        self._first_extent = 0, 0
        self._has_changing_ids = False
        self._has_had_another_id = False  # Since the last finish reason.

    @staticmethod
    def is_event(event: JSON) -> bool:
        is_live = "serverContent" in event or "toolCall" in event
        return not is_live and ("usageMetadata" in event or Gemini.is_body(event))

    @staticmethod
    def is_body(body: JSON) -> bool:
        return isinstance(body.get("candidates"), list) or bool(
            body.get("promptFeedback") or body.get("prompt_feedback")
        )

    def read_event(self, event: JSON) -> None:
        if not _SNAKE_SIGNS.isdisjoint(event):
            event = blocks.camel(event)
        if "type" in event and not self.is_event(event):
            self.answer.warn_of_unknown("event type", get.text(event, "type"))
            return
        answer, response_id = self.answer, event.get("responseId")
        if self.reason or (answer.id and response_id != answer.id):
            self._notice_another_response(event)
        answer.set_id_and_model(response_id, event.get("modelVersion"))
        if not _EVENT_FIELDS.issuperset(event):
            answer.add_metadata(event, _EVENT_FIELDS)
        answer.read_usage(event, "usageMetadata", _USAGE_FORMAT)
        for candidate in get.objs(event, "candidates"):
            if get.count(candidate, "index") == self.options.choice:
                self._read_candidate(candidate)
            else:
                self.answer.warn(
                    f"the response has other candidates than number {self.options.choice}, which were skipped"
                )
        if "promptFeedback" in event and (blocked := get.text(get.obj(event, "promptFeedback"), "blockReason")):
            self.lacks_choice = False  # A blocked prompt has no candidates at all.
            self.stop(blocked, "content_filter")
        if self._is_first_event:
            self._is_first_event, self._first_extent = False, self._extent()

    def _extent(self) -> tuple[int, int]:
        """How far the answer has come. The fast path reads events that this reader never sees."""
        return self._next_index, len(self._prose.streamed) if self._prose else 0

    def _notice_another_response(self, event: JSON) -> None:
        """google-genai runs Python functions itself, and yields the model's next response in the same stream."""
        has_another_id = bool(self.answer.id) and event.get("responseId") not in (None, "", self.answer.id)
        if not self.reason:
            if has_another_id and not self._has_changing_ids and self._extent() != self._first_extent:
                raise second_response()  # Several events have had the first id, and that response was cut off.
            self._has_changing_ids |= has_another_id  # A relay that gives every event an id of its own.
            return
        self._has_had_another_id |= has_another_id and not self._has_changing_ids
        counts, earlier = event.get("usageMetadata"), self.answer.usage.raw.get("promptTokenCount")
        has_another_prompt = (
            isinstance(counts, dict) and earlier and counts.get("promptTokenCount") not in (None, 0, earlier)
        )
        parts = [part for candidate in get.objs(event, "candidates") for part in _parts_of(candidate)]
        has_content = any(map(_has_content, parts))
        if self.answer.id:
            is_another = self._has_had_another_id and (has_content or has_another_prompt)
        else:
            is_another = has_content and has_another_prompt
        if not is_another:
            return
        self._has_had_another_id = False
        if calls := list(self.out.calls.for_client):
            self.answer.warn("the SDK has run the calls of an earlier response itself, so they were left out")
            self.out.discard(calls)
        elif self.reason != "length":  # After a token limit, the next response is a continuation.
            raise second_response()
        self.reason = None
        self.answer.restart_usage(adds_up=False)

    def sdk_has_failed(self) -> bool:
        """After an answer with calls, google-genai may have run them, and failed in its next request."""
        calls = list(self.out.calls.for_client)
        if not (self.reason and calls):
            return False
        self.out.calls.withdraw(calls, "the SDK may have run it already")
        return True

    def _read_candidate(self, candidate: JSON) -> None:
        self.lacks_choice = False
        for part in _parts_of(candidate):
            self._read_part(part)
            if self.reason and _has_content(part):
                self.more_is_due = True
                if self.reason == "length":  # A continuation has begun, which needs a finish reason of its own.
                    self.reason = None
        if not _COMMON_CANDIDATE_FIELDS.issuperset(candidate):
            self.answer.read_optional(self._start_grounding().read, candidate)
            self.answer.read_optional(self._gather_logprobs, candidate)
            self.answer.add_metadata(candidate, _CANDIDATE_FIELDS)
        if "finishReason" in candidate:
            self._read_finish_reason(candidate)
        if self._grounding and self._grounding.has_news and self.reason:
            self.answer.read_optional(self._grounding.write)

    def _start_grounding(self) -> Grounding:
        """The answer's grounding, which is made if there is none."""
        self._grounding = self._grounding or Grounding(self.out, _GROUNDING, self._texts, self._part_starts)
        return self._grounding

    def _read_finish_reason(self, candidate: JSON) -> None:
        word = get.text(candidate, "finishReason")
        if word.upper() == "MALFORMED_FUNCTION_CALL":
            detail = candidate.get("finishMessage") or "the model wrote a call that cannot be read"
            raise reported({"code": word, "message": detail})
        if word and word != "FINISH_REASON_UNSPECIFIED":
            if self._streaming:
                self._leave_call(is_clean=_REASONS.get(word.lower()) == "stop")
            self.stop(word)
            self.more_is_due = False

    def _gather_logprobs(self, candidate: JSON) -> None:
        self.answer.collect_metadata("logprobs", get.listed(get.obj(candidate, "logprobsResult"), "chosenCandidates"))

    def _read_part(self, part: JSON) -> None:
        if type(part.get("text")) is str and _PROSE_FIELDS.issuperset(part):  # By far the most common part.
            signature = "thoughtSignature" in part and get.text(part, "thoughtSignature")
            kind = "reasoning" if part.get("thought") else "text"
            place = self._read_prose(part, kind, part["text"], {"signature": signature} if signature else {})
        else:
            place = self._read_other_part(part)
        if self._is_first_event:
            self._part_starts.append(place)

    def _read_other_part(self, part: JSON) -> tuple[Block, int] | None:
        """Returns what `_read_prose` does, if the part is prose after all."""
        call = part.get("functionCall")
        if self._streaming and len(part) == 1 and type(call) is dict and _CONTINUING_FIELDS.issuperset(call):
            self._read_arguments(self._streaming, call)  # Most parts of a call that streams.
            return None
        fragment = blocks.fragment(part)
        if fragment["type"] in ("text", "reasoning"):
            return self._read_prose(part, fragment["type"], streamed_text(fragment), extras_of(fragment))
        if fragment["type"] == "tool_call_chunk":
            self._read_call(get.obj(part, "functionCall"), fragment)
        else:
            if fragment["type"] == "server_tool_call_chunk":
                self._last_server_call_id = self.ensure_call_id(fragment)["id"] or ""
                self._start_grounding().tools_in_parts.add(fragment.get("name") or "")
            elif fragment["type"] == "server_tool_result":
                fragment["tool_call_id"] = fragment["tool_call_id"] or self._last_server_call_id
            self.out.finish(self._open(fragment))
        return None

    def _read_prose(self, part: JSON, kind: str, text: str, extras: JSON) -> tuple[Block, int] | None:
        """Adjacent parts of one kind join, unless both are signed. Returns the block and the byte offset in it."""
        signature = extras.get("signature")
        if not text and not signature:
            return None
        block = self._prose
        is_signed_otherwise = block and signature and block.extra("signature") not in (None, signature)
        offset = 0
        if block is None or block.kind != kind or is_signed_otherwise:
            block = self._prose = self._open(make.text(text) if kind == "text" else make.reasoning(text))
            if kind == "text":
                self._texts.append(block)
        else:
            if self._is_first_event and kind == "text":
                offset = self._start_grounding().size_of(block)
            self.out.read_piece(part, _TEXT_DELTA, block)
        if extras:
            self.out.add_extras(block, extras)
        return (block, offset) if kind == "text" else None

    def _read_call(self, call: JSON, fragment: Fragment) -> None:
        streaming = self._streaming
        # Vertex streams a call as parts that have no name, or that repeat its id.
        repeats_id = streaming and fragment["id"] and fragment["id"] == streaming.call.fields["id"]
        if streaming and (repeats_id or not fragment["name"]):
            if "extras" in fragment:
                self.out.update(streaming.call, extras=fragment["extras"])
        elif not (fragment["name"] or call.get("args") or call.get("partialArgs")):
            return  # An empty part, after its call has ended.
        else:
            self._leave_call(is_clean=True)
            block = self._open(self.ensure_call_id(fragment))
            if not (call.get("willContinue") or call.get("partialArgs")):
                self.out.finish(block)
                return
            streaming = self._streaming = PartialArguments(self.out, block)
        self._read_arguments(streaming, call)

    def _read_arguments(self, streaming: PartialArguments, call: JSON) -> None:
        """Add a part's entries to the call that streams, and finish that call if no more are promised."""
        self._call_has_ended = not call.get("willContinue")
        for entry in get.objs(call, "partialArgs"):
            streaming.read(entry)
            if streaming.is_mid_value:
                self._call_has_ended = False
        # A call that ends inside a value may have been cut, so it waits for a later block or a clean stop.
        if self._call_has_ended and not streaming.is_mid_value:
            self._leave_call(is_clean=True)

    def _leave_call(self, is_clean: bool) -> None:
        streaming, self._streaming = self._streaming, None
        if streaming and is_clean and self._call_has_ended:
            streaming.close()
            self.out.finish(streaming.call)
        elif streaming:
            self.out.abandon(streaming.call)

    def _open(self, fragment: Fragment) -> Block:
        if self._call_has_ended:
            self._leave_call(is_clean=True)
        if self._prose:
            self.out.finish(self._prose)
            self._prose = None
        index = self._next_index
        if fragment["type"] != "reasoning":
            index = max(index, _ANSWER)
        self._next_index = index + 1
        return self.out.open(index, fragment)

    def flush(self) -> None:
        if self._streaming:
            self._leave_call(is_clean=False)
        if self._grounding and self._grounding.has_news:
            self.answer.read_optional(self._grounding.write)


def _has_content(part: JSON) -> bool:
    return bool(get.non_empty(part, ("thought", "thoughtSignature")))


def _parts_of(candidate: JSON) -> list[JSON]:
    return get.objs(get.obj(candidate, "content"), "parts")
