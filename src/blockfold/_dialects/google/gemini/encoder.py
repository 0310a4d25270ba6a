"""An answer as Gemini's events and body."""

from blockfold._chunks.fragment_types import Fragment
from blockfold._chunks.fragments import MEDIA_TYPES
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
)
from blockfold._contracts.failure import ErrorSpelling, Failure, spelled
from blockfold._contracts.outbound import own_message
from blockfold._dialects.google.gemini import history
from blockfold._dialects.google.gemini.grounded import Grounded
from blockfold._errors.kinds import ErrorKind
from blockfold._json import binary, get
from blockfold._json.exact_json import JSON
from blockfold._wire.writing import one_line
from blockfold.blocks import UsageMetadata

_REASONS = {"length": "MAX_TOKENS", "context_exceeded": "MAX_TOKENS", "content_filter": "SAFETY"}
_INVALID = "INVALID_ARGUMENT"
_ERRORS: dict[ErrorKind, ErrorSpelling] = {
    "context_overflow": ErrorSpelling(_INVALID, 400, words="The input token count exceeds the maximum"),
    "quota": ErrorSpelling("RESOURCE_EXHAUSTED", 429),
    "rate_limit": ErrorSpelling("RESOURCE_EXHAUSTED", 429),
    "overloaded": ErrorSpelling("UNAVAILABLE", 503),
    "content_filter": ErrorSpelling(_INVALID, 400, words="Blocked by content filtering policy"),
    "authentication": ErrorSpelling("UNAUTHENTICATED"),
    "permission": ErrorSpelling("PERMISSION_DENIED"),
    "not_found": ErrorSpelling("NOT_FOUND"),
    "timeout": ErrorSpelling("DEADLINE_EXCEEDED"),
    "bad_request": ErrorSpelling(_INVALID),
    "server_error": ErrorSpelling("INTERNAL"),
}
# gemini-cli retries a plain 429, and gives up at once on one that names a daily quota.
_SPENT_QUOTA = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "UpstreamPerDay"}]}
_OWN = own_message("gemini")


def _frame(event: JSON) -> bytes:
    return b"data: " + one_line(event) + b"\r\n\r\n"


def _signature(seal: str) -> JSON:
    """The SDKs read this field as base64."""
    return {"thoughtSignature": binary.to_base64(seal.encode())} if seal else {}


class GeminiEncoder(DialectEncoder):
    """Writes each part as an event of its own."""

    keep_alive = b"\r\n"  # Google's SDK fails on a comment.
    streams_arguments = False
    has_refusals = False

    def __init__(self, heading: Heading) -> None:
        super().__init__(heading)
        self._head = get.non_empty({"modelVersion": heading.model, "responseId": heading.id})
        self._parts: list[Stretch | JSON] = []
        self._signed: dict[Stretch, JSON] = {}  # The fields that have gone out for each stretch of prose.
        self._grounded = Grounded(self.is_native)
        self._seal = ""
        self._ending: JSON = {}
        self._usage: JSON = {}

    def needs_seal(self, has_split_block: bool) -> bool:
        """In its own dialect the field for a seal holds the signature itself, which fits any stretch of a block."""
        return not self.is_native

    def _event(self, parts: list[JSON]) -> JSON:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **self._ending}
        return {"candidates": [candidate], **self._usage, **self._head}

    def _send(self, part: JSON) -> None:
        self._parts.append(part)
        self.frames.append(_frame(self._event([part])))

    def begin(self) -> None:
        """There is no opening event."""

    def _own_fields(self, block: Fragment) -> JSON:
        return history.with_extras({}, _OWN, block) if self.is_native else {}

    def open_prose(self, entry: Stretch) -> None:
        self._parts.append(entry)
        self._grounded.add(entry)
        self.close_prose(entry)  # Only a signature tells a block from an adjacent one of its kind.
        self.expect_pieces(_frame(self._event([history.prose_part(entry.kind, PIECE)])))

    def close_prose(self, entry: Stretch) -> None:
        fields = self._own_fields(entry.block()) if self.is_native else {}
        if fields != self._signed.get(entry, {}):
            self._signed[entry] = fields
            self.frames.append(_frame(self._event([history.prose_part(entry.kind, "") | fields])))

    def open_call(self, call: Fragment, seal: Seal) -> None:
        self._seal = seal.text
        self.expect_no_pieces()

    def close_call(self, call: Fragment) -> None:
        part = history.call_part(call, {"id": call["id"]})
        self._send(history.with_extras(part, _OWN, call) if self.is_native else part | _signature(self._seal))

    def put(self, entry: Stretch) -> None:
        block = entry.block()
        if self.is_native and block["type"] == "non_standard" and not self.is_verbatim:
            self._send({"text": "", CARRIED: block["value"]})  # The SDK takes a part that it does not know as empty.
        elif self.is_native and (part := history.part_of(_OWN, block)):
            self._send(history.with_extras(part, _OWN, block))
        elif block["type"] in MEDIA_TYPES and binary.is_base64(block.get("base64", "")):
            media = history.inline_part(block.get("mime_type", "application/octet-stream"), block["base64"])
            self._send(media | _signature(SEAL_MARK))  # The mark says that it was not Gemini's.
        else:
            self._grounded.add(entry)

    def finish(self, ending: Ending, usage: UsageMetadata | None, seal: Seal) -> None:
        if seal.text:
            self._send({"text": ""} | _signature(seal.text))
        own_word = self.heading.metadata.get("finish_reason") if self.is_verbatim and ending != "length" else None
        self._ending = {"finishReason": own_word or _REASONS.get(ending, "STOP"), **self._grounded.fields()}
        self._head = get.non_empty({"modelVersion": self.heading.model, "responseId": self.heading.id}) | self._head
        self._usage = {"usageMetadata": _usage(usage) | self.exact_usage(usage, "tool_use")} if usage else {}
        # The SDK's chat leaves an answer out of its history if an event has no part.
        self.frames.append(_frame(self._event([{"text": ""}])))

    def fail(self, failure: Failure) -> None:
        """As bare JSON, as Google does: its JavaScript SDK sees no error in a `data:` line.

        With no blank line after it, that SDK also raises if this arrives in one read with the event before.
        """
        self.frames.append(one_line(self.error_response(failure)[1]) + b"\n")

    def body(self) -> JSON:
        parts = [self._whole_prose(part) if isinstance(part, Stretch) else part for part in self._parts]
        return self._event(parts or [{"text": ""}])

    def _whole_prose(self, entry: Stretch) -> JSON:
        return history.prose_part(entry.kind, "".join(entry.pieces)) | self._own_fields(entry.block())

    @staticmethod
    def error_response(failure: Failure) -> tuple[int, JSON]:
        status, spelling, message = spelled(failure, _ERRORS)
        error: JSON = {"code": status, "message": message, "status": spelling.type}
        if failure.kind == "quota":
            error["details"] = [_SPENT_QUOTA]
        return status, {"error": error}


def _usage(usage: UsageMetadata) -> JSON:
    """Gemini counts thoughts beside the candidates' tokens, and not in them."""
    thoughts = min(output_detail(usage, "reasoning"), usage["output_tokens"])
    details = {"thoughtsTokenCount": thoughts, "cachedContentTokenCount": input_detail(usage, "cache_read")}
    return {
        "promptTokenCount": usage["input_tokens"],
        "candidatesTokenCount": usage["output_tokens"] - thoughts,
        "totalTokenCount": usage["input_tokens"] + usage["output_tokens"],
        **{key: count for key, count in details.items() if count},
    }
